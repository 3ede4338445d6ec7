//! The StartupReceipt kind: which executable a daemon must be running, and how it must have started.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AbsolutePath, CountOrPercent, DeclarationStatus, DeclaredFile, DurationString, Grade, Identifier, InvalidSpec,
    LabelSelector, MAX_DECLARED_FILES, ObjectName, Sha256, SlowestStart, VersionCount,
};

/// The maximum number of entries in `status.versions`.
pub const MAX_VERSIONS: usize = 16;
const MAX_DIGESTS: usize = 16;
pub(crate) const MAX_ARGUMENTS: usize = 128;
pub(crate) const MAX_ARGUMENT: usize = 1024;

const PATH_RULE: &str = "is found only in a receipt's file, so give its path too";
const EXECUTABLE_RULE: &str = "give a path, a sha256 or both";

/// The executable that the daemon must be running, and other requirements on how it started.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "nodevouch.dev",
    version = "v1alpha1",
    kind = "StartupReceipt",
    category = "nodevouch",
    status = "StartupReceiptStatus",
    doc = "A StartupReceipt declares that a daemon's main process must have started in the current boot, and must run the \
           code and configuration that are on disk. It can also require a receipt: a file that the daemon or a hook \
           writes at startup.",
    printcolumn(name = "Daemon", type_ = "string", json_path = ".spec.daemon"),
    printcolumn(name = "Grade", type_ = "string", json_path = ".status.grade"),
    printcolumn(name = "Version", type_ = "string", json_path = ".status.versions[0].version", priority = "1"),
    printcolumn(
        name = "Slowest Start",
        type_ = "integer",
        json_path = ".status.slowestStart.startToActiveMs",
        priority = "1"
    )
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.path) || !has(self.version)", "fieldPath": ".version", "message": PATH_RULE},
    {"rule": "has(self.path) || !has(self.daemonId)", "fieldPath": ".daemonId", "message": PATH_RULE},
]))]
pub struct StartupReceiptSpec {
    /// The name of the DaemonIdentity that this receipt applies to.
    pub daemon: ObjectName,
    /// The absolute path of the receipt file on the host, which the daemon or a hook writes at startup. If set, the
    /// file must exist. If omitted, the evidence comes only from the init system and /proc.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<AbsolutePath>,
    /// The daemon name that the receipt file must contain. Requires path. Defaults to the value of daemon, except that
    /// a receipt in the qinglong format can then have any instanceId.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub daemon_id: Option<Identifier>,
    /// The executable that the daemon's main process must be running. If omitted, any executable is accepted as long as
    /// it is still on disk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executable: Option<Executable>,
    /// The complete command line that the main process must have, starting with the program name. The item * matches
    /// any item, and one such as --token=* matches any value of that option. If omitted, the command line is not checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_ARGUMENTS), inner(length(max = MAX_ARGUMENT)))]
    pub argv: Vec<String>,
    /// The daemon's configuration, and anything else that it loads, as up to 16 files, directories or globs. Their
    /// content must be what the daemon started with or last reloaded. The unit's files, its environment files, the
    /// script that the daemon runs and its libraries are checked without being listed. If omitted, a well-known daemon's
    /// usual configuration is checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_DECLARED_FILES))]
    pub files: Vec<DeclaredFile>,
    /// The version that the receipt file must state. Requires path. If omitted, the version is not checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Identifier>,
    /// The SHA-256 that the unit's files must have: the unit file followed by its drop-ins or, for OpenRC, the service
    /// script followed by its conf.d file. If omitted, any content is accepted as long as the daemon has
    /// started with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit_sha256: Option<Sha256>,
    /// If true, the unit must also be enabled to start at boot. Defaults to false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub require_enabled: Option<bool>,
    /// Time limits within which the daemon must have become active. If omitted, there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// Limits this receipt to those of the DaemonIdentity's nodes that match this label selector. Defaults to all of
    /// the DaemonIdentity's nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<LabelSelector>,
    /// The number of selected nodes that can be Failed or Unknown while the Ready condition stays True: a count, or a
    /// percentage that is rounded down. Defaults to 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unverified: Option<CountOrPercent>,
    /// If true, the Ready condition is True when no node is selected, for example for a node pool that scales to zero.
    /// Defaults to false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_empty: Option<bool>,
}

/// Identifies an executable by its path, its digest or both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.path) || has(self.sha256) && size(self.sha256) > 0", "fieldPath": ".path", "message": EXECUTABLE_RULE},
]))]
pub struct Executable {
    /// The absolute path of the executable on the host. Symbolic links are followed. For a script, give the path of its
    /// interpreter. Set path, sha256 or both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<AbsolutePath>,
    /// The SHA-256 digests that the running executable can have, up to 16. List one for each architecture, and both the
    /// old and the new build during an upgrade. If omitted, the digest is not checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_DIGESTS))]
    pub sha256: Vec<Sha256>,
}

/// Time limits for a daemon's start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Budget {
    /// The maximum time from the start of the unit until the daemon is active, such as 30s. Without systemd, it is
    /// measured from the start of the process. If omitted, there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_to_active: Option<DurationString>,
    /// The maximum time from kernel boot until the daemon is active, such as 2m. Applies only to the daemon's first
    /// start in each boot. If omitted, there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boot_to_active: Option<DurationString>,
}

/// The current verdicts of the selected nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StartupReceiptStatus {
    #[serde(flatten)]
    pub declaration: DeclarationStatus,
    /// The weakest source of evidence on any node. From weakest to strongest: InitObserved (the init system and /proc),
    /// HookAuthored (a receipt written by a hook in the unit) and DaemonAuthored (a receipt written by the daemon once
    /// it was serving).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grade: Option<Grade>,
    /// The versions that the nodes are running, most common first, up to 16.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_VERSIONS))]
    pub versions: Vec<VersionCount>,
    /// The node whose currently running process took longest to become active.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slowest_start: Option<SlowestStart>,
}

impl StartupReceiptSpec {
    pub(crate) fn validate(&self) -> Result<(), InvalidSpec> {
        InvalidSpec::ensure(self.path.is_some() || self.version.is_none(), "version", PATH_RULE)?;
        InvalidSpec::ensure(self.path.is_some() || self.daemon_id.is_none(), "daemonId", PATH_RULE)?;
        if let Some(Executable { path, sha256 }) = &self.executable {
            InvalidSpec::ensure(path.is_some() || !sha256.is_empty(), "executable.path", EXECUTABLE_RULE)?;
            InvalidSpec::at_most("executable.sha256", sha256.len(), MAX_DIGESTS)?;
        }
        InvalidSpec::at_most("files", self.files.len(), MAX_DECLARED_FILES)?;
        InvalidSpec::at_most("argv", self.argv.len(), MAX_ARGUMENTS)?;
        let short = self.argv.iter().all(|argument| argument.chars().count() <= MAX_ARGUMENT);
        InvalidSpec::ensure(short, "argv", &format!("must have at most {MAX_ARGUMENT} characters in each item"))
    }
}
