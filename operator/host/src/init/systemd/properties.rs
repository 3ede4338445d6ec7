//! Reads a unit's D-Bus properties from systemd, and turns them into a [`Unit`].

use std::{collections::BTreeSet, ops::Range, time::Duration};

use nodevouch_api::{Directive, Exit, Outcome, printable};
use nodevouch_model::{
    Moment,
    facts::{
        ActiveState, Configured, Edges, FilesLoaded, Launch, LoadState, Service, SubState, Timestamps, Tracking, Unit,
    },
    init::InitSystem,
    known_units,
};
use signal_hook::low_level::signal_name;
use zbus::zvariant::{DeserializeDict, OwnedObjectPath, Type};

use super::{
    bus::Bus,
    failure::bad_reply,
    names::{BusObject, MANAGER, PROPERTIES},
};

/// The properties of a unit that the checks need. Those that not every type of unit or version of systemd has are
/// optional.
#[derive(DeserializeDict, Type)]
#[zvariant(signature = "a{sv}", rename_all = "PascalCase", crate = "zbus::zvariant")]
pub(super) struct Properties {
    pub(super) id: String,
    names: Vec<String>,
    load_state: String,
    active_state: String,
    sub_state: String,
    #[zvariant(rename = "InvocationID")]
    pub(super) invocation_id: Vec<u8>,
    condition_result: bool,
    pub(super) condition_timestamp_monotonic: u64,
    pub(super) inactive_enter_timestamp_monotonic: u64,
    inactive_exit_timestamp_monotonic: u64,
    pub(super) active_exit_timestamp: u64,
    pub(super) active_exit_timestamp_monotonic: u64,
    active_enter_timestamp_monotonic: u64,
    state_change_timestamp_monotonic: u64,
    pub(super) triggered_by: Vec<String>,
    wanted_by: Vec<String>,
    required_by: Vec<String>,
    requisite_of: Vec<String>,
    bound_by: Vec<String>,
    pub(super) consists_of: Vec<String>,
    pub(super) triggers: Vec<String>,
    propagates_stop_to: Option<Vec<String>>,
    propagates_reload_to: Vec<String>,
    requires: Vec<String>,
    wants: Vec<String>,
    binds_to: Vec<String>,
    upholds: Option<Vec<String>>,
    after: Vec<String>,
    conflicts: Vec<String>,
    conflicted_by: Vec<String>,
    /// The id and the object path of the unit's job. The id is 0 if there is none.
    job: (u32, OwnedObjectPath),
    can_reload: bool,
    unit_file_state: String,
    need_daemon_reload: bool,
    fragment_path: String,
    source_path: String,
    drop_in_paths: Vec<String>,
    result: Option<String>,
    #[zvariant(rename = "Type")]
    type_: Option<String>,
    remain_after_exit: Option<bool>,
    exit_type: Option<String>,
    control_group: Option<String>,
    /// For a socket, the type and the address of each thing that it listens on.
    listen: Option<Vec<(String, String)>>,
    #[zvariant(rename = "MainPID")]
    main_pid: Option<u32>,
    #[zvariant(rename = "ControlPID")]
    pub(super) control_pid: Option<u32>,
    #[zvariant(rename = "ExecMainPID")]
    exec_main_pid: Option<u32>,
    n_restarts: Option<u32>,
    pub(super) remain_after_elapse: Option<bool>,
    /// A timer's settings such as `OnUnitActiveUSec`, each with its value and when it next elapses.
    pub(super) timers_monotonic: Option<Vec<(String, u64, u64)>>,
    /// A timer's `OnCalendar` settings, each with its normalized expression and when it next elapses.
    pub(super) timers_calendar: Option<Vec<(String, String, u64)>>,
    exec_main_start_timestamp_monotonic: Option<u64>,
    exec_main_handoff_timestamp_monotonic: Option<u64>,
    exec_main_code: Option<i32>,
    exec_main_status: Option<i32>,
    exec_start_pre: Option<Vec<ExecCommand>>,
    exec_start: Option<Vec<ExecCommand>>,
    exec_start_post: Option<Vec<ExecCommand>>,
    exec_reload: Option<Vec<ExecCommand>>,
    reload_result: Option<String>,
    /// Each path, and whether it may be missing.
    environment_files: Option<Vec<(String, bool)>>,
    working_directory: Option<String>,
    root_directory: Option<String>,
    root_image: Option<String>,
    /// The exit statuses and the signals that count as success.
    success_exit_status: Option<(Vec<i32>, Vec<i32>)>,
    kill_mode: Option<String>,
    delegate: Option<bool>,
    user: Option<String>,
    group: Option<String>,
    dynamic_user: Option<bool>,
    /// This and the next three are the newest directives of the Hardened profile. They are read only to tell whether
    /// this systemd knows them.
    #[zvariant(rename = "RestrictSUIDSGID")]
    restrict_suid_sgid: Option<bool>,
    protect_kernel_logs: Option<bool>,
    protect_proc: Option<String>,
    proc_subset: Option<String>,
    /// This came with `PrivateTmp=disconnected` and `ProtectControlGroups=strict`, and is read only to tell whether
    /// this systemd knows those.
    protect_control_groups_ex: Option<String>,
    #[zvariant(rename = "UID")]
    uid: Option<u32>,
    #[zvariant(rename = "GID")]
    gid: Option<u32>,
}

