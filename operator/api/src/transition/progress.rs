//! The status of a proposal. The operator resumes a rollout from this status after a restart or a failover.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use super::{ApprovalDecision, Cause, Circumstance, CompactNodeLists, Decision, Facts, MAX_NODES, TransitionReason};
use crate::{Condition, Fingerprints, PendingFile, PendingFiles, StatusChange, reason::MAX_MESSAGE, status::is_zero};

/// The maximum number of approvals and of earlier digests in a status, and of node failures that keep their message.
pub const MAX_LISTED: usize = 32;

/// The operator's decision on the proposal, and the progress of its rollout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProposalStatus {
    /// The metadata.generation that this status describes, or -1 until the operator has seen the object.
    #[serde(default = "crate::status::unobserved")]
    pub observed_generation: i64,
    /// The proposal's phase. Pending, AwaitingApproval and Running mean that it has not finished. Succeeded, Failed,
    /// Rejected, Cancelled, Expired and DryRun are final.
    #[serde(default)]
    pub phase: Phase,
    /// A machine-readable reason for the phase, in CamelCase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<TransitionReason>,
    /// A human-readable explanation of the phase.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = MAX_MESSAGE))]
    pub message: String,
    /// The number of nodes that have succeeded or been skipped, out of the total, such as 3/10.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16))]
    pub progress: Option<String>,
    /// Identifies the current decision. A TransitionApproval must carry this value to count. It covers the proposal's
    /// UID and spec, its nodes, its facts and the policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 71))]
    pub digest: Option<String>,
    /// The proposal's previous digests, newest first. A denial that names one of them still counts, but an approval
    /// does not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_LISTED), inner(length(max = 71)))]
    pub earlier_digests: Vec<String>,
    /// A digest of the version of the decision rules and of the TransitionPolicy fields that affect decisions. If it
    /// changes, the proposal gets a new digest.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub policy_version: Option<String>,
    /// The objects that the decision is for. If one of them is deleted and created again before the rollout reaches it,
    /// the proposal is decided again and earlier approvals stop counting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uids: Option<Uids>,
    /// What the action would disturb, combined over all nodes. If a node's facts go beyond these when the rollout
    /// reaches it, the proposal is decided again and earlier approvals stop counting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub facts: Option<Facts>,
    /// Conditions that hold on every node and can exempt the action from a rule: UnitFailed (the unit has failed),
    /// UnattributedStop (it went down, and no transition or override accounts for that), LastKnownGood (the change
    /// returns to the settings of the last known good generation) and ApprovedWithStop (the action ends a stop whose
    /// approval covers that).
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(length(max = 8))]
    pub circumstances: BTreeSet<Circumstance>,
    /// Whether the proposal is allowed, needs approval or is rejected, and which rules led to that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// What the action would newly load: each set of files that have changed since a daemon loaded them, up to 16 sets.
    /// Those with a syntax error come first, and then those on the most nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = Load::MAX_LISTED))]
    pub loads: Vec<Load>,
    /// How many more sets of files there are than loads lists.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unlisted_loads: u32,
    /// The pods whose emptyDir data the drain would lose. Set only if rollout.drain is Evict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub empty_dir_pods: Option<EmptyDirPods>,
    /// The number of different users who must approve. Absent unless the decision is AskFirst.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approvals_needed: Option<u32>,
    /// The TransitionApprovals that name this proposal, up to 32. Those that count come first, followed by the newest
    /// of those that are ignored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_LISTED))]
    pub approvals: Vec<ObservedApproval>,
    /// The proposal's nodes, grouped by progress. The set of nodes is fixed when the proposal is first decided.
    #[serde(default, skip_serializing_if = "NodeLists::is_empty")]
    pub nodes: NodeLists,
    /// Why the rollout has halted. While this is set, no other node starts, and the proposal ends when the running
    /// nodes finish.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halt: Option<Cause>,
    /// When an executor first acted under the current approvals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When a node last succeeded. If the policy's approvalLifetime passes with no node in progress, the proposal needs
    /// new approvals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progressed_at: Option<Time>,
    /// True once the rollout has made the pause that rollout.pauseAfter asks for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_paused: bool,
    /// When the proposal reached a final phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
    /// What the last write of this status changed. If the operator is killed before it has printed the audit lines for
    /// that, the next one prints them. Removed once the proposal has finished and they are printed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_change: Option<StatusChange>,
    /// Standard conditions. Ready is True only in the phase Succeeded. Reconciling is True until the proposal finishes.
    /// Stalled is True if it finishes in any phase other than Succeeded. Compact is True while nodes.compact is set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition<TransitionReason>>,
}

