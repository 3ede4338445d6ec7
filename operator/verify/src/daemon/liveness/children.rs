//! Follows the children that a daemon must keep running.

use std::time::Duration;

use nodevouch_api::{Child, Outcome, Reason};
use nodevouch_model::{
    Moment,
    facts::{ChildFacts, DaemonFacts},
};

use crate::daemon::{
    crashes::Crashes,
    describe::{display_name, where_to_look},
    timing::{SETTLE, STARTUP},
};

/// The declared children, or the default ones that have been seen, during one run of their daemon.
#[derive(Clone, Debug, Default)]
pub(in crate::daemon) struct Children(Vec<ChildState>);

#[derive(Clone, Debug)]
struct ChildState {
    child: Child,
    is_up: bool,
    has_been_up: bool,
    crashes: Crashes,
}

impl Children {
    /// `found` is empty if the daemon is idle, and so needs no children. `required` are those that have been seen in this run.
    pub(super) fn observe(&mut self, found: &[ChildFacts], required: &[Child], now: Moment) {
        let state = |ChildFacts { child, is_default, process }: &ChildFacts| {
            let last = self.0.iter().find(|last| last.child == *child);
            let up_since = process.as_ref().map(|process| process.started).filter(|started| now >= *started + SETTLE);
            let mut crashes = last.map(|last| last.crashes.clone()).unwrap_or_default();
            crashes.observe_child(up_since, now);
            let is_up = up_since.is_some();
            let has_been_up = is_up || last.is_some_and(|last| last.has_been_up);
            (has_been_up || !is_default || required.contains(child)).then(|| ChildState {
                child: child.clone(),
                is_up,
                has_been_up,
                crashes,
            })
        };
        self.0 = found.iter().filter_map(state).collect();
    }

    pub(super) fn all(&self) -> Vec<Child> {
        self.0.iter().map(|state| state.child.clone()).collect()
    }

    pub(in crate::daemon) fn check(&self, daemon: &DaemonFacts) -> Result<(), Outcome> {
        let is_starting = daemon.processes.first().is_some_and(|main| daemon.at < main.started + STARTUP);
        let outcome = |state: &ChildState| {
            let name = display_name(daemon);
            let path = &state.child.executable;
            let problem = if state.crashes.is_looping(daemon.at) {
                "keeps dying"
            } else if state.is_up {
                return None;
            } else if is_starting && !state.has_been_up {
                return Some(Outcome::new(Reason::Starting, format!("{name} has yet to start {path}")));
            } else {
                "is not running"
            };
            Some(Outcome::new(Reason::ChildMissing, format!("{path} {problem} in {name}; {}", where_to_look(daemon))))
        };
        self.0.iter().filter_map(outcome).min_by_key(Outcome::verdict).map_or(Ok(()), Err)
    }

    /// Whether every child has been up during this run.
    pub(in crate::daemon) fn have_worked(&self) -> bool {
        self.0.iter().all(|state| state.has_been_up)
    }

    /// Nothing announces that a child has started, so one that is missing is looked for each second.
    pub(super) fn due(&self, now: Moment) -> Option<Moment> {
        let due = |state: &ChildState| {
            if state.is_up { state.crashes.loop_ends_at(now) } else { Some(now + Duration::from_secs(1)) }
        };
        self.0.iter().filter_map(due).min()
    }
}
