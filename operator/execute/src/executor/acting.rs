//! The steps from the first check of an intent to the end of its job.

use std::time::Duration;

use nodevouch_api::{Cause, Intent, Stage, Step, TransitionReason::*};
use nodevouch_model::{
    action::HostOp,
    journal::{InFlight, Journal, JournalEvent},
    timeouts::timeout,
};

use super::Executor;
use crate::{
    admit::{Authorized, admit},
    command::{Command, DropIn, JobResult, Reservation, Salvage},
    session::Observed,
    state::{AfterWrite, JobStage, State, Writing},
    steps::{self, InitStep},
};

/// How often a transition writes the journal: `Began`, `Acted`, `Seen` and `Ended`.
const JOURNAL_WRITES: usize = 4;
/// An undo adds `Undoing`, `Restored`, and its own `Acted` and `Seen`.
const JOURNAL_WRITES_WITH_UNDO: usize = JOURNAL_WRITES + 4;
/// The most bytes that those events add to the journal, apart from the intent.
const JOURNAL_GROWTH: usize = 64 << 10;

impl Executor {
    /// Checks whether the executor may act on the intent. Only a Resolve that replaces the journal needs no usable one.
    fn admit(&self, intent: &Intent, observed: Option<&Observed>) -> Result<Authorized, Cause> {
        let admitted = admit(intent, observed, &self.allowlist, self.journal.state(), self.clocks);
        let is_damaged = |observed: &Observed| {
            let snapshot = observed.at(self.clocks.now)?.unit_snapshot.as_ref()?;
            Some(snapshot.unit.journal_damaged)
        };
        match self.journal.last_error() {
            Some(fault) if observed.and_then(is_damaged) == Some(false) => Err(fault.clone()),
            Some(_) | None => admitted,
        }
    }

    /// Checks the intent and reports the result, without acting.
    pub(super) fn reply_to_intent(
        &mut self,
        id: &str,
        stage: Stage,
        intent: &Intent,
        observed: Option<&Observed>,
    ) -> State {
        let (step, cause) = match self.admit(intent, observed) {
            Ok(_) if stage == Stage::Prepare => (Step::Prepared, RollingOut.because("the node may be drained")),
            Ok(_) => (Step::Acting, RollingOut.because("the init system is carrying it out")),
            Err(cause) if cause.reason == ObserverUnavailable => (Step::Waiting, cause),
            Err(cause) => (Step::Refused, self.reported.explain_refusal(id, cause)),
        };
        self.report(self.record(id, intent, step, cause));
        self.end_round()
    }

    /// Checks the intent, and connects to the init system if the action needs it. Nothing has been journaled yet.
    pub(super) fn check_and_connect(&mut self, id: String, intent: &Intent, observed: Option<&Observed>) -> State {
        let authorized = match self.admit(intent, observed) {
            Ok(authorized) => Box::new(authorized),
            Err(cause) => return self.refuse(&id, intent, cause),
        };
        if !HostOp::from(intent).asks_init() {
            return self.reserve(id, authorized);
        }
        self.command(Command::Connect(authorized.snapshot().init), State::Connecting { id, authorized })
    }

    /// Has the disk space reserved that the transition and its undo may need.
    pub(super) fn reserve(&mut self, id: String, authorized: Box<Authorized>) -> State {
        let intent = authorized.intent();
        let undo = self.drop_in_before(intent);
        // The intent is in `Began`, and may be in a checkpoint too.
        let journal_growth = 2 * serde_json::to_vec(intent).map_or(0, |bytes| bytes.len()) + JOURNAL_GROWTH;
        let journal_writes = if undo.is_some() { JOURNAL_WRITES_WITH_UNDO } else { JOURNAL_WRITES };
        let reservation = Reservation { journal_writes, journal_growth, undo };
        self.command(Command::Reserve(reservation), State::Reserving { id, authorized })
    }

