//! The content that a daemon has loaded.
//!
//! No one tells the reporter what a daemon reads. So when it first sees a set of files after a start or a reload, it
//! takes a file to be loaded if the file's date is no later than that. From then on it compares content alone.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use nodevouch_api::{FileChange, FileRole};
use nodevouch_model::{
    Moment,
    facts::{ActiveState, ContentFacts, DaemonFacts, FileContent, FileSet, LoadTime, SetContent},
};
use serde::{Deserialize, Serialize};

use super::comparison::{ComparedSet, Difference};
use crate::daemon::{
    dating::{FileDate, compare_date, is_later_load},
    timing::SETTLE,
};

/// A date in the future says nothing. A file with one counts as loaded only if it is seen this soon after the load.
const JUST_LOADED: Duration = Duration::from_secs(5);

/// What one daemon has loaded in this boot. It holds digests of private files, and must not leave the host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Baseline {
    /// Each set of files, by [`key`].
    sets: BTreeMap<String, Arc<LoadedSet>>,
    /// The unit's files, as of when the init system was last seen to have loaded them.
    unit_in_init: Option<Arc<FilesByPath>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct LoadedSet {
    /// The [`LoadTime::recorded`] of the load.
    recorded: Moment,
    /// The files that are known to have been loaded, and those of which that is not known.
    files: Arc<FilesByPath>,
    /// A directory that has changed since the load, so that a file may have been removed from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    changed_directory: Option<String>,
}

/// Files by their paths. The value is `None` if the file's content at the time of the load is not known.
type FilesByPath = BTreeMap<String, Option<LoadedFile>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct LoadedFile {
    sha256: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_syntax_error: bool,
}

impl LoadedSet {
    /// Returns what stays loaded if a file has a new syntax error. The daemon is taken to have rejected that file,
    /// because a reload by signal is reported as a success either way. `None` if there is no such error, or if the
    /// daemon has started and stayed up with it.
    fn after_rejecting(&self, content: &SetContent, load: LoadTime, daemon: &DaemonFacts) -> Option<Self> {
        let has_new_error =
            content.files.iter().any(|(path, file)| file.syntax_error_line.is_some() && !self.has_syntax_error(path));
        let has_stayed_up = daemon.supervisor.unit().is_none_or(|unit| unit.active == ActiveState::Active)
            && daemon.processes.first().is_some_and(|main| daemon.at >= main.started + SETTLE);
        if !has_new_error {
            None
        } else if load.is_reload {
            Some(Self { recorded: load.recorded, ..self.clone() })
        } else {
            (!has_stayed_up).then(|| self.clone())
        }
    }

    fn has_syntax_error(&self, path: &str) -> bool {
        self.files.get(path).is_some_and(|file| file.as_ref().is_some_and(|file| file.has_syntax_error))
    }
}

impl LoadedFile {
    fn of(file: &FileContent) -> Self {
        Self { sha256: file.digest.to_hex(), has_syntax_error: file.syntax_error_line.is_some() }
    }
}

/// Identifies a set. The file that a unit starts is found to be a script only once its interpreter is seen, so those
/// two roles share a key.
fn key(set: &FileSet) -> String {
    let role = if set.role == FileRole::Script { FileRole::Executable } else { set.role };
    format!("{role} {}", set.name)
}

fn all_files(content: &SetContent) -> FilesByPath {
    content.files.iter().map(|(path, file)| (path.clone(), Some(LoadedFile::of(file)))).collect()
}

impl Baseline {
    /// Returns the baseline with each set that is new, or has been loaded again, and without those that are gone.
    pub(super) fn updated(&self, daemon: &DaemonFacts, facts: &ContentFacts) -> Self {
        let mut updated = Self { sets: BTreeMap::new(), unit_in_init: self.unit_in_init.clone() };
        // Scripts are found through the processes, so they are not gone just because those could not be read.
        if facts.code.is_err() {
            updated.sets.clone_from(&self.sets);
        }
        for set in &facts.sets {
            let key = key(set);
            let is_current = |known: &&Arc<LoadedSet>| !is_later_load(set.load_time, Some(known.recorded));
            let loaded = match (self.sets.get(&key).filter(is_current), set.load_time, &set.content) {
                (Some(known), ..) => Some(known.clone()),
                (None, Some(load), Ok(content)) if set.role == FileRole::Unit && !facts.unit_is_loaded => {
                    Some(self.first_sight_of_unloaded_unit(content, load, daemon).into())
                }
                (None, Some(load), Ok(content)) => {
                    let rejected = self.sets.get(&key).and_then(|before| before.after_rejecting(content, load, daemon));
                    Some(rejected.unwrap_or_else(|| first_sight(content, load, daemon)).into())
                }
                (None, None, _) | (None, _, Err(_)) => None,
            };
            updated.sets.extend(loaded.map(|loaded| (key, loaded)));
            // The init system was asked before the files were read, so its answer is not about a later edit.
            if let (FileRole::Unit, true, Ok(content)) = (set.role, facts.unit_is_loaded, &set.content)
                && content.files.values().all(|file| file.changed <= daemon.at)
            {
                updated.unit_in_init = Some(all_files(content).into());
            }
        }
        updated
    }

