//! Reads how one node's transition stands from its NodeTransition, and makes the writes to that object.

use std::{cmp::Ordering, time::Duration};

use nodevouch_api::{
    Action, Cause, Intent, NodeChecks, NodeTransitionSpec, Refused, ScheduledTransition, Stage, Step,
    TransitionProposalSpec, TransitionReason::*, UnitState,
};
use nodevouch_model::{action::HostOp, timeouts};

use super::{Effect, Nodes, Now, Proposal, Rollouts, Seen, Transition};

/// The longest that an executor has to take an intent up.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(120);
/// How long after the executor's own timeouts its outcome may take to arrive.
const OUTCOME_GRACE: Duration = Duration::from_secs(30);

/// How a transition that a proposal lists as running stands.
pub(super) enum TransitionState {
    /// The executor has not begun to act, so the operator can still withdraw the transition.
    Withdrawable,
    /// The executor is acting or proving.
    InProgress,
    /// The executor has succeeded, and the operator's own checks have no result yet.
    Checking,
    /// A later unit has begun, so this replica has yet to see the proposal's latest status.
    Outdated,
    /// The cause is the executor's.
    Succeeded(Cause),
    /// The transition ended with nothing done, and the node may be scheduled again.
    Untouched,
    Failed(Cause),
}

impl TransitionState {
    /// Whether a node in this state counts as the start of the rollout. From then on the proposal's `notAfter` and the
    /// age of its approvals no longer stop it.
    pub(super) fn starts_the_rollout(&self) -> bool {
        match self {
            Self::Withdrawable | Self::Untouched => false,
            Self::InProgress | Self::Checking | Self::Outdated | Self::Succeeded(_) | Self::Failed(_) => true,
        }
    }
}

/// One transition that a proposal lists as running. If its node has several units, this is for the next one.
pub(super) struct CurrentTransition<'a> {
    pub(super) id: String,
    pub(super) scheduled: &'a ScheduledTransition,
    instances_done: u32,
}

impl<'a> CurrentTransition<'a> {
    /// Goes by the proposal's stored status, so that no unit starts before the last one is on record.
    pub(super) fn of(proposal: &Proposal, scheduled: &'a ScheduledTransition) -> Self {
        Self::new(&proposal.uid, scheduled, proposal.status.nodes.count_instances_done(&scheduled.node))
    }

    pub(super) fn new(proposal_uid: &str, scheduled: &'a ScheduledTransition, instances_done: u32) -> Self {
        let instance = if instances_done == 0 { String::new() } else { format!("-{instances_done}") };
        Self { id: format!("{proposal_uid}-{}{instance}", scheduled.serial), scheduled, instances_done }
    }

    /// Whether the NodeTransition holds this transition.
    pub(super) fn is_in(&self, stored: &Transition) -> bool {
        (stored.spec.serial, stored.spec.instances_done) == (self.scheduled.serial, self.instances_done)
    }

    /// The checks that are still to be made of the daemons which have been done since the node got its slot.
    pub(super) fn pending_joint_checks<'s>(&self, stored: Option<&'s Transition>) -> Option<&'s NodeChecks> {
        let own = stored.filter(|stored| stored.spec.serial == self.scheduled.serial && self.instances_done > 0)?;
        own.spec.checks.as_ref().filter(|checks| checks.together)
    }

    /// A NodeTransition's spec for this transition, with only its stage filled in.
    fn spec(&self, stage: Stage) -> NodeTransitionSpec {
        let Self { id, scheduled, instances_done } = self;
        NodeTransitionSpec {
            id: id.clone(),
            serial: scheduled.serial,
            instances_done: *instances_done,
            stage,
            intent: None,
            proposal_reason: None,
            withdrawal: None,
            checks: None,
            result: None,
        }
    }
}

/// How long an executor has to take up an intent of this proposal.
pub(super) fn time_to_accept(spec: &TransitionProposalSpec) -> Duration {
    spec.timeout().min(ACCEPT_TIMEOUT)
}

