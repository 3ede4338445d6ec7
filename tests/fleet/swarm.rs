//! Many Nodes in one process. Each has the real reporting code, its own connections and a real node-bound token.

// The end-to-end tests include this file by its path, so it brings its modules along itself.
#[path = "executor.rs"]
mod executor;
#[path = "host.rs"]
pub mod host;

use std::{
    collections::BTreeMap,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Node, Pod, ServiceAccount};
use kube::{
    Api, Client, Config, ResourceExt,
    config::{KubeConfigOptions, Kubeconfig},
    runtime::{WatchStreamExt, watcher},
};
use nodevouch_api::NodeTransition;
use nodevouch_lab::Cluster;
use nodevouch_reporter::Reporter;
use serde_json::{Value, json};
use tokio::{
    runtime::{Builder, Handle},
    sync::{oneshot, watch},
};

use self::host::{BOOT, Daemons, Host};

/// The label, as a key and a value, that every simulated Node has.
pub const LABEL: (&str, &str) = ("simulated", "true");

/// The simulated Nodes and their reporters. Dropping it ends the reporters, and leaves the Nodes.
pub struct Swarm {
    pub runtime: Handle,
    pub admin: Client,
    config: Config,
    hosts: Vec<watch::Sender<Daemons>>,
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
        let hosts =
            (0..nodes).map(|index| watch::Sender::new(Daemons { seed: index as u64, ..Default::default() })).collect();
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
        self.for_each_node(async |index| {
            let client = node_client(self.admin.clone(), self.config.clone(), "reporter", &node_name(index)).await?;
            let mut reporter = Reporter::new(Host::new(self.hosts[index].subscribe()), client, &node_name(index));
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

    /// Gives each node an executor's pod, and starts the executors. The chart must have the executor enabled.
    pub fn start_executors(&self) -> Result<()> {
        let pods = Api::<Pod>::default_namespaced(self.admin.clone());
        self.for_each_node(async |index| {
            pods.create(&Default::default(), &executor::pod(&node_name(index))?).await?;
            Ok(())
        })?;
        let mut hosts: BTreeMap<_, _> = (0..).map(node_name).zip(self.hosts.iter().cloned()).collect();
        let admin = self.admin.clone();
        let config = self.config.clone();
        // One watch serves all executors, and each starts with its node's first NodeTransition.
        self.runtime.spawn(async move {
            let mut objects = BTreeMap::<_, watch::Sender<_>>::new();
            let changes = watcher(Api::<NodeTransition>::all(admin.clone()), Default::default());
            let mut changes = pin!(changes.default_backoff().applied_objects());
            while let Some(change) = changes.next().await {
                let Ok(object) = change else { continue };
                let node = object.name_any();
                let sender = objects.entry(node.clone()).or_default();
                sender.send_replace(Some(Box::new(object)));
                if let Some(host) = hosts.remove(&node) {
                    let object = sender.subscribe();
                    let admin = admin.clone();
                    let config = config.clone();
                    tokio::spawn(async move {
                        let work = async {
                            executor::run(node_client(admin, config, "executor", &node).await?, &node, host, object)
                                .await
                        };
                        work.await.inspect_err(|error| eprintln!("the executor of {node} has failed: {error:#}"))
                    });
                }
            }
        });
        Ok(())
    }

    pub fn all_have_renewed(&self) -> bool {
        self.renewed.load(Ordering::Relaxed) == self.hosts.len()
    }

    /// Breaks or repairs a daemon on one node. Returns the time just before it did so.
    pub fn set_broken(&self, node: usize, daemon: u32, broken: bool) -> Instant {
        let began = Instant::now();
        let name = format!("bench-{daemon}");
        self.hosts[node].send_modify(|daemons| {
            if broken {
                daemons.broken.insert(name);
            } else {
                daemons.broken.remove(&name);
            }
        });
        began
    }
}

/// A client with a token of the reporter's or the executor's account that is bound to the node.
async fn node_client(admin: Client, mut config: Config, component: &str, node: &str) -> Result<Client> {
    let bound = json!({"apiVersion": "v1", "kind": "Node", "name": node});
    let request = json!({"spec": {"audiences": [], "expirationSeconds": 86400, "boundObjectRef": bound}});
    let issued: Value = Api::<ServiceAccount>::default_namespaced(admin)
        .create_subresource("token", &format!("nodevouch-{component}"), &Default::default(), &request)
        .await?;
    config.auth_info.token = Some(issued["status"]["token"].as_str().context("no token was issued")?.into());
    Ok(Client::try_from(config)?)
}
