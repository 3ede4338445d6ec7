//! What the reporter remembers of a daemon between two looks.

use nodevouch_evidence::Digest;
use nodevouch_model::facts::{DaemonFacts, FileId, ProcessId};

use super::{crashes::Crashes, presence::Presence};

/// What must be remembered of a daemon from one look to the next.
#[derive(Debug, Default)]
pub struct History {
    pub(super) crashes: Crashes,
    /// The process that its PID file was seen to be current for. A later step of the wall clock cannot undo that.
    pub(super) named_by_pid_file: Option<ProcessId>,
    /// The first that was seen running. Any other is a restart.
    pub(super) first_process: Option<ProcessId>,
    pub(super) last_process: Option<ProcessId>,
    /// The digest of its unit's files, as a receipt reads them. Nothing, if they were not the loaded ones.
    pub(super) unit_files: FirstSeen<ProcessId, Option<Digest>>,
    /// The same, as its conformance reads them.
    pub(super) conformed: FirstSeen<ProcessId, Option<Digest>>,
    /// The executable that was running when a receipt of this digest was first read.
    pub(super) receipted: FirstSeen<String, FileId>,
}

/// What something was when its subject was first looked at. That shows changes which leave no date on any file.
#[derive(Debug)]
pub(super) struct FirstSeen<S, T>(Option<(S, T)>);

impl<S, T> Default for FirstSeen<S, T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<S: PartialEq, T> FirstSeen<S, T> {
    pub(super) fn get(&mut self, subject: S, now: T) -> &T {
        self.0.take_if(|(known, _)| *known != subject);
        &self.0.get_or_insert((subject, now)).1
    }
}

impl History {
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
