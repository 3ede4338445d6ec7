//! What it means to disturb a daemon. A DaemonIdentity declares these, and the decision on a proposal weighs them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

/// What is at stake if a daemon is stopped, restarted or changed.
#[derive(
    Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, VariantArray,
)]
pub enum Sensitivity {
    Routine,
    Security,
    UserData,
    External,
    Core,
}

/// What users notice when a daemon is stopped, restarted or reloaded.
#[derive(
    Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, VariantArray,
)]
pub enum Disruption {
    Brief,
    SessionLoss,
    DataInterruption,
    ConnectivityLoss,
}

/// Whether an action can be repeated safely or undone.
#[derive(Default, Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema, VariantArray)]
pub enum Recovery {
    #[default]
    Idempotent,
    Revertible,
    NonReversible,
}

crate::ranked!(Recovery { Idempotent = 0, Revertible = 1, NonReversible = 2 });
