//! Asks reporters for their nodes' services.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use nodevouch_api::{DISCOVER_ANNOTATION, DiscoveredService, Discovery, NodeReport, printable};
use nodevouch_cluster::within;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::cluster::TIMEOUT;

/// How long a reporter may take to answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
/// The most other nodes of the pool that are asked, to learn whether they run the same daemons.
const MAX_PEERS: usize = 8;

/// A service of the node that was inspected.
pub(super) struct Sampled {
    pub(super) service: DiscoveredService,
    /// Every peer that was asked runs the same.
    pub(super) is_common: bool,
}

/// Asks `node` for its services, and some of its `peers` whether they run them too.
pub(super) async fn sample(reports: &Api<NodeReport>, node: &str, peers: &[&String]) -> Result<Vec<Sampled>> {
    let peers = peers.iter().step_by(peers.len().div_ceil(MAX_PEERS).max(1)).map(|peer| peer.as_str());
    let requests = [node].into_iter().chain(peers).map(|name| ask_reporter(reports, name));
    let mut answers = futures::future::join_all(requests).await.into_iter();
    let own = answers.next().context("no node was asked")??;
    // A peer that does not answer counts as running nothing.
    let warn = |error: &anyhow::Error| eprintln!("warning: {}", printable(&format!("{error:#}"), 600));
    let theirs: Vec<_> = answers.map(|answer| answer.inspect_err(warn).unwrap_or_default()).collect();
    let sampled = |service: DiscoveredService| {
        let same: Vec<_> = theirs.iter().filter_map(|all| all.iter().find(|other| is_same(other, &service))).collect();
        let enabled = service.enabled && same.iter().all(|other| other.enabled);
        Sampled { is_common: same.len() == theirs.len(), service: DiscoveredService { enabled, ..service } }
    };
    Ok(own.into_iter().map(sampled).collect())
}

/// Whether the same declarations would verify both services. A declared file does not have to exist, so their files may
/// differ.
pub(super) fn is_same(one: &DiscoveredService, other: &DiscoveredService) -> bool {
    let essentials =
        |service: &DiscoveredService| DiscoveredService { files: Vec::new(), enabled: false, ..service.clone() };
    one.unit == other.unit && essentials(one) == essentials(other)
}

pub(super) fn daemons(discovery: Discovery) -> Result<Vec<DiscoveredService>> {
    if let Some(fault) = discovery.fault {
        bail!("the host's services cannot be listed: {fault}");
    }
    Ok(discovery.daemons)
}

/// Asks a node's reporter for its daemons. The request is an annotation on the NodeReport, which is removed afterwards.
async fn ask_reporter(reports: &Api<NodeReport>, node: &str) -> Result<Vec<DiscoveredService>> {
    let annotate = async |value: Option<&str>| {
        let patch = Patch::Merge(json!({"metadata": {"annotations": {DISCOVER_ANNOTATION: value}}}));
        within(TIMEOUT, reports.patch_metadata(node, &PatchParams::default(), &patch)).await
    };
    let request = nodevouch_cluster::instance_id();
    let began = Instant::now();
    annotate(Some(&request)).await.with_context(|| format!("cannot ask the reporter of {node}"))?;
    let answer = loop {
        let found = within(TIMEOUT, reports.get(node)).await.ok().and_then(|report| report.status?.discovery);
        let found = found.filter(|found| found.request == request);
        if found.is_some() || began.elapsed() > ANSWER_TIMEOUT {
            break found;
        }
        sleep(Duration::from_millis(200)).await;
    };
    let _ = annotate(None).await;
    daemons(answer.with_context(|| format!("the reporter of {node} has not answered; run nodevouch doctor"))?)
}
