//! From proposals to turns on nodes. [`Rollouts::step`] reads the objects as last seen, and gives the writes that follow.
//! It remembers nothing, and each write names the version that it was decided from, so any operator can take over.
//!
//! A node's turn passes three objects, and a stale view of any of them can only fail its write:
//!
//! 1. The [`Slots`] get the node. That one object bounds the whole fleet.
//! 2. The proposal's status lists it as running. So no node starts after a failure, a pause or a cancel.
//! 3. Its NodeTransition gets the intent. The executor acts only once it has seen its own `Acting` beside that intent,
//!    and the operator withdraws an intent only from a version without it.
//!
//! The slot is given back only when the NodeTransition shows an outcome or a withdrawal.

mod access;
pub mod audit;
mod conclusion;
mod from_index;
mod need;
mod proposal;
mod repair;
mod review;
mod slots;
#[cfg(test)]
mod tests;
mod topology;
mod transition;
mod view;

use std::{collections::BTreeMap, time::Duration};

pub use access::{AccessCache, AccessReview};
use jiff::Timestamp;
use nodevouch_api::{InvalidSpec, NodeTransitionSpec, ProposalStatus, Stage, TransitionProposalSpec, TransitionRecord};
use nodevouch_model::Moment;
pub use repair::Repairs;
pub use slots::{Slot, Slots};
pub use view::{Coverage, Daemon, DaemonView, Nodes, Registry, Seen};

use self::{proposal::ProposalReconciler, slots::SlotAllocator};
use crate::decision::{Policy, approval::Approval};

/// After the operator has been away, the nodes get this long to be heard before anything is overdue.
const CATCH_UP: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Proposal {
    pub name: String,
    pub uid: String,
    pub version: String,
    pub generation: i64,
    pub created: Timestamp,
    pub deleting: bool,
    /// It has our finalizer.
    pub has_finalizer: bool,
    pub spec: Result<TransitionProposalSpec, InvalidSpec>,
    pub status: ProposalStatus,
}

/// A NodeTransition.
#[derive(Clone, Debug)]
pub struct Transition {
    pub version: String,
    pub node_uid: Option<String>,
    pub spec: NodeTransitionSpec,
    pub current: Option<TransitionRecord>,
}

impl Transition {
    /// What the executor says of the turn that is in the spec.
    pub fn record(&self) -> Option<&TransitionRecord> {
        self.current.as_ref().filter(|record| record.id == self.spec.id)
    }

    /// The executor is acting on it, or may yet.
    fn is_live(&self) -> bool {
        self.spec.stage != Stage::Withdrawn && self.record().is_none_or(|record| !record.step.is_final())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub wall: Timestamp,
    pub moment: Moment,
    /// Since when this operator has been in contact with the cluster.
    pub in_contact: Moment,
}

impl Now {
    fn is_overdue(self, since: Timestamp, allowed: Duration) -> bool {
        since.checked_add(allowed).is_ok_and(|due| due < self.wall) && self.moment >= self.in_contact + CATCH_UP
    }
}

/// A `version` that is absent means that the object must not exist yet.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Ask(AccessReview),
    Propose {
        proposal: String,
        spec: Box<TransitionProposalSpec>,
    },
    DeleteProposal {
        proposal: String,
        version: String,
    },
    Status {
        proposal: String,
        version: String,
        status: Box<ProposalStatus>,
        audit: Vec<audit::AuditLine>,
    },
    SetFinalizer {
        proposal: String,
        version: String,
        has_finalizer: bool,
    },
    Slots {
        version: Option<String>,
        slots: Slots,
    },
    Transition {
        node: String,
        node_uid: String,
        version: Option<String>,
        spec: Box<NodeTransitionSpec>,
    },
    DeleteTransition {
        node: String,
        version: String,
    },
    Cordon {
        node: String,
        cordoned: bool,
    },
    Evict {
        node: String,
        turn: String,
    },
    /// Read the kubelet's own Lease.
    Heartbeat {
        node: String,
    },
}

