//! Chooses the nodes that start next, and reserves their slots.

use std::time::Duration;

use nodevouch_api::{Cause, MAX_LISTED, ScheduledTransition, TransitionProposalSpec as Spec, TransitionReason::*};

use super::ProposalReconciler;
use crate::rollout::{
    Effect, Nodes, Transition,
    allocator::SlotAllocator,
    need,
    review::{NodeReadiness, awaiting_evidence, awaiting_executor},
    topology::{BudgetVerdict, TopologyBudget},
    transition, unattributed,
    work::Need,
};

/// A node that has refused an intent gets the next one no sooner than this, so that its report can say why.
const RETRY_DELAY: Duration = Duration::from_secs(2);
/// With several daemons or a reboot, a node's readiness is costly to compute. So a step stops checking nodes once this
/// many are blocked by the brake or by unattributed restarts.
const MAX_HELD: usize = 32;
/// However large its budget is, a rollout reserves no slot while it holds this many that are younger than
/// [`START_PERIOD`]. A node whose daemon is already down or unhealthy does not wait for that.
///
/// Each node writes several reports as its daemon restarts. The reports of many nodes would queue up in the API server,
/// and a failure's report behind them. A bad change also reaches fewer nodes before the first one fails.
const MAX_STARTS: usize = 4;
const START_PERIOD: Duration = Duration::from_secs(2);

