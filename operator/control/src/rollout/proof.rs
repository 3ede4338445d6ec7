//! The operator's own checks of a transition in which the executor has succeeded. All of these must hold:
//!
//! 1. A new pod starts on the node, if the action has reached the kubelet, the runtime or the node's networking.
//! 2. The pods that were steadily Ready before the action, and still exist, are Ready again.
//! 3. The node's report shows the same result as the executor's record. After a reboot, it shows for a whole soak what
//!    `reboot` asks of it.
//!
//! With several daemons, the pods are checked only after the node's last action, while those daemons soak together.
//!
//! The Node's Ready condition cannot stand in for the first, because it stays True for most of a minute after the
//! kubelet has lost its runtime or the cluster.

use std::time::Duration;

use jiff::Timestamp;
use nodevouch_api::{
    Cause, Intent, NodeChecks, Reason, TransitionProposalSpec as Spec, TransitionReason::*, TransitionRecord, UnitName,
};
use nodevouch_model::{
    Moment,
    action::{HostOp, JournalOp},
    known_units, timeouts,
};

use super::{
    Canary, DaemonView, Effect, Nodes, Now, PodFacts, PodPhase, Seen, Transition,
    pods::MOST_UPTIME,
    running::{Progress, RunningTransition, name_pods},
    soak::{self, Sample, Soak},
};

/// The checks get at least this long, however short the proposal's timeout is.
const LEAST_TIMEOUT: Duration = Duration::from_secs(30);
/// The longest wait for a probe to fail.
const LONGEST_PROBE_TIME: Duration = Duration::from_secs(300);
/// How long a kubelet may take to report that a probe has failed.
const STATUS_DELAY: Duration = Duration::from_secs(3);
/// A canary pod that has failed is replaced once it is this old.
const CANARY_RETRY: Duration = Duration::from_secs(10);

/// Returns what to check of the node's pods after the action, given those just before it.
///
/// `last_transition` is when the node's previous transition ended. `owed` is from [`owed_pods`].
pub(super) fn plan(
    pods: &[PodFacts],
    owed: &[String],
    reboots: bool,
    last_transition: Option<Timestamp>,
    now: Now,
) -> NodeChecks {
    let ready = pods.iter().filter(|pod| pod.is_steadily_ready(last_transition, now.wall) || pod.is_among(owed));
    let ready: Vec<_> = ready.take(NodeChecks::MAX_PODS).collect();
    let probe_time = match ready.iter().map(|pod| pod.probe_time).max() {
        Some(Duration::ZERO) | None => Duration::ZERO,
        Some(slowest) => (slowest + STATUS_DELAY).min(LONGEST_PROBE_TIME),
    };
    // A reboot may replace a DaemonSet's pod, and the new one must then be Ready in its place.
    let uid = |pod: &&PodFacts| pod.daemon_set.as_ref().filter(|_| reboots).unwrap_or(&pod.id.uid).clone();
    NodeChecks {
        ready_pods: ready.iter().map(uid).collect(),
        probe_seconds: probe_time.as_secs() as u32,
        ..Default::default()
    }
}

/// Returns the UIDs of the pods that the node's last transition had to bring back. Empty unless that transition is
/// unproven, and was for `daemon` or another of the proposal's daemons.
///
/// The next transition must bring these pods back too, or a retry would be proven with the same pods broken.
pub(super) fn owed_pods<'a>(last: Option<&'a Transition>, spec: &Spec, daemon: &str) -> &'a [String] {
    let is_related = |intent: &Intent| spec.daemon_names().chain([daemon]).any(|name| intent.daemon == name);
    let of_daemon = last.filter(|last| last.spec.intent.as_ref().is_some_and(is_related));
    of_daemon.and_then(|last| last.spec.checks.as_ref()).map_or(&[], |checks| &checks.ready_pods)
}

/// What the executor has left in the NodeTransition, and the node's canary pod.
pub(super) struct ExecutorSuccess<'a> {
    pub(super) intent: &'a Intent,
    pub(super) record: &'a TransitionRecord,
    pub(super) checks: Option<&'a NodeChecks>,
    pub(super) canary: Option<&'a Canary>,
}

