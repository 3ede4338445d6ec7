//! Holds a proposal to its own `rollout.maxUnavailable` in each topology domain, and to its `rollout.pauseAfter`.

use std::collections::{BTreeMap, BTreeSet};

use nodevouch_api::{
    Cause, ProposalStatus, Reason, TransitionProposalSpec as Spec, TransitionReason::NodesUnavailable,
};
use nodevouch_model::{action::HostOp, plan};

use super::{Nodes, Seen, Unavailable, need, work::Need};

/// How many more nodes one proposal may have in transition. A domain is the nodes that have the same value of the
/// label `rollout.perTopology`. Without that field, all nodes are in one domain.
pub(super) struct TopologyBudget<'a, N> {
    spec: &'a Spec,
    nodes: &'a N,
    domains: BTreeMap<&'a str, Usage>,
    /// The nodes that are in transition for this proposal, or about to be.
    taken: BTreeSet<String>,
    /// The nodes that count against the budget because their daemon is down or unknown.
    unavailable: BTreeMap<&'a str, Unavailable>,
    /// A daemon that the proposal disturbs has only one working copy left.
    has_last_copy: bool,
    /// How many nodes may be taken before the pause that `pauseAfter` asks for.
    before_pause: usize,
}

/// One domain.
#[derive(Default)]
struct Usage {
    /// How many of the proposal's nodes are in the domain.
    nodes: usize,
    taken: usize,
    /// How many nodes are taken, or unavailable, or both.
    taken_or_unavailable: usize,
}

/// Whether a node may be in transition.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BudgetVerdict {
    Free,
    /// The proposal's other transitions have used up the budget.
    Busy,
    /// The node would have room, if the daemon were available on all other nodes.
    OthersUnavailable,
}