    /// A daemon that is started without a `daemon-reload` gets the files that the init system loaded earlier.
    fn first_sight_of_unloaded_unit(&self, content: &SetContent, load: LoadTime, daemon: &DaemonFacts) -> LoadedSet {
        let mut by_date = first_sight(content, load, daemon);
        let is_unchanged_since = by_date.files.values().all(Option::is_some) && by_date.changed_directory.is_none();
        by_date.files = match &self.unit_in_init {
            Some(files) if is_unchanged_since => files.clone(),
            Some(_) | None => Arc::new(content.files.keys().map(|path| (path.clone(), None)).collect()),
        };
        if content.files.is_empty() && by_date.files.is_empty() {
            by_date.changed_directory = daemon.supervisor.unit().and_then(|unit| unit.files.first().cloned());
        }
        by_date
    }

    /// Whether the init system is known to have loaded the content that the unit's files have now.
    pub(super) fn is_loaded_by_init(&self, unit_files: &FileSet) -> bool {
        let on_disk = unit_files.content.as_deref().ok().map(all_files);
        on_disk.is_some() && on_disk.as_ref() == self.unit_in_init.as_deref()
    }

    /// Finds how a set differs from what the daemon has loaded.
    pub(super) fn compare(&self, set: FileSet) -> ComparedSet {
        let mut differences = Vec::new();
        if let (Some(loaded), Ok(content)) = (self.sets.get(&key(&set)), &set.content) {
            for (path, file) in &content.files {
                let change = match loaded.files.get(path) {
                    None => FileChange::Added,
                    Some(None) => FileChange::MayHaveChanged,
                    Some(Some(before)) if before.sha256 == file.digest.to_hex() => continue,
                    Some(Some(_)) => FileChange::Changed,
                };
                // A daemon that has run on a file which does not parse has a dialect of its own, such as JSON with
                // comments.
                let is_dialect = loaded.has_syntax_error(path);
                let syntax_error_line = file.syntax_error_line.filter(|_| !is_dialect);
                let on_disk = Some(FileContent { syntax_error_line, ..file.clone() });
                differences.push(Difference { path: path.clone(), change, on_disk });
            }
            let without_file = |path: &String, change| Difference { path: path.clone(), change, on_disk: None };
            let removed = loaded.files.keys().filter(|path| !content.files.contains_key(*path));
            differences.extend(removed.map(|path| without_file(path, FileChange::Removed)));
            // Most daemons have never had some of their usual files, so a directory's date says nothing of those.
            let may_never_have_existed = set.role == FileRole::Config && !set.is_declared && content.files.is_empty();
            if differences.is_empty() && !may_never_have_existed {
                let directory = loaded.changed_directory.iter();
                differences.extend(directory.map(|path| without_file(path, FileChange::MayHaveChanged)));
            }
        }
        ComparedSet { set, differences }
    }
}

/// Works out from the files' dates what was loaded.
fn first_sight(content: &SetContent, load: LoadTime, daemon: &DaemonFacts) -> LoadedSet {
    let was_loaded = |changed: Moment| match compare_date(changed, load.began, daemon) {
        FileDate::NoLater => true,
        FileDate::Later => false,
        FileDate::InTheFuture => daemon.at < load.recorded + JUST_LOADED,
    };
    let loaded =
        |(path, file): (&String, &FileContent)| (path.clone(), was_loaded(file.changed).then(|| LoadedFile::of(file)));
    let changed_directory = content.directories.iter().find(|(_, changed)| !was_loaded(**changed));
    LoadedSet {
        recorded: load.recorded,
        files: Arc::new(content.files.iter().map(loaded).collect()),
        changed_directory: changed_directory.map(|(path, _)| path.clone()),
    }
}
