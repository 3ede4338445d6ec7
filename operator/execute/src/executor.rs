//! The [`Executor`]: everything that the executor decides, as one state machine.
//!
//! It works in rounds. A round first finishes whatever the journal has in flight, which needs no API server and is also
//! how it recovers from a crash. Then it answers the intent in the NodeTransition.

use std::{collections::VecDeque, mem, time::Duration};

use nodevouch_api::{
    Cause, Intent, NodeTransition, NodeTransitionStatus, Stage, Step, TransitionReason::*, TransitionRecord,
};
use nodevouch_model::{
    Clocks, Moment,
    action::HostOp,
    change,
    journal::{InFlight, Journal, JournalEvent},
    timeouts::timeout,
    whole_seconds,
};

use crate::{
    admit::{Allowlist, Authorized, admit},
    command::{Command, Event, JobResult},
    postcondition::{Postcondition, Progress},
    reply::{Reply, reply},
    session::Observed,
    steps::{self, InitStep},
};

/// The time between two snapshots, while a transition is being proven or waits for the reporter.
const POLL: Duration = Duration::from_millis(200);
/// The time between two rounds otherwise, and between two tries at journaling a success.
const IDLE: Duration = Duration::from_secs(1);
/// How often to ask for a snapshot that is about to be acted on. A busy node may not deliver one in time.
const SNAPSHOT_TRIES: u32 = 10;

/// Drive it in a loop: carry out each command of [`Self::poll_write`] and pass its event to [`Self::handle`]. When there
/// is none, wait for the NodeTransition to change or until [`Self::poll_timeout`], and send [`Event::Tick`].
#[derive(Debug)]
pub struct Executor {
    allowlist: Allowlist,
    /// It has every event that was appended, even one that the disk does not have yet.
    journal: Journal,
    journal_is_open: bool,
    /// The journal's bytes, until the disk has them.
    unwritten: Option<Vec<u8>>,
    /// Why the last read or write of the journal failed.
    journal_fault: Option<Cause>,
    object: Option<Box<NodeTransition>>,
    object_is_listed: bool,
    /// The object has changed since it was last answered.
    object_changed: bool,
    /// The last record that was put in the status.
    said: Option<TransitionRecord>,
    postcondition: Postcondition,
    state: State,
    commands: VecDeque<Command>,
    /// As of the event that is being handled.
    clocks: Clocks,
}

/// What the executor is waiting for.
#[derive(Debug)]
enum State {
    Sleeping { until: Moment, then: Wake },
    OpeningJournal,
    WritingJournal(AfterWrite),
    Observing { purpose: Purpose, tries_left: u32 },
    Connecting { id: String, first: Box<Authorized> },
    WritingDropIn(DropIn),
    Running { stage: JobStage, limit: Duration },
}

#[derive(Debug)]
enum Wake {
    /// A change of the NodeTransition ends this sleep early.
    NextRound,
    Prove,
    RetryWrite(AfterWrite),
}

#[derive(Debug)]
enum AfterWrite {
    ContinueRound,
    /// `Began` is on disk, so the intent may be checked for the last time.
    CheckAgain(Box<Authorized>),
    BeginProof,
    ContinueProof,
    /// The earlier drop-in is loaded again.
    RestartRestored,
    /// Say how the transition has ended.
    End(Box<TransitionRecord>),
}

/// What a snapshot has been asked for.
#[derive(Debug)]
enum Purpose {
    /// To say `Prepared`, `Acting`, `Waiting` or `Refused`.
    Reply {
        id: String,
        stage: Stage,
        intent: Box<Intent>,
    },
    /// To journal `Began`.
    Begin {
        id: String,
        intent: Box<Intent>,
    },
    /// To act on. The disk may have taken its time since the first.
    Act(Box<Authorized>),
    Prove,
    /// To tell whether an undo had restarted the unit before a crash.
    ResumeUndo,
}

#[derive(Debug)]
enum DropIn {
    Change(Box<Authorized>),
    Undo,
}

#[derive(Debug)]
enum JobStage {
    /// The action itself, or the restart that ends an undo.
    Final,
    LoadRestored,
}

impl Executor {
    pub fn new(allowlist: Allowlist, clocks: Clocks) -> Self {
        Self {
            allowlist,
            journal: Journal::default(),
            journal_is_open: false,
            unwritten: None,
            journal_fault: None,
            object: None,
            object_is_listed: false,
            object_changed: false,
            said: None,
            postcondition: Postcondition::new(clocks.now),
            state: State::Sleeping { until: clocks.now, then: Wake::NextRound },
            commands: VecDeque::new(),
            clocks,
        }
    }

