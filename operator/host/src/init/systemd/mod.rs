//! Reads units from systemd.

mod bus;
mod reach;

use std::{collections::BTreeSet, time::Duration};

use async_trait::async_trait;
use nodevouch_api::{Directive, Outcome, UnitName};
use nodevouch_model::{
    Moment,
    facts::{ActiveState, Configured, Edges, Reach, Service, SubState, Timestamps, Tracking, Unit},
    init::InitSystem,
};
use zbus::zvariant::{DeserializeDict, OwnedObjectPath, Type};

use self::bus::{Bus, unavailable};
pub use self::bus::{MANAGER, SYSTEMD, open as system_bus};
use super::reader::InitReader;
use crate::{files::Files, process, root::Root, wake::Cause};

/// A pidfd tells of a death before systemd has reaped it. Waiting a moment for systemd's account of it gives one
/// verdict instead of two, and tells an idle service that left by itself from one that crashed.
const CATCH_UP: (u32, Duration) = (8, Duration::from_millis(3));

pub(crate) struct Systemd {
    root: Root,
    /// Started when a unit is first asked for, so that a host without systemd is not bothered.
    bus: Option<Bus>,
}

/// Those that not every type of unit has are optional.
#[derive(DeserializeDict, Type)]
#[zvariant(signature = "a{sv}", rename_all = "PascalCase", crate = "zbus::zvariant")]
struct Properties {
    id: String,
    names: Vec<String>,
    load_state: String,
    active_state: String,
    sub_state: String,
    #[zvariant(rename = "InvocationID")]
    invocation_id: Vec<u8>,
    condition_result: bool,
    condition_timestamp_monotonic: u64,
    inactive_exit_timestamp_monotonic: u64,
    active_exit_timestamp_monotonic: u64,
    active_enter_timestamp_monotonic: u64,
    triggered_by: Vec<String>,
    wanted_by: Vec<String>,
    required_by: Vec<String>,
    requisite_of: Vec<String>,
    bound_by: Vec<String>,
    consists_of: Vec<String>,
    triggers: Vec<String>,
    propagates_stop_to: Option<Vec<String>>,
    propagates_reload_to: Vec<String>,
    requires: Vec<String>,
    wants: Vec<String>,
    binds_to: Vec<String>,
    upholds: Option<Vec<String>>,
    conflicts: Vec<String>,
    conflicted_by: Vec<String>,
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
    #[zvariant(rename = "MainPID")]
    main_pid: Option<u32>,
    #[zvariant(rename = "ControlPID")]
    control_pid: Option<u32>,
    #[zvariant(rename = "ExecMainPID")]
    exec_main_pid: Option<u32>,
    n_restarts: Option<u32>,
    exec_main_start_timestamp_monotonic: Option<u64>,
    exec_main_code: Option<i32>,
    exec_main_status: Option<i32>,
    exec_start_pre: Option<Vec<Command>>,
    exec_start: Option<Vec<Command>>,
    exec_start_post: Option<Vec<Command>>,
    /// Exit statuses, and signals.
    success_exit_status: Option<(Vec<i32>, Vec<i32>)>,
    user: Option<String>,
    group: Option<String>,
    dynamic_user: Option<bool>,
    /// The youngest directives of the Hardened profile. Only whether they are there matters.
    #[zvariant(rename = "RestrictSUIDSGID")]
    restrict_suid_sgid: Option<bool>,
    protect_kernel_logs: Option<bool>,
    protect_proc: Option<String>,
    proc_subset: Option<String>,
    #[zvariant(rename = "UID")]
    uid: Option<u32>,
    #[zvariant(rename = "GID")]
    gid: Option<u32>,
}

/// Its path and arguments, whether its failure is ignored, four times, its PID, and its `si_code` and `si_status`.
type Command = (String, Vec<String>, bool, u64, u64, u64, u64, u32, i32, i32);

impl Systemd {
    pub(crate) fn new(root: Root) -> Self {
        Self { root, bus: None }
    }