/// What other units say about a unit. The fields are those of [`Unit`].
#[derive(Default)]
pub(super) struct Related {
    pub(super) listening: bool,
    pub(super) listens_on: Vec<String>,
    pub(super) scheduled: bool,
    pub(super) stopped_trigger: Option<String>,
    pub(super) stays_active: Option<String>,
    pub(super) failed_job: Option<String>,
    pub(super) failed_members: Vec<String>,
    /// Whether every boot starts a socket that activates the unit.
    pub(super) has_enabled_socket: bool,
}

/// One `Exec…=` command, as D-Bus gives it: its path and arguments, whether its failure is ignored, four timestamps,
/// its PID, and its `si_code` and `si_status`.
type ExecCommand = (String, Vec<String>, bool, u64, u64, u64, u64, u32, i32, i32);

/// The `si_code` of a process that has exited by itself. Any other that is not 0 means that a signal ended it.
const CLD_EXITED: i32 = 1;

/// Reads a unit by any of its names, which makes systemd load it. Adds the unit's object paths to `watched`.
///
/// One call reads every interface, so that the properties are all of one instant.
pub(super) async fn read_properties(
    bus: &Bus,
    name: &str,
    watched: &mut BTreeSet<String>,
) -> Result<Properties, Outcome> {
    let path = object_path(name);
    watched.insert(path.clone());
    let reply = bus.call(BusObject { path: &path, interface: PROPERTIES }, "GetAll", &"").await?;
    let properties: Properties = reply.body().deserialize().map_err(bad_reply)?;
    let unit_path = object_path(&properties.id);
    if unit_path != path {
        bus.set_alias(&path, &unit_path);
        watched.insert(unit_path);
    }
    Ok(properties)
}

/// Returns a unit's D-Bus object path, escaped as systemd does it.
pub(super) fn object_path(unit: &str) -> String {
    let escape = |(index, byte): (usize, u8)| {
        let plain = byte.is_ascii_alphabetic() || (index > 0 && byte.is_ascii_digit());
        if plain { char::from(byte).to_string() } else { format!("_{byte:02x}") }
    };
    format!("{}/unit/{}", MANAGER.path, unit.bytes().enumerate().map(escape).collect::<String>())
}

/// Converts one of systemd's monotonic timestamps.
pub(super) fn moment(microseconds: u64) -> Moment {
    Moment(Duration::from_micros(microseconds))
}

