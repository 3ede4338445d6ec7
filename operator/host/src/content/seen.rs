//! Remembers the files that one run of a daemon has loaded, because a later look at the host can miss two changes:
//!
//! - A library that is overwritten in place, as by `cp`, keeps its inode, so only its earlier content shows the change. The
//!   kernel does not let that happen to a running executable.
//! - A word of a command line is taken for a file only while that file exists, so its removal would end the comparison.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use nodevouch_api::FileRole;
use nodevouch_model::{
    facts::{Process, ProcessId, ReplacedCode},
    known_files,
};
use serde::{Deserialize, Serialize};

use super::{code::CodeInUse, maps::Mapping};

/// What has been seen in one run. It holds digests of private files, and must not leave the host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeenContent {
    main: Option<ProcessId>,
    /// The SHA-256 that each library had when it was first seen, by its inode and its path.
    libraries: BTreeMap<String, String>,
    /// The configuration that the main process's command line names.
    configuration: BTreeSet<String>,
    /// The main process's scripts.
    scripts: BTreeSet<String>,
}

impl SeenContent {
    /// Records the files in `running` that are new. Adds to `running` the libraries that have been overwritten or can no
    /// longer be read, and the paths that have been removed.
    pub(super) fn update(self: &mut Arc<Self>, main: Option<&Process>, running: &mut CodeInUse) {
        let Some(main) = main else { return };
        if self.main != Some(main.id) {
            *self = Arc::new(Self { main: Some(main.id), ..Default::default() });
        }
        self.compare_libraries(running);
        // A daemon may remove a temporary file once it has read it.
        let is_new = |path: &String, known: &BTreeSet<String>| {
            let file = Path::new(path);
            !known.contains(path) && !known_files::is_temporary(file) && !known_files::is_in_scratch_directory(file)
        };
        for path in &running.named_configuration {
            if is_new(path, &self.configuration) {
                Arc::make_mut(self).configuration.insert(path.clone());
            }
        }
        for path in &running.main_scripts {
            if is_new(path, &self.scripts) {
                Arc::make_mut(self).scripts.insert(path.clone());
            }
        }
        running.named_configuration.extend(self.configuration.iter().cloned());
        for path in &self.scripts {
            running.scripts.entry(path.clone()).or_insert(main.started);
        }
    }

    fn compare_libraries(self: &mut Arc<Self>, running: &mut CodeInUse) {
        let key = |mapping: &Mapping| format!("{} {}", mapping.inode, mapping.path.display());
        let mapped: BTreeMap<_, _> = running.libraries.iter().map(|library| (key(library.0), library)).collect();
        // A daemon that executes itself again keeps its process, and a later library may reuse an earlier one's inode.
        // `current` is also `None` for a process that is too young to be read, whose list of libraries is empty.
        if running.code.current.is_some() && self.libraries.keys().any(|known| !mapped.contains_key(known)) {
            Arc::make_mut(self).libraries.retain(|known, _| mapped.contains_key(known));
        }
        for (key, (mapping, content)) in mapped {
            match (self.libraries.get(&key), content) {
                (_, Ok(None)) | (None, Err(_)) => {}
                (None, Ok(Some(content))) => drop(Arc::make_mut(self).libraries.insert(key, content.digest.to_hex())),
                (Some(_), Err(fault)) => {
                    Arc::make_mut(&mut running.code).unreadable_library = Some((mapping.path.clone(), fault.clone()));
                }
                (Some(first), Ok(Some(content))) if *first == content.digest.to_hex() => {}
                (Some(_), Ok(Some(content))) => {
                    let replacement = Ok(Some(content.clone()));
                    let replaced = ReplacedCode { role: FileRole::Library, path: mapping.path.clone(), replacement };
                    Arc::make_mut(&mut running.code).replaced.push(replaced);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_api::{Outcome, Reason};
    use nodevouch_evidence::Digest;
    use nodevouch_model::facts::{Code, FileContent};

    use super::*;

    /// Looks at one library several times, and returns whether the last look finds it overwritten. Each look gives the
    /// library's text, or says that it is `unreadable` or `unmapped`. `None` if the last look cannot tell.
    fn is_overwritten_after(looks: &[&str]) -> Option<bool> {
        let path = Path::new("/lib/libx.so");
        let mut seen = Arc::new(SeenContent::default());
        let mut is_overwritten = None;
        for look in looks {
            let content = match *look {
                "unreadable" => Err(Outcome::new(Reason::HostUnreadable, "cannot read it")),
                text => Ok(Some(FileContent {
                    resolved: path.into(),
                    digest: Digest::of(text.as_bytes()),
                    private_version: None,
                    changed: Default::default(),
                    syntax_error_line: None,
                })),
            };
            let library = (*look != "unmapped").then(|| (Mapping::new(path, 7), content));
            let mut running = CodeInUse {
                code: Code { current: Some(Vec::new()), ..Default::default() }.into(),
                libraries: Arc::new(library.into_iter().collect()),
                ..Default::default()
            };
            seen.compare_libraries(&mut running);
            is_overwritten = running.code.unreadable_library.is_none().then(|| !running.code.replaced.is_empty());
        }
        is_overwritten
    }

    #[test]
    fn a_librarys_first_content_is_remembered_for_as_long_as_it_is_mapped() {
        assert_eq!(is_overwritten_after(&["old", "new"]), Some(true));
        assert_eq!(is_overwritten_after(&["old", "unreadable", "new"]), Some(true));
        assert_eq!(is_overwritten_after(&["old", "unreadable", "old"]), Some(false));
        assert_eq!(is_overwritten_after(&["old", "unmapped", "new"]), Some(false));
    }

    #[test]
    fn a_library_that_can_no_longer_be_read_is_not_known_to_be_current() {
        assert_eq!(is_overwritten_after(&["old", "unreadable"]), None);
        assert_eq!(is_overwritten_after(&["unreadable", "unreadable"]), Some(false));
    }
}
