//! Whether the reporter's evidence proves a transition. An exit code can fail one, and never pass it.
//!
//! | Operation | What must hold |
//! |---|---|
//! | Restart | A run that began after the intent was journaled is verified. |
//! | Change | The same, with the generation's drop-in on disk. An undo need not cure what was wrong before. |
//! | Start | Any run is verified. |
//! | Reload | The run from before is verified. |
//! | Stop | The unit is down, and the reporter relays the override. |
//! | JournalOnly | The reporter relays what the journal says. |
//! | Provision | The registry is verified, and its directories exist. |
//!
//! That must hold for the whole soak, under one session of the link, with health that was observed after init had
//! finished. A doubt starts the soak again. A failure in it, or another run, ends the transition.

use std::{collections::BTreeMap, time::Duration};

use nodevouch_api::{Cause, Reason, TransitionReason::*, UnitState, Verdict};
use nodevouch_model::{
    Clocks, Moment,
    action::{HostOp, JournalOp},
    change::catalog,
    journal::{InFlight, JournalEvent},
    observer::{DeclarationResult, Snapshot, UnitSnapshot},
    timeouts::{soak, timeout},
};

use crate::session::Observed;

/// A process's start is known to a tick.
const TICK: Duration = Duration::from_millis(20);
/// For a supervisor to have its child, or for a job from before a crash to show.
const SHOWS_WITHIN: Duration = Duration::from_secs(3);

#[derive(Debug, PartialEq)]
pub enum Progress {
    /// With what it waits for.
    Wait(String),
    /// Journal this, and look again.
    Note(JournalEvent),
    Proven,
    Failed(Cause),
}

#[derive(Debug)]
pub struct Postcondition {
    since: Moment,
    /// The session that it runs under, and its start.
    soak: Option<(u64, Moment)>,
    /// The runs of the units that came back with it, at the last look of the soak.
    company: BTreeMap<String, String>,
}

impl Postcondition {
    pub fn new(now: Moment) -> Self {
        Self { since: now, soak: None, company: BTreeMap::new() }
    }

    pub fn look(&mut self, open: &InFlight, observed: Option<&Observed>, clocks: Clocks) -> Progress {
        let (intent, undoing, now) = (&open.intent, open.undo.is_some(), clocks.now);
        let (timeout, soak) = (timeout(intent, undoing), soak(intent, undoing));
        let seen = observed.and_then(|observed| Some((observed.session(), observed.at(now)?)));
        let progress = match seen {
            // A new run would not show whether it has the new settings.
            _ if intent.change.is_some() && open.acted.is_none() => {
                return Progress::Failed(Interrupted.because("the executor was stopped in the middle of it"));
            }
            _ if undoing && open.was_down() => return Progress::Proven,
            Some((_, snapshot)) if snapshot.boot_id != open.boot_id && !undoing => {
                return Progress::Failed(Interrupted.because("the node has rebooted in the middle of it"));
            }
            // The boot has started it from the files that were restored.
            Some((_, Snapshot { boot_id, look: Some(look), .. })) if *boot_id != open.boot_id => {
                let wrong = look.verdicts.iter().find(|it| verdict(open, look, it.reason) != Verdict::Verified);
                wrong.map_or(Progress::Proven, |wrong| Progress::Wait(wrong.to_string()))
            }
            Some((session, snapshot)) => {
                let since = self.soak.take().filter(|(of, _)| *of == session).map(|(_, from)| from);
                let held = match &snapshot.look {
                    Some(look) => self.holds(open, look, since, Clocks { now: snapshot.taken, ..clocks }),
                    None => Err(Progress::Wait("the reporter cannot see the daemon".into())),
                };
                held.map_or_else(std::convert::identity, |since| {
                    self.soak = Some((session, since));
                    let soaked = snapshot.taken.since(since) >= soak;
                    if soaked { Progress::Proven } else { Progress::Wait("it holds, and is soaking".into()) }
                })
            }
            None => Progress::Wait("the executor has no live evidence from the reporter".into()),
        };
        // Time without evidence does not count against an undo.
        if undoing && seen.is_none_or(|(_, snapshot)| snapshot.look.is_none()) {
            self.since = now;
        }
        // The clock of another boot says nothing, and then only the reporter can end it.
        let due = if undoing { self.since } else { open.began }
            + timeout
            + if self.soak.is_some() { soak + SHOWS_WITHIN } else { Duration::ZERO };
        match progress {
            Progress::Wait(what) if now > due.min(self.since + timeout + soak + SHOWS_WITHIN) => {
                Progress::Failed(NotProven.because(format!("it was not proven in {timeout:?}: {what}")))
            }
            progress => progress,
        }
    }

