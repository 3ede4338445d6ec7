//! Reads the host's users and groups from its files. This process's own libc would answer for the container.

mod database;
mod nsswitch;
pub(crate) mod userdb;

pub(crate) use database::Database;
pub(crate) use nsswitch::read;
