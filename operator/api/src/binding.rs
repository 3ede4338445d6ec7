//! The TrustBinding kind: which key signs a daemon's health statements, and what they must contain.

use std::fmt;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AbsolutePath, Commit, CountOrPercent, DeclarationStatus, DurationString, Grade, Identifier, InvalidSpec, KeyCounts,
    LabelSelector, ObjectName, TaggedDigest, text::DURATION,
};

pub(crate) const MAX_RELEASES: usize = 8;
const DEFAULT_SILENCE_MS: u64 = 60_000;

const ONE_KEY_RULE: &str = "give a publicKey or a keyFrom, and not both";
const NEXT_KEY_RULE: &str = "a nextPublicKey goes with a publicKey";
const NODE_RULE: &str = "give a nodeName or a nodeSelector, and not both";
const SILENCE_RULE: &str = "must be from 1s to 24h";
const PRIVATE_RULE: &str = "is a private key; give its public half, and replace the key if it has been shared";
const PUBLIC_RULE: &str = "is not one Ed25519 public key, as PEM, an OpenSSH line, base64 or hex";

/// The accepted text formats of a public key. The API server checks only the format, and the operator then checks that
/// the key is a valid Ed25519 key.
const PUBLIC_KEY: &str = concat!(
    r"^[\s\x{feff}]*(",
    r"(-----BEGIN PUBLIC KEY-----\s*)?MCowBQYDK2VwAyEA[A-Za-z0-9+/]{43}=?(\s*-----END PUBLIC KEY-----)?",
    r"|ssh-ed25519\s+AAAAC3NzaC1lZDI1NTE5[A-Za-z0-9+/]{48}(\s.*)?|AAAAC3NzaC1lZDI1NTE5[A-Za-z0-9+/]{48}",
    r"|[A-Za-z0-9+/]{43}=?|[0-9a-fA-F]{64}",
    r")\s*$"
);

/// The CEL rules for one key field. They are attached to the spec and not to the field, because the API server echoes a
/// string that breaks its own field's rule, and this string might be a private key.
fn key_rules(field: &str) -> [serde_json::Value; 2] {
    let rule = |test: &str, message| {
        let rule = format!("!has(self.{field}) || {test}");
        serde_json::json!({"rule": rule, "fieldPath": format!(".{field}"), "message": message})
    };
    let private = format!("self.{field}.matches('PRIVATE|K2VwBCIE|b3BlbnNzaC1rZXk')");
    let public = format!("self.{field}.matches(r'{PUBLIC_KEY}')");
    [
        rule(&format!("!{private} || {public} && !self.{field}.contains('PRIVATE')"), PRIVATE_RULE),
        rule(&format!("{public} || {private}"), PUBLIC_RULE),
    ]
}

