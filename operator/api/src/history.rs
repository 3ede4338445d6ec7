//! The NodeHistory kind: what has happened to one node's daemons.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

use crate::{DaemonRun, Reason, TransitionRecord, deserialize::skip_unreadable, reason::MAX_MESSAGE};

/// The maximum number of entries in a NodeHistory.
pub const MAX_HISTORY_ENTRIES: usize = 192;

/// The node's history, as its reporter keeps it on the host.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "nodevouch.dev",
    version = "v1alpha1",
    kind = "NodeHistory",
    plural = "nodehistories",
    category = "nodevouch",
    status = "NodeHistoryStatus",
    doc = "A NodeHistory lists what has happened to one node's daemons: failures, recoveries, reboots, restarts and \
           transitions. It is a copy of a file on the node, and only that node's reporter writes it. Read it with \
           nodevouch history."
)]
pub struct NodeHistorySpec {
    /// The most recent entries of each kind, in the order in which they were recorded.
    #[serde(default, deserialize_with = "skip_unreadable")]
    #[schemars(length(max = MAX_HISTORY_ENTRIES))]
    pub entries: Vec<HistoryEntry>,
}

/// How much of the history is in the operator's audit trail.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeHistoryStatus {
    /// The serial of the last entry for which the operator has printed an audit line.
    #[serde(default)]
    pub audited: u64,
}

/// One thing that has happened on a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    /// A number that is higher for each later entry of this node.
    pub serial: u64,
    /// When it happened, by the node's clock.
    pub time: Time,
    /// What happened.
    pub event: HistoryEvent,
    /// The name of the DaemonIdentity. Absent for a reboot.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub daemon: Option<String>,
    /// For Failed and Stale, the daemon's gravest reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// A human-readable description.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = MAX_MESSAGE))]
    pub message: String,
    /// For LogsRead, the user who asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub user: Option<String>,
    /// For ProcessChanged, the daemon's new run. It has no process if the daemon has stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<DaemonRun>,
    /// For ProcessChanged, true if the daemon is under an override, or this is its first start after one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows_override: bool,
    /// For Transition, what was done, for whom, and with what result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transition: Option<Box<TransitionEntry>>,
}

/// What a history entry is about.
#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Eq, Serialize, Deserialize, JsonSchema, VariantArray)]
#[strum(ascii_case_insensitive)]
pub enum HistoryEvent {
    Failed,
    Stale,
    Recovered,
    Booted,
    ProcessChanged,
    OverrideInferred,
    Transition,
    LogsRead,
    // The operator records these two on the Node, as a `TaintChange`.
    Tainted,
    Untainted,
}

/// A transition that has ended, with what the reporter saw of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TransitionEntry {
    #[serde(flatten)]
    pub record: TransitionRecord,
    /// When the executor began to act. Absent if it refused, or if no reporter saw it begin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub began: Option<Time>,
    /// What the daemon ran before the action. Absent if it had no process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<RunningDigests>,
    /// What the daemon ran when the transition ended. Absent if it had no process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<RunningDigests>,
}

/// Digests of what a daemon runs. They cover only files that every user of the host can read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunningDigests {
    /// The SHA-256 of the running executable. Absent unless the daemon has a StartupReceipt.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub executable: Option<String>,
    /// A short hash of all that the daemon has loaded: its executable, libraries, unit, scripts and configuration.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub loaded: Option<String>,
}

impl HistoryEntry {
    /// Makes an entry with no details, and no serial yet.
    pub fn new(event: HistoryEvent, daemon: Option<&str>, message: &str, time: Time) -> Self {
        Self {
            serial: 0,
            time,
            event,
            daemon: daemon.map(Into::into),
            reason: None,
            message: crate::printable(message, MAX_MESSAGE),
            user: None,
            run: None,
            follows_override: false,
            transition: None,
        }
    }
}

impl From<TransitionEntry> for HistoryEntry {
    fn from(transition: TransitionEntry) -> Self {
        let TransitionRecord { daemon, time, .. } = &transition.record;
        let daemon = Some(&**daemon).filter(|daemon| !daemon.is_empty());
        let entry = Self::new(HistoryEvent::Transition, daemon, "", time.clone());
        Self { transition: Some(transition.into()), ..entry }
    }
}

/// The annotation on a Node that lists the last changes of the gate's taint, as JSON.
pub const TAINT_HISTORY_ANNOTATION: &str = "nodevouch.dev/taint-history";

/// The gate's taint was added to a Node, or removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaintChange {
    pub time: Time,
    pub tainted: bool,
    pub why: String,
}

impl TaintChange {
    /// How many changes the annotation keeps. Every controller that watches Nodes gets them all with each update.
    const KEPT: usize = 10;

    /// Reads the annotation. One that is missing or damaged lists no change.
    pub fn parse_all(annotation: Option<&String>) -> Vec<Self> {
        annotation.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// Returns the annotation with this change added.
    pub fn append_to(self, annotation: Option<&String>) -> String {
        let mut changes = Self::parse_all(annotation);
        changes.push(Self { why: crate::printable(&self.why, 120), ..self });
        serde_json::json!(changes[changes.len().saturating_sub(Self::KEPT)..]).to_string()
    }
}
