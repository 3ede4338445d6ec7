//! The init systems that can be read. To add one, implement [`InitReader`] and name it in `readers`.

pub(crate) mod openrc;
mod reader;
mod readers;
mod systemd;

pub(crate) use readers::InitReaders;
pub use systemd::{BusObject, MANAGER, PrivateSocket, SYSTEMD, connect_to_systemd, cure_of_denial, relay};
