//! What the [`Executor`](crate::Executor) asks its driver to do, and the events that the driver sends back.

use std::{collections::BTreeMap, time::Duration};

use nodevouch_api::{Cause, Generation, NodeTransition, NodeTransitionStatus, Settings};
use nodevouch_model::{init::InitSystem, journal::Journal};

use crate::{session::Observed, steps::InitStep};

/// I/O that the driver does for the executor.
///
/// Every command but [`Self::SetStatus`] and [`Self::Release`] must be answered with its event. At most one command
/// awaits an answer at a time.
#[derive(Debug)]
pub enum Command {
    /// Make this the NodeTransition's status, and keep it so. The executor does not wait for the write.
    SetStatus(Box<NodeTransitionStatus>),
    /// Lock and read the journal. Answered by [`Event::JournalOpened`].
    OpenJournal,
    /// Replace the journal's file, durably. Answered by [`Event::JournalWritten`].
    WriteJournal(Vec<u8>),
    /// Take the disk space that a transition may need. Answered by [`Event::Reserved`].
    Reserve(Reservation),
    /// Give back what is left of the space that was reserved for a transition.
    Release,
    /// Keep a copy of the damaged journal, which is about to be replaced, and read the managed drop-ins. Answered by
    /// [`Event::JournalSetAside`].
    SetJournalAside,
    /// Ask the reporter for a snapshot of the daemon `name`, or of the registry `name` if `registry` is set. `unit`
    /// says which instance of a template is meant. Answered by [`Event::Observed`].
    Observe { name: String, unit: String, registry: bool },
    /// Connect to the init system, which changes nothing. Answered by [`Event::Connected`].
    Connect(InitSystem),
    /// Replace the unit's managed drop-in atomically. Answered by [`Event::DropInWritten`].
    WriteDropIn(DropIn),
    /// Run the steps, and give up after `limit`. Answered by [`Event::JobEnded`].
    RunSteps { steps: Vec<InitStep>, limit: Duration },
}

/// One generation of a unit's managed drop-in.
#[derive(Debug)]
pub struct DropIn {
    pub unit: String,
    pub generation: u32,
    pub settings: Settings,
}

/// The writes that must still work if the disk fills up during a transition.
#[derive(Debug)]
pub struct Reservation {
    /// How often the journal may be written.
    pub journal_writes: usize,
    /// How many bytes the journal may grow by.
    pub journal_growth: usize,
    /// The drop-in that an undo would put back.
    pub undo: Option<DropIn>,
}

/// What the driver tells the executor: a watch event, the passing of time, or the result of a [`Command`].
#[derive(Debug)]
pub enum Event {
    /// The node's NodeTransition as the watch shows it. `None` if it does not exist or cannot be decoded.
    Stored(Option<Box<NodeTransition>>),
    /// The time of [`Executor::poll_timeout`](crate::Executor::poll_timeout) may have come.
    Tick,
    JournalOpened(Result<Box<Journal>, Cause>),
    JournalWritten(Result<(), Cause>),
    Reserved(Result<(), Cause>),
    JournalSetAside(Result<Salvage, Cause>),
    /// The reporter's snapshot. `None` if none came in time over a live session.
    Observed(Option<Box<Observed>>),
    Connected(Result<(), Cause>),
    /// An error is a message that names the drop-in's path.
    DropInWritten(Result<(), String>),
    JobEnded(JobResult),
}

/// How a [`Command::RunSteps`] has ended.
#[derive(Debug)]
pub enum JobResult {
    Done,
    Failed(Cause),
    TimedOut,
}

/// What a Resolve reads from the node before it replaces a damaged journal.
#[derive(Debug)]
pub struct Salvage {
    /// The content of the damaged journal.
    pub journal: Vec<u8>,
    /// The generation in each managed drop-in that can be read back, by its unit.
    pub drop_ins: BTreeMap<String, Generation>,
}
