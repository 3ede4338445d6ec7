//! Reads units from systemd over D-Bus.
//!
//! - `reader` is the `InitReader`. `properties` turns a unit's D-Bus properties into a `Unit`, `related` and `reach`
//!   read the units around it, and `manager` reads systemd's own properties.
//! - `triggers` tells whether someone has stopped the timer or the path unit of a job.
//! - `bus` keeps the connection that `dial` opens, and falls back on `replies` while systemd is busy.
//! - `private` and `relay` reach systemd on a host that has no system bus.

mod bus;
mod dial;
mod failure;
mod manager;
mod names;
mod private;
mod properties;
mod reach;
mod reader;
mod related;
mod relay;
mod replies;
mod triggers;

pub use dial::connect_to_systemd;
pub use failure::cure_of_denial;
pub use names::{BusObject, MANAGER, SYSTEMD};
pub(crate) use reader::Systemd;
pub use relay::{PrivateSocket, relay};
