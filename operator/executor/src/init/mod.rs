//! The init systems that the executor can drive. To add one, implement `InitDriver` and name it in `connection`.

mod connection;
mod driver;
pub mod openrc;
mod provision;
mod systemd;
mod systemd_bus;

pub(crate) use connection::InitConnection;
