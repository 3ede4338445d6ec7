//! Chooses the nodes to inspect, and the nodes to declare each service for.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use kube::Api;
use nodevouch_api::{Labels, MAX_DECLARED_FILES, NodeReport, printable};
use nodevouch_model::{
    node_pools::{pool_label, pool_name},
    plan::can_run_reporter,
};
use serde_json::{Value, json};

use super::{
    ask::{Sampled, is_same, sample},
    manifests::Candidate,
};
use crate::fleet::view::{NodeView, Nodes};

const HOSTNAME: &str = "kubernetes.io/hostname";

/// What was found, and the names of the nodes that were inspected.
pub(super) type Inspection<'a> = (Vec<Candidate>, Vec<&'a String>);

fn linux_nodes(nodes: &Nodes) -> impl Iterator<Item = (&String, &NodeView)> {
    nodes.iter().filter(|(_, node)| can_run_reporter(&node.facts.labels))
}

fn only_node(name: &String, labels: &Labels) -> Value {
    json!({"matchLabels": {HOSTNAME: labels.get(HOSTNAME).unwrap_or(name)}})
}

/// Inspects one node. Unless a selector is `given`, a service is declared for the node's pool if a sample of that runs
/// it too.
pub(super) async fn one_node<'a>(
    reports: &Api<NodeReport>,
    nodes: &'a Nodes,
    wanted: Option<&str>,
    given: Option<Value>,
) -> Result<Inspection<'a>> {
    let chosen = linux_nodes(nodes).find(|(name, node)| wanted.map_or(!node.facts.unready, |wanted| wanted == *name));
    let (name, NodeView { facts, .. }) = chosen.with_context(|| {
        format!("there is no Linux Node {}; virtual Nodes are left out", wanted.unwrap_or("that is Ready"))
    })?;
    let pool = pool_label(&facts.labels);
    let is_peer = |(other, node): &(&String, &NodeView)| {
        let is_in_pool = pool.is_none_or(|(key, value)| node.facts.labels.get(key) == Some(value));
        given.is_none() && *other != name && !node.facts.unready && is_in_pool
    };
    let peers: Vec<_> = linux_nodes(nodes).filter(is_peer).map(|(peer, _)| peer).collect();
    let found = |Sampled { service, is_common }| {
        let selector = match &given {
            Some(given) => given.clone(),
            None if is_common => json!(pool.map(|(key, value)| json!({"matchLabels": {key: value}}))),
            None => only_node(name, &facts.labels),
        };
        Candidate { service, selector, pool: None }
    };
    Ok((sample(reports, name, &peers).await?.into_iter().map(found).collect(), vec![name]))
}

/// The label that names a pool. `None` for the nodes that have none.
type Pool<'a> = Option<(&'a String, &'a String)>;

/// Inspects one node of each pool. A service that they all run is declared once, and any other for its own pool.
pub(super) async fn all_pools<'a>(reports: &Api<NodeReport>, nodes: &'a Nodes) -> Result<Inspection<'a>> {
    let mut pools = BTreeMap::<Pool, Vec<_>>::new();
    for (name, node) in linux_nodes(nodes) {
        pools.entry(pool_label(&node.facts.labels)).or_default().push((name, node));
    }
    let mut inspections = Vec::new();
    for (pool, members) in &pools {
        let ready: Vec<_> = members.iter().filter(|(_, node)| !node.facts.unready).map(|(name, _)| *name).collect();
        match ready.first().copied() {
            Some(first) => {
                inspections.push(async move { anyhow::Ok((*pool, first, sample(reports, first, &ready[1..]).await?)) })
            }
            None => eprintln!(
                "warning: the pool of {} has no Node that is Ready, so no daemon is declared for it",
                printable(members[0].0, 253)
            ),
        }
    }
    let inspected = futures::future::try_join_all(inspections).await?;
    ensure!(!inspected.is_empty(), "there is no Linux Node that is Ready; virtual Nodes are left out");

    let mut shared = Vec::<Candidate>::new();
    let mut own = Vec::new();
    for (pool, name, services) in &inspected {
        let labels = &nodes[*name].facts.labels;
        for Sampled { service, is_common } in services {
            let runs_it =
                |theirs: &Vec<Sampled>| theirs.iter().any(|other| other.is_common && is_same(&other.service, service));
            if inspected.len() < pools.len() || !inspected.iter().all(|(.., theirs)| runs_it(theirs)) {
                let selector = if *is_common { selector_of(*pool, &pools) } else { only_node(name, labels) };
                own.push(Candidate { service: service.clone(), selector, pool: Some(pool_name(labels).into()) });
            } else if let Some(Candidate { service: first, .. }) =
                shared.iter_mut().find(|found| found.service.unit == service.unit)
            {
                first.enabled &= service.enabled;
                let more: Vec<_> = service.files.iter().filter(|path| !first.files.contains(path)).cloned().collect();
                first.files.extend(more);
                first.files.truncate(MAX_DECLARED_FILES);
            } else {
                shared.push(Candidate { service: service.clone(), selector: Value::Null, pool: None });
            }
        }
    }
    shared.extend(own);
    Ok((shared, inspected.iter().map(|(_, name, _)| *name).collect()))
}

/// Returns a selector for the nodes of one pool, and of no other. A Node may have the labels of two pools.
fn selector_of(pool: Pool, pools: &BTreeMap<Pool, Vec<(&String, &NodeView)>>) -> Value {
    let has_label = |node: &NodeView| pool.is_none_or(|(key, value)| node.facts.labels.get(key) == Some(value));
    let overlapping =
        pools.iter().filter(|(other, members)| **other != pool && members.iter().any(|(_, node)| has_label(node)));
    let keys: BTreeSet<_> = overlapping.filter_map(|(other, _)| other.map(|(key, _)| key)).collect();
    let mut selector = pool.map_or(json!({}), |(key, value)| json!({"matchLabels": {key: value}}));
    if !keys.is_empty() {
        selector["matchExpressions"] = keys.iter().map(|key| json!({"key": key, "operator": "DoesNotExist"})).collect();
    }
    selector
}
