//! The TransitionProposal kind: a request to act on daemons or to reboot nodes.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString, VariantArray};

use super::{Author, Drain, MAX_DAEMONS, MAX_NODES, Override, ProposalStatus, Rollout, Settings, Until};
use crate::{
    DeclarationKey, DurationString, Identifier, InvalidSpec, Kind, LabelSelector, Labels, ObjectName, Reason,
    deserialize::deserialize_spec,
};

/// The maximum number of entries in `onlyIfReason`.
pub(super) const MAX_REASONS: usize = 16;
const NODES_RULE: &str = "give only one of nodeSelector, nodeName and nodeNames";
const DAEMON_RULE: &str = "is needed for every action but Provision, which takes a registry instead, and Reboot";
const DAEMONS_RULE: &str = "goes in place of daemon, with the action Start, Restart or Reload";
const STALE_RULE: &str = "goes with the action Restart or Reload, in place of onlyIfReason";
const REQUIRED_RULE: &str = "goes with the action Reboot";
const REASON_RULE: &str = "does not go with the action Reboot, which takes onlyIfRequired";
const UNTIL_RULE: &str = "goes with the action Stop; for SetOverride, give override.until";
const REGISTRY_RULE: &str = "goes with the action Provision, which needs it";
const OVERRIDE_RULE: &str = "goes with the action SetOverride, which needs it";
const CHANGE_RULE: &str = "goes with the action ApplyChange, which needs at least one directive in it";
const GENERATION_RULE: &str = "goes with the action SwitchGeneration, which needs it";
/// The fields of the spec that cannot be edited after creation.
const IMMUTABLE: [&str; 19] = [
    "daemon",
    "daemons",
    "registry",
    "action",
    "override",
    "until",
    "change",
    "generation",
    "reason",
    "nodeSelector",
    "nodeName",
    "nodeNames",
    "onlyIfReason",
    "onlyIfStale",
    "onlyIfRequired",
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
    selectable = ".status.phase",
    doc = "A TransitionProposal requests an action on host daemons, such as a restart, or a reboot of nodes. The \
           operator decides whether the action is allowed, waits for any approvals that it needs, rolls it out node by \
           node, and verifies the result on each node.",
    printcolumn(name = "Action", type_ = "string", json_path = ".spec.action"),
    printcolumn(name = "Daemon", type_ = "string", json_path = ".spec.daemon"),
    printcolumn(name = "Daemons", type_ = "string", json_path = ".spec.daemons", priority = "1"),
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
    {"rule": "has(self.daemons) || has(self.daemon) != (self.action in ['Provision', 'Reboot'])", "fieldPath": ".daemon", "message": DAEMON_RULE},
    {"rule": "!has(self.daemons) || !has(self.daemon) && self.action in ['Start', 'Restart', 'Reload']", "fieldPath": ".daemons", "message": DAEMONS_RULE},
    {"rule": "!self.?onlyIfStale.orValue(false) || self.action in ['Restart', 'Reload'] && size(self.?onlyIfReason.orValue([])) == 0", "fieldPath": ".onlyIfStale", "message": STALE_RULE},
    {"rule": "!self.?onlyIfRequired.orValue(false) || self.action == 'Reboot'", "fieldPath": ".onlyIfRequired", "message": REQUIRED_RULE},
    {"rule": "self.action != 'Reboot' || size(self.?onlyIfReason.orValue([])) == 0", "fieldPath": ".onlyIfReason", "message": REASON_RULE},
    {"rule": "!has(self.until) || self.action == 'Stop'", "fieldPath": ".until", "message": UNTIL_RULE},
    {"rule": "has(self.registry) == (self.action == 'Provision')", "fieldPath": ".registry", "message": REGISTRY_RULE},
    {"rule": "has(self.override) == (self.action == 'SetOverride')", "fieldPath": ".override", "message": OVERRIDE_RULE},
    {"rule": "has(self.change) == (self.action == 'ApplyChange')", "fieldPath": ".change", "message": CHANGE_RULE},
    {"rule": "has(self.generation) == (self.action == 'SwitchGeneration')", "fieldPath": ".generation", "message": GENERATION_RULE},
]))]
pub struct TransitionProposalSpec {
    /// The name of the DaemonIdentity to act on. Required unless daemons is set, or the action is Provision or Reboot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub daemon: Option<ObjectName>,
    /// The names of up to 64 DaemonIdentities to act on, in place of daemon. Allowed with the actions Start, Restart
    /// and Reload. Each node is drained once. Its daemons are acted on in dependency order, and then soak together.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = MAX_DAEMONS), extend("x-kubernetes-list-type" = "set"))]
    pub daemons: Option<Vec<ObjectName>>,
    /// The name of the IdentityRegistry whose accounts to create. Required for the action Provision, and not allowed
    /// with any other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry: Option<ObjectName>,
    /// The action to carry out. Start, Restart and Reload act on the daemon's unit. Stop, SetOverride and LiftOverride
    /// set or remove an override, which marks the daemon as deliberately stopped or left alone. ApplyChange,
    /// SwitchGeneration and Rollback change the unit's settings and restart it. Provision creates a registry's
    /// accounts. Resolve unblocks a node after a failed undo, or sets its damaged journal aside. Reboot reboots the
    /// node.
    pub action: Action,
    /// The override to set: the desired state of the daemon, and how long it lasts. Required for the action
    /// SetOverride, and not allowed with any other.
    #[serde(rename = "override", skip_serializing_if = "Option::is_none")]
    pub override_: Option<Override>,
    /// For the action Stop, when the stop ends: an RFC 3339 time, Explicit (only when it is lifted) or NextBoot. With
    /// a time or Explicit, the proposal's approval also covers starting the daemon again. Defaults to NextBoot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Until>,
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
    /// If true, a daemon is acted on only where it does not run the code and configuration that are on disk. Allowed
    /// with the actions Restart and Reload, and not together with onlyIfReason. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_if_stale: bool,
    /// If true, only the nodes that require a reboot are rebooted. Allowed with the action Reboot. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_if_required: bool,
    /// Controls how the action moves across the nodes. If omitted, it runs on one node at a time, and only a Reboot
    /// drains the node.
    #[serde(default, skip_serializing_if = "Rollout::is_default")]
    pub rollout: Rollout,
    /// If true, the operator records its decision in the status and changes nothing. The proposal ends in the
    /// phase DryRun, or Rejected if it would not be allowed. Defaults to false.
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
    Reboot,
}

