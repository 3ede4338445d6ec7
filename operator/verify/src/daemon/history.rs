//! What the reporter remembers of a daemon from one verification to the next.

use nodevouch_model::{
    Moment,
    facts::{DaemonFacts, FileId, ProcessId},
};

use super::{
    crashes::Crashes,
    liveness::{Liveness, RequiredDefaults},
    presence::Presence,
    timing::SETTLE,
};

/// One daemon's past, as far as its checks need it. Apart from [`Self::required_defaults`], it is kept in memory only.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub(super) crashes: Crashes,
    pub(super) liveness: Liveness,
    /// The process for which the PID file was found to be current. A later step of the wall clock cannot undo that.
    pub(super) named_by_pid_file: Option<ProcessId>,
    /// The first main process that was seen running. Any other is a restart.
    pub(super) first_process: Option<ProcessId>,
    /// The latest main process that was seen.
    pub(super) last_process: Option<ProcessId>,
    /// The main process that the init system was last seen setting up.
    pub(super) being_set_up: Option<ProcessId>,
    /// When that process was first seen to have executed its command. Before version 256, systemd does not record that.
    pub(super) seen_executed: Option<Moment>,
    /// The executable that was running when the receipt with this digest was first read.
    pub(super) receipt_executable: FirstSeen<String, FileId>,
}

/// The value that something had when its key was first seen, such as the executable for a receipt. Comparing with it
/// shows changes that leave no date on any file. Only the latest key is remembered.
#[derive(Clone, Debug)]
pub(super) struct FirstSeen<K, T>(Option<(K, T)>);

impl<K, T> Default for FirstSeen<K, T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: PartialEq, T> FirstSeen<K, T> {
    /// Returns the first value that was seen for `key`. For a new key, stores `current` and returns that.
    pub(super) fn get_or_insert(&mut self, key: K, current: T) -> &T {
        self.0.take_if(|(known, _)| *known != key);
        let (_, first) = self.0.get_or_insert((key, current));
        first
    }
}

impl History {
    /// The part that must outlast the reporter.
    pub fn required_defaults(&mut self) -> &mut RequiredDefaults {
        &mut self.liveness.required
    }

    /// Records whether the init system is setting up the main process, or has just finished doing so.
    pub(super) fn observe_set_up(&mut self, facts: &DaemonFacts) {
        let main = facts.processes.first().map(|main| main.id);
        let service = facts.supervisor.unit().and_then(|unit| unit.service.as_ref());
        // Only a slow set-up counts. A quick one is over within the time that every process gets to settle.
        let is_slow = facts.processes.first().is_some_and(|main| facts.at >= main.started + SETTLE);
        if is_slow && service.is_some_and(|service| service.is_being_set_up) {
            self.being_set_up = main;
        } else if self.being_set_up.take().is_some_and(|process| Some(process) == main) {
            self.seen_executed = Some(facts.at);
        }
    }

    /// Records the daemon's main process, and any death.
    pub(super) fn observe(&mut self, facts: &DaemonFacts, presence: &Presence) {
        if let Some(main) = facts.processes.first() {
            self.last_process = Some(main.id);
            if matches!(presence, Presence::Live) {
                self.first_process.get_or_insert(main.id);
            }
        }
        self.crashes.observe(facts, presence);
    }
}
