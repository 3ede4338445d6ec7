//! How the executor answers the intent in its NodeTransition, while no transition is in flight.
//!
//! The operator may withdraw an intent only from a version of the object whose status does not say `Acting`. So the
//! executor first reports `Acting`, and acts only once its watch shows that status beside the same intent.

use nodevouch_api::{Cause, NodeTransition, Stage, Step, TransitionReason::*, TransitionRecord};
use nodevouch_model::journal::JournalState;

/// What the executor does about the intent.
pub(crate) enum Reply<'a> {
    /// The transition has already ended. Report its final record again, whatever has become of the object.
    Repeat(&'a TransitionRecord),
    /// The transition has succeeded, and the operator's own checks have then failed it. Journal this record instead.
    Overrule(Box<TransitionRecord>),
    /// End the transition without acting.
    End(Step, Cause),
    /// Wait for the operator's next stage, or for the watch to show `Acting`.
    Wait,
    /// Check the intent against a fresh snapshot, and report the result.
    Admit,
    /// Carry out the intent. The operator can no longer withdraw it.
    Act,
}

/// Decides how to answer the intent in `object`. `reported` is the last record that this process has put in the status.
pub(crate) fn reply<'a>(
    object: &'a NodeTransition,
    reported: Option<&'a TransitionRecord>,
    journal: &'a JournalState,
    journal_fault: Option<&Cause>,
) -> Reply<'a> {
    let is_of_this_transition = |record: &&TransitionRecord| record.id == object.spec.id;
    let stored = object.status.as_ref().and_then(|status| status.current.as_ref()).filter(is_of_this_transition);
    let reported = reported.filter(is_of_this_transition);
    if let Some(failure) = object.spec.result.as_ref().filter(|result| result.reason != Proven)
        && let Some(past) = journal.history.iter().find(is_of_this_transition)
        && past.step == Step::Succeeded
    {
        return Reply::Overrule(TransitionRecord { step: Step::Failed, cause: failure.clone(), ..past.clone() }.into());
    }
    let mut records = journal.history.iter().filter(is_of_this_transition).chain(reported).chain(stored);
    if let Some(end) = records.find(|record| record.step.is_final()) {
        return Reply::Repeat(end);
    }
    let stored = stored.map(|record| record.step);
    let reported = reported.map(|record| record.step);
    // An earlier process reported that it was acting, and the journal has no trace of the transition.
    if reported.is_none() && stored.is_some_and(Step::is_in_progress) {
        let message = "the executor was stopped as it began, and its journal shows nothing done";
        return Reply::End(Step::Failed, Interrupted.because(message));
    }
    match (object.spec.stage, journal_fault) {
        (Stage::Withdrawn, _) => {
            let why = object.spec.withdrawal.as_ref().map(|cause| format!(": {}", cause.message)).unwrap_or_default();
            Reply::End(Step::Refused, Held.because(format!("the operator has taken it back{why}")))
        }
        (Stage::Prepare | Stage::Act, Some(fault)) => Reply::End(Step::Refused, fault.clone()),
        // A drain may outlast both the intent's expiry and the process that answered it.
        (Stage::Prepare, None) if reported.or(stored) == Some(Step::Prepared) => Reply::Wait,
        (Stage::Act, None) if reported == Some(Step::Acting) && stored == reported => Reply::Act,
        (Stage::Act, None) if reported == Some(Step::Acting) => Reply::Wait,
        (Stage::Prepare | Stage::Act, None) => Reply::Admit,
    }
}
