//! The executor's part of the NodeTransition: the record of the current transition, and the history.

use nodevouch_api::{Cause, Intent, NodeTransitionStatus, Step, TransitionReason::Expired, TransitionRecord};
use nodevouch_model::{
    Clocks,
    journal::{InFlight, JournalState},
    whole_seconds,
};

/// What this process has reported in the NodeTransition's status. The API server may not have it yet.
#[derive(Debug, Default)]
pub(crate) struct Reported {
    current: Option<TransitionRecord>,
}

impl Reported {
    pub(crate) fn current(&self) -> Option<&TransitionRecord> {
        self.current.as_ref()
    }

    /// Whether the current transition waits for the reporter's evidence.
    pub(crate) fn is_waiting(&self) -> bool {
        self.current().is_some_and(|current| current.step == Step::Waiting)
    }

    /// Makes `record` the current one, and returns the whole status.
    ///
    /// A record that differs from the current one only in its time is dropped, so that repeating it causes no write.
    pub(crate) fn update(&mut self, record: TransitionRecord, journal: &JournalState) -> NodeTransitionStatus {
        let is_repeat = self
            .current()
            .is_some_and(|current| TransitionRecord { time: current.time.clone(), ..record.clone() } == *current);
        if !is_repeat {
            self.current = Some(record);
        }
        NodeTransitionStatus { current: self.current.clone(), history: journal.history.iter().cloned().collect() }
    }

    /// Returns the cause to report for refusing the transition `id`.
    ///
    /// If the intent has expired while it waited, what it waited for is more useful than `Expired`.
    pub(crate) fn explain_refusal(&self, id: &str, cause: Cause) -> Cause {
        match self.current() {
            Some(current) if cause.reason == Expired && current.id == id && self.is_waiting() => current.cause.clone(),
            _ => cause,
        }
    }
}

/// Makes a record that names no run, for a transition that has not been acted on.
pub(crate) fn record(id: &str, intent: &Intent, step: Step, cause: Cause, clocks: Clocks) -> TransitionRecord {
    let Intent { proposal, daemon, action, proposer, approvers, .. } = intent.clone();
    let time = whole_seconds(clocks.timestamp());
    let id = id.into();
    TransitionRecord {
        id,
        proposal,
        daemon,
        action,
        proposer,
        proposal_reason: None,
        approvers,
        step,
        cause,
        time,
        run: None,
    }
}

/// Makes a record of the transition in flight, with the run that it has started, if there is one yet.
pub(crate) fn record_of(in_flight: &InFlight, step: Step, cause: Cause, clocks: Clocks) -> TransitionRecord {
    TransitionRecord {
        run: in_flight.first_run.clone(),
        proposal_reason: in_flight.proposal_reason.clone(),
        ..record(&in_flight.id, &in_flight.intent, step, cause, clocks)
    }
}
