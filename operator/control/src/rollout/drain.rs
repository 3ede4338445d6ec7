//! Cordons a node, and evicts its pods if the proposal asks for that, before the executor may act.

use nodevouch_api::{Cause, Drain, ScheduledTransition, TransitionProposalSpec as Spec, TransitionReason};

use super::{Effect, Eviction, Nodes, Now, Rollouts};

/// How far the drain of a node has got.
pub(super) enum DrainStep {
    Done,
    /// This call is needed next.
    Next(Effect),
    /// The rollout's timeout has passed.
    TimedOut(Cause),
}

/// Returns the next step of the drain for the transition with this `id`.
pub(super) fn next_step(
    spec: &Spec,
    id: String,
    scheduled: &ScheduledTransition,
    rollouts: &Rollouts,
    nodes: &impl Nodes,
    now: Now,
) -> DrainStep {
    let unless_overdue = |effect: Effect, obstacle: &str| {
        if now.is_overdue(scheduled.since.0, spec.rollout.timeout()) {
            DrainStep::TimedOut(TransitionReason::DrainBlocked.because(obstacle))
        } else {
            DrainStep::Next(effect)
        }
    };
    let node = scheduled.node.clone();
    if !nodes.node(&node).is_some_and(|facts| facts.cordoned) {
        let obstacle = "the Node cannot be tainted; see the operator's log";
        return unless_overdue(Effect::Cordon { node, cordoned: true }, obstacle);
    }
    if spec.rollout.drain() != Drain::Evict {
        return DrainStep::Done;
    }
    let obstacle = match rollouts.evictions.get(&node).filter(|eviction| eviction.transition == id) {
        Some(Eviction { blocker: None, .. }) => return DrainStep::Done,
        Some(Eviction { blocker: Some(blocker), .. }) => blocker.as_str(),
        None => "its pods cannot be listed",
    };
    unless_overdue(Effect::Evict { node, transition: id }, obstacle)
}
