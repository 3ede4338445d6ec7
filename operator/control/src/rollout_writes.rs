//! Runs the rollouts and the repairs at a bounded rate, and puts their effects through the write queue.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    time::Duration,
};

use nodevouch_model::{Clocks, Moment};

use crate::{
    index::Index,
    queue::{Basis, WriteKind, WriteQueue},
    rollout::{Effect, Eviction, Now, Repairs, RolloutObject, Rollouts, audit::AuditLine},
    write::{RolloutKey, WriteKey, WriteResult},
};

/// The least time between two steps, however much changes.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(20);
/// The time between two steps while nothing changes. Repairs always step at this interval.
const LONGEST_INTERVAL: Duration = Duration::from_millis(500);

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
}

impl RolloutReconciler {
    /// `operator` is the user name under which the operator proposes repairs.
    pub(crate) fn new(operator: String) -> Self {
        Self { rollouts: Rollouts { operator, ..Default::default() }, ..Default::default() }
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

    /// Steps if that is due, and queues the effects. Returns the audit lines of the repairs.
    pub(crate) fn reconcile(&mut self, index: &Index, queue: &mut WriteQueue, clocks: Clocks) -> Vec<AuditLine> {
        if clocks.now < self.deadline() {
            return Vec::new();
        }
        self.last_step = clocks.now;
        self.dirty = false;
        let healthy_since = *self.healthy_since.get_or_insert(clocks.now);
        let now = Now { wall: clocks.timestamp(), moment: clocks.now, healthy_since };
        let (repair_effects, lines) = if clocks.now >= self.last_repair_step + LONGEST_INTERVAL {
            self.last_repair_step = clocks.now;
            self.repairs.step(&self.rollouts, index, now)
        } else {
            (Vec::new(), Vec::new())
        };
        for effect in repair_effects.into_iter().chain(self.rollouts.step(index, now)) {
            let (key, basis) = key_and_basis(&effect);
            // Of two effects on one object the second would conflict, so it waits for a later step.
            if let Entry::Vacant(entry) = self.effects.entry(key.clone()) {
                entry.insert(effect);
                let kind = if key == RolloutKey::Slots { WriteKind::Slots } else { WriteKind::Rollout };
                queue.add(WriteKey::Rollout(key), kind, basis);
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

    /// Stores what the call has found out, for the next step.
    pub(crate) fn finish_write(&mut self, key: RolloutKey, result: WriteResult, queue: &mut WriteQueue, now: Moment) {
        self.mark_dirty();
        match (key, result) {
            (RolloutKey::AccessReview(review), WriteResult::Reviewed { allowed }) => {
                // No watch shows an answer, and the same review may be needed again at once.
                queue.remove(&WriteKey::Rollout(RolloutKey::AccessReview(review.clone())));
                self.rollouts.access.record(*review, allowed, now);
            }
            (RolloutKey::Drain(node), WriteResult::Evicted { transition, blocker }) => {
                self.rollouts.evictions.insert(node, Eviction { transition, blocker });
            }
            (RolloutKey::KubeletLease(node), WriteResult::KubeletRenewed(time)) => {
                self.rollouts.kubelet_renewals.insert(node, time);
            }
            _ => {}
        }
    }
}

/// Returns the effect's key in the write queue, and the basis by which the queue knows a retry.
fn key_and_basis(effect: &Effect) -> (RolloutKey, Basis) {
    use RolloutKey::*;
    let versioned = |version: Option<&String>| version.cloned().map_or(Basis::Unversioned, Basis::ResourceVersion);
    match effect {
        Effect::ReviewAccess(review) => (AccessReview(review.clone().into()), Basis::Unversioned),
        Effect::Propose { proposal, .. } => (Proposal(proposal.clone()), Basis::Unversioned),
        Effect::Status { proposal, version, .. }
        | Effect::SetFinalizer { proposal, version, .. }
        | Effect::DeleteProposal { proposal, version } => (Proposal(proposal.clone()), versioned(Some(version))),
        Effect::Slots { version, .. } => (Slots, versioned(version.as_ref())),
        Effect::Transition { node, version, .. } => (NodeTransition(node.clone()), versioned(version.as_ref())),
        Effect::DeleteTransition { node, version } => (NodeTransition(node.clone()), versioned(Some(version))),
        Effect::Cordon { node, cordoned } => (Drain(node.clone()), Basis::Cordon(*cordoned)),
        Effect::Evict { node, .. } => (Drain(node.clone()), Basis::Unversioned),
        Effect::ReadKubeletLease { node } => (KubeletLease(node.clone()), Basis::Unversioned),
    }
}
