//! The entries of a NodeReport's spec. Each tells one node's reporter what to check for one declaration.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AbsolutePath, AccountName, BoundRelease, Budget, Child, CitizenRow, Conformance, DaemonRow, DeclaredFile,
    Deviation, Executable, GroupRow, Identifier, KeyFrom, MAX_DECLARED_FILES, ObjectName, OnlyIf, Prefix, Probe,
    Sha256, UnitName, UnitOrTemplate,
    binding::MAX_RELEASES,
    conformance::MAX_DEVIATIONS,
    identity::{MAX_CHILDREN, MAX_REPLACED},
    probe::MAX_PROBES,
    receipt::{MAX_ARGUMENT, MAX_ARGUMENTS},
    registry::{MAX_PURGES, MAX_ROWS},
};

/// What a node must check for one DaemonIdentity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IdentityCheckSpec {
    /// The name of the DaemonIdentity.
    #[schemars(length(max = 253))]
    pub name: String,
    /// The declaration's metadata.uid, so that a declaration that is deleted and re-created needs new evidence.
    #[schemars(length(max = 64))]
    pub object_uid: String,
    /// The unit that must be active, or the template whose instances must be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<UnitOrTemplate>,
    /// The PID file that identifies the daemon's process, if the daemon has no unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid_file: Option<AbsolutePath>,
    /// The receipt file that identifies the daemon's process, if the daemon has neither a unit nor a PID file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<AbsolutePath>,
    /// The daemon name that the receipt file must contain, if it differs from name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt_daemon_id: Option<Identifier>,
    /// The name of the user that the daemon must run as.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<AccountName>,
    /// The user id that the daemon must run as.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<u32>,
    /// The name of the primary group that the daemon must run as.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<AccountName>,
    /// The primary group id that the daemon must run as.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gid: Option<u32>,
    /// The conformance level that the unit must meet. Absent for None.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conformance: Option<Conformance>,
    /// What the daemon's IdentityRegistry requires of it. Absent if the daemon has no registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registration: Option<Registration>,
    /// The directives that the unit is exempt from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_DEVIATIONS))]
    pub deviations: Vec<Deviation>,
    /// The units that must be masked and stopped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_REPLACED))]
    pub replaces: Vec<UnitName>,
    /// The probes that must succeed. Absent if the daemon gets the default ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_PROBES))]
    pub probes: Option<Vec<Probe>>,
    /// The other processes that must run in the unit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_CHILDREN))]
    pub children: Vec<Child>,
    /// The condition under which the daemon is expected on this node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only_if: Option<OnlyIf>,
}

impl IdentityCheckSpec {
    /// If the unit is a template, what the names of its instances start with.
    pub fn instance_prefix(&self) -> Option<&str> {
        self.unit.as_ref()?.instance_prefix()
    }
}

/// What an IdentityRegistry requires of one of its daemons.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Registration {
    /// The registry's name prefix.
    pub prefix: Prefix,
    /// The unit that the daemon must be ordered after.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broker: Option<UnitName>,
    /// True if the daemon runs as a systemd user unit. Only the unit file is checked, and no process.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub session: bool,
    /// True if the daemon's configuration directory must be closed to other users.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secrets: bool,
    /// The ids of the registry's shared groups that the daemon belongs to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_ROWS))]
    pub shared_groups: Vec<u32>,
}

/// What a node must check for one StartupReceipt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReceiptCheckSpec {
    /// The name of the StartupReceipt.
    #[schemars(length(max = 253))]
    pub name: String,
    /// The declaration's metadata.uid, so that a declaration that is deleted and re-created needs new evidence.
    #[schemars(length(max = 64))]
    pub object_uid: String,
    /// The name of the entry in identities that this check applies to.
    pub daemon: ObjectName,
    /// The executable that the main process must be running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executable: Option<Executable>,
    /// The path of the receipt file. Absent if no file is required.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<AbsolutePath>,
    /// The daemon name that the receipt file must contain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub daemon_id: Option<Identifier>,
    /// The command line that the process must have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_ARGUMENTS), inner(length(max = MAX_ARGUMENT)))]
    pub argv: Vec<String>,
    /// The files whose content the daemon must have loaded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_DECLARED_FILES))]
    pub files: Vec<DeclaredFile>,
    /// The version that the receipt file must state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Identifier>,
    /// The SHA-256 that the unit's files must have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit_sha256: Option<Sha256>,
    /// True if the unit must be enabled to start at boot.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub require_enabled: bool,
    /// The time limits within which the daemon must have become active.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
}

/// What a node must check for one TrustBinding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BindingCheckSpec {
    /// The name of the TrustBinding.
    #[schemars(length(max = 253))]
    pub name: String,
    /// The declaration's metadata.uid, so that a declaration that is deleted and re-created needs new evidence.
    #[schemars(length(max = 64))]
    pub object_uid: String,
    /// The name of the entry in identities that this check applies to.
    pub daemon: ObjectName,
    /// The daemon id that a health statement must contain.
    #[schemars(length(max = 256))]
    pub daemon_id: String,
    /// The health contract that a statement must contain.
    #[schemars(length(max = 256))]
    pub health_contract: String,
    /// The source runtime that a statement must contain, after {node} is replaced with the Node's name.
    #[schemars(length(max = 256))]
    pub source_runtime: String,
    /// How old the latest statement can be, in milliseconds.
    pub max_silence_millis: u64,
    /// The public keys that can sign a statement, in base64: the current key, then the next one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 2), inner(length(max = 64)))]
    pub public_keys: Vec<String>,
    /// Where to read the node's own public key. Used instead of publicKeys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_from: Option<KeyFrom>,
    /// The releases whose statements are accepted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_RELEASES))]
    pub releases: Vec<BoundRelease>,
}

/// What a node must check for one IdentityRegistry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RegistryCheckSpec {
    /// The name of the IdentityRegistry.
    #[schemars(length(max = 253))]
    pub name: String,
    /// The declaration's metadata.uid, so that a declaration that is deleted and re-created needs new evidence.
    #[schemars(length(max = 64))]
    pub object_uid: String,
    /// The registry's name prefix.
    pub prefix: Prefix,
    /// The registry's daemon accounts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_ROWS))]
    pub daemons: Vec<DaemonRow>,
    /// The registry's shared groups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_ROWS))]
    pub groups: Vec<GroupRow>,
    /// The registry's citizen accounts, which are for small scripted services.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_ROWS))]
    pub citizens: Vec<CitizenRow>,
    /// The names of the rows that are being purged. Their accounts do not have to exist.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_PURGES), inner(length(max = 64)))]
    pub purge: Vec<String>,
}

/// A registry account that a node must have no trace of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PurgeCheckSpec {
    /// The name of the IdentityRegistry and the name of the row, joined by a slash.
    #[schemars(length(max = 320))]
    pub name: String,
    /// The registry's metadata.uid.
    #[schemars(length(max = 64))]
    pub object_uid: String,
    /// The registry's name prefix.
    pub prefix: Prefix,
    /// The name of the account that must be completely removed.
    #[schemars(length(max = 64))]
    pub account: String,
    /// The account's user id, which is also its group id.
    pub id: u32,
}
