//! The metrics that name nodes, pools or units. A fleet can have any number of those, so each has a cap.

use std::{cmp::Reverse, collections::BTreeMap};

use nodevouch_control::{
    daemon_states::{self, DaemonState},
    index::Index,
    rollout::{Nodes, Rollouts},
};
use nodevouch_model::{node_pools::pool_name, plan::needs_coverage};
use prometheus_client::registry::Registry;

use super::gauges::Gauges;

/// The most nodes that are named for one daemon and one state.
const MAX_NODES: usize = 20;
/// The most pools that are named. The smaller ones count as the pool `other`.
const MAX_POOLS: usize = 50;
/// The most undeclared services that are named. Those on fewer nodes count as the unit `other`.
const MAX_UNITS: usize = 100;

pub(super) fn add(registry: &mut Registry, index: &Index, rollouts: &Rollouts) {
    let pools = most_common(index.nodes().map(|(_, facts)| pool_name(&facts.labels)), MAX_POOLS);
    let named_pool = |pool| if pools.contains_key(pool) { pool } else { "other" };
    let pool_of: BTreeMap<_, _> =
        index.nodes().map(|(node, facts)| (node, named_pool(pool_name(&facts.labels)))).collect();
    let pool_of = |node: &str| pool_of.get(node).copied().unwrap_or("other");

    let counts = Gauges::register(registry, "daemon_nodes", "A daemon's nodes, by pool and state");
    let help = "1 for a node on which a daemon has failed or is unknown, for up to 20 nodes of each daemon and state";
    let failing = Gauges::register(registry, "failing_node", help);
    for (daemon, nodes) in daemon_states::all(index, rollouts) {
        let mut by_pool = BTreeMap::<_, usize>::new();
        let mut named = BTreeMap::<_, usize>::new();
        for (node, state, reason) in nodes {
            let pool = pool_of(node);
            *by_pool.entry((pool, state)).or_default() += 1;
            let named = named.entry(state).or_default();
            if state <= DaemonState::Unknown && *named < MAX_NODES {
                *named += 1;
                failing.add(
                    &[("node", &node), ("pool", &pool), ("daemon", &daemon), ("state", &state), ("reason", &reason)],
                    1,
                );
            }
        }
        for ((pool, state), count) in by_pool {
            counts.add(&[("daemon", &daemon), ("pool", &pool), ("state", &state)], count);
        }
    }

    let unselected =
        Gauges::register(registry, "unselected_nodes", "Linux nodes that no DaemonIdentity selects, by pool");
    let to_cover = || index.all().filter(|(_, facts)| needs_coverage(&facts.labels)).map(|(node, _)| node);
    for node in to_cover() {
        unselected.add(&[("pool", &pool_of(node))], (!index.is_selected(node)).into());
    }
    let undeclared =
        Gauges::register(registry, "undeclared_service_nodes", "Nodes that run a service which nothing declares there");
    let reports = to_cover().filter_map(|node| index.fresh_status(node)?.undeclared_services.as_deref());
    let services: Vec<_> = reports.flatten().map(String::as_str).collect();
    let units = most_common(services.iter().copied(), MAX_UNITS);
    for (unit, nodes) in &units {
        undeclared.add(&[("unit", unit)], *nodes);
    }
    undeclared.add(&[("unit", &"other")], services.len() - units.values().sum::<usize>());
}

/// Counts the names, and keeps the `limit` most common.
fn most_common<'a>(names: impl Iterator<Item = &'a str>, limit: usize) -> BTreeMap<&'a str, usize> {
    let mut counts = BTreeMap::<_, usize>::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    counts.into_iter().take(limit).collect()
}
