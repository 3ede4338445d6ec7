//! Reads how one node's transition stands from its NodeTransition, and makes the writes to that object.

use std::time::Duration;

use jiff::Timestamp;
use nodevouch_api::{
    Cause, Intent, NodeTransitionSpec, Reason, Refused, ScheduledTransition, Stage, Step, TransitionProposalSpec,
    TransitionReason::*, TransitionRecord,
};
use nodevouch_model::{
    action::{HostOp, JournalOp},
    known_units, timeouts,
};

use super::{DaemonView, Effect, Nodes, Now, Rollouts, Seen, Transition};

/// The longest that an executor has to take an intent up.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(120);
/// How long after the executor's own timeouts its outcome may take to arrive, and with it the report that confirms it.
const OUTCOME_GRACE: Duration = Duration::from_secs(30);

/// How a transition that a proposal lists as running stands.
pub(super) enum TransitionState {
    /// The executor has not begun to act, so the operator can still withdraw the transition.
    Withdrawable,
    /// The executor is acting or proving, or the node's report has yet to confirm its success.
    InProgress,
    /// The transition is proven, except that the kubelet has not renewed its Lease since.
    AwaitingKubelet,
    Succeeded,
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
            Self::InProgress | Self::AwaitingKubelet | Self::Succeeded | Self::Failed(_) => true,
        }
    }
}

/// The id of a transition of the proposal with this UID.
pub(super) fn id(proposal: &str, scheduled: &ScheduledTransition) -> String {
    format!("{proposal}-{}", scheduled.serial)
}

/// How long an executor has to take up an intent of this proposal.
pub(super) fn time_to_accept(spec: &TransitionProposalSpec) -> Duration {
    spec.rollout.timeout().min(ACCEPT_TIMEOUT)
}