    /// The unit, and the processes to judge it by. Adds the units whose signals concern it to `watched`.
    pub(crate) async fn read_unit(
        &mut self,
        name: &str,
        watched: &mut BTreeSet<String>,
    ) -> Result<(Unit, Vec<u32>), Outcome> {
        let bus = &*self.bus.get_or_insert_with(|| Bus::start(self.root.clone()));
        let found = properties(bus, name, watched).await?;
        let mut listening = false;
        for socket in found.triggered_by.iter().filter(|trigger| trigger.ends_with(".socket")) {
            listening |= properties(bus, socket, watched).await?.active_state.parse() == Ok(ActiveState::Active);
        }
        let control_pid = found.control_pid;
        let unit = found.into_unit(listening);
        let pids = match &unit.service {
            Some(Service { main_pid: Some(pid), .. }) => vec![*pid],
            Some(_) if unit.active == ActiveState::Active && unit.sub != SubState::Exited => {
                self.cgroup_processes(&unit.id).await?.into_iter().filter(|pid| Some(*pid) != control_pid).collect()
            }
            _ => Vec::new(),
        };
        Ok((unit, pids))
    }

    /// Every process in the cgroup of a unit that has been asked for.
    async fn cgroup_processes(&self, unit: &str) -> Result<Vec<u32>, Outcome> {
        let Some(bus) = &self.bus else { return Ok(Vec::new()) };
        let reply = bus.call(MANAGER, "GetUnitProcesses", &unit).await?;
        let processes: Vec<(String, u32, String)> = reply.body().deserialize().map_err(unavailable)?;
        Ok(processes.into_iter().map(|(_, pid, _)| pid).collect())
    }
}

#[async_trait]
impl InitReader for Systemd {
    fn is_running(&self, files: &mut Files) -> Result<bool, Outcome> {
        files.exists("/run/systemd/system")
    }

    async fn running_services(&mut self, _: &mut Files) -> Result<Vec<String>, Outcome> {
        let bus = &*self.bus.get_or_insert_with(|| Bus::start(self.root.clone()));
        let reply = bus.call(MANAGER, "ListUnitsByPatterns", &(vec!["running"], vec!["*.service"])).await?;
        let units: Vec<reach::Listed> = reply.body().deserialize().map_err(unavailable)?;
        Ok(units.into_iter().map(|(name, ..)| name).collect())
    }

    async fn unit(&mut self, name: &UnitName, files: &mut Files) -> Result<Unit, Outcome> {
        let (mut tries, pause) = CATCH_UP;
        loop {
            let (unit, pids) = self.read_unit(&name.qualified(), &mut files.interest.units).await?;
            files.interest.processes = process::roots(&pids)?;
            if pids.is_empty() || !files.interest.processes.is_empty() || tries == 0 {
                return Ok(unit);
            }
            tries -= 1;
            tokio::time::sleep(pause).await;
        }
    }

    async fn reach(&mut self, unit: &Unit, stopped_dependents: &[String], files: &mut Files) -> Result<Reach, Outcome> {
        self.follow_edges(unit, stopped_dependents, &mut files.interest.units).await
    }

    async fn processes(&mut self, unit: &Unit) -> Option<Vec<u32>> {
        Some(self.cgroup_processes(&unit.id).await.unwrap_or_default())
    }

    async fn changed(&mut self) -> Vec<Cause> {
        match &mut self.bus {
            Some(bus) => bus.changed().await,
            None => std::future::pending().await,
        }
    }
}

/// One call for every interface, so that the properties are all of one instant. It loads the unit, under any alias.
async fn properties(bus: &Bus, name: &str, watched: &mut BTreeSet<String>) -> Result<Properties, Outcome> {
    let path = object_path(name);
    watched.insert(path.clone());
    let reply = bus.call((&path, "org.freedesktop.DBus.Properties"), "GetAll", &"").await?;
    let properties: Properties = reply.body().deserialize().map_err(unavailable)?;
    watched.insert(object_path(&properties.id));
    Ok(properties)
}

