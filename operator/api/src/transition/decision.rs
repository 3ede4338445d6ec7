//! The inputs to the operator's decision on a proposal, and the decision itself.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::{Disruption, Recovery, Sensitivity, reason::MAX_MESSAGE};

/// The maximum number of nodes in one proposal.
pub const MAX_NODES: usize = 10_000;
/// The maximum number of daemons in one proposal.
pub const MAX_DAEMONS: usize = 64;

/// What an action would disturb. Adding an entry to any of the lists can only make the decision stricter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Facts {
    /// The daemon's unit, and the running units that the action would stop, restart or reload with it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(length(max = Facts::MAX_UNITS), inner(length(max = 256)))]
    pub units: BTreeSet<String>,
    /// The other DaemonIdentities that declare one of those units. The proposer and the approvers need their RBAC verbs
    /// on each of these too.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(length(max = Facts::MAX_UNITS), inner(length(max = 253)))]
    pub daemons: BTreeSet<String>,
    /// The unit settings that the action would set or remove. For Provision, the digest of the account table that it
    /// would install.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(length(max = Facts::MAX_SETTINGS), inner(length(max = Facts::MAX_SETTING)))]
    pub settings: BTreeSet<String>,
    /// The id of each set of changed files that the action would load on some node. status.loads describes them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(length(max = Facts::MAX_LOADS), inner(length(max = 64)))]
    pub loads: BTreeSet<String>,
    /// For a Reboot, the DaemonIdentities that run on some node, and are not enabled there.
    #[serde(rename = "notEnabled", default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(length(max = Facts::MAX_UNITS), inner(length(max = 253)))]
    pub not_enabled: BTreeSet<String>,
    /// For a Reboot, the DaemonIdentities with an override on some node that a boot would end or violate.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(length(max = Facts::MAX_UNITS), inner(length(max = 253)))]
    pub overridden: BTreeSet<String>,
    /// The combined sensitivity of the affected units.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(length(max = 8))]
    pub sensitivity: BTreeSet<Sensitivity>,
    /// The disruption that users of the affected units would notice.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(length(max = 8))]
    pub disruption: BTreeSet<Disruption>,
    /// How the action can be recovered from: Idempotent (safe to repeat), Revertible (can be undone) or NonReversible
    /// (cannot be undone).
    #[serde(default)]
    pub recovery: Recovery,
    /// Other findings that can make the decision stricter, such as StopsLifeline (the action would stop or change the
    /// kubelet or the container runtime).
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(length(max = 32))]
    pub hazards: BTreeSet<Hazard>,
}

impl Facts {
    /// The maximum number of entries in `units`, and in each list of DaemonIdentities.
    pub const MAX_UNITS: usize = 1024;
    /// The maximum number of entries in `loads`.
    pub const MAX_LOADS: usize = MAX_NODES;
    /// The maximum number of entries in `settings`.
    pub const MAX_SETTINGS: usize = 256;
    /// The maximum length of one entry in `settings`.
    pub const MAX_SETTING: usize = 1100;
}

/// A finding about an action that can cause it to be rejected, to need approval, or to get a warning.
#[derive(
    Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, VariantArray,
)]
pub enum Hazard {
    NoUnit,
    TooManyUnits,
    StopsLifeline,
    NeedsSystemd,
    ReadOnly,
    GenerationUnknown,
    GenerationsDiffer,
    DirectiveUnknown,
    DirectiveLocked,
    NoExecutor,
    UnitNotAllowed,
    DirectiveNotAllowed,
    RegistryNotAllowed,
    Unsupported,
    BelowConformance,
    ChangesNotRoutine,
    GenerationUnproven,
    SensitiveSetting,
    SyntaxError,
    NoHealthCheck,
    RebootNotAllowed,
    ChangedConfiguration,
}

/// A state of the unit that can exempt an action from a rule.
#[derive(
    Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, VariantArray,
)]
pub enum Circumstance {
    UnitFailed,
    UnattributedStop,
    LastKnownGood,
    ApprovedWithStop,
}

/// A class of actions. The policy's maxTier is the highest tier that can run without approval.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema, VariantArray)]
pub enum Tier {
    Observe,
    Runtime,
    Tested,
}

crate::ranked!(Tier { Observe = 0, Runtime = 1, Tested = 2 });

/// Who can approve a proposal.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema, VariantArray)]
pub enum ApproverClass {
    Approver,
    Administrator,
}

crate::ranked!(ApproverClass { Approver = 0, Administrator = 1 });

/// Whether a proposal can run at once, needs approval, or is rejected.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema, VariantArray)]
pub enum DecisionOutcome {
    Allow,
    AskFirst,
    Reject,
}

crate::ranked!(DecisionOutcome { Allow = 0, AskFirst = 1, Reject = 2 });

/// A rule that rejects a proposal, makes it need approval, or warns about it.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema, VariantArray)]
pub enum DecisionRule {
    // Rules that reject the proposal.
    NoCapability,
    Core,
    NoUnit,
    TooManyUnits,
    StopsLifeline,
    NeedsSystemd,
    ReadOnly,
    GenerationUnknown,
    GenerationsDiffer,
    DirectiveUnknown,
    DirectiveLocked,
    // Rules that reject the proposal because an executor would not carry it out.
    NoExecutor,
    UnitNotAllowed,
    DirectiveNotAllowed,
    RegistryNotAllowed,
    RebootNotAllowed,
    Unsupported,
    // Rules that require approval for some combinations of effect, sensitivity and proposer.
    Security,
    External,
    UserData,
    Automation,
    SecurityOverride,
    NotRoutine,
    GenerationUnproven,
    SensitiveSetting,
    ChangedConfiguration,
    // Rules that require approval whatever the proposer and the policy.
    Reboot,
    NonReversible,
    SessionLoss,
    DataInterruption,
    ConnectivityLoss,
    BelowConformance,
    SyntaxError,
    // Rules that limit what can run without approval.
    AboveMaxTier,
    Replayable,
    // Rules that only warn.
    NoHealthCheck,
    NotEnabled,
    EndsOverride,
    ApprovedWithStop,
}

/// The operator's decision on a proposal, with the rules that led to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    /// Allow (the proposal runs without approval), AskFirst (it needs approval) or Reject (it cannot run).
    pub outcome: DecisionOutcome,
    /// The tier of the action, which is compared with the TransitionPolicy's maxTier.
    pub tier: Tier,
    /// Who can approve, if the outcome is AskFirst. An Approver needs the RBAC verb approve on the declaration. An
    /// Administrator needs both approve and administer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<ApproverClass>,
    /// Every rule that objected to the proposal. Rules that reject it come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub rules: Vec<FiredRule>,
    /// What an approver should know, although it does not change the outcome.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub warnings: Vec<FiredRule>,
}

/// A decision rule that objected to a proposal, or warned about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FiredRule {
    /// The name of the rule.
    pub rule: DecisionRule,
    /// A human-readable explanation of the rule's objection.
    #[schemars(length(max = MAX_MESSAGE))]
    pub message: String,
}