    pub fn handle(&mut self, event: Event, clocks: Clocks) {
        self.clocks = clocks;
        if let Event::Stored(object) = event {
            self.object = object;
            self.object_is_listed = true;
            self.object_changed = true;
            return;
        }
        let is_due = self.poll_timeout().is_some_and(|until| until <= clocks.now);
        self.state = match (mem::replace(&mut self.state, State::OpeningJournal), event) {
            (State::Sleeping { then, .. }, Event::Tick) if is_due => match then {
                Wake::NextRound => self.begin_round(),
                Wake::Prove => self.prove(),
                Wake::RetryWrite(then) => self.flush(then),
            },
            (State::OpeningJournal, Event::JournalOpened(result)) => self.journal_opened(result),
            (State::WritingJournal(then), Event::JournalWritten(result)) => self.journal_written(result, then),
            (State::Observing { purpose, tries_left }, Event::Observed(None)) if tries_left > 0 => {
                self.observe(purpose, tries_left)
            }
            (State::Observing { purpose, .. }, Event::Observed(observed)) => {
                self.observed(purpose, observed.as_deref())
            }
            (State::Connecting { id, first }, Event::Connected(result)) => match result {
                Ok(()) => self.begin(&id, first),
                Err(cause) => self.refuse(&id, first.intent(), cause),
            },
            (State::WritingDropIn(drop_in), Event::DropInWritten(result)) => self.drop_in_written(drop_in, result),
            (State::Running { stage, limit }, Event::JobEnded(result)) => self.job_ended(stage, limit, result),
            // An early tick, or the answer to a command that is not outstanding.
            (state, _) => state,
        };
    }

    /// The next command to carry out.
    pub fn poll_write(&mut self) -> Option<Command> {
        self.commands.pop_front()
    }

    /// When to send [`Event::Tick`]. Absent while a command is outstanding.
    pub fn poll_timeout(&self) -> Option<Moment> {
        match &self.state {
            State::Sleeping { then: Wake::NextRound, .. } if self.object_changed => Some(Moment::default()),
            State::Sleeping { until, .. } => Some(*until),
            _ => None,
        }
    }

    /// Whether it has a usable journal and its NodeTransition, and is between two rounds.
    pub fn is_idle_and_ready(&self) -> bool {
        let is_idle = matches!(self.state, State::Sleeping { then: Wake::NextRound, .. });
        is_idle && self.object_is_listed && self.journal_is_open && self.journal_fault.is_none()
    }
}

/// Each function from here on takes one step, and returns what the executor then waits for.
impl Executor {
    fn begin_round(&mut self) -> State {
        if !self.journal_is_open {
            return self.command(Command::OpenJournal, State::OpeningJournal);
        }
        self.flush(AfterWrite::ContinueRound)
    }

    fn journal_opened(&mut self, result: Result<Box<Journal>, Cause>) -> State {
        self.journal_fault = result.as_ref().err().cloned();
        if let Ok(journal) = result {
            self.journal = *journal;
            self.journal_is_open = true;
        }
        self.continue_round()
    }

    fn continue_round(&mut self) -> State {
        if self.in_flight().is_some() { self.begin_proof() } else { self.answer() }
    }

    fn end_round(&self) -> State {
        let is_waiting = self.said.as_ref().is_some_and(|said| said.step == Step::Waiting);
        self.sleep(if is_waiting { POLL } else { IDLE }, Wake::NextRound)
    }

    fn answer(&mut self) -> State {
        self.object_changed = false;
        let Some(object) = self.object.clone() else { return self.end_round() };
        let Some(intent) = object.spec.intent.clone().map(Box::new) else { return self.end_round() };
        let id = object.spec.id.clone();
        match reply(&object, self.said.as_ref(), self.journal.memory(), self.journal_fault.as_ref()) {
            Reply::Repeat(record) => self.say(record.clone()),
            Reply::End(step, cause) => self.say(self.record(&id, &intent, step, cause)),
            Reply::Wait => {}
            Reply::Admit => return self.observe(Purpose::Reply { id, stage: object.spec.stage, intent }, 1),
            Reply::Act => return self.observe(Purpose::Begin { id, intent }, SNAPSHOT_TRIES),
        }
        self.end_round()
    }

    fn observe(&mut self, purpose: Purpose, tries: u32) -> State {
        let intent = match &purpose {
            Purpose::Reply { intent, .. } | Purpose::Begin { intent, .. } => Some(&**intent),
            Purpose::Act(authorized) => Some(authorized.intent()),
            Purpose::Prove | Purpose::ResumeUndo => self.in_flight().map(|in_flight| &in_flight.intent),
        };
        let Some(intent) = intent else { return self.end_round() };
        let command =
            Command::Observe { name: intent.daemon.clone(), registry: HostOp::from(intent) == HostOp::Provision };
        self.command(command, State::Observing { purpose, tries_left: tries - 1 })
    }

