//! The result of one declaration on one node.

use std::{mem, sync::Arc};

use nodevouch_api::{
    ConformanceEvidence, HealthEvidence, InstanceResult, MAX_OTHER_FAILURES, OnlyIf, Outcome, ProcessEvidence,
    UnitEvidence, Verdict,
};
use nodevouch_model::Moment;

/// A check's outcome, with the evidence that goes into the NodeReport beside it.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// The gravest outcome of any check.
    pub outcome: Outcome,
    /// The outcomes of the other checks that have not passed, the gravest first.
    pub other_failures: Vec<Outcome>,
    pub evidence: Option<Arc<ProcessEvidence>>,
    pub health: Option<Arc<HealthEvidence>>,
    pub conformance: Option<Box<ConformanceEvidence>>,
    pub unit: Option<Arc<UnitEvidence>>,
    pub instances: Vec<InstanceResult>,
    /// The identity's `onlyIf`, once that has held.
    pub applied: Option<Box<OnlyIf>>,
    /// For a binding that has fallen silent, when its last statement was observed. This is not published.
    pub last_heard: Option<Moment>,
}

impl From<Outcome> for Finding {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            other_failures: Vec::new(),
            evidence: None,
            health: None,
            conformance: None,
            unit: None,
            instances: Vec::new(),
            applied: None,
            last_heard: None,
        }
    }
}

impl Finding {
    /// Adds the outcomes of more checks that have not passed. The gravest becomes the finding's own, and of equally
    /// grave ones the first. Each reason is kept once.
    pub fn with_failures(mut self, failures: impl IntoIterator<Item = Outcome>) -> Self {
        for failure in failures {
            if self.outcomes().any(|known| known.reason == failure.reason) {
                continue;
            }
            let is_graver = failure.reason.gravity() < self.outcome.reason.gravity();
            let lesser = if is_graver { mem::replace(&mut self.outcome, failure) } else { failure };
            if lesser.verdict() != Verdict::Verified {
                let position = if is_graver { 0 } else { self.other_failures.len() };
                self.other_failures.insert(position, lesser);
            }
        }
        self.other_failures.sort_by_key(|failure| failure.reason.gravity());
        self.other_failures.truncate(MAX_OTHER_FAILURES);
        self
    }

    /// The finding's own outcome, followed by its other failures.
    pub fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        [&self.outcome].into_iter().chain(&self.other_failures)
    }

    /// For the finding of an identity's own checks: whether the daemon has a process that has settled, whichever
    /// account that runs as.
    pub fn has_live_process(&self) -> bool {
        self.evidence.is_some()
    }

    /// For the finding of an identity's own checks: whether the daemon is up, so that its other checks can be made.
    pub fn is_up(&self) -> bool {
        self.outcome.verdict() == Verdict::Verified || self.has_live_process()
    }
}
