//! Reads a Linux host into facts, and says when they may have changed. It starts no process and writes nothing.
//!
//! [`Host`] is the entry point. Whatever it reads for a daemon is watched from just before the read: processes by
//! pidfd, units by D-Bus signals, and files by inotify. So no change can fall between a read and the wait that follows.

mod accounts;
mod clock;
mod conformance;
mod continuity;
mod daemon;
mod digests;
mod fault;
mod fd;
mod files;
mod host;
mod init;
mod inotify;
mod open_host;
#[cfg(test)]
mod parsers;
mod process;
mod receipt;
mod registry;
mod root;
mod scan;
mod stale_processes;
mod wake;
mod watch_set;

pub use clock::{clocks, now};
pub use continuity::continuity;
pub use files::{Files, Tree, file_id};
pub use host::Host;
pub use init::{BusObject, MANAGER, SYSTEMD, system_bus};
pub use root::HostRoot;
pub use scan::Search;