impl TransitionProposalSpec {
    /// The names of the DaemonIdentities that the proposal acts on. There are none for a Provision or a Reboot.
    pub fn daemon_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.daemon.iter().chain(self.daemons.iter().flatten()).map(|name| &**name)
    }

    /// Whether the proposal acts on more than one DaemonIdentity.
    pub fn has_several_daemons(&self) -> bool {
        self.daemon_names().count() > 1
    }

    /// The declarations that the proposal names. There are none for a Reboot.
    pub fn subjects(&self) -> Vec<DeclarationKey> {
        let registry = self.registry.iter().map(|name| DeclarationKey::new(Kind::IdentityRegistry, name));
        self.daemon_names().map(|name| DeclarationKey::new(Kind::DaemonIdentity, name)).chain(registry).collect()
    }

    /// The names of [`Self::subjects`], separated by commas.
    pub fn subject_names(&self) -> String {
        self.daemon_names().chain(self.registry.as_deref()).collect::<Vec<_>>().join(", ")
    }

    /// The rollout's timeout, with the action's default applied. A physical server can take ten minutes to boot.
    pub fn timeout(&self) -> Duration {
        let minutes = if self.action == Action::Reboot { 15 } else { 5 };
        self.rollout.timeout.as_ref().map_or(Duration::from_secs(minutes * 60), DurationString::duration)
    }

    /// The rollout's drain mode, with the action's default applied.
    pub fn drain(&self) -> Drain {
        self.rollout.drain.unwrap_or(if self.action == Action::Reboot { Drain::Evict } else { Drain::None })
    }

    /// Whether a node is cordoned for its transition.
    pub fn cordons(&self) -> bool {
        self.drain() != Drain::None || self.rollout.wait_for_pods.is_some()
    }

    /// Whether the proposal's selector or names, if it has any, include this node.
    pub fn covers(&self, node: &str, labels: &Labels) -> bool {
        self.node_name.as_deref().is_none_or(|name| name == node)
            && self.node_names.as_ref().is_none_or(|names| names.iter().any(|name| name == node))
            && self.node_selector.as_ref().is_none_or(|selector| selector.matches(labels))
    }

    /// The override that the proposal sets, if any. The action Stop implies one.
    pub fn requested_override(&self) -> Option<Override> {
        let stop = Override {
            until: self.until,
            then_start: self.until.is_some_and(|until| until != Until::NextBoot),
            ..Override::STOP
        };
        self.override_.or((self.action == Action::Stop).then_some(stop))
    }

    /// Parses a spec, applying the same validation as the CRD's schema and CEL rules.
    pub fn parse(spec: &Value) -> Result<Self, InvalidSpec> {
        let spec: Self = deserialize_spec(spec)?;
        spec.validate_subject()?;
        // Each condition must hold for its action, and for no other.
        for (field, holds, action, rule) in [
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
        InvalidSpec::ensure(spec.until.is_none() || spec.action == Action::Stop, "until", UNTIL_RULE)?;
        if let Some(terms) = spec.override_ {
            terms.validate()?;
        }
        let node_fields = [spec.node_selector.is_some(), spec.node_name.is_some(), spec.node_names.is_some()];
        InvalidSpec::ensure(node_fields.into_iter().filter(|given| *given).count() <= 1, "nodeSelector", NODES_RULE)?;
        if let Some(selector) = &spec.node_selector {
            selector.validate("nodeSelector")?;
        }
        InvalidSpec::at_most("nodeNames", spec.node_names.as_ref().map_or(0, Vec::len), MAX_NODES)?;
        spec.validate_conditions()?;
        spec.rollout.validate()?;
        Ok(spec)
    }

    /// Validates `daemon` and `daemons`.
    fn validate_subject(&self) -> Result<(), InvalidSpec> {
        let Some(daemons) = &self.daemons else {
            let takes_daemon = ![Action::Provision, Action::Reboot].contains(&self.action);
            return InvalidSpec::ensure(self.daemon.is_some() == takes_daemon, "daemon", DAEMON_RULE);
        };
        let takes_daemons = [Action::Start, Action::Restart, Action::Reload].contains(&self.action);
        InvalidSpec::ensure(takes_daemons && self.daemon.is_none(), "daemons", DAEMONS_RULE)?;
        InvalidSpec::ensure(!daemons.is_empty(), "daemons", "must name at least one DaemonIdentity")?;
        InvalidSpec::at_most("daemons", daemons.len(), MAX_DAEMONS)?;
        InvalidSpec::distinct("daemons", daemons.iter())
    }

    /// Validates `onlyIfReason`, `onlyIfStale` and `onlyIfRequired`.
    fn validate_conditions(&self) -> Result<(), InvalidSpec> {
        let reasons = &self.only_if_reason;
        InvalidSpec::at_most("onlyIfReason", reasons.len(), MAX_REASONS)?;
        InvalidSpec::ensure(
            reasons.iter().all(|reason| reason.is_reported()),
            "onlyIfReason",
            "must list reasons that a reporter gives, such as ExecutableReplaced",
        )?;
        let reboots = self.action == Action::Reboot;
        InvalidSpec::ensure(!reboots || reasons.is_empty(), "onlyIfReason", REASON_RULE)?;
        InvalidSpec::ensure(reboots || !self.only_if_required, "onlyIfRequired", REQUIRED_RULE)?;
        let takes_stale = [Action::Restart, Action::Reload].contains(&self.action) && reasons.is_empty();
        InvalidSpec::ensure(takes_stale || !self.only_if_stale, "onlyIfStale", STALE_RULE)
    }
}