impl Properties {
    pub(super) fn is_active(&self) -> bool {
        self.active_state.parse() == Ok(ActiveState::Active)
    }

    pub(super) fn has_failed(&self) -> bool {
        self.active_state.parse() == Ok(ActiveState::Failed)
    }

    pub(super) fn is_found(&self) -> bool {
        self.load_state.parse() != Ok(LoadState::NotFound)
    }

    pub(super) fn sub_state(&self) -> SubState {
        self.sub_state.parse().unwrap_or_default()
    }

    /// The addresses and paths of a socket's stream listeners.
    pub(super) fn streams(&self) -> impl Iterator<Item = String> {
        self.listen.iter().flatten().filter(|(kind, _)| kind == "Stream").map(|(_, address)| address.clone())
    }

    pub(super) fn has_job(&self) -> bool {
        let (job_id, _) = self.job;
        job_id != 0
    }

    /// Whether a stop kills the unit's whole cgroup, and container shims or login sessions may be in there. A container
    /// runtime of any name has `Delegate=yes`.
    pub(super) fn may_kill_guests(&self) -> bool {
        let kills_cgroup = matches!(self.kill_mode.as_deref(), Some("control-group" | "mixed"));
        kills_cgroup
            && (self.delegate == Some(true) || self.names.iter().any(|name| known_units::may_have_guests(name)))
    }

    /// Whether the service's start commands have all run to their end without a failure.
    ///
    /// A reload of systemd wipes the results of the single commands, and keeps only that of the last main process.
    fn succeeded(&self) -> bool {
        let (statuses, signals) = self.success_exit_status.clone().unwrap_or_default();
        let is_clean = |code, status| {
            if code == CLD_EXITED { status == 0 || statuses.contains(&status) } else { signals.contains(&status) }
        };
        let main_is_ignored = self.exec_start.iter().flatten().last().is_some_and(|&(_, _, ignored, ..)| ignored);
        // A code of 0 means that no result is recorded.
        let main = self.exec_main_code.zip(self.exec_main_status).filter(|(code, _)| *code != 0);
        let mut commands =
            [&self.exec_start_pre, &self.exec_start, &self.exec_start_post].into_iter().flatten().flatten();
        main.is_some_and(|(code, status)| main_is_ignored || is_clean(code, status))
            && commands.all(|&(_, _, ignored, .., code, status)| ignored || code == 0 || is_clean(code, status))
    }

    /// How the service's last run ended. `None` while it has a main process, or if it has not run.
    fn exit(&self) -> Option<Exit> {
        let result = self.result.as_deref().filter(|result| *result != "success").map(|result| printable(result, 32));
        let failed_in = |name, commands: &Option<Vec<ExecCommand>>| {
            let mut counted = commands.iter().flatten().filter(|(_, _, ignored, ..)| !ignored && result.is_some());
            counted.find_map(|&(.., code, status)| (code != 0 && status != 0).then_some((Some(name), code, status)))
        };
        let main = self.exec_main_code.zip(self.exec_main_status).filter(|(code, _)| *code != 0);
        let process = failed_in("ExecStartPre", &self.exec_start_pre)
            .or_else(|| failed_in("ExecStartPost", &self.exec_start_post))
            .or(main.map(|(code, status)| (None, code, status)));
        if self.main_pid.is_some_and(|pid| pid != 0) || (process.is_none() && result.is_none()) {
            return None;
        }
        let Some((command, code, status)) = process else { return Some(Exit { result, ..Default::default() }) };
        let signal = signal_name(status).map_or_else(|| format!("signal {status}"), String::from);
        Some(Exit {
            status: (code == CLD_EXITED).then_some(status),
            signal: (code != CLD_EXITED).then_some(signal),
            command: command.map(String::from),
            result,
        })
    }

