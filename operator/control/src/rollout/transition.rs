//! One node's turn, as its NodeTransition shows it.

use std::time::Duration;

use jiff::Timestamp;
use nodevouch_api::{
    Cause, Intent, NodeTransitionSpec, Reason, Refused, ScheduledTransition, Stage, Step, TransitionReason::*,
    TransitionRecord,
};
use nodevouch_model::{
    action::{HostOp, JournalOp},
    known_units, timeouts,
};

use super::{DaemonView, Effect, Nodes, Now, Rollouts, Seen, Transition};

/// How long an executor has to take an intent up, unless the proposal's timeout is shorter.
pub(super) const ACCEPTANCE: Duration = Duration::from_secs(120);
/// For an outcome to arrive, and the reporter's word with it.
const GRACE: Duration = Duration::from_secs(30);

pub(super) enum TransitionState {
    /// It can still be taken back.
    Open,
    UnderWay,
    /// It is proven but for a sign of life from the kubelet.
    AwaitingKubelet,
    Succeeded,
    /// Nothing was done, and the node may have another turn.
    Untouched,
    Failed(Cause),
}

pub(super) fn id(proposal: &str, turn: &ScheduledTransition) -> String {
    format!("{proposal}-{}", turn.serial)
}

pub(super) fn standing(turn: &ScheduledTransition, world: &Rollouts, nodes: &impl Nodes, now: Now) -> TransitionState {
    if nodes.node(&turn.node).is_none_or(|facts| facts.uid != turn.node_uid) {
        return TransitionState::Failed(NodeVanished.because("the Node was deleted in the middle of its turn"));
    }
    let Some(transition) = world.transitions.get(&turn.node).filter(|transition| transition.spec.serial >= turn.serial)
    else {
        return TransitionState::Open;
    };
    let untouched = |cause: &Cause| match cause.reason.traits().node {
        Refused::TryAgain => TransitionState::Untouched,
        Refused::Failed | Refused::Blocked => TransitionState::Failed(cause.clone()),
    };
    match (&transition.spec, transition.record()) {
        (spec, _) if spec.serial > turn.serial => TransitionState::Failed(
            NotProven.because("its outcome was replaced before it was read; see nodevouch history"),
        ),
        (NodeTransitionSpec { withdrawal: Some(cause), .. }, _) => untouched(cause),
        (_, Some(TransitionRecord { step: Step::Refused, cause, .. })) => untouched(cause),
        (_, Some(TransitionRecord { step: Step::Failed, cause, .. })) => TransitionState::Failed(cause.clone()),
        (
            NodeTransitionSpec { intent: Some(intent), .. },
            Some(record @ TransitionRecord { step: Step::Succeeded, .. }),
        ) => {
            let (waits, silent) = match is_confirmed(&turn.node, intent, record, nodes, now) {
                false => (TransitionState::UnderWay, "the node's report does not; see the declaration's status"),
                true if kubelet_has_spoken(intent, record, world.heartbeats.get(&turn.node)) => {
                    return TransitionState::Succeeded;
                }
                true => (TransitionState::AwaitingKubelet, "the kubelet has not renewed its Lease since; see its log"),
            };
            let unconfirmed =
                || TransitionState::Failed(Unconfirmed.because(format!("the executor saw it proven, and {silent}")));
            if is_overdue(intent, now) { unconfirmed() } else { waits }
        }
        (_, Some(TransitionRecord { step: Step::Succeeded, .. })) => {
            TransitionState::Failed(Unconfirmed.because("its intent cannot be read"))
        }
        (_, Some(record)) if record.step.is_in_progress() => TransitionState::UnderWay,
        _ => TransitionState::Open,
    }
}

