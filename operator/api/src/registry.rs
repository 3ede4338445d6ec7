//! The IdentityRegistry kind: a table of service accounts that have the same ids on every node.
//!
//! The schema limits only the length of the strings in a row, because a CEL rule on every row would exceed the API
//! server's cost limit. The admission webhook enforces the remaining rules.

use std::{borrow::Cow, fmt};

use k8s_openapi::jiff::civil;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{
    CountOrPercent, DeclarationStatus, InvalidSpec, NodeSelector, Prefix, Reason, UnitName, Verdict,
    declaration::typed, reason::MAX_MESSAGE,
};

/// An annotation that must be `"true"` on an IdentityRegistry before it can be deleted.
pub const ALLOW_DELETE_ANNOTATION: &str = "nodevouch.dev/allow-delete";

pub(crate) const MAX_ROWS: usize = 1024;
pub(crate) const MAX_PURGES: usize = 16;
const MAX_MEMBERS: usize = 256;
const MAX_NAME: usize = 64;
const MAX_TEXT: usize = 256;
const MAX_QUARANTINE: u32 = 3650;

/// The table of accounts. The table is append-only: to retire an account, mark its row instead of removing it.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "nodevouch.dev",
    version = "v1alpha1",
    kind = "IdentityRegistry",
    plural = "identityregistries",
    category = "nodevouch",
    status = "IdentityRegistryStatus",
    doc = "An IdentityRegistry is an append-only table of service accounts. It gives each daemon the same user and \
           group id on every node, and each selected node is checked against it.",
    printcolumn(name = "Prefix", type_ = "string", json_path = ".spec.prefix"),
    printcolumn(name = "Next Daemon", type_ = "integer", json_path = ".status.next.daemon")
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct IdentityRegistrySpec {
    /// The prefix of the registry's names, such as acme. Every account name must start with the prefix and a hyphen.
    /// The daemons' directories are under directories named after it, such as /var/lib/acme.
    pub prefix: Prefix,
    /// A unit that the registry's other daemons must be ordered after. If omitted, no ordering is required.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broker: Option<UnitName>,
    /// The range of ids for daemons and shared groups. Defaults to 500 through 599.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub daemon_range: Option<IdRange>,
    /// The lowest id that a shared group can have. Defaults to daemonRange.first plus 10.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_group_id: Option<u32>,
    /// The range of ids for citizens. Defaults to 600 through 699.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub citizen_range: Option<IdRange>,
    /// The number of days that a retired citizen's id must stay unused before it can be reclaimed. Defaults to 30.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_QUARANTINE))]
    pub quarantine_days: Option<u32>,
    /// Names that no row can have, with or without the prefix.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_ROWS), inner(length(max = MAX_NAME)))]
    pub session_exclusions: Vec<String>,
    /// The daemon accounts, in order of id. Each row defines a user and a group with the same name and id.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_ROWS))]
    pub daemons: Vec<DaemonRow>,
    /// The groups that several daemons share, in order of id.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_ROWS))]
    pub groups: Vec<GroupRow>,
    /// The citizen accounts. A citizen is a small scripted service whose id, unlike a daemon's, can be reused after it
    /// is retired. Each row defines a user and a group with the same name and id.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_ROWS))]
    pub citizens: Vec<CitizenRow>,
    /// The names of rows to verify as purged, up to 16. Every Linux node, selected or not, checks that the row has no
    /// account, process, unit or file left, and status.purge shows the result. Nothing is deleted for you.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_PURGES), inner(length(max = MAX_NAME)))]
    pub purge: Vec<String>,
    /// A label selector for the nodes that must have the accounts. Defaults to all Linux nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<NodeSelector>,
    /// The number of selected nodes that can be Failed or Unknown while the Ready condition stays True: a count, or a
    /// percentage that is rounded down. Does not apply to purges, which every node must verify. Defaults to 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unverified: Option<CountOrPercent>,
    /// If true, the Ready condition is True when no node is selected, for example for a node pool that scales to zero.
    /// Defaults to false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_empty: Option<bool>,
}

/// An inclusive range of user and group ids.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IdRange {
    /// The lowest id in the range.
    pub first: u32,
    /// The highest id in the range.
    pub last: u32,
}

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

/// The current verdicts of the selected nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IdentityRegistryStatus {
    #[serde(flatten)]
    pub declaration: DeclarationStatus,
    /// The ids to use for the next daemon, group and citizen. An entry is absent if its range is full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<NextIds>,
    /// The result of the purge check for each row in spec.purge, across all Linux nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_PURGES))]
    pub purge: Vec<PurgeStatus>,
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

impl IdentityRegistrySpec {
    /// Parses a spec and checks its size limits. The rules for the table's contents are checked separately.
    pub fn parse(spec: &serde_json::Value) -> Result<Self, InvalidSpec> {
        let spec: Self = typed(spec)?;
        spec.validate().map(|()| spec)
    }

    /// The ids for daemons, with the default applied.
    pub fn daemon_range(&self) -> IdRange {
        self.daemon_range.unwrap_or(IdRange { first: 500, last: 599 })
    }

    /// The ids for shared groups: from `firstGroupId` to the end of the daemon range.
    pub fn group_range(&self) -> IdRange {
        let daemons = self.daemon_range();
        IdRange { first: self.first_group_id.unwrap_or(daemons.first.saturating_add(10).min(daemons.last)), ..daemons }
    }

    /// The ids for citizens, with the default applied.
    pub fn citizen_range(&self) -> IdRange {
        self.citizen_range.unwrap_or(IdRange { first: 600, last: 699 })
    }

    /// `quarantineDays`, with the default applied.
    pub fn quarantine_days(&self) -> u32 {
        self.quarantine_days.unwrap_or(30)
    }

    pub(crate) fn validate(&self) -> Result<(), InvalidSpec> {
        let short = |field: String, text: &str, max: usize| {
            InvalidSpec::unless(text.chars().count() <= max, &field, &format!("must have at most {max} characters"))
        };
        let names = |field: &str, names: &[String], max| {
            InvalidSpec::at_most(field, names.len(), max)?;
            names.iter().enumerate().try_for_each(|(i, name)| short(format!("{field}[{i}]"), name, MAX_NAME))
        };
        let limit = format!("must be at most {MAX_QUARANTINE}");
        InvalidSpec::unless(self.quarantine_days() <= MAX_QUARANTINE, "quarantineDays", &limit)?;
        names("sessionExclusions", &self.session_exclusions, MAX_ROWS)?;
        names("purge", &self.purge, MAX_PURGES)?;
        let daemons = self.daemons.iter().map(|row| (&row.description, row.tombstoned.as_ref())).collect();
        let groups = self.groups.iter().map(|row| (&row.description, row.tombstoned.as_ref())).collect();
        let citizens: Vec<_> = self.citizens.iter().map(|row| (&row.description, None)).collect();
        for (stream, rows) in [("daemons", daemons), ("groups", groups), ("citizens", citizens)] {
            InvalidSpec::at_most(stream, rows.len(), MAX_ROWS)?;
            for (i, (description, tombstone)) in rows.into_iter().enumerate() {
                short(format!("{stream}[{i}].description"), description, MAX_TEXT)?;
                let reason = tombstone.map_or("", |tombstone: &Tombstone| &tombstone.reason);
                short(format!("{stream}[{i}].tombstoned.reason"), reason, MAX_TEXT)?;
            }
        }
        let mut groups = self.groups.iter().enumerate();
        groups.try_for_each(|(i, group)| names(&format!("groups[{i}].members"), &group.members, MAX_MEMBERS))
    }
}
