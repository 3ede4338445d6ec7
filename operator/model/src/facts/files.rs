//! Files on a host: their owners, their modes and when they changed.

use std::path::PathBuf;

use nodevouch_evidence::{KeyError, PublicKey};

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
    /// Whether the file was there when systemd loaded the unit, and is now gone.
    pub removed: bool,
    pub changed: Moment,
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
