//! The lab: real Kubernetes clusters on one Linux machine, with no container engine and no registry.
//!
//! - Tier 1 ([`Local`]) needs no privileges: etcd and kube-apiserver on loopback, the chart's RBAC and policies, and the
//!   operator and a reporter as plain processes that verify this machine.
//! - Tier 2 ([`Nodes`]) needs root: nodes that boot systemd, containerd and a kubelet in namespaces of their own, with
//!   the real image installed by Helm.
//! - Tier 3 ([`Vm`]) needs root too: one node under QEMU, with its own kernel, cgroup v2 and a security module.

pub mod bench;
pub mod build;
pub mod chaos;
mod cluster;
mod control_plane;
mod debian;
mod fetch;
pub mod fixtures;
mod local;
mod network;
pub mod node;
mod nodes;
pub mod package;
pub mod released;
pub mod shell;
pub mod state;
pub mod tools;
pub mod vm;
mod watch;

use std::path::{Path, PathBuf};

pub use cluster::{Cluster, LEADER_LEASE};
pub use control_plane::{NAMESPACE, free_ports};
pub use fetch::fetch;
pub use local::{LOCAL_NODE, Local, StandIn};
pub use network::forward;
pub use nodes::Nodes;
pub use vm::Vm;
pub use watch::{DECLARATIONS, Seen, Statuses};

pub fn repository() -> &'static Path {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().unwrap_or(tests)
}

pub fn target_directory() -> PathBuf {
    repository().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
