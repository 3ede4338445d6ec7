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

/// One entry of the journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum JournalEvent {
    /// The state that the removed older lines added up to.
    Checkpoint(Box<JournalState>),
    /// A transition has begun. This event is on disk before anything is done to the host.
    Began(Box<InFlight>),
    /// The init system has finished the job.
    Acted(Moment),
    /// The first run of the daemon after the action has been seen.
    Seen(DaemonRun),
    /// A change has failed. From here on, `Acted` and `Seen` are about its undo.
    Undoing(Box<Cause>, Moment),
    /// The previous drop-in is back, and loaded.
    Restored(Moment),
    /// The transition has ended, with this outcome.
    Ended(Box<TransitionRecord>),
    /// The operator's own checks have failed a transition that had ended as a success.
    Overruled(Box<Overruled>),
}

/// The correction of a success.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overruled {
    /// The record that replaces the one with the same id.
    pub record: TransitionRecord,
    pub unit: String,
    /// The generation that the transition put into effect, if it was a change. It no longer counts as proven.
    pub generation: Option<u32>,
}

/// The state that the journal's events add up to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JournalState {
    /// The transition that has begun and not ended.
    #[serde(rename = "open")]
    pub in_flight: Option<InFlight>,
    /// The most recent transitions that ended and were not refused, oldest first.
    pub history: VecDeque<TransitionRecord>,
    /// The manifest digests of the transitions that were carried out, oldest first.
    manifests: VecDeque<String>,
    /// The overrides and generations that ended transitions have left. The one in flight is not included.
    pub settled: NodeOverrides,
}

impl JournalState {
    /// Whether this node has already carried out a proposal with this manifest digest.
    pub fn has_carried_out(&self, manifest: &str) -> bool {
        self.manifests.iter().any(|known| known == manifest)
    }

    /// How many proposals the node remembers having carried out.
    pub(super) fn carried_out(&self) -> usize {
        self.manifests.len()
    }

    /// Returns the overrides and generations, including those of the transition in flight. An override therefore
    /// counts before its stop takes effect.
    pub fn overrides(&self) -> NodeOverrides {
        let mut overrides = self.settled.clone();
        if let Some(transition) = &self.in_flight {
            overrides.apply(transition, None);
        }
        overrides
    }

    /// Updates the state with one event. An event about a transition is ignored if none is in flight.
    pub(super) fn apply(&mut self, event: JournalEvent) {
        match (event, &mut self.in_flight) {
            (JournalEvent::Checkpoint(state), _) => *self = *state,
            (JournalEvent::Began(transition), _) => self.in_flight = Some(*transition),
            (JournalEvent::Acted(at), Some(transition)) => transition.acted = Some(at),
            (JournalEvent::Seen(run), Some(transition)) => transition.first_run = Some(run),
            (JournalEvent::Undoing(cause, at), Some(transition)) => {
                if let Some(run) = transition.first_run.take() {
                    transition.before = run;
                }
                transition.began = at;
                transition.restarts_before = 0;
                transition.acted = None;
                transition.undo = Some(Undo { cause: *cause, restored: false });
            }
            (JournalEvent::Restored(at), Some(transition)) => {
                transition.began = at;
                if let Some(undo) = &mut transition.undo {
                    undo.restored = true;
                }
            }
            (JournalEvent::Ended(record), _) => self.end(*record),
            (JournalEvent::Overruled(overruled), _) => self.overrule(*overruled),
            (_, None) => {}
        }
    }

    fn overrule(&mut self, overruled: Overruled) {
        if let Some(generation) = overruled.generation {
            self.settled.mark_unproven(&overruled.unit, generation);
        }
        if let Some(past) = self.history.iter_mut().find(|past| past.id == overruled.record.id) {
            *past = overruled.record;
        }
    }

    /// Ends the transition in flight. A refused transition did nothing, so it leaves no trace.
    fn end(&mut self, record: TransitionRecord) {
        let Some(transition) = self.in_flight.take() else { return };
        if record.step == Step::Refused {
            return;
        }
        self.settled.apply(&transition, Some(&record));
        push_bounded(&mut self.manifests, transition.intent.manifest, MAX_MANIFESTS);
        push_bounded(&mut self.history, record, MAX_HISTORY);
    }
}

/// Appends `item`, and drops the oldest items so that at most `max` are left.
fn push_bounded<T>(list: &mut VecDeque<T>, item: T, max: usize) {
    list.drain(..(list.len() + 1).saturating_sub(max));
    list.push_back(item);
}
