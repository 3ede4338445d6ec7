//! What every tier has: a control plane, and kubectl and Helm pointed at it.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail};
use rustix::process::Signal;
use serde_json::Value;

use crate::{
    build,
    control_plane::ControlPlane,
    network::Network,
    repository,
    shell::{Run, eventually, step},
    state::State,
    tools::{Tool, is_oldest},
};

pub const LEADER_LEASE: &str = "operator.nodevouch.dev";

pub struct Cluster {
    pub state: State,
    pub(crate) plane: ControlPlane,
    pub kubectl: PathBuf,
    pub helm: PathBuf,
}

impl Cluster {
    /// Starts the control plane. If there are to be nodes, it runs in the lab's own network namespace.
    pub(crate) fn start(program: &Path, nodes: &[String]) -> Result<Self> {
        let [kubectl, helm, etcd, server] = [Tool::Kubectl, Tool::Helm, Tool::Etcd, Tool::ApiServer].map(Tool::path);
        etcd?;
        server?;
        let state = State::new(program)?;
        let network = (!nodes.is_empty()).then(|| Network::start(&state)).transpose()?;
        let cluster = Self { plane: ControlPlane::new(&state, network, nodes)?, state, kubectl: kubectl?, helm: helm? };
        step("Starting etcd and kube-apiserver", || {
            cluster.plane.start(&cluster.state, Tool::Etcd)?;
            cluster.start_api_server()
        })?;
        Ok(cluster)
    }

    /// Starts kube-apiserver, waits until it is ready, and restarts any controllers. Fails early if it or etcd exits.
    pub fn start_api_server(&self) -> Result<()> {
        self.start_api_server_with("")
    }

    /// Like [`Self::start_api_server`], with more flags.
    pub fn start_api_server_with(&self, flags: &str) -> Result<()> {
        self.plane.start_with(&self.state, Tool::ApiServer, flags)?;
        let exited = || {
            [Tool::Etcd, Tool::ApiServer]
                .into_iter()
                .find(|tool| !self.state.process(tool.name()).is_ok_and(|p| p.alive()))
        };
        let ready = eventually(|| match self.run("get --raw /readyz") {
            Ok(_) => Ok(None),
            Err(error) => exited().map(Some).ok_or(error),
        });
        if let Some(tool) = ready.with_context(|| self.state.log_tail(Tool::ApiServer.name()))? {
            bail!("{}", self.state.log_tail(tool.name()));
        }
        self.restart_controllers()
    }

    /// Restarts kube-controller-manager and kube-scheduler, if the lab has them.
    ///
    /// In a real cluster they lose their leadership in an outage of the API server, and exit. In the lab they run
    /// without leader election, so they keep running, and their watches back off for up to a minute. The controller
    /// manager would then see only an old Lease of a healthy Node, and mark that Node NotReady.
    fn restart_controllers(&self) -> Result<()> {
        for tool in [Tool::ControllerManager, Tool::Scheduler] {
            if let Ok(process) = self.state.process(tool.name()) {
                process.end(Signal::KILL)?;
                self.plane.start(&self.state, tool)?;
            }
        }
        Ok(())
    }

    /// The lab's own network namespace, which only a lab with nodes has.
    pub(crate) fn network(&self) -> Result<&Network> {
        self.plane.network.as_ref().context("the lab has no network")
    }

    /// The administrator's kubeconfig.
    pub fn admin(&self) -> PathBuf {
        self.state.path("admin.kubeconfig")
    }

    /// A command that runs as the administrator, in the chart's namespace, from the top of the repository.
    fn command(&self, program: &Path, words: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(repository()).env("KUBECONFIG", self.admin()).words(words);
        for cache in ["KUBECACHEDIR", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
            command.env(cache, self.state.path("client"));
        }
        command
    }

    pub fn kubectl(&self, words: &str) -> Command {
        self.command(&self.kubectl, words)
    }

    pub fn helm(&self, words: &str) -> Command {
        self.command(&self.helm, words)
    }

    /// Runs kubectl, and gives its output.
    pub fn run(&self, words: &str) -> Result<String> {
        self.kubectl(words).read()
    }

    /// Runs `binary`, which is `nodevouch`, as one of the lab's users, and gives its output.
    pub fn run_as(&self, user: &str, binary: &Path, words: &str) -> Result<String> {
        Command::new(binary).env("KUBECONFIG", self.state.path(format!("{user}.kubeconfig"))).words(words).read()
    }

    pub fn get(&self, what: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.run(&format!("get {what} --output json"))?)?)
    }

    /// The name of the leading operator's pod, or in tier 1 of its process.
    pub fn leader(&self) -> Result<String> {
        let holder = self.run(&format!("get lease {LEADER_LEASE} --output jsonpath={{.spec.holderIdentity}}"))?;
        Ok(holder.split('_').next().unwrap_or_default().to_owned())
    }

    pub fn apply(&self, manifest: impl ToString) -> Result<String> {
        self.kubectl("apply --filename -").feed(manifest.to_string().as_bytes())
    }

    /// Installs or upgrades the chart.
    pub fn install(&self, options: &str) -> Result<()> {
        // Helm 3 has no server-side apply, and so no conflicts.
        let options = &if is_oldest() { options.replace("--force-conflicts", "") } else { options.to_owned() };
        self.helm("upgrade --install nodevouch")
            .arg(build::chart())
            .words("--create-namespace")
            .words(options)
            .read()?;
        self.run("wait --for condition=Established --filename crds").map(drop)
    }

    /// A kubeconfig with a real token of one of the chart's accounts. `options` can bind it to an object.
    pub fn token(&self, name: &str, account: &str, options: &str) -> Result<PathBuf> {
        self.with_token(name, &self.run(&format!("create token nodevouch-{account} --duration 24h {options}"))?)
    }

    /// Writes `NAME.kubeconfig` with this token, and gives its path.
    pub fn with_token(&self, name: &str, token: &str) -> Result<PathBuf> {
        self.plane.kubeconfig(&self.state, name, token)
    }
}
