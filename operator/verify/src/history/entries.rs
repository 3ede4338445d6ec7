//! The list of a history's entries, and its bounds.

use nodevouch_api::{HistoryEntry, HistoryEvent, TransitionEntry};
use nodevouch_model::Clocks;
use serde::{Deserialize, Serialize};

/// The entries that share one limit, so that a flood of one kind does not push out the others.
#[derive(Clone, Copy, PartialEq)]
enum Group {
    Verdicts,
    Processes,
    Transitions,
    Boots,
    LogReads,
}

impl Group {
    fn of(entry: &HistoryEntry) -> Self {
        use HistoryEvent::*;
        match entry.event {
            Failed | Stale | Recovered | Tainted | Untainted => Self::Verdicts,
            ProcessChanged | OverrideInferred => Self::Processes,
            Transition => Self::Transitions,
            Booted => Self::Boots,
            LogsRead => Self::LogReads,
        }
    }

    /// The limits add up to [`nodevouch_api::MAX_HISTORY_ENTRIES`].
    fn limit(self) -> usize {
        match self {
            Self::Verdicts | Self::Transitions => 64,
            Self::Processes => 32,
            Self::Boots => 8,
            Self::LogReads => 24,
        }
    }
}

/// The entries, in the order of their serials.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Entries(Vec<HistoryEntry>);

impl Entries {
    pub(super) fn all(&self) -> &[HistoryEntry] {
        &self.0
    }

    /// Gives the entry its serial, and adds it. If its group is then over its limit, the daemon with the most entries
    /// in that group loses its oldest, so that one daemon that flaps does not erase the history of the others.
    pub(super) fn push(&mut self, entry: HistoryEntry, clocks: Clocks) {
        // Serials follow the clock, so that they go on rising even if the history is lost.
        let serial = self.0.last().map_or(0, |last| last.serial + 1).max(clocks.wall);
        let group = Group::of(&entry);
        self.0.push(HistoryEntry { serial, ..entry });
        let in_group = || self.0.iter().filter(|entry| Group::of(entry) == group);
        if in_group().count() <= group.limit() {
            return;
        }
        let crowd = |entry: &&HistoryEntry| in_group().filter(|other| other.daemon == entry.daemon).count();
        let dropped = in_group().rev().max_by_key(crowd).map(|oldest| oldest.serial);
        self.0.retain(|entry| Some(entry.serial) != dropped);
    }

    /// The daemon's last failure or recovery.
    pub(super) fn last_verdict_of(&mut self, daemon: &str) -> Option<&mut HistoryEntry> {
        self.0.iter_mut().rfind(|entry| Group::of(entry) == Group::Verdicts && entry.daemon.as_deref() == Some(daemon))
    }

    pub(super) fn transitions(&mut self) -> impl Iterator<Item = &mut TransitionEntry> {
        self.0.iter_mut().filter_map(|entry| entry.transition.as_deref_mut())
    }
}