#[derive(Debug)]
pub struct Rollouts {
    /// The user that the operator is.
    pub operator: String,
    pub proposals: BTreeMap<String, Proposal>,
    pub approvals: BTreeMap<String, Approval>,
    pub policy: Result<Policy, InvalidSpec>,
    pub transitions: BTreeMap<String, Transition>,
    /// With its version.
    pub slots: Option<(Slots, String)>,
    pub answers: AccessCache,
    /// For each node, the last turn that evicted there, and the pod that was still in the way.
    pub evictions: BTreeMap<String, (String, Option<String>)>,
    /// When each kubelet that was asked about had last renewed its Lease.
    pub heartbeats: BTreeMap<String, Timestamp>,
}

impl Default for Rollouts {
    fn default() -> Self {
        let (operator, proposals, approvals, transitions, slots, answers, evictions, heartbeats) = Default::default();
        Self {
            operator,
            proposals,
            approvals,
            policy: Ok(Policy::default()),
            transitions,
            slots,
            answers,
            evictions,
            heartbeats,
        }
    }
}

/// A change to one of the objects that rollouts read. `None` means that the object is gone.
#[derive(Debug)]
pub enum RolloutObject {
    Proposal(String, Option<Box<Proposal>>),
    Approval(String, Option<Box<Approval>>),
    Policy(Box<Result<Policy, InvalidSpec>>),
    Transition(String, Option<Box<Transition>>),
    /// With the ConfigMap's resource version.
    Slots(Option<(Slots, String)>),
}

impl Rollouts {
    pub fn set(&mut self, object: RolloutObject) {
        fn set<T>(all: &mut BTreeMap<String, T>, name: String, object: Option<Box<T>>) {
            match object {
                Some(object) => all.insert(name, *object),
                None => all.remove(&name),
            };
        }
        match object {
            RolloutObject::Proposal(name, proposal) => set(&mut self.proposals, name, proposal),
            RolloutObject::Approval(name, approval) => set(&mut self.approvals, name, approval),
            RolloutObject::Policy(policy) => self.policy = *policy,
            RolloutObject::Transition(node, transition) => {
                if transition.is_none() {
                    self.evictions.remove(&node);
                    self.heartbeats.remove(&node);
                }
                set(&mut self.transitions, node, transition);
            }
            RolloutObject::Slots(slots) => self.slots = slots,
        }
    }

    pub fn step(&self, nodes: &impl Nodes, now: Now) -> Vec<Effect> {
        let (mut ledger, mut effects) = (SlotAllocator::new(self, nodes), Vec::new());
        // Repairs go first, and then those that have begun, so that few are half done at any time.
        let mut proposals: Vec<_> = self.proposals.values().collect();
        proposals.sort_by_key(|proposal| {
            (!self.is_automatic(proposal), proposal.status.started_at.is_none(), proposal.created)
        });
        for proposal in proposals {
            if !proposal.status.phase.is_final() {
                ProposalReconciler::new(self, proposal, nodes, now).advance(&mut ledger, &mut effects);
            } else if proposal.status.observed_generation != proposal.generation {
                effects.push(conclusion::observed(proposal));
            } else if proposal.has_finalizer {
                let (proposal, version) = (proposal.name.clone(), proposal.version.clone());
                effects.push(Effect::SetFinalizer { proposal, version, has_finalizer: false });
            }
        }
        ledger.close(self, nodes, now, &mut effects);
        effects
    }

    fn is_automatic(&self, proposal: &Proposal) -> bool {
        proposal.spec.as_ref().ok().and_then(|spec| spec.author.as_ref()).is_some_and(|it| it.name == self.operator)
    }

    /// Whether the executor of `node` has been let loose on `unit`, and the turn is not over.
    pub fn explains(&self, node: &str, unit: &str) -> bool {
        let held = |transition: &&Transition| {
            transition.is_live() || self.slots.as_ref().is_some_and(|(slots, _)| slots.held.contains_key(node))
        };
        let acting = self.transitions.get(node).filter(held).filter(|transition| transition.spec.stage == Stage::Act);
        let intent = acting.and_then(|transition| transition.spec.intent.as_ref());
        intent.is_some_and(|intent| intent.unit == unit || intent.affected.iter().any(|other| other == unit))
    }
}
