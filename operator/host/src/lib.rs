//! Reads a Linux host into facts, and says when they may have changed. It starts no process and writes nothing.
//!
//! [`Host`] is the entry point, and a [`Reading`] runs a [`Reader`] of it on another thread. Whatever that reads is
//! watched from just before the read: processes by pidfd, units by D-Bus signals, and files by inotify. So no change
//! can fall between a read and the wait that follows.

mod accounts;
mod cached;
mod clock;
mod conformance;
mod content;
mod continuity;
mod daemon;
mod digests;
mod fault;
mod fd;
mod files;
mod freezer;
mod host;
mod hung;
mod idle;
mod init;
mod inotify;
mod kubelet;
mod listeners;
mod liveness;
mod mountinfo;
mod open_host;
mod own_processes;
#[cfg(test)]
mod parsers;
mod proc_status;
mod process;
mod reader;
mod reading;
mod reboot;
mod receipt;
mod registry;
mod rewrite;
mod root;
mod scan;
mod sockets;
mod stamps;
mod system_journal;
mod wake;
mod watch_set;
mod workloads;

pub use clock::{clocks, now};
pub use content::SeenContent;
pub use continuity::continuity;
pub use files::{Files, Tree, file_id};
pub use host::{Host, PATIENCE};
pub use init::{BusObject, MANAGER, PrivateSocket, SYSTEMD, connect_to_systemd, cure_of_denial, relay};
pub use reader::{ReadCache, Reader};
pub use reading::Reading;
pub use root::{HostRoot, UnixSockets};
pub use scan::Search;
pub use system_journal::last_lines;
pub use wake::Waker;
