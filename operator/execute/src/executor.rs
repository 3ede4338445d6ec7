//! The [`Executor`]: everything that the executor decides, as one state machine.
//!
//! The executor works in rounds. A round first finishes whatever transition the journal has in flight. That needs no
//! API server, and is also how the executor recovers from a crash. With nothing in flight, the round answers the intent
//! in the NodeTransition.
//!
//! A transition passes through these functions, and journals the events in brackets:
//!
//! 1. `answer` and `reply_to_intent` check the intent, and report `Acting`.
//! 2. Once the watch shows that status, `check_and_connect` checks the intent again, and calls `begin` (`Began`).
//! 3. `act` follows a last check. It writes the drop-in of a change, and runs the job until `job_ended` (`Acted`).
//! 4. `prove` and `check_postcondition` follow the reporter's evidence (`Seen`).
//! 5. If a change fails, `fail` begins its undo (`Undoing`), `undo` restores the drop-in (`Restored`), and
//!    `restart_restored` restarts the unit. Step 4 then proves the undo.
//! 6. `end` reports the outcome (`Ended`).

use std::{collections::VecDeque, mem, time::Duration};

use nodevouch_api::{Cause, Intent, NodeTransition, Stage, Step, TransitionReason::*, TransitionRecord};
use nodevouch_model::{
    Clocks, Moment,
    action::HostOp,
    change,
    journal::{InFlight, JournalEvent, Undo},
    timeouts::timeout,
};

use crate::{
    admit::{Authorized, admit},
    allowlist::Allowlist,
    command::{Command, Event, JobResult},
    journal::BufferedJournal,
    postcondition::{Postcondition, Progress},
    reply::{Reply, reply},
    session::Observed,
    state::{AfterSleep, AfterWrite, DropIn, JobStage, Purpose, State},
    status::{self, Reported},
    steps::{self, InitStep},
};

/// The time between two snapshots, while a transition is being proven or waits for the reporter.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// The time between two rounds while nothing is awaited, and between two tries at journaling a success.
const IDLE_INTERVAL: Duration = Duration::from_secs(1);
/// How many times to ask for a snapshot that is about to be acted on. A busy node may not deliver one in time.
const SNAPSHOT_TRIES: u32 = 10;
/// A time that has always passed.
const AT_ONCE: Moment = Moment(Duration::ZERO);

/// The executor's state machine.
///
/// Drive it in a loop: carry out each command of [`Self::poll_write`], and pass its event to [`Self::handle`]. When
/// there is no command, wait for the NodeTransition to change or until [`Self::poll_timeout`], and send
/// [`Event::Tick`].
#[derive(Debug)]
pub struct Executor {
    allowlist: Allowlist,
    journal: BufferedJournal,
    /// The node's NodeTransition, as the watch last showed it.
    object: Option<Box<NodeTransition>>,
    /// Whether the watch has shown the object, or its absence, at least once.
    watch_is_synced: bool,
    /// Whether the object has changed since it was last answered.
    object_changed: bool,
    reported: Reported,
    postcondition: Postcondition,
    state: State,
    commands: VecDeque<Command>,
    /// The time of the event that is being handled.
    clocks: Clocks,
}

impl Executor {
    pub fn new(allowlist: Allowlist, clocks: Clocks) -> Self {
        Self {
            allowlist,
            journal: BufferedJournal::default(),
            object: None,
            watch_is_synced: false,
            object_changed: false,
            reported: Reported::default(),
            postcondition: Postcondition::new(clocks.now),
            state: State::Sleeping { until: clocks.now, then: AfterSleep::NextRound },
            commands: VecDeque::new(),
            clocks,
        }
    }

