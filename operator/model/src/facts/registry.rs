//! The facts for the checks of a registry, a purge and a conformance level.

use std::path::PathBuf;

use nodevouch_api::Outcome;

use super::{Account, Accounts, Ownership, Unit, UnitFile};
use crate::Moment;

/// The accounts that have one of a registry's names or numbers.
#[derive(Clone, Debug, Default)]
pub struct AccountFacts {
    pub users: Accounts,
    pub groups: Accounts,
    /// The path and the text of the fragment that systemd-sysusers would read.
    pub fragment: Option<(String, String)>,
}

/// A file or directory of a registry's layout.
#[derive(Clone, Debug)]
pub struct Entry {
    pub path: PathBuf,
    /// The owner and mode of what the path leads to, with links followed.
    pub file: Ownership,
    /// Whether the file has a POSIX access ACL.
    pub acl: bool,
    /// If the path is a symbolic link: that link, and each directory, link and file from there to its target. Otherwise
    /// empty.
    pub link_steps: Vec<Ownership>,
}

/// The facts for the checks of a daemon's conformance level and of the units that it replaces.
#[derive(Clone, Debug, Default)]
pub struct ConformanceFacts {
    /// What systemd would load now: the unit file and then its drop-ins, each with its text.
    pub files: Vec<(UnitFile, String)>,
    /// The drop-in directories that exist.
    pub directories: Vec<UnitFile>,
    /// The units that the daemon replaces.
    pub replaced: Vec<Unit>,
    /// The daemon's files and directories in its registry's layout.
    pub entries: Vec<Entry>,
    /// The main process's mounts. `None` if there is no main process, or if it has changed its root.
    pub mounts: Option<Mounts>,
}

/// What `/proc/PID/mountinfo` shows of a sandbox.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mounts {
    pub root_read_only: bool,
    pub home_read_only: bool,
    pub private_tmp: bool,
}

/// One search of a whole host for what a purged row has left behind.
#[derive(Clone, Debug)]
pub struct Scan {
    pub began: Moment,
    pub ended: Moment,
    pub found: Result<Option<Leftover>, Outcome>,
}

/// Something that a purged row has left on a host.
#[derive(Clone, Debug, PartialEq)]
pub enum Leftover {
    /// A file that has the row's id as its user, as its group or in an ACL.
    Owned(PathBuf),
    /// One of the row's directories, or its script.
    Footprint(PathBuf),
    /// A unit file or drop-in that is the row's own, or that uses its account.
    Unit(PathBuf),
    /// The PID of a process that has the row's id.
    Process(u32),
}

impl AccountFacts {
    /// Returns the users and the groups, each with its noun for messages.
    pub fn databases(&self) -> [(&'static str, &Accounts); 2] {
        [("user", &self.users), ("group", &self.groups)]
    }

    /// The first user or group that passes `test`, as `user NAME (ID)`.
    pub fn holder(&self, test: impl Fn(&Account) -> bool) -> Option<String> {
        self.databases().into_iter().find_map(|(noun, accounts)| {
            accounts
                .entries
                .iter()
                .find(|entry| test(entry))
                .map(|entry| format!("{noun} {} ({})", entry.name, entry.id))
        })
    }
}
