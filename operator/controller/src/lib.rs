//! The operator. Every replica watches and decides; only the leader writes, so a standby takes over warm.

mod agenda;
mod chores;
mod election;
mod engine;
mod events;
mod gate;
mod metrics;
mod node;
mod release;
mod statuses;
mod transitions;
mod watches;
mod webhook;
mod window;

use std::{net::SocketAddr, num::NonZeroU32, time::Duration};

pub use election::LEADER_LEASE;
pub use node::node_facts;
pub use nodevouch_cluster::Error;
use nodevouch_cluster::Probes;
use nodevouch_rules::Moment;
pub use release::release;
use tokio::{sync::mpsc, time::Instant};
pub use webhook::WebhookOptions;

/// On every NodeReport and Lease that the operator makes.
const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "nodevouch");
const COMPONENT: &str = "app.kubernetes.io/component";
const FIELD_MANAGER: &str = "nodevouch-operator";
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Options {
    /// Where the Leases and the reporters' pods are. The client's own namespace, if absent.
    pub namespace: Option<String>,
    /// Names this replica in the leader's Lease and in Events.
    pub pod_name: String,
    pub renewals_per_second: NonZeroU32,
    pub gate: nodevouch_rules::gate::Limits,
    pub probe_address: Option<SocketAddr>,
    pub webhook: Option<WebhookOptions>,
}

#[derive(Clone, Copy)]
struct Clock(Instant);

impl Clock {
    fn now(self) -> Moment {
        Moment(self.0.elapsed())
    }

    async fn sleep_until(self, moment: Moment) {
        tokio::time::sleep_until(self.0 + moment.0).await;
    }
}

/// Runs until SIGTERM, and then hands the leadership on.
pub async fn run(mut options: Options) -> Result<(), Error> {
    let termination = nodevouch_cluster::termination()?;
    let (clock, (inbox, updates)) = (Clock(Instant::now()), mpsc::channel(256));
    let probes = Probes::serve(options.probe_address, metrics::router(inbox.clone())).await?;
    let client = nodevouch_cluster::connect(options.namespace.clone()).await?;
    // Unique to this process, because a restarted container has its predecessor's name and none of its knowledge.
    let identity = format!("{}_{}", options.pod_name, nodevouch_cluster::instance_id());
    tracing::info!(identity, namespace = client.default_namespace(), "operator started");

    let webhook = match options.webhook.take() {
        Some(options) => Some(webhook::Webhook::start(client.clone(), options).await?),
        None => None,
    };
    let election = election::Election::start(client.clone(), identity, clock, inbox.clone());
    let engine = engine::Engine::new(&client, options, inbox, probes, clock);
    tokio::select! {
        () = termination => {}
        () = engine.run(updates, &election, webhook.as_ref()) => {}
    }
    election.resign().await;
    tracing::info!("operator stopped");
    Ok(())
}