    /// Takes in one event, and queues the commands that follow from it.
    pub fn handle(&mut self, event: Event, clocks: Clocks) {
        self.clocks = clocks;
        if let Event::Stored(object) = event {
            self.object = object;
            self.watch_is_synced = true;
            self.object_changed = true;
            return;
        }
        let is_due = self.poll_timeout().is_some_and(|until| until <= clocks.now);
        // The placeholder is overwritten below, before anything reads it.
        let state = mem::replace(&mut self.state, State::OpeningJournal);
        self.state = match (state, event) {
            (State::Sleeping { then, .. }, Event::Tick) if is_due => match then {
                AfterSleep::NextRound => self.begin_round(),
                AfterSleep::Prove => self.prove(),
                AfterSleep::RetryWrite(then) => self.flush(then),
            },
            (State::OpeningJournal, Event::JournalOpened(result)) => {
                self.journal.read_finished(result);
                self.continue_round()
            }
            (State::WritingJournal(then), Event::JournalWritten(result)) => self.journal_written(result, then),
            (State::Observing { purpose, tries_left }, Event::Observed(None)) if tries_left > 0 => {
                self.observe(purpose, tries_left)
            }
            (State::Observing { purpose, .. }, Event::Observed(observed)) => {
                self.observed(purpose, observed.as_deref())
            }
            (State::Connecting { id, authorized }, Event::Connected(result)) => match result {
                Ok(()) => self.begin(&id, authorized),
                Err(cause) => self.refuse(&id, authorized.intent(), cause),
            },
            (State::WritingDropIn(drop_in), Event::DropInWritten(result)) => self.drop_in_written(drop_in, result),
            (State::Running { stage, limit }, Event::JobEnded(result)) => self.job_ended(stage, limit, result),
            // An early tick, or the answer to a command that is not outstanding.
            (state, _) => state,
        };
    }

    /// Returns the next command to carry out.
    pub fn poll_write(&mut self) -> Option<Command> {
        self.commands.pop_front()
    }

    /// Returns when to send [`Event::Tick`]. `None` while a command awaits its answer.
    pub fn poll_timeout(&self) -> Option<Moment> {
        match &self.state {
            State::Sleeping { then: AfterSleep::NextRound, .. } if self.object_changed => Some(AT_ONCE),
            State::Sleeping { until, .. } => Some(*until),
            _ => None,
        }
    }

    /// Whether the executor is between two rounds, with a usable journal and a synced watch of its NodeTransition.
    pub fn is_idle_and_ready(&self) -> bool {
        let is_idle = matches!(self.state, State::Sleeping { then: AfterSleep::NextRound, .. });
        is_idle && self.watch_is_synced && self.journal.is_loaded() && self.journal.last_error().is_none()
    }
}

/// The steps. Each returns the next state, which says what the executor then waits for.
impl Executor {
    /// Opens the journal, or else retries a write of it that has failed.
    fn begin_round(&mut self) -> State {
        if !self.journal.is_loaded() {
            return self.command(Command::OpenJournal, State::OpeningJournal);
        }
        self.flush(AfterWrite::ContinueRound)
    }

    /// Resumes the transition in flight, or else answers the intent.
    fn continue_round(&mut self) -> State {
        if self.journal.in_flight().is_some() { self.begin_proof() } else { self.answer() }
    }

    fn end_round(&self) -> State {
        self.sleep(if self.reported.is_waiting() { POLL_INTERVAL } else { IDLE_INTERVAL }, AfterSleep::NextRound)
    }

    /// Answers the intent in the NodeTransition, if it has one.
    fn answer(&mut self) -> State {
        self.object_changed = false;
        let Some(object) = self.object.clone() else { return self.end_round() };
        let Some(intent) = object.spec.intent.clone().map(Box::new) else { return self.end_round() };
        let id = object.spec.id.clone();
        match reply(&object, self.reported.current(), self.journal.state(), self.journal.last_error()) {
            Reply::Repeat(record) => self.report(record.clone()),
            Reply::End(step, cause) => self.report(self.record(&id, &intent, step, cause)),
            Reply::Wait => {}
            Reply::Admit => return self.observe(Purpose::Reply { id, stage: object.spec.stage, intent }, 1),
            Reply::Act => return self.observe(Purpose::Begin { id, intent }, SNAPSHOT_TRIES),
        }
        self.end_round()
    }

    /// Asks the reporter for a snapshot, up to `tries` times.
    fn observe(&mut self, purpose: Purpose, tries: u32) -> State {
        let intent = match &purpose {
            Purpose::Reply { intent, .. } | Purpose::Begin { intent, .. } => Some(&**intent),
            Purpose::Act(authorized) => Some(authorized.intent()),
            Purpose::Prove | Purpose::ResumeUndo => self.journal.in_flight().map(|in_flight| &in_flight.intent),
        };
        let Some(intent) = intent else { return self.end_round() };
        let command =
            Command::Observe { name: intent.daemon.clone(), registry: HostOp::from(intent) == HostOp::Provision };
        self.command(command, State::Observing { purpose, tries_left: tries - 1 })
    }

