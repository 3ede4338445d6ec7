//! The steps that prove a transition once its job has ended, or else fail it and undo its change.

use nodevouch_api::{Action, Cause, Step, TransitionReason::*};
use nodevouch_model::journal::{DAMAGED_JOURNAL, InFlight, JournalEvent, Undo};

use super::{Executor, POLL_INTERVAL, SNAPSHOT_TRIES};
use crate::{
    command::Command,
    postcondition::{Postcondition, Progress},
    session::Observed,
    state::{AfterSleep, AfterWrite, JobStage, Purpose, State, Writing},
    steps::{self},
};

impl Executor {
    pub(super) fn begin_proof(&mut self) -> State {
        self.postcondition = Postcondition::new(self.clocks.now);
        self.prove()
    }

    /// Takes the next step for the transition in flight: its undo if that is unfinished, or else its postcondition.
    pub(super) fn prove(&mut self) -> State {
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
        let Some(drop_in) = self.drop_in_before(&in_flight.intent) else { return self.end_round() };
        self.command(Command::WriteDropIn(drop_in), State::WritingDropIn(Writing::Undo))
    }

    /// Goes on with an undo that a crash interrupted after it had restored the drop-in.
    pub(super) fn resume_undo(&mut self, observed: Option<&Observed>) -> State {
        let Some(in_flight) = self.journal.in_flight() else { return self.end_round() };
        let started = observed.and_then(|observed| observed.at(self.clocks.now)?.unit_snapshot.as_ref()?.started);
        // `Restored` has moved `began` to when the drop-in was loaded again.
        let restarted = started.is_some_and(|started| started > in_flight.began);
        self.restart_restored(restarted)
    }

    /// Runs the second half of an undo. `restarted` says that the unit already runs under the restored drop-in.
    pub(super) fn restart_restored(&mut self, restarted: bool) -> State {
        let Some(in_flight) = self.journal.in_flight() else { return self.end_round() };
        self.run(steps::restart_restored(in_flight, restarted), JobStage::Final)
    }

    /// Checks one snapshot, and then waits, journals what the snapshot shows, or ends the transition.
    pub(super) fn check_postcondition(&mut self, observed: Option<&Observed>) -> State {
        let Some(in_flight) = self.journal.in_flight().cloned() else { return self.end_round() };
        match (self.postcondition.check(&in_flight, observed, self.clocks), &in_flight.undo) {
            (Progress::Append(event), _) => self.append(event, AfterWrite::ContinueProof),
            (Progress::Proven, None) => {
                let cause = match &in_flight.lost {
                    Some(lost) => {
                        JournalSetAside.because(format!("the journal is set aside as {DAMAGED_JOURNAL}; lost: {lost}"))
                    }
                    None if in_flight.intent.action == Action::Reboot => Proven.because("the node has a new boot id"),
                    None => Proven.because("it has held through its soak"),
                };
                self.end(self.record_of(&in_flight, Step::Succeeded, cause))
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
    pub(super) fn fail(&mut self, cause: Cause) -> State {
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
}
