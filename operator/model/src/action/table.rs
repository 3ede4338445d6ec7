//! The table of actions.

use nodevouch_api::{Action, Intent, Override, Recovery, Tier, TransitionProposalSpec};
use strum::Display;

use super::host_op::{GenerationTarget, HostOp, JournalOp};

/// An RBAC verb on a declaration.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord)]
#[strum(serialize_all = "lowercase")]
pub enum Capability {
    Operate,
    Administer,
    Approve,
}

/// Whether an action brings new code or settings into service. The policy's `deploymentBrake` makes such actions wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deploys {
    Never,
    /// Only where the daemon runs something older than what is on disk.
    IfStale,
    Always,
}

/// One row of the table of actions.
#[derive(Clone, Copy, Debug)]
pub struct ActionTraits {
    /// The verb that the proposer must have.
    pub capability: Capability,
    /// The lowest `maxTier` under which the action can run without approval.
    pub tier: Tier,
    /// Whether the action can be repeated or undone.
    pub recovery: Recovery,
    pub deploys: Deploys,
    /// What the action does to a host. Setting an override that stops the daemon becomes [`HostOp::Stop`].
    host_op: HostOp,
}

impl ActionTraits {
    /// Returns the action's row of the table.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub const fn of(action: Action) -> Self {
        match action {
            Action::Start => Self {
                capability: Capability::Operate,
                tier: Tier::Runtime,
                recovery: Recovery::Idempotent,
                deploys: Deploys::Never,
                host_op: HostOp::Start,
            },
            Action::Restart => Self {
                capability: Capability::Operate,
                tier: Tier::Runtime,
                recovery: Recovery::Idempotent,
                deploys: Deploys::IfStale,
                host_op: HostOp::Restart,
            },
            Action::Reload => Self {
                capability: Capability::Operate,
                tier: Tier::Runtime,
                recovery: Recovery::Idempotent,
                deploys: Deploys::IfStale,
                host_op: HostOp::Reload,
            },
            Action::Stop | Action::SetOverride => Self {
                capability: Capability::Operate,
                tier: Tier::Runtime,
                recovery: Recovery::Revertible,
                deploys: Deploys::Never,
                host_op: HostOp::JournalOnly(JournalOp::SetOverride),
            },
            Action::LiftOverride => Self {
                capability: Capability::Operate,
                tier: Tier::Runtime,
                recovery: Recovery::Revertible,
                deploys: Deploys::Never,
                host_op: HostOp::JournalOnly(JournalOp::LiftOverride),
            },
            Action::ApplyChange => Self {
                capability: Capability::Administer,
                tier: Tier::Tested,
                recovery: Recovery::Revertible,
                deploys: Deploys::Always,
                host_op: HostOp::Change(GenerationTarget::New),
            },
            Action::SwitchGeneration => Self {
                capability: Capability::Administer,
                tier: Tier::Tested,
                recovery: Recovery::Revertible,
                deploys: Deploys::Always,
                host_op: HostOp::Change(GenerationTarget::Numbered),
            },
            Action::Rollback => Self {
                capability: Capability::Administer,
                tier: Tier::Runtime,
                recovery: Recovery::Revertible,
                deploys: Deploys::Never,
                host_op: HostOp::Change(GenerationTarget::LastProven),
            },
            // Provision disturbs no unit, and always needs approval because it cannot be undone.
            Action::Provision => Self {
                capability: Capability::Administer,
                tier: Tier::Tested,
                recovery: Recovery::NonReversible,
                deploys: Deploys::Always,
                host_op: HostOp::Provision,
            },
            // Resolve disturbs no unit.
            Action::Resolve => Self {
                capability: Capability::Administer,
                tier: Tier::Runtime,
                recovery: Recovery::Idempotent,
                deploys: Deploys::Never,
                host_op: HostOp::JournalOnly(JournalOp::Unblock),
            },
            // A rule of its own makes every Reboot need approval.
            Action::Reboot => Self {
                capability: Capability::Administer,
                tier: Tier::Runtime,
                recovery: Recovery::Idempotent,
                deploys: Deploys::IfStale,
                host_op: HostOp::Reboot,
            },
        }
    }

    /// What the action does to a host, given the override that it sets.
    pub fn host_op(self, requested: Option<Override>) -> HostOp {
        let stops =
            self.host_op == HostOp::JournalOnly(JournalOp::SetOverride) && requested.is_some_and(Override::stops);
        if stops { HostOp::Stop } else { self.host_op }
    }
}

impl From<&TransitionProposalSpec> for HostOp {
    fn from(spec: &TransitionProposalSpec) -> Self {
        ActionTraits::of(spec.action).host_op(spec.requested_override())
    }
}

impl From<&Intent> for HostOp {
    fn from(intent: &Intent) -> Self {
        ActionTraits::of(intent.action).host_op(intent.override_)
    }
}
