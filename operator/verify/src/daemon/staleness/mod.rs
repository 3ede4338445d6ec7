//! Compares the files on disk with those that a daemon has loaded.
//!
//! 1. `debounce` waits out a file that is in the middle of being written.
//! 2. `baseline` remembers the content that the daemon has loaded, and finds the differences.
//! 3. The [`Comparison`] is what the checks judge, and `evidence` turns it into what the report says.

mod baseline;
mod comparison;
mod debounce;
mod evidence;

use std::sync::Arc;

use nodevouch_api::FileRole;
use nodevouch_model::facts::{ContentFacts, DaemonFacts};

pub(super) use self::comparison::{ComparedSet, Difference};
use self::debounce::Debounce;
pub use self::{baseline::Baseline, comparison::Comparison};

/// What one daemon has loaded, and the latest content of its files that has stayed put.
#[derive(Clone, Debug, Default)]
pub struct LoadedFiles {
    /// The part that must outlast the reporter.
    pub baseline: Arc<Baseline>,
    debounce: Debounce,
}

impl LoadedFiles {
    /// Takes in one read of the daemon's files.
    pub fn compare(&mut self, daemon: &DaemonFacts, facts: ContentFacts) -> Comparison {
        let baseline = self.baseline.updated(daemon, &facts);
        if baseline != *self.baseline {
            self.baseline = baseline.into();
        }
        let unit_files = facts.sets.iter().find(|set| set.role == FileRole::Unit);
        let needs_daemon_reload =
            !facts.unit_is_loaded && unit_files.is_some_and(|set| !self.baseline.is_loaded_by_init(set));
        let sets = self.debounce.settle(facts.sets, daemon.at);
        let mut comparison = Comparison {
            sets: sets.into_iter().map(|set| self.baseline.compare(set)).collect(),
            code: facts.code,
            needs_daemon_reload,
            unit_has_just_changed: self.debounce.holds_back(FileRole::Unit),
            settles_at: self.debounce.settles_at(),
        };
        comparison.leave_out_running_executable();
        comparison
    }
}
