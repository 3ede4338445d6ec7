//! The reporter: it verifies one node's daemons and reports on them, and can change nothing on that node.

mod confine;
mod daemon;
mod discovery;
mod health;
mod journal;
mod observer;
mod publish;
mod registries;
mod reporting;
mod run;
mod verifier;

use std::{net::SocketAddr, path::PathBuf};

pub use discovery::discover;
pub use health::{Endpoints, HealthOptions};
pub use nodevouch_host::HostRoot;
pub use reporting::{Reporter, Source};
pub use verifier::{Verified, Verifier};

pub struct Options {
    pub node: String,
    /// Where the node's Lease is. The client's own namespace, if absent.
    pub namespace: Option<String>,
    pub host_root: HostRoot,
    pub probe_address: Option<SocketAddr>,
    pub health: HealthOptions,
    /// Where to serve the observer link.
    pub observer_socket: Option<PathBuf>,
    /// The host's path of the executor's state, whose overrides are relayed.
    pub executor_state: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot give up root, and will not run with it; grant the SETUID and SETGID capabilities: {0}")]
    Privileges(rustix::io::Errno),
    #[error("cannot install the seccomp filter: {0}")]
    Seccomp(seccompiler::Error),
    #[error("cannot listen on {1} for {0}: {2}")]
    Bind(&'static str, SocketAddr, std::io::Error),
    #[error("cannot serve the observer link on {0}: {1}")]
    Observer(PathBuf, std::io::Error),
    #[error("cannot start the runtime: {0}")]
    Runtime(std::io::Error),
    #[error(transparent)]
    Cluster(#[from] nodevouch_cluster::Error),
}

/// Runs until SIGTERM. No other thread may have been started: privileges are given up for the calling one only, and
/// inherited from there.
pub fn run(options: Options) -> Result<(), Error> {
    let endpoints = Endpoints::open(&options.node, &options.health)?;
    let observer = options
        .observer_socket
        .as_ref()
        .map(|path| observer::bind(path).map_err(|error| Error::Observer(path.clone(), error)));
    let observer = observer.transpose()?;
    confine::confine()?;
    // One thread, however large the machine. The others are for name lookups and writes to disk, and end when idle.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build();
    let runtime = runtime.map_err(Error::Runtime)?;
    let result = runtime.block_on(run::report(options, endpoints, observer));
    runtime.shutdown_background();
    result
}
