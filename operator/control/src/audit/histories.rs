//! The audit lines that come from the nodes' histories.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use nodevouch_api::{AuditEvent, HistoryEntry, HistoryEvent, NodeHistory};

use crate::{
    audit_line::AuditLine,
    queue::{Basis, WriteKind, WriteQueue},
    write::{AuditKey, Request, WriteKey},
};

/// What the operator keeps of a NodeHistory.
#[derive(Debug, Default)]
pub struct HistoryFacts {
    version: String,
    /// The entries that get an audit line, and are later than `status.audited`.
    unaudited: Vec<(AuditEvent, HistoryEntry)>,
}

impl From<NodeHistory> for HistoryFacts {
    fn from(NodeHistory { metadata, spec, status }: NodeHistory) -> Self {
        use HistoryEvent::*;
        let audited = status.unwrap_or_default().audited;
        let with_event = |entry: HistoryEntry| match entry.event {
            ProcessChanged => Some((AuditEvent::ProcessChanged, entry)),
            OverrideInferred => Some((AuditEvent::OverrideInferred, entry)),
            LogsRead => Some((AuditEvent::LogsRead, entry)),
            Failed | Stale | Recovered | Booted | Transition | Tainted | Untainted => None,
        };
        let mut unaudited: Vec<_> =
            spec.entries.into_iter().filter(|entry| entry.serial > audited).filter_map(with_event).collect();
        unaudited.shrink_to_fit();
        Self { version: metadata.resource_version.unwrap_or_default(), unaudited }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Histories {
    by_node: BTreeMap<String, Progress>,
    /// The nodes whose NodeHistory has changed since this replica last led.
    changed: BTreeSet<String>,
}

/// How far this replica has got with one node's history. Both numbers are serials.
#[derive(Debug, Default)]
struct Progress {
    stored: HistoryFacts,
    seen: u64,
    printed: u64,
}

impl Histories {
    /// Takes in a NodeHistory. Returns the daemons that its new entries show to have been restarted after `since`, with
    /// no transition. A stop does not count, and neither does the start that follows an override.
    pub(crate) fn set(&mut self, node: &str, history: Option<HistoryFacts>, since: Timestamp) -> Vec<String> {
        let Some(history) = history else {
            self.by_node.remove(node);
            self.changed.remove(node);
            return Vec::new();
        };
        self.changed.insert(node.into());
        let progress = self.by_node.entry(node.into()).or_default();
        progress.stored = history;
        let seen = progress.seen;
        let new = || progress.stored.unaudited.iter().map(|(_, entry)| entry).filter(move |entry| entry.serial > seen);
        let is_restart = |entry: &&HistoryEntry| {
            entry.run.as_ref().is_some_and(|run| run.process().is_some())
                && !entry.follows_override
                && entry.time.0 >= since
        };
        let restarted = new().filter(is_restart).filter_map(|entry| entry.daemon.clone()).collect();
        progress.seen = new().map(|entry| entry.serial).max().unwrap_or(seen);
        restarted
    }

    /// Returns the lines that have not been printed, and queues the writes that record that they have.
    pub(super) fn reconcile(&mut self, queue: &mut WriteQueue) -> Vec<AuditLine> {
        let mut lines = Vec::new();
        for node in std::mem::take(&mut self.changed) {
            let Some(Progress { stored, seen, printed }) = self.by_node.get_mut(&node) else { continue };
            let unprinted = stored.unaudited.iter().filter(|(_, entry)| entry.serial > *printed);
            lines.extend(unprinted.map(|(event, entry)| line(*event, &node, entry)));
            *printed = *seen;
            let key = WriteKey::Audit(AuditKey::History(node));
            if stored.unaudited.is_empty() {
                queue.remove(&key);
            } else {
                queue.add(key, WriteKind::Audit, Basis::ResourceVersion(stored.version.clone()));
            }
        }
        lines
    }

    pub(super) fn start_write(&self, node: &str) -> Option<Request> {
        let progress = self.by_node.get(node).filter(|progress| !progress.stored.unaudited.is_empty())?;
        Some(Request::HistoryAudited { node: node.into(), serial: progress.printed })
    }
}

fn line(event: AuditEvent, node: &str, entry: &HistoryEntry) -> AuditLine {
    let daemon = entry.daemon.as_deref().unwrap_or_default();
    let mut line = AuditLine::of_daemon(event, daemon, Some(node), &entry.message, entry.time.0);
    line.invocation_id = entry.run.as_ref().and_then(|run| run.invocation_id.clone());
    if let (AuditEvent::LogsRead, Some(user)) = (event, &entry.user) {
        line.proposer.clone_from(user);
        line.warns = false;
    }
    line.on_occasion(entry.serial)
}
