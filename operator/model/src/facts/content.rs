//! The facts that tell whether a daemon runs the code and configuration that are on disk.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use nodevouch_api::{FileRole, Outcome};
use nodevouch_evidence::Digest;

use crate::Moment;

/// The content of the files that a daemon loads, and the code that its processes have mapped.
#[derive(Clone, Debug)]
pub struct ContentFacts {
    pub sets: Vec<FileSet>,
    /// Whether the init system has loaded the unit's files that are on disk, judging by their names and dates.
    pub unit_is_loaded: bool,
    /// Empty unless the daemon has a process that has settled.
    pub code: Result<Arc<Code>, Outcome>,
}

/// Files that a daemon loads together: its unit's, or those that one path stands for.
#[derive(Clone, Debug)]
pub struct FileSet {
    pub role: FileRole,
    /// The path or the glob. For the unit's files, the unit's name.
    pub name: String,
    /// A StartupReceipt lists the path in its `files`.
    pub is_declared: bool,
    /// When the files were last loaded. `None` if nothing says that they have been.
    pub load_time: Option<LoadTime>,
    /// The error is `Hashing` while a large file is being read.
    pub content: Result<Arc<SetContent>, Outcome>,
}

/// When a daemon was started or reloaded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LoadTime {
    /// A file that has changed since this moment may not have been loaded.
    pub began: Moment,
    /// Tells one load from the next. Unlike `began`, it stays the same however much the init system remembers.
    pub recorded: Moment,
    pub is_reload: bool,
}

/// What is on disk for a [`FileSet`].
#[derive(Clone, Debug, Default)]
pub struct SetContent {
    pub files: BTreeMap<String, FileContent>,
    /// The directories from which a file of the set could have been removed, each with the time of its last change.
    pub directories: BTreeMap<String, Moment>,
}

/// One regular file.
#[derive(Clone, Debug)]
pub struct FileContent {
    /// The path, with symbolic links resolved.
    pub resolved: PathBuf,
    pub digest: Digest,
    /// `None` if the file is world-readable. Otherwise its digest must not leave the host, and this hash of its inode
    /// and ctime takes the digest's place.
    pub private_version: Option<Digest>,
    /// When the file, or a link on the path to it, last changed.
    pub changed: Moment,
    pub syntax_error_line: Option<u32>,
}

impl FileContent {
    /// The digest, if the file is world-readable.
    pub fn public_digest(&self) -> Option<Digest> {
        self.private_version.is_none().then_some(self.digest)
    }
}

/// The executables and libraries of a daemon's processes.
#[derive(Clone, Debug, Default)]
pub struct Code {
    /// The digests of the world-readable files that the daemon has mapped since its start, and that are still on disk.
    /// `None` while one is being hashed.
    pub current: Option<Vec<Digest>>,
    pub replaced: Vec<ReplacedCode>,
    /// A library that may have been overwritten, with the error that keeps it from being compared. That is `Hashing`
    /// while a large one is being read.
    pub uncompared_library: Option<(PathBuf, Outcome)>,
    /// The number of the unit's other processes that run replaced code, including those that a restart would leave.
    pub stale_processes: u32,
    /// Whether the main process runs the very file that its unit starts.
    pub is_started_directly: bool,
    /// A path that leads to the main process's executable, and is likely to lead to its next version.
    pub stable_path: Option<PathBuf>,
}

/// An executable or a library that a process has mapped, and that a new process would not get.
#[derive(Clone, Debug)]
pub struct ReplacedCode {
    pub role: FileRole,
    pub path: PathBuf,
    /// The file that has taken its place. `None` if no file has.
    pub replacement: Result<Option<FileContent>, Outcome>,
}
