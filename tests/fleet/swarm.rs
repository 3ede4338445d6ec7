//! Many Nodes in one process. Each has the real reporting code, its own connections and a real node-bound token.

// The end-to-end tests include this file by its path, so it brings `host.rs` along itself.
#[path = "host.rs"]
pub mod host;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Node, ServiceAccount};
use kube::{
    Api, Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use nodevouch_lab::Cluster;
use nodevouch_reporter::Reporter;
use serde_json::{Value, json};
use tokio::{
    runtime::{Builder, Handle},
    sync::{oneshot, watch},
};

use self::host::{BOOT, Broken, Host};

/// The label, as a key and a value, that every simulated Node has.
pub const LABEL: (&str, &str) = ("simulated", "true");

/// The simulated Nodes and their reporters. Dropping it ends the reporters, and leaves the Nodes.
pub struct Swarm {
    pub runtime: Handle,
    pub admin: Client,
    config: Config,
    hosts: Vec<watch::Sender<Broken>>,
    /// How many reporters have renewed their Lease at least once.
    renewed: Arc<AtomicUsize>,
    _stop: oneshot::Sender<()>,
}

pub fn node_name(index: usize) -> String {
    format!("sim-{index:04}")
}

impl Swarm {
    /// Creates the Nodes. Their reporters are not started yet.
    pub fn new(cluster: &Cluster, nodes: usize) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let (stop, stopped) = oneshot::channel();
        let handle = runtime.handle().clone();
        std::thread::spawn(move || runtime.block_on(stopped));
        let kubeconfig = Kubeconfig::read_from(cluster.admin())?;
        let options = KubeConfigOptions::default();
        let config = handle.block_on(Config::from_custom_kubeconfig(kubeconfig, &options))?;
        let admin = handle.block_on(async { Client::try_from(config.clone()) })?;
        let hosts = (0..nodes).map(|_| watch::Sender::default()).collect();
        let swarm = Self { runtime: handle, admin, config, hosts, renewed: Arc::default(), _stop: stop };
        let api = Api::<Node>::all(swarm.admin.clone());
        swarm.for_each_node(async |index| {
            let metadata = json!({"name": node_name(index), "labels": {LABEL.0: LABEL.1, "kubernetes.io/os": "linux"}});
            let status = json!({"nodeInfo": {"bootID": BOOT}, "conditions": [{"type": "Ready", "status": "True"}]});
            api.create(&Default::default(), &serde_json::from_value(json!({"metadata": metadata, "status": status}))?)
                .await?;
            Ok(())
        })?;
        Ok(swarm)
    }

    /// Runs `work` with the index of each node, sixteen at a time.
    pub fn for_each_node(&self, work: impl AsyncFn(usize) -> Result<()>) -> Result<()> {
        self.runtime
            .block_on(stream::iter(0..self.hosts.len()).map(|index| work(index)).buffer_unordered(16).try_collect())
    }

    pub fn start_reporters(&self) -> Result<()> {
        let accounts = Api::<ServiceAccount>::default_namespaced(self.admin.clone());
        self.for_each_node(async |index| {
            let bound = json!({"apiVersion": "v1", "kind": "Node", "name": node_name(index)});
            let request = json!({"spec": {"audiences": [], "expirationSeconds": 86400, "boundObjectRef": bound}});
            let issued: Value =
                accounts.create_subresource("token", "nodevouch-reporter", &Default::default(), &request).await?;
            let mut config = self.config.clone();
            config.auth_info.token = Some(issued["status"]["token"].as_str().context("no token was issued")?.into());
            let host = Host::new(index as u64, self.hosts[index].subscribe());
            let mut reporter = Reporter::new(host, Client::try_from(config)?, &node_name(index));
            let renewed = self.renewed.clone();
            tokio::spawn(async move {
                let mut counted = false;
                loop {
                    let deadline = reporter.run_once().await;
                    if !counted && reporter.has_renewed() {
                        counted = true;
                        renewed.fetch_add(1, Ordering::Relaxed);
                    }
                    reporter.wait(deadline).await;
                }
            });
            Ok(())
        })
    }

    pub fn all_have_renewed(&self) -> bool {
        self.renewed.load(Ordering::Relaxed) == self.hosts.len()
    }

    /// Breaks or mends a daemon on one node. Returns the time just before it did so.
    pub fn set_broken(&self, node: usize, daemon: u32, broken: bool) -> Instant {
        let began = Instant::now();
        let name = format!("bench-{daemon}");
        self.hosts[node].send_modify(|daemons| {
            if broken {
                daemons.insert(name);
            } else {
                daemons.remove(&name);
            }
        });
        began
    }
}