/// Makes the checks. If several still fail at the timeout, the first gives the reason.
pub(super) fn advance(
    running: &RunningTransition,
    success: &ExecutorSuccess,
    nodes: &impl Nodes,
    effects: &mut Vec<Effect>,
) -> Progress<()> {
    let ExecutorSuccess { intent, record, .. } = *success;
    let now = running.now;
    // An intent that release 0.1.0 has written has no checks.
    let is_critical =
        [&intent.unit].into_iter().chain(&intent.affected).any(|unit| known_units::is_node_critical(unit));
    let no_checks = NodeChecks { start_pod: is_critical && HostOp::from(intent).disturbs_unit(), ..Default::default() };
    let checks = success.checks.unwrap_or(&no_checks);
    let succeeded_at = running.memory.succeeded_at.unwrap_or(now.moment);
    // The probes have been running throughout the executor's soak too.
    let probe_time = Duration::from_secs(checks.probe_seconds.into()).saturating_sub(timeouts::soak(intent, false));
    let canary = if checks.start_pod { check_canary(running, success.canary, effects) } else { Ok(()) };
    if checks.reboot.is_some() {
        let due = succeeded_at + probe_time.max(running.spec.rollout.soak());
        return check_soak_and_pods(running, checks, canary, due, effects);
    }
    let confirmation = if is_confirmed(running.node, intent, record, nodes, now) {
        Ok(())
    } else {
        Err(Unconfirmed
            .because("the node's report does not confirm the executor's success; see the declaration's status"))
    };
    if checks.together {
        let taken_along =
            match soak::sample_units(running.spec, &intent.affected.iter().cloned().collect(), nodes, running.node) {
                Sample::Verified(_) => Ok(()),
                // These units may still be starting.
                Sample::NotYet(cause) | Sample::Failed(cause) => Err(cause),
            };
        return conclude(running, canary.and(confirmation).and(taken_along), succeeded_at);
    }
    let pods_due = succeeded_at + probe_time;
    // Do not time out until a list of the pods has arrived.
    let Some(pods) = check_pods(running, checks, pods_due, effects) else {
        return Progress::Waiting(canary.err().map(|cause| cause.message));
    };
    match conclude(running, canary.and(pods).and(confirmation), pods_due) {
        Progress::Failed(Cause { reason, message }) if intent.change.is_some() => {
            Progress::Failed(reason.because(format!("{message}; the change is still in effect, so propose Rollback")))
        }
        progress => progress,
    }
}

/// Makes the checks of the daemons that have been done on the node together.
pub(super) fn advance_together(
    running: &RunningTransition,
    checks: &NodeChecks,
    effects: &mut Vec<Effect>,
) -> Progress<()> {
    let due = running.memory.began + Duration::from_secs(checks.probe_seconds.into()).max(running.spec.rollout.soak());
    check_soak_and_pods(running, checks, Ok(()), due, effects)
}

fn check_soak_and_pods(
    running: &RunningTransition,
    checks: &NodeChecks,
    canary: Result<(), Cause>,
    due: Moment,
    effects: &mut Vec<Effect>,
) -> Progress<()> {
    let soak = match &running.memory.soak {
        None => return Progress::Waiting(None),
        Some(Soak::Failed(cause)) => return Progress::Failed(cause.clone()),
        Some(soak) => soak.check(running.spec.rollout.soak(), running.now.moment),
    };
    match check_pods(running, checks, due, effects) {
        Some(pods) => conclude(running, soak.and(canary).and(pods), due),
        None => Progress::Waiting(soak.and(canary).err().map(|cause| cause.message)),
    }
}

/// Fails the transition if a check still fails once the timeout has passed since `due`.
fn conclude(running: &RunningTransition, checked: Result<(), Cause>, due: Moment) -> Progress<()> {
    let Err(cause) = checked else { return Progress::Done(()) };
    // A short timeout must not fail a healthy pod that has yet to reach the uptime that is asked of it.
    let uptime = if running.memory.has_seen_restarted_pod { MOST_UPTIME } else { Duration::ZERO };
    if running.now.is_past(due + running.spec.timeout().max(LEAST_TIMEOUT + uptime)) {
        return Progress::Failed(cause);
    }
    Progress::Waiting(Some(cause).filter(|cause| cause.reason != Unconfirmed).map(|cause| cause.message))
}

