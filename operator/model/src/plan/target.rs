//! One compiled declaration: what to check, and on which nodes.

use jiff::Timestamp;
use nodevouch_api::{
    BindingCheckSpec, COVERAGE_LABEL, CheckResult, CountOrPercent, IdentityCheckSpec, LabelSelector, Labels, NextIds,
    ObjectName, PurgeCheckSpec, ReceiptCheckSpec, RegistryCheckSpec,
};

use super::{binding, digest::purge_digest};

/// A declaration that nodes can check.
#[derive(Debug)]
pub struct Target {
    pub(super) digest: String,
    pub max_unverified: CountOrPercent,
    pub allow_empty: bool,
    /// The declaration's own selector, and those of the declarations that it refers to. A node must match them all.
    pub(super) selectors: Vec<LabelSelector>,
    /// The one node that a TrustBinding is limited to.
    pub(super) node_name: Option<ObjectName>,
    /// Whether a clean stop made outside nodevouch counts as an override.
    pub(super) accepts_stop: bool,
    pub(super) spec: CheckSpec,
    /// When the declaration was created.
    pub(super) created: Timestamp,
    /// [`CheckSpec::bytes`] of `spec`.
    pub(super) bytes: usize,
}

/// What a node must check for a target of any kind.
#[derive(Debug)]
pub enum CheckSpec {
    /// A registry's table, and the next free ids for its status.
    Registry(RegistryCheckSpec, NextIds),
    Purge(PurgeCheckSpec),
    Identity(IdentityCheckSpec),
    Receipt(ReceiptCheckSpec),
    Binding(BindingCheckSpec),
}

impl CheckSpec {
    /// How many bytes of JSON this takes in a NodeReport.
    pub(super) fn bytes(&self) -> usize {
        let json = match self {
            Self::Registry(registry, _) => serde_json::to_vec(registry),
            Self::Purge(purge) => serde_json::to_vec(purge),
            Self::Identity(identity) => serde_json::to_vec(identity),
            Self::Receipt(receipt) => serde_json::to_vec(receipt),
            Self::Binding(binding) => serde_json::to_vec(binding),
        };
        json.map_or(0, |json| json.len())
    }
}

impl Target {
    /// The target for a purge. It selects every Linux node, and all of them must verify it.
    pub(super) fn purge(spec: PurgeCheckSpec, created: Timestamp) -> Self {
        let digest = purge_digest(&spec);
        let spec = CheckSpec::Purge(spec);
        Self {
            digest,
            max_unverified: CountOrPercent::Count(0),
            allow_empty: false,
            selectors: vec![],
            node_name: None,
            accepts_stop: false,
            created,
            bytes: spec.bytes(),
            spec,
        }
    }

    /// The digest that a check's result must carry to count.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn spec(&self) -> &CheckSpec {
        &self.spec
    }

    /// The check spec, if the target is a DaemonIdentity.
    pub fn identity(&self) -> Option<&IdentityCheckSpec> {
        if let CheckSpec::Identity(identity) = &self.spec { Some(identity) } else { None }
    }

    /// The check spec, if the target is a StartupReceipt.
    pub fn receipt(&self) -> Option<&ReceiptCheckSpec> {
        if let CheckSpec::Receipt(receipt) = &self.spec { Some(receipt) } else { None }
    }

    /// The check spec, if the target is a TrustBinding.
    pub fn binding(&self) -> Option<&BindingCheckSpec> {
        if let CheckSpec::Binding(binding) = &self.spec { Some(binding) } else { None }
    }

    /// The name of the DaemonIdentity that the target is, or refers to. `None` for a registry or a purge.
    pub fn daemon(&self) -> Option<&str> {
        match &self.spec {
            CheckSpec::Identity(identity) => Some(&identity.name),
            CheckSpec::Receipt(ReceiptCheckSpec { daemon, .. })
            | CheckSpec::Binding(BindingCheckSpec { daemon, .. }) => Some(daemon),
            CheckSpec::Registry(..) | CheckSpec::Purge(_) => None,
        }
    }

    pub(super) fn selects(&self, node: &str, labels: &Labels) -> bool {
        self.allows_node_name(node)
            && can_run_reporter(labels)
            && self.selectors.iter().all(|selector| selector.matches(labels))
    }

    /// Whether this target selects every node that `other` does, whichever nodes there are.
    pub fn selects_all_of(&self, other: &Self) -> bool {
        (self.node_name.is_none() || self.node_name == other.node_name)
            && self.selectors.iter().all(|selector| selector.includes(&other.selectors))
    }

    /// Whether the target names this node, or names none.
    pub(super) fn allows_node_name(&self, node: &str) -> bool {
        self.node_name.as_deref().is_none_or(|name| name == node)
    }

    /// Whether a check's result is about the current version of this declaration.
    pub fn accepts(&self, check: &CheckResult) -> bool {
        *check.digest == self.digest && self.binding().is_none_or(|binding| binding::still_counts(binding, check))
    }
}

/// Whether a Node is a Linux host. A Node with no OS label yet counts as Linux, so that it cannot escape a declaration.
pub fn can_run_reporter(labels: &Labels) -> bool {
    labels.get("kubernetes.io/os").is_none_or(|os| os == "linux") && !is_virtual(labels)
}

/// Whether a Node's daemons should be declared, as those of any Linux host that is not labelled otherwise.
pub fn needs_coverage(labels: &Labels) -> bool {
    can_run_reporter(labels) && labels.get(COVERAGE_LABEL).is_none_or(|value| value != "ignore")
}

/// Whether a Node is Fargate's or a virtual kubelet's. Those say that they run Linux, but run no DaemonSet. The chart
/// keeps its own off the same Nodes.
pub fn is_virtual(labels: &Labels) -> bool {
    const MARKS: [(&str, &str); 2] = [("eks.amazonaws.com/compute-type", "fargate"), ("type", "virtual-kubelet")];
    MARKS.iter().any(|(key, value)| labels.get(*key).is_some_and(|found| found == value))
}
