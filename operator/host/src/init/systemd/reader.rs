//! The [`InitReader`] for systemd.

use std::{collections::BTreeSet, sync::OnceLock, time::Duration};

use async_trait::async_trait;
use nodevouch_api::{Outcome, UnitName};
use nodevouch_model::{
    facts::{ActiveState, Boot, FilesLoaded, Reach, Service, SubState, SystemState, Unit},
    known_units,
};

use super::{
    bus::{Bus, ListedUnit},
    failure::bad_reply,
    manager,
    names::MANAGER,
    properties::{Properties, object_path, read_properties},
    reach, related,
    relay::PrivateSocket,
};
use crate::{
    files::Files,
    init::reader::InitReader,
    process::{self, ProcessHandle},
    root::Root,
    watch_set::Wakeup,
};

/// How many times a unit is read again while systemd names only processes that have exited.
///
/// A pidfd shows an exit before systemd has reaped the process. Waiting a moment for systemd's account of it gives one
/// verdict instead of two, and tells an idle service that exited by itself from one that crashed.
const CATCH_UP_RETRIES: u32 = 8;
const CATCH_UP_INTERVAL: Duration = Duration::from_millis(3);

/// Where `systemctl enable` makes its links, without and with `--runtime`.
const ENABLING_DIRECTORIES: [&str; 2] = ["/etc/systemd/system", "/run/systemd/system"];

pub(crate) struct Systemd {
    root: Root,
    private: PrivateSocket,
    /// Empty until a unit is first asked for, so that nothing tries to connect on a host without systemd.
    bus: OnceLock<Bus>,
}

impl Systemd {
    pub(crate) fn new(root: Root, private: PrivateSocket) -> Self {
        Self { root, private, bus: OnceLock::new() }
    }

    /// Returns the connection, and starts it on the first call.
    fn bus(&self) -> &Bus {
        self.bus.get_or_init(|| Bus::start(self.root.clone(), self.private.clone()))
    }

    /// Reads a unit. Returns it with the PIDs to judge it by: its main process, or else those in its cgroup. Adds the
    /// units whose signals concern it to `watched`.
    pub(crate) async fn read_unit(
        &self,
        name: &str,
        watched: &mut BTreeSet<String>,
    ) -> Result<(Unit, Vec<u32>), Outcome> {
        let bus = self.bus();
        let properties = self.find(name, watched).await?;
        let related = related::read(bus, &properties, watched).await?;
        let control_pid = properties.control_pid;
        let mut unit = properties.into_unit(related);
        if unit.files_loaded == FilesLoaded::No {
            unit.files_loaded = manager::resolve_need_daemon_reload(bus).await?;
        }
        let pids = match &unit.service {
            Some(Service { main_pid: Some(pid), .. }) => vec![*pid],
            Some(_) if unit.active == ActiveState::Active && unit.sub != SubState::Exited => {
                self.cgroup_processes(&unit.id).await?.into_iter().filter(|pid| Some(*pid) != control_pid).collect()
            }
            _ => Vec::new(),
        };
        // A process shows in /proc whether the daemon is still up. Without one, only systemd knows.
        if pids.is_empty() {
            bus.ensure_replies_are_current()?;
        }
        Ok((unit, pids))
    }

    /// Reads a unit's properties. If the unit is not installed, tries the other name in [`known_units::alias_target`].
    async fn find(&self, name: &str, watched: &mut BTreeSet<String>) -> Result<Properties, Outcome> {
        let named = read_properties(self.bus(), name, watched).await?;
        let Some(other) = known_units::alias_target(name).filter(|_| !named.is_found()) else { return Ok(named) };
        let other = read_properties(self.bus(), other, watched).await?;
        Ok(if other.is_found() { other } else { named })
    }

    /// Returns every process in a unit's cgroup.
    async fn cgroup_processes(&self, unit: &str) -> Result<Vec<u32>, Outcome> {
        Ok(self.bus().unit_processes(unit).await?.into_iter().map(|(_, pid, _)| pid).collect())
    }
}

/// Whether a service's process still runs systemd's own code, which sets up its sandbox and then executes its command.
fn is_being_set_up(main: &ProcessHandle) -> Result<bool, Outcome> {
    let command = &main.process.command;
    // The process is named after the command in parentheses, and at first after the descriptor that it was run from.
    let has_pending_command = command.starts_with('(') && command.ends_with(')');
    if !has_pending_command && command.parse::<u32>().is_err() && !command.starts_with("systemd-exec") {
        return Ok(false);
    }
    let Some((link, _)) = main.executable()? else { return Ok(false) };
    let name = link.file_name().unwrap_or_default().to_string_lossy();
    // Before systemd 255, a fork of the manager does the work of systemd-executor.
    Ok(matches!(name.trim_end_matches(" (deleted)"), "systemd-executor" | "systemd"))
}

