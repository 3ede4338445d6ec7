//! The errors that keep the reporter from starting.

use std::{net::SocketAddr, path::PathBuf};

/// Why the reporter cannot run. A fault in reading the host is not among these: it is reported as an Unknown verdict.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot give up root, and will not run with it; grant the SETUID and SETGID capabilities: {0}")]
    Privileges(rustix::io::Errno),
    #[error("cannot install the seccomp filter: {0}")]
    Seccomp(seccompiler::Error),
    #[error("cannot listen on {address} for {flag}: {error}")]
    Bind { flag: &'static str, address: SocketAddr, error: std::io::Error },
    #[error("cannot serve the observer link on {0}: {1}")]
    Observer(PathBuf, std::io::Error),
    #[error("cannot start the runtime: {0}")]
    Runtime(std::io::Error),
    #[error("cannot run the helper: {0}")]
    Helper(std::io::Error),
    #[error(transparent)]
    Cluster(#[from] nodevouch_cluster::Error),
}