    pub(super) fn reserved(&mut self, id: String, authorized: Box<Authorized>, result: Result<(), Cause>) -> State {
        match result {
            Ok(()) if authorized.replaces_journal() => {
                self.command(Command::SetJournalAside, State::SettingJournalAside { id, authorized })
            }
            Ok(()) => self.begin(&id, authorized, None),
            Err(cause) => self.refuse_reserved(&id, authorized.intent(), cause),
        }
    }

    /// Begins a Resolve whose first write will replace the damaged journal.
    pub(super) fn journal_set_aside(
        &mut self,
        id: &str,
        authorized: Box<Authorized>,
        result: Result<Salvage, Cause>,
    ) -> State {
        let lost = result.and_then(|Salvage { journal, drop_ins }| {
            if self.journal.is_loaded() {
                return Ok("nothing, because the executor had a good copy in memory".into());
            }
            self.journal.start_afresh(drop_ins).map(|()| Journal::describe_damaged(&journal))
        });
        match lost {
            Ok(lost) => self.begin(id, authorized, Some(lost)),
            Err(cause) => self.refuse_reserved(id, authorized.intent(), cause),
        }
    }

    fn refuse_reserved(&mut self, id: &str, intent: &Intent, cause: Cause) -> State {
        self.commands.push_back(Command::Release);
        self.refuse(id, intent, cause)
    }

    /// Journals that the transition begins. The host is not touched until that is on disk.
    fn begin(&mut self, id: &str, authorized: Box<Authorized>, lost: Option<String>) -> State {
        self.began_here = true;
        let in_flight =
            InFlight { lost, proposal_reason: self.proposal_reason(id), ..authorized.begin(id, self.clocks.now) };
        self.append(JournalEvent::Began(in_flight.into()), AfterWrite::CheckAgain(authorized))
    }

    /// Changes the host: writes the drop-in if the intent has a change, and then runs the job.
    pub(super) fn act(&mut self, authorized: Authorized) -> State {
        let intent = authorized.intent();
        let Some(change) = &intent.change else { return self.run_action(&authorized) };
        let command = Command::WriteDropIn(DropIn {
            unit: intent.unit.clone(),
            generation: change.to,
            settings: change.settings.clone(),
        });
        self.command(command, State::WritingDropIn(Writing::Change(authorized.into())))
    }

    pub(super) fn drop_in_written(&mut self, writing: Writing, result: Result<(), String>) -> State {
        match (writing, result) {
            (Writing::Change(authorized), Ok(())) => self.run_action(&authorized),
            // Nothing has changed on the host.
            (Writing::Change(_), Err(why)) => self.refuse_begun(Unsupported.because(why)),
            (Writing::Undo, Ok(())) => self.run(steps::load_restored(), JobStage::LoadRestored),
            (Writing::Undo, Err(why)) => self.fail(ActionFailed.because(why)),
        }
    }

    fn run_action(&mut self, authorized: &Authorized) -> State {
        match steps::carry_out(authorized) {
            Ok(steps) => self.run(steps, JobStage::Final),
            Err(cause) => self.fail(cause),
        }
    }

    /// Has the init system run `steps`, within the timeout of the transition in flight.
    pub(super) fn run(&mut self, steps: Vec<InitStep>, stage: JobStage) -> State {
        let Some(in_flight) = self.journal.in_flight() else { return self.end_round() };
        let limit = timeout(&in_flight.intent, in_flight.undo.is_some());
        self.command(Command::RunSteps { steps, limit }, State::Running { stage, limit })
    }

    /// Journals that the steps are done, or fails the transition.
    pub(super) fn job_ended(&mut self, stage: JobStage, limit: Duration, result: JobResult) -> State {
        let now = self.clocks.now;
        match (result, stage) {
            (JobResult::Done, JobStage::Final) => self.append(JournalEvent::Acted(now), AfterWrite::BeginProof),
            (JobResult::Done, JobStage::LoadRestored) => {
                self.append(JournalEvent::Restored(now), AfterWrite::RestartRestored)
            }
            (JobResult::Failed(cause), _) => self.fail(cause),
            (JobResult::TimedOut, _) => self.fail(
                NotProven.because(format!("init had not finished the job after {limit:?}; see the daemon's log")),
            ),
        }
    }
}
