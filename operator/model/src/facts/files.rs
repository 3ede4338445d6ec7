//! Files on a host: their owners, their modes and when they changed.

use std::path::{Path, PathBuf};

use nodevouch_evidence::{KeyError, PublicKey};

use super::Process;
use crate::Moment;

/// The file that a path leads to now.
#[derive(Clone, Debug)]
pub struct OnDisk {
    /// The path, with symbolic links resolved.
    pub path: PathBuf,
    /// `None` if there is no such file.
    pub file: Option<FileId>,
    /// When the file, or a link on the path to it, last changed.
    pub changed: Moment,
}

impl OnDisk {
    /// Whether this file has replaced the executable that `process` runs, judging by its date and its name. The caller
    /// has found that `path` leads to this file, and that the process runs another. `running` is the path of that other
    /// file, and `argv0` is the first item of the process's command line.
    pub fn has_replaced(&self, path: &Path, process: &Process, running: &Path, argv0: &Path) -> bool {
        let name = path.file_name();
        // The kernel keeps only 15 bytes of a command's name.
        let is_command =
            name.is_some_and(|name| name.as_encoded_bytes().iter().take(15).eq(process.command.as_bytes()));
        let is_same_program = is_command
            || name == argv0.file_name()
            || name == running.file_name()
            || self.path.file_name() == running.file_name();
        is_same_program && self.changed > process.started
    }
}

/// Identifies a file, whichever path leads to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

/// A file or directory that is part of a unit's definition.
#[derive(Clone, Debug)]
pub struct UnitFile {
    pub path: String,
    /// Each directory and link on the path to the file, and then the file.
    pub path_steps: Vec<Ownership>,
}

/// The owner and mode of one file, directory or link.
#[derive(Clone, Debug)]
pub struct Ownership {
    pub path: PathBuf,
    pub uid: u32,
    pub gid: u32,
    /// The mode as `stat` gives it, including the type bits.
    pub mode: u32,
}

/// The file that a TrustBinding's `keyFrom` names.
#[derive(Clone, Debug)]
pub enum KeyFile {
    Missing,
    NotRegular,
    Found {
        key: Result<Box<PublicKey>, KeyError>,
        /// Whether the text says that it is a public key. PEM and OpenSSH do, and bare base64 or hex does not.
        labelled: bool,
        /// Each directory and link on the path to the file, and then the file.
        path_steps: Vec<Ownership>,
    },
}
