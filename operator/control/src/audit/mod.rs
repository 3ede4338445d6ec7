//! The audit trail. No line is lost if the leader is killed: a line is printed before anything records that it has
//! been, so the next leader prints whatever is not on record, with the same id.
//!
//! | Lines | Follow from | Are on record in |
//! |---|---|---|
//! | Of a proposal | Its `status.lastChange` | The next write of that status |
//! | Of a node's processes and logs | Its NodeHistory | That object's `status.audited` |
//! | Of loosenings, and of troubles that last | The declarations and the verdicts | The [`Checkpoint`] |

mod histories;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

pub use histories::HistoryFacts;
use nodevouch_api::AuditEvent;
use nodevouch_model::{Clocks, Moment};

use self::histories::Histories;
use crate::{
    audit_checkpoint::{Checkpoint, Trouble},
    audit_line::AuditLine,
    index::Index,
    queue::{Basis, WriteKind, WriteQueue},
    rollout::{Proposal, Rollouts},
    write::{AuditKey, Request, WriteKey},
};

/// For how long a standby keeps the lines that cannot be made again from any object, such as those of a deleted
/// proposal. A failover takes far less.
const STANDBY_MEMORY: Duration = Duration::from_secs(120);
/// How long a new leader has to find a trouble that is in the checkpoint, before that counts as over.
const TIME_TO_CONFIRM: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub(crate) struct AuditTrail {
    pub(crate) histories: Histories,
    /// The checkpoint in the cluster, with its resource version.
    stored: Option<(Checkpoint, String)>,
    /// `None` unless this replica leads, and has read the checkpoint.
    leading: Option<Leading>,
    /// For each proposal by its UID, the last change of its status that this replica has printed.
    printed: BTreeMap<String, String>,
    /// The lines to print as soon as this replica leads, each with when it was made.
    waiting: Vec<(AuditLine, Moment)>,
    /// A declaration or the policy may have changed since the specs were last compared.
    pub(crate) specs_changed: bool,
}

#[derive(Debug)]
struct Leading {
    /// The checkpoint as it should be. Every line that it implies has been printed.
    checkpoint: Checkpoint,
    /// The troubles that an earlier leader has printed, and this one has not found yet.
    inherited: BTreeSet<Trouble>,
    since: Moment,
    /// The checkpoint may differ from the stored one.
    is_unsaved: bool,
}

impl AuditTrail {
    pub(crate) fn set_stored(&mut self, stored: Option<(Checkpoint, String)>) {
        self.stored = stored;
        if let Some(leading) = &mut self.leading {
            leading.is_unsaved = true;
        }
    }

    /// Starts from the stored checkpoint, or if there is none, from the declarations as they are.
    pub(crate) fn lead(&mut self, clocks: Clocks) {
        if self.leading.is_none() {
            let checkpoint = self.stored.as_ref().map_or_else(|| Checkpoint::new(clocks), |(stored, _)| stored.clone());
            let inherited = checkpoint.troubles.clone();
            self.leading = Some(Leading { checkpoint, inherited, since: clocks.now, is_unsaved: true });
            self.specs_changed = true;
        }
    }

    pub(crate) fn stand_by(&mut self, now: Moment) {
        self.leading = None;
        self.waiting.retain(|(_, made)| now.since(*made) < STANDBY_MEMORY);
    }

    /// Keeps a line until this replica leads, in case the leader is killed before it has printed the same.
    pub(crate) fn keep(&mut self, line: AuditLine, now: Moment) {
        self.waiting.push((line, now));
    }

    /// Keeps the lines of a proposal that is gone, unless they have been printed.
    pub(crate) fn proposal_deleted(&mut self, proposal: &Proposal, rollouts: &Rollouts, now: Moment) {
        self.take_lines_of(proposal, rollouts).into_iter().for_each(|line| self.keep(line, now));
        self.printed.remove(&proposal.uid);
    }

    fn take_lines_of(&mut self, proposal: &Proposal, rollouts: &Rollouts) -> Vec<AuditLine> {
        let Some(change) = &proposal.status.last_change else { return Vec::new() };
        if self.printed.get(&proposal.uid) == Some(&change.previous_version) {
            return Vec::new();
        }
        self.printed.insert(proposal.uid.clone(), change.previous_version.clone());
        rollouts.audit_lines(proposal)
    }

