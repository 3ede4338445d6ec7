//! Reduces a Node to what the controller reads.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use nodevouch_api::{
    BYPASS_ANNOTATION, CORDON_ANNOTATION, ConditionStatus, GATE_ANNOTATION, GATE_CONDITION, Outcome, REBOOT_CONDITION,
    Reason, RebootReason, TRANSITION_TAINT,
};
use nodevouch_control::objects::{NodeFacts, NodeGateState};
use serde::Deserialize;
use serde_json::json;

use crate::gate_taint::GateTaint;

/// A Node with one of these taints counts as terminating. The cluster autoscaler destroys the machine first, so its
/// Node never gets a deletion timestamp, and Karpenter taints a Node well before it deletes it.
const REMOVAL_TAINTS: [&str; 2] = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];

/// Returns what the controller reads of a Node, and the Node's age.
pub fn node_facts(node: Node, gate_taint: &GateTaint) -> (NodeFacts, Duration) {
    let bypassed = node.annotations().get(BYPASS_ANNOTATION).is_some_and(|value| value == "true");
    // An annotation that cannot be read counts as empty. The gate then replaces it, and does not take it for a reboot.
    let annotation = node.annotations().get(GATE_ANNOTATION).map(|text| serde_json::from_str(text).unwrap_or_default());
    let has_our_cordon = node.annotations().contains_key(CORDON_ANNOTATION);
    let status = node.status.unwrap_or_default();
    let spec = node.spec.unwrap_or_default();
    let tainted = |key| spec.taints.iter().flatten().any(|taint| taint.key == key);
    let condition = |type_| status.conditions.iter().flatten().find(|condition| condition.type_ == type_);
    let gate_condition = condition(GATE_CONDITION).map(|found| {
        let reason = Reason::deserialize(json!(found.reason)).ok();
        let agrees = |reason: &Reason| ConditionStatus::from(reason.verdict()).to_string() == found.status;
        Outcome::new(
            reason.filter(agrees).unwrap_or(Reason::Unrecognized),
            found.message.as_deref().unwrap_or_default(),
        )
    });
    let reboot = condition(REBOOT_CONDITION).map(|found| {
        let reason = RebootReason::deserialize(json!(found.reason))
            .ok()
            .filter(|reason| reason.status().to_string() == found.status);
        reason.unwrap_or(RebootReason::Unrecognized).because(found.message.as_deref().unwrap_or_default())
    });
    let age = node.metadata.creation_timestamp.map(|created| Timestamp::now().duration_since(created.0));
    let facts = NodeFacts {
        uid: node.metadata.uid.unwrap_or_default(),
        labels: node.metadata.labels.unwrap_or_default(),
        unready: condition("Ready").is_some_and(|ready| ready.status != "True"),
        boot_id: status.node_info.map(|info| info.boot_id).filter(|id| !id.is_empty()),
        terminating: node.metadata.deletion_timestamp.is_some() || REMOVAL_TAINTS.into_iter().any(tainted),
        unschedulable: spec.unschedulable == Some(true),
        cordoned: tainted(TRANSITION_TAINT) || has_our_cordon,
        fully_cordoned: tainted(TRANSITION_TAINT) && spec.unschedulable == Some(true),
        gate: NodeGateState {
            tainted: spec.taints.iter().flatten().any(|taint| gate_taint.owns(taint)),
            has_outdated_taint: spec.taints.iter().flatten().any(|taint| gate_taint.is_outdated(taint)),
            annotation,
            condition: gate_condition,
        },
        provider_id: spec.provider_id,
        bypassed,
        reboot,
    };
    (facts, age.map_or(Duration::MAX, |age| age.try_into().unwrap_or_default()))
}
