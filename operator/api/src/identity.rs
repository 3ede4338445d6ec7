//! The DaemonIdentity kind: which daemon must run on which nodes, and as which account.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::{
    AbsolutePath, AccountName, Conformance, CountOrPercent, DeclarationStatus, Deviation, DirectiveCount, Disruption,
    DurationString, InvalidSpec, LabelSelector, ObjectName, Probe, Recovery, Sensitivity, UnitName, UnitOrTemplate,
    conformance::MAX_DEVIATIONS, probe::MAX_PROBES,
};

/// The highest valid user or group id. The kernel reserves `u32::MAX` to mean "no account".
const MAX_ID: u32 = u32::MAX - 1;
const MAX_SENSITIVITIES: usize = 5;
pub(crate) const MAX_REPLACED: usize = 8;
/// The maximum number of entries in `children`.
pub const MAX_CHILDREN: usize = 8;

const UNIT_RULE: &str = "give a unit, or else init: None";
const PID_FILE_RULE: &str = "a pidFile goes with init: None";
const USER_RULE: &str = "give the user or the uid that the daemon must run as, or else a registry";
const REGISTRY_RULE: &str = "a registry gives the account, so leave out user, uid, group and gid";
const REGISTERED_RULE: &str = "Registered needs a registry; an adopted daemon may be Hardened";
const NEEDS_UNIT_RULE: &str = "is judged by a systemd unit, so it does not go with init: None";
const REPAIR_RULE: &str = "needs a unit to restart, so it does not go with init: None";
const TEMPLATE_RULE: &str = "the instances of a template cannot share a probe's port; declare each instance by itself";
const INSTALLED_RULE: &str = "unitInstalled needs a unit, so it does not go with init: None";
const ONLY_IF_RULE: &str = "give either pathExists, or unitInstalled: true";
const GATE_AFTER_RULE: &str = "must be at most 24h";
const DEVIATIONS_RULE: &str = "a deviation needs a conformance to deviate from";

