//! Carries out one [`Write`], logs what is worth logging, and records the Events that follow from it.

use std::sync::{Arc, atomic::AtomicBool};

use kube::Client;
use nodevouch_cluster::Error;
use nodevouch_control::{
    Event,
    index::NodeObjectOp,
    write::{Request, Write, WriteResult},
};

use super::{CanaryOptions, node, node_objects, rollout, status};
use crate::{
    events::Events,
    gate_taint::GateTaint,
    names::{CHECKPOINT, CHECKPOINT_KEY},
};

/// Makes the write, and returns the [`Event::Written`] that reports its end.
///
/// A lost race is not logged: the watch will show who won, and the controller decides again.
pub(crate) async fn perform(
    client: Client,
    events: Events,
    canary: Arc<CanaryOptions>,
    taint: GateTaint,
    conditions_are_forbidden: Arc<AtomicBool>,
    write: Write,
) -> Event {
    let Write { key, request, retries } = write;
    let result = match request {
        Request::Status { key, stored, status } => {
            let written = status::replace(client, &key, &stored, &status).await;
            match &written {
                Ok(()) => events.status_written(&key, &stored, &status),
                // The first 422 is usually an edit that the watch is about to show.
                Err(error) if error.is_race() || (is_unprocessable(error) && retries.total == 0) => {}
                Err(error) => tracing::warn!(declaration = %key, %error, "cannot write a status"),
            }
            written.map(|()| WriteResult::Accepted)
        }
        Request::Gate { patch, node_uid } => {
            let written = node::apply_gate_patch(client, &patch, &taint, &conditions_are_forbidden).await;
            match &written {
                Ok(true) if patch.from.tainted != patch.to.tainted => {
                    events.taint_changed(&patch, &taint.key, node_uid)
                }
                Err(error) if !error.is_race() => tracing::warn!(node = patch.node, %error, "cannot gate a Node"),
                Ok(_) | Err(_) => {}
            }
            written.map(|_| WriteResult::Accepted)
        }
        Request::RebootCondition { node, from, to } => {
            let written = node::set_reboot_condition(&kube::Api::all(client), &node, from.as_ref(), Some(&to)).await;
            if let Some(error) = written.as_ref().err().filter(|error| !error.is_race()) {
                tracing::warn!(node, %error, "cannot write a Node's RebootRequired condition");
            }
            written.map(|()| WriteResult::Accepted)
        }
        Request::NodeObject { node, op } => {
            let deletes = matches!(op, NodeObjectOp::DeleteLease { .. } | NodeObjectOp::DeleteReport { .. });
            let written = node_objects::perform(client, &node, op).await;
            match &written {
                Err(error) if error.is_race() && retries.total == 0 => {
                    tracing::debug!(node, %error, "another write of a NodeReport or Lease came first");
                }
                Err(error) => tracing::warn!(node, %error, "cannot write a node's NodeReport or Lease"),
                Ok(()) if deletes && retries.accepted == 1 => {
                    tracing::warn!(node, "a deleted NodeReport or Lease is still there; check its finalizers");
                }
                Ok(()) => {}
            }
            written.map(|()| WriteResult::Accepted)
        }
        Request::Rollout(effect) => rollout::perform(client, &canary, effect).await.inspect_err(|error| {
            if !error.is_race() {
                tracing::warn!(%error, "cannot move a transition along; trying again");
            }
        }),
        Request::AuditCheckpoint { version, checkpoint } => {
            audit_written(rollout::store(client, CHECKPOINT, CHECKPOINT_KEY, version, checkpoint).await)
        }
        Request::HistoryAudited { node, serial } => audit_written(status::set_audited(client, &node, serial).await),
    };
    let failure = |error| if is_unprocessable(&error) { WriteResult::Unprocessable } else { WriteResult::Failed };
    Event::Written { key, result: result.unwrap_or_else(failure) }
}

fn audit_written(written: Result<(), Error>) -> Result<WriteResult, Error> {
    if let Some(error) = written.as_ref().err().filter(|error| !error.is_race()) {
        tracing::warn!(%error, "cannot record how far the audit trail has got, so the next leader may repeat lines");
    }
    written.map(|()| WriteResult::Accepted)
}

fn is_unprocessable(error: &Error) -> bool {
    error.code() == Some(422)
}