    /// Passes a snapshot, or the lack of one, to the step that has asked for it.
    fn observed(&mut self, purpose: Purpose, observed: Option<&Observed>) -> State {
        match purpose {
            Purpose::Reply { id, stage, intent } => self.reply_to_intent(&id, stage, &intent, observed),
            Purpose::Begin { id, intent } => self.check_and_connect(id, &intent, observed),
            Purpose::Act(earlier) => {
                match earlier.check_again(observed, &self.allowlist, self.journal.state(), self.clocks) {
                    Ok(authorized) => self.act(authorized),
                    Err(cause) => self.refuse_begun(cause),
                }
            }
            Purpose::Prove => self.check_postcondition(observed),
            Purpose::ResumeUndo => self.resume_undo(observed),
        }
    }

    /// Checks the intent and reports the result, without acting.
    fn reply_to_intent(&mut self, id: &str, stage: Stage, intent: &Intent, observed: Option<&Observed>) -> State {
        let (step, cause) = match admit(intent, observed, &self.allowlist, self.journal.state(), self.clocks) {
            Ok(_) if stage == Stage::Prepare => (Step::Prepared, RollingOut.because("the node may be drained")),
            Ok(_) => (Step::Acting, RollingOut.because("init is being asked")),
            Err(cause) if cause.reason == ObserverUnavailable => (Step::Waiting, cause),
            Err(cause) => (Step::Refused, self.reported.explain_refusal(id, cause)),
        };
        self.report(self.record(id, intent, step, cause));
        self.end_round()
    }

    /// Checks the intent, and connects to the init system if the action needs it. Nothing has been journaled yet.
    fn check_and_connect(&mut self, id: String, intent: &Intent, observed: Option<&Observed>) -> State {
        let authorized = match admit(intent, observed, &self.allowlist, self.journal.state(), self.clocks) {
            Ok(authorized) => Box::new(authorized),
            Err(cause) => return self.refuse(&id, intent, cause),
        };
        if !HostOp::from(intent).asks_init() {
            return self.begin(&id, authorized);
        }
        self.command(Command::Connect(authorized.snapshot().init), State::Connecting { id, authorized })
    }

    /// Journals that the transition begins. The host is not touched until that is on disk.
    fn begin(&mut self, id: &str, authorized: Box<Authorized>) -> State {
        self.append(
            JournalEvent::Began(authorized.begin(id, self.clocks.now).into()),
            AfterWrite::CheckAgain(authorized),
        )
    }

    /// Changes the host: writes the drop-in if the intent has a change, and then runs the job.
    fn act(&mut self, authorized: Authorized) -> State {
        let intent = authorized.intent();
        let Some(change) = &intent.change else { return self.run_action(&authorized) };
        let command = Command::WriteDropIn {
            unit: intent.unit.clone(),
            generation: change.to,
            settings: change.settings.clone(),
        };
        self.command(command, State::WritingDropIn(DropIn::Change(authorized.into())))
    }

    fn drop_in_written(&mut self, drop_in: DropIn, result: Result<(), String>) -> State {
        match (drop_in, result) {
            (DropIn::Change(authorized), Ok(())) => self.run_action(&authorized),
            // Nothing has changed on the host.
            (DropIn::Change(_), Err(why)) => self.refuse_begun(Unsupported.because(why)),
            (DropIn::Undo, Ok(())) => self.run(steps::load_restored(), JobStage::LoadRestored),
            (DropIn::Undo, Err(why)) => self.fail(ActionFailed.because(why)),
        }
    }

    fn run_action(&mut self, authorized: &Authorized) -> State {
        match steps::carry_out(authorized) {
            Ok(steps) => self.run(steps, JobStage::Final),
            Err(cause) => self.fail(cause),
        }
    }

    /// Has the init system run `steps`, within the timeout of the transition in flight.
    fn run(&mut self, steps: Vec<InitStep>, stage: JobStage) -> State {
        let Some(in_flight) = self.journal.in_flight() else { return self.end_round() };
        let limit = timeout(&in_flight.intent, in_flight.undo.is_some());
        self.command(Command::RunSteps { steps, limit }, State::Running { stage, limit })
    }

