//! Gives out slots within the policy's budget, and takes back those that are no longer needed.

use std::collections::{BTreeMap, BTreeSet};

use nodevouch_api::{Cause, ScheduledTransition, TransitionReason::AwaitingSlot};
use nodevouch_model::whole_seconds;

use super::{
    Effect, Nodes, Now, Rollouts, Slot, Slots, Transition,
    transition::{self, CurrentTransition},
};
use crate::objects::Cordon;

/// The slots during one step. Each proposal must [`Self::keep`] the transitions that it still wants, because
/// [`Self::finish`] withdraws all the others.
pub(super) struct SlotAllocator {
    stored: Slots,
    /// The slots as they are to be written.
    next: Slots,
    /// The nodes that have a slot, and also those with a live intent, so that losing the ConfigMap frees nothing.
    taken: BTreeSet<String>,
    /// The nodes with a slot that a failed transition may still be disturbing, each with how. They keep their slot.
    unfinished: BTreeMap<String, &'static str>,
    /// How many nodes may be taken.
    budget: usize,
    /// The transitions that are kept, by node and serial, each with whether its node stays cordoned.
    kept: BTreeMap<(String, u64), bool>,
}

impl SlotAllocator {
    pub(super) fn new(rollouts: &Rollouts, nodes: &impl Nodes) -> Self {
        let stored = rollouts.slots.as_ref().map(|(slots, _)| slots.clone()).unwrap_or_default();
        let live = rollouts.transitions.iter().filter(|(_, transition)| transition.is_live()).map(|(node, _)| node);
        let taken = live.chain(stored.held.keys()).cloned().collect();
        // A later release's format may hold slots that cannot be read here, so none is given out beside those.
        let budget = match &rollouts.policy {
            Ok(policy) if stored.version == Slots::VERSION => policy.budget(nodes.all().count()),
            _ => 0,
        };
        let unfinished = stored.held.iter().filter_map(|(node, slot)| {
            let own = rollouts
                .transitions
                .get(node)
                .filter(|own| own.spec.serial == slot.scheduled.serial && !own.is_live())?;
            Some((node.clone(), transition::why_unfinished(node, own, nodes)?))
        });
        let unfinished = unfinished.collect();
        Self { next: stored.clone(), stored, taken, unfinished, budget, kept: BTreeMap::new() }
    }

    /// The transitions for which the proposal with this UID has a stored slot.
    pub(super) fn reserved_for(&self, proposal: &str) -> Vec<ScheduledTransition> {
        self.stored.held.values().filter(|slot| slot.proposal == proposal).map(|slot| slot.scheduled.clone()).collect()
    }

    /// Whether the budget has room for another node, and this node is not taken.
    pub(super) fn can_reserve(&self, node: &str) -> bool {
        self.taken.len() < self.budget && !self.taken.contains(node)
    }

    /// The cause that a proposal shows while it can reserve no slot.
    pub(super) fn awaiting_slot(&self) -> Cause {
        match self.unfinished.first_key_value() {
            Some((node, why)) => AwaitingSlot.because(format!(
                "{node} keeps its slot after a failed transition, because {why}; to go on regardless, delete its NodeTransition"
            )),
            None => AwaitingSlot.because("other proposals have the policy's budget, or its nodes"),
        }
    }

    /// Reserves a slot, which the proposal can use once it is stored. `last_serial` is the serial in the node's
    /// NodeTransition. The new one is higher even if the ConfigMap was lost.
    pub(super) fn reserve(&mut self, proposal: &str, node: &str, node_uid: &str, last_serial: u64, now: Now) {
        self.next.serial = self.next.serial.max(last_serial) + 1;
        let scheduled = ScheduledTransition {
            node: node.into(),
            node_uid: node_uid.into(),
            serial: self.next.serial,
            since: whole_seconds(now.wall),
        };
        self.taken.insert(node.into());
        self.next.held.insert(node.into(), Slot { proposal: proposal.into(), scheduled });
    }

    /// Keeps a transition and its slot through this step, and its node's cordon too if `cordoned` is set.
    pub(super) fn keep(&mut self, scheduled: &ScheduledTransition, cordoned: bool) {
        self.kept.insert((scheduled.node.clone(), scheduled.serial), cordoned);
    }

    /// Ends the step: withdraws what no proposal has kept, frees the slots of what has ended, and writes the slots.
    pub(super) fn finish(mut self, rollouts: &Rollouts, nodes: &impl Nodes, now: Now, effects: &mut Vec<Effect>) {
        self.clean_up_transitions(rollouts, nodes, now, effects);
        self.uncordon_nodes(rollouts, nodes, effects);
        self.free_slots(rollouts, nodes, effects);
        if self.next != self.stored && self.stored.version == Slots::VERSION {
            let version = rollouts.slots.as_ref().map(|(_, version)| version.clone());
            effects.push(Effect::Slots { version, slots: self.next });
        }
    }

    /// Whether the node's executor or its init system may still be at work for a transition, or its reboot is not over.
    fn is_busy(&self, rollouts: &Rollouts, node: &str) -> bool {
        self.unfinished.contains_key(node) || rollouts.transitions.get(node).is_some_and(Transition::is_live)
    }

    fn is_kept(&self, node: &str, serial: u64) -> bool {
        self.kept.contains_key(&(node.to_owned(), serial))
    }

    /// Deletes each NodeTransition whose Node is gone or was made again, and withdraws each live one that is not kept.
    fn clean_up_transitions(&self, rollouts: &Rollouts, nodes: &impl Nodes, now: Now, effects: &mut Vec<Effect>) {
        for (node, stored) in &rollouts.transitions {
            if nodes.node(node).map(|facts| &facts.uid) != stored.node_uid.as_ref() {
                effects.push(Effect::DeleteTransition { node: node.clone(), version: stored.version.clone() });
            } else if stored.is_live() && !self.is_kept(node, stored.spec.serial) {
                effects.extend(transition::withdraw(node, stored, transition::not_continued(), now));
            }
        }
    }

    fn uncordon_nodes(&self, rollouts: &Rollouts, nodes: &impl Nodes, effects: &mut Vec<Effect>) {
        let stays_cordoned = |node: &str| self.kept.iter().any(|((name, _), cordoned)| *cordoned && name == node);
        for (node, facts) in nodes.all() {
            if facts.cordoned && !stays_cordoned(node) && !self.is_busy(rollouts, node) {
                effects.push(Effect::Cordon { node: node.into(), to: Cordon::Lifted });
            }
        }
    }

    /// Frees each slot that is not kept, once its transition has ended and its node is uncordoned.
    fn free_slots(&mut self, rollouts: &Rollouts, nodes: &impl Nodes, effects: &mut Vec<Effect>) {
        for (node, Slot { proposal, scheduled }) in &self.stored.held {
            if self.is_kept(node, scheduled.serial) {
                continue;
            }
            let Some(facts) = nodes.node(node).filter(|facts| facts.uid == scheduled.node_uid) else {
                self.next.held.remove(node);
                continue;
            };
            if self.is_busy(rollouts, node) {
                continue;
            }
            let stored = rollouts.transitions.get(node);
            if stored.is_none_or(|stored| stored.spec.serial < scheduled.serial) {
                // A write of the intent may still be on its way, and only a later version of the object keeps it out.
                let first = CurrentTransition::new(proposal, scheduled, 0);
                effects.extend(transition::write_withdrawal(&first, stored, transition::not_continued()));
            } else if !facts.cordoned || facts.terminating {
                self.next.held.remove(node);
            }
        }
    }
}
