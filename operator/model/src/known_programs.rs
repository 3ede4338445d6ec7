//! What is known about a process from its name alone. The kernel cuts that name to 15 bytes.

use std::{num::NonZeroU16, path::Path};

use nodevouch_api::{Child, Cri, HttpGet, Probe};

const SHELLS: [&str; 7] = ["sh", "bash", "dash", "ash", "ksh", "zsh", "busybox"];
const SUPERVISORS: [&str; 19] = [
    "rke2",
    "k3s",
    "k3s-server",
    "k3s-agent",
    "k0s",
    "supervisord",
    "runsv",
    "runsvdir",
    "s6-svscan",
    "s6-supervise",
    "supervise",
    "svscan",
    "monit",
    "daemon",
    "tini",
    "tini-static",
    "dumb-init",
    "catatonit",
    "circusd",
];
/// Programs that hold a container, and outlive the runtime that has started them.
const SHIMS: [&str; 4] = ["containerd-shim", "conmon", "runc", "crun"];
/// Programs that belong to someone's login, and not to the daemon that has started them.
const LOGINS: [&str; 6] = ["login", "agetty", "getty", "sshd-session", "screen", "tmux: server"];
/// Daemons whose other processes are all logins or jobs, which a restart leaves running.
const SESSION_SERVERS: [&str; 5] = ["sshd", "dropbear", "cron", "crond", "atd"];
/// Programs that only prepare a process, and then execute the command that they are given.
const WRAPPERS: &str = "env nice ionice chrt taskset numactl nohup setsid stdbuf prlimit setpriv su sudo runuser chroot \
    unshare nsenter ip flock timeout start-stop-daemon snap";
/// The file names of the sockets on which container runtimes serve the CRI.
const CRI_SOCKETS: [&str; 4] = ["containerd.sock", "crio.sock", "cri-dockerd.sock", "dockershim.sock"];
/// The sockets of the runtimes that only a kubelet uses. Docker uses containerd's usual socket too, so that is not one.
pub const KUBELET_ONLY_SOCKETS: [&str; 5] = [
    "/run/crio/crio.sock",
    "/run/cri-dockerd.sock",
    "/run/k3s/containerd/containerd.sock",
    "/run/k0s/containerd.sock",
    "/var/snap/microk8s/common/run/containerd.sock",
];
/// The socket of the containerd that Docker starts by itself.
pub const DOCKER_ONLY_SOCKET: &str = "/run/docker/containerd/containerd.sock";
/// The directories whose links go on leading to a distribution's programs after an upgrade has moved them.
pub const STABLE_DIRECTORIES: [&str; 2] = ["/var/lib/rancher/rke2/bin", "/var/lib/rancher/k3s/data/current/bin"];

const KUBELET_HEALTH_PORT: Option<NonZeroU16> = NonZeroU16::new(10248);

pub fn is_shell(command: &str) -> bool {
    SHELLS.contains(&command)
}

/// Whether the program keeps other programs running.
pub fn is_supervisor(command: &str) -> bool {
    SUPERVISORS.contains(&command)
}

pub fn is_shim(command: &str) -> bool {
    SHIMS.contains(&command)
}

pub fn is_login(command: &str) -> bool {
    LOGINS.contains(&command)
}

/// Whether the process is a container's shim or a login, or may lead to one.
pub fn is_guest(command: &str) -> bool {
    is_shim(command) || is_login(command) || ["su", "sudo"].contains(&command)
}

/// Whether the daemon's other processes are all logins or jobs.
pub fn is_session_server(command: &str) -> bool {
    SESSION_SERVERS.contains(&command)
}

/// Whether a program with this file name leaves nothing of itself in the daemon that it executes.
pub fn is_wrapper(name: &str) -> bool {
    is_shell(name) || WRAPPERS.split_whitespace().any(|wrapper| wrapper == name)
}

/// Whether a container runtime may serve the CRI at this path.
pub fn is_cri_socket(path: &Path) -> bool {
    path.is_absolute() && CRI_SOCKETS.iter().any(|name| path.ends_with(name))
}

/// The children that a Kubernetes distribution's supervisor may keep running. Each is required once it has been seen.
pub fn default_children(command: &str) -> Vec<Child> {
    let paths: &[&str] = match command {
        "rke2" => &["/var/lib/rancher/rke2/bin/containerd", "/var/lib/rancher/rke2/bin/kubelet"],
        "k3s" | "k3s-server" | "k3s-agent" => &["/var/lib/rancher/k3s/data/current/bin/containerd"],
        "k0s" => &["/var/lib/k0s/bin/containerd", "/var/lib/k0s/bin/kubelet"],
        _ => &[],
    };
    paths.iter().filter_map(|path| Some(Child { executable: path.to_string().try_into().ok()? })).collect()
}

/// The probe that a process gets if its daemon declares none. sshd gets none, because it logs and penalizes empty
/// connections.
pub fn default_probe(command: &str) -> Option<Probe> {
    match command {
        // k3s and MicroK8s have the kubelet built in.
        "kubelet" | "k3s" | "k3s-server" | "k3s-agent" | "kubelite" => {
            let path = "/healthz".to_owned().try_into().ok();
            let http_get = HttpGet { port: KUBELET_HEALTH_PORT?, path, scheme: None };
            Some(Probe { http_get: Some(http_get), ..Default::default() })
        }
        "containerd" | "crio" => Some(Probe { cri: Some(Cri {}), ..Default::default() }),
        _ => None,
    }
}
