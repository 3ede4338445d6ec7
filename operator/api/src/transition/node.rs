//! The NodeTransition kind, through which the operator gives work to one node's executor and reads the result.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{
    Action, Cause, GenerationChange, MAX_AFFECTED, MAX_LISTED, Override, UnitState, approval::MAX_USER,
    proposal::MAX_REASONS,
};
use crate::{Reason, deserialize::skip_unreadable};

/// The maximum number of past transitions in a NodeTransition's status.
pub const MAX_HISTORY: usize = 16;

/// The most recent transition that the operator has assigned to this node.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "nodevouch.dev",
    version = "v1alpha1",
    kind = "NodeTransition",
    category = "nodevouch",
    status = "NodeTransitionStatus",
    doc = "A NodeTransition holds the action that one node is asked to carry out, and the result. Users do not write \
           it: only the operator can write its spec, and only that node's executor can write its status.",
    printcolumn(name = "Proposal", type_ = "string", json_path = ".spec.intent.proposal"),
    printcolumn(name = "Action", type_ = "string", json_path = ".spec.intent.action"),
    printcolumn(name = "Stage", type_ = "string", json_path = ".spec.stage"),
    printcolumn(name = "Step", type_ = "string", json_path = ".status.current.step"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.current.reason")
)]
#[serde(rename_all = "camelCase")]
pub struct NodeTransitionSpec {
    /// The unique id of this transition, made of the proposal's metadata.uid, the serial and any instancesDone.
    #[schemars(length(max = 96))]
    pub id: String,
    /// A counter that increases with each transition on this node, so that a delayed write cannot bring back an earlier
    /// transition.
    pub serial: u64,
    /// How many units the proposal has already done on this node, if it has several daemons or a template's instances.
    /// Each unit is a transition of its own, and those that follow one another share a serial.
    #[serde(default, skip_serializing_if = "crate::status::is_zero")]
    pub instances_done: u32,
    /// What the operator wants from the executor. Prepare asks it to confirm that it would act, before the node is
    /// drained. Act asks it to carry out the action. Withdrawn takes back either request.
    pub stage: Stage,
    /// The action to carry out, with everything that the executor needs to check it. Absent if the transition was
    /// withdrawn before an intent was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intent: Option<Intent>,
    /// The proposal's spec.reason, for the node's history.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub proposal_reason: Option<String>,
    /// Why the operator withdrew the transition. Set only in the stage Withdrawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withdrawal: Option<Cause>,
    /// What the operator will check on the node once the executor has succeeded. Removed once the transition is
    /// proven or withdrawn. Otherwise its pods count for the next transition of the same daemon too. With several
    /// daemons, it stays until they have been proven together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks: Option<NodeChecks>,
    /// The result of the operator's own checks: Proven, or else why it fails a transition in which the executor has
    /// succeeded. The executor then corrects its record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Cause>,
}

/// What a node must still be able to do after an action.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeChecks {
    /// The UIDs of the pods that were steadily Ready before the action. Those that still exist must be Ready again.
    /// For a Reboot, a DaemonSet's UID stands for its pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = NodeChecks::MAX_PODS), inner(length(max = 64)))]
    pub ready_pods: Vec<String>,
    /// How long after the action those pods are first looked at, in seconds. By then the slowest of their readiness
    /// and liveness probes has had the time to fail.
    #[serde(default)]
    pub probe_seconds: u32,
    /// True if a new pod must start on the node.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub start_pod: bool,
    /// True if the proposal has several daemons. The pods are then looked at only when those soak together, after the
    /// last action on the node.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub together: bool,
    /// What else a Reboot must show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reboot: Option<RebootChecks>,
}

/// What a node was like just before its reboot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RebootChecks {
    /// The node's boot id. The node must report another one afterwards.
    #[schemars(length(max = 64))]
    pub boot_id: String,
    /// The declarations that must be verified afterwards, each as KIND/NAME.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 4 * crate::MAX_CHECKS_PER_KIND), inner(length(max = 320)))]
    pub declarations: Vec<String>,
    /// The other DaemonIdentities whose daemons were working, each as KIND/NAME. Those must work again afterwards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = crate::MAX_CHECKS_PER_KIND), inner(length(max = 320)))]
    pub working: Vec<String>,
}

impl NodeChecks {
    /// The maximum number of entries in `ready_pods`. Kubernetes is designed for 110 pods on a node.
    pub const MAX_PODS: usize = 4096;
}

/// What the operator currently wants from the executor.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Stage {
    Prepare,
    Act,
    Withdrawn,
}

