//! The only ways in which the operator changes a Node.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Taint};
use kube::{Api, Client, ResourceExt, api::Patch};
use nodevouch_api::{ConditionStatus, GATE_ANNOTATION, GATE_CONDITION, GATE_TAINT, Outcome, TRANSITION_TAINT};
use nodevouch_cluster::{Error, within};
use nodevouch_control::write::NodePatch;
use nodevouch_model::whole_seconds;
use serde_json::{Value, json};

use super::params::{WRITE_TIMEOUT, patching};
use crate::watches::node_facts;

/// The list is replaced whole, so the write names its version, and never loses someone else's taint.
async fn set_taint(nodes: &Api<Node>, node: &Node, (key, on): (&str, bool), annotations: Value) -> Result<(), Error> {
    let mut taints = node.spec.as_ref().and_then(|spec| spec.taints.clone()).unwrap_or_default();
    taints.retain(|taint| on || taint.key != key);
    if on && taints.iter().all(|taint| taint.key != key) {
        taints.push(Taint { key: key.into(), effect: "NoSchedule".into(), ..Default::default() });
    }
    let metadata = json!({"resourceVersion": node.metadata.resource_version, "annotations": annotations});
    let patch = Patch::Merge(json!({"metadata": metadata, "spec": {"taints": taints}}));
    within(WRITE_TIMEOUT, nodes.patch_metadata(&node.name_any(), &patching(), &patch)).await.map(drop)
}

/// A taint of our own, so that lifting it never undoes someone else's cordon.
pub(crate) async fn cordon(client: Client, name: &str, cordoned: bool) -> Result<(), Error> {
    let nodes = Api::<Node>::all(client);
    set_taint(&nodes, &within(WRITE_TIMEOUT, nodes.get(name)).await?, (TRANSITION_TAINT, cordoned), json!({})).await
}

/// Says whether the Node was still as the order found it.
pub(crate) async fn apply_gate_patch(
    client: Client,
    NodePatch { node: name, boot_id, from, to }: &NodePatch,
) -> Result<bool, Error> {
    let nodes = Api::<Node>::all(client);
    if (from.tainted, &from.record) != (to.tainted, &to.record) {
        let node = within(WRITE_TIMEOUT, nodes.get(name)).await?;
        let (now, _) = node_facts(node.clone());
        if (&now.boot_id, now.gate.tainted) != (boot_id, from.tainted) {
            return Ok(false);
        }
        let record = to.record.as_ref().map(|record| json!(record).to_string());
        set_taint(&nodes, &node, (GATE_TAINT, to.tainted), json!({GATE_ANNOTATION: record})).await?;
    }
    if from.condition != to.condition {
        let mut condition = json!({"type": GATE_CONDITION, "$patch": "delete"});
        if let Some(outcome) = &to.condition {
            let (status, now) = (ConditionStatus::from(outcome.verdict()), whole_seconds(Timestamp::now()));
            condition = json!({"type": GATE_CONDITION, "status": status, "reason": outcome.reason, "message": outcome.message(), "lastHeartbeatTime": now});
            if from.condition.as_ref().map(Outcome::verdict) != Some(outcome.verdict()) {
                condition["lastTransitionTime"] = json!(now);
            }
        }
        let patch = Patch::Strategic(json!({"status": {"conditions": [condition]}}));
        within(WRITE_TIMEOUT, nodes.patch_status(name, &patching(), &patch)).await?;
    }
    Ok(true)
}