impl Default for ProposalStatus {
    fn default() -> Self {
        Self {
            observed_generation: crate::status::unobserved(),
            phase: Phase::Pending,
            reason: None,
            message: String::new(),
            progress: None,
            digest: None,
            earlier_digests: Vec::new(),
            policy_version: None,
            uids: None,
            facts: None,
            loads: Vec::new(),
            unlisted_loads: 0,
            empty_dir_pods: None,
            circumstances: BTreeSet::new(),
            decision: None,
            approvals_needed: None,
            approvals: Vec::new(),
            nodes: NodeLists::default(),
            halt: None,
            started_at: None,
            progressed_at: None,
            has_paused: false,
            finished_at: None,
            last_change: None,
            conditions: Vec::new(),
        }
    }
}

impl ProposalStatus {
    /// The authors of the approvals that count.
    pub fn approvers(&self) -> Vec<String> {
        let counted = self
            .approvals
            .iter()
            .filter(|approval| approval.ignored.is_none() && approval.decision == ApprovalDecision::Approve);
        counted.map(|approval| approval.author.clone()).collect()
    }
}

/// The UIDs of the objects that a decision is for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Uids {
    /// The metadata.uid of the DaemonIdentity or the IdentityRegistry. For several daemons, a digest of their UIDs.
    /// Empty for a Reboot.
    #[schemars(length(max = 64))]
    pub declaration: String,
    /// The first eight characters of each Node's metadata.uid. Empty while status.nodes.compact is set.
    #[serde(default)]
    #[schemars(length(max = MAX_NODES), inner(length(max = 8)))]
    pub(super) nodes: BTreeSet<String>,
}

impl Uids {
    pub fn new<'a>(declaration: &str, nodes: impl IntoIterator<Item = &'a str>) -> Self {
        Self { declaration: declaration.into(), nodes: nodes.into_iter().map(Self::shorten).collect() }
    }

    /// Whether the decision is for the Node with this UID.
    pub fn has_node(&self, uid: &str) -> bool {
        self.nodes.contains(&Self::shorten(uid))
    }

    /// Whole UIDs would double the size of a large proposal's status.
    fn shorten(uid: &str) -> String {
        uid.chars().take(8).collect()
    }
}

/// A set of changed files that an action would load, and the nodes that have it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Load {
    /// The DaemonIdentity whose files they are. That may be one which restarts with the proposal's own.
    #[schemars(length(max = 253))]
    pub daemon: String,
    /// Up to 16 of the files.
    #[schemars(length(max = PendingFiles::MAX_LISTED))]
    pub files: Vec<PendingFile>,
    /// How many more files there are.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unlisted_files: u32,
    /// How many nodes have these files.
    pub node_count: u32,
    /// The first three of those nodes.
    #[schemars(length(max = Load::MAX_NAMED), inner(length(max = 253)))]
    pub nodes: Vec<String>,
    /// The fingerprints by which another node can be seen to run these files. Absent if that cannot be told, because a
    /// file is not world-readable or is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprints: Option<Fingerprints>,
    /// A node on which the daemon is verified, and has loaded exactly this content. Absent if none is known to have.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub proven_on: Option<String>,
}

impl Load {
    /// The maximum number of entries in `status.loads`.
    pub const MAX_LISTED: usize = 16;
    /// The maximum number of entries in `nodes`.
    pub const MAX_NAMED: usize = 3;
}

/// The pods with an emptyDir volume that a drain would evict.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EmptyDirPods {
    /// How many there are on the proposal's nodes.
    pub count: u32,
    /// Up to 32 of them, each as NAMESPACE/NAME.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_LISTED), inner(length(max = 320)))]
    pub names: Vec<String>,
}

/// Where a proposal is in its life cycle.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Serialize, Deserialize, JsonSchema, VariantArray)]
pub enum Phase {
    #[default]
    Pending,
    AwaitingApproval,
    Running,
    Succeeded,
    Failed,
    Rejected,
    Cancelled,
    Expired,
    DryRun,
}

impl Phase {
    /// Whether the proposal has finished.
    pub fn is_final(self) -> bool {
        match self {
            Self::Pending | Self::AwaitingApproval | Self::Running => false,
            Self::Succeeded | Self::Failed | Self::Rejected | Self::Cancelled | Self::Expired | Self::DryRun => true,
        }
    }
}

/// A TransitionApproval that names the proposal, and whether it counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ObservedApproval {
    /// The name of the TransitionApproval.
    #[schemars(length(max = 253))]
    pub name: String,
    /// The user who created the TransitionApproval.
    #[schemars(length(max = 256))]
    pub author: String,
    /// Approve or Deny.
    pub decision: ApprovalDecision,
    /// The TransitionApproval's spec.reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub reason: Option<String>,
    /// When the TransitionApproval was created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// Why the approval or denial does not count. Absent if it counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_MESSAGE))]
    pub ignored: Option<String>,
}

