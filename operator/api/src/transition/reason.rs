use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::{Reason, printable, reason::MAX_MESSAGE};

/// Why a proposal, or one node's part in it, is where it is. `docs/reference/transitionproposal.md` has each with its cure.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize, VariantArray)]
pub enum TransitionReason {
    // Of a proposal that has not ended.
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
    // Of one that has.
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
    // Of a node that was left untouched.
    Held,
    FactsChanged,
    UnitNotAllowed,
    DirectiveNotAllowed,
    RegistryNotAllowed,
    Overridden,
    Blocked,
    Conflict,
    AlreadyCarriedOut,
    Unsupported,
    JournalUnusable,
    ObserverUnavailable,
    DrainBlocked,
    // Of a node on which something may have been done.
    ExecutorSilent,
    NodeVanished,
    Interrupted,
    ActionFailed,
    DiedAgain,
    NotProven,
    Unconfirmed,
    Undone,
    UndoFailed,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    /// Why, in one word.
    pub reason: TransitionReason,
    /// What happened, and what to do.
    #[schemars(length(max = MAX_MESSAGE))]
    pub message: String,
}

impl TransitionReason {
    pub fn because(self, message: impl AsRef<str>) -> Cause {
        Cause { reason: self, message: printable(message.as_ref(), MAX_MESSAGE) }
    }
}
