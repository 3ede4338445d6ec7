//! The executor's settings.

use std::{net::SocketAddr, path::PathBuf};

use nodevouch_execute::Allowlist;
use nodevouch_host::HostRoot;

pub struct Options {
    pub node: String,
    pub host_root: HostRoot,
    pub limits: Allowlist,
    pub observer_socket: PathBuf,
    pub state_directory: PathBuf,
    pub probe_address: Option<SocketAddr>,
}