    /// When the last reload of this run ended, if it succeeded.
    ///
    /// A running service records a change of state when it has reloaded, whether systemd has asked for that or the
    /// daemon has said so with `RELOADING=1`. A D-Bus service also records one at each `daemon-reload`, so for that
    /// only its reload commands tell.
    fn reloaded(&self) -> Option<u64> {
        let ended = match self.type_.as_deref() {
            Some("dbus") => self.reload_commands()?.end,
            Some("notify") => self.state_change_timestamp_monotonic,
            _ if self.can_reload => self.state_change_timestamp_monotonic,
            _ => return None,
        };
        let succeeded = self.sub_state == "running" && self.reload_result.as_deref() == Some("success");
        (succeeded && ended > self.active_enter_timestamp_monotonic).then_some(ended)
    }

    /// When the commands of the last reload began. `None` if that reload ran none, or systemd has forgotten them.
    fn reload_began(&self) -> Option<u64> {
        /// How long after its last command systemd may record the end of a reload, in microseconds.
        const LAG: u64 = 1_000_000;
        let commands = self.reload_commands()?;
        (commands.end + LAG >= self.reloaded()?).then_some(commands.start)
    }

    /// When the `ExecReload=` commands last ran, if systemd remembers.
    fn reload_commands(&self) -> Option<Range<u64>> {
        let commands = self.exec_reload.as_ref()?;
        let &(_, _, _, _, began, ..) = commands.first()?;
        let &(.., ended, _, _, _) = commands.last()?;
        (began != 0).then_some(began..ended)
    }

    fn launch(&self) -> Launch {
        let main = self.exec_start.iter().flatten().last();
        let absolute = |path: &str| path.starts_with('/').then(|| path.to_owned());
        Launch {
            program: main.and_then(|(path, ..)| absolute(path)),
            argv: main.map(|(_, argv, ..)| argv.clone()).unwrap_or_default(),
            // A leading `!` says that the directory may be missing.
            working_directory: self.working_directory.as_ref().and_then(|path| absolute(path.trim_start_matches('!'))),
            environment_files: self.environment_files.iter().flatten().map(|(path, _)| path.clone()).collect(),
            has_own_root: [&self.root_directory, &self.root_image].into_iter().flatten().any(|path| !path.is_empty()),
            root_directory: self.root_directory.clone().filter(|path| !path.is_empty()),
        }
    }

    /// Whether every boot starts the unit. One with no `[Install]` section of its own starts if a target of every boot
    /// pulls it in.
    pub(super) fn starts_at_boot(&self) -> bool {
        const BOOT_TARGETS: [&str; 5] =
            ["sysinit.target", "basic.target", "sockets.target", "multi-user.target", "default.target"];
        let pulled_in = self.wanted_by.iter().chain(&self.required_by).any(|target| BOOT_TARGETS.contains(&&**target));
        match &*self.unit_file_state {
            "enabled" => true,
            "static" | "generated" | "indirect" | "alias" => pulled_in,
            _ => false,
        }
    }

    /// Returns the units to which a job on this one is passed on directly.
    pub(super) fn edges(&self) -> Edges {
        let concat = |lists: &[&Vec<String>], more: &Option<Vec<String>>| {
            lists.iter().copied().chain(more).flatten().cloned().collect()
        };
        let stops = [&self.required_by, &self.requisite_of, &self.bound_by, &self.consists_of, &self.triggers];
        Edges {
            stops: concat(&stops, &self.propagates_stop_to),
            starts: concat(&[&self.requires, &self.wants, &self.binds_to], &self.upholds),
            conflicts: concat(&[&self.conflicts, &self.conflicted_by], &None),
            reloads: self.propagates_reload_to.clone(),
        }
    }

