//! The facts for a StartupReceipt's checks: the receipt files, and what the main process is running.

use std::path::PathBuf;

use nodevouch_evidence::{
    Digest,
    receipt::{Flaw, Receipt},
};

use super::{FileId, OnDisk, Ownership, Process, UnitFile};
use crate::Moment;

/// A startup receipt and the shutdown receipt that goes with it.
#[derive(Clone, Debug)]
pub struct Receipts {
    pub path: String,
    /// The startup receipt.
    pub active: Option<ReceiptFile>,
    /// The shutdown receipt.
    pub stopped: Option<ReceiptFile>,
    /// The live process that has the PID in `active`, with the PIDs of its nearest ancestors.
    pub named: Option<(Process, Vec<u32>)>,
    /// The host's current boot id.
    pub boot_id: String,
}

/// A receipt file as it was found on the host.
#[derive(Clone, Debug)]
pub struct ReceiptFile {
    /// Each directory and link on the path to the file.
    pub path_steps: Vec<Ownership>,
    /// The owner and mode of the path itself. If it is a symbolic link, the link is not followed.
    pub file: Ownership,
    /// The number of hard links.
    pub links: u64,
    /// The parsed receipt. `None` if the path is not a regular file.
    pub content: Option<Result<Receipt, Flaw>>,
}

/// What a StartupReceipt's checks need to know about a daemon's main process. Only what the declaration asks about is
/// read.
#[derive(Clone, Debug)]
pub struct ReceiptFacts {
    pub running: Running,
    /// The file that the declared path leads to now. `None` if no path is declared.
    pub declared: Option<OnDisk>,
    /// The digest of the running executable. `None` while it is being computed, or if it is not available.
    pub running_digest: Option<Digest>,
    /// The digest of the file that has replaced the running executable. `None` if nothing has, while it is being
    /// computed, or if that file is not a program that anyone may read.
    pub on_disk_digest: Option<Digest>,
    /// Whether the running executable is world-readable, so that its digest may be shown.
    pub is_world_readable: bool,
    /// The command line. Read only if it is declared, or if the declared path leads to another file.
    pub argv: Vec<String>,
    pub definition: UnitDefinition,
    /// The main process's parent. Read only under OpenRC.
    pub parent: Option<Parent>,
}

/// The files that define a unit. Empty for a daemon that has none.
#[derive(Clone, Debug, Default)]
pub struct UnitDefinition {
    /// Those files, and then the paths at which someone could add to them.
    pub files: Vec<UnitFile>,
    /// Their digest. Read only if one is declared.
    pub digest: Option<Digest>,
}

/// What a StartupReceipt's checks need to know about a socket-activated service that has no process.
#[derive(Clone, Debug, Default)]
pub struct IdleFacts {
    pub definition: UnitDefinition,
    /// The file that the service would run. `None` if the service has a root of its own, or if its unit starts a script or
    /// a wrapper and does not pass that the declared path.
    pub program: Option<OnDisk>,
    /// The file that the declared path leads to. `None` if no path is declared, or the service has a root of its own.
    pub declared: Option<OnDisk>,
    /// The digest of `program`. `None` while it is being computed, and unless a digest is declared.
    pub digest: Option<Digest>,
    /// Whether that file is world-readable, so that its digest may be shown.
    pub is_world_readable: bool,
}

/// The parent of a daemon's main process.
#[derive(Clone, Debug)]
pub struct Parent {
    pub process: Process,
    /// Each directory and link on the path to the host's supervise-daemon, and then that file. `None` unless the parent
    /// runs exactly that file.
    pub supervisor: Option<Vec<Ownership>>,
}

/// The executable of a live process.
#[derive(Clone, Debug)]
pub struct Running {
    pub path: PathBuf,
    pub file: FileId,
    /// Whether `path` no longer leads to this file.
    pub unlinked: bool,
    /// When the file was created, if its file system records that.
    pub born: Option<Moment>,
}