/// The daemon's unit, the account that it must run as, and the nodes that it must run on.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "nodevouch.dev",
    version = "v1alpha1",
    kind = "DaemonIdentity",
    plural = "daemonidentities",
    shortname = "daemonid",
    category = "nodevouch",
    status = "DaemonIdentityStatus",
    doc = "A DaemonIdentity declares that a host daemon must be running on the selected nodes, as a given account. \
           Its status shows on which nodes that is verified.",
    printcolumn(name = "Unit", type_ = "string", json_path = ".spec.unit"),
    printcolumn(name = "User", type_ = "string", json_path = ".spec.user"),
    printcolumn(name = "Registry", type_ = "string", json_path = ".spec.registry", priority = "1"),
    printcolumn(name = "Conformance", type_ = "string", json_path = ".spec.conformance", priority = "1")
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.init) && self.init == 'None' ? !has(self.unit) : has(self.unit) || has(self.registry)", "fieldPath": ".unit", "message": UNIT_RULE},
    {"rule": "!has(self.pidFile) || has(self.init) && self.init == 'None'", "fieldPath": ".pidFile", "message": PID_FILE_RULE},
    {"rule": "has(self.user) || has(self.uid) || has(self.registry)", "fieldPath": ".user", "message": USER_RULE},
    {"rule": "!has(self.registry) || !(has(self.user) || has(self.uid) || has(self.group) || has(self.gid))", "fieldPath": ".registry", "message": REGISTRY_RULE},
    {"rule": "has(self.registry) || self.?conformance.orValue('None') != 'Registered'", "fieldPath": ".conformance", "message": REGISTERED_RULE},
    {"rule": "self.?init.orValue('Auto') != 'None' || self.?conformance.orValue('None') == 'None'", "fieldPath": ".conformance", "message": NEEDS_UNIT_RULE},
    {"rule": "self.?init.orValue('Auto') != 'None' || size(self.?replaces.orValue([])) == 0", "fieldPath": ".replaces", "message": NEEDS_UNIT_RULE},
    {"rule": "self.?conformance.orValue('None') != 'None' || size(self.?deviations.orValue([])) == 0", "fieldPath": ".deviations", "message": DEVIATIONS_RULE},
    {"rule": "self.?init.orValue('Auto') != 'None' || !self.?repair.orValue(false)", "fieldPath": ".repair", "message": REPAIR_RULE},
    {"rule": "self.?init.orValue('Auto') != 'None' || !self.?restartWhenStale.orValue(false)", "fieldPath": ".restartWhenStale", "message": REPAIR_RULE},
    {"rule": "!has(self.gateAfter) || duration(self.gateAfter) <= duration('24h')", "fieldPath": ".gateAfter", "message": GATE_AFTER_RULE},
    {"rule": "!has(self.unit) || !self.unit.matches('^[^@]*@([.]service)?$') || size(self.?probes.orValue([])) == 0", "fieldPath": ".probes", "message": TEMPLATE_RULE},
    {"rule": "self.?init.orValue('Auto') != 'None' || !self.?onlyIf.?unitInstalled.hasValue()", "fieldPath": ".onlyIf", "message": INSTALLED_RULE},
]))]
pub struct DaemonIdentitySpec {
    /// The name of an IdentityRegistry that supplies the daemon's account, from the row that has the same name as this
    /// DaemonIdentity. If set, user, uid, group and gid must be omitted, unit defaults to this object's name, and the
    /// daemon is expected only on the registry's nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry: Option<ObjectName>,
    /// The name of the daemon's systemd unit or OpenRC service. An alias is fine, and the suffix ".service" can be
    /// omitted. A template, such as ceph-osd@.service, covers each node's enabled, running and failed instances.
    /// Required unless registry is set or init is None.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<UnitOrTemplate>,
    /// How to find the daemon's process. Auto asks the host's init system about the unit. None is for a process that no
    /// init system manages: omit unit, and set pidFile or declare a StartupReceipt with a path. Defaults to Auto.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub init: Option<Init>,
    /// The absolute path of a file on the host whose first line is the daemon's process id. Allowed only if init is
    /// None. If omitted, the process id is read from the receipt file of the daemon's StartupReceipt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid_file: Option<AbsolutePath>,
    /// The name of the user on the host that the daemon must run as. Set user, uid or both, unless registry is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<AccountName>,
    /// The numeric user id that the daemon must run as. Set user, uid or both, unless registry is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_ID))]
    pub uid: Option<u32>,
    /// The name of the primary group on the host that the daemon must run as. If group and gid are both omitted, any
    /// group is accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<AccountName>,
    /// The numeric id of the primary group that the daemon must run as. If group and gid are both omitted, any group is
    /// accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_ID))]
    pub gid: Option<u32>,
    /// Requests that the daemon must answer, up to 4. If omitted, the kubelet, containerd and CRI-O get a probe of
    /// their own, and other daemons get none. An empty list turns that default off.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_PROBES))]
    pub probes: Option<Vec<Probe>>,
    /// Processes that the daemon must keep running besides its main process, up to 8. RKE2, k3s and k0s must also
    /// keep running the containerd and the kubelet that they have started.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_CHILDREN))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["executable"]))]
    pub children: Vec<Child>,
    /// A condition that a selected node must meet for the daemon to be expected there. Other nodes are counted as
    /// notApplicable. Once pathExists has held on a node, it applies until onlyIf is edited or the node's NodeReport is
    /// deleted. unitInstalled is checked again after a reboot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only_if: Option<OnlyIf>,
    /// A label selector for the nodes on which the daemon must run. Defaults to all Linux nodes or, if registry is set,
    /// to the registry's nodes.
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
    /// The rules that the daemon's systemd unit must follow. None checks nothing. Registered checks the registry's
    /// rules for units and directories, and requires registry. Hardened adds systemd's sandboxing directives, and can
    /// also be used without a registry. Defaults to None.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conformance: Option<Conformance>,
    /// Exemptions from the conformance level: the directives that the unit does not have to meet, each with a reason.
    /// Requires a conformance other than None.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_DEVIATIONS))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["directive"]))]
    pub deviations: Vec<Deviation>,
    /// Units that this daemon replaces, such as the distribution's own unit for the same job, up to 8. Each must be
    /// masked and stopped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_REPLACED))]
    pub replaces: Vec<UnitName>,
    /// How the daemon's verdict affects its Nodes. None has no effect. Audit sets the Node condition DaemonsVerified.
    /// Startup also taints the Node, to keep new pods off it, until the daemon is first verified in each boot.
    /// Continuous sets the condition and taints the Node whenever the daemon is not verified. Defaults to None.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    /// How long the daemon can be Failed on a Node that is in service before the gate taints that Node, such as 2m. The
    /// Node's condition changes at once. At most 24h. Defaults to 0s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate_after: Option<DurationString>,
    /// What is at stake if the daemon is stopped, restarted or changed. Routine adds no restriction. Security, UserData
    /// and External make more transitions need approval, and Core makes the operator reject them all. Does not affect
    /// verdicts. Defaults to External.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_SENSITIVITIES), extend("x-kubernetes-list-type" = "set"))]
    pub sensitivity: Vec<Sensitivity>,
    /// What users notice when the daemon is stopped, restarted or reloaded. With any value other than Brief,
    /// transitions that disturb the running daemon always need approval. Does not affect verdicts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = Disruption::VARIANTS.len()), extend("x-kubernetes-list-type" = "set"))]
    pub disruption: Vec<Disruption>,
    /// Whether an action on the daemon is safe to repeat (Idempotent), can be undone (Revertible) or cannot be undone
    /// (NonReversible). With NonReversible, transitions that act on the daemon's unit always need approval. If omitted,
    /// it follows from the action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Recovery>,
    /// If true, the operator proposes a restart when the daemon is down, or has stopped working, as its probes, its
    /// children or its signed health show. The proposal is subject to the TransitionPolicy like any other. Defaults to false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repair: Option<bool>,
    /// Whether a clean stop made outside nodevouch, such as systemctl stop, might be intentional. If true, the
    /// TransitionPolicy's unattributedStops decides whether the daemon is repaired. If false, the stop is treated as a
    /// crash. Applies only if repair is true. Defaults to true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub infer_stops: Option<bool>,
    /// If true, the operator proposes a restart where the daemon does not run what is on disk, once no daemon's files
    /// have changed on those nodes for 2 minutes. The proposal is subject to the TransitionPolicy like any other, and
    /// always needs approval if a configuration file has changed. Defaults to false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart_when_stale: Option<bool>,
}