/// Returns how a transition stands, by its node's NodeTransition.
pub(super) fn state(current: &CurrentTransition, rollouts: &Rollouts, nodes: &impl Nodes) -> TransitionState {
    let scheduled = current.scheduled;
    let node = &scheduled.node;
    if nodes.node(node).is_none_or(|facts| facts.uid != scheduled.node_uid) {
        return TransitionState::Failed(NodeVanished.because("the Node was deleted in the middle of its transition"));
    }
    let Some(stored) = rollouts.transitions.get(node).filter(|stored| stored.spec.serial >= scheduled.serial) else {
        // The intent has not been written yet.
        return TransitionState::Withdrawable;
    };
    if stored.spec.serial > scheduled.serial {
        let message = "its outcome was replaced before it was read; see nodevouch history";
        return TransitionState::Failed(NotProven.because(message));
    }
    if let Some(failure) = stored.spec.result.as_ref().filter(|result| result.reason != Proven) {
        return TransitionState::Failed(failure.clone());
    }
    match stored.spec.instances_done.cmp(&current.instances_done) {
        Ordering::Less => return TransitionState::Withdrawable,
        Ordering::Greater => return TransitionState::Outdated,
        Ordering::Equal => {}
    }
    if let Some(cause) = &stored.spec.withdrawal {
        return after_refusal(cause);
    }
    let Some(record) = stored.record() else { return TransitionState::Withdrawable };
    match record.step {
        Step::Waiting | Step::Prepared => TransitionState::Withdrawable,
        Step::Acting | Step::Proving => TransitionState::InProgress,
        Step::Refused => after_refusal(&record.cause),
        Step::Failed => TransitionState::Failed(record.cause.clone()),
        // The executor's word alone is never enough.
        Step::Succeeded => match &stored.spec.result {
            Some(_) => TransitionState::Succeeded(record.cause.clone()),
            None if stored.spec.intent.is_some() => TransitionState::Checking,
            None => TransitionState::Failed(Unconfirmed.because("its intent cannot be read")),
        },
    }
}

/// The state of a transition that the executor has refused, or the operator has withdrawn.
fn after_refusal(cause: &Cause) -> TransitionState {
    match cause.reason.traits().node {
        Refused::TryAgain => TransitionState::Untouched,
        Refused::Failed | Refused::Blocked => TransitionState::Failed(cause.clone()),
    }
}

/// Whether the intent's outcome should have arrived by now.
fn is_overdue(intent: &Intent, now: Now) -> bool {
    now.is_overdue(intent.expires_at.0, timeouts::longest(intent) + OUTCOME_GRACE)
}

/// The cause for withdrawing a transition that its proposal no longer wants.
pub(super) fn not_continued() -> Cause {
    Held.because("the proposal does not go on with this node")
}

/// Returns the write that withdraws a live intent for `cause`.
///
/// If the executor has begun to act, there is no write until its outcome is overdue. The cause is then
/// `ExecutorSilent`, or for a reboot `NodeDidNotReturn`.
pub(super) fn withdraw(node: &str, stored: &Transition, mut cause: Cause, now: Now) -> Option<Effect> {
    if !stored.is_live() {
        return None;
    }
    let mut result = None;
    if let Some(record) = stored.record().filter(|record| record.step.is_in_progress()) {
        if stored.spec.intent.as_ref().is_some_and(|intent| !is_overdue(intent, now)) {
            return None;
        }
        cause = ExecutorSilent.because("the executor began, and has reported no outcome; see its log and the daemon");
        if record.action == Action::Reboot {
            cause = NodeDidNotReturn
                .because("it has not come back from its reboot in time; see its console, and mend or delete it");
            // If the node comes back later, its executor must not record a success that the operator never checked.
            result = Some(cause.clone());
        }
    }
    let checks = stored.spec.checks.clone().filter(|checks| checks.together && stored.spec.instances_done > 0);
    let spec =
        NodeTransitionSpec { stage: Stage::Withdrawn, withdrawal: Some(cause), checks, result, ..stored.spec.clone() };
    replace(node, stored, spec)
}

/// Returns the write that stores the result of the operator's own checks.
pub(super) fn write_result(node: &str, stored: &Transition, result: Cause) -> Option<Effect> {
    let checks = stored.spec.checks.clone().filter(|checks| result.reason != Proven || checks.together);
    replace(node, stored, NodeTransitionSpec { checks, result: Some(result), ..stored.spec.clone() })
}

