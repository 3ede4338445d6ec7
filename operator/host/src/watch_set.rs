//! [`WatchSet`]: the processes, units and files whose changes concern one daemon.

use std::{collections::BTreeSet, ffi::OsString};

use crate::{process::ProcessHandle, stamps::Stamps};

/// As a [`FileWatch::name`], stands for every name in the directory. No file can have this name.
pub(crate) const ANY_NAME: &str = "/";

/// A watched file, or a name in a watched directory.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FileWatch {
    /// The inotify watch descriptor of the file or the directory.
    pub(crate) descriptor: i32,
    /// The name within the directory. `None` for the watched file or directory itself.
    pub(crate) name: Option<OsString>,
}

/// Everything that has been read for one daemon. A change to any of it has the daemon read again.
#[derive(Default)]
pub(crate) struct WatchSet {
    pub(crate) processes: Vec<ProcessHandle>,
    /// The D-Bus object paths of units.
    pub(crate) units: BTreeSet<String>,
    /// What the object paths of a template's instances start with.
    pub(crate) instances: Option<String>,
    pub(crate) files: BTreeSet<FileWatch>,
    /// Whether the daemon waits for a file to be hashed.
    pub(crate) hashing: bool,
    /// The paths that have been read. `None` unless the result of the read may be cached.
    pub(crate) stamps: Option<Stamps>,
}

/// Something that has happened on the host, other than the exit of a process.
#[derive(Clone)]
pub(crate) enum Wakeup {
    /// Events were lost, or anything may have changed.
    Anything,
    /// The unit with this D-Bus object path has changed.
    Unit(String),
    File(FileWatch),
    /// A file has been hashed.
    Hashed,
}

impl WatchSet {
    /// Whether `wakeup` concerns this daemon.
    pub(crate) fn includes(&self, wakeup: &Wakeup) -> bool {
        match wakeup {
            Wakeup::Anything => true,
            Wakeup::Hashed => self.hashing,
            Wakeup::Unit(path) => {
                self.units.contains(path) || self.instances.as_ref().is_some_and(|prefix| path.starts_with(prefix))
            }
            // An event on a directory itself concerns every name that is watched in it.
            Wakeup::File(FileWatch { descriptor, name: None }) => {
                self.files.iter().any(|watched| watched.descriptor == *descriptor)
            }
            Wakeup::File(file) => {
                self.files.contains(file)
                    || self.files.contains(&FileWatch { descriptor: file.descriptor, name: Some(ANY_NAME.into()) })
            }
        }
    }
}
