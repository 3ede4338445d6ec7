//! Reads units from systemd over D-Bus.
//!
//! `reader` is the `InitReader`. `bus` keeps the connection, `properties` turns a unit's D-Bus properties into a
//! `Unit`, and `reach` follows the dependencies between units.

mod bus;
mod properties;
mod reach;
mod reader;
mod related;

pub use bus::{BusObject, MANAGER, SYSTEMD, system_bus};
pub(crate) use reader::Systemd;
