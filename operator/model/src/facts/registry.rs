//! What a registry, a purge and a conformance level are judged by.

use std::path::PathBuf;

use nodevouch_api::Outcome;

use super::{Accounts, Ownership, Unit, UnitFile};
use crate::{Moment, facts::Account};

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
    /// Of what the path leads to.
    pub file: Ownership,
    pub acl: bool,
    /// If it is a link: each directory and link on the way from there.
    pub way: Vec<Ownership>,
}

#[derive(Clone, Debug, Default)]
pub struct ConformanceFacts {
    /// What systemd would load now: the unit file and then its drop-ins, each with its text.
    pub files: Vec<(UnitFile, String)>,
    /// The directories of drop-ins that exist. Only they show that one was removed.
    pub directories: Vec<UnitFile>,
    /// Those are the files that systemd has loaded.
    pub loaded: bool,
    pub replaced: Vec<Unit>,
    pub entries: Vec<Entry>,
    /// Of the main process. Absent if there is none, or it has changed its root.
    pub mounts: Option<Mounts>,
}

/// What `/proc/PID/mountinfo` shows of a sandbox.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mounts {
    pub root_read_only: bool,
    pub home_read_only: bool,
    pub private_tmp: bool,
}

/// One search of a whole host for one row.
#[derive(Clone, Debug)]
pub struct Scan {
    pub began: Moment,
    pub ended: Moment,
    pub found: Result<Option<Leftover>, Outcome>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Leftover {
    /// A file with its user or group id.
    Owned(PathBuf),
    /// One of its directories, or its script.
    Footprint(PathBuf),
    Unit(PathBuf),
    Process(u32),
}

impl AccountFacts {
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
