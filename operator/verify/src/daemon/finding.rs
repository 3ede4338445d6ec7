//! The result of one declaration on one node.

use std::sync::Arc;

use nodevouch_api::{
    ConformanceEvidence, HealthEvidence, InstanceResult, OnlyIf, Outcome, ProcessEvidence, UnitEvidence,
};
use nodevouch_model::Moment;

/// A check's outcome, with the evidence that goes into the NodeReport beside it.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub outcome: Outcome,
    pub evidence: Option<Arc<ProcessEvidence>>,
    pub health: Option<Arc<HealthEvidence>>,
    pub conformance: Option<Box<ConformanceEvidence>>,
    pub unit: Option<Box<UnitEvidence>>,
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