fn check_canary(running: &RunningTransition, canary: Option<&Canary>, effects: &mut Vec<Effect>) -> Result<(), Cause> {
    let transition = running.id.clone();
    let state = match canary {
        Some(Canary::Started) => return Ok(()),
        Some(Canary::Pending(state)) => state,
        Some(Canary::Failed { message, created }) => {
            if running.now.wall > *created + CANARY_RETRY {
                effects.push(Effect::DeleteCanary { transition });
            }
            message
        }
        None => {
            effects.push(Effect::CreateCanary { transition, node: running.node.into() });
            running.memory.canary_failure.as_deref().unwrap_or("it is being created")
        }
    };
    Err(NodeCannotStartPods.because(format!("a new pod has not started: {state}")))
}

/// A pod passes once it has been listed as Ready at `due` or later. A restarted pod must also stay up.
/// `None` until there is a recent list, or an error.
fn check_pods(
    running: &RunningTransition,
    checks: &NodeChecks,
    due: Moment,
    effects: &mut Vec<Effect>,
) -> Option<Result<(), Cause>> {
    if checks.ready_pods.is_empty() {
        return Some(Ok(()));
    }
    let memory = running.memory;
    let is_back =
        |pod: &PodFacts| memory.was_ready(pod, due) && (!pod.must_stay_up() || pod.has_stayed_up(running.now.wall));
    let regressed = |pods: &'_ [PodFacts]| -> Option<String> {
        let expected = pods.iter().filter(|pod| pod.is_among(&checks.ready_pods));
        let staying =
            expected.filter(|pod| !pod.deleting && pod.phase != PodPhase::Succeeded && !pod.has_ended_by_itself);
        // The kubelet's graceful node shutdown leaves pods Failed. Only a DaemonSet's come back on this node.
        let was_shut_down =
            |pod: &PodFacts| checks.reboot.is_some() && pod.phase == PodPhase::Failed && pod.daemon_set.is_none();
        let unready: Vec<_> = staying.filter(|pod| !is_back(pod) && !was_shut_down(pod)).collect();
        (!unready.is_empty()).then(|| name_pods(&unready))
    };
    match running.pods(due, effects).map(regressed) {
        Some(None) => Some(Ok(())),
        Some(Some(pods)) => {
            Some(Err(PodsRegressed.because(format!("Ready before the action, and now unready or crashing: {pods}"))))
        }
        None => memory.list_error().map(|error| Err(Unconfirmed.because(error))),
    }
}

/// Whether the node's report shows the same result as the executor's record.
fn is_confirmed(node: &str, intent: &Intent, record: &TransitionRecord, nodes: &impl Nodes, now: Now) -> bool {
    let host_op = HostOp::from(intent);
    // An instance that is neither enabled nor running is no longer reported once its override is lifted.
    let may_be_gone =
        host_op == HostOp::JournalOnly(JournalOp::LiftOverride) && UnitName::template_of(&intent.unit).is_some();
    let shows = |test: &dyn Fn(&DaemonView) -> bool| match nodes.view_daemon(node, &intent.daemon) {
        Seen::Visible(view) => view.of_unit(&intent.unit).map_or(may_be_gone, test),
        Seen::NotSelected => may_be_gone,
        Seen::NoEvidence => false,
    };
    match host_op {
        // The soak of the whole node confirms a reboot.
        HostOp::Reboot => false,
        HostOp::Provision => matches!(nodes.view_registry(node, &intent.daemon), Seen::Visible(true)),
        HostOp::JournalOnly(JournalOp::Unblock) => {
            shows(&|view| view.unit.blocked_by.is_none() && !view.unit.journal_damaged)
        }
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
    let host_op = HostOp::from(intent);
    // A change need not close every conformance finding.
    let is_tolerated = |reason: &Reason| {
        (host_op.writes_drop_in() && reason.is_conformance_finding()) || host_op.leaves_stale(*reason, view.unit)
    };
    let generation = view.unit.generations.as_ref().map(|generations| generations.current);
    // A socket-activated service may have exited again since.
    let is_idle = view.run.process().is_none() && view.unit.state.is_down();
    view.unverified.iter().all(is_tolerated)
        && intent.change.as_ref().is_none_or(|change| generation == Some(change.to))
        && record.run.as_ref().is_some_and(|run| view.run == *run || is_idle)
}
