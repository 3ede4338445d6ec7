//! The only ways in which the operator changes a Node.

use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Taint};
use kube::{Api, Client, ResourceExt, api::Patch};
use nodevouch_api::{
    CORDON_ANNOTATION, ConditionStatus, GATE_ANNOTATION, GATE_CONDITION, Outcome, REBOOT_CONDITION, RebootFinding,
    TAINT_HISTORY_ANNOTATION, TRANSITION_TAINT, TaintChange, Verdict,
};
use nodevouch_cluster::{Error, within};
use nodevouch_control::{objects::Cordon, write::NodePatch};
use nodevouch_model::whole_seconds;
use serde_json::{Value, json};

use super::params::{WRITE_TIMEOUT, patching};
use crate::{gate_taint::GateTaint, watches::node_facts};

/// Replaces the taints that `is_replaced` picks with `taint`, and merges in `annotations` and the other fields of
/// `spec`. A patch replaces the whole list of taints, so it names the Node's resource version, and never loses someone
/// else's.
async fn set_taint(
    nodes: &Api<Node>,
    node: &Node,
    is_replaced: impl Fn(&Taint) -> bool,
    taint: Option<Taint>,
    annotations: Value,
    mut spec: Value,
) -> Result<(), Error> {
    let mut taints = node.spec.as_ref().and_then(|spec| spec.taints.clone()).unwrap_or_default();
    taints.retain(|found| !is_replaced(found));
    if let Some(taint) = taint.filter(|taint| taints.iter().all(|found| found.key != taint.key)) {
        taints.push(taint);
    }
    let metadata = json!({"resourceVersion": node.metadata.resource_version, "annotations": annotations});
    spec["taints"] = json!(taints);
    let patch = Patch::Merge(json!({"metadata": metadata, "spec": spec}));
    within(WRITE_TIMEOUT, nodes.patch_metadata(&node.name_any(), &patching(), &patch)).await.map(drop)
}

/// Cordons or uncordons a Node.
///
/// A cordon sets our own taint, and also `spec.unschedulable`, which other operators watch for. An annotation records
/// that the latter is ours, so that a cordon which was already there stays.
pub(crate) async fn cordon(client: Client, name: &str, to: Cordon) -> Result<(), Error> {
    let nodes = Api::<Node>::all(client);
    let node = within(WRITE_TIMEOUT, nodes.get(name)).await?;
    let is_unschedulable = node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true));
    let is_ours = node.annotations().contains_key(CORDON_ANNOTATION);
    let (annotations, spec) = if to == Cordon::Full && !is_unschedulable {
        (json!({CORDON_ANNOTATION: "true"}), json!({"unschedulable": true}))
    } else if to != Cordon::Full && is_ours {
        (json!({CORDON_ANNOTATION: null}), json!({"unschedulable": null}))
    } else {
        (json!({}), json!({}))
    };
    let taint = Taint { key: TRANSITION_TAINT.into(), effect: "NoSchedule".into(), ..Default::default() };
    let keeps_taint = to != Cordon::Lifted;
    let is_lifted = |found: &Taint| !keeps_taint && found.key == TRANSITION_TAINT;
    set_taint(&nodes, &node, is_lifted, keeps_taint.then_some(taint), annotations, spec).await
}

/// Writes the gate's taint and annotation, and then its condition. Returns false, with nothing written, if the Node's
/// boot or taint turns out to differ from what the patch was decided on.
///
/// A write of the condition sets `is_forbidden` to whether the API server has answered 403.
pub(crate) async fn apply_gate_patch(
    client: Client,
    patch: &NodePatch,
    taint: &GateTaint,
    is_forbidden: &AtomicBool,
) -> Result<bool, Error> {
    let NodePatch { node: name, from, to, .. } = patch;
    let nodes = Api::<Node>::all(client);
    let applied = set_gate_taint(&nodes, patch, taint).await;
    let may_set_condition = match &applied {
        Ok(applied) => *applied,
        // A taint that cannot be written must not keep the condition True.
        Err(error) => !error.is_race() && to.condition.as_ref().is_some_and(|to| to.verdict() != Verdict::Verified),
    };
    if may_set_condition && from.condition != to.condition {
        let written = set_condition(&nodes, name, from.condition.as_ref(), to.condition.as_ref()).await;
        is_forbidden.store(written.as_ref().is_err_and(|error| error.code() == Some(403)), Ordering::Relaxed);
        written?;
    }
    applied
}

