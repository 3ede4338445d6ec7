//! What was read from a host. Facts hold no judgement.

mod registry;
mod unit;

use std::{path::PathBuf, time::Duration};

use nodevouch_evidence::{
    Digest, KeyError, PublicKey,
    receipt::{Flaw, Receipt},
};

pub use self::{
    registry::{AccountFacts, ConformanceFacts, Entry, Leftover, Mounts, Scan},
    unit::{ActiveState, Configured, Edges, LoadState, PidFile, Reach, Service, SubState, Timestamps, Tracking, Unit},
};
use crate::{Clocks, Moment, init::InitSystem};

#[derive(Clone, Debug)]
pub struct DaemonFacts {
    pub at: Moment,
    /// How long the host has been suspended in this boot. systemd's timestamps leave that out, and `/proc`'s do not.
    pub suspended: Duration,
    pub supervisor: Supervisor,
    /// The live main process. For a running unit that has none, the roots of its process trees, the oldest first.
    pub processes: Vec<Process>,
    pub users: Accounts,
    pub groups: Accounts,
}

#[derive(Clone, Debug)]
pub enum Supervisor {
    Init(Box<Unit>),
    PidFile {
        path: String,
        file: PidFile,
    },
    /// No init system and no PID file: the process is the one that a receipt names.
    Receipt(Box<Receipts>),
}

impl Supervisor {
    /// The daemon's unit, if an init system manages it.
    pub fn unit(&self) -> Option<&Unit> {
        match self {
            Self::Init(unit) => Some(unit),
            Self::PidFile { .. } | Self::Receipt(_) => None,
        }
    }

    /// The same, for what needs systemd's own unit files: conformance and drop-ins.
    pub fn systemd(&self) -> Option<&Unit> {
        self.unit().filter(|unit| unit.init == InitSystem::Systemd)
    }
}

/// Names one process within one boot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ProcessId {
    pub pid: u32,
    pub start_ticks: u64,
}

#[derive(Clone, Debug)]
pub struct Process {
    pub id: ProcessId,
    pub started: Moment,
    pub parent: u32,
    /// The name under which it was executed, cut to 15 bytes, unless it has renamed itself.
    pub command: String,
    /// Effective, real, saved and file-system ids.
    pub uids: [u32; 4],
    pub gids: [u32; 4],
    pub confinement: Confinement,
}

/// What `/proc/PID/status` shows of a sandbox.
#[derive(Clone, Copy, Debug, Default)]
pub struct Confinement {
    pub no_new_privileges: bool,
    pub seccomp: bool,
    /// One bit a capability.
    pub bounding: u64,
    pub ambient: u64,
    pub umask: u32,
}

/// The entries of the host's user or group database that concern one daemon.
#[derive(Clone, Debug, Default)]
pub struct Accounts {
    /// In the order in which the host would find them.
    pub entries: Vec<Account>,
    /// Sources in nsswitch.conf that cannot be asked from here.
    pub unasked: Vec<String>,
    /// Of groups: each member's name, with the group's.
    pub memberships: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Account {
    pub name: String,
    pub id: u32,
    /// A user's primary group.
    pub gid: Option<u32>,
}

/// A startup receipt and the shutdown receipt that goes with it.
#[derive(Clone, Debug)]
pub struct Receipts {
    pub path: String,
    pub active: Option<ReceiptFile>,
    pub stopped: Option<ReceiptFile>,
    /// The live process that has the PID in `active`, with the PIDs of its nearest ancestors.
    pub named: Option<(Process, Vec<u32>)>,
    /// The host's.
    pub boot_id: String,
}

#[derive(Clone, Debug)]
pub struct ReceiptFile {
    /// Each directory and link on the way to it.
    pub trail: Vec<Ownership>,
    /// Of the name itself, and not of what it may link to.
    pub file: Ownership,
    pub links: u64,
    /// Absent unless it is a regular file.
    pub content: Option<Result<Receipt, Flaw>>,
}

/// What a receipt needs to know of a daemon's main process. What is not declared is not read.
#[derive(Clone, Debug)]
pub struct ReceiptFacts {
    pub running: Running,
    /// What the declared path leads to now, if one is declared.
    pub declared: Option<OnDisk>,
    /// Absent while they are being worked out, or not wanted. The second is of the file that has replaced the first.
    pub running_digest: Option<Digest>,
    pub on_disk_digest: Option<Digest>,
    /// The unit's other processes whose executable has been unlinked.
    pub stale_processes: u32,
    pub argv: Vec<Vec<u8>>,
    pub unit_files: Vec<UnitFile>,
    pub unit_digest: Option<Digest>,
    /// Under OpenRC.
    pub parent: Option<Parent>,
}

#[derive(Clone, Debug)]
pub struct Parent {
    pub process: Process,
    /// The way to the host's supervise-daemon, if that very file is what it runs.
    pub supervisor: Option<Vec<Ownership>>,
}

/// The executable of a live process.
#[derive(Clone, Debug)]
pub struct Running {
    pub path: PathBuf,
    pub file: FileId,
    /// That path no longer leads to it.
    pub unlinked: bool,
    /// When it was made, if its file system keeps that.
    pub born: Option<Moment>,
}

#[derive(Clone, Debug)]
pub struct OnDisk {
    /// With symbolic links resolved.
    pub path: PathBuf,
    pub file: Option<FileId>,
    /// When the file, or a link on the way to it, last changed.
    pub changed: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

#[derive(Clone, Debug)]
pub struct UnitFile {
    pub path: String,
    /// It was there when systemd loaded the unit, and is gone.
    pub removed: bool,
    pub changed: Moment,
    /// Each directory and link on the way to it, then the file.
    pub trail: Vec<Ownership>,
}

#[derive(Clone, Debug)]
pub struct Ownership {
    pub path: PathBuf,
    pub uid: u32,
    pub gid: u32,
    /// With the type bits, as `stat` gives it.
    pub mode: u32,
}

/// The file of a `keyFrom`.
#[derive(Clone, Debug)]
pub enum KeyFile {
    Missing,
    NotRegular,
    Found {
        key: Result<Box<PublicKey>, KeyError>,
        /// The text says that it is a public key, as PEM and OpenSSH do, and bare base64 or hex does not.
        labelled: bool,
        trail: Vec<Ownership>,
    },
}

/// What stays the same for as long as a host's time, its init and its network are unbroken. A boot ends the session.
#[derive(Clone, Debug)]
pub struct Continuity {
    pub clocks: Clocks,
    pub suspended: Duration,
    /// Where process 1 has its code, stack and heap, which an exec moves.
    pub init: [u64; 3],
    /// The interface, source address and gateway of the default routes.
    pub path: String,
}