/// The key that signs the daemon's health statements, and the values that those statements must contain.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "nodevouch.dev",
    version = "v1alpha1",
    kind = "TrustBinding",
    category = "nodevouch",
    status = "TrustBindingStatus",
    doc = "A TrustBinding requires a host daemon to report its own health in signed statements. The daemon is \
           verified on a node only while its latest statement is fresh, is signed by the declared key, and says that \
           it is active.",
    printcolumn(name = "Daemon", type_ = "string", json_path = ".spec.daemon"),
    printcolumn(name = "Contract", type_ = "string", json_path = ".spec.healthContract"),
    printcolumn(name = "Grade", type_ = "string", json_path = ".status.grade", priority = "1"),
    printcolumn(name = "Next Key", type_ = "integer", json_path = ".status.keys.next", priority = "1")
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.publicKey) != has(self.keyFrom)", "fieldPath": ".publicKey", "message": ONE_KEY_RULE},
    {"rule": "has(self.publicKey) || !has(self.nextPublicKey)", "fieldPath": ".nextPublicKey", "message": NEXT_KEY_RULE},
    {"rule": "!has(self.nodeName) || !has(self.nodeSelector)", "fieldPath": ".nodeName", "message": NODE_RULE},
    {
        "rule": format!("!has(self.maxSilence) || !self.maxSilence.matches(r'{DURATION}') || \
            duration(self.maxSilence) >= duration('1s') && duration(self.maxSilence) <= duration('24h')"),
        "fieldPath": ".maxSilence",
        "message": SILENCE_RULE,
    },
    key_rules("publicKey")[0], key_rules("publicKey")[1], key_rules("nextPublicKey")[0], key_rules("nextPublicKey")[1],
]))]
pub struct TrustBindingSpec {
    /// The name of the DaemonIdentity that this binding applies to.
    pub daemon: ObjectName,
    /// The daemon id that statements must contain. Defaults to the value of daemon.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub daemon_id: Option<Identifier>,
    /// The health contract that statements must contain. This is a name that you choose for the checks that the daemon
    /// makes before it reports itself active, such as acme.maild.health.v1.
    pub health_contract: Identifier,
    /// The source runtime that statements must contain, which names one copy of the daemon, such as maild-{node}.
    /// {node} is replaced with the Node's name. A binding that selects more than one node must use {node} or keyFrom,
    /// so that a statement from one node cannot be replayed on another.
    pub source_runtime: Identifier,
    /// The Ed25519 public key that signs the statements, as PEM, an OpenSSH line, base64 or hex. Set exactly one of
    /// publicKey and keyFrom.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_key: Option<KeyText>,
    /// A second public key that is also accepted, for use during a key rotation. Requires publicKey. status.keys shows
    /// how many nodes use each key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_public_key: Option<KeyText>,
    /// Reads the public key from a file on each node, so that every node can have its own key. Set exactly one of
    /// publicKey and keyFrom.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_from: Option<KeyFrom>,
    /// How old the latest statement can be before the verdict becomes Failed. From 1s to 24h. Defaults to 60s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_silence: Option<DurationString>,
    /// The releases of the daemon whose statements are accepted, up to 8. List both the old and the new release during
    /// an upgrade. If omitted, only statements that name no release are accepted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_RELEASES))]
    pub releases: Vec<BoundRelease>,
    /// Limits the binding to one of the DaemonIdentity's nodes. On that node, it replaces any binding without a
    /// nodeName that has the same daemon id, health contract and source runtime. Cannot be combined with nodeSelector.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_name: Option<ObjectName>,
    /// Limits the binding to those of the DaemonIdentity's nodes that match this label selector. Cannot be combined
    /// with nodeName. If neither is set, the binding applies to all of the DaemonIdentity's nodes.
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

/// Text that a user supplied as a public key. It could be a private key given by mistake, so the type has no `Display`
/// and its `Debug` hides the text.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct KeyText(#[schemars(length(max = 8192))] pub String);

impl fmt::Debug for KeyText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("KeyText")
    }
}

/// Where each node's own public key is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KeyFrom {
    /// The absolute path of the file on the host that holds the public key. The file, and every directory above it,
    /// must be writable only by root.
    pub host_path: AbsolutePath,
}

/// A release of the daemon whose statements are accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BoundRelease {
    /// The release id that a statement must contain.
    pub id: Identifier,
    /// The release witness that a statement must contain: a digest of the release, written as sha256- and 64 lower-case
    /// hex digits.
    pub witness: TaggedDigest,
    /// The source commit that a statement must contain, as 40 hex digits.
    pub commit: Commit,
    /// The deployment id that a statement must contain. If omitted, the statement must not name a deployment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deployment: Option<Identifier>,
}

/// The current verdicts of the selected nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TrustBindingStatus {
    #[serde(flatten)]
    pub declaration: DeclarationStatus,
    /// The number of nodes that have a current statement, by the key that signed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<KeyCounts>,
    /// Who makes the statements: DaemonAuthored for the daemon itself, or CheckAuthored for a check that nodevouch health
    /// publish runs. It is CheckAuthored if that is so on any node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grade: Option<Grade>,
}

impl TrustBindingSpec {
    /// `maxSilence` in milliseconds, with the default applied.
    pub fn max_silence_millis(&self) -> u64 {
        self.max_silence.as_ref().map_or(DEFAULT_SILENCE_MS, DurationString::millis)
    }

    pub(crate) fn validate(&self) -> Result<(), InvalidSpec> {
        InvalidSpec::ensure(self.public_key.is_some() != self.key_from.is_some(), "publicKey", ONE_KEY_RULE)?;
        let next_has_first = self.public_key.is_some() || self.next_public_key.is_none();
        InvalidSpec::ensure(next_has_first, "nextPublicKey", NEXT_KEY_RULE)?;
        InvalidSpec::ensure(self.node_name.is_none() || self.node_selector.is_none(), "nodeName", NODE_RULE)?;
        InvalidSpec::ensure((1000..=86_400_000).contains(&self.max_silence_millis()), "maxSilence", SILENCE_RULE)?;
        InvalidSpec::at_most("releases", self.releases.len(), MAX_RELEASES)
    }
}
