//! The facts for a DaemonIdentity's checks: what supervises the daemon, its processes and its accounts.

use std::time::Duration;

use super::{Accounts, PidFile, Process, Receipts, Unit};
use crate::{Moment, init::InitSystem};

/// What was read about one daemon at one moment.
#[derive(Clone, Debug)]
pub struct DaemonFacts {
    /// When the facts were read.
    pub at: Moment,
    /// How long the host has been suspended in this boot. systemd's timestamps exclude that time, and `/proc`'s include
    /// it.
    pub suspended: Duration,
    /// When the last soft reboot began, or else zero.
    pub boot_began: Moment,
    pub supervisor: Supervisor,
    /// The live main process. If a running unit has none, the roots of its process trees, oldest first.
    pub processes: Vec<Process>,
    pub users: Accounts,
    pub groups: Accounts,
}

/// The source that says which process is the daemon's.
#[derive(Clone, Debug)]
pub enum Supervisor {
    /// An init system manages the daemon.
    Init(Box<Unit>),
    /// No init system: the process is the one that a PID file names.
    PidFile { path: String, file: PidFile },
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

    /// The daemon's unit, if systemd manages it. Conformance and drop-ins need systemd's own unit files.
    pub fn systemd(&self) -> Option<&Unit> {
        self.unit().filter(|unit| unit.init == InitSystem::Systemd)
    }
}
