//! The status fields that all kinds of declaration share.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{Details, Reason, Verdict, reason::MAX_MESSAGE};

/// The maximum number of nodes in `status.problems`.
pub const MAX_PROBLEMS: usize = 20;

/// The current verdicts of the selected nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeclarationStatus {
    /// The metadata.generation that this status describes, or -1 until the operator has seen the object.
    #[serde(default = "unobserved")]
    pub observed_generation: i64,
    /// The number of selected nodes with each verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<NodeCounts>,
    /// The number of Failed and Unknown nodes for each reason. Failures come first, then the most common reasons.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub reasons: Vec<ReasonCount>,
    /// Details for up to 20 nodes that are not verified. Failures come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_PROBLEMS))]
    pub problems: Vec<Problem>,
    /// The time until which this status can be trusted. A running operator keeps moving it forward. If it is in the
    /// past, the status is out of date: treat it as Unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_until: Option<Time>,
    /// Standard conditions. Ready is True when enough of the selected nodes are verified. While it is not, either
    /// Stalled is True, if the spec must be corrected, or Reconciling is True.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub details: Details,
}

/// The `observedGeneration` of an object that the operator has not seen yet.
pub(crate) fn unobserved() -> i64 {
    -1
}

impl DeclarationStatus {
    /// The condition of the given type, if present.
    pub fn condition(&self, type_: ConditionType) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_)
    }

    /// The Ready condition, if present.
    pub fn ready(&self) -> Option<&Condition> {
        self.condition(ConditionType::Ready)
    }
}

/// The number of selected nodes with each verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeCounts {
    /// The number of nodes that the declaration selects, excluding nodes that are being deleted. This is the sum of the
    /// other counts.
    pub selected: u32,
    /// The number of nodes with fresh evidence that they match the declaration.
    pub verified: u32,
    /// The number of nodes with fresh evidence that they do not match the declaration.
    pub failed: u32,
    /// The number of nodes that could not be checked, or whose evidence is out of date.
    pub unknown: u32,
    /// The number of nodes that are less than five minutes old and are not yet Ready and reporting. They count neither
    /// for nor against the Ready condition.
    pub joining: u32,
    /// The number of nodes on which the daemon is not expected, because they do not meet its onlyIf. They count neither
    /// for nor against the Ready condition. Absent if there are none.
    #[serde(rename = "notApplicable", default, skip_serializing_if = "is_zero")]
    pub not_applicable: u32,
}

impl NodeCounts {
    /// How many nodes count for or against the Ready condition.
    pub fn counted(self) -> u32 {
        self.verified + self.failed + self.unknown
    }
}

pub(crate) fn is_zero(number: &u32) -> bool {
    *number == 0
}

/// A reason, and the number of nodes that have it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReasonCount {
    /// Why the nodes are not verified.
    pub reason: Reason,
    /// The number of nodes that have this reason.
    pub nodes: u32,
}

/// A node that is not verified, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// The name of the Node, which is also the name of its NodeReport.
    #[schemars(length(max = 253))]
    pub node: String,
    /// Failed or Unknown.
    pub verdict: Verdict,
    /// A machine-readable reason for the verdict, in CamelCase.
    pub reason: Reason,
    /// A human-readable message that says what was expected, what was found, and what to do next.
    #[schemars(length(max = MAX_MESSAGE))]
    pub message: String,
}

/// A standard Kubernetes condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition<R = Reason> {
    /// The type of the condition: Ready, Reconciling, Stalled or, only on a proposal, Compact.
    #[serde(rename = "type")]
    pub type_: ConditionType,
    /// The status of the condition: True, False or Unknown.
    pub status: ConditionStatus,
    /// A machine-readable reason for the status, in CamelCase.
    pub reason: R,
    /// A human-readable explanation of the status.
    #[schemars(length(max = MAX_MESSAGE))]
    pub message: String,
    /// When the condition last changed from one status to another.
    pub last_transition_time: Time,
    /// The metadata.generation that this condition describes.
    pub observed_generation: i64,
}

/// The types of condition. The first three follow the kstatus conventions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionType {
    Ready,
    Reconciling,
    Stalled,
    Compact,
}

/// The status of a condition.
#[derive(Clone, Copy, Debug, Display, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    True,
    False,
    Unknown,
}

impl From<Verdict> for ConditionStatus {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Verified => Self::True,
            Verdict::Failed => Self::False,
            Verdict::Unknown => Self::Unknown,
        }
    }
}
