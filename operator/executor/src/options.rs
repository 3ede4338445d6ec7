//! The executor's settings.

use std::{net::SocketAddr, path::PathBuf};

use nodevouch_host::HostRoot;
use nodevouch_model::allowlist::Allowlist;

/// The executor's settings, from its flags.
pub struct Options {
    /// The name of this node, which is also the name of its NodeTransition.
    pub node: String,
    pub host_root: HostRoot,
    pub allowlist: Allowlist,
    /// The reporter's end of the observer link.
    pub observer_socket: PathBuf,
    /// The directory below which the journal is kept.
    pub state_directory: PathBuf,
    /// Where to serve the liveness and readiness probes.
    pub probe_address: Option<SocketAddr>,
}
