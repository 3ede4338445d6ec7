//! Reads the files that a daemon loads together: those of its unit, or those that one path or glob stands for.

use std::{
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use nodevouch_api::{FileRole, Outcome, Reason};
use nodevouch_model::{
    Moment,
    facts::{SetContent, Unit},
    init::InitSystem,
    known_files,
    unit_file::search,
};
use wildmatch::WildMatch;

use super::file;
use crate::{clock, digests::Digests, files::Files, root::Walk};

/// The maximum number of files that one declared path stands for.
const MAX_DECLARED: usize = 256;
/// The same for a glob that no one has declared, and so no one can narrow, such as a Java class path.
const MAX_FOUND: usize = 4096;
/// How many files and directories may be looked at, for each file that is allowed.
const VISITS_PER_FILE: usize = 4;
/// How many levels of directories there may be below a directory that is declared.
const MAX_DEPTH: usize = 8;

/// What decides which files a unit has.
#[derive(PartialEq)]
pub(super) struct UnitRequest {
    init: InitSystem,
    id: String,
    names: Vec<String>,
    /// The files that the init system has loaded.
    files: Vec<String>,
    source: Option<String>,
}

impl UnitRequest {
    pub(super) fn of(unit: &Unit) -> Self {
        // systemd lists a unit's names in no fixed order.
        let mut names = unit.names.clone();
        names.sort();
        Self { init: unit.init, id: unit.id.clone(), names, files: unit.files.clone(), source: unit.source.clone() }
    }
}

#[derive(Clone)]
pub(super) struct UnitContent {
    pub(super) content: Arc<SetContent>,
    /// Whether the init system has loaded each of these files, and no other.
    pub(super) is_loaded: bool,
}

/// Reads the files that the init system would load for a unit now.
pub(super) fn of_unit(files: &mut Files, digests: &Digests, unit: &UnitRequest) -> Result<UnitContent, Outcome> {
    let mut found = search::Found { files: Vec::new(), directories: Vec::new() };
    if unit.init == InitSystem::Systemd && unit.id.ends_with(".service") {
        let exists = |files: &mut Files, path: &str| files.exists(path);
        found = search::find(files, &search::SYSTEM, &unit.id, &unit.names, exists, |files, path| files.list(path))?;
    }
    if found.files.is_empty() {
        found.files.clone_from(&unit.files);
    }
    let counts = |path: &&String| !known_files::is_from_set_property(Path::new(path));
    let mut content = SetContent::default();
    let mut on_disk = Vec::new();
    for path in found.files.iter().chain(&unit.source).filter(counts) {
        let walk = files.walk(Path::new(path))?;
        on_disk.push(walk.path.clone());
        if let Some(mut file) = file::read(files, digests, FileRole::Unit, Path::new(path), walk)? {
            if known_files::is_generated(Path::new(path)) {
                file.changed = Moment::default();
            }
            content.files.insert(path.clone(), file);
        }
    }
    for path in &found.directories {
        let directory = Path::new(path);
        if !known_files::is_generated(directory)
            && !known_files::is_written_by_systemd(directory)
            && let Some((_, metadata)) = files.walk(directory)?.found
        {
            content.directories.insert(path.clone(), changed(&metadata));
        }
    }
    // With a merged /usr one file has two paths, so they are compared with their links resolved.
    let mut loaded = Vec::new();
    let mut is_any_gone = false;
    for path in unit.files.iter().filter(counts) {
        let walk = files.walk(Path::new(path))?;
        is_any_gone |= walk.found.is_none();
        loaded.push(walk.path);
    }
    let is_loaded = !is_any_gone && on_disk.iter().all(|path| loaded.contains(path));
    Ok(UnitContent { content: content.into(), is_loaded })
}

/// Reads the files that a path or a glob stands for. Only for [`FileRole::Config`] does a directory stand for any.
///
/// Configuration that no one has declared stands for no file if it is past the limits, which is no fault of the node.
pub(super) fn of_path(
    files: &mut Files,
    digests: &Digests,
    role: FileRole,
    pattern: &str,
    is_declared: bool,
) -> Result<Arc<SetContent>, Outcome> {
    let parts: Vec<_> = pattern.split('/').filter(|part| !part.is_empty()).collect();
    let mut expansion = Expansion {
        files,
        digests,
        role,
        pattern,
        content: SetContent::default(),
        visits: 0,
        is_past_limit: false,
        hashing: None,
    };
    match expansion.expand("/".into(), &parts) {
        Err(_) if expansion.is_past_limit && role == FileRole::Config && !is_declared => return Ok(Arc::default()),
        result => result?,
    }
    expansion.hashing.map_or(Ok(expansion.content.into()), Err)
}

/// The state of one call of [`of_path`].
struct Expansion<'a, 'b> {
    files: &'a mut Files<'b>,
    digests: &'a Digests,
    role: FileRole,
    pattern: &'a str,
    content: SetContent,
    visits: usize,
    is_past_limit: bool,
    /// The outcome of a file that is being hashed. The expansion goes on, so that the other files are hashed meanwhile.
    hashing: Option<Outcome>,
}

impl Expansion<'_, '_> {
    /// Adds the files that match `parts` below `path`.
    fn expand(&mut self, path: PathBuf, parts: &[&str]) -> Result<(), Outcome> {
        let Some((part, rest)) = parts.split_first() else { return self.add(&path, 0) };
        if !part.contains(['*', '?']) {
            return self.expand(path.join(part), rest);
        }
        let walk = self.walk(&path)?;
        let pattern = WildMatch::new(part);
        for entry in self.entries(&path, &walk, part.starts_with('.'))? {
            if pattern.matches(&entry.file_name().unwrap_or_default().to_string_lossy()) {
                self.expand(entry, rest)?;
            }
        }
        Ok(())
    }

    /// Adds the file at `path`, or the files below it.
    fn add(&mut self, path: &Path, depth: usize) -> Result<(), Outcome> {
        let walk = self.walk(path)?;
        if self.role == FileRole::Config && walk.found.as_ref().is_some_and(|(_, found)| found.is_dir()) {
            self.ensure(depth <= MAX_DEPTH, &format!("{MAX_DEPTH} levels of directories"))?;
            return self.entries(path, &walk, false)?.iter().try_for_each(|entry| self.add(entry, depth + 1));
        }
        match file::read(self.files, self.digests, self.role, path, walk) {
            Ok(file) => self.content.files.extend(file.map(|file| (path.to_string_lossy().into_owned(), file))),
            Err(outcome) if outcome.reason == Reason::Hashing => self.hashing = Some(outcome),
            Err(fault) => return Err(fault),
        }
        self.ensure(self.content.files.len() <= self.max_files(), &format!("{} files", self.max_files()))
    }

    fn max_files(&self) -> usize {
        if self.role == FileRole::Config { MAX_DECLARED } else { MAX_FOUND }
    }

    /// Resolves `path`. If nothing is there, notes the directory from which it could have been removed.
    fn walk(&mut self, path: &Path) -> Result<Walk, Outcome> {
        self.visits += 1;
        let max_visits = self.max_files() * VISITS_PER_FILE;
        self.ensure(self.visits <= max_visits, &format!("{max_visits} files and directories to look at"))?;
        let walk = self.files.walk(path)?;
        let nearest = walk.steps.iter().rfind(|(step, metadata)| metadata.is_dir() && walk.path.starts_with(step));
        // Many paths have never existed, and a directory such as /etc changes at every boot.
        let has_useful_date = |directory: &Path| !known_files::is_shared_directory(directory);
        if let Some((directory, metadata)) = nearest.filter(|(path, _)| walk.found.is_none() && has_useful_date(path)) {
            self.content.directories.insert(directory.to_string_lossy().into_owned(), changed(metadata));
        }
        Ok(walk)
    }

    /// Returns the paths in a directory that a daemon would read, and notes the directory. Those are either its
    /// `hidden` files, or the others.
    fn entries(&mut self, path: &Path, walk: &Walk, hidden: bool) -> Result<Vec<PathBuf>, Outcome> {
        let Some((names, (_, metadata))) = self.files.names(walk)?.zip(walk.found.as_ref()) else {
            return Ok(Vec::new());
        };
        self.content.directories.insert(path.to_string_lossy().into_owned(), changed(metadata));
        let is_read = |name: &str| name.starts_with('.') == hidden && !known_files::is_backup(name);
        let read = names.iter().filter(|name| is_read(&name.to_string_lossy()));
        Ok(read.map(|name| path.join(name)).collect())
    }

    fn ensure(&mut self, is_within: bool, limit: &str) -> Result<(), Outcome> {
        if is_within {
            return Ok(());
        }
        self.is_past_limit = true;
        let message = format!("{} has more than the limit of {limit}; use a narrower path", self.pattern);
        Err(Outcome::new(Reason::HostUnreadable, message))
    }
}

fn changed(directory: &Metadata) -> Moment {
    clock::from_file_time(directory.ctime(), directory.ctime_nsec())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::Tree;

    /// Runs `script` in an empty root, and gives the paths that `pattern` then stands for, or the error's message.
    fn paths(script: &str, pattern: &str) -> String {
        let root = tempfile::tempdir().unwrap();
        assert!(Command::new("sh").args(["-ec", script]).current_dir(&root).status().unwrap().success());
        match of_path(&mut Tree::at(root.path()).unwrap().files(), &Digests::default(), FileRole::Config, pattern, true)
        {
            Ok(content) => Vec::from_iter(content.files.keys().cloned()).join(" "),
            Err(outcome) => outcome.message().into(),
        }
    }

    #[test]
    fn a_directory_or_a_glob_stands_for_its_regular_files_without_backups() {
        let script =
            "mkdir -p d/sub e; touch d/a.conf d/b d/.env d/.a.swp d/a.conf~ d/a.conf.dpkg-old d/sub/c.conf e/f.conf
            mkfifo d/pipe.conf; ln -s /e/f.conf d/link.conf; ln -s /gone d/dangling.conf";
        for (pattern, expected) in [
            ("/d/", "/d/a.conf /d/b /d/link.conf /d/sub/c.conf"),
            ("/d/*.conf", "/d/a.conf /d/link.conf"),
            ("/?/f.*", "/e/f.conf"),
            ("/d/.a.swp", "/d/.a.swp"),
            ("/d/.*", "/d/.env"),
            ("/gone/*", ""),
        ] {
            assert_eq!(paths(script, pattern), expected, "{pattern}");
        }
    }

    #[test]
    fn too_many_files_or_levels_are_refused_with_the_limit() {
        assert_eq!(paths("mkdir d; cd d; touch $(seq 256)", "/d").split(' ').count(), 256);
        assert!(paths("mkdir d; cd d; touch $(seq 257)", "/d").contains("limit of 256 files"));
        assert!(paths("mkdir d; cd d; mkdir $(seq 1024)", "/d").contains("limit of 1024 files and directories"));
        assert!(paths("mkdir d; ln -s /d d/again", "/d").contains("limit of 8 levels"));
    }
}