impl<N: Nodes> ProposalReconciler<'_, N> {
    /// Starts the nodes that have a slot, and reserves slots for more. If no node is running or about to, returns what
    /// the proposal is waiting for.
    pub(super) fn schedule_nodes(
        &mut self,
        spec: &Spec,
        reserved: &[ScheduledTransition],
        topology: &mut TopologyBudget<N>,
        allocator: &mut SlotAllocator,
        effects: &mut Vec<Effect>,
    ) -> Option<Cause> {
        // The finalizer comes first, so that a deleted proposal stays until its transitions have ended.
        if !self.proposal.has_finalizer {
            effects.push(Effect::SetFinalizer {
                proposal: self.proposal.name.clone(),
                version: self.proposal.version.clone(),
                has_finalizer: true,
            });
            return None;
        }
        self.start_reserved_nodes(spec, reserved, topology, allocator);
        let waiting_for = self.reserve_slots(spec, reserved, topology, allocator);
        waiting_for.filter(|_| topology.is_unused())
    }

    /// Lists as running each node that has a slot and is still ready. Its intent follows once that status is stored.
    fn start_reserved_nodes(
        &mut self,
        spec: &Spec,
        reserved: &[ScheduledTransition],
        topology: &mut TopologyBudget<N>,
        allocator: &mut SlotAllocator,
    ) {
        for scheduled in reserved {
            let may_start = self.is_only_reserved(scheduled)
                && matches!(self.readiness(spec, &scheduled.node), NodeReadiness::Ready(_))
                && topology.room_for(&scheduled.node) == BudgetVerdict::Free;
            if !may_start {
                continue;
            }
            topology.take(&scheduled.node);
            allocator.keep(scheduled, false);
            if self.reviewer.access.require_fresh() {
                self.status.nodes.pending.remove(&scheduled.node);
                self.status.nodes.running.push(scheduled.clone());
            }
        }
    }

    /// Reserves a slot for each pending node that is ready, within both budgets, and skips the nodes that need nothing.
    /// Returns what holds up the others.
    fn reserve_slots(
        &mut self,
        spec: &Spec,
        reserved: &[ScheduledTransition],
        topology: &mut TopologyBudget<N>,
        allocator: &mut SlotAllocator,
    ) -> Option<Cause> {
        let pending = &self.status.nodes.pending;
        // Nodes whose daemon is down already go first. They have the least to lose, and show soonest whether it helps.
        let unhealthy = need::unhealthy_nodes(spec, self.nodes);
        let first = unhealthy.keys().filter_map(|node| pending.get(*node));
        let rest = pending.iter().filter(|node| !unhealthy.contains_key(node.as_str()));
        // An overridden node halts the rollout, so it comes after every other.
        let is_overridden =
            |node: &String| matches!(self.reviewer.need(spec, node), Need::Work(work) if work.overridden);
        let others_are_left = !self.status.nodes.running.is_empty() || !pending.iter().all(is_overridden);

        let mut waiting_for = None;
        let mut without_room = None;
        let mut skipped = Vec::new();
        let mut held = 0;
        let is_recent =
            |slot: &&ScheduledTransition| (slot.since.0..slot.since.0 + START_PERIOD).contains(&self.now.wall);
        let mut starts = reserved.iter().filter(is_recent).count();
        for node in first.chain(rest) {
            let is_too_fast = starts >= MAX_STARTS && !unhealthy.contains_key(node.as_str());
            if is_too_fast || (held == MAX_HELD && spec.daemon_names().count() != 1) {
                break;
            }
            if reserved.iter().any(|scheduled| scheduled.node == *node) {
                continue;
            }
            if !allocator.can_reserve(node) {
                waiting_for.get_or_insert_with(|| allocator.awaiting_slot());
                continue;
            }
            let room = topology.room_for(node);
            // Once one node is held up by unavailable nodes, skip the costly readiness check for the others that are.
            let is_explained = room == BudgetVerdict::OthersUnavailable && without_room.is_some();
            // Each skipped node costs an audit line and an Event, so one step skips only so many.
            if room == BudgetVerdict::Busy || is_explained || skipped.len() == MAX_LISTED {
                continue;
            }
            let last = self.stored_transition(node);
            match (self.readiness(spec, node), self.nodes.node(node)) {
                (NodeReadiness::NothingToDo, _) => skipped.push(node.clone()),
                (NodeReadiness::NoEvidence, _) | (_, None) => {
                    waiting_for.get_or_insert_with(|| awaiting_evidence(node));
                }
                (NodeReadiness::FilesChanging, _) => {
                    let message = format!("files on {node} have just changed; waiting for its upgrade to finish");
                    waiting_for.get_or_insert(AwaitingEvidence.because(message));
                }
                (NodeReadiness::NoExecutor, _) => {
                    waiting_for.get_or_insert_with(|| awaiting_executor(node));
                }
                (NodeReadiness::Braked, _) => {
                    waiting_for = Some(Braked.because("the policy's deploymentBrake holds what would deploy"));
                    held += 1;
                }
                (NodeReadiness::UnattributedRestarts(daemon, nodes), _) => {
                    waiting_for = Some(UnattributedRestarts.because(unattributed::describe(&daemon, nodes)));
                    held += 1;
                }
                (NodeReadiness::NeedsNewDecision, _) => {
                    self.reviewer.update_facts(spec, &mut self.status);
                    return None;
                }
                (NodeReadiness::Ready(work), _) if work.overridden && others_are_left => {}
                (NodeReadiness::Ready(_), _) if room != BudgetVerdict::Free => {
                    without_room = Some(topology.nodes_unavailable(node))
                }
                (NodeReadiness::Ready(_), _) if last.is_some_and(|last| self.is_too_soon_after(spec, last)) => {}
                (NodeReadiness::Ready(_), Some(facts)) => {
                    topology.take(node);
                    starts += 1;
                    let last_serial = last.map_or(0, |last| last.spec.serial);
                    allocator.reserve(&self.proposal.uid, node, &facts.uid, last_serial, self.now);
                }
            }
        }
        for node in skipped {
            let nodes = &mut self.status.nodes;
            nodes.pending.remove(&node);
            if nodes.instances_done.remove(&node).is_some() && matches!(self.reviewer.need(spec, &node), Need::Nothing)
            {
                self.finish_node(node);
            } else {
                nodes.skipped.insert(node);
            }
        }
        without_room.or(waiting_for)
    }

    /// Whether `last` is this proposal's own transition, and its intent is younger than [`RETRY_DELAY`].
    fn is_too_soon_after(&self, spec: &Spec, last: &Transition) -> bool {
        let issued = last.spec.intent.as_ref().map(|intent| intent.expires_at.0 - transition::time_to_accept(spec));
        last.spec.id.starts_with(&self.proposal.uid)
            && issued.is_some_and(|issued| self.now.wall < issued + RETRY_DELAY)
    }
}
