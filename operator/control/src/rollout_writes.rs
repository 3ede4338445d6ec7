//! Runs the rollouts and the repairs at a bounded rate, and puts their effects through the write queue.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    time::Duration,
};

use nodevouch_model::{Clocks, Moment};

use crate::{
    audit_line::AuditLine,
    index::Index,
    queue::{Basis, WriteKind, WriteQueue},
    rollout::{CallResult, Effect, Now, Repairs, RolloutObject, Rollouts},
    write::{RolloutKey, WriteKey, WriteResult},
};

/// The least time between two steps, however much changes.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(20);
/// The time between two steps while nothing changes. The operator's own proposals are always looked after at this
/// interval.
const LONGEST_INTERVAL: Duration = Duration::from_millis(500);
/// The watches on the policy and the approvals count as stalled once this many lists in a row have differed from them.
/// A single one may only have overtaken them.
const DIFFERENCES_TO_RELIST: u32 = 3;

/// Owns the rollouts and the repairs, and decides when they step.
#[derive(Debug, Default)]
pub(crate) struct RolloutReconciler {
    pub(crate) rollouts: Rollouts,
    pub(crate) repairs: Repairs,
    /// The effects of the last step that have not been started.
    effects: BTreeMap<RolloutKey, Effect>,
    /// Something that a rollout may be waiting for has changed since the last step.
    dirty: bool,
    last_step: Moment,
    last_repair_step: Moment,
    /// Since when the watches have been healthy.
    healthy_since: Option<Moment>,
    /// How many lists of the policy and the approvals in a row have differed from their watches.
    differences: u32,
}

impl RolloutReconciler {
    /// `operator` is the user name under which the operator proposes repairs.
    pub(crate) fn new(operator: String) -> Self {
        Self { rollouts: Rollouts::new(operator), ..Default::default() }
    }

    pub(crate) fn set(&mut self, object: RolloutObject) {
        self.rollouts.set(object);
        self.mark_dirty();
    }

    pub(crate) fn mark_dirty(&mut self) {
        self.dirty = true;
    }

    pub(crate) fn outage_ended(&mut self, now: Moment) {
        self.healthy_since = Some(now);
    }

    /// When the next step is due.
    pub(crate) fn deadline(&self) -> Moment {
        self.last_step + if self.dirty { SHORTEST_INTERVAL } else { LONGEST_INTERVAL }
    }

    /// Steps if that is due, and queues the effects. Returns the audit lines that belong to no proposal.
    pub(crate) fn reconcile(&mut self, index: &Index, queue: &mut WriteQueue, clocks: Clocks) -> Vec<AuditLine> {
        if clocks.now < self.deadline() {
            return Vec::new();
        }
        self.last_step = clocks.now;
        self.dirty = false;
        let healthy_since = *self.healthy_since.get_or_insert(clocks.now);
        let now = Now { wall: clocks.timestamp(), moment: clocks.now, healthy_since };
        let (own_proposals, lines) = if clocks.now >= self.last_repair_step + LONGEST_INTERVAL {
            self.last_repair_step = clocks.now;
            let (mut effects, mut lines) = self.repairs.step(&self.rollouts, index, now);
            effects.extend(self.rollouts.step_unattended(index, now));
            lines.extend(self.rollouts.count_unattributed_restarts(index, now));
            (effects, lines)
        } else {
            (Vec::new(), Vec::new())
        };
        for effect in own_proposals.into_iter().chain(self.rollouts.step(index, now)) {
            let (key, basis) = key_and_basis(&effect);
            // Of two effects on one object the second would conflict, so it waits for a later step.
            if let Entry::Vacant(entry) = self.effects.entry(key.clone()) {
                entry.insert(effect);
                queue.add(WriteKey::Rollout(key.clone()), kind_of(&key), basis);
            }
        }
        lines
    }

    /// The effect for a key that has come out of the queue, if the last step had one.
    pub(crate) fn start_write(&mut self, key: &RolloutKey) -> Option<Effect> {
        self.effects.remove(key)
    }

    /// An effect is valid only at the step that produced it: an access review, for one, goes stale. So one that could
    /// not start right away is dropped, and a later step decides it again.
    pub(crate) fn drop_effects(&mut self) {
        self.effects.clear();
    }

    /// Stores what the call has found out, for the next step. Returns whether the watches on the policy and the
    /// approvals have turned out to be stalled.
    pub(crate) fn finish_write(
        &mut self,
        key: RolloutKey,
        result: WriteResult,
        queue: &mut WriteQueue,
        now: Moment,
    ) -> bool {
        self.mark_dirty();
        let mut is_answered = matches!(result, WriteResult::Reviewed { .. } | WriteResult::Pods(_));
        if let WriteResult::PolicyAndApprovals(listed) = &result {
            is_answered = **listed == self.rollouts.policy_and_approvals();
            self.differences = if is_answered { 0 } else { self.differences + 1 };
        }
        // No watch shows an answer, and the same question may be asked again at once.
        if is_answered {
            queue.remove(&WriteKey::Rollout(key.clone()));
        }
        record(&mut self.rollouts, key, result, now);
        let are_stalled = self.differences == DIFFERENCES_TO_RELIST;
        self.differences %= DIFFERENCES_TO_RELIST;
        are_stalled
    }
}

