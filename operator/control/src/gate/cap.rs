//! The cap on how many Nodes the gate may take out of service.

use std::collections::BTreeMap;

use nodevouch_api::CountOrPercent;
use nodevouch_model::Moment;

use super::node::{GatedNode, Taint};

/// A set of Nodes to which the cap applies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group<'a> {
    AllGated,
    Pool(&'a str),
    Zone(&'a str),
    Daemon(&'a str),
}

#[derive(Default)]
struct Usage {
    nodes: u32,
    tainted: u32,
}

/// How much of the cap each group has used.
pub(super) struct CapUsage<'a> {
    cap: CountOrPercent,
    groups: BTreeMap<Group<'a>, Usage>,
}

impl<'a> CapUsage<'a> {
    /// Counts the Nodes that would take pods if the gate had not tainted them.
    ///
    /// New Nodes that still have the taint they registered with, and Nodes that are out of service anyway, are left
    /// out. They would raise the cap until every Node in service could be tainted.
    pub(super) fn count(cap: CountOrPercent, nodes: impl Iterator<Item = &'a GatedNode>, now: Moment) -> Self {
        let mut groups = BTreeMap::<_, Usage>::new();
        let counts = |node: &&GatedNode| {
            node.enforced().next().is_some() && node.taint() != Taint::FromRegistration && !node.is_out_of_service(now)
        };
        for node in nodes.filter(counts) {
            for group in all_groups(node) {
                let usage = groups.entry(group).or_default();
                usage.nodes += 1;
                usage.tainted += u32::from(node.is_under_cap(now));
            }
        }
        Self { cap, groups }
    }

    /// Counts a taint on the Node, if there is room for it in the Node's own groups, and in that of one of the
    /// `blocking` daemons. Returns whether there was.
    pub(super) fn try_add(&mut self, node: &'a GatedNode, blocking: &[&'a str]) -> bool {
        let has_room =
            |group| self.groups.get(&group).is_some_and(|usage| usage.tainted < self.cap.of(usage.nodes).max(1));
        if !own_groups(node).all(has_room) || !blocking.iter().copied().map(Group::Daemon).any(has_room) {
            return false;
        }
        for group in all_groups(node) {
            self.groups.entry(group).or_default().tainted += 1;
        }
        true
    }
}

/// The groups that a Node is in whichever daemon gates it.
fn own_groups(node: &GatedNode) -> impl Iterator<Item = Group<'_>> {
    [Group::AllGated, Group::Pool(&node.pool)].into_iter().chain(node.zone.as_deref().map(Group::Zone))
}

fn all_groups(node: &GatedNode) -> impl Iterator<Item = Group<'_>> {
    own_groups(node).chain(node.enforced().map(|gated| Group::Daemon(&gated.daemon)))
}
