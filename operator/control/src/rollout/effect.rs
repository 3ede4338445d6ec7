//! The calls to the API server that rollouts and repairs ask for.

use nodevouch_api::{NodeTransitionSpec, ProposalStatus, TransitionProposalSpec};

use super::{access::AccessReview, audit::AuditLine, slots::Slots};

/// One call to make. A `version` is the resource version that the object must still have. If it is `None`, the object
/// must not exist yet.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Make a SubjectAccessReview.
    ReviewAccess(AccessReview),
    /// Create a repair proposal.
    Propose {
        proposal: String,
        spec: Box<TransitionProposalSpec>,
    },
    DeleteProposal {
        proposal: String,
        version: String,
    },
    /// Replace a proposal's status, and print the audit lines if that succeeds.
    Status {
        proposal: String,
        version: String,
        status: Box<ProposalStatus>,
        audit: Vec<AuditLine>,
    },
    /// Add our finalizer to a proposal, or remove it.
    SetFinalizer {
        proposal: String,
        version: String,
        has_finalizer: bool,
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
    /// Add the transition taint to a Node, or remove it.
    Cordon {
        node: String,
        cordoned: bool,
    },
    /// Evict a node's pods, for the transition with this id.
    Evict {
        node: String,
        transition: String,
    },
    /// Read when the node's kubelet last renewed its own Lease.
    ReadKubeletLease {
        node: String,
    },
}
