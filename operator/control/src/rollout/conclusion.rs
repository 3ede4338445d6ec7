//! The phase and the conditions that follow from the rest of a proposal's status.

use jiff::Timestamp;
use nodevouch_api::{
    Cause, Condition, ConditionStatus, ConditionType, Halt, Phase, ProposalStatus, TransitionReason::*,
};
use nodevouch_model::whole_seconds;

use super::{Effect, Proposal};

/// Sets the phase, the reason and the conditions of `status`.
///
/// `progress` is the phase and the cause to show if the proposal has not ended. `None` leaves them as they were.
pub(super) fn conclude(status: &mut ProposalStatus, progress: Option<(Phase, Cause)>, generation: i64, now: Timestamp) {
    let unchanged = || (status.phase, status.reason.unwrap_or(Deciding).because(&status.message));
    let (phase, Cause { reason, message }) = final_phase(status).or(progress).unwrap_or_else(unchanged);
    status.finished_at = phase.is_final().then(|| whole_seconds(now));
    if phase.is_final() {
        status.halt = None;
    }
    status.progress = status.digest.as_ref().map(|_| format!("{}/{}", status.nodes.done(), status.nodes.len()));
    let condition = |type_, value| {
        let same = status.conditions.iter().find(|old| old.type_ == type_ && old.status == value);
        let last_transition_time = same.map_or_else(|| whole_seconds(now), |old| old.last_transition_time.clone());
        let message = message.clone();
        Condition { type_, status: value, reason, message, last_transition_time, observed_generation: generation }
    };
    let ready = |value| condition(ConditionType::Ready, value);
    let marker = status.conditions.iter().find(|old| old.type_ == ConditionType::Compact).cloned();
    status.conditions = match phase {
        Phase::Pending | Phase::AwaitingApproval | Phase::Running => {
            vec![ready(ConditionStatus::Unknown), condition(ConditionType::Reconciling, ConditionStatus::True)]
        }
        Phase::Succeeded => vec![ready(ConditionStatus::True)],
        Phase::Failed | Phase::Rejected | Phase::Cancelled | Phase::Expired | Phase::DryRun => {
            vec![ready(ConditionStatus::False), condition(ConditionType::Stalled, ConditionStatus::True)]
        }
    };
    if status.nodes.compact.is_some() {
        status.conditions.extend(marker);
    }
    status.phase = phase;
    status.reason = Some(reason);
    status.message = message;
    status.observed_generation = generation;
}

/// Returns how the proposal has ended. `None` while a node is running, or while nodes are left and nothing halts it.
fn final_phase(status: &ProposalStatus) -> Option<(Phase, Cause)> {
    let nodes = &status.nodes;
    if !nodes.running.is_empty() {
        return None;
    }
    let regressed = status.halt.as_ref().is_some_and(|halt| halt.reason == Regressed);
    // With its lists missing, there is no telling whether a node that was proven has regressed.
    if !nodes.is_empty() && nodes.done() == nodes.len() && !regressed && nodes.compact.is_none() {
        let proven = nodes.succeeded.len();
        let skipped = nodes.skipped.len();
        let reason = if proven == 0 { NothingToDo } else { Proven };
        let notes: String =
            nodes.notes.iter().map(|note| format!("; on {}: {}", note.node, note.cause.message)).collect();
        return Some((Phase::Succeeded, reason.because(format!("nodes proven: {proven}; skipped: {skipped}{notes}"))));
    }
    let halt = status.halt.clone()?;
    let phase = match halt.reason.traits().proposal {
        _ if !nodes.failed.is_empty() => Phase::Failed,
        Halt::Succeeded => Phase::Succeeded,
        Halt::Cancelled => Phase::Cancelled,
        Halt::DryRun => Phase::DryRun,
        // The phases Expired and Rejected promise that nothing was done.
        Halt::Expired | Halt::Rejected if nodes.has_proven_any() => Phase::Failed,
        Halt::Expired => Phase::Expired,
        Halt::Rejected => Phase::Rejected,
    };
    Some((phase, halt))
}

/// Returns the write that a finished proposal's status still needs, if any.
///
/// Its last change is removed, because its audit lines have been printed by now. An edit of the spec changes nothing,
/// but tools still wait for `observedGeneration` to catch up.
pub(super) fn tidy(proposal: &Proposal) -> Option<Effect> {
    let Proposal { name, version, generation, status, .. } = proposal;
    if status.last_change.is_none() && status.observed_generation == *generation {
        return None;
    }
    let mut status = ProposalStatus { observed_generation: *generation, last_change: None, ..status.clone() };
    for condition in &mut status.conditions {
        condition.observed_generation = *generation;
    }
    Some(Effect::Status { proposal: name.clone(), version: version.clone(), status: status.into() })
}
