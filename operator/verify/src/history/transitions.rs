//! Follows the executor's transitions: records each with the digests before and after, and says what they explain.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use nodevouch_api::{
    CheckResult, HistoryEntry, Intent, RunningDigests, Step, TransitionEntry, TransitionRecord, UnitState,
};
use nodevouch_evidence::Digest;
use nodevouch_model::{Clocks, Moment, whole_seconds};
use serde::{Deserialize, Serialize};

use super::{entries::Entries, observation::Observation};

/// For how long after its end a transition still explains its units' changes, because those may be read a little later.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Transitions {
    /// The transitions that are in flight, or have only just ended.
    recent: Vec<Begun>,
    /// The ids of the executor's records that have had an entry. That entry may have been dropped since.
    recorded: Vec<String>,
}

/// A transition that has been seen in flight.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Begun {
    id: String,
    intent: Intent,
    began: Time,
    before: Option<RunningDigests>,
    /// When it stops explaining changes. `None` until it has ended.
    #[serde(skip)]
    explains_until: Option<Moment>,
}

impl Transitions {
    /// Whether a transition accounts for a stop or a restart of `unit` now.
    pub(super) fn explains(&self, unit: &str) -> bool {
        self.recent.iter().any(|begun| begun.intent.reaches(unit))
    }

    pub(super) fn deadline(&self) -> Option<Moment> {
        self.recent.iter().filter_map(|begun| begun.explains_until).min()
    }

    /// Notes the transition in flight, and adds an entry for each that has ended.
    pub(super) fn observe(
        &mut self,
        seen: &Observation,
        by_daemon: &BTreeMap<String, Vec<&CheckResult>>,
        entries: &mut Entries,
        clocks: Clocks,
    ) {
        let checks_of = |daemon: &str| by_daemon.get(daemon).map_or(&[][..], Vec::as_slice);
        if let Some(in_flight) = seen.in_flight.filter(|new| self.recent.iter().all(|begun| begun.id != new.id)) {
            self.recent.push(Begun {
                id: in_flight.id.clone(),
                intent: in_flight.intent.clone(),
                began: whole_seconds(clocks.timestamp()),
                // A reporter that has only just started may first see the daemon after the action.
                before: digests(checks_of(&in_flight.intent.daemon)).filter(|_| in_flight.acted.is_none()),
                explains_until: None,
            });
        }
        for record in seen.ended {
            if !self.recorded.contains(&record.id) {
                entries.push(self.entry(record), clocks);
            }
        }
        // An executor whose journal cannot be read for a moment still has the same records afterwards.
        if !seen.ended.is_empty() {
            self.recorded = seen.ended.iter().map(|record| record.id.clone()).collect();
        }
        for entry in entries.transitions() {
            // The operator's own checks can turn a success into a failure.
            if let Some(record) = seen.ended.iter().find(|record| record.id == entry.record.id) {
                entry.record.clone_from(record);
            }
            if self.recent.iter().any(|begun| begun.id == entry.record.id) {
                entry.after = digests(checks_of(&entry.record.daemon));
            }
        }
        self.recent.retain_mut(|begun| {
            if seen.in_flight.is_some_and(|in_flight| in_flight.id == begun.id) {
                return true;
            }
            let mut units = checks_of(&begun.intent.daemon).iter().filter_map(|check| check.unit.as_deref());
            // The init system may still be at a job that has outlasted the transition's timeout.
            if units.any(|unit| unit.has_job && unit.state == UnitState::Changing) {
                begun.explains_until = None;
                return true;
            }
            let checks_current_at = seen.checks_current_at.unwrap_or_default().max(clocks.now);
            // A proven run has already been read, so whatever changes after this observation is new.
            let is_proven = seen
                .ended
                .iter()
                .any(|record| record.id == begun.id && record.step == Step::Succeeded && record.run.is_some());
            let is_first = begun.explains_until.is_none();
            let until =
                *begun.explains_until.get_or_insert(if is_proven { clocks.now } else { checks_current_at + GRACE });
            is_first || clocks.now < until
        });
    }

    fn entry(&self, record: &TransitionRecord) -> HistoryEntry {
        let begun = self.recent.iter().find(|begun| begun.id == record.id);
        let began = begun.map(|begun| begun.began.clone());
        let before = begun.and_then(|begun| begun.before.clone());
        TransitionEntry { record: record.clone(), began, before, after: None }.into()
    }
}

/// Returns what a daemon's checks show it to run. `None` if they show neither digest.
fn digests(checks: &[&CheckResult]) -> Option<RunningDigests> {
    let loaded = checks.iter().find_map(|check| check.unit.as_ref()?.loaded.as_ref());
    let digests = RunningDigests {
        executable: checks.iter().find_map(|check| check.evidence.as_ref()?.executable_sha256.clone()),
        loaded: loaded.map(|all| format!("{:.12}", Digest::of(serde_json::json!(all).to_string().as_bytes()).to_hex())),
    };
    Some(digests).filter(|digests| *digests != RunningDigests::default())
}
