//! The operator's decisions, with no I/O and no clock.
//!
//! [`Controller`] is the entry point. Data flows through it in one direction:
//!
//! ```text
//!                     ┌─> status ───────┐
//! events ──> index ───┼─> gate ─────────┼──> write queue ──> writes
//!                     ├─> node_objects ─┤
//!                     └─> rollout ──────┘
//! ```
//!
//! - [`index`] holds the cluster's [`objects`], and gives each node a verdict for each declaration.
//! - [`status`] turns those verdicts into each declaration's status.
//! - [`gate`] turns the same verdicts into each Node's taint and condition.
//! - [`audit`] prints the audit trail, and [`daemon_states`] sorts the verdicts for the alerts.
//! - `node_objects` keeps each node's NodeReport and Lease in line with the declarations.
//! - [`rollout`] moves proposals from node to node, once [`decision`] allows them.
//! - `queue` decides when each [`write`] may start.
//!
//! [`watch_health`] decides whether the operator's own view is current, and [`election`] which replica may write.
//! [`watchdog`] decides when what the operator has written must be withdrawn, because it no longer works.

pub mod audit;
pub mod audit_checkpoint;
pub mod audit_line;
mod controller;
pub mod daemon_states;
pub mod decision;
pub mod election;
mod event;
pub mod gate;
pub mod index;
mod node_objects;
pub mod objects;
mod queue;
mod reboot_condition;
pub mod rollout;
mod rollout_writes;
pub mod status;
#[cfg(test)]
mod tests;
pub mod watch_health;
pub mod watchdog;
pub mod write;

pub use controller::{Config, Controller, View};
pub use event::{Event, Notice, Resource};