    /// Since when the daemon has been running as it should. `soak` is what the last look said.
    fn runs(
        &mut self,
        open: &InFlight,
        look: &UnitSnapshot,
        soak: Option<Moment>,
        now: Moment,
    ) -> Result<Moment, Progress> {
        let name = &look.unit.name;
        let (Some(acted), Some(first)) = (open.acted, &open.first) else { return Err(self.await_run(open, look, now)) };
        let verdict = |judged: &DeclarationResult| verdict(open, look, judged.reason);
        let worst = look.verdicts.iter().min_by_key(|judged| verdict(judged));
        let worst = worst.ok_or_else(|| Progress::Wait("the reporter has no verdict".into()))?;
        // A service that a socket wakes may go back to sleep.
        let asleep = look.run.process().is_none() && verdict(&look.verdicts[0]) == Verdict::Verified;
        if look.run != *first && !asleep {
            return Err(Progress::Failed(
                DiedAgain.because(format!("{name} came up, and did not stay up; see its log")),
            ));
        }
        if verdict(worst) == Verdict::Failed && soak.is_some() {
            return Err(Progress::Failed(NotProven.because(format!("during the soak, {worst}"))));
        }
        let mut dependents = open.dependents.iter().filter(|_| HostOp::from(&open.intent) != HostOp::Reload);
        let edited = open.intent.change.is_some() && look.unit.generations.as_ref().is_none_or(|all| all.edited);
        let was_silent = open.undo.is_some() && open.faults_before.contains(&Reason::HealthSilent);
        let awaited = match dependents.find(|dependent| !look.company.contains_key(*dependent)) {
            _ if verdict(worst) != Verdict::Verified => Some(worst.to_string()),
            _ if look.heard.is_some_and(|heard| heard <= acted) && !was_silent => {
                Some("it has sent no health since".into())
            }
            _ if edited => Some("the reporter does not find the drop-in that the journal has".into()),
            absent => absent.map(|dependent| format!("{dependent} has not come back with it")),
        };
        awaited.map_or(Ok(()), |what| Err(Progress::Wait(what)))?;
        let mut company = look.company.clone();
        company.retain(|dependent, _| open.dependents.contains(dependent));
        let steady = std::mem::replace(&mut self.company, company) == self.company;
        Ok(soak.filter(|from| look.worsened < *from && steady).unwrap_or(now))
    }

