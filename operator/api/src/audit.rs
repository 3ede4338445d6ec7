//! The parts of the audit trail that are stored in objects.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::MAX_NODES;

/// What an audit line is about. The name is also the reason of the line's Event.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum AuditEvent {
    Decided,
    Approved,
    Denied,
    ApprovalIgnored,
    NodeStarted,
    NodeSucceeded,
    NodeSkipped,
    NodeFailed,
    Finished,
    ProcessChanged,
    OverrideInferred,
    // A daemon that asks for repair is down, in a way that no one can have meant.
    Fault,
    RepairSuspended,
    RepairAbandoned,
    // One daemon has been restarted on many nodes within minutes, and no transition explains that.
    UnattributedRestarts,
    GateCapped,
    // An edit has taken a daemon's gate off Nodes on which the daemon was failing.
    GateLifted,
    // An edit or a deletion makes a declaration or the policy ask for less.
    Loosened,
    LogsRead,
}

/// What one write of a proposal's status has changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StatusChange {
    /// The proposal's metadata.resourceVersion before the write. The ids of the audit lines are made from it.
    #[schemars(length(max = 64))]
    pub previous_version: String,
    /// When the operator made the write.
    pub time: Time,
    /// One entry for each audit line.
    #[schemars(length(max = 3 * MAX_NODES))]
    pub events: Vec<StatusEvent>,
}

/// One audit line of a proposal. The rest of the line follows from the proposal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StatusEvent {
    /// What has happened.
    pub event: AuditEvent,
    /// The name of the Node or the TransitionApproval that it has happened to.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 253))]
    pub name: String,
}
