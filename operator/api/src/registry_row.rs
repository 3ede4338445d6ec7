//! The rows of an IdentityRegistry, and the records of their retirement.
//!
//! The schema limits only the length of the strings in a row, because a CEL rule on every row would exceed the API
//! server's cost limit. The admission webhook enforces the remaining rules.

use std::{borrow::Cow, fmt};

use k8s_openapi::jiff::civil;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

pub(crate) const MAX_MEMBERS: usize = 256;
pub(crate) const MAX_NAME: usize = 64;
pub(crate) const MAX_TEXT: usize = 256;

/// The account of one daemon.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DaemonRow {
    /// The name of the daemon's user and group. Must start with the prefix and a hyphen.
    #[schemars(length(max = MAX_NAME))]
    pub name: String,
    /// The daemon's user id, which is also its group id.
    pub id: u32,
    /// A one-line description of the daemon. Must not contain a colon.
    #[schemars(length(max = MAX_TEXT))]
    pub description: String,
    /// The name by which other services know the daemon. Defaults to name without the prefix.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_NAME))]
    pub service_name: Option<String>,
    /// Set to true if the daemon runs in users' desktop sessions. The row then only reserves its id, and has no
    /// directories. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub session: bool,
    /// Set to true if the daemon's configuration contains secrets. Its configuration directory must then be accessible
    /// only to root and the daemon. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secrets: bool,
    /// Marks the daemon as retired. Its id is never reused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tombstoned: Option<Tombstone>,
}

/// A group that several daemons share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupRow {
    /// The name of the group. Must start with the prefix and a hyphen.
    #[schemars(length(max = MAX_NAME))]
    pub name: String,
    /// The numeric id of the group.
    pub id: u32,
    /// A one-line description of the group. Must not contain a colon.
    #[schemars(length(max = MAX_TEXT))]
    pub description: String,
    /// The names of the daemons and citizens that belong to the group. They must not be retired.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_MEMBERS), inner(length(max = MAX_NAME)))]
    pub members: Vec<String>,
    /// Marks the group as retired. Its id is never reused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tombstoned: Option<Tombstone>,
}

/// The account of one citizen: a small scripted service whose id can be reused after it is retired.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CitizenRow {
    /// The name of the citizen's user and group. Must start with the prefix and a hyphen.
    #[schemars(length(max = MAX_NAME))]
    pub name: String,
    /// The citizen's user id, which is also its group id.
    pub id: u32,
    /// A one-line description of the citizen. Must not contain a colon.
    #[schemars(length(max = MAX_TEXT))]
    pub description: String,
    /// The name by which other services know the citizen. Defaults to name without the prefix.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_NAME))]
    pub service_name: Option<String>,
    /// Set to true if the citizen's configuration contains secrets. Its configuration directory must then be accessible
    /// only to root and the citizen. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secrets: bool,
    /// The date on which the citizen was retired, as YYYY-MM-DD in UTC. Its quarantine starts on this date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retired: Option<Date>,
    /// Frees the citizen's id for reuse. Can be set only after the quarantine has ended and the row's purge is
    /// verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reclaimed: Option<Reclaimed>,
}

/// The record of why and when a daemon or a group was retired.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tombstone {
    /// The date on which the row was retired, as YYYY-MM-DD in UTC.
    pub date: Date,
    /// One line of free text that says why the row was retired.
    #[schemars(length(max = MAX_TEXT))]
    pub reason: String,
    /// The id or the name of the row that replaces this one. The retired row's name can be used again only if this is
    /// set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor: Option<Successor>,
}

/// A reference to the row that replaces a retired one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "must be the number or the name of a row")]
pub enum Successor {
    Id(u32),
    Name(String),
}

impl JsonSchema for Successor {
    fn schema_name() -> Cow<'static, str> {
        "Successor".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true})
    }
}

/// The record of when a retired citizen's id was freed for reuse.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Reclaimed {
    /// The date on which the id was freed, as YYYY-MM-DD in UTC.
    pub date: Date,
    /// The token that status.purge showed for this row when its purge was verified.
    #[schemars(length(max = MAX_NAME))]
    pub verifier: String,
    /// The value that spec.quarantineDays had when the id was freed. Needed only if you later raise spec.quarantineDays
    /// beyond the time that this row spent in quarantine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quarantine_days: Option<u32>,
}

/// A calendar date in UTC, written as YYYY-MM-DD.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Date(pub civil::Date);

impl TryFrom<String> for Date {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // Kustomize and other tools append a time to an unquoted date.
        let day = text.strip_suffix("T00:00:00Z").unwrap_or(&text);
        let date = day.parse().ok().map(Self).filter(|date| date.to_string() == day);
        date.ok_or_else(|| format!("must be a date such as 2026-05-01, but is {text:?}"))
    }
}

impl From<Date> for String {
    fn from(date: Date) -> Self {
        date.to_string()
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl JsonSchema for Date {
    fn schema_name() -> Cow<'static, str> {
        "Date".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "maxLength": 20, "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}(T00:00:00Z)?$"})
    }
}