    /// Since when the operation's postcondition has held. `soak` is what the last look said.
    fn holds(
        &mut self,
        open: &InFlight,
        look: &UnitSnapshot,
        soak: Option<Moment>,
        clocks: Clocks,
    ) -> Result<Moment, Progress> {
        let (intent, unit, now) = (&open.intent, &look.unit, clocks.now);
        let unrelayed =
            |relayed: bool| (!relayed).then(|| "the reporter does not relay what the journal has".to_owned());
        let ours = unit.own_override().is_some_and(|found| found.proposal.as_ref() == Some(&intent.proposal));
        let awaited = match HostOp::from(intent) {
            HostOp::Provision => {
                let unverified = look.verdicts.iter().find(|judged| judged.reason.verdict() != Verdict::Verified);
                let whole = look.site.as_ref().is_some_and(|site| site.complete);
                unverified
                    .map(DeclarationResult::to_string)
                    .or((!whole).then(|| "a directory or a fragment is missing".into()))
            }
            HostOp::JournalOnly(JournalOp::Unblock) => unrelayed(unit.blocked_by.is_none()),
            HostOp::JournalOnly(JournalOp::LiftOverride) => unrelayed(unit.own_override().is_none()),
            HostOp::Stop | HostOp::JournalOnly(JournalOp::SetOverride)
                if soak.is_some() && intent.override_.is_some_and(|terms| terms.has_expired(clocks.wall)) =>
            {
                return Err(Progress::Proven);
            }
            HostOp::Stop if !unit.state.is_down() => {
                Some(format!("{} is {}; a socket, a timer or another unit may start it", unit.name, unit.state))
            }
            HostOp::Stop | HostOp::JournalOnly(JournalOp::SetOverride) => unrelayed(ours),
            // These leave a run to follow, which `runs` does.
            HostOp::Start | HostOp::Restart | HostOp::Reload | HostOp::Change(_) => {
                return self.runs(open, look, soak, now);
            }
        };
        let stuck = !look.busy && now > self.since + SHOWS_WITHIN;
        Err(match (awaited, open.acted) {
            (None, Some(_)) => return Ok(soak.unwrap_or(now)),
            (None, None) => Progress::Note(JournalEvent::Acted(now)),
            (Some(what), _) if soak.is_some() => {
                Progress::Failed(NotProven.because(format!("during the soak, {what}")))
            }
            (Some(what), None) if stuck => Progress::Failed(
                Interrupted.because(format!("the executor was stopped, and does not act again: {what}")),
            ),
            (Some(what), _) => Progress::Wait(what),
        })
    }

    /// With no [`InFlight::acted`], the executor has crashed, and this finds out what was done.
    fn await_run(&self, open: &InFlight, look: &UnitSnapshot, now: Moment) -> Progress {
        let (name, host_op, state) = (&look.unit.name, HostOp::from(&open.intent), look.unit.state);
        let finished =
            look.verdicts.first().is_some_and(|identity| verdict(open, look, identity.reason) == Verdict::Verified);
        let up = !look.busy && (state == UnitState::Running || (state == UnitState::Stopped && finished));
        let is_new = match look.started {
            Some(started) => look.run.process() != open.before.process() && started + TICK >= open.began,
            None => look.run.invocation_id != open.before.invocation_id,
        };
        let respawned = state == UnitState::Respawning || (look.restarts > 0 && look.restarts != open.restarts_before);
        let stuck = !look.busy && now > open.acted.unwrap_or(self.since) + SHOWS_WITHIN;
        match (host_op, open.acted) {
            (HostOp::Reload, None) => Progress::Failed(
                Interrupted.because("the executor was stopped, and cannot tell whether the reload was done"),
            ),
            (HostOp::Reload, Some(_)) => Progress::Note(JournalEvent::Seen(open.before.clone())),
            (_, Some(_)) if respawned => {
                Progress::Failed(DiedAgain.because(format!("{name} died as it started; see its log")))
            }
            (_, acted) if up && (is_new || host_op == HostOp::Start) => {
                Progress::Note(acted.map_or(JournalEvent::Acted(now), |_| JournalEvent::Seen(look.run.clone())))
            }
            (_, None) if stuck => Progress::Failed(Interrupted.because(format!(
                "the executor was stopped, and {name} has no new run; it is {state}, and is not acted on again"
            ))),
            (_, Some(_)) if stuck && !up => {
                Progress::Failed(DiedAgain.because(format!("{name} is {state}; see its log")))
            }
            _ => Progress::Wait(format!("{name} has no new run")),
        }
    }
}

/// A change need not close every finding, and an administrator may have approved one that opens some. But what it sets to
/// conform must do so.
fn verdict(open: &InFlight, look: &UnitSnapshot, reason: Reason) -> Verdict {
    let Some(change) = &open.intent.change else { return reason.verdict() };
    let has_taken = look
        .findings
        .iter()
        .map(ToString::to_string)
        .all(|finding| !change.settings.0.get(&finding).is_some_and(|value| catalog::is_strong(&finding, value)));
    let excused = match (reason.is_conformance_finding(), &open.undo) {
        (true, undo) => look.sound && (undo.is_some() || has_taken),
        (false, Some(_)) => open.faults_before.contains(&reason),
        (false, None) => false,
    };
    if excused { Verdict::Verified } else { reason.verdict() }
}
