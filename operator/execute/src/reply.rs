//! How the executor answers the intent in its NodeTransition, while no transition is in flight.
//!
//! The operator may withdraw an intent only from a version of the object that does not say `Acting`. So the executor
//! first says `Acting`, and acts only once its watch shows that beside the same intent.

use nodevouch_api::{Cause, NodeTransition, Stage, Step, TransitionReason::*, TransitionRecord};
use nodevouch_model::journal::JournalState;

pub(crate) enum Reply<'a> {
    /// The transition has ended. Say so again, whatever has become of the object.
    Repeat(&'a TransitionRecord),
    /// End it without acting.
    End(Step, Cause),
    /// Wait for the operator, or for the watch.
    Wait,
    /// Check the intent against a fresh snapshot, and say what comes of that.
    Admit,
    Act,
}

/// `said` is the last record that this process has put in the status.
pub(crate) fn reply<'a>(
    object: &'a NodeTransition,
    said: Option<&'a TransitionRecord>,
    journal: &'a JournalState,
    journal_fault: Option<&Cause>,
) -> Reply<'a> {
    let is_this = |record: &&TransitionRecord| record.id == object.spec.id;
    let stored = object.status.as_ref().and_then(|status| status.current.as_ref()).filter(is_this);
    let said = said.filter(is_this);
    let mut records = journal.history.iter().filter(is_this).chain(said).chain(stored);
    if let Some(end) = records.find(|record| record.step.is_final()) {
        return Reply::Repeat(end);
    }
    let stored = stored.map(|record| record.step);
    let said = said.map(|record| record.step);
    if said.is_none() && stored.is_some_and(Step::is_in_progress) {
        let message = "the executor was stopped as it began, and its journal shows nothing done";
        return Reply::End(Step::Failed, Interrupted.because(message));
    }
    match (object.spec.stage, journal_fault) {
        (Stage::Withdrawn, _) => Reply::End(Step::Refused, Held.because("the operator has taken it back")),
        (Stage::Prepare | Stage::Act, Some(fault)) => Reply::End(Step::Refused, fault.clone()),
        (Stage::Prepare, None) if said == Some(Step::Prepared) => Reply::Wait,
        (Stage::Act, None) if said == Some(Step::Acting) && stored == said => Reply::Act,
        (Stage::Act, None) if said == Some(Step::Acting) => Reply::Wait,
        (Stage::Prepare | Stage::Act, None) => Reply::Admit,
    }
}