#[async_trait]
impl InitReader for Systemd {
    fn is_running(&self, files: &mut Files) -> Result<bool, Outcome> {
        files.exists("/run/systemd/system")
    }

    async fn boot(&self) -> Result<Boot, Outcome> {
        manager::boot(self.bus()).await
    }

    async fn check_access(&self) -> Result<(), Outcome> {
        // SELinux decides on a unit by the label of its file, so this reads one that every host has a file for.
        read_properties(self.bus(), "systemd-journald.service", &mut BTreeSet::new()).await.map(drop)
    }

    async fn system_state(&self, files: &mut Files) -> Result<SystemState, Outcome> {
        // Every kind of shutdown begins with a job for this unit, and systemd signals that as a change of the unit.
        files.watches.units.insert(object_path("shutdown.target"));
        manager::system_state(self.bus()).await
    }

    async fn running_services(&self, _: &mut Files) -> Result<Vec<String>, Outcome> {
        let bus = self.bus();
        let reply = bus.call(MANAGER, "ListUnitsByPatterns", &(vec!["running"], vec!["*.service"])).await?;
        let units: Vec<ListedUnit> = reply.body().deserialize().map_err(bad_reply)?;
        Ok(units.into_iter().map(|(name, ..)| name).collect())
    }

    async fn is_installed(&self, name: &str, files: &mut Files) -> Result<bool, Outcome> {
        // A template cannot be loaded, and any instance of it can.
        let name = name.replace("@.service", "@nodevouch.service");
        Ok(self.find(&name, &mut files.watches.units).await?.is_found())
    }

    async fn instances(&self, prefix: &str, files: &mut Files) -> Result<BTreeSet<String>, Outcome> {
        files.watches.instances = Some(object_path(prefix));
        let states = vec!["active", "activating", "deactivating", "reloading", "failed"];
        let reply = self.bus().call(MANAGER, "ListUnitsByPatterns", &(states, vec!["*@*.service"])).await?;
        let units: Vec<ListedUnit> = reply.body().deserialize().map_err(bad_reply)?;
        let mut names: BTreeSet<_> = units.into_iter().map(|(name, ..)| name).collect();
        // systemd may not have loaded an enabled instance that is stopped.
        for directory in ENABLING_DIRECTORIES {
            let entries = files.list(directory)?.into_iter().flatten();
            for links in entries.filter(|entry| entry.ends_with(".wants") || entry.ends_with(".requires")) {
                names.extend(files.list(&format!("{directory}/{links}"))?.into_iter().flatten());
            }
        }
        let instance =
            |name: &String| name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(".service")).map(str::len);
        names.retain(|name| instance(name).is_some_and(|length| length > 0));
        Ok(names)
    }

    async fn unit(&self, name: &str, files: &mut Files) -> Result<Unit, Outcome> {
        let mut retries_left = CATCH_UP_RETRIES;
        loop {
            let (mut unit, pids) = self.read_unit(&UnitName::qualify(name), &mut files.watches.units).await?;
            files.watches.processes = process::roots(&pids)?;
            if pids.is_empty() || !files.watches.processes.is_empty() || retries_left == 0 {
                if let (Some(service), Some(main)) = (&mut unit.service, files.watches.processes.first()) {
                    service.is_being_set_up = is_being_set_up(main)?;
                }
                return Ok(unit);
            }
            retries_left -= 1;
            tokio::time::sleep(CATCH_UP_INTERVAL).await;
        }
    }

    async fn reach(&self, unit: &Unit, stopped_dependents: &[String], files: &mut Files) -> Result<Reach, Outcome> {
        reach::follow_edges(self.bus(), unit, stopped_dependents, &mut files.watches.units).await
    }

    async fn processes(&self, unit: &Unit) -> Result<Option<Vec<u32>>, Outcome> {
        self.cgroup_processes(&unit.id).await.map(Some)
    }

    async fn changed(&self) -> Vec<Wakeup> {
        match self.bus.get() {
            Some(bus) => bus.changed().await,
            None => std::future::pending().await,
        }
    }
}