/// Returns how a transition stands, by its node's NodeTransition and report.
pub(super) fn state(
    scheduled: &ScheduledTransition,
    rollouts: &Rollouts,
    nodes: &impl Nodes,
    now: Now,
) -> TransitionState {
    let node = &scheduled.node;
    if nodes.node(node).is_none_or(|facts| facts.uid != scheduled.node_uid) {
        return TransitionState::Failed(NodeVanished.because("the Node was deleted in the middle of its turn"));
    }
    let Some(stored) = rollouts.transitions.get(node).filter(|stored| stored.spec.serial >= scheduled.serial) else {
        // The intent has not been written yet.
        return TransitionState::Withdrawable;
    };
    if stored.spec.serial > scheduled.serial {
        let message = "its outcome was replaced before it was read; see nodevouch history";
        return TransitionState::Failed(NotProven.because(message));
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
        Step::Succeeded => match &stored.spec.intent {
            Some(intent) => after_success(node, intent, record, rollouts, nodes, now),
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

/// The state of a transition that the executor calls proven. The executor's word alone is never enough.
fn after_success(
    node: &str,
    intent: &Intent,
    record: &TransitionRecord,
    rollouts: &Rollouts,
    nodes: &impl Nodes,
    now: Now,
) -> TransitionState {
    let until_overdue = |waiting: TransitionState, missing: &str| {
        if is_overdue(intent, now) {
            TransitionState::Failed(Unconfirmed.because(format!("the executor saw it proven, and {missing}")))
        } else {
            waiting
        }
    };
    if !is_confirmed(node, intent, record, nodes, now) {
        until_overdue(TransitionState::InProgress, "the node's report does not; see the declaration's status")
    } else if awaits_kubelet(intent, record, rollouts.kubelet_renewals.get(node)) {
        until_overdue(TransitionState::AwaitingKubelet, "the kubelet has not renewed its Lease since; see its log")
    } else {
        TransitionState::Succeeded
    }
}

/// Whether the node's report shows the same result as the executor's record.
fn is_confirmed(node: &str, intent: &Intent, record: &TransitionRecord, nodes: &impl Nodes, now: Now) -> bool {
    let host_op = HostOp::from(intent);
    let shows = |test: &dyn Fn(&DaemonView) -> bool| match nodes.view_daemon(node, &intent.daemon) {
        Seen::Visible(view) => test(&view),
        Seen::NotSelected | Seen::NoEvidence => false,
    };
    match host_op {
        HostOp::Provision => matches!(nodes.view_registry(node, &intent.daemon), Seen::Visible(true)),
        HostOp::JournalOnly(JournalOp::Unblock) => shows(&|view| view.unit.blocked_by.is_none()),
        HostOp::JournalOnly(JournalOp::LiftOverride) => shows(&|view| view.unit.own_override().is_none()),
        HostOp::Stop | HostOp::JournalOnly(JournalOp::SetOverride) => shows(&|view| shows_override(view, intent, now)),
        HostOp::Start | HostOp::Restart | HostOp::Reload | HostOp::Change(_) => {
            shows(&|view| shows_run(view, intent, record))
        }
    }
}

/// Whether the report shows the override that the intent has set, unless that has already expired.
fn shows_override(view: &DaemonView, intent: &Intent, now: Now) -> bool {
    let expired = intent.override_.is_some_and(|terms| terms.has_expired(now.wall.as_millisecond() as u64));
    let is_ours = view.unit.own_override().and_then(|found| found.proposal.as_ref()) == Some(&intent.proposal);
    expired || (is_ours && (!HostOp::from(intent).stops() || view.unit.state.is_down()))
}

/// Whether the report shows the run that the executor has proven, and shows it as verified.
fn shows_run(view: &DaemonView, intent: &Intent, record: &TransitionRecord) -> bool {
    // A change need not close every conformance finding.
    let is_tolerated = |reason: &Reason| HostOp::from(intent).writes_drop_in() && reason.is_conformance_finding();
    let generation = view.unit.generations.as_ref().map(|generations| generations.current);
    // A socket-activated service may have exited again since.
    let is_idle = view.run.process().is_none() && view.unit.state.is_down();
    view.unverified.iter().all(is_tolerated)
        && intent.change.as_ref().is_none_or(|change| generation == Some(change.to))
        && record.run.as_ref().is_some_and(|run| view.run == *run || is_idle)
}

/// Whether the action has reached the kubelet or the container runtime, and the kubelet has not renewed its Lease since
/// the soak began.
///
/// The Node's condition cannot tell, because a Node stays Ready for most of a minute after its kubelet has lost the
/// cluster. Both times that are compared here are by the node's clock.
fn awaits_kubelet(intent: &Intent, record: &TransitionRecord, renewed: Option<&Timestamp>) -> bool {
    let soak_began = record.time.0 - Duration::from_millis(intent.soak_millis);
    HostOp::from(intent).asks_init()
        && intent.affected.iter().chain([&intent.unit]).any(|unit| known_units::is_node_critical(unit))
        && renewed.is_none_or(|renewed| *renewed < soak_began)
}

/// Whether the intent's outcome should have arrived, and been confirmed, by now.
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
/// `ExecutorSilent`.
pub(super) fn withdraw(node: &str, stored: &Transition, mut cause: Cause, now: Now) -> Option<Effect> {
    if !stored.is_live() {
        return None;
    }
    if stored.record().is_some_and(|record| record.step.is_in_progress()) {
        if stored.spec.intent.as_ref().is_some_and(|intent| !is_overdue(intent, now)) {
            return None;
        }
        cause = ExecutorSilent.because("the executor began, and has reported no outcome; see its log and the daemon");
    }
    Some(Effect::Transition {
        node: node.into(),
        node_uid: stored.node_uid.clone()?,
        version: Some(stored.version.clone()),
        spec: NodeTransitionSpec { stage: Stage::Withdrawn, withdrawal: Some(cause), ..stored.spec.clone() }.into(),
    })
}

/// Returns the write that gives a node its intent.
pub(super) fn write_intent(
    proposal: &str,
    scheduled: &ScheduledTransition,
    stored: Option<&Transition>,
    stage: Stage,
    intent: Intent,
) -> Option<Effect> {
    let spec = NodeTransitionSpec {
        id: id(proposal, scheduled),
        serial: scheduled.serial,
        stage,
        intent: Some(intent),
        withdrawal: None,
    };
    write(scheduled, stored, spec)
}

/// Returns the write that ends a transition whose intent has not been written.
pub(super) fn write_withdrawal(
    proposal: &str,
    scheduled: &ScheduledTransition,
    stored: Option<&Transition>,
    cause: Cause,
) -> Option<Effect> {
    let spec = NodeTransitionSpec {
        id: id(proposal, scheduled),
        serial: scheduled.serial,
        stage: Stage::Withdrawn,
        intent: None,
        withdrawal: Some(cause),
    };
    write(scheduled, stored, spec)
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
