//! The TransitionProposal kind: a request to act on a daemon, and how to roll the action out.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString, VariantArray};

use super::{Author, MAX_NODES, Override, ProposalStatus, Settings};
use crate::{
    CountOrPercent, DeclarationKey, DurationString, Identifier, InvalidSpec, Kind, LabelSelector, Labels, ObjectName,
    Reason, deserialize::deserialize_spec, text::LabelKey,
};

/// The maximum number of entries in `onlyIfReason`.
pub(super) const MAX_REASONS: usize = 16;
/// The upper limit of `rollout.soak` and `rollout.timeout`.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);
const NODES_RULE: &str = "give only one of nodeSelector, nodeName and nodeNames";
const SOAK_RULE: &str = "must be at most 24h";
const TIMEOUT_RULE: &str = "must be from 1s to 24h";
const DAEMON_RULE: &str = "is needed for every action but Provision, which takes a registry instead";
const REGISTRY_RULE: &str = "goes with the action Provision, which needs it";
const OVERRIDE_RULE: &str = "goes with the action SetOverride, which needs it";
const CHANGE_RULE: &str = "goes with the action ApplyChange, which needs at least one directive in it";
const GENERATION_RULE: &str = "goes with the action SwitchGeneration, which needs it";
/// The fields of the spec that cannot be edited after creation.
const IMMUTABLE: [&str; 15] = [
    "daemon",
    "registry",
    "action",
    "override",
    "change",
    "generation",
    "reason",
    "nodeSelector",
    "nodeName",
    "nodeNames",
    "onlyIfReason",
    "rollout",
    "dryRun",
    "notAfter",
    "author",
];

/// The action to carry out and the nodes to carry it out on. Only paused and cancelled can be edited after creation.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "nodevouch.dev",
    version = "v1alpha1",
    kind = "TransitionProposal",
    shortname = "proposal",
    shortname = "proposals",
    category = "nodevouch",
    status = "ProposalStatus",
    doc = "A TransitionProposal requests an action on a host daemon, such as a restart. The operator decides whether \
           the action is allowed, waits for any approvals that it needs, rolls it out node by node, and verifies the \
           result on each node.",
    printcolumn(name = "Action", type_ = "string", json_path = ".spec.action"),
    printcolumn(name = "Daemon", type_ = "string", json_path = ".spec.daemon"),
    printcolumn(name = "Registry", type_ = "string", json_path = ".spec.registry", priority = "1"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.reason"),
    printcolumn(name = "Nodes", type_ = "string", json_path = ".status.progress"),
    printcolumn(name = "Author", type_ = "string", json_path = ".spec.author.name"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message", priority = "1")
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": IMMUTABLE.map(|field| format!("(has(self.{field}) ? has(oldSelf.{field}) && self.{field} == oldSelf.{field} : !has(oldSelf.{field}))")).join(" && "), "message": "only paused and cancelled may be edited; make a new proposal"},
    {"rule": "self.?cancelled.orValue(false) || !oldSelf.?cancelled.orValue(false)", "fieldPath": ".cancelled", "message": "cannot be taken back; make a new proposal"},
    {"rule": "[has(self.nodeSelector), has(self.nodeName), has(self.nodeNames)].filter(given, given).size() <= 1", "fieldPath": ".nodeSelector", "message": NODES_RULE},
    {"rule": "has(self.daemon) != (self.action == 'Provision')", "fieldPath": ".daemon", "message": DAEMON_RULE},
    {"rule": "has(self.registry) == (self.action == 'Provision')", "fieldPath": ".registry", "message": REGISTRY_RULE},
    {"rule": "has(self.override) == (self.action == 'SetOverride')", "fieldPath": ".override", "message": OVERRIDE_RULE},
    {"rule": "has(self.change) == (self.action == 'ApplyChange')", "fieldPath": ".change", "message": CHANGE_RULE},
    {"rule": "has(self.generation) == (self.action == 'SwitchGeneration')", "fieldPath": ".generation", "message": GENERATION_RULE},
]))]
pub struct TransitionProposalSpec {
    /// The name of the DaemonIdentity to act on. Required for every action except Provision, which takes registry
    /// instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub daemon: Option<ObjectName>,
    /// The name of the IdentityRegistry whose accounts to create. Required for the action Provision, and not allowed
    /// with any other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry: Option<ObjectName>,
    /// The action to carry out. Start, Restart and Reload act on the daemon's unit. Stop, SetOverride and LiftOverride
    /// set or remove an override, which marks the daemon as deliberately stopped or left alone. ApplyChange,
    /// SwitchGeneration and Rollback change the unit's settings and restart it. Provision creates a registry's
    /// accounts. Resolve unblocks a node after a failed undo, or sets its damaged journal aside.
    pub action: Action,
    /// The override to set: the desired state of the daemon, and how long it lasts. Required for the action
    /// SetOverride, and not allowed with any other.
    #[serde(rename = "override", skip_serializing_if = "Option::is_none")]
    pub override_: Option<Override>,
    /// The systemd directives to set, as a map from name to value, such as MemoryMax: 512M. They are merged into the
    /// settings from earlier changes. Required for the action ApplyChange, and not allowed with any other.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("minProperties" = 1))]
    pub change: Option<Settings>,
    /// The number of the generation (a saved version of the unit's managed drop-in) to switch to. 0 removes the
    /// drop-in. Required for the action SwitchGeneration, and not allowed with any other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<u32>,
    /// One line of free text that tells approvers and later readers why the action is needed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Identifier>,
    /// Limits the proposal to those of the daemon's nodes that match this label selector. Set at most one of
    /// nodeSelector, nodeName and nodeNames. If none is set, the proposal covers all of the daemon's nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<LabelSelector>,
    /// Limits the proposal to one node, which must be one of the daemon's nodes. Cannot be combined with nodeSelector
    /// or nodeNames.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_name: Option<ObjectName>,
    /// Limits the proposal to the listed nodes, which must all be nodes of the daemon. Cannot be combined with
    /// nodeSelector or nodeName.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_NODES), inner(length(max = 253)))]
    pub node_names: Option<Vec<String>>,
    /// Limits the proposal to nodes where the DaemonIdentity, or one of its StartupReceipts or TrustBindings, reports
    /// one of these reasons, such as ExecutableReplaced. If omitted, nodes are not filtered by reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_REASONS), inner(pattern(known_reasons())))]
    pub only_if_reason: Vec<Reason>,
    /// Controls how the action moves across the nodes. If omitted, it runs on one node at a time, with no drain.
    #[serde(default, skip_serializing_if = "Rollout::is_default")]
    pub rollout: Rollout,
    /// If true, the operator records its decision in the status and changes nothing. The proposal ends as Cancelled, or
    /// as Rejected if it would not be allowed. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    /// The deadline for the first node to start, after which the proposal expires. A proposal can run without approval
    /// only if this is at most 24 hours after its creation. If omitted, the proposal never expires and always needs
    /// approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_after: Option<Time>,
    /// Set to true to pause the rollout. Nodes in progress finish, and no other node starts until this is false again.
    /// Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// Set to true to end the proposal. Nodes in progress finish, and no other node starts. This cannot be undone.
    /// Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cancelled: bool,
    /// The user who created the proposal. Set by the operator's admission webhook, which overwrites any value that you
    /// supply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<Author>,
}

