//! The status fields that only some kinds of declaration have.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{DirectiveCount, Reason, Verdict, reason::MAX_MESSAGE, registry_row::MAX_NAME};

/// The status fields that only some kinds have, gathered so that the same code can write the status of every kind. Each
/// kind's own status type documents its fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grade: Option<Grade>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<KeyCounts>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<VersionCount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slowest_start: Option<SlowestStart>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deviations: Vec<DirectiveCount>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<DirectiveCount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<NextIds>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub purge: Vec<PurgeStatus>,
}

/// Who gives the evidence that a daemon has started, or that it is healthy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Grade {
    InitObserved,
    CheckAuthored,
    HookAuthored,
    DaemonAuthored,
}

crate::ranked!(Grade { InitObserved = 0, CheckAuthored = 1, HookAuthored = 2, DaemonAuthored = 3 });

/// A version of the daemon, and the number of nodes that run it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VersionCount {
    /// The version that the receipt file states.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    pub version: Option<String>,
    /// The SHA-256 of the running executable. Shown if spec.executable.sha256 is set, or if the executable has been
    /// replaced on disk.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub sha256: Option<String>,
    /// The number of nodes that run this version.
    pub nodes: u32,
}

/// The node on which the daemon took longest to become active.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SlowestStart {
    /// The name of the Node.
    #[schemars(length(max = 253))]
    pub node: String,
    /// How long the daemon took to become active, in milliseconds. This is the value that budget.startToActive limits.
    pub start_to_active_ms: u64,
}

/// The number of nodes that use each of a TrustBinding's keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeyCounts {
    /// The number of nodes whose statement is signed by publicKey, or by the node's own key from keyFrom.
    pub current: u32,
    /// The number of nodes whose statement is signed by nextPublicKey. When this covers all nodes, you can finish the
    /// rotation.
    pub next: u32,
}

/// The ids to use for the next rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NextIds {
    /// The id to use for the next daemon.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub daemon: Option<u32>,
    /// The id to use for the next shared group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<u32>,
    /// The id to use for the next citizen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub citizen: Option<u32>,
}

/// The result of the purge check for one row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PurgeStatus {
    /// The name of the row.
    #[schemars(length(max = MAX_NAME))]
    pub name: String,
    /// Verified, Failed or Unknown. Verified only while every Linux node reports that nothing of the row is left.
    pub verdict: Verdict,
    /// A machine-readable reason for the verdict, in CamelCase.
    pub reason: Reason,
    /// A human-readable message that says what is left and where, or which node has not reported.
    #[schemars(length(max = MAX_MESSAGE))]
    pub message: String,
    /// The value to copy into the row's reclaimed.verifier. Present only while the verdict is Verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_NAME))]
    pub token: Option<String>,
}