/// A proposal's nodes, grouped by progress. Each node is in exactly one of pending, running, succeeded,
/// skipped and failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeLists {
    /// Nodes on which nothing has been done yet.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(length(max = MAX_NODES), inner(length(max = 253)))]
    pub pending: BTreeSet<String>,
    /// Nodes whose transition is in progress.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_NODES))]
    pub running: Vec<ScheduledTransition>,
    /// Nodes on which the action was carried out and its result verified.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(length(max = MAX_NODES), inner(length(max = 253)))]
    pub succeeded: BTreeSet<String>,
    /// Nodes that needed no action when the rollout reached them: they were gone, no longer met onlyIfReason,
    /// onlyIfStale or onlyIfRequired, or were already in the requested state.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(length(max = MAX_NODES), inner(length(max = 253)))]
    pub skipped: BTreeSet<String>,
    /// Nodes on which the action was refused, failed, or could not be verified.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_NODES))]
    pub failed: Vec<NodeCause>,
    /// What the executors of up to 32 of the succeeded nodes have to add, such as what a Resolve has lost.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_LISTED))]
    pub notes: Vec<NodeCause>,
    /// For several daemons or a reboot: the daemons that were down on each succeeded node, and that the action did not
    /// have to bring up. They do not halt the rollout as Regressed.
    #[serde(rename = "alreadyFailing", default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("additionalProperties" = {"type": "array", "maxItems": crate::MAX_CHECKS_PER_KIND, "items": {"type": "string", "maxLength": 253}}))]
    pub already_failing: BTreeMap<String, BTreeSet<String>>,
    /// For several daemons or a template's instances: the units that are done on each node that has not succeeded yet.
    #[serde(rename = "instancesDone", default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("additionalProperties" = {"type": "array", "maxItems": super::MAX_DAEMONS * crate::MAX_INSTANCES, "items": {"type": "string", "maxLength": 256}}))]
    pub instances_done: BTreeMap<String, BTreeSet<String>>,
    /// Takes the place of pending, succeeded and skipped while a rollout over more than 100 nodes is running and is not
    /// paused. nodevouch report lists the nodes at any time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compact: Option<CompactNodeLists>,
}

impl NodeLists {
    /// Whether the action has been proven anywhere, even if only for one of a node's units.
    pub fn has_proven_any(&self) -> bool {
        let in_compact = self.compact.as_ref().map_or(0, CompactNodeLists::succeeded);
        self.succeeded.len() + in_compact > 0 || !self.instances_done.is_empty()
    }

    /// How many units are done on a node that has not succeeded yet.
    pub fn count_instances_done(&self, node: &str) -> u32 {
        self.instances_done.get(node).map_or(0, |done| done.len() as u32)
    }

    /// The number of nodes in all lists.
    pub fn len(&self) -> usize {
        let in_compact = self.compact.as_ref().map_or(0, |compact| compact.pending);
        self.pending.len() + in_compact + self.running.len() + self.done() + self.failed.len()
    }

    /// Whether the proposal has no nodes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of nodes that have succeeded or been skipped.
    pub fn done(&self) -> usize {
        let in_compact = self.compact.as_ref().map_or(0, |compact| compact.succeeded() + compact.skipped());
        self.succeeded.len() + self.skipped.len() + in_compact
    }

    /// The names of the nodes that are pending or running. A compact status must be expanded first.
    pub fn unfinished(&self) -> impl Iterator<Item = &String> {
        self.pending.iter().chain(self.running.iter().map(|scheduled| &scheduled.node))
    }

    /// The names of the nodes in all lists. A compact status must be expanded first.
    pub fn all(&self) -> impl Iterator<Item = &String> {
        let running = self.running.iter().map(|scheduled| &scheduled.node);
        let failed = self.failed.iter().map(|failure| &failure.node);
        self.pending.iter().chain(running).chain(failed).chain(&self.succeeded).chain(&self.skipped)
    }
}

/// A transition that is in progress on one node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScheduledTransition {
    /// The name of the Node, which is also the name of its NodeTransition.
    #[schemars(length(max = 253))]
    pub node: String,
    /// The Node's metadata.uid.
    #[schemars(length(max = 64))]
    pub node_uid: String,
    /// The spec.serial that this transition has in the node's NodeTransition.
    pub serial: u64,
    /// When the node got its slot, which is its place within the TransitionPolicy's maxUnavailable.
    pub since: Time,
}

/// A node, with the reason and the message of its transition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeCause {
    /// The name of the Node.
    #[schemars(length(max = 253))]
    pub node: String,
    #[serde(flatten)]
    pub cause: Cause,
}
