//! The watchdog's process. It turns statuses and Node conditions Unknown once no operator keeps them up to date, and
//! can do nothing else. [`nodevouch_control::watchdog`] decides when that is.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Namespace};
use kube::{Api, Client, ResourceExt};
use nodevouch_api::Kind;
use nodevouch_cluster::{Error, within};
use nodevouch_control::watchdog::{LEADER_LIMIT, POLL, STATUS_LIMIT, Unchanged};
use strum::VariantArray;
use tokio::time::sleep;

use crate::{
    clock::Clock,
    expire,
    names::{LEADER_LEASE, STALLED_ANNOTATION},
};

/// How long the operator's pods take to end, once their namespace is being deleted.
const OPERATOR_EXIT: Duration = Duration::from_secs(2);

/// Runs the watchdog until SIGTERM. `namespace` is that of the leader's Lease, and `None` means the client's own.
pub async fn run_watchdog(namespace: Option<String>) -> Result<(), Error> {
    let termination = nodevouch_cluster::termination()?;
    let client = nodevouch_cluster::connect_without_retries(namespace).await?;
    let clock = Clock::start();
    tracing::info!(namespace = client.default_namespace(), "watchdog started");
    tokio::select! {
        () = termination => {}
        () = watch_leader(&client, clock) => {}
        _ = join_all(Kind::VARIANTS.iter().map(|kind| watch_statuses(&client, *kind, clock))) => {}
    }
    // No uninstall hook runs when the namespace is deleted, so this is the last chance.
    if is_namespace_being_deleted(&client).await {
        sleep(OPERATOR_EXIT).await;
        expire::all_statuses(&client).await.and(expire::all_conditions(&client).await)?;
    }
    tracing::info!("watchdog stopped");
    Ok(())
}

/// Expires the Nodes' conditions whenever no working leader has renewed its Lease for too long. Never returns.
async fn watch_leader(client: &Client, clock: Clock) {
    let leases = Api::<Lease>::default_namespaced(client.clone());
    let mut renewal = Unchanged::default();
    loop {
        match within(POLL, leases.get_opt(LEADER_LEASE)).await {
            Ok(lease) => {
                let working = lease.filter(|lease| !lease.annotations().contains_key(STALLED_ANNOTATION));
                let renewed = working.and_then(|lease| lease.spec?.renew_time);
                if renewal.observe(renewed, LEADER_LIMIT, clock.now())
                    && let Err(error) = expire::all_conditions(client).await
                {
                    tracing::warn!(%error, "cannot expire a Node's condition");
                }
            }
            Err(error) => tracing::warn!(%error, "cannot read the leader's Lease"),
        }
        sleep(POLL).await;
    }
}

/// Expires each status of this kind whose `validUntil` has stopped moving. Never returns.
async fn watch_statuses(client: &Client, kind: Kind, clock: Clock) {
    let mut by_uid = BTreeMap::<String, Unchanged<_>>::new();
    loop {
        match expire::declarations(client, kind).await {
            Ok(found) => {
                let now = clock.now();
                let mut before = std::mem::take(&mut by_uid);
                for (key, stored) in found {
                    let mut unchanged = before.remove(&stored.uid).unwrap_or_default();
                    let valid_until = stored.status.as_ref().and_then(|status| status.valid_until.clone());
                    if unchanged.observe(valid_until, STATUS_LIMIT, now)
                        && let Err(error) = expire::status(client, &key, &stored).await
                    {
                        tracing::warn!(declaration = %key, %error, "cannot expire a status");
                    }
                    by_uid.insert(stored.uid, unchanged);
                }
            }
            Err(error) => tracing::warn!(%kind, %error, "cannot list the declarations"),
        }
        sleep(POLL).await;
    }
}

async fn is_namespace_being_deleted(client: &Client) -> bool {
    let namespaces = Api::<Namespace>::all(client.clone());
    let namespace = within(OPERATOR_EXIT, namespaces.get(client.default_namespace())).await;
    namespace.is_ok_and(|namespace| namespace.metadata.deletion_timestamp.is_some())
}