    /// Journals that the steps are done, or fails the transition.
    fn job_ended(&mut self, stage: JobStage, limit: Duration, result: JobResult) -> State {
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

    fn begin_proof(&mut self) -> State {
        self.postcondition = Postcondition::new(self.clocks.now);
        self.prove()
    }

    /// Takes the next step for the transition in flight: its undo if that is unfinished, or else its postcondition.
    fn prove(&mut self) -> State {
        let Some(in_flight) = self.journal.in_flight().cloned() else { return self.begin_round() };
        match &in_flight.undo {
            Some(undo) if in_flight.acted.is_none() => self.undo(&in_flight, undo),
            _ => self.observe(Purpose::Prove, 1),
        }
    }

    /// Restores the drop-in from before a failed change. This is the only action that needs no evidence from the
    /// reporter.
    fn undo(&mut self, in_flight: &InFlight, undo: &Undo) -> State {
        let cause = RollingOut.because(format!("it is being undone: {}", undo.cause.message));
        self.report(self.record_of(in_flight, Step::Proving, cause));
        if undo.restored {
            return self.observe(Purpose::ResumeUndo, SNAPSHOT_TRIES);
        }
        let unit = in_flight.intent.unit.clone();
        let generation = in_flight.intent.change.as_ref().map_or(0, |change| change.from);
        let settings = change::settings(&self.journal.state().overrides().generations(&unit), generation);
        self.command(Command::WriteDropIn { unit, generation, settings }, State::WritingDropIn(DropIn::Undo))
    }

    /// Goes on with an undo that a crash interrupted after it had restored the drop-in.
    fn resume_undo(&mut self, observed: Option<&Observed>) -> State {
        let Some(in_flight) = self.journal.in_flight() else { return self.end_round() };
        let started = observed.and_then(|observed| observed.at(self.clocks.now)?.unit_snapshot.as_ref()?.started);
        // `Restored` has moved `began` to when the drop-in was loaded again.
        let restarted = started.is_some_and(|started| started > in_flight.began);
        self.restart_restored(restarted)
    }

    /// Runs the second half of an undo. `restarted` says that the unit already runs under the restored drop-in.
    fn restart_restored(&mut self, restarted: bool) -> State {
        let Some(in_flight) = self.journal.in_flight() else { return self.end_round() };
        self.run(steps::restart_restored(in_flight, restarted), JobStage::Final)
    }

    /// Checks one snapshot, and then waits, journals what the snapshot shows, or ends the transition.
    fn check_postcondition(&mut self, observed: Option<&Observed>) -> State {
        let Some(in_flight) = self.journal.in_flight().cloned() else { return self.end_round() };
        match (self.postcondition.check(&in_flight, observed, self.clocks), &in_flight.undo) {
            (Progress::Append(event), _) => self.append(event, AfterWrite::ContinueProof),
            (Progress::Proven, None) => {
                self.end(self.record_of(&in_flight, Step::Succeeded, Proven.because("it has held through its soak")))
            }
            (Progress::Proven, Some(undo)) => {
                let Cause { reason, message } = &undo.cause;
                let cause = Undone.because(format!("the settings from before are back, after {reason}: {message}"));
                self.end(self.record_of(&in_flight, Step::Failed, cause))
            }
            (Progress::Failed(cause), _) => self.fail(cause),
            (Progress::Wait(what), undo) => {
                let phase = if undo.is_some() { "it is being undone, and " } else { "" };
                self.report(self.record_of(&in_flight, Step::Proving, RollingOut.because(format!("{phase}{what}"))));
                self.sleep(POLL_INTERVAL, AfterSleep::Prove)
            }
        }
    }

    /// Ends the transition in flight as failed. A change is undone first.
    fn fail(&mut self, cause: Cause) -> State {
        let Some(in_flight) = self.journal.in_flight() else { return self.end_round() };
        let cause = match (&in_flight.intent.change, &in_flight.undo) {
            (None, _) => cause,
            (Some(_), None) => {
                return self.append(JournalEvent::Undoing(cause.into(), self.clocks.now), AfterWrite::BeginProof);
            }
            (Some(_), Some(undo)) => UndoFailed.because(format!(
                "the change ended as {}, and its undo has failed, which blocks the node until a Resolve: {}",
                undo.cause.reason, cause.message
            )),
        };
        self.end(self.record_of(in_flight, Step::Failed, cause))
    }

    /// Refuses a transition that has been reported as `Acting`, but has changed nothing on the host.
    fn refuse(&mut self, id: &str, intent: &Intent, cause: Cause) -> State {
        // The status must not go back to `Waiting`: the operator could then withdraw an intent that is being acted on.
        let cause = if cause.reason == ObserverUnavailable { Held.because(cause.message) } else { cause };
        self.end(self.record(id, intent, Step::Refused, cause))
    }

    /// Refuses the transition in flight, which has been journaled but has changed nothing on the host.
    fn refuse_begun(&mut self, cause: Cause) -> State {
        let Some(in_flight) = self.journal.in_flight().cloned() else { return self.end_round() };
        self.refuse(&in_flight.id, &in_flight.intent, cause)
    }

    /// Reports a transition's final record. If the transition is in flight, journals the record first.
    fn end(&mut self, record: TransitionRecord) -> State {
        if self.journal.in_flight().is_none() {
            self.report(record);
            return self.end_round();
        }
        self.append(JournalEvent::Ended(record.clone().into()), AfterWrite::End(record.into()))
    }

    /// Appends an event to the journal, and has the journal written.
    fn append(&mut self, event: JournalEvent, then: AfterWrite) -> State {
        if self.journal.append(event) { self.flush(then) } else { self.end_round() }
    }

    /// Has the journal written if the disk is behind, and goes on with `then`.
    fn flush(&mut self, then: AfterWrite) -> State {
        match self.journal.unwritten().map(Vec::from) {
            Some(bytes) => self.command(Command::WriteJournal(bytes), State::WritingJournal(then)),
            None => self.journal_written(Ok(()), then),
        }
    }

    /// Goes on after a write of the journal.
    ///
    /// Only two events must be on disk before the executor goes on: that a transition begins, and that it has
    /// succeeded. Any other write that fails is made up for by a later one.
    fn journal_written(&mut self, result: Result<(), Cause>, then: AfterWrite) -> State {
        self.journal.write_finished(&result);
        match (then, result) {
            (AfterWrite::CheckAgain(authorized), Ok(())) => self.observe(Purpose::Act(authorized), SNAPSHOT_TRIES),
            (AfterWrite::CheckAgain(_), Err(cause)) => self.refuse_begun(cause),
            // Without `Ended` on disk, the next executor would resume, and might undo a reported success.
            (AfterWrite::End(record), Err(_)) if record.step == Step::Succeeded => {
                self.sleep(IDLE_INTERVAL, AfterSleep::RetryWrite(AfterWrite::End(record)))
            }
            (AfterWrite::End(record), _) => {
                self.report(*record);
                self.end_round()
            }
            (AfterWrite::ContinueRound, _) => self.continue_round(),
            (AfterWrite::BeginProof, _) => self.begin_proof(),
            (AfterWrite::ContinueProof, _) => self.prove(),
            (AfterWrite::RestartRestored, _) => self.restart_restored(false),
        }
    }
}

/// Helpers for the steps.
impl Executor {
    /// Puts `record` in the NodeTransition's status.
    fn report(&mut self, record: TransitionRecord) {
        let status = self.reported.update(record, self.journal.state());
        self.commands.push_back(Command::SetStatus(status.into()));
    }

    fn record(&self, id: &str, intent: &Intent, step: Step, cause: Cause) -> TransitionRecord {
        status::record(id, intent, step, cause, self.clocks)
    }

    fn record_of(&self, in_flight: &InFlight, step: Step, cause: Cause) -> TransitionRecord {
        status::record_of(in_flight, step, cause, self.clocks)
    }

    /// Queues a command. Returns `state`, which waits for its answer.
    fn command(&mut self, command: Command, state: State) -> State {
        self.commands.push_back(command);
        state
    }

    fn sleep(&self, time: Duration, then: AfterSleep) -> State {
        State::Sleeping { until: self.clocks.now + time, then }
    }
}