/// A process that must run in a daemon's unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Child {
    /// The absolute path of the program on the host. Symbolic links are followed. For a script, this is its
    /// interpreter.
    pub executable: AbsolutePath,
}

/// The condition under which a daemon is expected on a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.pathExists) ? !has(self.unitInstalled) : self.?unitInstalled.orValue(false)", "message": ONLY_IF_RULE},
]))]
pub struct OnlyIf {
    /// The absolute path of a file, directory or device that must exist on the host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_exists: Option<AbsolutePath>,
    /// If true, the daemon's unit must be installed on the host. A masked unit counts as installed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit_installed: Option<bool>,
}

/// How the reporter finds a daemon's process.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Init {
    Auto,
    None,
}

/// How a daemon's verdict affects its Nodes.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Gate {
    None,
    Audit,
    Startup,
    Continuous,
}

crate::ranked!(Gate { None = 0, Audit = 1, Startup = 2, Continuous = 3 });

/// The current verdicts of the selected nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DaemonIdentityStatus {
    #[serde(flatten)]
    pub declaration: DeclarationStatus,
    /// The conformance exemptions in effect on the nodes, from the spec and from comments in the unit file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_DEVIATIONS))]
    pub deviations: Vec<DirectiveCount>,
    /// The directives that do not meet the conformance level on at least one node and have no exemption.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_DEVIATIONS))]
    pub findings: Vec<DirectiveCount>,
}

impl DaemonIdentitySpec {
    /// The conformance level, with the default applied.
    pub fn conformance(&self) -> Conformance {
        self.conformance.unwrap_or(Conformance::None)
    }

    /// The gate, with the default applied.
    pub fn gate(&self) -> Gate {
        self.gate.unwrap_or(Gate::None)
    }

    /// Whether repair is enabled.
    pub fn repairs(&self) -> bool {
        self.repair == Some(true)
    }

