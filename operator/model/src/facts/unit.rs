//! A service's state, in one form for every init system.
//!
//! The words are systemd's, which has the most states. A reader for another init system maps its own onto them, and leaves
//! at the default whatever that system does not have.

use std::collections::{BTreeMap, BTreeSet};

use nodevouch_api::Directive;
use strum::{Display, EnumString};

use crate::{Moment, init::InitSystem};

#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub init: InitSystem,
    /// The unit's own name as its init system spells it, whichever alias was asked for.
    pub id: String,
    /// Every name that it has.
    pub names: Vec<String>,
    pub load: LoadState,
    pub active: ActiveState,
    pub sub: SubState,
    /// The init system's word for how the last run went wrong, such as `signal` or `exit-code`.
    pub failure: Option<String>,
    /// Differs for each activation. Absent if the init system has no such id.
    pub invocation: Option<Vec<u8>>,
    /// A `Condition…=` kept the last start from happening.
    pub skipped: bool,
    /// Absent for a socket, timer, mount or any other unit that is not a service.
    pub service: Option<Service>,
    pub user: Configured,
    pub group: Configured,
    /// A socket unit that activates this one is open.
    pub listening: bool,
    /// The directives that this systemd is too old to know.
    pub unsupported: Vec<Directive>,
    /// The script or table that its unit file was generated from.
    pub source: Option<String>,
    /// The files that define it, such as the unit file, that source and the drop-ins.
    pub files: Vec<String>,
    /// The other paths at which someone could add to its definition.
    pub extension_paths: Vec<String>,
    /// Its files have changed since the init system loaded them.
    pub needs_reload: bool,
    /// Every boot starts it.
    pub enabled: bool,
    pub has_job: bool,
    pub can_reload: bool,
    pub edges: Edges,
}

impl Unit {
    /// Its name as the API spells it, such as `sshd.service`.
    pub fn qualified_name(&self) -> String {
        format!("{}{}", self.id, self.init.traits().unit_suffix)
    }

    pub fn timestamps(&self) -> Option<&Timestamps> {
        self.service.as_ref()?.timestamps.as_ref()
    }

    /// How often the init system has restarted it by itself, since the last start that someone asked for.
    pub fn restarts(&self) -> u32 {
        self.service.as_ref().map_or(0, |service| service.restarts)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Service {
    pub oneshot: bool,
    pub remain_after_exit: bool,
    pub tracking: Tracking,
    pub main_pid: Option<u32>,
    /// The main PID of its last run, for as long as the init system remembers it.
    pub last_main_pid: Option<u32>,
    pub restarts: u32,
    /// Its start commands have run to their end in this boot, and none went wrong. `systemctl reset-failed` wipes the
    /// unit's result, and not this.
    pub succeeded: bool,
    /// Absent if the init system keeps none.
    pub timestamps: Option<Timestamps>,
}

/// How an init system knows which process a started service has.
#[derive(Clone, Debug, Default)]
pub enum Tracking {
    /// It follows the process itself, so the unit's state changes when that exits.
    #[default]
    Direct,
    /// It only records the process in a file. The service stays active when the process is gone.
    PidFile {
        path: String,
        file: PidFile,
        /// The process's parent is a supervisor, which rules out a reused PID.
        supervised: bool,
    },
    /// It records no process.
    Untracked,
}

/// Times since boot, without suspension. Zero stands for never in this boot.
#[derive(Clone, Debug, Default)]
pub struct Timestamps {
    pub activation_began: Moment,
    /// When the init system learnt of the main process.
    pub main_started: Moment,
    /// When the conditions were last tested. systemd does that before it forks, and dates the activation only after.
    pub conditions_tested: Option<Moment>,
    /// When the unit last became active.
    pub activated: Moment,
    pub deactivation_began: Moment,
}

/// The units that a job on one is passed on to directly.
#[derive(Clone, Debug, Default)]
pub struct Edges {
    /// By a stop or a restart.
    pub stops: Vec<String>,
    /// By a start, as starts.
    pub starts: Vec<String>,
    /// By a start, as stops.
    pub conflicts: Vec<String>,
    pub reloads: Vec<String>,
}

/// The running units that a job on one reaches in the end.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    pub dependents: BTreeSet<String>,
    /// Those of them that are fully up, each with what tells one of its runs from the next.
    pub company: BTreeMap<String, String>,
    pub conflicts: BTreeSet<String>,
    pub reloads: BTreeSet<String>,
    /// Those that are down, and that a start would start.
    pub pulls: BTreeSet<String>,
    /// Other names that it answers to, beyond [`Unit::names`].
    pub provides: BTreeSet<String>,
    pub truncated: bool,
}

/// A unit's `User=` or `Group=`.
#[derive(Clone, Debug, Default)]
pub struct Configured {
    pub name: Option<String>,
    /// What systemd resolved it to, while the unit is active.
    pub id: Option<u32>,
    /// The account is made for each run, and is in no file.
    pub dynamic: bool,
}

#[derive(Clone, Copy, Debug, Default, Display, PartialEq, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum LoadState {
    Loaded,
    NotFound,
    Masked,
    /// `bad-setting`, `error`, or a state from a later systemd.
    #[default]
    Invalid,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum ActiveState {
    #[strum(serialize = "active", serialize = "reloading", serialize = "refreshing")]
    Active,
    Activating,
    Deactivating,
    Failed,
    /// Also `maintenance`, or a state from a later systemd.
    #[default]
    Inactive,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, EnumString)]
pub enum SubState {
    #[strum(serialize = "exited")]
    Exited,
    #[strum(serialize = "auto-restart", serialize = "auto-restart-queued")]
    #[strum(serialize = "dead-before-auto-restart", serialize = "failed-before-auto-restart")]
    AutoRestart,
    #[default]
    Other,
}

#[derive(Clone, Debug)]
pub enum PidFile {
    Missing,
    NotRegular,
    NoNumber,
    Names {
        pid: u32,
        owner: u32,
        world_writable: bool,
        /// The latest that it can have been written, given the precision of its timestamp. Zero if before this boot.
        written: Moment,
    },
}