    /// Returns the line for a trouble that has begun, with its id. `None` if an earlier leader has printed it.
    pub(crate) fn trouble_began(&mut self, line: AuditLine) -> Option<AuditLine> {
        let Some(leading) = &mut self.leading else {
            let time = line.time.clone();
            return Some(line.on_occasion(time));
        };
        let trouble = Trouble { event: line.event, daemon: line.daemon.clone()?, node: line.node.clone() };
        leading.inherited.remove(&trouble);
        if !leading.checkpoint.troubles.insert(trouble) {
            return None;
        }
        leading.is_unsaved = true;
        // The next leader would start from the stored checkpoint, so the id comes from that one.
        let checkpoint = self.stored.as_ref().map_or(&leading.checkpoint, |(stored, _)| stored);
        Some(line.on_occasion(checkpoint.troubles_ended))
    }

    /// Ends the troubles that `lasts` no longer holds for.
    pub(crate) fn end_troubles(&mut self, lasts: impl Fn(&Trouble) -> bool, now: Moment) {
        let Some(Leading { checkpoint, inherited, since, is_unsaved }) = &mut self.leading else { return };
        if now.since(*since) > TIME_TO_CONFIRM {
            inherited.clear();
        }
        let before = checkpoint.troubles.len();
        checkpoint.troubles.retain(|trouble| inherited.contains(trouble) || lasts(trouble));
        if checkpoint.troubles.len() < before {
            checkpoint.troubles_ended += 1;
            *is_unsaved = true;
        }
    }

    /// Returns the lines that a leader has yet to print, and queues the writes that put them on record. `rollouts` has
    /// the present policy only if `knows_policy`.
    pub(crate) fn reconcile(
        &mut self,
        index: &Index,
        rollouts: &Rollouts,
        knows_policy: bool,
        queue: &mut WriteQueue,
        clocks: Clocks,
    ) -> Vec<AuditLine> {
        let mut lines: Vec<_> = self.waiting.drain(..).map(|(line, _)| line).collect();
        for proposal in rollouts.proposals.values() {
            lines.extend(self.take_lines_of(proposal, rollouts));
        }
        lines.extend(self.histories.reconcile(queue));
        let Some(leading) = &mut self.leading else { return lines };
        if std::mem::take(&mut self.specs_changed) {
            lines.extend(leading.checkpoint.set_declarations(index.declarations(), clocks));
            if let Some(policy) = rollouts.policy.as_ref().ok().filter(|_| knows_policy) {
                lines.extend(leading.checkpoint.set_policy(&policy.spec, clocks));
            }
            leading.is_unsaved = true;
        }
        if std::mem::take(&mut leading.is_unsaved) {
            let key = WriteKey::Audit(AuditKey::Checkpoint);
            match &self.stored {
                Some((stored, _)) if *stored == leading.checkpoint => queue.remove(&key),
                Some((_, version)) => queue.add(key, WriteKind::Audit, Basis::ResourceVersion(version.clone())),
                None => queue.add(key, WriteKind::Audit, Basis::Unversioned),
            }
        }
        lines
    }

    /// The write for a key that has come out of the queue, if one is still needed.
    pub(crate) fn start_write(&self, key: &AuditKey) -> Option<Request> {
        match key {
            AuditKey::History(node) => self.histories.start_write(node),
            AuditKey::Checkpoint => {
                let checkpoint = &self.leading.as_ref()?.checkpoint;
                let (stored, version) = self.stored.clone().unzip();
                (stored.as_ref() != Some(checkpoint))
                    .then(|| Request::AuditCheckpoint { version, checkpoint: checkpoint.clone().into() })
            }
        }
    }
}

/// Returns the line for an edit that has taken a daemon's gate off the Nodes in `failing`. It has no id yet.
pub(crate) fn gate_lifted(daemon: &str, failing: &[String], clocks: Clocks) -> AuditLine {
    const NAMED: usize = 5;
    let named = failing[..failing.len().min(NAMED)].join(", ");
    let more = if failing.len() > NAMED { format!(" and {} more", failing.len() - NAMED) } else { String::new() };
    let message = format!(
        "its gate no longer applies to {named}{more}, where it was failing; check its gate, its selector and the Nodes' labels"
    );
    AuditLine::of_daemon(AuditEvent::GateLifted, daemon, None, &message, clocks.timestamp())
}
