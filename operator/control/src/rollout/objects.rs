//! The objects that rollouts read, as the operator last saw them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use nodevouch_api::{
    Action, EmptyDirPods, Intent, InvalidSpec, NodeTransitionSpec, ProposalNodeSetSpec, ProposalStatus, Stage, Step,
    TransitionPolicySpec, TransitionProposalSpec, TransitionRecord,
};
use nodevouch_model::Moment;

use super::{
    access::AccessCache,
    executors::{ExecutorPod, Executors},
    memory::TransitionMemory,
    pods::Canary,
    quiet::QuietNodes,
    slots::Slots,
    unattributed::UnattributedRestarts,
};
use crate::decision::{Policy, approval::Approval};

/// A TransitionProposal.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub name: String,
    pub uid: String,
    /// The resource version.
    pub version: String,
    pub generation: i64,
    pub created: Timestamp,
    pub deleting: bool,
    /// The proposal has the operator's finalizer.
    pub has_finalizer: bool,
    pub spec: Result<TransitionProposalSpec, InvalidSpec>,
    /// In [`Rollouts`], this is compact only while its ProposalNodeSet is missing.
    pub status: ProposalStatus,
}

/// A NodeTransition.
#[derive(Clone, Debug)]
pub struct Transition {
    /// The resource version.
    pub version: String,
    /// The UID of the Node that owns the object.
    pub node_uid: Option<String>,
    pub spec: NodeTransitionSpec,
    /// The executor's latest record, which may be of an earlier transition than the spec.
    pub current: Option<TransitionRecord>,
    /// When the last transition in the executor's history ended, by the node's clock.
    pub last_acted: Option<Timestamp>,
}

impl Transition {
    /// The executor's record of the transition that is in the spec. `None` if it has written none yet.
    pub fn record(&self) -> Option<&TransitionRecord> {
        self.current.as_ref().filter(|record| record.id == self.spec.id)
    }

    /// Whether the executor is acting on the transition, or still may.
    pub(super) fn is_live(&self) -> bool {
        self.spec.stage != Stage::Withdrawn && self.record().is_none_or(|record| !record.step.is_final())
    }
}

/// The daemons that the running proposals stop, by node.
pub type Stops = BTreeMap<String, BTreeSet<String>>;

/// The policy and the approvals, as they have just been read from the API server.
#[derive(Clone, Debug, PartialEq)]
pub struct PolicyAndApprovals {
    pub policy: Result<TransitionPolicySpec, InvalidSpec>,
    pub approvals: BTreeMap<String, Approval>,
}

/// Everything that [`Self::step`] reads, besides the nodes.
#[derive(Debug)]
pub struct Rollouts {
    /// The operator's own user name.
    pub operator: String,
    pub proposals: BTreeMap<String, Proposal>,
    pub(super) node_sets: BTreeMap<String, ProposalNodeSetSpec>,
    pub approvals: BTreeMap<String, Approval>,
    pub policy: Result<Policy, InvalidSpec>,
    /// The NodeTransitions, by node.
    pub transitions: BTreeMap<String, Transition>,
    /// The slots, and their ConfigMap's resource version.
    pub slots: Option<(Slots, String)>,
    pub access: AccessCache,
    pub executors: Executors,
    /// The node of each operator pod that is Ready, by the pod's name.
    pub ready_operators: BTreeMap<String, String>,
    /// The canary pods, by the id of their transition.
    pub canaries: BTreeMap<String, Canary>,
    /// The nodes on which a stop must wait, because the gate has yet to taint them.
    pub awaiting_taint: BTreeSet<String>,
    pub unattributed: UnattributedRestarts,
    pub(super) quiet: QuietNodes,
    /// What is remembered of each running transition, by its id.
    pub(super) memory: BTreeMap<String, TransitionMemory>,
    /// The last search for pods with an `emptyDir`, and when it ended, by the proposal's UID.
    pub(crate) empty_dir_pods: BTreeMap<String, (Result<EmptyDirPods, String>, Moment)>,
}

impl Default for Rollouts {
    fn default() -> Self {
        Self {
            operator: String::new(),
            proposals: BTreeMap::new(),
            node_sets: BTreeMap::new(),
            approvals: BTreeMap::new(),
            policy: Ok(Policy::default()),
            transitions: BTreeMap::new(),
            slots: None,
            access: AccessCache::default(),
            executors: Executors::default(),
            ready_operators: BTreeMap::new(),
            canaries: BTreeMap::new(),
            awaiting_taint: BTreeSet::new(),
            unattributed: UnattributedRestarts::default(),
            quiet: QuietNodes::default(),
            memory: BTreeMap::new(),
            empty_dir_pods: BTreeMap::new(),
        }
    }
}

/// A change to one of the objects that rollouts read. `None` means that the object is gone.
#[derive(Debug)]
pub enum RolloutObject {
    Proposal(String, Option<Box<Proposal>>),
    NodeSet(String, Option<Box<ProposalNodeSetSpec>>),
    Approval(String, Option<Box<Approval>>),
    Policy(Box<Result<Policy, InvalidSpec>>),
    Transition(String, Option<Box<Transition>>),
    /// The slots, and their ConfigMap's resource version.
    Slots(Option<(Slots, String)>),
    /// An executor's pod, by the pod's name.
    Executor(String, Option<ExecutorPod>),
    /// The name of an operator's pod, and its node if the pod is Ready.
    ReadyOperator(String, Option<String>),
    /// A canary pod, by the id of its transition.
    Canary(String, Option<Box<Canary>>),
}