/// The pattern for entries of `onlyIfReason`: the reasons that a reporter can give. Any other reason would match no
/// node, and the proposal would succeed without doing anything.
fn known_reasons() -> String {
    let known = Reason::VARIANTS.iter().filter(|reason| reason.is_reported());
    format!("^({})$", known.map(Reason::to_string).collect::<Vec<_>>().join("|"))
}

/// What a proposal asks the executor to do.
#[derive(Clone, Copy, Debug, Display, EnumString, VariantArray, PartialEq, Serialize, Deserialize, JsonSchema)]
#[strum(ascii_case_insensitive)]
pub enum Action {
    Start,
    Restart,
    Reload,
    Stop,
    SetOverride,
    LiftOverride,
    ApplyChange,
    SwitchGeneration,
    Rollback,
    Provision,
    Resolve,
}

/// Controls how a proposal moves across its nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rollout {
    /// The maximum number of this proposal's nodes that can be unavailable at once: a count, or a percentage that is
    /// rounded down. A node is unavailable while it is in transition, and while its daemon is down or unknown. At least
    /// one node is always allowed. Defaults to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<CountOrPercent>,
    /// The key of a node label, such as topology.kubernetes.io/zone. If set, maxUnavailable applies separately to each
    /// value of the label, and nodes without the label form one group. If omitted, it applies to all nodes together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_topology: Option<LabelKey>,
    /// How long the daemon must stay verified after the action before the node counts as done. From 0s to 24h. Defaults
    /// to 30s.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Soak>")]
    pub soak: Option<DurationString>,
    /// How long to wait for the daemon to become verified after the action. The same limit applies separately to
    /// draining the node, and to its pods after the soak. From 1s to 24h. Defaults to 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Timeout>")]
    pub timeout: Option<DurationString>,
    /// What to do with a node's pods during its transition. None leaves them alone. Cordon keeps new pods off the
    /// node. Evict also evicts the pods that are running there. Defaults to None.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain: Option<Drain>,
    /// A label selector for pods in any namespace. If set, each node is cordoned, and nothing is evicted or done there
    /// until these pods have finished. The timeout does not apply to this wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_for_pods: Option<LabelSelector>,
    /// If set, only this many nodes start at first. Once they have succeeded, the operator sets paused to true, and the
    /// rollout waits until someone resumes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_NODES))]
    pub pause_after: Option<u32>,
}

crate::duration::bounded!(Soak, "0s", "24h", SOAK_RULE);
crate::duration::bounded!(Timeout, "1s", "24h", TIMEOUT_RULE);