    /// Whether the operator proposes a restart where the daemon is stale.
    pub fn restarts_when_stale(&self) -> bool {
        self.restart_when_stale == Some(true)
    }

    /// Whether this declaration allows a clean stop to be treated as intentional. The policy must also accept such
    /// stops.
    pub fn infers_stops(&self) -> bool {
        self.repairs() && self.infer_stops != Some(false) && !self.sensitivity.contains(&Sensitivity::Security)
    }

    fn validate_probes(&self) -> Result<(), InvalidSpec> {
        let probes = self.probes.as_deref().unwrap_or_default();
        let is_template = self.unit.as_ref().is_some_and(|unit| unit.instance_prefix().is_some());
        InvalidSpec::at_most("probes", probes.len(), MAX_PROBES)?;
        InvalidSpec::ensure(!is_template || probes.is_empty(), "probes", TEMPLATE_RULE)?;
        probes.iter().enumerate().try_for_each(|(index, probe)| probe.validate(&format!("probes[{index}]")))
    }

    pub(crate) fn validate(&self) -> Result<(), InvalidSpec> {
        let unmanaged = self.init == Some(Init::None);
        let registered = self.registry.is_some();
        let level = self.conformance();
        let unit_fits_init = if unmanaged { self.unit.is_none() } else { self.unit.is_some() || registered };
        InvalidSpec::ensure(unit_fits_init, "unit", UNIT_RULE)?;
        InvalidSpec::ensure(self.pid_file.is_none() || unmanaged, "pidFile", PID_FILE_RULE)?;
        let has_user = self.user.is_some() || self.uid.is_some();
        let has_group = self.group.is_some() || self.gid.is_some();
        InvalidSpec::ensure(has_user || registered, "user", USER_RULE)?;
        InvalidSpec::ensure(!registered || !(has_user || has_group), "registry", REGISTRY_RULE)?;
        InvalidSpec::ensure(registered || level != Conformance::Registered, "conformance", REGISTERED_RULE)?;
        InvalidSpec::ensure(!unmanaged || level == Conformance::None, "conformance", NEEDS_UNIT_RULE)?;
        InvalidSpec::ensure(!unmanaged || self.replaces.is_empty(), "replaces", NEEDS_UNIT_RULE)?;
        InvalidSpec::ensure(!unmanaged || !self.repairs(), "repair", REPAIR_RULE)?;
        InvalidSpec::ensure(!unmanaged || !self.restarts_when_stale(), "restartWhenStale", REPAIR_RULE)?;
        let gate_after = self.gate_after.as_ref().map_or(0, DurationString::millis);
        InvalidSpec::ensure(gate_after <= 86_400_000, "gateAfter", GATE_AFTER_RULE)?;
        self.validate_probes()?;
        InvalidSpec::at_most("children", self.children.len(), MAX_CHILDREN)?;
        InvalidSpec::distinct("children", self.children.iter().map(|child| &child.executable))?;
        if let Some(OnlyIf { path_exists, unit_installed }) = &self.only_if {
            let has_one = matches!((path_exists, unit_installed), (Some(_), None) | (None, Some(true)));
            InvalidSpec::ensure(has_one, "onlyIf", ONLY_IF_RULE)?;
            InvalidSpec::ensure(!unmanaged || unit_installed.is_none(), "onlyIf", INSTALLED_RULE)?;
        }
        InvalidSpec::at_most("replaces", self.replaces.len(), MAX_REPLACED)?;
        InvalidSpec::ensure(level != Conformance::None || self.deviations.is_empty(), "deviations", DEVIATIONS_RULE)?;
        InvalidSpec::distinct("deviations", self.deviations.iter().map(|deviation| deviation.directive))?;
        for (field, id) in [("uid", self.uid), ("gid", self.gid)] {
            InvalidSpec::ensure(id.is_none_or(|id| id <= MAX_ID), field, &format!("must be at most {MAX_ID}"))?;
        }
        InvalidSpec::at_most("sensitivity", self.sensitivity.len(), MAX_SENSITIVITIES)?;
        InvalidSpec::distinct("disruption", self.disruption.iter())?;
        InvalidSpec::distinct("sensitivity", self.sensitivity.iter())
    }
}