    fn observed(&mut self, purpose: Purpose, observed: Option<&Observed>) -> State {
        let admit = |intent| admit(intent, observed, &self.allowlist, self.journal.memory(), self.clocks);
        match purpose {
            Purpose::Reply { id, stage, intent } => {
                let (step, cause) = match admit(&intent) {
                    Ok(_) if stage == Stage::Prepare => (Step::Prepared, RollingOut.because("the node may be drained")),
                    Ok(_) => (Step::Acting, RollingOut.because("init is being asked")),
                    Err(cause) if cause.reason == ObserverUnavailable => (Step::Waiting, cause),
                    Err(cause) => (Step::Refused, self.explain_expiry(&id, cause)),
                };
                self.say(self.record(&id, &intent, step, cause));
                self.end_round()
            }
            Purpose::Begin { id, intent } => match admit(&intent) {
                Ok(first) if HostOp::from(&*intent).asks_init() => {
                    self.command(Command::Connect(first.look().init), State::Connecting { id, first: first.into() })
                }
                Ok(first) => self.begin(&id, first.into()),
                Err(cause) => self.refuse(&id, &intent, cause),
            },
            Purpose::Act(first) => match first.again(observed, &self.allowlist, self.journal.memory(), self.clocks) {
                Ok(last) => self.act(last),
                Err(cause) => self.refuse_begun(cause),
            },
            Purpose::Prove => self.look(observed),
            Purpose::ResumeUndo => {
                let started = observed.and_then(|observed| observed.at(self.clocks.now)?.look.as_ref()?.started);
                let restarted = started.zip(self.in_flight()).is_some_and(|(started, undo)| started > undo.began);
                self.restart_restored(restarted)
            }
        }
    }

    /// What an intent was waiting for says more than that its time has run out.
    fn explain_expiry(&self, id: &str, cause: Cause) -> Cause {
        let waiting = self.said.as_ref().filter(|said| said.id == id && said.step == Step::Waiting);
        waiting.filter(|_| cause.reason == Expired).map_or(cause, |said| said.cause.clone())
    }

    fn begin(&mut self, id: &str, first: Box<Authorized>) -> State {
        self.append(JournalEvent::Began(first.begin(id, self.clocks.now).into()), AfterWrite::CheckAgain(first))
    }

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

    fn run(&mut self, steps: Vec<InitStep>, stage: JobStage) -> State {
        let Some(in_flight) = self.in_flight() else { return self.end_round() };
        let limit = timeout(&in_flight.intent, in_flight.undo.is_some());
        self.command(Command::RunSteps { steps, limit }, State::Running { stage, limit })
    }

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

    fn prove(&mut self) -> State {
        let Some(in_flight) = self.in_flight().cloned() else { return self.begin_round() };
        let Some(undo) = in_flight.undo.as_ref().filter(|_| in_flight.acted.is_none()) else {
            return self.observe(Purpose::Prove, 1);
        };
        // An undo is the one thing that is done without evidence from the reporter.
        let cause = RollingOut.because(format!("it is being undone: {}", undo.cause.message));
        self.say(self.record_of(&in_flight, Step::Proving, cause));
        if undo.restored {
            return self.observe(Purpose::ResumeUndo, SNAPSHOT_TRIES);
        }
        let unit = in_flight.intent.unit;
        let generation = in_flight.intent.change.map_or(0, |change| change.from);
        let settings = change::settings(&self.journal.memory().standing().generations(&unit), generation);
        self.command(Command::WriteDropIn { unit, generation, settings }, State::WritingDropIn(DropIn::Undo))
    }

    fn restart_restored(&mut self, restarted: bool) -> State {
        let Some(in_flight) = self.in_flight() else { return self.end_round() };
        self.run(steps::restart_restored(in_flight, restarted), JobStage::Final)
    }

