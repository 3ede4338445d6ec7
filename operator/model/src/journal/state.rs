//! The journal's events, and the state that they add up to.

use std::collections::VecDeque;

use nodevouch_api::{Cause, DaemonRun, MAX_HISTORY, Step, TransitionRecord};
use serde::{Deserialize, Serialize};

use super::{
    in_flight::{InFlight, Undo},
    overrides::NodeOverrides,
};
use crate::Moment;

/// How many manifests a node remembers having carried out.
const MAX_MANIFESTS: usize = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum JournalEvent {
    Checkpoint(Box<JournalState>),
    /// It is on disk before anything is done.
    Began(Box<InFlight>),
    /// Init has finished the job.
    Acted(Moment),
    /// The first run that came of it.
    Seen(DaemonRun),
    /// A change has failed. From here on, `Acted` and `Seen` are about its undo.
    Undoing(Box<Cause>, Moment),
    /// The drop-in from before is back, and loaded.
    Restored(Moment),
    Ended(Box<TransitionRecord>),
}

/// What the events add up to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JournalState {
    pub open: Option<InFlight>,
    pub history: VecDeque<TransitionRecord>,
    manifests: VecDeque<String>,
    /// Without the transition that is open.
    pub settled: NodeOverrides,
}

impl JournalState {
    pub fn has_carried_out(&self, manifest: &str) -> bool {
        self.manifests.iter().any(|known| known == manifest)
    }

    /// With the transition that is open, so that an override counts before it takes effect.
    pub fn standing(&self) -> NodeOverrides {
        let mut standing = self.settled.clone();
        self.open.iter().for_each(|open| standing.take_in(open, None));
        standing
    }

    pub(super) fn apply(&mut self, event: JournalEvent) {
        match (event, &mut self.open) {
            (JournalEvent::Checkpoint(memory), _) => *self = *memory,
            (JournalEvent::Began(open), _) => self.open = Some(*open),
            (JournalEvent::Acted(at), Some(open)) => open.acted = Some(at),
            (JournalEvent::Seen(run), Some(open)) => open.first = Some(run),
            (JournalEvent::Undoing(cause, at), Some(open)) => {
                open.before = open.first.take().unwrap_or(std::mem::take(&mut open.before));
                (open.began, open.restarts_before, open.acted) = (at, 0, None);
                open.undo = Some(Undo { cause: *cause, restored: false });
            }
            (JournalEvent::Restored(at), Some(open)) => {
                open.began = at;
                open.undo.iter_mut().for_each(|undo| undo.restored = true);
            }
            (JournalEvent::Ended(record), open) => {
                if let Some(open) = open.take().filter(|_| record.step != Step::Refused) {
                    self.settled.take_in(&open, Some(&record));
                    push(&mut self.manifests, open.intent.manifest, MAX_MANIFESTS);
                    push(&mut self.history, *record, MAX_HISTORY);
                }
            }
            (_, None) => {}
        }
    }
}

fn push<T>(list: &mut VecDeque<T>, item: T, most: usize) {
    list.drain(..(list.len() + 1).saturating_sub(most));
    list.push_back(item);
}
