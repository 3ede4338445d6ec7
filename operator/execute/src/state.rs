//! The states of the [`Executor`](crate::Executor). Each names what the executor waits for, and what it does next.

use std::time::Duration;

use nodevouch_api::{Intent, Stage, TransitionRecord};
use nodevouch_model::Moment;

use crate::admit::Authorized;

/// What the executor is waiting for. Every state but `Sleeping` waits for the answer to one command.
#[derive(Debug)]
pub(crate) enum State {
    Sleeping { until: Moment, then: AfterSleep },
    OpeningJournal,
    WritingJournal(AfterWrite),
    Observing { purpose: Purpose, tries_left: u32 },
    Connecting { id: String, authorized: Box<Authorized> },
    Reserving { id: String, authorized: Box<Authorized> },
    SettingJournalAside { id: String, authorized: Box<Authorized> },
    WritingDropIn(Writing),
    Running { stage: JobStage, limit: Duration },
}

/// What to do when a sleep ends.
#[derive(Debug)]
pub(crate) enum AfterSleep {
    /// Begin a round. A change of the NodeTransition ends this sleep early.
    NextRound,
    /// Check the postcondition again.
    Prove,
    /// Try again to write the journal.
    RetryWrite(AfterWrite),
}

/// What to do when a write of the journal has been tried.
#[derive(Debug)]
pub(crate) enum AfterWrite {
    /// Go on with the round, which began by retrying any write that had failed.
    ContinueRound,
    /// Check the intent for the last time, now that `Began` is on disk.
    CheckAgain(Box<Authorized>),
    /// Begin to prove the action, or to carry out or prove its undo, with a new postcondition.
    BeginProof,
    /// Check the postcondition again.
    ContinueProof,
    /// Restart the unit, now that an undo has had the earlier drop-in loaded.
    RestartRestored,
    /// Report how the transition has ended.
    End(Box<TransitionRecord>),
}

/// Why a snapshot has been asked for.
#[derive(Debug)]
pub(crate) enum Purpose {
    /// To report `Prepared`, `Acting`, `Waiting` or `Refused`.
    Reply { id: String, stage: Stage, intent: Box<Intent> },
    /// To check the intent before `Began` is journaled.
    Begin { id: String, intent: Box<Intent> },
    /// To check the intent again and act on it. Writing `Began` may have taken long enough for the facts to change.
    Act(Box<Authorized>),
    /// To check the postcondition.
    Prove,
    /// To tell whether an undo had restarted the unit before a crash.
    ResumeUndo,
}

/// Which drop-in is being written.
#[derive(Debug)]
pub(crate) enum Writing {
    /// The new drop-in of a change.
    Change(Box<Authorized>),
    /// The drop-in from before the change.
    Undo,
}

/// Which steps the init system is running.
#[derive(Debug)]
pub(crate) enum JobStage {
    /// The action itself, or the restart that ends an undo.
    Final,
    /// The reload of the unit files that begins an undo.
    LoadRestored,
}
