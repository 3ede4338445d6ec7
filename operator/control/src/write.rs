//! The calls to the API server that the controller asks for, and how they end.

use nodevouch_api::{DeclarationKey, DeclarationStatus, EmptyDirPods, RebootFinding};

use crate::{
    audit_checkpoint::Checkpoint,
    index::NodeObjectOp,
    objects::{NodeGateState, StoredDeclaration},
    rollout::{AccessReview, Effect, PodList, PolicyAndApprovals},
};

/// One call to make. The caller must report its end with [`Event::Written`](crate::Event::Written).
#[derive(Debug)]
pub struct Write {
    pub key: WriteKey,
    pub request: Request,
    pub retries: RetryCount,
}

/// What a write is about. At most one write is in flight for each key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WriteKey {
    Status(DeclarationKey),
    /// A Node's gate taint, annotation and condition.
    Gate(String),
    /// A Node's `RebootRequired` condition.
    RebootCondition(String),
    /// A node's NodeReport and Lease.
    NodeObjects(String),
    Rollout(RolloutKey),
    Audit(AuditKey),
}

/// An object that records how far the audit trail has been printed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AuditKey {
    Checkpoint,
    /// A node's NodeHistory.
    History(String),
}

/// What an [`Effect`] of a rollout is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RolloutKey {
    AccessReview(Box<AccessReview>),
    PolicyAndApprovals,
    Proposal(String),
    NodeSet(String),
    Slots,
    NodeTransition(String),
    Cordon(String),
    /// Listing a node's pods, for the transition with this id.
    Pods(String),
    Eviction {
        transition: String,
        pod_uid: String,
    },
    /// The canary pod of the transition with this id.
    Canary(String),
    /// Finding the pods with an `emptyDir`, for the proposal with this UID.
    EmptyDirPods(String),
}

/// What a write asks of the API server.
#[derive(Debug)]
pub enum Request {
    /// Replace a declaration's status, provided that its version and its spec are still those of `stored`.
    Status {
        key: DeclarationKey,
        stored: Box<StoredDeclaration>,
        status: Box<DeclarationStatus>,
    },
    Gate {
        patch: NodePatch,
        node_uid: Option<String>,
    },
    RebootCondition {
        node: String,
        from: Option<RebootFinding>,
        to: RebootFinding,
    },
    NodeObject {
        node: String,
        op: NodeObjectOp,
    },
    Rollout(Effect),
    /// Create the checkpoint's ConfigMap, or replace that version of it.
    AuditCheckpoint {
        version: Option<String>,
        checkpoint: Box<Checkpoint>,
    },
    /// Set a NodeHistory's `status.audited`.
    HistoryAudited {
        node: String,
        serial: u64,
    },
}

/// A change to what the gate has written on one Node.
#[derive(Clone, Debug, PartialEq)]
pub struct NodePatch {
    pub node: String,
    /// The patch applies only while the Node is in this boot.
    pub boot_id: Option<String>,
    pub from: NodeGateState,
    pub to: NodeGateState,
}

/// How often the same write has been made before without taking effect.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RetryCount {
    pub total: u32,
    /// How many of those the API server accepted.
    pub accepted: u32,
}

/// How a write has ended.
#[derive(Clone, Debug, PartialEq)]
pub enum WriteResult {
    Accepted,
    /// The API server refused it or did not answer. It may still take effect.
    Failed,
    /// As [`Self::Failed`], with a message that a proposal's status may show.
    FailedWith(String),
    /// The API server answered 422. For a status, that means that the stored spec is not the one that the watch showed.
    Unprocessable,
    /// The answer to a SubjectAccessReview.
    Reviewed {
        allowed: bool,
    },
    PolicyAndApprovals(Box<PolicyAndApprovals>),
    Pods(PodList),
    EmptyDirPods(EmptyDirPods),
}

impl WriteResult {
    pub(crate) fn is_accepted(&self) -> bool {
        match self {
            Self::Failed | Self::FailedWith(_) | Self::Unprocessable => false,
            Self::Accepted
            | Self::Reviewed { .. }
            | Self::PolicyAndApprovals(_)
            | Self::Pods(_)
            | Self::EmptyDirPods(_) => true,
        }
    }
}
