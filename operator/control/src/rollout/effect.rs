//! The calls to the API server that rollouts and repairs ask for.

use std::collections::BTreeSet;

use nodevouch_api::{LabelSelector, NodeTransitionSpec, ProposalNodeSetSpec, ProposalStatus, TransitionProposalSpec};
use nodevouch_model::Moment;

use super::{
    access::{AccessReview, Question},
    pods::PodId,
    slots::Slots,
};
use crate::objects::Cordon;

/// One call to make. A `version` is the resource version that the object must still have. If it is `None`, the object
/// must not exist yet.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Make a SubjectAccessReview.
    ReviewAccess(AccessReview),
    /// List the policy and the approvals, to confirm that their watches are not behind.
    ReadPolicyAndApprovals,
    /// Create one of the operator's own proposals.
    Propose {
        proposal: String,
        spec: Box<TransitionProposalSpec>,
    },
    DeleteProposal {
        proposal: String,
        version: String,
    },
    /// Replace a proposal's status.
    Status {
        proposal: String,
        version: String,
        status: Box<ProposalStatus>,
    },
    /// Create a ProposalNodeSet that belongs to this proposal.
    CreateNodeSet {
        name: String,
        proposal: String,
        proposal_uid: String,
        spec: ProposalNodeSetSpec,
    },
    /// Add our finalizer to a proposal, or remove it.
    SetFinalizer {
        proposal: String,
        version: String,
        has_finalizer: bool,
    },
    /// Set a proposal's `spec.paused`.
    Pause {
        proposal: String,
        version: String,
    },
    /// Create or replace the ConfigMap of slots.
    Slots {
        version: Option<String>,
        slots: Slots,
    },
    /// Create a node's NodeTransition, or replace its spec.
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
    /// Cordon a Node, or lift our own cordon.
    Cordon {
        node: String,
        to: Cordon,
    },
    /// List a node's pods, for the transition with this id. The result repeats `requested`.
    ListPods {
        transition: String,
        node: String,
        requested: Moment,
    },
    /// Ask once for the eviction of one pod. So each eviction follows from a step that still wanted it.
    Evict {
        transition: String,
        pod: PodId,
    },
    /// Create the pod that shows whether the node can start pods.
    CreateCanary {
        transition: String,
        node: String,
    },
    DeleteCanary {
        transition: String,
    },
    /// Find the pods on these nodes whose `emptyDir` data a drain would lose. `waited_for` selects the pods that the
    /// drain lets finish.
    FindEmptyDirPods {
        proposal_uid: String,
        nodes: BTreeSet<String>,
        waited_for: Option<LabelSelector>,
    },
}

impl From<Question> for Effect {
    fn from(question: Question) -> Self {
        match question {
            Question::Access(review) => Self::ReviewAccess(review),
            Question::PolicyAndApprovals => Self::ReadPolicyAndApprovals,
        }
    }
}