/// Who acts does not vouch: the reporter must tell the operator the same.
fn is_confirmed(node: &str, intent: &Intent, record: &TransitionRecord, nodes: &impl Nodes, now: Now) -> bool {
    let host_op = HostOp::from(intent);
    let holds = |test: &dyn Fn(&DaemonView) -> bool| matches!(nodes.see(node, &intent.daemon), Seen::Visible(view) if test(&view));
    match host_op {
        HostOp::Provision => matches!(nodes.see_registry(node, &intent.daemon), Seen::Visible(true)),
        HostOp::JournalOnly(JournalOp::Unblock) => holds(&|view| view.unit.blocked_by.is_none()),
        HostOp::JournalOnly(JournalOp::LiftOverride) => holds(&|view| view.unit.own_override().is_none()),
        HostOp::Stop | HostOp::JournalOnly(JournalOp::SetOverride) => holds(&|view| shows_override(view, intent, now)),
        HostOp::Start | HostOp::Restart | HostOp::Reload | HostOp::Change(_) => {
            holds(&|view| shows_run(view, intent, record))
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
    let generation = view.unit.generations.as_ref().map(|all| all.current);
    // A socket-activated service may have exited again since.
    let is_idle = view.run.process().is_none() && view.unit.state.is_down();
    view.unverified.iter().all(is_tolerated)
        && intent.change.as_ref().is_none_or(|change| generation == Some(change.to))
        && record.run.as_ref().is_some_and(|run| view.run == *run || is_idle)
}

/// A Node stays Ready for most of a minute after its kubelet has lost the cluster. Both times are by the node's clock.
fn kubelet_has_spoken(intent: &Intent, record: &TransitionRecord, renewed: Option<&Timestamp>) -> bool {
    let soak_began = record.time.0 - Duration::from_millis(intent.soak_millis);
    !HostOp::from(intent).asks_init()
        || !intent.affected.iter().chain([&intent.unit]).any(|unit| known_units::is_node_critical(unit))
        || renewed.is_some_and(|renewed| *renewed >= soak_began)
}

fn is_overdue(intent: &Intent, now: Now) -> bool {
    now.is_overdue(intent.expires_at.0, timeouts::longest(intent) + GRACE)
}

/// Takes a live intent back for `cause`. One that is under way is left until its outcome is overdue.
pub(super) fn wind_down(node: &str, transition: &Transition, mut cause: Cause, now: Now) -> Option<Effect> {
    if transition.record().is_some_and(|record| record.step.is_in_progress()) {
        transition.spec.intent.as_ref().is_none_or(|intent| is_overdue(intent, now)).then_some(())?;
        cause = ExecutorSilent.because("the executor began, and has reported no outcome; see its log and the daemon");
    }
    let spec = NodeTransitionSpec { stage: Stage::Withdrawn, withdrawal: Some(cause), ..transition.spec.clone() };
    let (node_uid, version) = (transition.node_uid.clone()?, Some(transition.version.clone()));
    transition.is_live().then(|| Effect::Transition { node: node.into(), node_uid, version, spec: spec.into() })
}

/// Ends a turn that has had no intent yet.
pub(super) fn withdrawal(
    proposal: &str,
    turn: &ScheduledTransition,
    before: Option<&Transition>,
    cause: Cause,
) -> Option<Effect> {
    write(proposal, turn, before, (Stage::Withdrawn, None, Some(cause)))
}

/// Nothing, while the NodeTransition is an earlier Node's or an earlier turn is live.
pub(super) fn write(
    proposal: &str,
    turn: &ScheduledTransition,
    before: Option<&Transition>,
    (stage, intent, withdrawal): (Stage, Option<Intent>, Option<Cause>),
) -> Option<Effect> {
    let ours = |before: &Transition| {
        before.node_uid.as_ref() == Some(&turn.node_uid) && (before.spec.serial == turn.serial || !before.is_live())
    };
    before.is_none_or(ours).then(|| Effect::Transition {
        node: turn.node.clone(),
        node_uid: turn.node_uid.clone(),
        version: before.map(|before| before.version.clone()),
        spec: NodeTransitionSpec { id: id(proposal, turn), serial: turn.serial, stage, intent, withdrawal }.into(),
    })
}
