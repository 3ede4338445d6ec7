//! Overrides. An override records that a user wants a daemon to be left alone or to stay stopped.

use std::{borrow::Cow, fmt, str::FromStr};

use k8s_openapi::jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::InvalidSpec;

const THEN_START_RULE: &str = "goes with the desired state Stopped, and an until other than NextBoot";
const UNTIL_RULE: &str = "must be NextBoot, Explicit, or a time such as 2027-01-31T06:00:00Z";
const UNTIL: &str = r"^(NextBoot|Explicit|[0-9]{4}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:[0-5][0-9]:[0-5][0-9](\.[0-9]{1,9})?(Z|[+-][0-9]{2}:[0-9]{2}))$";

/// The desired state of an overridden daemon, and how long the override lasts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!self.?thenStart.orValue(false) || self.desired == 'Stopped' && self.?until.orValue('NextBoot') != 'NextBoot'", "fieldPath": ".thenStart", "message": THEN_START_RULE},
]))]
pub struct Override {
    /// The desired state. LeaveAlone does nothing to the daemon, and keeps repair and other transitions away from it.
    /// Stopped also stops the daemon. Absent is like Stopped, but also allows the unit to be removed from the node.
    pub desired: DesiredState,
    /// When the override ends: NextBoot, Explicit (only when it is lifted), or an RFC 3339 time such as
    /// 2027-01-31T06:00:00Z, which is compared with the node's clock. Defaults to NextBoot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Until>,
    /// If true, the daemon is started again when the override expires or is lifted. Neither that start, nor a lift by
    /// the override's holder, needs another approval. Allowed only if desired is Stopped, and until is not NextBoot.
    /// Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub then_start: bool,
}

impl Override {
    /// The override that the action Stop sets.
    pub const STOP: Self = Self { desired: DesiredState::Stopped, until: None, then_start: false };

    pub(super) fn validate(self) -> Result<(), InvalidSpec> {
        InvalidSpec::ensure(
            !self.then_start || (self.desired == DesiredState::Stopped && self.until() != Until::NextBoot),
            "override.thenStart",
            THEN_START_RULE,
        )
    }

    /// When the override ends, with the default applied.
    pub fn until(self) -> Until {
        self.until.unwrap_or(Until::NextBoot)
    }

    /// Whether setting this override stops the daemon.
    pub fn stops(self) -> bool {
        self.desired != DesiredState::LeaveAlone
    }

    /// The end time in Unix milliseconds, if the override ends at a fixed time.
    pub fn ends_at(self) -> Option<u64> {
        if let Until::Time(time) = self.until() { Some(time.as_millisecond().max(0) as u64) } else { None }
    }

    /// Whether the override's end time has been reached at `wall`, in Unix milliseconds.
    pub fn has_expired(self, wall: u64) -> bool {
        self.ends_at().is_some_and(|end| end <= wall)
    }
}

impl fmt::Display for Override {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.until() {
            Until::NextBoot => write!(f, "{} until the next boot", self.desired),
            Until::Explicit => write!(f, "{} until it is lifted", self.desired),
            Until::Time(time) => write!(f, "{} until {time}", self.desired),
        }?;
        if self.then_start { f.write_str(", and then started again") } else { Ok(()) }
    }
}

/// The state that an override asks for.
#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Serialize, Deserialize, JsonSchema)]
#[strum(ascii_case_insensitive)]
pub enum DesiredState {
    LeaveAlone,
    Stopped,
    Absent,
}

/// When an override ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Until {
    NextBoot,
    Explicit,
    Time(Timestamp),
}

impl FromStr for Until {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "NextBoot" => Ok(Self::NextBoot),
            "Explicit" => Ok(Self::Explicit),
            _ => text.parse().map(Self::Time).map_err(|_| format!("{UNTIL_RULE}, but is {text:?}")),
        }
    }
}

impl TryFrom<String> for Until {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Until> for String {
    fn from(until: Until) -> Self {
        match until {
            Until::NextBoot => "NextBoot".into(),
            Until::Explicit => "Explicit".into(),
            Until::Time(time) => time.to_string(),
        }
    }
}

impl JsonSchema for Until {
    fn schema_name() -> Cow<'static, str> {
        "Until".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let rules = [serde_json::json!({"rule": format!("self.matches(r'{UNTIL}')"), "message": UNTIL_RULE})];
        json_schema!({"type": "string", "maxLength": 40, "x-kubernetes-validations": rules})
    }
}

/// The override that applies to a unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OverrideEvidence {
    /// The desired state, and when the override ends.
    pub terms: Override,
    /// The user who set the override. Absent if the override was inferred from a stop made outside nodevouch.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub holder: Option<String>,
    /// The name of the TransitionProposal that set the override.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub proposal: Option<String>,
    /// The unit that the override was set on, if this unit is down only because it stopped along with that one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub through: Option<String>,
}

/// How a unit went down when no transition or override accounts for it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum UnattributedExit {
    Crashed,
    Stopped,
}