/// The first half of [`apply_gate_patch`].
async fn set_gate_taint(nodes: &Api<Node>, patch: &NodePatch, taint: &GateTaint) -> Result<bool, Error> {
    let NodePatch { node: name, boot_id, from, to } = patch;
    if from.tainted == to.tainted && !from.has_outdated_taint && from.annotation == to.annotation {
        return Ok(true);
    }
    let node = within(WRITE_TIMEOUT, nodes.get(name)).await?;
    let (found, _) = node_facts(node.clone(), taint);
    if found.boot_id != *boot_id || found.gate.tainted != from.tainted {
        return Ok(false);
    }
    let annotation = to.annotation.as_ref().map(|annotation| json!(annotation).to_string());
    let is_replaced = |found: &Taint| if to.tainted { taint.is_outdated(found) } else { taint.owns(found) };
    let wanted = to.tainted.then(|| taint.to_taint());
    let mut annotations = json!({GATE_ANNOTATION: annotation});
    if from.tainted != to.tainted {
        let why = to.condition.as_ref().map_or("no gate selects it", |condition| condition.finding_and_fix().0);
        let change = TaintChange { time: whole_seconds(Timestamp::now()), tainted: to.tainted, why: why.into() };
        annotations[TAINT_HISTORY_ANNOTATION] =
            json!(change.append_to(node.annotations().get(TAINT_HISTORY_ANNOTATION)));
    }
    set_taint(nodes, &node, is_replaced, wanted, annotations, json!({})).await.map(|()| true)
}

/// Changes the gate's condition on a Node, or deletes it.
pub(crate) async fn set_condition<'a>(
    nodes: &Api<Node>,
    name: &str,
    from: Option<&'a Outcome>,
    to: Option<&'a Outcome>,
) -> Result<(), Error> {
    let of = |outcome: &'a Outcome| Condition {
        status: outcome.verdict().into(),
        reason: outcome.reason.to_string(),
        message: outcome.message(),
    };
    patch_condition(nodes, name, GATE_CONDITION, from.map(of), to.map(of)).await
}

/// Changes a Node's `RebootRequired` condition, or deletes it.
pub(crate) async fn set_reboot_condition<'a>(
    nodes: &Api<Node>,
    name: &str,
    from: Option<&'a RebootFinding>,
    to: Option<&'a RebootFinding>,
) -> Result<(), Error> {
    let of = |found: &'a RebootFinding| Condition {
        status: found.reason.status(),
        reason: found.reason.to_string(),
        message: &found.message,
    };
    patch_condition(nodes, name, REBOOT_CONDITION, from.map(of), to.map(of)).await
}

/// What one of our conditions on a Node says.
struct Condition<'a> {
    status: ConditionStatus,
    reason: String,
    message: &'a str,
}

async fn patch_condition(
    nodes: &Api<Node>,
    name: &str,
    type_: &str,
    from: Option<Condition<'_>>,
    to: Option<Condition<'_>>,
) -> Result<(), Error> {
    let mut entry = json!({"type": type_, "$patch": "delete"});
    if let Some(Condition { status, reason, message }) = to {
        let now = whole_seconds(Timestamp::now());
        entry =
            json!({"type": type_, "status": status, "reason": reason, "message": message, "lastHeartbeatTime": now});
        if from.map(|from| from.status) != Some(status) {
            entry["lastTransitionTime"] = json!(now);
        }
    }
    let patch = Patch::Strategic(json!({"status": {"conditions": [entry]}}));
    within(WRITE_TIMEOUT, nodes.patch_status(name, &patching(), &patch)).await.map(drop)
}