    pub(super) fn into_unit(self, related: Related) -> Unit {
        let Related {
            listening,
            listens_on,
            scheduled,
            stopped_trigger,
            stays_active,
            failed_job,
            failed_members,
            has_enabled_socket,
        } = related;
        let dynamic = self.dynamic_user == Some(true);
        let configured = |name: Option<String>, id: Option<u32>| {
            // A dynamic account is named after its unit unless the unit names it.
            let implied = self.id.split(['@', '.']).next().filter(|_| dynamic).map(str::to_owned);
            Configured {
                name: name.filter(|name| !name.is_empty()).or(implied),
                id: id.filter(|id| *id != u32::MAX),
                dynamic,
            }
        };
        let service = self.id.ends_with(".service").then(|| Service {
            oneshot: self.type_.as_deref() == Some("oneshot"),
            remain_after_exit: self.remain_after_exit == Some(true),
            needs_main_process: self.type_.as_deref() != Some("forking") && self.exit_type.as_deref() != Some("cgroup"),
            main_pid: self.main_pid.filter(|pid| *pid != 0),
            last_main_pid: self.exec_main_pid.filter(|pid| *pid != 0),
            tracking: Tracking::Direct,
            restarts: self.n_restarts.unwrap_or(0),
            exit: self.exit(),
            succeeded: self.succeeded(),
            timestamps: Some(Timestamps {
                activated: moment(self.active_enter_timestamp_monotonic),
                deactivation_began: moment(self.active_exit_timestamp_monotonic),
                activation_began: moment(self.inactive_exit_timestamp_monotonic),
                conditions_tested: Some(self.condition_timestamp_monotonic).filter(|at| *at != 0).map(moment),
                main_started: moment(self.exec_main_start_timestamp_monotonic.unwrap_or(0)),
                main_executed: self.exec_main_handoff_timestamp_monotonic.filter(|at| *at != 0).map(moment),
                reloaded: self.reloaded().map(moment),
                reload_began: self.reload_began().map(moment),
            }),
            launch: self.launch(),
            is_being_set_up: false,
            kills_only_main: matches!(self.kill_mode.as_deref(), Some("process" | "none")),
        });
        let enabled = self.starts_at_boot() || has_enabled_socket;
        let edges = self.edges();
        let has_job = self.has_job();
        let may_kill_guests = self.may_kill_guests();
        let known = [
            (Directive::RestrictSUIDSGID, self.restrict_suid_sgid.is_some()),
            (Directive::ProtectKernelLogs, self.protect_kernel_logs.is_some()),
            (Directive::ProtectProc, self.protect_proc.is_some()),
            (Directive::ProcSubset, self.proc_subset.is_some()),
        ];
        let source = Some(self.source_path.clone()).filter(|path| !path.is_empty());
        let files = [self.fragment_path, self.source_path].into_iter().chain(self.drop_in_paths);
        Unit {
            init: InitSystem::Systemd,
            extension_paths: ["/etc", "/run"].map(|top| format!("{top}/systemd/system/{}.d", self.id)).into(),
            load: self.load_state.parse().unwrap_or_default(),
            active: self.active_state.parse().unwrap_or_default(),
            sub: self.sub_state.parse().unwrap_or_default(),
            failure: self.result.filter(|result| result != "success"),
            invocation: Some(self.invocation_id),
            skipped: !self.condition_result && self.condition_timestamp_monotonic != 0,
            user: configured(self.user, self.uid),
            group: configured(self.group, self.gid),
            files: files.filter(|path| !path.is_empty()).collect(),
            files_loaded: if self.need_daemon_reload { FilesLoaded::No } else { FilesLoaded::Yes },
            knows_v257_values: self.protect_control_groups_ex.is_some(),
            unsupported: known.into_iter().filter(|(_, known)| !known).map(|(directive, _)| directive).collect(),
            names: self.names,
            has_job,
            may_kill_guests,
            can_reload: self.can_reload,
            after: self.after,
            edges,
            source,
            enabled,
            service,
            listening,
            listens_on,
            scheduled,
            stopped_trigger,
            stays_active,
            failed_job,
            failed_members,
            cgroup: self.control_group.filter(|path| !path.is_empty()),
            id: self.id,
        }
    }
}