/// What happens to a node's pods during its transition.
#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Serialize, Deserialize, JsonSchema)]
#[strum(ascii_case_insensitive)]
pub enum Drain {
    None,
    Cordon,
    Evict,
}

impl Rollout {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The soak time, with the default applied.
    pub fn soak(&self) -> Duration {
        self.soak.as_ref().map_or(Duration::from_secs(30), DurationString::duration)
    }

    /// The timeout, with the default applied.
    pub fn timeout(&self) -> Duration {
        self.timeout.as_ref().map_or(Duration::from_secs(300), DurationString::duration)
    }

    /// The drain mode, with the default applied.
    pub fn drain(&self) -> Drain {
        self.drain.unwrap_or(Drain::None)
    }

    /// Whether a node is cordoned for its transition.
    pub fn cordons(&self) -> bool {
        self.drain() != Drain::None || self.wait_for_pods.is_some()
    }

    /// How many nodes, out of a group of `nodes`, can be unavailable at once. Always at least one.
    pub fn max_concurrent(&self, nodes: usize) -> usize {
        self.max_unavailable.map_or(1, |most| most.of(nodes as u32).max(1) as usize)
    }
}

impl TransitionProposalSpec {
    /// The declaration that the proposal acts on.
    pub fn subject(&self) -> DeclarationKey {
        match &self.registry {
            Some(registry) => DeclarationKey::new(Kind::IdentityRegistry, registry),
            None => DeclarationKey::new(Kind::DaemonIdentity, self.daemon.as_deref().unwrap_or_default()),
        }
    }

    /// Whether the proposal's selector or names, if it has any, include this node.
    pub fn covers(&self, node: &str, labels: &Labels) -> bool {
        self.node_name.as_deref().is_none_or(|name| name == node)
            && self.node_names.as_ref().is_none_or(|names| names.iter().any(|name| name == node))
            && self.node_selector.as_ref().is_none_or(|selector| selector.matches(labels))
    }

    /// The override that the proposal sets, if any. The action Stop implies one.
    pub fn requested_override(&self) -> Option<Override> {
        self.override_.or((self.action == Action::Stop).then_some(Override::STOP))
    }

    /// Parses a spec, applying the same validation as the CRD's schema and CEL rules.
    pub fn parse(spec: &Value) -> Result<Self, InvalidSpec> {
        let spec: Self = deserialize_spec(spec)?;
        // Each condition must hold for its action, and for no other.
        for (field, holds, action, rule) in [
            ("daemon", spec.daemon.is_none(), Action::Provision, DAEMON_RULE),
            ("registry", spec.registry.is_some(), Action::Provision, REGISTRY_RULE),
            ("override", spec.override_.is_some(), Action::SetOverride, OVERRIDE_RULE),
            (
                "change",
                spec.change.as_ref().is_some_and(|settings| !settings.0.is_empty()),
                Action::ApplyChange,
                CHANGE_RULE,
            ),
            ("change", spec.change.is_some(), Action::ApplyChange, CHANGE_RULE),
            ("generation", spec.generation.is_some(), Action::SwitchGeneration, GENERATION_RULE),
        ] {
            InvalidSpec::ensure(holds == (spec.action == action), field, rule)?;
        }
        let node_fields = [spec.node_selector.is_some(), spec.node_name.is_some(), spec.node_names.is_some()];
        InvalidSpec::ensure(node_fields.into_iter().filter(|given| *given).count() <= 1, "nodeSelector", NODES_RULE)?;
        if let Some(selector) = &spec.node_selector {
            selector.validate("nodeSelector")?;
        }
        InvalidSpec::at_most("nodeNames", spec.node_names.as_ref().map_or(0, Vec::len), MAX_NODES)?;
        InvalidSpec::at_most("onlyIfReason", spec.only_if_reason.len(), MAX_REASONS)?;
        let known = spec.only_if_reason.iter().all(|reason| reason.is_reported());
        InvalidSpec::ensure(
            known,
            "onlyIfReason",
            "must list reasons that a reporter gives, such as ExecutableReplaced",
        )?;
        InvalidSpec::ensure(spec.rollout.soak() <= LONGEST_WAIT, "rollout.soak", SOAK_RULE)?;
        let timeout_in_range = (Duration::from_secs(1)..=LONGEST_WAIT).contains(&spec.rollout.timeout());
        InvalidSpec::ensure(timeout_in_range, "rollout.timeout", TIMEOUT_RULE)?;
        if let Some(selector) = &spec.rollout.wait_for_pods {
            selector.validate("rollout.waitForPods")?;
        }
        let pause_in_range = spec.rollout.pause_after.is_none_or(|nodes| (1..=MAX_NODES).contains(&(nodes as usize)));
        InvalidSpec::ensure(pause_in_range, "rollout.pauseAfter", &format!("must be from 1 to {MAX_NODES}"))?;
        Ok(spec)
    }
}
