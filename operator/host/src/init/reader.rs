//! [`InitReader`]: what the reporter needs of an init system.

use std::collections::BTreeSet;

use async_trait::async_trait;
use nodevouch_api::Outcome;
use nodevouch_model::facts::{Boot, Reach, SystemState, Unit};

use crate::{files::Files, watch_set::Wakeup};

/// Reads an init system's services into the one [`Unit`] form that the checks judge. A reader must change nothing on
/// the host.
///
/// Whatever is read through `files` is watched. An error is a fault of the reporter's, and never of the daemon's.
#[async_trait]
pub(crate) trait InitReader: Send + Sync {
    /// Whether this init system manages the host.
    fn is_running(&self, files: &mut Files) -> Result<bool, Outcome>;

    /// Returns what the init system knows of this boot.
    async fn boot(&self) -> Result<Boot, Outcome> {
        Ok(Boot::default())
    }

    /// Fails if the init system cannot be asked about services.
    async fn check_access(&self) -> Result<(), Outcome> {
        Ok(())
    }

    /// Returns whether the host is shutting down.
    async fn system_state(&self, files: &mut Files) -> Result<SystemState, Outcome>;

    /// Returns the names of the services that are running.
    async fn running_services(&self, files: &mut Files) -> Result<Vec<String>, Outcome>;

    /// Whether the unit or the template with this full name is installed.
    async fn is_installed(&self, name: &str, files: &mut Files) -> Result<bool, Outcome>;

    /// Returns the enabled, running and failed instances of the template whose name starts with `prefix`.
    async fn instances(&self, prefix: &str, files: &mut Files) -> Result<BTreeSet<String>, Outcome>;

    /// Reads a unit, and puts the processes to judge it by in the watch set of `files`, the main one first.
    async fn unit(&self, name: &str, files: &mut Files) -> Result<Unit, Outcome>;

    /// Returns the other units that a job on `unit` would reach. `stopped_dependents` are the units that would be
    /// started with it.
    async fn reach(&self, unit: &Unit, stopped_dependents: &[String], files: &mut Files) -> Result<Reach, Outcome>;

    /// Returns every process of the unit. `None` if the init system keeps no such list.
    async fn processes(&self, unit: &Unit) -> Result<Option<Vec<u32>>, Outcome>;

    /// Waits for changes that no watched file or process shows. Nothing may be lost if the wait is cancelled.
    async fn changed(&self) -> Vec<Wakeup>;
}
