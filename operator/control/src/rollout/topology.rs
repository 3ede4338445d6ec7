//! How many more nodes a proposal may have at once, in each value of its topology.

use std::collections::BTreeMap;

use nodevouch_api::{ProposalStatus, TransitionProposalSpec as Spec};

use super::Nodes;

pub(super) struct TopologyBudget<'a, N> {
    spec: &'a Spec,
    nodes: &'a N,
    /// How many nodes each value has, and how many of them are taken.
    counts: BTreeMap<&'a str, (usize, usize)>,
}

impl<'a, N: Nodes> TopologyBudget<'a, N> {
    pub(super) fn new(spec: &'a Spec, status: &ProposalStatus, nodes: &'a N) -> Self {
        let mut room = Self { spec, nodes, counts: BTreeMap::new() };
        status.nodes.all().for_each(|node| room.counts.entry(room.value(node)).or_default().0 += 1);
        status.nodes.running.iter().for_each(|turn| room.counts.entry(room.value(&turn.node)).or_default().1 += 1);
        room
    }

    /// The nodes that lack the label share one.
    fn value(&self, node: &str) -> &'a str {
        let label = self.spec.rollout.per_topology.as_ref().and_then(|key| self.nodes.node(node)?.labels.get(&**key));
        label.map_or("", String::as_str)
    }

    pub(super) fn has(&self, node: &str) -> bool {
        self.counts.get(self.value(node)).is_some_and(|(all, taken)| *taken < self.spec.rollout.max_concurrent(*all))
    }

    pub(super) fn take(&mut self, node: &str) -> bool {
        let has = self.has(node);
        self.counts.entry(self.value(node)).or_default().1 += usize::from(has);
        has
    }

    pub(super) fn is_unused(&self) -> bool {
        self.counts.values().all(|(_, taken)| *taken == 0)
    }
}
