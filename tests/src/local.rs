//! Tier 1: the operator and a reporter as plain processes, with this machine as the one node.

use std::{
    fs,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use serde_json::json;

use crate::{
    Cluster,
    control_plane::free_ports,
    is_root, repository,
    shell::{PATIENCE, Run, copy_program, step, within, write},
    state::Process,
};

pub const LOCAL_NODE: &str = "local";
/// The user that tier 1 runs as when root starts it, so that the tests are the same for everyone.
const NOBODY: u32 = 65534;

pub struct Local {
    pub cluster: Cluster,
    pub binary: PathBuf,
    /// The loopback ports of this machine's reporter.
    pub ports: Ports,
    /// The webhook's port, on the operator that is called `operator`.
    webhook_port: u16,
    /// The port of that operator's probes and metrics.
    pub metrics_port: u16,
}

#[derive(Clone, Copy)]
pub struct Ports {
    pub probes: u16,
    pub rudp: u16,
    pub projection: u16,
    pub query: u16,
}

impl Ports {
    fn free() -> Result<Self> {
        free_ports().map(|[probes, rudp, projection, query]| Self { probes, rudp, projection, query })
    }
}

fn unprivileged(program: &Path) -> Command {
    let mut command = Command::new(program);
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

impl Local {
    /// Starts the control plane, an operator and a reporter. `program` is `nodevouch-lab`, and `binary` is `nodevouch`.
    pub fn start(program: &Path, binary: &Path) -> Result<Self> {
        let cluster = Cluster::start(program, &[])?;
        let [probes, rudp, projection, query, webhook_port, metrics_port] = free_ports()?;
        let local = Self {
            binary: cluster.state.path("nodevouch"),
            cluster,
            ports: Ports { probes, rudp, projection, query },
            webhook_port,
            metrics_port,
        };
        copy_program(binary, &local.binary)?;
        step("Installing the chart", || local.install(""))?;
        step("Starting the operator and a reporter", || {
            local.cluster.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": LOCAL_NODE}}))?;
            let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
            let status = json!({"status": {"nodeInfo": {"bootID": boot.trim()}}});
            local.cluster.run(&format!("patch node {LOCAL_NODE} --subresource status --patch {status}"))?;
            local.start_operator("operator")?;
            local.start_reporter("reporter", LOCAL_NODE).map(drop)
        })?;
        Ok(local)
    }

    /// Installs or upgrades the chart. No pod runs in tier 1, so the uninstall hook is turned off.
    pub fn install(&self, options: &str) -> Result<()> {
        let webhook = format!("webhook.url=https://127.0.0.1:{}", self.webhook_port);
        self.cluster.install(&format!("--set gate.releaseOnUninstall=false,{webhook} {options}"))
    }

    /// Starts an operator, and waits until it is ready to lead.
    pub fn start_operator(&self, name: &str) -> Result<Process> {
        self.start_operator_with(name, "")
    }

    pub fn start_operator_with(&self, name: &str, flags: &str) -> Result<Process> {
        let webhook = if name == "operator" { format!("--webhook-port {}", self.webhook_port) } else { String::new() };
        let token = self.cluster.token(name, "operator", "")?;
        let [port] = free_ports()?;
        let port = if name == "operator" { self.metrics_port } else { port };
        self.serve(name, token, port, &format!("operator --pod-name {name} {webhook} {flags}"))
    }

    /// Starts the watchdog, which is not part of a new lab of this tier.
    pub fn start_watchdog(&self) -> Result<Process> {
        let kubeconfig = self.cluster.token("watchdog", "watchdog", "")?;
        self.cluster.state.spawn("watchdog", Command::new(&self.binary).env("KUBECONFIG", kubeconfig).arg("watchdog"))
    }

    /// Starts a reporter for `node`, and waits until it has reported and renewed its Lease.
    pub fn start_reporter(&self, name: &str, node: &str) -> Result<Process> {
        let token =
            self.cluster.token(name, "reporter", &format!("--bound-object-kind Node --bound-object-name {node}"))?;
        let Ports { probes, rudp, projection, query } = if node == LOCAL_NODE { self.ports } else { Ports::free()? };
        fs::create_dir_all(self.cluster.state.path(node))?;
        chown(self.cluster.state.path(node), Some(Self::uid()), None)?;
        let health = format!("--health-socket {node}/health.sock --state-dir {node} --health-rate 5000");
        let addresses = format!(
            "--rudp-bind 127.0.0.1:{rudp} --projection-bind 127.0.0.1:{projection} --query-bind 127.0.0.1:{query}"
        );
        self.serve(name, token, probes, &format!("reporter --node-name {node} {health} {addresses}"))
    }

    /// The health socket of this machine's reporter. The reporter's state is in the same directory.
    pub fn health_socket(&self) -> PathBuf {
        self.cluster.state.path(LOCAL_NODE).join("health.sock")
    }

    /// Starts `nodevouch WORDS`, and waits until its readiness probe on `port` passes.
    fn serve(&self, name: &str, kubeconfig: PathBuf, port: u16, words: &str) -> Result<Process> {
        chown(&kubeconfig, Some(Self::uid()), None)?;
        let mut command = unprivileged(&self.binary);
        command
            .env_clear()
            .env("KUBECONFIG", kubeconfig)
            .words(words)
            .words(&format!("--log-format json --probe-port {port}"));
        let process = self.cluster.state.spawn(name, &mut command)?;
        // An operator needs one renewal interval to become ready, which is two minutes in the largest fleet.
        let ready =
            within(3 * PATIENCE, || self.cluster.run(&format!("--server http://127.0.0.1:{port} get --raw /readyz")));
        ready.map(|_| process).map_err(|error| error.context(self.cluster.state.log_tail(name)))
    }

    /// The bytes of all the keys and values that etcd has been given to store.
    pub fn bytes_stored(&self) -> Result<f64> {
        let metrics = self.cluster.run(&format!("--server {} get --raw /metrics", self.cluster.plane.etcd_url()))?;
        let total = metrics.lines().find_map(|line| line.strip_prefix("etcd_debugging_mvcc_total_put_size_in_bytes "));
        Ok(total.context("etcd does not count its bytes")?.parse()?)
    }

    /// The user of the reporter, and of the daemons that it can therefore see.
    pub fn uid() -> u32 {
        if is_root() { NOBODY } else { rustix::process::geteuid().as_raw() }
    }

    /// Installs a daemon that does nothing, and does not start it.
    pub fn stand_in(&self, name: &str) -> Result<StandIn<'_>> {
        let daemon = StandIn { local: self, name: name.to_owned(), directory: self.cluster.state.path(name) };
        fs::create_dir(&daemon.directory)?;
        daemon.install()?;
        Ok(daemon)
    }
}

/// A daemon that does nothing, for tier 1 to verify. It has a PID file and no init system.
pub struct StandIn<'a> {
    local: &'a Local,
    name: String,
    pub directory: PathBuf,
}

