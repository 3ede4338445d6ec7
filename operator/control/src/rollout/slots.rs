//! The fleet's budget: which nodes are taken, and by whom.

use std::collections::{BTreeMap, BTreeSet};

use nodevouch_api::{ScheduledTransition, TransitionReason};
use nodevouch_model::whole_seconds;
use serde::{Deserialize, Serialize};

use super::{Effect, Nodes, Now, Rollouts, transition};

/// As it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slots {
    pub version: u32,
    /// The last that was given out.
    pub serial: u64,
    /// By node.
    pub held: BTreeMap<String, Slot>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    /// The proposal's UID.
    pub proposal: String,
    pub turn: ScheduledTransition,
}

impl Slots {
    pub const VERSION: u32 = 1;
}

impl Default for Slots {
    fn default() -> Self {
        Self { version: Self::VERSION, serial: 0, held: BTreeMap::new() }
    }
}

/// The slots during one step.
pub(super) struct SlotAllocator {
    stored: Slots,
    next: Slots,
    /// Also the nodes with a live intent, so that losing the object frees nothing.
    taken: BTreeSet<String>,
    budget: usize,
    /// The turns that a proposal still looks after, by node and serial, each with whether its node stays cordoned.
    tended: BTreeMap<(String, u64), bool>,
}

impl SlotAllocator {
    pub(super) fn new(world: &Rollouts, nodes: &impl Nodes) -> Self {
        let stored = world.slots.as_ref().map(|(slots, _)| slots.clone()).unwrap_or_default();
        let live = world.transitions.iter().filter(|(_, transition)| transition.is_live()).map(|(node, _)| node);
        let taken = live.chain(stored.held.keys()).cloned().collect();
        // What a later release has stored may hold more than can be read here.
        let policy = world.policy.as_ref().ok().filter(|_| stored.version == Slots::VERSION);
        let budget = policy.map_or(0, |policy| policy.budget(nodes.all().count()));
        Self { next: stored.clone(), stored, taken, budget, tended: BTreeMap::new() }
    }

    /// The turns that a proposal has a stored slot for.
    pub(super) fn of(&self, proposal: &str) -> Vec<ScheduledTransition> {
        self.stored.held.values().filter(|slot| slot.proposal == proposal).map(|slot| slot.turn.clone()).collect()
    }

    pub(super) fn has_room(&self) -> bool {
        self.taken.len() < self.budget
    }

    pub(super) fn is_free(&self, node: &str) -> bool {
        !self.taken.contains(node)
    }

    /// `last` is the serial in the node's NodeTransition.
    pub(super) fn claim(&mut self, proposal: &str, (node, node_uid): (&str, &str), last: u64, now: Now) {
        self.next.serial = self.next.serial.max(last) + 1;
        let (serial, since) = (self.next.serial, whole_seconds(now.wall));
        let turn = ScheduledTransition { node: node.into(), node_uid: node_uid.into(), serial, since };
        self.taken.insert(node.into());
        self.next.held.insert(node.into(), Slot { proposal: proposal.into(), turn });
    }

    pub(super) fn tend(&mut self, turn: &ScheduledTransition, cordoned: bool) {
        self.tended.insert((turn.node.clone(), turn.serial), cordoned);
    }

    /// Winds down whatever no proposal looks after, and gives back the slots of what has ended.
    pub(super) fn close(mut self, world: &Rollouts, nodes: &impl Nodes, now: Now, effects: &mut Vec<Effect>) {
        let is_tended = |node: &str, serial| self.tended.contains_key(&(node.to_owned(), serial));
        let held = TransitionReason::Held.because("the proposal does not go on with this node");
        for (node, transition) in &world.transitions {
            if nodes.node(node).map(|facts| &facts.uid) != transition.node_uid.as_ref() {
                effects.push(Effect::DeleteTransition { node: node.clone(), version: transition.version.clone() });
            } else if transition.is_live() && !is_tended(node, transition.spec.serial) {
                effects.extend(transition::wind_down(node, transition, held.clone(), now));
            }
        }
        let wants_cordon = |node: &str| self.tended.iter().any(|((name, _), cordoned)| *cordoned && name == node);
        let busy = |node: &str| world.transitions.get(node).is_some_and(|transition| transition.is_live());
        for (node, _) in nodes.all().filter(|(node, facts)| facts.cordoned && !wants_cordon(node) && !busy(node)) {
            effects.push(Effect::Cordon { node: node.into(), cordoned: false });
        }
        for (node, Slot { proposal, turn }) in &self.stored.held {
            let facts = nodes.node(node).filter(|facts| facts.uid == turn.node_uid);
            let transition = world.transitions.get(node);
            match (facts, transition.filter(|transition| transition.spec.serial >= turn.serial)) {
                _ if is_tended(node, turn.serial) => {}
                // A write of its intent may still be on its way, and only a later version keeps that out.
                (Some(_), None) if !busy(node) => {
                    effects.extend(transition::withdrawal(proposal, turn, transition, held.clone()))
                }
                (Some(facts), _) if busy(node) || (facts.cordoned && !facts.terminating) => {}
                _ => drop(self.next.held.remove(node)),
            }
        }
        if self.next != self.stored && self.stored.version == Slots::VERSION {
            effects.push(Effect::Slots {
                version: world.slots.as_ref().map(|(_, version)| version.clone()),
                slots: self.next,
            });
        }
    }
}