fn object_path(unit: &str) -> String {
    let escape = |(index, byte): (usize, u8)| {
        let plain = byte.is_ascii_alphabetic() || (index > 0 && byte.is_ascii_digit());
        if plain { char::from(byte).to_string() } else { format!("_{byte:02x}") }
    };
    format!("{}/unit/{}", MANAGER.0, unit.bytes().enumerate().map(escape).collect::<String>())
}

impl Properties {
    /// A reload of systemd wipes the results of the single commands, and keeps only that of the last main process.
    fn succeeded(&self) -> bool {
        const EXITED: i32 = 1;
        let (statuses, signals) = self.success_exit_status.clone().unwrap_or_default();
        let clean = |code, status| {
            if code == EXITED { status == 0 || statuses.contains(&status) } else { signals.contains(&status) }
        };
        let ignored = self.exec_start.iter().flatten().last().is_some_and(|last| last.2);
        let main = self.exec_main_code.zip(self.exec_main_status).filter(|(code, _)| *code != 0);
        let mut commands =
            [&self.exec_start_pre, &self.exec_start, &self.exec_start_post].into_iter().flatten().flatten();
        main.is_some_and(|(code, status)| ignored || clean(code, status))
            && commands.all(|&(_, _, ignored, .., code, status)| ignored || code == 0 || clean(code, status))
    }

    /// A unit with no `[Install]` of its own starts at boot if one of the targets of every boot pulls it in.
    fn starts_at_boot(&self) -> bool {
        const BOOT: [&str; 5] =
            ["sysinit.target", "basic.target", "sockets.target", "multi-user.target", "default.target"];
        let pulled_in = self.wanted_by.iter().chain(&self.required_by).any(|target| BOOT.contains(&&**target));
        match &*self.unit_file_state {
            "enabled" => true,
            "static" | "generated" | "indirect" | "alias" => pulled_in,
            _ => false,
        }
    }

    fn edges(&self) -> Edges {
        let all = |lists: &[&Vec<String>], more: &Option<Vec<String>>| {
            lists.iter().copied().chain(more).flatten().cloned().collect()
        };
        let stops = [&self.required_by, &self.requisite_of, &self.bound_by, &self.consists_of, &self.triggers];
        Edges {
            stops: all(&stops, &self.propagates_stop_to),
            starts: all(&[&self.requires, &self.wants, &self.binds_to], &self.upholds),
            conflicts: all(&[&self.conflicts, &self.conflicted_by], &None),
            reloads: self.propagates_reload_to.clone(),
        }
    }

    fn into_unit(self, listening: bool) -> Unit {
        let moment = |microseconds| Moment(Duration::from_micros(microseconds));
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
            main_pid: self.main_pid.filter(|pid| *pid != 0),
            last_main_pid: self.exec_main_pid.filter(|pid| *pid != 0),
            tracking: Tracking::Direct,
            restarts: self.n_restarts.unwrap_or(0),
            succeeded: self.succeeded(),
            timestamps: Some(Timestamps {
                activated: moment(self.active_enter_timestamp_monotonic),
                deactivation_began: moment(self.active_exit_timestamp_monotonic),
                activation_began: moment(self.inactive_exit_timestamp_monotonic),
                conditions_tested: Some(self.condition_timestamp_monotonic).filter(|at| *at != 0).map(moment),
                main_started: moment(self.exec_main_start_timestamp_monotonic.unwrap_or(0)),
            }),
        });
        let (enabled, edges) = (self.starts_at_boot(), self.edges());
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
            needs_reload: self.need_daemon_reload,
            unsupported: known.into_iter().filter(|(_, known)| !known).map(|(directive, _)| directive).collect(),
            names: self.names,
            has_job: self.job.0 != 0,
            can_reload: self.can_reload,
            edges,
            source,
            enabled,
            service,
            listening,
            id: self.id,
        }
    }
}