impl Rollouts {
    /// `operator` is the operator's own user name.
    pub fn new(operator: String) -> Self {
        Self { operator, ..Default::default() }
    }

    /// What is remembered of the transition with this id. `None` once it has ended.
    pub(crate) fn memory_mut(&mut self, id: &str) -> Option<&mut TransitionMemory> {
        self.memory.get_mut(id)
    }

    /// Takes in a change to one object.
    pub fn set(&mut self, object: RolloutObject) {
        fn set<T>(all: &mut BTreeMap<String, T>, name: String, object: Option<Box<T>>) {
            match object {
                Some(object) => all.insert(name, *object),
                None => all.remove(&name),
            };
        }
        match object {
            RolloutObject::Proposal(name, mut proposal) => {
                if let Some(proposal) = &mut proposal {
                    self.expand(proposal);
                }
                set(&mut self.proposals, name, proposal);
            }
            RolloutObject::NodeSet(name, Some(spec)) => self.add_node_set(name, *spec),
            RolloutObject::NodeSet(name, None) => set(&mut self.node_sets, name, None),
            RolloutObject::Approval(name, approval) => set(&mut self.approvals, name, approval),
            RolloutObject::Policy(policy) => self.policy = *policy,
            RolloutObject::Transition(node, transition) => set(&mut self.transitions, node, transition),
            RolloutObject::Executor(name, pod) => self.executors.set(name, pod),
            RolloutObject::ReadyOperator(name, node) => set(&mut self.ready_operators, name, node.map(Box::new)),
            RolloutObject::Canary(id, canary) => set(&mut self.canaries, id, canary),
            RolloutObject::Slots(slots) => self.slots = slots,
        }
    }

    /// The policy and the approvals as the watches show them.
    pub fn policy_and_approvals(&self) -> PolicyAndApprovals {
        PolicyAndApprovals { policy: self.policy.clone().map(|policy| policy.spec), approvals: self.approvals.clone() }
    }

    /// The daemons that the running proposals stop, with the declared daemons that stop along with them.
    pub fn stops(&self) -> Stops {
        let mut stops = Stops::new();
        for Proposal { spec, status, .. } in self.proposals.values() {
            let Ok(spec) = spec else { continue };
            if !spec.requested_override().is_some_and(|terms| terms.stops()) {
                continue;
            }
            let others = status.facts.iter().flat_map(|facts| &facts.daemons);
            for scheduled in &status.nodes.running {
                let daemons = others.clone().cloned().chain(spec.daemon_names().map(String::from));
                stops.entry(scheduled.node.clone()).or_default().extend(daemons);
            }
        }
        stops
    }

    /// Whether the operator made the proposal itself.
    pub(super) fn is_unattended(&self, proposal: &Proposal) -> bool {
        let author = proposal.spec.as_ref().ok().and_then(|spec| spec.author.as_ref());
        author.is_some_and(|author| author.name == self.operator)
    }

    /// Whether the operator made the proposal itself, as a repair.
    pub(super) fn is_repair(&self, proposal: &Proposal) -> bool {
        let restarts = proposal.spec.as_ref().is_ok_and(|spec| spec.action == Action::Restart && !spec.only_if_stale);
        restarts && self.is_unattended(proposal)
    }

    /// Whether the operator made the proposal itself, for `restartWhenStale` or `rebootWhenRequired`.
    pub(super) fn follows_upgrade(&self, proposal: &Proposal) -> bool {
        proposal.spec.as_ref().is_ok_and(|spec| spec.only_if_stale || spec.only_if_required)
            && self.is_unattended(proposal)
    }

    /// The name of a Ready operator pod on `node`, if no other node has one.
    pub(super) fn last_operator_on(&self, node: &str) -> Option<&str> {
        let is_only_here = self.ready_operators.values().all(|other| other == node);
        self.ready_operators.keys().next().filter(|_| is_only_here).map(String::as_str)
    }

    /// Whether a transition that has no result yet disturbs `unit` on `node`.
    pub(super) fn is_acting_on(&self, node: &str, unit: &str) -> bool {
        self.explains(node, unit) && self.transitions.get(node).is_some_and(|stored| stored.spec.result.is_none())
    }

    /// Whether a transition explains a change to `unit` on `node`: it acts on that unit, on one that affects it, or on
    /// the whole node.
    pub fn explains(&self, node: &str, unit: &str) -> bool {
        self.ongoing_intent(node).is_some_and(|intent| intent.reaches(unit))
    }

    /// Like [`Self::ongoing_intent`], but `None` as soon as the transition has failed or has a result, even if it still
    /// has its slot.
    pub(crate) fn undecided_intent(&self, node: &str) -> Option<&Intent> {
        let transition = self.transitions.get(node)?;
        let has_failed = transition.record().is_some_and(|record| matches!(record.step, Step::Failed | Step::Refused));
        self.ongoing_intent(node).filter(|_| transition.spec.result.is_none() && !has_failed)
    }

    /// What the node's executor has been told to do, while that transition is still live or still has its slot.
    fn ongoing_intent(&self, node: &str) -> Option<&Intent> {
        let transition = self.transitions.get(node).filter(|transition| transition.spec.stage == Stage::Act)?;
        let has_slot = self.slots.as_ref().is_some_and(|(slots, _)| slots.held.contains_key(node));
        transition.spec.intent.as_ref().filter(|_| transition.is_live() || has_slot)
    }
}
