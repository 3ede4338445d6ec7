//! A service's state, in one form for every init system.
//!
//! The words are systemd's, which has the most states. A reader for another init system maps its own states
//! onto these, and leaves at the default whatever that system does not have.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use nodevouch_api::{Directive, Disruption, Exit};
use strum::{Display, EnumString};

use crate::{Moment, init::InitSystem, known_units};

/// A unit or service, as its init system reports it.
#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub init: InitSystem,
    /// The unit's own name as its init system spells it, whichever alias was asked for.
    pub id: String,
    /// All of the unit's names, including aliases.
    pub names: Vec<String>,
    pub load: LoadState,
    pub active: ActiveState,
    pub sub: SubState,
    /// The init system's word for how the last run went wrong, such as `signal` or `exit-code`.
    pub failure: Option<String>,
    /// An id that differs for each activation. `None` if the init system has no such id.
    pub invocation: Option<Vec<u8>>,
    /// Whether a `Condition…=` prevented the last start.
    pub skipped: bool,
    /// `None` for a socket, timer, mount or any other unit that is not a service.
    pub service: Option<Service>,
    pub user: Configured,
    pub group: Configured,
    /// Whether a socket unit that activates this unit is listening.
    pub listening: bool,
    /// The addresses and paths on which systemd listens for this unit, as its socket units spell them.
    pub listens_on: Vec<String>,
    /// Whether a timer or a path unit that starts this unit is active, and has not elapsed.
    pub scheduled: bool,
    /// A timer or a path unit that starts this unit, and has been stopped or has failed in this boot.
    pub stopped_trigger: Option<String>,
    /// For a timer whose service stays active after it has run, and so cannot be started again: that service.
    pub stays_active: Option<String>,
    /// For a timer whose service is in the state `failed`: that service.
    pub failed_job: Option<String>,
    /// For a target, its members that have failed.
    pub failed_members: Vec<String>,
    /// The path of the unit's cgroup below the root of a hierarchy. `None` if it has none.
    pub cgroup: Option<String>,
    /// The directives that this systemd is too old to know.
    pub unsupported: Vec<Directive>,
    /// The script or table that the unit file was generated from.
    pub source: Option<String>,
    /// The files that define the unit, such as the unit file, `source` and the drop-ins.
    pub files: Vec<String>,
    /// The other paths at which someone could add to the unit's definition.
    pub extension_paths: Vec<String>,
    pub files_loaded: FilesLoaded,
    /// Whether this systemd knows `PrivateTmp=disconnected` and `ProtectControlGroups=strict`.
    pub knows_v257_values: bool,
    /// Whether every boot starts the unit, or a socket that activates it.
    pub enabled: bool,
    /// The units that this one is ordered after.
    pub after: Vec<String>,
    pub has_job: bool,
    pub can_reload: bool,
    /// Whether a stop kills the unit's whole cgroup, and container shims or login sessions may be in there.
    pub may_kill_guests: bool,
    pub edges: Edges,
}

impl Unit {
    /// The unit's name as the API spells it, such as `sshd.service`.
    pub fn qualified_name(&self) -> String {
        format!("{}{}", self.id, self.init.traits().unit_suffix)
    }

    pub fn timestamps(&self) -> Option<&Timestamps> {
        self.service.as_ref()?.timestamps.as_ref()
    }

    pub fn launch(&self) -> Option<&Launch> {
        self.service.as_ref().map(|service| &service.launch)
    }

    /// Whether the unit comes and goes by itself, so that declaring it would only raise false alarms.
    pub fn is_short_lived(&self) -> bool {
        let is_on_demand = !self.enabled && !self.listening && known_units::is_on_demand(&self.id);
        let is_transient = self.files.iter().any(|path| path.starts_with("/run/systemd/transient/"));
        self.init == InitSystem::Systemd && (is_transient || is_on_demand)
    }

    /// How often the init system has restarted the unit by itself, since the last start that someone asked for.
    pub fn restarts(&self) -> u32 {
        self.service.as_ref().map_or(0, |service| service.restarts)
    }
}

/// Whether the init system has loaded the unit's files as they are now.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FilesLoaded {
    #[default]
    Yes,
    No,
    /// The init system does not say. It last loaded all its units at this time, which excludes time spent suspended.
    UnlessChangedAfter(Moment),
}

impl FilesLoaded {
    /// Whether files that last changed at `changed` are loaded, on a host that has been suspended for that long.
    pub fn are_current(self, changed: Moment, suspended: Duration) -> bool {
        /// A file's date is rounded up by this much.
        const PRECISION: Duration = Duration::from_millis(25);
        match self {
            Self::Yes => true,
            Self::No => false,
            Self::UnlessChangedAfter(loaded) => changed <= loaded + suspended + PRECISION,
        }
    }
}

