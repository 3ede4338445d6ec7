//! Decides whether the reporter's evidence proves a transition.
//!
//! A job that fails can fail a transition, but a job that succeeds proves nothing.
//!
//! | Operation | What must hold |
//! |---|---|
//! | Restart | A run that began after the intent was journaled is verified. |
//! | Change | As for Restart, with the generation's drop-in on disk. An undo need not fix what was wrong before. |
//! | Start | Any run is verified. |
//! | Reload | The run from before is verified. |
//! | Stop | The unit is down, and the reporter relays the override. |
//! | JournalOnly | The reporter relays what the journal says. |
//! | Provision | The registry is verified, and its directories exist. |
//! | Reboot | The kernel has another boot id. The operator checks all the rest. |
//!
//! The condition must hold for the whole soak, within one session of the observer link, and with probes and signed
//! health from after init had finished. An Unknown verdict or a new session starts the soak again. A Failed verdict
//! during the soak, or another run of the daemon, fails the transition.

use std::{collections::BTreeMap, time::Duration};

use nodevouch_api::{Cause, Check, Reason, TransitionReason::*, UnitState, Verdict};
use nodevouch_model::{
    Clocks, Moment,
    action::{HostOp, JournalOp},
    change::catalog,
    facts::Boot,
    journal::{InFlight, JournalEvent},
    observer::{DeclarationResult, Snapshot, UnitSnapshot},
    timeouts::{soak, timeout},
};

use crate::session::Observed;

/// The precision of a process's start time.
const START_TIME_PRECISION: Duration = Duration::from_millis(20);
/// How long to wait for a supervisor to start its child, or for a job from before a crash to show in a snapshot.
const SETTLE_TIME: Duration = Duration::from_secs(3);
/// How long to wait for a shutdown to show, if the executor may have been stopped before it could ask for one.
const SHUTDOWN_DELAY: Duration = Duration::from_secs(15);

/// The result of checking one snapshot against the postcondition.
#[derive(Debug, PartialEq)]
pub enum Progress {
    /// Not decided yet. The message says what is awaited.
    Wait(String),
    /// Append this event to the journal, and check again.
    Append(JournalEvent),
    Proven,
    Failed(Cause),
}

/// Follows one transition, or its undo, from snapshot to snapshot until it is proven or has failed.
#[derive(Debug)]
pub struct Postcondition {
    /// When the checking began. For an undo, it moves forward while there is no evidence.
    checking_since: Moment,
    soak: Option<Soak>,
    /// The run of each dependent that came back with the unit, as of the last snapshot of the soak.
    dependent_runs: BTreeMap<String, String>,
}

/// A soak in progress.
#[derive(Debug)]
struct Soak {
    /// The session of the observer link in which the soak began.
    session: u64,
    began: Moment,
}

impl Postcondition {
    pub fn new(now: Moment) -> Self {
        Self { checking_since: now, soak: None, dependent_runs: BTreeMap::new() }
    }

    /// Checks the transition against the latest snapshot. `observed` is `None` if the reporter has not sent one.
    pub fn check(&mut self, in_flight: &InFlight, observed: Option<&Observed>, clocks: Clocks) -> Progress {
        let undoing = in_flight.undo.is_some();
        // After a crash in the middle of a change, a new run would not show whether it has the new settings.
        if in_flight.intent.change.is_some() && in_flight.acted.is_none() {
            return Progress::Failed(Interrupted.because("the executor was stopped in the middle of it"));
        }
        // An undo need not bring up a daemon that was down before the change.
        if undoing && in_flight.was_down() {
            return Progress::Proven;
        }
        let live = observed.and_then(|observed| Some((observed.session(), observed.at(clocks.now)?)));
        let reboots = HostOp::from(&in_flight.intent) == HostOp::Reboot;
        let progress = match live {
            Some((_, evidence)) if reboots => self.check_reboot(in_flight, evidence),
            Some((session, evidence)) => self.check_evidence(in_flight, session, evidence, clocks),
            None => Progress::Wait("the executor has no live evidence from the reporter".into()),
        };
        // Time without evidence does not count against an undo.
        if undoing && live.is_none_or(|(_, evidence)| evidence.unit_snapshot.is_none()) {
            self.checking_since = clocks.now;
        }
        match progress {
            Progress::Wait(what) if clocks.now > self.deadline(in_flight) => {
                let timeout = timeout(&in_flight.intent, undoing);
                Progress::Failed(NotProven.because(format!("it was not proven in {timeout:?}: {what}")))
            }
            progress => progress,
        }
    }

