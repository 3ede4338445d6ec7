//! The [`InitReader`] for systemd.

use std::{collections::BTreeSet, time::Duration};

use async_trait::async_trait;
use nodevouch_api::{Outcome, UnitName};
use nodevouch_model::facts::{ActiveState, Reach, Service, SubState, Unit};

use super::{
    bus::{Bus, ListedUnit, MANAGER, unavailable},
    properties::read_properties,
    reach,
};
use crate::{files::Files, init::reader::InitReader, process, root::Root, watch_set::Wakeup};

/// How many times a unit is read again while systemd names only processes that have exited.
///
/// A pidfd shows an exit before systemd has reaped the process. Waiting a moment for systemd's account of it gives one
/// verdict instead of two, and tells an idle service that exited by itself from one that crashed.
const CATCH_UP_RETRIES: u32 = 8;
const CATCH_UP_INTERVAL: Duration = Duration::from_millis(3);

pub(crate) struct Systemd {
    root: Root,
    /// `None` until a unit is first asked for, so that nothing tries to connect on a host without systemd.
    bus: Option<Bus>,
}

impl Systemd {
    pub(crate) fn new(root: Root) -> Self {
        Self { root, bus: None }
    }

    /// Returns the connection, and starts it on the first call.
    fn bus(&mut self) -> &Bus {
        self.bus.get_or_insert_with(|| Bus::start(self.root.clone()))
    }

    /// Reads a unit. Returns it with the PIDs to judge it by: its main process, or else those in its cgroup. Adds the
    /// units whose signals concern it to `watched`.
    pub(crate) async fn read_unit(
        &mut self,
        name: &str,
        watched: &mut BTreeSet<String>,
    ) -> Result<(Unit, Vec<u32>), Outcome> {
        let bus = self.bus();
        let properties = read_properties(bus, name, watched).await?;
        let mut listening = false;
        for socket in properties.triggered_by.iter().filter(|trigger| trigger.ends_with(".socket")) {
            listening |= read_properties(bus, socket, watched).await?.is_active();
        }
        let control_pid = properties.control_pid;
        let unit = properties.into_unit(listening);
        let pids = match &unit.service {
            Some(Service { main_pid: Some(pid), .. }) => vec![*pid],
            Some(_) if unit.active == ActiveState::Active && unit.sub != SubState::Exited => {
                self.cgroup_processes(&unit.id).await?.into_iter().filter(|pid| Some(*pid) != control_pid).collect()
            }
            _ => Vec::new(),
        };
        Ok((unit, pids))
    }

    /// Returns every process in a unit's cgroup. The unit must have been read before.
    async fn cgroup_processes(&self, unit: &str) -> Result<Vec<u32>, Outcome> {
        let Some(bus) = &self.bus else { return Ok(Vec::new()) };
        Ok(bus.unit_processes(unit).await?.into_iter().map(|(_, pid, _)| pid).collect())
    }
}

#[async_trait]
impl InitReader for Systemd {
    fn is_running(&self, files: &mut Files) -> Result<bool, Outcome> {
        files.exists("/run/systemd/system")
    }

    async fn running_services(&mut self, _: &mut Files) -> Result<Vec<String>, Outcome> {
        let bus = self.bus();
        let reply = bus.call(MANAGER, "ListUnitsByPatterns", &(vec!["running"], vec!["*.service"])).await?;
        let units: Vec<ListedUnit> = reply.body().deserialize().map_err(unavailable)?;
        Ok(units.into_iter().map(|(name, ..)| name).collect())
    }

    async fn unit(&mut self, name: &UnitName, files: &mut Files) -> Result<Unit, Outcome> {
        let mut retries_left = CATCH_UP_RETRIES;
        loop {
            let (unit, pids) = self.read_unit(&name.qualified(), &mut files.watches.units).await?;
            files.watches.processes = process::roots(&pids)?;
            if pids.is_empty() || !files.watches.processes.is_empty() || retries_left == 0 {
                return Ok(unit);
            }
            retries_left -= 1;
            tokio::time::sleep(CATCH_UP_INTERVAL).await;
        }
    }

    async fn reach(&mut self, unit: &Unit, stopped_dependents: &[String], files: &mut Files) -> Result<Reach, Outcome> {
        let bus = self.bus.as_ref().ok_or_else(|| unavailable("it has not been asked yet"))?;
        reach::follow_edges(bus, unit, stopped_dependents, &mut files.watches.units).await
    }

    async fn processes(&mut self, unit: &Unit) -> Option<Vec<u32>> {
        Some(self.cgroup_processes(&unit.id).await.unwrap_or_default())
    }

    async fn changed(&mut self) -> Vec<Wakeup> {
        match &mut self.bus {
            Some(bus) => bus.changed().await,
            None => std::future::pending().await,
        }
    }
}
