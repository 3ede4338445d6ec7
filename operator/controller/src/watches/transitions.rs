//! Reduces the objects that rollouts and the audit trail read to what the controller needs. They come untyped, so that
//! an object which cannot be read fails alone.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{ResourceExt, api::DynamicObject};
use nodevouch_api::{
    InvalidSpec, NodeTransitionSpec, ProposalStatus, Stage, TransitionApprovalSpec, TransitionPolicySpec,
    TransitionProposalSpec,
};
use nodevouch_control::{
    audit_checkpoint::Checkpoint,
    decision::{Policy, approval::Approval},
    rollout::{Proposal, Slots, Transition},
};
use serde::Deserialize;

use super::objects::{created, owned};
use crate::names::{CHECKPOINT_KEY, FINALIZER, SLOTS_KEY};

/// `None` if the status cannot be read, which means that a later release wrote it. To begin such a proposal again could
/// repeat its action, so it is left alone. The same goes for a status from which an older CRD has dropped its nodes.
pub(super) fn proposal(object: DynamicObject) -> Option<Box<Proposal>> {
    let status = ProposalStatus::deserialize(&object.data["status"]);
    let status = status
        .inspect_err(|error| tracing::warn!(proposal = object.name_any(), %error, "cannot read a status"))
        .ok()?;
    if status.has_lost_its_lists() {
        tracing::warn!(proposal = object.name_any(), "its status has lost its nodes; apply this release's CRDs");
        return None;
    }
    Some(Box::new(Proposal {
        name: object.name_any(),
        uid: object.uid().unwrap_or_default(),
        version: object.resource_version().unwrap_or_default(),
        generation: object.metadata.generation.unwrap_or_default(),
        created: created(&object),
        deleting: object.metadata.deletion_timestamp.is_some(),
        has_finalizer: object.finalizers().iter().any(|finalizer| finalizer == FINALIZER),
        spec: TransitionProposalSpec::parse(&object.data["spec"]),
        status,
    }))
}

pub(crate) fn approval(object: DynamicObject) -> Option<Approval> {
    let spec = TransitionApprovalSpec::parse(&object.data["spec"]);
    let spec = spec
        .inspect_err(|error| tracing::warn!(approval = object.name_any(), %error, "cannot read an approval"))
        .ok()?;
    Some(Approval { name: object.name_any(), created: created(&object), spec })
}

/// A cluster with no TransitionPolicy has the default one.
pub(crate) fn policy(object: Option<DynamicObject>) -> Result<Policy, InvalidSpec> {
    object
        .map_or(Ok(Policy::default()), |object| TransitionPolicySpec::parse(&object.data["spec"]).and_then(Policy::new))
}

pub(super) fn transition(object: DynamicObject) -> Box<Transition> {
    let spec = &object.data["spec"];
    // A later release's intent still holds its node until it has an outcome.
    let spec = NodeTransitionSpec::deserialize(spec).unwrap_or_else(|_| NodeTransitionSpec {
        instances_done: Deserialize::deserialize(&spec["instancesDone"]).unwrap_or_default(),
        id: spec["id"].as_str().unwrap_or_default().into(),
        serial: spec["serial"].as_u64().unwrap_or_default(),
        stage: Stage::deserialize(&spec["stage"]).unwrap_or(Stage::Act),
        intent: None,
        proposal_reason: None,
        withdrawal: Deserialize::deserialize(&spec["withdrawal"]).ok(),
        checks: None,
        result: Deserialize::deserialize(&spec["result"]).ok(),
    });
    let last_acted = object.data["status"]["history"].as_array().and_then(|history| history.last()?["time"].as_str());
    Box::new(Transition {
        version: object.resource_version().unwrap_or_default(),
        node_uid: owned(&object.metadata).node_uid,
        spec,
        current: Deserialize::deserialize(&object.data["status"]["current"]).ok(),
        last_acted: last_acted.and_then(|time| time.parse().ok()),
    })
}

/// Returns the checkpoint, and the ConfigMap's resource version. A damaged one counts as empty.
pub(super) fn checkpoint(object: ConfigMap) -> (Checkpoint, String) {
    let text = object.data.as_ref().and_then(|data| data.get(CHECKPOINT_KEY)).map_or("", String::as_str);
    (serde_json::from_str(text).unwrap_or_default(), object.resource_version().unwrap_or_default())
}

/// Returns the slots, and the ConfigMap's resource version. Damaged slots count as none, because the NodeTransitions
/// still show which nodes are taken. A later release's format version is kept, so that its slots are not overwritten.
pub(super) fn slots(object: ConfigMap) -> (Slots, String) {
    let text = object.data.as_ref().and_then(|data| data.get(SLOTS_KEY)).map_or("", String::as_str);
    let stored: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
    let version = stored["version"].as_u64().map_or(0, |version| version as u32).max(Slots::VERSION);
    let slots = Slots::deserialize(&stored).unwrap_or_default();
    (Slots { version, ..slots }, object.resource_version().unwrap_or_default())
}