    /// When to stop waiting. A soak that has begun may run past the timeout.
    fn deadline(&self, in_flight: &InFlight) -> Moment {
        let undoing = in_flight.undo.is_some();
        let timeout = timeout(&in_flight.intent, undoing);
        let time_to_soak = soak(&in_flight.intent, undoing) + SETTLE_TIME;
        let may_span_boots = undoing || HostOp::from(&in_flight.intent) == HostOp::Reboot;
        let start = if may_span_boots { self.checking_since } else { in_flight.began };
        let deadline = if self.soak.is_some() { start + timeout + time_to_soak } else { start + timeout };
        // After a reboot, `began` is on the clock of another boot, and may lie far in the future.
        deadline.min(self.checking_since + timeout + time_to_soak)
    }

    /// Waits for the next boot. Whatever has become of the first request, there is never a second.
    fn check_reboot(&self, in_flight: &InFlight, evidence: &Snapshot) -> Progress {
        let Some(node) = evidence.unit_snapshot.as_ref().filter(|_| !evidence.boot_id.is_empty()) else {
            return Progress::Wait("the reporter cannot tell which boot this is".into());
        };
        if Boot::kernel_id(&evidence.boot_id) != Boot::kernel_id(&in_flight.boot_id) {
            return Progress::Proven;
        }
        if node.busy {
            return Progress::Wait("the node is shutting down".into());
        }
        if in_flight.acted.is_none() && evidence.taken > self.checking_since + SHUTDOWN_DELAY {
            let message =
                "the executor restarted as it asked for the reboot, and the node has not rebooted; run nodevouch retry";
            return Progress::Failed(Interrupted.because(message));
        }
        Progress::Wait("the node has not begun to shut down".into())
    }

    /// Checks a live snapshot, and starts, continues or abandons the soak.
    fn check_evidence(&mut self, in_flight: &InFlight, session: u64, evidence: &Snapshot, clocks: Clocks) -> Progress {
        let undoing = in_flight.undo.is_some();
        let rebooted = !evidence.boot_id.is_empty() && evidence.boot_id != in_flight.boot_id;
        if rebooted && !undoing {
            return Progress::Failed(Interrupted.because("the node has rebooted in the middle of it"));
        }
        if rebooted && let Some(snapshot) = &evidence.unit_snapshot {
            // The boot has started the daemon from the files that the undo restored.
            let unverified = snapshot
                .verdicts
                .iter()
                .find(|result| verdict(in_flight, snapshot, result.reason) != Verdict::Verified);
            return unverified.map_or(Progress::Proven, |result| Progress::Wait(result.to_string()));
        }
        // The soak is put back below only if the condition still holds.
        let soak_began = self.soak.take().filter(|soak| soak.session == session).map(|soak| soak.began);
        let Some(snapshot) = &evidence.unit_snapshot else {
            return Progress::Wait("the reporter cannot see the daemon".into());
        };
        let began = match self.holds_since(in_flight, snapshot, soak_began, Clocks { now: evidence.taken, ..clocks }) {
            Ok(began) => began,
            Err(progress) => return progress,
        };
        self.soak = Some(Soak { session, began });
        if evidence.taken.since(began) >= soak(&in_flight.intent, undoing) {
            Progress::Proven
        } else {
            Progress::Wait("it holds, and is soaking".into())
        }
    }

    /// Returns since when the operation's condition has held. `Err` is the result to give if there is nothing to soak.
    ///
    /// `soak_began` is `Some` if the condition held in the previous snapshot too.
    fn holds_since(
        &mut self,
        in_flight: &InFlight,
        snapshot: &UnitSnapshot,
        soak_began: Option<Moment>,
        clocks: Clocks,
    ) -> Result<Moment, Progress> {
        let intent = &in_flight.intent;
        let unit = &snapshot.unit;
        let now = clocks.now;
        let await_relay =
            |relayed: bool| (!relayed).then(|| "the reporter does not relay what the journal has".to_owned());
        let has_our_override =
            unit.own_override().is_some_and(|found| found.proposal.as_ref() == Some(&intent.proposal));
        // What is still awaited, or `None` if the condition holds.
        let awaited = match HostOp::from(intent) {
            HostOp::Provision => awaited_by_provision(snapshot),
            HostOp::Reboot => Some("the node has not rebooted".into()),
            HostOp::JournalOnly(JournalOp::Unblock) => await_relay(unit.blocked_by.is_none() && !unit.journal_damaged),
            HostOp::JournalOnly(JournalOp::LiftOverride) => await_relay(unit.own_override().is_none()),
            // An override that expires during its soak has held for as long as was asked.
            HostOp::Stop | HostOp::JournalOnly(JournalOp::SetOverride)
                if soak_began.is_some() && intent.override_.is_some_and(|terms| terms.has_expired(clocks.wall)) =>
            {
                return Err(Progress::Proven);
            }
            HostOp::Stop if !unit.state.is_down() => {
                Some(format!("{} is {}; a socket, a timer or another unit may start it", unit.name, unit.state))
            }
            HostOp::Stop | HostOp::JournalOnly(JournalOp::SetOverride) => await_relay(has_our_override),
            HostOp::Start | HostOp::Restart | HostOp::Reload | HostOp::Change(_) => {
                return self.running_since(in_flight, snapshot, soak_began, now);
            }
        };
        let settled = !snapshot.busy && now > self.checking_since + SETTLE_TIME;
        // Without `acted`, the executor crashed before it could journal the end of the job.
        match (awaited, in_flight.acted) {
            (None, Some(_)) => Ok(soak_began.unwrap_or(now)),
            (None, None) => Err(Progress::Append(JournalEvent::Acted(now))),
            (Some(what), _) if soak_began.is_some() => {
                Err(Progress::Failed(NotProven.because(format!("during the soak, {what}"))))
            }
            (Some(what), None) if settled => Err(Progress::Failed(
                Interrupted.because(format!("the executor was stopped, and does not act again: {what}")),
            )),
            (Some(what), _) => Err(Progress::Wait(what)),
        }
    }

