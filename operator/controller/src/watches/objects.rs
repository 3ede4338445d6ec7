//! Reduces declarations, NodeReports, Leases and pods to what the controller reads.

use std::sync::Arc;

use k8s_openapi::{
    api::{coordination::v1::Lease, core::v1::Pod},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::{Resource, ResourceExt, api::DynamicObject};
use nodevouch_api::{Kind, NodeReport, NodeReportStatus, RawReport, SEQUENCE_ANNOTATION};
use nodevouch_control::objects::{
    Heartbeat, LeaseState, OwnedObject, ReportFacts, ReporterPod, SpecFacts, StoredDeclaration,
};
use nodevouch_model::plan::Declaration;
use serde::Deserialize;

pub(crate) fn declaration(kind: Kind, object: DynamicObject) -> (Declaration, StoredDeclaration) {
    let uid = object.uid().unwrap_or_default();
    let generation = object.metadata.generation.unwrap_or_default();
    let status = Deserialize::deserialize(&object.data["status"]).ok();
    let version = object.resource_version().unwrap_or_default();
    let spec = object.data["spec"].clone();
    let declaration = Declaration { created: created(&object), ..Declaration::read(kind, &uid, &spec) };
    (declaration, StoredDeclaration { uid, version, generation, spec, status })
}

pub(super) fn created(object: &DynamicObject) -> jiff::Timestamp {
    object.creation_timestamp().map(|time| time.0).unwrap_or_default()
}

/// Returns an object's UID, and that of the Node which owns it.
pub(super) fn owned(metadata: &ObjectMeta) -> OwnedObject {
    let node = metadata.owner_references.iter().flatten().find(|owner| owner.kind == "Node");
    OwnedObject { uid: metadata.uid.clone().unwrap_or_default(), node_uid: node.map(|owner| owner.uid.clone()) }
}

/// A NodeReport that cannot be read counts as one with no spec and no status.
pub(super) fn report(node: &str, report: RawReport) -> ReportFacts {
    let object = owned(report.meta());
    match report.try_into() {
        Ok(NodeReport { spec, mut status, .. }) => {
            if let Some(status) = &mut status {
                drop_unused(status);
            }
            ReportFacts { object, spec: Some(SpecFacts::of(&spec)), status }
        }
        Err(error) => {
            tracing::warn!(node, %error, "cannot read a NodeReport");
            ReportFacts { object, spec: None, status: None }
        }
    }
}

/// Drops the parts of a report that no status or transition needs, because the operator keeps every node's in memory.
fn drop_unused(status: &mut NodeReportStatus) {
    status.discovery = None;
    status.logs = None;
    status.checks.shrink_to_fit();
    for check in &mut status.checks {
        let Some(evidence) = &mut check.evidence else { continue };
        // Transitions need an identity's process, and a receipt's status needs the evidence that has a grade.
        if evidence.grade.is_some() {
            let evidence = Arc::make_mut(evidence);
            evidence.executable = None;
            evidence.on_disk_sha256 = None;
            evidence.unit_hash = None;
            evidence.config_hash = None;
        } else if check.kind != Kind::DaemonIdentity {
            check.evidence = None;
        }
    }
}

pub(super) fn lease_state(lease: &Lease) -> LeaseState {
    let renewed = lease.spec.as_ref().and_then(|spec| spec.renew_time.as_ref());
    let sequence = lease.annotations().get(SEQUENCE_ANNOTATION).and_then(|sequence| sequence.parse().ok());
    match (holder(lease), renewed, sequence) {
        (Some(instance), Some(renewed), Some(sequence)) => {
            LeaseState::Held(Heartbeat { instance: instance.to_owned(), sequence, stamp: renewed.0.as_microsecond() })
        }
        (None, Some(_), _) => LeaseState::Released,
        _ => LeaseState::Vacant,
    }
}

/// Returns the node and the readiness of a reporter's or an operator's pod. `None` for a pod that has not been
/// scheduled. A pod that is terminating is not ready.
pub(super) fn reporter_pod(pod: Pod) -> Option<ReporterPod> {
    let conditions = pod.status.and_then(|status| status.conditions).unwrap_or_default();
    let ready = conditions.iter().any(|condition| condition.type_ == "Ready" && condition.status == "True");
    Some(ReporterPod { node: pod.spec?.node_name?, ready: ready && pod.metadata.deletion_timestamp.is_none() })
}

/// The Lease's holder. An empty name counts as none.
pub(crate) fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}
