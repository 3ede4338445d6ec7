//! What the [`Executor`](crate::Executor) asks its driver to do, and what the driver tells it.

use std::time::Duration;

use nodevouch_api::{Cause, NodeTransition, NodeTransitionStatus, Settings};
use nodevouch_model::{init::InitSystem, journal::Journal};

use crate::{session::Observed, steps::InitStep};

/// Each but [`Self::SetStatus`] must be answered with its event. The executor has one of those outstanding at a time.
#[derive(Debug)]
pub enum Command {
    /// Keep the NodeTransition's status at this. The executor does not wait for the write.
    SetStatus(Box<NodeTransitionStatus>),
    /// Lock and read the journal. Answered by [`Event::JournalOpened`].
    OpenJournal,
    /// Replace the journal's file, durably. Answered by [`Event::JournalWritten`].
    WriteJournal(Vec<u8>),
    /// Ask the reporter for a snapshot of a daemon, or of a registry. Answered by [`Event::Observed`].
    Observe { name: String, registry: bool },
    /// Connect to the init system, which changes nothing. Answered by [`Event::Connected`].
    Connect(InitSystem),
    /// Replace the unit's managed drop-in, whole or not at all. Answered by [`Event::DropInWritten`].
    WriteDropIn { unit: String, generation: u32, settings: Settings },
    /// Run the steps, and give up after `limit`. Answered by [`Event::JobEnded`].
    RunSteps { steps: Vec<InitStep>, limit: Duration },
}

#[derive(Debug)]
pub enum Event {
    /// The node's NodeTransition as the watch shows it. `None` if there is none that can be read.
    Stored(Option<Box<NodeTransition>>),
    /// The time of [`Executor::poll_timeout`](crate::Executor::poll_timeout) may have come.
    Tick,
    JournalOpened(Result<Box<Journal>, Cause>),
    JournalWritten(Result<(), Cause>),
    /// `None` if no snapshot came in time over a live session.
    Observed(Option<Box<Observed>>),
    Connected(Result<(), Cause>),
    /// The error names the path.
    DropInWritten(Result<(), String>),
    JobEnded(JobResult),
}

#[derive(Debug)]
pub enum JobResult {
    Done,
    Failed(Cause),
    TimedOut,
}