    /// Does the work of [`Self::holds_since`] for the operations that leave the daemon running.
    fn running_since(
        &mut self,
        in_flight: &InFlight,
        snapshot: &UnitSnapshot,
        soak_began: Option<Moment>,
        now: Moment,
    ) -> Result<Moment, Progress> {
        let name = &snapshot.unit.name;
        let (Some(acted), Some(first_run)) = (in_flight.acted, &in_flight.first_run) else {
            return Err(self.await_first_run(in_flight, snapshot, now));
        };
        let verdict = |result: &DeclarationResult| verdict(in_flight, snapshot, result.reason);
        let Some(worst) = snapshot.verdicts.iter().min_by_key(|result| verdict(result)) else {
            return Err(Progress::Wait("the reporter has no verdict".into()));
        };
        let identity = &snapshot.verdicts[0];
        // A socket-activated service may exit when it is idle.
        let is_idle = snapshot.run.process().is_none() && verdict(identity) == Verdict::Verified;
        if snapshot.run != *first_run && !is_idle {
            return Err(Progress::Failed(
                DiedAgain.because(format!("{name} came up, and did not stay up; see its log")),
            ));
        }
        if verdict(worst) == Verdict::Failed && soak_began.is_some() {
            return Err(Progress::Failed(NotProven.because(format!("during the soak, {worst}"))));
        }
        if verdict(worst) != Verdict::Verified {
            return Err(Progress::Wait(worst.to_string()));
        }
        if let Some(what) = awaited_by_verified_run(in_flight, snapshot, acted) {
            return Err(Progress::Wait(what));
        }
        let mut dependent_runs = snapshot.running_dependents.clone();
        dependent_runs.retain(|dependent, _| in_flight.dependents.contains(dependent));
        let dependents_are_steady = dependent_runs == self.dependent_runs;
        self.dependent_runs = dependent_runs;
        // The soak starts again if a verdict got worse, or a dependent was restarted, between two snapshots.
        Ok(soak_began.filter(|began| snapshot.worsened < *began && dependents_are_steady).unwrap_or(now))
    }

