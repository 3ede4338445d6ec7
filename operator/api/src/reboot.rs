//! Whether a node requires a reboot, as its reporter finds and as its Node's condition shows.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::{ConditionStatus, Reason, printable, reason::MAX_MESSAGE};

/// The type of the Node condition that shows whether the node requires a reboot.
pub const REBOOT_CONDITION: &str = "RebootRequired";

/// Why a node requires a reboot, or why it does not.
// The order decides which of several findings gives the Node's condition its reason.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, VariantArray)]
pub enum RebootReason {
    NewerKernel,
    SentinelFile,
    StaleCoreUnit,
    /// The reporter has failed to read something, and has found no other reason.
    CheckFailed,
    UpToDate,
    /// The node has no fresh report.
    NoEvidence,
    /// No operator keeps the condition up to date.
    StatusExpired,
    /// A reason from a newer release.
    #[serde(other)]
    Unrecognized,
}

impl RebootReason {
    /// The status that the Node's condition has with this reason.
    pub fn status(self) -> ConditionStatus {
        match self {
            Self::NewerKernel | Self::SentinelFile | Self::StaleCoreUnit => ConditionStatus::True,
            Self::UpToDate => ConditionStatus::False,
            Self::CheckFailed | Self::NoEvidence | Self::StatusExpired | Self::Unrecognized => ConditionStatus::Unknown,
        }
    }

    /// Whether the node is known to require a reboot.
    pub fn is_required(self) -> bool {
        self.status() == ConditionStatus::True
    }

    /// Pairs this reason with a message, which is escaped and truncated to one printable line.
    pub fn because(self, message: impl AsRef<str>) -> RebootFinding {
        RebootFinding { reason: self, message: printable(message.as_ref(), MAX_MESSAGE) }
    }
}

impl JsonSchema for RebootReason {
    fn schema_name() -> Cow<'static, str> {
        "RebootReason".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Reason::json_schema(generator)
    }
}

/// A reason for a reboot, with its details.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct RebootFinding {
    /// NewerKernel, SentinelFile (the distribution asks for a reboot), StaleCoreUnit (PID 1, the journal or D-Bus runs
    /// code that has been replaced), or CheckFailed.
    pub reason: RebootReason,
    /// A human-readable message that says what was found.
    #[schemars(length(max = MAX_MESSAGE))]
    pub message: String,
}

/// What a reporter has found out about its node's need for a reboot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RebootEvidence {
    /// Each reason for a reboot, and each check that could not be made. Empty if the node requires no reboot.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub findings: Vec<RebootFinding>,
}

impl RebootFinding {
    /// Combines a node's findings into its Node's condition, which has the first reason and all the messages.
    pub fn combine(mut findings: Vec<Self>) -> Self {
        findings.sort();
        findings.dedup();
        let Some(first) = findings.first() else {
            return RebootReason::UpToDate.because("the kernel and the Core units run what is installed");
        };
        first.reason.because(findings.iter().map(|finding| &*finding.message).collect::<Vec<_>>().join("; "))
    }
}