impl<'a, N: Nodes> TopologyBudget<'a, N> {
    /// The nodes that `status` lists as running are taken from the start. `counts_all_nodes` says that no person has
    /// chosen to leave nodes out of the proposal, so those that are unavailable count too.
    pub(super) fn new(spec: &'a Spec, status: &ProposalStatus, nodes: &'a N, counts_all_nodes: bool) -> Self {
        let pause_after = spec.rollout.pause_after.filter(|_| !status.has_paused);
        let before_pause =
            pause_after.map_or(usize::MAX, |count| (count as usize).saturating_sub(status.nodes.succeeded.len()));
        let (unavailable, has_last_copy) = counted_as_unavailable(spec, status, nodes, counts_all_nodes);
        let mut budget = Self {
            spec,
            nodes,
            domains: BTreeMap::new(),
            taken: BTreeSet::new(),
            unavailable,
            has_last_copy,
            before_pause,
        };
        for node in status.nodes.all() {
            budget.usage_mut(node).nodes += 1;
        }
        for node in Vec::from_iter(budget.unavailable.keys().copied()) {
            budget.usage_mut(node).taken_or_unavailable += 1;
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

    /// Whether the other nodes leave room for this one. A node whose daemon is known to be down has nothing left to
    /// lose, so only the other transitions can hold it up.
    pub(super) fn room_for(&self, node: &str) -> BudgetVerdict {
        let Some(usage) = self.domains.get(self.domain(node)) else { return BudgetVerdict::Busy };
        let most = self.spec.rollout.max_concurrent(usage.nodes);
        let is_taken = self.taken.contains(node);
        let own = self.unavailable.get(node);
        if usage.taken - usize::from(is_taken) >= most || self.taken.len() - usize::from(is_taken) >= self.before_pause
        {
            return BudgetVerdict::Busy;
        }
        let others = usage.taken_or_unavailable - usize::from(is_taken || own.is_some());
        if others < most || own.is_some_and(|own| own.is_down) {
            BudgetVerdict::Free
        } else {
            BudgetVerdict::OthersUnavailable
        }
    }

    /// Counts the node against its domain's limit.
    pub(super) fn take(&mut self, node: &str) {
        self.taken.insert(node.into());
        let was_available = !self.unavailable.contains_key(node);
        let usage = self.usage_mut(node);
        usage.taken += 1;
        usage.taken_or_unavailable += usize::from(was_available);
    }

    /// Whether no node at all is taken.
    pub(super) fn is_unused(&self) -> bool {
        self.taken.is_empty()
    }

    /// The cause that a proposal shows while `waiting` has no room, because of [`BudgetVerdict::OthersUnavailable`].
    pub(super) fn nodes_unavailable(&self, waiting: &str) -> Cause {
        const NAMED: usize = 3;
        let is_in_the_way = |node: &str| node != waiting && self.domain(node) == self.domain(waiting);
        let in_the_way: Vec<_> = self.unavailable.iter().filter(|(node, _)| is_in_the_way(node)).collect();
        let mut named: Vec<_> =
            in_the_way.iter().take(NAMED).map(|(node, why)| format!("{node} ({})", why.reason)).collect();
        if in_the_way.len() > NAMED {
            named.push(format!("{} more", in_the_way.len() - NAMED));
        }
        // With more working copies than one, a higher limit would take several of them down at once.
        let limit = if self.has_last_copy {
            format!(" with --max-unavailable {}, which takes down the last working copy", in_the_way.len() + 1)
        } else {
            String::new()
        };
        NodesUnavailable.because(format!(
            "waiting for {}, where a daemon that it disturbs is down or unknown, which uses up maxUnavailable; mend or \
             delete those Nodes, or to go on without them, cancel and propose again for the other nodes{limit}",
            named.join(", ")
        ))
    }
}

/// The proposal's own daemons, followed by the other declared daemons that its action stops, restarts or reloads.
fn disturbed_daemons(spec: &Spec, status: &ProposalStatus, nodes: &impl Nodes) -> Vec<String> {
    let host_op = HostOp::from(spec);
    if !host_op.disturbs_unit() && host_op != HostOp::Reboot {
        return Vec::new();
    }
    let others = status.facts.iter().flat_map(|facts| {
        let is_disturbed = |name: &&String| {
            nodes.daemon(name).and_then(|daemon| daemon.unit).is_some_and(|unit| facts.units.contains(&unit))
        };
        facts.daemons.iter().filter(is_disturbed).cloned().collect::<Vec<_>>()
    });
    need::own_daemons(spec, nodes).into_iter().map(String::from).chain(others).collect()
}

/// Whether the proposal's daemon is a template, and the instance that is next on `node` is not one that is down.
fn acts_on_a_working_instance(spec: &Spec, status: &ProposalStatus, nodes: &impl Nodes, node: &str) -> bool {
    let name = spec.subject_names();
    if nodes.daemon(&name).and_then(|daemon| daemon.spec.unit.as_ref()?.instance_prefix()).is_none() {
        return false;
    }
    let Need::Work(work) = need::of(spec, nodes, node, None, status.nodes.instances_done.get(node)) else {
        return false;
    };
    let Seen::Visible(view) = nodes.view_daemon(node, &name) else { return false };
    view.of_unit(&work.unit).is_some_and(|next| next.why_down_or_unhealthy().is_none())
}

/// Returns the nodes that count against the proposal's budget without being in transition, and whether one of the
/// daemons that it disturbs has only one working copy left.
///
/// A node that the proposal's selector or names leave out counts only for such a daemon. A node that `onlyIfReason`
/// leaves out always counts.
fn counted_as_unavailable<'a>(
    spec: &Spec,
    status: &ProposalStatus,
    nodes: &'a impl Nodes,
    counts_all_nodes: bool,
) -> (BTreeMap<&'a str, Unavailable>, bool) {
    let is_covered =
        |node: &str| nodes.node(node).is_some_and(|facts| counts_all_nodes || spec.covers(node, &facts.labels));
    let mut counted = BTreeMap::new();
    let mut has_last_copy = false;
    let host_op = HostOp::from(spec);
    if host_op == HostOp::Reboot {
        let unready = nodes
            .all()
            .filter(|(_, facts)| facts.unready && !facts.terminating && plan::can_run_reporter(&facts.labels));
        let unready = unready.filter(|(node, _)| is_covered(node) && !nodes.is_joining(node));
        counted.extend(unready.map(|(node, _)| (node, Unavailable { reason: Reason::NodeNotReady, is_down: true })));
    }
    let has_one_daemon = spec.daemon_names().count() == 1;
    for (index, name) in disturbed_daemons(spec, status, nodes).iter().enumerate() {
        let mut unavailable = nodes.unavailable(name);
        // A reboot disturbs every declared daemon, so one mistyped declaration would hold up all reboots.
        unavailable.retain(|_, why| host_op != HostOp::Reboot || !why.reason.is_unusable_unit());
        let is_last_copy = !unavailable.is_empty()
            && nodes.daemon(name).is_some_and(|daemon| daemon.nodes <= daemon.joining + unavailable.len() + 1);
        has_last_copy |= is_last_copy;
        for (node, why) in unavailable {
            // A stop would otherwise wait for the nodes that it has stopped itself, and a reboot for every override.
            let ignores_overrides = host_op == HostOp::Stop || (host_op == HostOp::Reboot && !is_last_copy);
            let is_down_on_purpose = ignores_overrides && why.reason == Reason::Overridden;
            if (is_covered(node) || is_last_copy) && !is_down_on_purpose {
                // A node on which only a dependent is down, or one of several daemons, still has the others to lose.
                let is_down = if has_one_daemon {
                    why.is_down && index == 0 && !acts_on_a_working_instance(spec, status, nodes, node)
                } else {
                    why.reason == Reason::NodeNotReady
                };
                counted.entry(node).or_insert(Unavailable { is_down, ..why });
            }
        }
    }
    (counted, has_last_copy)
}
