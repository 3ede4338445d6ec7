//! Decides which declarations need their status written, and when.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use nodevouch_api::{DeclarationKey, DeclarationStatus};
use nodevouch_model::{Clocks, Moment};

use super::update::{is_ready, pause_before};
use crate::{
    index::Index,
    objects::StoredDeclaration,
    queue::{Basis, WriteKind, WriteQueue},
    write::{Request, WriteKey, WriteResult},
};

/// Keeps each declaration's stored status, and when it was last written.
#[derive(Debug, Default)]
pub(crate) struct StatusReconciler {
    entries: BTreeMap<DeclarationKey, Entry>,
}

#[derive(Debug)]
struct Entry {
    stored: StoredDeclaration,
    last_write: Option<LastWrite>,
}

#[derive(Debug)]
struct LastWrite {
    /// The resource version that the write was decided from.
    version: String,
    /// When the write ended. `None` while it is in flight.
    ended: Option<Moment>,
    /// How many writes from that version have ended in [`WriteResult::Unprocessable`].
    unprocessable: u32,
}

impl StatusReconciler {
    pub(crate) fn set(&mut self, key: DeclarationKey, stored: Option<StoredDeclaration>) {
        let last_write = self.entries.remove(&key).and_then(|entry| entry.last_write);
        if let Some(stored) = stored {
            self.entries.insert(key, Entry { stored, last_write });
        }
    }

    pub(crate) fn uid(&self, key: &DeclarationKey) -> Option<&str> {
        self.entries.get(key).map(|entry| &*entry.stored.uid)
    }

    /// The declaration's generation, and when its stored Ready last changed.
    pub(crate) fn stored_state(&self, key: &DeclarationKey) -> Option<(i64, Option<&Time>)> {
        let stored = &self.entries.get(key)?.stored;
        Some((stored.generation, stored.status.as_ref().and_then(|status| Some(&status.ready()?.last_transition_time))))
    }

    /// Queues the statuses that are due. Returns the time at which the first deferred one is due.
    pub(crate) fn reconcile(&self, index: &Index, queue: &mut WriteQueue, clocks: Clocks) -> Option<Moment> {
        let mut deferred = Vec::new();
        for (key, entry) in &self.entries {
            let write_key = WriteKey::Status(key.clone());
            let Some(status) = entry.wanted(key, index, clocks) else {
                queue.remove(&write_key);
                continue;
            };
            match entry.due(&status) {
                Some(due) if due <= clocks.now => {
                    let revokes = entry.stored.status.as_ref().is_some_and(is_ready) && !is_ready(&status);
                    let kind = if revokes { WriteKind::Revocation } else { WriteKind::Status };
                    queue.add(write_key, kind, Basis::ResourceVersion(entry.stored.version.clone()));
                }
                due => deferred.extend(due),
            }
        }
        deferred.into_iter().min()
    }

    /// The write for a key that has come out of the queue, if one is still due.
    pub(crate) fn start_write(&mut self, key: &DeclarationKey, index: &Index, clocks: Clocks) -> Option<Request> {
        let entry = self.entries.get_mut(key)?;
        let status = entry.wanted(key, index, clocks)?;
        if entry.due(&status)? > clocks.now {
            return None;
        }
        let version = entry.stored.version.clone();
        let from_same_version = entry.last_write.as_ref().filter(|last| last.version == version);
        let unprocessable = from_same_version.map_or(0, |last| last.unprocessable);
        entry.last_write = Some(LastWrite { version, ended: None, unprocessable });
        Some(Request::Status { key: key.clone(), stored: entry.stored.clone().into(), status: status.into() })
    }

    /// Returns true, once for each version, if the watch seems to show another spec than the stored one.
    ///
    /// One such refusal is usually an edit that the watch is about to deliver. A second means that the watch drops
    /// fields, as an open one does for some seconds after a CRD is upgraded.
    pub(crate) fn finish_write(&mut self, key: &DeclarationKey, result: &WriteResult, now: Moment) -> bool {
        let Some(last) = self.entries.get_mut(key).and_then(|entry| entry.last_write.as_mut()) else { return false };
        last.ended = Some(now);
        if *result != WriteResult::Unprocessable {
            return false;
        }
        last.unprocessable = last.unprocessable.saturating_add(1);
        last.unprocessable == 2
    }
}

impl Entry {
    /// The status to write, if it differs from the stored one.
    fn wanted(&self, key: &DeclarationKey, index: &Index, clocks: Clocks) -> Option<DeclarationStatus> {
        index.summary(key)?.update(self.stored.status.as_ref(), self.stored.generation, clocks.timestamp())
    }

    /// When `next` may be written. `None` while another write is in flight.
    fn due(&self, next: &DeclarationStatus) -> Option<Moment> {
        let Some(last) = &self.last_write else { return Some(Moment::default()) };
        let ended = last.ended?;
        if last.version == self.stored.version {
            // This is a retry, which the queue paces.
            return Some(ended);
        }
        Some(ended + pause_before(self.stored.status.as_ref(), next))
    }
}
