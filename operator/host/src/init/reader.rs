//! [`InitReader`]: what the reporter needs of an init system.

use async_trait::async_trait;
use nodevouch_api::{Outcome, UnitName};
use nodevouch_model::facts::{Reach, Unit};

use crate::{files::Files, watch_set::Wakeup};

/// Reads an init system's services into the one [`Unit`] form that the checks judge. A reader must change nothing on
/// the host.
///
/// Whatever is read through `files` is watched. An error is a fault of the reporter's, and never of the daemon's.
#[async_trait]
pub(crate) trait InitReader: Send {
    /// Whether this init system manages the host.
    fn is_running(&self, files: &mut Files) -> Result<bool, Outcome>;

    /// Returns the names of the services that are running.
    async fn running_services(&mut self, files: &mut Files) -> Result<Vec<String>, Outcome>;

    /// Reads a unit, and puts the processes to judge it by in the watch set of `files`, the main one first.
    async fn unit(&mut self, name: &UnitName, files: &mut Files) -> Result<Unit, Outcome>;

    /// Returns the other units that a job on `unit` would reach. `stopped_dependents` are the units that would be
    /// started with it.
    async fn reach(&mut self, unit: &Unit, stopped_dependents: &[String], files: &mut Files) -> Result<Reach, Outcome>;

    /// Returns every process of the unit. `None` if the init system keeps no such list.
    async fn processes(&mut self, unit: &Unit) -> Option<Vec<u32>>;

    /// Waits for changes that no watched file or process shows. Nothing may be lost if the wait is cancelled.
    async fn changed(&mut self) -> Vec<Wakeup>;
}
