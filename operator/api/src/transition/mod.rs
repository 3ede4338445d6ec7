//! The kinds that change a daemon. A transition is proposed, approved under a policy, and carried out node by node.

mod approval;
mod decision;
mod generation;
mod node;
mod overrides;
mod policy;
mod progress;
mod proposal;
mod reason;

pub use approval::{Answer, Author, TransitionApproval, TransitionApprovalSpec};
pub use decision::{
    ApproverClass, Circumstance, Decision, DecisionOutcome, DecisionRule, Disruption, Facts, FiredRule, Hazard,
    MAX_AFFECTED, Recovery, Tier, UnitEvidence, UnitState,
};
pub use generation::{Change, Generation, Generations, MAX_GENERATIONS, Settings, Unchangeable};
pub use node::{
    Intent, MAX_HISTORY, NodeTransition, NodeTransitionSpec, NodeTransitionStatus, Provisioning, Record, Run, Stage,
    Step,
};
pub use overrides::{Desired, Ending, Override, OverrideEvidence, Until};
pub use policy::{Day, TransitionPolicy, TransitionPolicySpec, UnattributedStops, Window};
pub use progress::{ApprovalSeen, MAX_NODES, MAX_SHOWN, NodeFailure, NodeLists, Phase, ProposalStatus, Turn};
pub use proposal::{Action, Drain, Rollout, TransitionProposal, TransitionProposalSpec};
pub use reason::{Cause, TransitionReason};

/// The taint that keeps new pods off a node during a transition whose rollout sets `drain`.
pub const TRANSITION_TAINT: &str = "nodevouch.dev/transition";
/// The key in a request's `userInfo.extra` that marks the caller as an agent acting for a user.
pub const AGENT_EXTRA: &str = "nodevouch.dev/agent";