/// The state that only a service has.
#[derive(Clone, Debug, Default)]
pub struct Service {
    pub oneshot: bool,
    pub remain_after_exit: bool,
    /// Whether the service is over once its main process has exited. That is not so for one that forks, or has
    /// `ExitType=cgroup`.
    pub needs_main_process: bool,
    pub tracking: Tracking,
    pub main_pid: Option<u32>,
    /// The main PID of the service's last run, for as long as the init system remembers it.
    pub last_main_pid: Option<u32>,
    pub restarts: u32,
    /// How the last run ended. `None` once the next has begun, or if the init system does not say.
    pub exit: Option<Exit>,
    /// Whether the service's start commands have all finished successfully in this boot. `systemctl reset-failed`
    /// clears the unit's result, but not this.
    pub succeeded: bool,
    /// `None` if the init system keeps no timestamps.
    pub timestamps: Option<Timestamps>,
    pub launch: Launch,
    /// Whether the main process still runs the init system's own code, and has yet to execute the service's command.
    pub is_being_set_up: bool,
    /// Whether a stop leaves every process but the main one running, as with `KillMode=process`.
    pub kills_only_main: bool,
}

/// How the init system starts a service's main process. Empty if it does not say.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    /// The absolute path of the file that is executed.
    pub program: Option<String>,
    /// The command line, with its variables not expanded.
    pub argv: Vec<String>,
    pub working_directory: Option<String>,
    /// The paths or globs of the environment files.
    pub environment_files: Vec<String>,
    /// Whether the service has a root file system of its own, so that its paths are not the host's.
    pub has_own_root: bool,
    /// That root, if it is a directory of the host and not an image.
    pub root_directory: Option<String>,
}

/// How an init system knows which process a started service has.
#[derive(Clone, Debug, Default)]
pub enum Tracking {
    /// The init system follows the process itself, so the unit's state changes when the process exits.
    #[default]
    Direct,
    /// The init system only records the process in a file. The service stays active when the process is gone.
    PidFile {
        path: String,
        file: PidFile,
        /// Whether the process's parent is a supervisor, which rules out a reused PID.
        supervised: bool,
    },
    /// The init system records no process.
    Untracked,
}

/// Times since boot, excluding time spent suspended. Zero means never in this boot.
#[derive(Clone, Debug, Default)]
pub struct Timestamps {
    pub activation_began: Moment,
    /// When the init system learnt of the main process. From systemd 256 on, that is before the fork.
    pub main_started: Moment,
    /// When the main process executed the service's command. Only systemd 256 and later record that.
    pub main_executed: Option<Moment>,
    /// When the conditions were last tested. systemd tests them before it forks, and records `activation_began` only
    /// afterwards.
    pub conditions_tested: Option<Moment>,
    /// When the unit last became active.
    pub activated: Moment,
    pub deactivation_began: Moment,
    /// When the last reload of this run ended. `None` if there was none, or if it failed.
    pub reloaded: Option<Moment>,
    /// When the last reload command began. systemd forgets that when it reloads itself.
    pub reload_began: Option<Moment>,
}

/// The units to which a job on this unit is propagated directly.
#[derive(Clone, Debug, Default)]
pub struct Edges {
    /// The units that stop or restart when this unit does.
    pub stops: Vec<String>,
    /// The units that start when this unit starts.
    pub starts: Vec<String>,
    /// The units that stop when this unit starts.
    pub conflicts: Vec<String>,
    /// The units that reload when this unit does.
    pub reloads: Vec<String>,
}

/// The units that a job on one unit reaches, directly or through other units.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// The running units that stop or restart when this unit does.
    pub dependents: BTreeSet<String>,
    /// The dependents that are fully up, each with an id that differs between its runs.
    pub running_dependents: BTreeMap<String, String>,
    /// The running units that stop when this unit starts.
    pub conflicts: BTreeSet<String>,
    /// The running units that reload when this unit does.
    pub reloads: BTreeSet<String>,
    /// The units that are down, and that starting this unit would pull in.
    pub would_start: BTreeSet<String>,
    /// The other names that the unit answers to, beyond [`Unit::names`].
    pub provides: BTreeSet<String>,
    /// Whether a unit that stops or restarts with this one has an unfinished job.
    pub has_job: bool,
    /// The disruptions of killing what else is in the cgroups of the unit and of its dependents.
    pub kills: BTreeSet<Disruption>,
    /// Whether there were too many units to list them all.
    pub truncated: bool,
}

/// A unit's `User=` or `Group=`.
#[derive(Clone, Debug, Default)]
pub struct Configured {
    pub name: Option<String>,
    /// The id that systemd resolved the name to, while the unit is active.
    pub id: Option<u32>,
    /// Whether the account is created for each run, and so is in no file.
    pub dynamic: bool,
}

/// Whether the unit's definition could be loaded: systemd's `LoadState`.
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

/// Whether the unit is up: systemd's `ActiveState`.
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

/// The values of systemd's `SubState` that the checks tell apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, EnumString)]
pub enum SubState {
    #[strum(serialize = "exited")]
    Exited,
    /// A timer that has no time left at which to fire.
    #[strum(serialize = "elapsed")]
    Elapsed,
    #[strum(serialize = "auto-restart", serialize = "auto-restart-queued")]
    #[strum(serialize = "dead-before-auto-restart", serialize = "failed-before-auto-restart")]
    AutoRestart,
    #[default]
    Other,
}

/// What was found at the path of a PID file.
#[derive(Clone, Debug)]
pub enum PidFile {
    Missing,
    NotRegular,
    NoNumber,
    /// The file names a process.
    Names {
        pid: u32,
        owner: u32,
        world_writable: bool,
        /// The latest time at which the file can have been written, given the precision of its timestamp. Zero if that
        /// was before this boot.
        written: Moment,
    },
}
