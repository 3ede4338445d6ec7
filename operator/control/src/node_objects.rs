//! Queues the writes that create, update and delete each node's NodeReport and Lease.
//!
//! A node that is already waiting keeps its place in the queue. So a second edit does not start again from the first
//! node, and frequent edits starve no node. Another kind of write for a node, or a new spec for it, is a first attempt
//! again, with no backoff.

use std::time::Duration;

use nodevouch_model::Moment;

use crate::{
    index::{Index, PendingOp},
    queue::{Basis, WriteKind, WriteQueue},
    write::WriteKey,
};

/// `kubectl apply` sends a directory one object at a time, and each edit would cost a write for every node. So the
/// writes wait until edits have paused for this long.
const QUIET_PERIOD: Duration = Duration::from_millis(100);
/// The writes wait no longer than this in all.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// Queues the writes of the nodes' objects, and pauses them during a burst of edits.
#[derive(Debug, Default)]
pub(crate) struct NodeObjectReconciler {
    burst: Option<EditBurst>,
}

/// Edits of declarations that follow closely on one another.
#[derive(Debug)]
struct EditBurst {
    first: Moment,
    last: Moment,
}

impl NodeObjectReconciler {
    pub(crate) fn declaration_edited(&mut self, now: Moment) {
        let burst = self.burst.get_or_insert(EditBurst { first: now, last: now });
        burst.last = now;
    }

    /// Until when the writes wait for further edits, as of the last [`Self::reconcile`].
    pub(crate) fn paused_until(&self) -> Option<Moment> {
        self.burst.as_ref().map(|burst| (burst.last + QUIET_PERIOD).min(burst.first + LONGEST_WAIT))
    }

    /// Queues or cancels the write of each of `nodes`, which the index has evaluated since the last call.
    pub(crate) fn reconcile<'a>(
        &mut self,
        nodes: impl Iterator<Item = &'a str>,
        index: &Index,
        queue: &mut WriteQueue,
        now: Moment,
    ) {
        if self.paused_until().is_some_and(|until| until <= now) {
            self.burst = None;
        }
        for node in nodes {
            let key = WriteKey::NodeObjects(node.into());
            match index.pending_op(node) {
                Some(op) => queue.add(key, kind_of(op), Basis::NodeObjects(op)),
                // The report that follows a new spec is the larger load, so the write counts until that has arrived.
                None if index.awaiting_report(node) => {}
                None => queue.remove(&key),
            }
        }
    }
}

fn kind_of(op: PendingOp) -> WriteKind {
    match op {
        PendingOp::CreateLease => WriteKind::CreateLease,
        PendingOp::CreateReport => WriteKind::CreateReport,
        PendingOp::UpdateReport(_) => WriteKind::UpdateReport,
        PendingOp::DeleteLease | PendingOp::DeleteReport => WriteKind::DeleteNodeObject,
    }
}