    /// Waits for the run that the action has started, and has it journaled.
    ///
    /// Without [`InFlight::acted`], the executor has crashed, and the snapshot must show whether the job was done.
    fn await_first_run(&self, in_flight: &InFlight, snapshot: &UnitSnapshot, now: Moment) -> Progress {
        let name = &snapshot.unit.name;
        let state = snapshot.unit.state;
        let host_op = HostOp::from(&in_flight.intent);
        let identity = snapshot.verdicts.first();
        // A oneshot that has finished, or a service that waits on its socket, is verified while it is stopped.
        let is_verified =
            identity.is_some_and(|identity| verdict(in_flight, snapshot, identity.reason) == Verdict::Verified);
        let is_up = !snapshot.busy && (state == UnitState::Running || (state == UnitState::Stopped && is_verified));
        let is_new = match snapshot.started {
            Some(started) => {
                snapshot.run.process() != in_flight.before.process()
                    && started + START_TIME_PRECISION >= in_flight.began
            }
            None => snapshot.run.invocation_id != in_flight.before.invocation_id,
        };
        let has_its_run = is_up && (is_new || host_op == HostOp::Start);
        let respawned =
            state == UnitState::Respawning || (snapshot.restarts > 0 && snapshot.restarts != in_flight.restarts_before);
        let settled = !snapshot.busy && now > in_flight.acted.unwrap_or(self.checking_since) + SETTLE_TIME;
        match (host_op, in_flight.acted) {
            (HostOp::Reload, None) => Progress::Failed(
                Interrupted.because("the executor was stopped, and cannot tell whether the reload was done"),
            ),
            (HostOp::Reload, Some(_)) => Progress::Append(JournalEvent::Seen(in_flight.before.clone())),
            (_, Some(_)) if respawned => {
                Progress::Failed(DiedAgain.because(format!("{name} died as it started; see its log")))
            }
            (_, None) if has_its_run => Progress::Append(JournalEvent::Acted(now)),
            (_, Some(_)) if has_its_run => Progress::Append(JournalEvent::Seen(snapshot.run.clone())),
            (_, None) if settled => Progress::Failed(Interrupted.because(format!(
                "the executor was stopped, and {name} has no new run; it is {state}, and is not acted on again"
            ))),
            (_, Some(_)) if settled && !is_up => {
                Progress::Failed(DiedAgain.because(format!("{name} is {state}; see its log")))
            }
            _ => Progress::Wait(format!("{name} has no new run")),
        }
    }
}

/// Says what a provisioned registry still lacks. `None` if it is verified and complete.
fn awaited_by_provision(snapshot: &UnitSnapshot) -> Option<String> {
    if let Some(unverified) = snapshot.verdicts.iter().find(|result| result.reason.verdict() != Verdict::Verified) {
        return Some(unverified.to_string());
    }
    let is_complete = snapshot.site.as_ref().is_some_and(|site| site.complete);
    (!is_complete).then(|| "a directory or a fragment is missing".into())
}

/// Says what a run whose verdicts all pass still lacks. `None` if it may soak. `acted` is when init finished the job.
fn awaited_by_verified_run(in_flight: &InFlight, snapshot: &UnitSnapshot, acted: Moment) -> Option<String> {
    // An undo need not make a daemon send health that sent none before the change.
    let was_silent = in_flight.undo.is_some() && in_flight.faults_before.contains(&Reason::HealthSilent);
    if snapshot.health_observed_at.is_some_and(|last_statement| last_statement <= acted) && !was_silent {
        return Some("it has sent no health since".into());
    }
    let was_failing = in_flight.undo.is_some()
        && in_flight.faults_before.iter().any(|reason| Check::Probes.traits().reasons.contains(reason));
    if snapshot.probed_at.is_some_and(|last_success| last_success <= acted) && !was_failing {
        return Some("it has not passed its probes since".into());
    }
    let drop_in_differs = snapshot.unit.generations.as_ref().is_none_or(|generations| generations.edited);
    // The reporter compares the drop-in with the journal on disk, which may lag behind an undo if the disk has failed.
    if in_flight.intent.change.is_some() && in_flight.undo.is_none() && drop_in_differs {
        return Some("the reporter does not find the drop-in that the journal has".into());
    }
    if HostOp::from(&in_flight.intent) == HostOp::Reload {
        return None;
    }
    let missing =
        in_flight.dependents.iter().find(|dependent| !snapshot.running_dependents.contains_key(*dependent))?;
    Some(format!("{missing} has not come back with it"))
}

/// Returns the verdict that `reason` counts as in this transition. A start or a reload is excused what only a restart
/// cures. Otherwise only a change and its undo are excused any reason.
///
/// A change need not close every conformance finding, and an administrator may have approved one that opens some. But a
/// directive that the change sets to a conforming value must conform. An undo is excused every conformance finding, and
/// every reason that the daemon had before the change.
fn verdict(in_flight: &InFlight, snapshot: &UnitSnapshot, reason: Reason) -> Verdict {
    if HostOp::from(&in_flight.intent).leaves_stale(reason, &snapshot.unit) {
        return Verdict::Verified;
    }
    let Some(change) = &in_flight.intent.change else { return reason.verdict() };
    let undoing = in_flight.undo.is_some();
    let was_meant_to_conform =
        |directive: &str| change.settings.0.get(directive).is_some_and(|value| catalog::is_strong(directive, value));
    let has_taken_effect = !snapshot.findings.iter().any(|finding| was_meant_to_conform(&finding.to_string()));
    let is_excused = if reason.is_conformance_finding() {
        snapshot.verified_ignoring_conformance && (undoing || has_taken_effect)
    } else {
        undoing && in_flight.faults_before.contains(&reason)
    };
    if is_excused { Verdict::Verified } else { reason.verdict() }
}
