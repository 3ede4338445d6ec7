//! The IdentityRegistry kind: a table of service accounts that have the same ids on every node.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    CitizenRow, CountOrPercent, DaemonRow, DeclarationStatus, GroupRow, InvalidSpec, LabelSelector, NextIds, Prefix,
    PurgeStatus, Tombstone, UnitName,
    deserialize::deserialize_spec,
    registry_row::{MAX_MEMBERS, MAX_NAME, MAX_TEXT},
};

/// An annotation that must be `"true"` on an IdentityRegistry before it can be deleted.
pub const ALLOW_DELETE_ANNOTATION: &str = "nodevouch.dev/allow-delete";

pub(crate) const MAX_ROWS: usize = 1024;
pub(crate) const MAX_PURGES: usize = 16;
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
    pub node_selector: Option<LabelSelector>,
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

impl IdentityRegistrySpec {
    /// Parses a spec and checks its size limits. The rules for the table's contents are checked separately.
    pub fn parse(spec: &serde_json::Value) -> Result<Self, InvalidSpec> {
        let spec: Self = deserialize_spec(spec)?;
        spec.validate()?;
        Ok(spec)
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
        let limit = format!("must be at most {MAX_QUARANTINE}");
        InvalidSpec::ensure(self.quarantine_days() <= MAX_QUARANTINE, "quarantineDays", &limit)?;
        validate_names("sessionExclusions", &self.session_exclusions, MAX_ROWS)?;
        validate_names("purge", &self.purge, MAX_PURGES)?;
        validate_rows("daemons", self.daemons.iter().map(|row| (&row.description, row.tombstoned.as_ref())))?;
        validate_rows("groups", self.groups.iter().map(|row| (&row.description, row.tombstoned.as_ref())))?;
        validate_rows("citizens", self.citizens.iter().map(|row| (&row.description, None)))?;
        for (index, group) in self.groups.iter().enumerate() {
            validate_names(&format!("groups[{index}].members"), &group.members, MAX_MEMBERS)?;
        }
        Ok(())
    }
}

/// Checks the number of rows in the list `field`, and the length of each row's description and tombstone.
fn validate_rows<'a>(
    field: &str,
    rows: impl ExactSizeIterator<Item = (&'a String, Option<&'a Tombstone>)>,
) -> Result<(), InvalidSpec> {
    InvalidSpec::at_most(field, rows.len(), MAX_ROWS)?;
    for (index, (description, tombstone)) in rows.enumerate() {
        validate_length(&format!("{field}[{index}].description"), description, MAX_TEXT)?;
        if let Some(tombstone) = tombstone {
            validate_length(&format!("{field}[{index}].tombstoned.reason"), &tombstone.reason, MAX_TEXT)?;
        }
    }
    Ok(())
}

/// Checks that the list `field` has at most `max` names, and that none of them is too long.
fn validate_names(field: &str, names: &[String], max: usize) -> Result<(), InvalidSpec> {
    InvalidSpec::at_most(field, names.len(), max)?;
    for (index, name) in names.iter().enumerate() {
        validate_length(&format!("{field}[{index}]"), name, MAX_NAME)?;
    }
    Ok(())
}

fn validate_length(field: &str, text: &str, max: usize) -> Result<(), InvalidSpec> {
    InvalidSpec::ensure(text.chars().count() <= max, field, &format!("must have at most {max} characters"))
}
