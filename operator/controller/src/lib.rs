//! The operator's I/O. Every decision is in [`nodevouch_control::Controller`], which `engine` drives.
//!
//! - `watches` turns the cluster's objects into events.
//! - `writes` makes the API calls that the controller asks for.
//! - `election` keeps the leader's Lease. Every replica watches and decides, and only the leader writes.
//! - `webhook` is the admission webhook, which every replica serves.
//! - `watchdog` is a program of its own, which uses `expire` once no operator updates the statuses.

mod clock;
mod election;
mod engine;
mod events;
mod expire;
mod gate_taint;
mod inbox;
mod metrics;
mod names;
mod pods;
mod release;
mod seal;
mod watchdog;
mod watches;
mod webhook;
mod writes;

use std::{net::SocketAddr, num::NonZeroU32};

pub use gate_taint::GateTaint;
pub use names::{LEADER_LEASE, STALLED_ANNOTATION};
pub use nodevouch_cluster::Error;
use nodevouch_cluster::Probes;
use nodevouch_control::{Config, Controller, gate::GateLimits};
pub use release::{delete_role, release};
use tokio::sync::mpsc;
pub use watchdog::run_watchdog;
pub use watches::node_facts;
pub use webhook::WebhookOptions;
pub use writes::CanaryOptions;

use self::{clock::Clock, election::Election, engine::Engine, events::Events, watches::Watches, webhook::Webhook};

/// The operator's settings.
pub struct Options {
    /// The namespace of the Leases and the reporters' pods. `None` means the client's own.
    pub namespace: Option<String>,
    /// Names this replica in the leader's Lease and in Events.
    pub pod_name: String,
    /// The most Lease renewals that the whole fleet may make.
    pub renewals_per_second: NonZeroU32,
    pub gate: GateLimits,
    pub gate_taint: GateTaint,
    /// Where to serve the probes and the metrics.
    pub probe_address: Option<SocketAddr>,
    pub webhook: Option<WebhookOptions>,
    pub canary: CanaryOptions,
}

/// Runs the operator until SIGTERM, and then hands the leadership on.
pub async fn run(options: Options) -> Result<(), Error> {
    let termination = nodevouch_cluster::termination()?;
    let clock = Clock::start();
    let (sender, inbox) = mpsc::channel(256);
    let probes = Probes::serve(options.probe_address, metrics::router(sender.clone())).await?;
    let client = nodevouch_cluster::connect_without_retries(options.namespace).await?;
    // Unique to this process, because a restarted container has its predecessor's name and none of its knowledge.
    let identity = format!("{}_{}", options.pod_name, nodevouch_cluster::instance_id());
    tracing::info!(identity, namespace = client.default_namespace(), "operator started");

    let webhook = match options.webhook {
        Some(options) => Some(Webhook::start(client.clone(), options).await?),
        None => None,
    };
    let election = Election::start(client.clone(), identity, clock, sender.clone());
    let engine = Engine {
        controller: Controller::new(Config {
            renewals_per_second: options.renewals_per_second,
            gate: options.gate,
            operator: format!("system:serviceaccount:{}:nodevouch-operator", client.default_namespace()),
        }),
        watches: Watches::start(&client, &sender, &options.gate_taint),
        events: Events::new(client.clone(), options.pod_name),
        election: &election,
        webhook: webhook.as_ref(),
        gate_taint: options.gate_taint,
        conditions_are_forbidden: Default::default(),
        canary: options.canary.into(),
        client,
        clock,
        probes,
    };
    tokio::select! {
        () = termination => {}
        () = engine.run(inbox) => {}
    }
    election.resign().await;
    tracing::info!("operator stopped");
    Ok(())
}