impl StandIn<'_> {
    pub fn executable(&self) -> PathBuf {
        self.directory.join(&self.name)
    }

    pub fn pid_file(&self) -> PathBuf {
        self.executable().with_extension("pid")
    }

    /// Puts a new file in the executable's place, as a package manager does.
    pub fn install(&self) -> Result<()> {
        let staged = self.executable().with_extension("new");
        copy_program(self.local.cluster.state.program(), &staged)?;
        Ok(fs::rename(staged, self.executable())?)
    }

    pub fn start(&self) -> Result<Process> {
        let process = self.local.cluster.state.spawn(&self.name, unprivileged(&self.executable()).arg("idle"))?;
        let staged = self.executable().with_extension("pid-new");
        write(&staged, 0o644, format!("{}\n", process.pid))?;
        fs::rename(staged, self.pid_file())?;
        Ok(process)
    }

    /// `examples/no-init/maild.yaml`, pointed at this daemon.
    pub fn manifest(&self) -> Result<String> {
        let example = fs::read_to_string(repository().join("examples/no-init/maild.yaml"))?;
        let example = example.replace("/opt/maild", "DIRECTORY").replace("maild", &self.name);
        Ok(example
            .replace("DIRECTORY", &self.directory.to_string_lossy())
            .replace("user: mail", &format!("uid: {}", Local::uid())))
    }
}
