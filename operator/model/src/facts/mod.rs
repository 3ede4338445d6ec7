//! Facts: what was read from a host. They are plain data, and the checks in `nodevouch-verify` judge them.

mod accounts;
mod boot;
mod content;
mod continuity;
mod daemon;
mod files;
mod liveness;
mod process;
mod receipt;
mod registry;
mod unit;

pub use self::{
    accounts::{Account, Accounts},
    boot::{Boot, SystemState},
    content::{Code, ContentFacts, FileContent, FileSet, LoadTime, ReplacedCode, SetContent},
    continuity::Continuity,
    daemon::{DaemonFacts, Supervisor},
    files::{FileId, KeyFile, OnDisk, Ownership, UnitFile},
    liveness::{ChildFacts, Endpoint, Freezer, Listener, LivenessFacts, ProbeFacts, ProcessLiveness, Supervised},
    process::{Confinement, Process, ProcessId, ThreadState},
    receipt::{IdleFacts, Parent, ReceiptFacts, ReceiptFile, Receipts, Running, UnitDefinition},
    registry::{AccountFacts, ConformanceFacts, Entry, Leftover, Mounts, Scan},
    unit::{
        ActiveState, Configured, Edges, FilesLoaded, Launch, LoadState, PidFile, Reach, Service, SubState, Timestamps,
        Tracking, Unit,
    },
};
