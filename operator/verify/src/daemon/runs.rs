//! Notices when a run of a daemon ends. What is said of the daemon's health holds only for a later run.

use nodevouch_api::{Reason, Verdict};
use nodevouch_model::{
    Moment,
    facts::{DaemonFacts, ProcessId},
};

/// The earliest time at which a health statement counts: the start of the daemon's present run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatementCutoff {
    Since(Moment),
    /// A run has ended, and the next has not begun.
    NotYet,
}

impl Default for StatementCutoff {
    fn default() -> Self {
        Self::Since(Moment::default())
    }
}

impl StatementCutoff {
    /// Whether a statement that was observed at this moment counts.
    pub fn includes(self, observed: Moment) -> bool {
        match self {
            Self::Since(since) => since <= observed,
            Self::NotYet => false,
        }
    }

    /// Returns the later of two cutoffs, as for two instances of a template.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Since(one), Self::Since(other)) => Self::Since(one.max(other)),
            (Self::NotYet, _) | (_, Self::NotYet) => Self::NotYet,
        }
    }
}

/// Follows one daemon's runs.
#[derive(Clone, Debug, Default)]
pub struct Runs {
    /// When the last run was seen to have ended or, if a process has started since, when that did.
    boundary: Moment,
    has_ended: bool,
    /// The main process at the last read.
    process: Option<ProcessId>,
    was_verified: bool,
}

impl Runs {
    /// Takes in one read of the daemon. `reason` says whether the daemon is up.
    ///
    /// A job that finishes and leaves the daemon verified, as under a timer or a socket, has not ended its run.
    pub fn observe(&mut self, facts: &DaemonFacts, reason: Reason) {
        let is_verified = reason.verdict() == Verdict::Verified;
        let main = facts.processes.first();
        let has_lost_its_process = self.process.is_some() && !is_verified;
        let has_failed_unseen = self.was_verified && reason.is_down_or_unhealthy();
        match main {
            // The new process may have sent a statement before it was seen.
            Some(main) if self.has_ended || self.process.is_some_and(|before| before != main.id) => {
                self.boundary = main.started;
                self.has_ended = false;
            }
            None if has_lost_its_process || has_failed_unseen => {
                self.boundary = facts.at;
                self.has_ended = true;
            }
            Some(_) | None => self.has_ended &= !is_verified,
        }
        self.process = main.map(|main| main.id);
        self.was_verified = is_verified;
    }

    pub fn statement_cutoff(&self) -> StatementCutoff {
        if self.has_ended { StatementCutoff::NotYet } else { StatementCutoff::Since(self.boundary) }
    }
}
