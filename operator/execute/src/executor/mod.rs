//! The [`Executor`]: everything that the executor decides, as one state machine.
//!
//! The executor works in rounds. A round first finishes whatever transition the journal has in flight. That needs no
//! API server, and is also how the executor recovers from a crash. With nothing in flight, the round answers the intent
//! in the NodeTransition.
//!
//! A transition passes through these functions, and journals the events in brackets:
//!
//! 1. `answer` and `reply_to_intent` check the intent, and report `Acting`.
//! 2. Once the watch shows that status, `check_and_connect` checks the intent again. `reserve` takes the disk space for
//!    all that may follow, and `begin` starts the transition (`Began`).
//! 3. `act` follows a last check. It writes the drop-in of a change, and runs the job until `job_ended` (`Acted`).
//! 4. `prove` and `check_postcondition` follow the reporter's evidence (`Seen`).
//! 5. If a change fails, `fail` begins its undo (`Undoing`), `undo` restores the drop-in (`Restored`), and
//!    `restart_restored` restarts the unit. Step 4 then proves the undo.
//! 6. `end` reports the outcome (`Ended`). The operator's own checks may still fail a success (`Overruled`).
//!
//! The steps up to the end of the job are in `acting`, and the others in `proving`.

mod acting;
mod proving;

use std::{collections::VecDeque, mem, time::Duration};

use nodevouch_api::{Cause, Intent, NodeTransition, Step, TransitionReason::*, TransitionRecord};
use nodevouch_model::{
    Clocks, Moment,
    action::{HostOp, JournalOp},
    allowlist::Allowlist,
    change,
    journal::{InFlight, JournalEvent, Overruled},
};

use crate::{
    command::{Command, DropIn, Event},
    journal::BufferedJournal,
    postcondition::Postcondition,
    reply::{Reply, reply},
    session::Observed,
    state::{AfterSleep, AfterWrite, Purpose, State},
    status::{self, Reported},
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
    /// Whether this process has begun the transition in flight, and so knows all that has been done for it.
    began_here: bool,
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
            began_here: false,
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
                Ok(()) => self.reserve(id, authorized),
                Err(cause) => self.refuse(&id, authorized.intent(), cause),
            },
            (State::Reserving { id, authorized }, Event::Reserved(result)) => self.reserved(id, authorized, result),
            (State::SettingJournalAside { id, authorized }, Event::JournalSetAside(result)) => {
                self.journal_set_aside(&id, authorized, result)
            }
            (State::WritingDropIn(writing), Event::DropInWritten(result)) => self.drop_in_written(writing, result),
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
        // Whether a Resolve can do without the journal is up to `Self::admit`.
        let is_resolve = HostOp::from(&*intent) == HostOp::JournalOnly(JournalOp::Unblock);
        let journal_fault = self.journal.last_error().filter(|_| !is_resolve);
        match reply(&object, self.reported.current(), self.journal.state(), journal_fault) {
            Reply::Overrule(record) => {
                let generation = intent.change.map(|change| change.to);
                let overruled = Overruled { record: *record, unit: intent.unit, generation };
                return self.append(JournalEvent::Overruled(overruled.into()), AfterWrite::ContinueRound);
            }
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
        let command = Command::Observe {
            name: intent.daemon.clone(),
            unit: intent.unit.clone(),
            registry: HostOp::from(intent) == HostOp::Provision,
        };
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
    /// The space for these writes is reserved, but a disk can still fail. The executor then waits only where going on
    /// could repeat an action. Any other write that fails is made up for by a later one.
    fn journal_written(&mut self, result: Result<(), Cause>, then: AfterWrite) -> State {
        self.journal.write_finished(&result);
        match (then, result) {
            (AfterWrite::CheckAgain(authorized), Ok(())) => self.observe(Purpose::Act(authorized), SNAPSHOT_TRIES),
            (AfterWrite::CheckAgain(_), Err(cause)) => self.refuse_begun(cause),
            // Without `Ended` on disk, the next executor would resume and undo, after the node has lost its slot.
            (AfterWrite::End(record), Err(_))
                if record.step == Step::Succeeded || [Undone, UndoFailed].contains(&record.cause.reason) =>
            {
                self.sleep(IDLE_INTERVAL, AfterSleep::RetryWrite(AfterWrite::End(record)))
            }
            // An earlier process may have restarted the unit already, and been unable to journal that either.
            (AfterWrite::RestartRestored, Err(_)) if !self.began_here => {
                self.sleep(IDLE_INTERVAL, AfterSleep::RetryWrite(AfterWrite::RestartRestored))
            }
            (AfterWrite::End(record), _) => {
                self.commands.push_back(Command::Release);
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
        let record = status::record(id, intent, step, cause, self.clocks);
        TransitionRecord { proposal_reason: self.proposal_reason(id), ..record }
    }

    /// The proposal's reason for the transition `id`, if the NodeTransition still holds that one.
    fn proposal_reason(&self, id: &str) -> Option<String> {
        self.object.as_ref().filter(|object| object.spec.id == id)?.spec.proposal_reason.clone()
    }

    fn record_of(&self, in_flight: &InFlight, step: Step, cause: Cause) -> TransitionRecord {
        status::record_of(in_flight, step, cause, self.clocks)
    }

    /// The drop-in that is in effect before the intent's change. `None` if the intent has no change.
    fn drop_in_before(&self, intent: &Intent) -> Option<DropIn> {
        let generation = intent.change.as_ref()?.from;
        let settings = change::settings(&self.journal.state().overrides().generations(&intent.unit), generation);
        Some(DropIn { unit: intent.unit.clone(), generation, settings })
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