/// Returns the write that records that the node's daemons have been proven together.
pub(super) fn write_proven_together(node: &str, stored: &Transition) -> Option<Effect> {
    replace(node, stored, NodeTransitionSpec { checks: None, ..stored.spec.clone() })
}

fn replace(node: &str, stored: &Transition, spec: NodeTransitionSpec) -> Option<Effect> {
    let version = Some(stored.version.clone());
    Some(Effect::Transition { node: node.into(), node_uid: stored.node_uid.clone()?, version, spec: spec.into() })
}

/// Says why a transition that has failed, or been given up on, may still be disturbing its node. `None` if it is not.
pub(super) fn why_unfinished(node: &str, stored: &Transition, nodes: &impl Nodes) -> Option<&'static str> {
    if stored.record()?.action == Action::Reboot {
        return may_still_be_rebooting(node, stored, nodes).then_some("it has not come back from its reboot");
    }
    let intent = stored.spec.intent.as_ref().filter(|intent| HostOp::from(*intent).disturbs_unit())?;
    match stored.record()?.step {
        Step::Waiting | Step::Prepared | Step::Refused | Step::Succeeded => return None,
        Step::Failed if stored.spec.result.is_some() => return None,
        Step::Acting | Step::Proving if intent.change.is_some() => return Some("its executor may still undo a change"),
        Step::Acting | Step::Proving | Step::Failed => {}
    }
    match nodes.view_daemon(node, &intent.daemon) {
        Seen::Visible(view)
            if view
                .of_unit(&intent.unit)
                .is_some_and(|view| view.unit.has_job || view.unit.state == UnitState::Changing) =>
        {
            Some("its init system has not finished a job")
        }
        Seen::NoEvidence => Some("it is not known whether its init system has finished a job"),
        Seen::Visible(_) | Seen::NotSelected => None,
    }
}

fn may_still_be_rebooting(node: &str, stored: &Transition, nodes: &impl Nodes) -> bool {
    let is_back = || nodes.node(node).is_some_and(|facts| !facts.unready) && nodes.view_node(node).is_some();
    stored.record().is_some_and(|record| match record.step {
        Step::Waiting | Step::Prepared | Step::Refused => false,
        Step::Acting | Step::Proving => true,
        Step::Succeeded => stored.spec.result.as_ref().is_some_and(|result| result.reason != Proven) && !is_back(),
        Step::Failed => !is_back(),
    })
}

/// Returns the write that gives a node its intent.
pub(super) fn write_intent(
    current: &CurrentTransition,
    stored: Option<&Transition>,
    stage: Stage,
    intent: Intent,
    proposal: &TransitionProposalSpec,
    checks: Option<NodeChecks>,
) -> Option<Effect> {
    let proposal_reason = proposal.reason.as_deref().map(Into::into);
    write(
        current.scheduled,
        stored,
        NodeTransitionSpec { intent: Some(intent), proposal_reason, checks, ..current.spec(stage) },
    )
}

/// Returns the write that ends a transition whose intent has not been written.
pub(super) fn write_withdrawal(
    current: &CurrentTransition,
    stored: Option<&Transition>,
    cause: Cause,
) -> Option<Effect> {
    let checks = current.pending_joint_checks(stored).cloned();
    write(
        current.scheduled,
        stored,
        NodeTransitionSpec { withdrawal: Some(cause), checks, ..current.spec(Stage::Withdrawn) },
    )
}

/// Returns the write of `spec`. `None` while the stored object is an earlier Node's, or holds another live transition.
fn write(scheduled: &ScheduledTransition, stored: Option<&Transition>, spec: NodeTransitionSpec) -> Option<Effect> {
    let may_replace = |stored: &Transition| {
        stored.node_uid.as_ref() == Some(&scheduled.node_uid)
            && (stored.spec.serial == scheduled.serial || !stored.is_live())
    };
    stored.is_none_or(may_replace).then(|| Effect::Transition {
        node: scheduled.node.clone(),
        node_uid: scheduled.node_uid.clone(),
        version: stored.map(|stored| stored.version.clone()),
        spec: spec.into(),
    })
}