/// Stores what a call has found out.
pub(crate) fn record(rollouts: &mut Rollouts, key: RolloutKey, result: WriteResult, now: Moment) {
    let mut remember = |id: &str, answer| {
        if let Some(memory) = rollouts.memory_mut(id) {
            memory.record(answer);
        }
    };
    match (key, result) {
        (RolloutKey::Pods(id), WriteResult::Pods(list)) => remember(&id, CallResult::Pods(Ok(list))),
        (RolloutKey::Pods(id), WriteResult::FailedWith(error)) => remember(&id, CallResult::Pods(Err(error))),
        (RolloutKey::Eviction { transition, pod_uid }, WriteResult::Accepted) => {
            remember(&transition, CallResult::Eviction { pod_uid, result: Ok(()) });
        }
        (RolloutKey::Eviction { transition, pod_uid }, WriteResult::FailedWith(error)) => {
            remember(&transition, CallResult::Eviction { pod_uid, result: Err(error) });
        }
        (RolloutKey::Canary(id), WriteResult::FailedWith(error)) => remember(&id, CallResult::CanaryRefused(error)),
        (RolloutKey::AccessReview(review), WriteResult::Reviewed { allowed }) => {
            rollouts.access.record(*review, allowed, now)
        }
        (RolloutKey::PolicyAndApprovals, WriteResult::PolicyAndApprovals(listed)) => {
            rollouts.access.watches_confirmed = (*listed == rollouts.policy_and_approvals()).then_some(now);
        }
        (RolloutKey::EmptyDirPods(proposal), WriteResult::EmptyDirPods(found)) => {
            rollouts.empty_dir_pods.insert(proposal, (Ok(found), now));
        }
        (RolloutKey::EmptyDirPods(proposal), WriteResult::FailedWith(error)) => {
            rollouts.empty_dir_pods.insert(proposal, (Err(error), now));
        }
        _ => {}
    }
}

/// Returns the key of the effect in the write queue.
#[cfg(test)]
pub(crate) fn key_of(effect: &Effect) -> RolloutKey {
    key_and_basis(effect).0
}

fn kind_of(key: &RolloutKey) -> WriteKind {
    use RolloutKey::*;
    match key {
        Slots => WriteKind::Slots,
        Pods(_) | Eviction { .. } | EmptyDirPods(_) => WriteKind::Pods,
        AccessReview(_) | PolicyAndApprovals | Proposal(_) | NodeSet(_) | NodeTransition(_) | Cordon(_) | Canary(_) => {
            WriteKind::Rollout
        }
    }
}

/// Returns the effect's key in the write queue, and the basis by which the queue knows a retry.
fn key_and_basis(effect: &Effect) -> (RolloutKey, Basis) {
    use RolloutKey::*;
    let versioned = |version: Option<&String>| version.cloned().map_or(Basis::Unversioned, Basis::ResourceVersion);
    match effect {
        Effect::ReviewAccess(review) => (AccessReview(review.clone().into()), Basis::Unversioned),
        Effect::ReadPolicyAndApprovals => (PolicyAndApprovals, Basis::Unversioned),
        Effect::Propose { proposal, .. } => (Proposal(proposal.clone()), Basis::Unversioned),
        Effect::Status { proposal, version, .. }
        | Effect::SetFinalizer { proposal, version, .. }
        | Effect::Pause { proposal, version }
        | Effect::DeleteProposal { proposal, version } => (Proposal(proposal.clone()), versioned(Some(version))),
        Effect::CreateNodeSet { name, .. } => (NodeSet(name.clone()), Basis::Unversioned),
        Effect::Slots { version, .. } => (Slots, versioned(version.as_ref())),
        Effect::Transition { node, version, .. } => (NodeTransition(node.clone()), versioned(version.as_ref())),
        Effect::DeleteTransition { node, version } => (NodeTransition(node.clone()), versioned(Some(version))),
        Effect::Cordon { node, to } => (Cordon(node.clone()), Basis::Cordon(*to)),
        Effect::ListPods { transition, .. } => (Pods(transition.clone()), Basis::Unversioned),
        Effect::Evict { transition, pod } => {
            (Eviction { transition: transition.clone(), pod_uid: pod.uid.clone() }, Basis::Unversioned)
        }
        Effect::CreateCanary { transition, .. } | Effect::DeleteCanary { transition } => {
            (Canary(transition.clone()), Basis::Unversioned)
        }
        Effect::FindEmptyDirPods { proposal_uid, .. } => (EmptyDirPods(proposal_uid.clone()), Basis::Unversioned),
    }
}
