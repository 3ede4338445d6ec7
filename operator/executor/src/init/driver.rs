//! [`InitDriver`]: what the executor needs of an init system.

use async_trait::async_trait;
use nodevouch_api::{Cause, Provisioning, UnitState};
use nodevouch_execute::Job;
use nodevouch_model::registry::provision::Site;

/// Acts on a host through its init system.
///
/// Units are named as the API spells them, such as `sshd.service`. Each call returns once the init system has finished.
#[async_trait]
pub(super) trait InitDriver: Send {
    /// Runs a job on a unit. `state` is the unit's state before the job.
    async fn run(&mut self, job: Job, unit: &str, state: UnitState) -> Result<(), Cause>;

    /// Has the init system read its unit files again.
    async fn reload_units(&mut self) -> Result<(), Cause>;

    /// Forgets the unit's failed starts and automatic restarts.
    async fn clear_start_limit(&mut self, unit: &str);

    /// Creates a registry's accounts and directories.
    async fn provision(&mut self, site: &Site, decided: &Provisioning) -> Result<(), Cause>;

    /// Begins a reboot, and does not wait for it.
    async fn reboot(&mut self) -> Result<(), Cause>;
}
