//! The reasons that proposals and NodeTransitions give for their state.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::{Reason, printable, reason::MAX_MESSAGE};

/// Why a proposal, or its transition on one node, is in its current state. `docs/reference/transitionproposal.md`
/// explains each reason and what to do about it.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize, VariantArray)]
pub enum TransitionReason {
    // The proposal has not finished.
    Deciding,
    AwaitingEvidence,
    AwaitingApproval,
    AwaitingSlot,
    RollingOut,
    Paused,
    OutsideWindow,
    AwaitingCancel,
    Braked,
    PolicyInvalid,
    NodeNotReady,
    NodesUnavailable,
    AwaitingExecutor,
    UnattributedRestarts,
    NodeSetMissing,
    // The proposal has finished.
    Proven,
    NothingToDo,
    DryRun,
    Cancelled,
    Expired,
    Denied,
    Forbidden,
    Unstamped,
    InvalidSpec,
    DaemonNotFound,
    RegistryNotFound,
    NoNodesSelected,
    Regressed,
    // Nothing was done on the node.
    Held,
    FactsChanged,
    UnitNotAllowed,
    DirectiveNotAllowed,
    RegistryNotAllowed,
    RebootNotAllowed,
    Overridden,
    Blocked,
    Conflict,
    AlreadyCarriedOut,
    Unsupported,
    JournalUnusable,
    ObserverUnavailable,
    DrainBlocked,
    // Something may have been done on the node.
    ExecutorSilent,
    NodeVanished,
    Interrupted,
    ActionFailed,
    DiedAgain,
    NotProven,
    Unconfirmed,
    PodsRegressed,
    NodeCannotStartPods,
    NodeDidNotReturn,
    RebootStillRequired,
    Undone,
    UndoFailed,
    // The node has succeeded, and there is more to say.
    JournalSetAside,
    /// A reason from a newer release.
    #[serde(other)]
    Unrecognized,
}

impl JsonSchema for TransitionReason {
    fn schema_name() -> Cow<'static, str> {
        "TransitionReason".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Reason::json_schema(generator)
    }
}

/// A reason and its human-readable message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    /// A machine-readable reason in CamelCase.
    pub reason: TransitionReason,
    /// A human-readable message that says what happened and what to do next.
    #[schemars(length(max = MAX_MESSAGE))]
    pub message: String,
}

impl TransitionReason {
    /// Pairs this reason with a message, which is escaped and truncated to one printable line.
    pub fn because(self, message: impl AsRef<str>) -> Cause {
        Cause { reason: self, message: printable(message.as_ref(), MAX_MESSAGE) }
    }
}

/// How a proposal ends when a reason halts it and no node has failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Halt {
    Succeeded,
    Cancelled,
    Expired,
    Rejected,
    DryRun,
}

/// What a reason means for a node whose transition was refused or withdrawn for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refused {
    /// The node goes back to pending, and may get another transition.
    TryAgain,
    Failed,
    /// The node has failed, and takes no transition until a `Resolve`.
    Blocked,
}

/// What a reason means for a proposal, and for one of its nodes.
#[derive(Clone, Copy, Debug)]
pub struct TransitionReasonTraits {
    pub proposal: Halt,
    pub node: Refused,
}

impl TransitionReason {
    /// Returns the reason's row of the table.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn traits(self) -> TransitionReasonTraits {
        use TransitionReason::*;
        let row = |proposal, node| TransitionReasonTraits { proposal, node };
        match self {
            NothingToDo => row(Halt::Succeeded, Refused::Failed),
            Cancelled => row(Halt::Cancelled, Refused::Failed),
            DryRun => row(Halt::DryRun, Refused::Failed),
            Expired => row(Halt::Expired, Refused::Failed),
            Held | FactsChanged => row(Halt::Rejected, Refused::TryAgain),
            UndoFailed | Blocked => row(Halt::Rejected, Refused::Blocked),
            Deciding | AwaitingEvidence | AwaitingApproval | AwaitingSlot | RollingOut | Paused | OutsideWindow
            | AwaitingCancel | Braked | PolicyInvalid | NodeNotReady | Proven | Denied | Forbidden | Unstamped
            | InvalidSpec | DaemonNotFound | RegistryNotFound | NoNodesSelected | Regressed | UnitNotAllowed
            | DirectiveNotAllowed | RegistryNotAllowed | Overridden | Conflict | AlreadyCarriedOut | Unsupported
            | JournalUnusable | ObserverUnavailable | DrainBlocked | ExecutorSilent | NodeVanished | Interrupted
            | ActionFailed | DiedAgain | NotProven | Unconfirmed | NodesUnavailable | AwaitingExecutor
            | PodsRegressed | NodeCannotStartPods | JournalSetAside | Undone | UnattributedRestarts
            | RebootNotAllowed | NodeDidNotReturn | RebootStillRequired | NodeSetMissing | Unrecognized => {
                row(Halt::Rejected, Refused::Failed)
            }
        }
    }
}
