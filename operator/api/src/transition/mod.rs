//! The kinds that change a daemon. A transition is proposed, approved under a policy, and carried out node by node.

mod approval;
mod compact;
mod decision;
mod generation;
mod node;
mod node_set;
mod overrides;
mod policy;
mod progress;
mod proposal;
mod reason;
mod rollout;
mod unit_evidence;

pub use approval::{ApprovalDecision, Author, TransitionApproval, TransitionApprovalSpec};
pub use compact::CompactNodeLists;
pub use decision::{
    ApproverClass, Circumstance, Decision, DecisionOutcome, DecisionRule, Facts, FiredRule, Hazard, MAX_DAEMONS,
    MAX_NODES, Tier,
};
pub use generation::{DropInUnsupported, Generation, GenerationChange, Generations, MAX_GENERATIONS, Settings};
pub use node::{
    DaemonRun, Intent, MAX_HISTORY, NodeChecks, NodeTransition, NodeTransitionSpec, NodeTransitionStatus, Provisioning,
    RebootChecks, Stage, Step, TransitionRecord,
};
pub use node_set::{ProposalNodeSet, ProposalNodeSetSpec};
pub use overrides::{DesiredState, Override, OverrideEvidence, UnattributedExit, Until};
pub use policy::{Day, MaintenanceWindow, TransitionPolicy, TransitionPolicySpec, UnattributedStops};
pub use progress::{
    EmptyDirPods, Load, MAX_LISTED, NodeCause, NodeLists, ObservedApproval, Phase, ProposalStatus, ScheduledTransition,
    Uids,
};
pub use proposal::{Action, TransitionProposal, TransitionProposalSpec};
pub use reason::{Cause, Halt, Refused, TransitionReason, TransitionReasonTraits};
pub use rollout::{Drain, Rollout};
pub use unit_evidence::{MAX_AFFECTED, UnitEvidence, UnitState};

/// The taint that keeps new pods off a node during a transition whose rollout sets `drain`.
pub const TRANSITION_TAINT: &str = "nodevouch.dev/transition";
/// An annotation on a Node that nodevouch has cordoned. A cordon without it is someone else's, and is never lifted.
pub const CORDON_ANNOTATION: &str = "nodevouch.dev/cordoned";
/// The key in a request's `userInfo.extra` that marks the caller as an agent acting for a user.
pub const AGENT_EXTRA: &str = "nodevouch.dev/agent";
