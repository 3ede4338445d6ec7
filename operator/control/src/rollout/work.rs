//! [`Need`] and [`Work`]: what a proposal has to do on one node.

use nodevouch_api::{GenerationChange, Provisioning, RebootChecks, UnitState};

use crate::decision::{facts::DecisionFacts, refusal::Refusal};

/// What a proposal has to do on one node.
pub(super) enum Need {
    /// The node is gone, or the declaration does not select it.
    NotSelected,
    /// The node's evidence does not tell yet.
    NoEvidence,
    Nothing,
    Work(Box<Work>),
}

/// The facts to decide on, and the part of an intent that differs from node to node. If the node has several units to
/// do, the facts are those of them all, and the rest is for the next one.
#[derive(Default)]
pub(super) struct Work {
    pub(super) facts: DecisionFacts,
    /// The action would bring a new binary or new settings into service.
    pub(super) deploys: bool,
    /// The executor will refuse the action because of someone's override.
    pub(super) overridden: bool,
    /// Why the node's executor would refuse the action in any case. Its hazard is in `facts`.
    pub(super) refusal: Option<Refusal>,
    /// The action reaches the kubelet, the runtime or the node's networking, so a new pod must start afterwards.
    pub(super) start_pod: bool,
    /// The unit is down or unhealthy, so the action has nothing to take away.
    pub(super) is_broken: bool,
    /// The name of the DaemonIdentity or the IdentityRegistry. Empty for a reboot.
    pub(super) daemon: String,
    pub(super) unit: String,
    /// The unit is one of a template's instances, which are done one at a time.
    pub(super) is_instance: bool,
    pub(super) affected: Vec<String>,
    pub(super) assumes: Option<UnitState>,
    pub(super) change: Option<GenerationChange>,
    /// The id of the unit's changed files that the action would load.
    pub(super) loads: Option<String>,
    pub(super) provisioning: Option<Provisioning>,
    pub(super) reboot: Option<RebootChecks>,
    /// The name of the proposal that stopped the unit, if its approval covers the action.
    pub(super) approved_with: Option<String>,
}
