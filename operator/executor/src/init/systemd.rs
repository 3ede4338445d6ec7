//! The [`InitDriver`] for systemd. `systemd_bus` makes its D-Bus calls.

use async_trait::async_trait;
use nodevouch_api::{Cause, Provisioning, UnitState};
use nodevouch_execute::Job;
use nodevouch_host::HostRoot;
use nodevouch_model::registry::provision::Site;

use super::{driver::InitDriver, provision, systemd_bus::SystemdBus};

pub(super) struct Systemd {
    bus: SystemdBus,
    host_root: HostRoot,
}

impl Systemd {
    pub(super) async fn connect(host_root: HostRoot) -> Result<Self, Cause> {
        Ok(Self { bus: SystemdBus::connect(host_root).await?, host_root })
    }
}

#[async_trait]
impl InitDriver for Systemd {
    async fn run(&mut self, job: Job, unit: &str, _: UnitState) -> Result<(), Cause> {
        self.bus.run(job, unit).await
    }

    async fn reload_units(&mut self) -> Result<(), Cause> {
        self.bus.reload_units().await
    }

    async fn clear_start_limit(&mut self, unit: &str) {
        self.bus.clear_start_limit(unit).await;
    }

    async fn provision(&mut self, site: &Site, decided: &Provisioning) -> Result<(), Cause> {
        provision::run(&mut self.bus, self.host_root, site, decided).await
    }

    async fn reboot(&mut self) -> Result<(), Cause> {
        self.bus.reboot().await
    }
}