/// The action that one node's executor is asked to carry out.
// Unknown fields are refused, because an older executor that ignored a field would not be doing what was asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Intent {
    /// The name of the TransitionProposal.
    #[schemars(length(max = 253))]
    pub proposal: String,
    /// A digest of the proposal's name and spec. A node refuses a digest that it has already carried out, so that
    /// re-creating a proposal does not repeat it.
    #[schemars(length(max = 64))]
    pub manifest: String,
    /// The name of the DaemonIdentity or, for Provision, of the IdentityRegistry. Empty for Reboot.
    #[schemars(length(max = 253))]
    pub daemon: String,
    /// The action to carry out.
    pub action: Action,
    /// The daemon's unit, or one instance of its template. Empty for Provision and Reboot.
    #[schemars(length(max = 256))]
    pub unit: String,
    /// The other units on this node that the decision allows the action to affect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 2 * MAX_AFFECTED), inner(length(max = 256)))]
    pub affected: Vec<String>,
    /// The state, Stopped or Failed, that the decision assumed the unit to be in. Absent if the decision does not
    /// depend on the unit being down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assumes: Option<UnitState>,
    /// The override to set, for Stop and SetOverride.
    #[serde(rename = "override", skip_serializing_if = "Option::is_none")]
    pub override_: Option<Override>,
    /// The generation of the managed drop-in to put into effect, for ApplyChange, SwitchGeneration and Rollback.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<GenerationChange>,
    /// The account table to install, for Provision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provisioning: Option<Provisioning>,
    /// The id of the changed files that the decision allows the action to load. Absent if it may load none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub loads: Option<String>,
    /// If set, the executor acts only if the daemon still reports one of these reasons.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_REASONS))]
    pub only_if_reason: Vec<Reason>,
    /// The name of the proposal that stopped the daemon, if its approval is what allows this action. The executor acts
    /// only if its journal agrees.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub approved_with: Option<String>,
    /// How long to wait for the daemon to become verified after the action, in milliseconds.
    pub timeout_millis: u64,
    /// How long the daemon must then stay verified, in milliseconds.
    pub soak_millis: u64,
    /// The time after which the executor does not start the action.
    pub expires_at: Time,
    /// The author of the proposal, for display. Includes the agent, if one acted for the user.
    #[schemars(length(max = 256))]
    pub proposer: String,
    /// The users whose approvals counted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_LISTED), inner(length(max = 256)))]
    pub approvers: Vec<String>,
    /// The proposer's user name. This user becomes the holder of any override that the action sets.
    #[serde(default)]
    #[schemars(length(max = MAX_USER))]
    pub user: String,
    /// True if the proposer has the RBAC verb administer, and so can lift another user's override.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub administrator: bool,
}

impl Intent {
    /// Whether the action may stop or restart `unit`.
    pub fn reaches(&self, unit: &str) -> bool {
        self.action == Action::Reboot || self.unit == unit || self.affected.iter().any(|other| other == unit)
    }
}

/// Identifies the account table that a Provision installs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Provisioning {
    /// The digest of the account table that the decision covers. The executor gets the table itself from the reporter.
    #[schemars(length(max = 64))]
    pub table: String,
    /// The registry's quarantineDays, which appears in comments in the generated sysusers.d file.
    pub quarantine_days: u32,
}

/// What the node's executor has done, as recorded in its journal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeTransitionStatus {
    /// The most recent transition that the executor has picked up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current: Option<TransitionRecord>,
    /// The last 16 transitions in which the executor acted, oldest first.
    #[serde(default, deserialize_with = "skip_unreadable", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_HISTORY))]
    pub history: Vec<TransitionRecord>,
}

impl NodeTransitionStatus {
    /// The history, followed by the current record unless the history already includes it.
    pub fn records(self) -> impl Iterator<Item = TransitionRecord> {
        let current = self.current.filter(|current| self.history.iter().all(|past| past.id != current.id));
        self.history.into_iter().chain(current)
    }
}

/// The executor's record of one transition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TransitionRecord {
    /// The spec.id of the transition.
    #[schemars(length(max = 96))]
    pub id: String,
    /// The name of the TransitionProposal.
    #[schemars(length(max = 253))]
    pub proposal: String,
    /// The name of the DaemonIdentity or, for Provision, of the IdentityRegistry. Empty for Reboot.
    #[schemars(length(max = 253))]
    pub daemon: String,
    /// The action that was requested.
    pub action: Action,
    /// The author of the proposal.
    #[schemars(length(max = 256))]
    pub proposer: String,
    /// The proposal's spec.reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub proposal_reason: Option<String>,
    /// The users whose approvals counted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_LISTED), inner(length(max = 256)))]
    pub approvers: Vec<String>,
    /// How far the executor has got. Waiting, Prepared, Acting and Proving (verifying the result) mean that the
    /// transition has not finished. Succeeded, Failed and Refused are final, and Refused means that nothing was done.
    pub step: Step,
    #[serde(flatten)]
    pub cause: Cause,
    /// When the transition reached this step, by the node's clock.
    pub time: Time,
    /// The run of the daemon that resulted from the action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<DaemonRun>,
}

/// How far the executor has got with a transition.
#[derive(Clone, Copy, Debug, Display, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Step {
    Waiting,
    Prepared,
    Acting,
    Proving,
    Succeeded,
    Failed,
    Refused,
}

impl Step {
    /// Whether the transition has finished.
    pub fn is_final(self) -> bool {
        match self {
            Self::Succeeded | Self::Failed | Self::Refused => true,
            Self::Waiting | Self::Prepared | Self::Acting | Self::Proving => false,
        }
    }

    /// Whether the executor may be changing the node, so that the operator can no longer withdraw the transition.
    pub fn is_in_progress(self) -> bool {
        match self {
            Self::Acting | Self::Proving => true,
            Self::Waiting | Self::Prepared | Self::Succeeded | Self::Failed | Self::Refused => false,
        }
    }
}

/// Identifies one run of a daemon, from a start to the next stop, within one boot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DaemonRun {
    /// The systemd invocation id of the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub invocation_id: Option<String>,
    /// The id of the main process. Absent if the run has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process_id: Option<u32>,
    /// When the main process started, in clock ticks since boot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process_start_ticks: Option<u64>,
}

impl DaemonRun {
    /// The main process's id and start ticks, which together identify it within one boot.
    pub fn process(&self) -> Option<(u32, u64)> {
        self.process_id.zip(self.process_start_ticks)
    }
}
