//! Keeps each Node's `RebootRequired` condition up to date.

use nodevouch_api::RebootReason;

use crate::{
    index::{Index, reboot_finding},
    queue::{Basis, WriteKind, WriteQueue},
    write::{Request, WriteKey},
};

/// Returns the write that the Node's condition needs, if any. A Node gets the condition once its reporter has checked.
pub(crate) fn needed_write(node: &str, index: &Index) -> Option<Request> {
    let stored = index.node(node).filter(|facts| !facts.terminating)?.reboot.as_ref();
    let wanted = match index.fresh_status(node) {
        Some(status) => reboot_finding(status, index),
        // The condition stays as it is, or an operator's cold start would cost two writes of every Node.
        None if index.awaits_renewal(node) => return None,
        None => RebootReason::NoEvidence.because("the node has no fresh report; see its reporter's pod"),
    };
    let is_needed = stored.map_or(wanted.reason != RebootReason::NoEvidence, |stored| *stored != wanted);
    is_needed.then(|| Request::RebootCondition { node: node.into(), from: stored.cloned(), to: wanted })
}

/// Queues or cancels the write for each of `nodes`, which the index has evaluated since the last call.
pub(crate) fn reconcile<'a>(nodes: impl Iterator<Item = &'a str>, index: &Index, queue: &mut WriteQueue) {
    for node in nodes {
        let key = WriteKey::RebootCondition(node.into());
        match needed_write(node, index) {
            Some(_) => queue.add(key, WriteKind::RebootCondition, Basis::Unversioned),
            None => queue.remove(&key),
        }
    }
}
