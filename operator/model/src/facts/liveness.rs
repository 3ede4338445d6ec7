//! The facts that tell whether a daemon which is up also works.

use std::{net::SocketAddr, path::PathBuf};

use nodevouch_api::{Child, Probe};

use super::Process;

/// What has been read of a daemon's processes and listening sockets, beyond its [`DaemonFacts`](super::DaemonFacts).
#[derive(Clone, Debug, Default)]
pub struct LivenessFacts {
    /// The daemon's main processes, and then its children.
    pub processes: Vec<ProcessLiveness>,
    pub children: Vec<ChildFacts>,
    pub probes: Vec<ProbeFacts>,
}

/// A child that the daemon must keep running.
#[derive(Clone, Debug)]
pub struct ChildFacts {
    pub child: Child,
    /// The child is one of a supervisor's defaults, which it may have been configured not to run.
    pub is_default: bool,
    /// The oldest of the daemon's processes that runs the child's executable.
    pub process: Option<Process>,
}

/// A process, and what keeps it from working.
#[derive(Clone, Debug)]
pub struct ProcessLiveness {
    pub process: Process,
    pub frozen: Option<Freezer>,
    /// The limit on the process's file descriptors, if it has reached that.
    pub exhausted_descriptors: Option<u64>,
}

/// The file through which a cgroup has been frozen.
#[derive(Clone, Debug, PartialEq)]
pub enum Freezer {
    /// A `freezer.state` of cgroup v1.
    V1(PathBuf),
    /// A `cgroup.freeze` of cgroup v2.
    V2(PathBuf),
}

/// One probe, and where it would connect.
#[derive(Clone, Debug)]
pub struct ProbeFacts {
    pub probe: Probe,
    /// The process whose default probe this is. `None` if the probe is declared.
    pub default_of: Option<Process>,
    pub listener: Listener,
}

/// What listens for a probe.
#[derive(Clone, Debug, PartialEq)]
pub enum Listener {
    Missing,
    /// Nothing listens for a default probe, and its process listens on another port or socket.
    Elsewhere,
    /// A socket that is not the daemon's would get the connection.
    Foreign,
    Own(Endpoint),
}

/// A listening socket of the daemon's.
#[derive(Clone, Debug, PartialEq)]
pub enum Endpoint {
    /// The addresses to try, in order. They all lead to that one socket, or to none.
    Tcp(Vec<SocketAddr>),
    Cri {
        path: PathBuf,
        /// The processes that may have created the socket at that path.
        pids: Vec<u32>,
        /// The runtime is Docker's and not the kubelet's, so it need not serve the CRI.
        belongs_to_docker: bool,
    },
}

/// A process that a shell or a supervisor has started.
#[derive(Clone, Debug)]
pub struct Supervised {
    pub process: Process,
    pub executable: PathBuf,
}