    fn look(&mut self, observed: Option<&Observed>) -> State {
        let Some(in_flight) = self.in_flight().cloned() else { return self.end_round() };
        match (self.postcondition.look(&in_flight, observed, self.clocks), &in_flight.undo) {
            (Progress::Note(event), _) => self.append(event, AfterWrite::ContinueProof),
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
                self.say(self.record_of(&in_flight, Step::Proving, RollingOut.because(format!("{phase}{what}"))));
                self.sleep(POLL, Wake::Prove)
            }
        }
    }

    /// Ends the transition in flight as failed, or begins its undo.
    fn fail(&mut self, cause: Cause) -> State {
        let Some(in_flight) = self.in_flight() else { return self.end_round() };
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

    /// Ends a transition for which `Acting` has been said, and nothing has been done.
    fn refuse(&mut self, id: &str, intent: &Intent, cause: Cause) -> State {
        // It must not go back to `Waiting`: the operator could then withdraw the intent while it is being acted on.
        let cause = if cause.reason == ObserverUnavailable { Held.because(cause.message) } else { cause };
        self.end(self.record(id, intent, Step::Refused, cause))
    }

    /// The same, once `Began` has been appended.
    fn refuse_begun(&mut self, cause: Cause) -> State {
        let Some(in_flight) = self.in_flight().cloned() else { return self.end_round() };
        self.refuse(&in_flight.id, &in_flight.intent, cause)
    }

    fn end(&mut self, record: TransitionRecord) -> State {
        if self.in_flight().is_none() {
            self.say(record);
            return self.end_round();
        }
        self.append(JournalEvent::Ended(record.clone().into()), AfterWrite::End(record.into()))
    }

    fn append(&mut self, event: JournalEvent, then: AfterWrite) -> State {
        match self.journal.append(event) {
            Ok(bytes) => {
                self.unwritten = Some(bytes);
                self.flush(then)
            }
            Err(error) => {
                self.journal_fault =
                    Some(JournalUnusable.because(format!("cannot encode the journal: {error}; report this")));
                self.end_round()
            }
        }
    }

    fn flush(&mut self, then: AfterWrite) -> State {
        match self.unwritten.clone() {
            Some(bytes) => self.command(Command::WriteJournal(bytes), State::WritingJournal(then)),
            None => self.journal_written(Ok(()), then),
        }
    }

    /// Only two events must be on disk before the executor goes on: that it begins, and that it has succeeded.
    fn journal_written(&mut self, result: Result<(), Cause>, then: AfterWrite) -> State {
        self.journal_fault = result.clone().err();
        if result.is_ok() {
            self.unwritten = None;
        }
        match (then, result) {
            (AfterWrite::CheckAgain(first), Ok(())) => self.observe(Purpose::Act(first), SNAPSHOT_TRIES),
            (AfterWrite::CheckAgain(_), Err(cause)) => self.refuse_begun(cause),
            // The next executor would take the transition up again, and might undo what has been called a success.
            (AfterWrite::End(record), Err(_)) if record.step == Step::Succeeded => {
                self.sleep(IDLE, Wake::RetryWrite(AfterWrite::End(record)))
            }
            (AfterWrite::End(record), _) => {
                self.say(*record);
                self.end_round()
            }
            (AfterWrite::ContinueRound, _) => self.continue_round(),
            (AfterWrite::BeginProof, _) => self.begin_proof(),
            (AfterWrite::ContinueProof, _) => self.prove(),
            (AfterWrite::RestartRestored, _) => self.restart_restored(false),
        }
    }

    fn command(&mut self, command: Command, state: State) -> State {
        self.commands.push_back(command);
        state
    }

    fn sleep(&self, time: Duration, then: Wake) -> State {
        State::Sleeping { until: self.clocks.now + time, then }
    }
}

/// The status.
impl Executor {
    fn in_flight(&self) -> Option<&InFlight> {
        self.journal.memory().open.as_ref()
    }

    /// A record that differs from the last only in its time is not a new one.
    fn say(&mut self, record: TransitionRecord) {
        let is_same = |said: &TransitionRecord| TransitionRecord { time: said.time.clone(), ..record.clone() } == *said;
        if !self.said.as_ref().is_some_and(is_same) {
            self.said = Some(record);
        }
        let history = self.journal.memory().history.iter().cloned().collect();
        self.commands
            .push_back(Command::SetStatus(NodeTransitionStatus { current: self.said.clone(), history }.into()));
    }

    fn record(&self, id: &str, intent: &Intent, step: Step, cause: Cause) -> TransitionRecord {
        let Intent { proposal, daemon, action, proposer, approvers, .. } = intent.clone();
        let time = whole_seconds(self.clocks.timestamp());
        TransitionRecord { id: id.into(), proposal, daemon, action, proposer, approvers, step, cause, time, run: None }
    }

    fn record_of(&self, in_flight: &InFlight, step: Step, cause: Cause) -> TransitionRecord {
        TransitionRecord { run: in_flight.first.clone(), ..self.record(&in_flight.id, &in_flight.intent, step, cause) }
    }
}
