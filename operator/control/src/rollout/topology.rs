//! Holds a proposal to its own `rollout.maxUnavailable`, in each topology domain.

use std::collections::BTreeMap;

use nodevouch_api::{ProposalStatus, TransitionProposalSpec as Spec};

use super::Nodes;

/// How many more nodes one proposal may have in transition. A domain is the nodes that have the same value of the
/// label `rollout.perTopology`. Without that field, all nodes are in one domain.
pub(super) struct TopologyBudget<'a, N> {
    spec: &'a Spec,
    nodes: &'a N,
    domains: BTreeMap<&'a str, Usage>,
}

/// The proposal's nodes in one domain.
#[derive(Default)]
struct Usage {
    nodes: usize,
    taken: usize,
}

impl<'a, N: Nodes> TopologyBudget<'a, N> {
    /// The nodes that `status` lists as running are taken from the start.
    pub(super) fn new(spec: &'a Spec, status: &ProposalStatus, nodes: &'a N) -> Self {
        let mut budget = Self { spec, nodes, domains: BTreeMap::new() };
        for node in status.nodes.all() {
            budget.usage_mut(node).nodes += 1;
        }
        for scheduled in &status.nodes.running {
            budget.take(&scheduled.node);
        }
        budget
    }

    /// The node's value of the label. The nodes that lack the label share one domain.
    fn domain(&self, node: &str) -> &'a str {
        let label = self.spec.rollout.per_topology.as_ref().and_then(|key| self.nodes.node(node)?.labels.get(&**key));
        label.map_or("", String::as_str)
    }

    fn usage_mut(&mut self, node: &str) -> &mut Usage {
        self.domains.entry(self.domain(node)).or_default()
    }

    /// Whether another node may start in this node's domain.
    pub(super) fn has_room(&self, node: &str) -> bool {
        let usage = self.domains.get(self.domain(node));
        usage.is_some_and(|usage| usage.taken < self.spec.rollout.max_concurrent(usage.nodes))
    }

    /// Counts the node against its domain's limit.
    pub(super) fn take(&mut self, node: &str) {
        self.usage_mut(node).taken += 1;
    }

    /// Whether no node at all is taken.
    pub(super) fn is_unused(&self) -> bool {
        self.domains.values().all(|usage| usage.taken == 0)
    }
}
