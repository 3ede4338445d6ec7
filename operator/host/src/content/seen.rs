//! Remembers the files that one run of a daemon has loaded, because a later look at the host can miss two changes:
//!
//! - A library that is overwritten in place, as by `cp`, keeps its inode, so only a comparison with its earlier
//!   state shows the change. The kernel does not let that happen to a running executable.
//! - A word of a command line is taken for a file only while that file exists, so its removal would end the comparison.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use nodevouch_api::{FileRole, Outcome};
use nodevouch_model::{
    facts::{Process, ProcessId, ReplacedCode},
    known_files,
};
use serde::{Deserialize, Serialize};

use super::{
    code::{CodeInUse, MappedFile},
    file::SizeAndMtime,
    maps::Mapping,
};

/// What has been seen in one run. It holds digests of private files, and must not leave the host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeenContent {
    main: Option<ProcessId>,
    /// Each library as it was loaded, by its inode and its path.
    libraries: BTreeMap<String, LoadedLibrary>,
    /// The configuration that the main process's command line names.
    configuration: BTreeSet<String>,
    /// The main process's scripts.
    scripts: BTreeSet<String>,
}

/// The size, mtime and digest of a library when it last matched what the daemon has loaded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct LoadedLibrary {
    size_and_mtime: SizeAndMtime,
    /// `None` until the file has been read.
    sha256: Option<String>,
}

impl LoadedLibrary {
    /// Whether `file` still has the content that was loaded. Without both digests, the size and the mtime decide.
    /// Returns the error of the read if only the mtime differs, because a `touch` and a write then look alike.
    fn is_intact(&self, file: &MappedFile) -> Result<bool, Outcome> {
        let has_same_size_and_mtime = file.size_and_mtime == self.size_and_mtime;
        match (&self.sha256, &file.content) {
            (Some(loaded), Ok(content)) => Ok(*loaded == content.digest.to_hex()),
            (Some(_), Err(fault))
                if !has_same_size_and_mtime && file.size_and_mtime.size == self.size_and_mtime.size =>
            {
                Err(fault.clone())
            }
            (Some(_), Err(_)) | (None, _) => Ok(has_same_size_and_mtime),
        }
    }
}

impl SeenContent {
    /// Records the files in `running` that are new. Adds to `running` the libraries that have been overwritten or cannot
    /// be compared, and the paths that have been removed.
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
        for (key, (mapping, file)) in mapped {
            match file.as_ref().map_err(Clone::clone).and_then(|file| self.compare_library(key, mapping, file)) {
                Ok(None) => {}
                Ok(Some(overwritten)) => Arc::make_mut(&mut running.code).replaced.push(overwritten),
                Err(fault) => Arc::make_mut(&mut running.code).uncompared_library = Some((mapping.path.clone(), fault)),
            }
        }
    }

    /// Returns the library if it has been overwritten. Otherwise records its state.
    fn compare_library(
        self: &mut Arc<Self>,
        key: String,
        mapping: &Mapping,
        file: &MappedFile,
    ) -> Result<Option<ReplacedCode>, Outcome> {
        let loaded = self.libraries.get(&key);
        if !loaded.map_or(Ok(true), |loaded| loaded.is_intact(file))? {
            let replacement = file.content.clone().map(Some);
            return Ok(Some(ReplacedCode { role: FileRole::Library, path: mapping.path.clone(), replacement }));
        }
        let content = file.content.as_ref().ok();
        let is_recorded = loaded.is_some_and(|loaded| {
            loaded.size_and_mtime == file.size_and_mtime && (loaded.sha256.is_some() || content.is_none())
        });
        if !is_recorded {
            let sha256 = content.map(|content| content.digest.to_hex());
            Arc::make_mut(self).libraries.insert(key, LoadedLibrary { size_and_mtime: file.size_and_mtime, sha256 });
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_api::Reason::{self, *};
    use nodevouch_evidence::Digest;
    use nodevouch_model::facts::{Code, FileContent};

    use super::*;

    const PATH: &str = "/lib/libx.so";

    /// What one check finds of a library. `None` if it is not mapped.
    type Found = Option<Result<MappedFile, Outcome>>;

    fn readable(text: &str, mtime: i64) -> Found {
        let content = FileContent {
            resolved: PATH.into(),
            digest: Digest::of(text.as_bytes()),
            private_version: None,
            changed: Default::default(),
            syntax_error_line: None,
        };
        let size_and_mtime = SizeAndMtime { size: text.len() as u64, mtime: (mtime, 0) };
        Some(Ok(MappedFile { size_and_mtime, content: Ok(content) }))
    }

    fn without_digest(reason: Reason, size: u64, mtime: i64) -> Found {
        let size_and_mtime = SizeAndMtime { size, mtime: (mtime, 0) };
        Some(Ok(MappedFile { size_and_mtime, content: Err(Outcome::new(reason, "no digest")) }))
    }

    /// Returns the last check's reason. `None` if it passes.
    fn reason_after<const N: usize>(checks: [Found; N]) -> Option<Reason> {
        let mut seen = Arc::new(SeenContent::default());
        let mut running = CodeInUse::default();
        for found in checks {
            running.code = Code { current: Some(Vec::new()), ..Default::default() }.into();
            running.libraries =
                Arc::new(found.map(|file| (Mapping::new(Path::new(PATH), 7), file)).into_iter().collect());
            seen.compare_libraries(&mut running);
        }
        let uncompared = running.code.uncompared_library.as_ref().map(|(_, fault)| fault.reason);
        running.code.replaced.first().map(|_| LibraryReplaced).or(uncompared)
    }

    #[test]
    fn a_librarys_first_content_is_remembered_for_as_long_as_it_is_mapped() {
        let unreadable = || without_digest(HostUnreadable, 3, 1);
        assert_eq!(reason_after([readable("old", 1), readable("new", 1)]), Some(LibraryReplaced));
        assert_eq!(reason_after([readable("old", 1), unreadable(), readable("new", 1)]), Some(LibraryReplaced));
        assert_eq!(reason_after([readable("old", 1), readable("new", 2), readable("old", 3)]), None);
        assert_eq!(reason_after([readable("old", 1), None, readable("new", 2)]), None);
    }

    #[test]
    fn a_library_that_has_no_digest_now_passes_only_if_it_has_not_been_written_to() {
        for reason in [Hashing, HostUnreadable] {
            let after = |size, mtime| reason_after([readable("old", 1), without_digest(reason, size, mtime)]);
            assert_eq!([after(3, 1), after(3, 2), after(4, 1)], [None, Some(reason), Some(LibraryReplaced)]);
            // The library was touched, and found unchanged. A new reporter has yet to hash it.
            assert_eq!(reason_after([readable("old", 1), readable("old", 2), without_digest(reason, 3, 2)]), None);
        }
    }

    #[test]
    fn a_library_that_is_written_to_before_it_has_been_read_is_replaced() {
        for reason in [Hashing, HostUnreadable] {
            let first = || without_digest(reason, 3, 1);
            assert_eq!(reason_after([first(), first()]), None);
            assert_eq!(reason_after([first(), readable("old", 1), readable("old", 2)]), None);
            assert_eq!(reason_after([first(), without_digest(reason, 3, 2)]), Some(LibraryReplaced));
            assert_eq!(reason_after([first(), readable("new", 2), readable("new", 2)]), Some(LibraryReplaced));
        }
    }

    #[test]
    fn a_library_whose_path_cannot_be_looked_up_is_unknown() {
        assert_eq!(reason_after([Some(Err(Outcome::new(AccessDenied, "cannot read it")))]), Some(AccessDenied));
    }
}
