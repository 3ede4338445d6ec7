//! The phase and the conditions that follow from the rest of a proposal's status.

use jiff::Timestamp;
use nodevouch_api::{
    Cause, Condition, ConditionStatus, ConditionType, Halt, Phase, ProposalStatus, TransitionReason::*,
};
use nodevouch_model::whole_seconds;

use super::{Effect, Proposal};

/// `standing` is where the proposal is if it has not ended, and absent if that is as before.
pub(super) fn conclude(status: &mut ProposalStatus, standing: Option<(Phase, Cause)>, generation: i64, now: Timestamp) {
    let before = || (status.phase, status.reason.unwrap_or(Deciding).because(&status.message));
    let (phase, Cause { reason, message }) = end(status).or(standing).unwrap_or_else(before);
    status.finished_at = phase.is_final().then(|| whole_seconds(now));
    status.halt.take_if(|_| phase.is_final());
    status.progress = status.digest.as_ref().map(|_| format!("{}/{}", status.nodes.done(), status.nodes.len()));
    let (ready, abnormal) = match phase {
        Phase::Succeeded => (ConditionStatus::True, None),
        _ if phase.is_final() => (ConditionStatus::False, Some(ConditionType::Stalled)),
        _ => (ConditionStatus::Unknown, Some(ConditionType::Reconciling)),
    };
    let wanted =
        [(ConditionType::Ready, ready)].into_iter().chain(abnormal.map(|type_| (type_, ConditionStatus::True)));
    let condition = |(type_, value)| {
        let same = status.conditions.iter().find(|old| (old.type_, old.status) == (type_, value));
        let last_transition_time = same.map_or_else(|| whole_seconds(now), |old| old.last_transition_time.clone());
        let message = message.clone();
        Condition { type_, status: value, reason, message, last_transition_time, observed_generation: generation }
    };
    status.conditions = wanted.map(condition).collect();
    (status.phase, status.reason, status.message, status.observed_generation) =
        (phase, Some(reason), message, generation);
}

fn end(status: &ProposalStatus) -> Option<(Phase, Cause)> {
    let nodes = Some(&status.nodes).filter(|nodes| nodes.running.is_empty())?;
    let regressed = status.halt.as_ref().is_some_and(|halt| halt.reason == Regressed);
    if !nodes.is_empty() && nodes.done() == nodes.len() && !regressed {
        let (proven, skipped) = (nodes.succeeded.len(), nodes.skipped.len());
        let reason = if proven == 0 { NothingToDo } else { Proven };
        return Some((Phase::Succeeded, reason.because(format!("nodes proven: {proven}; skipped: {skipped}"))));
    }
    let halt = status.halt.clone()?;
    let phase = match halt.reason.traits().proposal {
        _ if !nodes.failed.is_empty() => Phase::Failed,
        Halt::Succeeded => Phase::Succeeded,
        Halt::Cancelled => Phase::Cancelled,
        // The phases Expired and Rejected promise that nothing was done.
        Halt::Expired | Halt::Rejected if !nodes.succeeded.is_empty() => Phase::Failed,
        Halt::Expired => Phase::Expired,
        Halt::Rejected => Phase::Rejected,
    };
    Some((phase, halt))
}

/// An edit after the end changes nothing, and tools still wait for it to be seen.
pub(super) fn observed(proposal: &Proposal) -> Effect {
    let mut status = ProposalStatus { observed_generation: proposal.generation, ..proposal.status.clone() };
    status.conditions.iter_mut().for_each(|condition| condition.observed_generation = proposal.generation);
    let (proposal, version) = (proposal.name.clone(), proposal.version.clone());
    Effect::Status { proposal, version, status: status.into(), audit: Vec::new() }
}
