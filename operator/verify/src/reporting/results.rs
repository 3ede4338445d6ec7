//! The results that go into a report. A worse verdict is published at once. A better one waits if the check has been
//! flapping.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use nodevouch_api::{CheckResult, DeclarationKey, Kind, Outcome, Reason};
use nodevouch_model::Moment;

use crate::daemon::Finding;

/// A check may get worse this many times before its recovery is delayed. An ordinary restart or two causes this many.
const FREE_FLAPS: u32 = 3;
/// The delay of a recovery starts at a second, and doubles with each further flap up to this.
const MAX_DELAY: Duration = Duration::from_secs(8);
/// If a check has not got worse for this long, its flaps are counted from the start again.
const FLAP_RESET: Duration = Duration::from_secs(60);
/// The least time between two changes that keep the verdict.
const DETAIL_GAP: Duration = Duration::from_millis(250);

/// The latest and the published finding of each declaration on one node.
#[derive(Debug, Default)]
pub struct CheckResults {
    entries: BTreeMap<DeclarationKey, Entry>,
    /// The published findings have changed since the last [`Self::advance`].
    changed: bool,
}

/// The results of one declaration.
#[derive(Debug)]
struct Entry {
    /// The digest of the spec that was checked.
    digest: String,
    published: Finding,
    published_at: Moment,
    /// When the published reason last changed.
    since: Timestamp,
    /// A newer finding that is no worse, and waits to be published.
    pending: Option<Finding>,
    /// How often the verdict has got worse lately.
    flaps: u32,
    worsened_at: Moment,
}

impl CheckResults {
    /// Takes a new finding. It is published at once if it is worse, or the first for this digest. Any other waits for
    /// [`Self::advance`].
    pub fn record(&mut self, key: DeclarationKey, digest: String, finding: Finding, now: Moment, wall: Timestamp) {
        let Some(entry) = self.entries.get_mut(&key).filter(|entry| entry.digest == digest) else {
            let entry = Entry {
                digest,
                published: finding,
                published_at: now,
                since: wall,
                pending: None,
                flaps: 0,
                worsened_at: now,
            };
            self.entries.insert(key, entry);
            self.changed = true;
            return;
        };
        if finding.outcome.verdict() < entry.published.outcome.verdict() {
            entry.flaps = if now.since(entry.worsened_at) > FLAP_RESET { 1 } else { entry.flaps.saturating_add(1) };
            entry.worsened_at = now;
            entry.publish(finding, now, wall);
            self.changed = true;
        } else {
            entry.pending = Some(finding).filter(|finding| *finding != entry.published);
        }
    }

    /// Drops the results of the declarations that are no longer wanted.
    pub fn retain(&mut self, wanted: impl Fn(&DeclarationKey) -> bool) {
        let before = self.entries.len();
        self.entries.retain(|key, _| wanted(key));
        self.changed |= self.entries.len() != before;
    }

    /// Publishes the findings that have waited long enough. Returns whether the checks have changed since the last
    /// call.
    pub fn advance(&mut self, now: Moment, wall: Timestamp) -> bool {
        for entry in self.entries.values_mut() {
            let due = entry.due().is_some_and(|due| due <= now);
            if let Some(finding) = entry.pending.take_if(|_| due) {
                entry.publish(finding, now, wall);
                self.changed = true;
            }
        }
        std::mem::take(&mut self.changed)
    }

    /// Returns when to call [`Self::advance`] next. `None` if no finding is waiting.
    pub fn deadline(&self) -> Option<Moment> {
        self.entries.values().filter_map(Entry::due).min()
    }

    /// Whether there are daemons to verify, and the reporter's own faults keep it from reading every one of them.
    pub fn is_blind(&self) -> bool {
        let mut identities = self.entries.iter().filter(|(key, _)| key.kind == Kind::DaemonIdentity).peekable();
        identities.peek().is_some() && identities.all(|(_, entry)| entry.published.outcome.reason.is_no_access())
    }

    /// Returns the latest outcome, published or not, and when the check last got worse.
    pub fn latest(&self, key: &DeclarationKey) -> Option<(&Outcome, Moment)> {
        let entry = self.entries.get(key)?;
        Some((&entry.pending.as_ref().unwrap_or(&entry.published).outcome, entry.worsened_at))
    }

    /// Returns each declaration's published reason.
    pub fn reasons(&self) -> impl Iterator<Item = (&DeclarationKey, Reason)> {
        self.entries.iter().map(|(key, entry)| (key, entry.published.outcome.reason))
    }

    /// Returns the published findings, as they go into the NodeReport.
    pub fn checks(&self) -> Vec<CheckResult> {
        let check = |(key, entry): (&DeclarationKey, &Entry)| CheckResult {
            kind: key.kind,
            name: key.name.as_str().into(),
            digest: entry.digest.as_str().into(),
            verdict: entry.published.outcome.verdict(),
            reason: entry.published.outcome.reason,
            message: entry.published.outcome.message().to_owned(),
            other_failures: entry.published.other_failures.iter().map(Into::into).collect(),
            since: nodevouch_model::whole_seconds(entry.since),
            evidence: entry.published.evidence.clone(),
            health: entry.published.health.clone(),
            conformance: entry.published.conformance.clone(),
            unit: entry.published.unit.clone(),
            instances: entry.published.instances.clone(),
            applied: entry.published.applied.clone(),
            detached_run: None,
        };
        self.entries.iter().map(check).collect()
    }
}

impl Entry {
    fn publish(&mut self, finding: Finding, now: Moment, wall: Timestamp) {
        if finding.outcome.reason != self.published.outcome.reason {
            self.since = wall;
        }
        self.published = finding;
        self.published_at = now;
        self.pending = None;
    }

    /// Returns when the pending finding may be published. `None` if there is none.
    fn due(&self) -> Option<Moment> {
        if self.pending.as_ref()?.outcome.verdict() == self.published.outcome.verdict() {
            return Some(self.published_at + DETAIL_GAP);
        }
        let delay = match self.flaps.checked_sub(FREE_FLAPS + 1) {
            Some(excess) => Duration::from_secs(2u64.saturating_pow(excess)).min(MAX_DELAY),
            None => Duration::ZERO,
        };
        Some(self.worsened_at + delay)
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_model::testing::{at, wall};

    use super::*;

    fn record(results: &mut CheckResults, digest: &str, reason: Reason, now: f64) -> bool {
        let key = DeclarationKey::new(Kind::DaemonIdentity, "d");
        results.record(key, digest.into(), Outcome::from(reason).into(), at(now), wall(now as i64));
        results.advance(at(now), wall(now as i64))
    }

    #[test]
    fn the_same_finding_again_changes_nothing() {
        let mut results = CheckResults::default();
        assert!(record(&mut results, "a", Reason::Running, 0.0));
        let checks = results.checks();
        assert!(!record(&mut results, "a", Reason::Running, 100.0));
        assert_eq!((results.checks(), results.deadline()), (checks, None));
    }

    #[test]
    fn flapping_delays_a_better_verdict_and_never_a_worse_one() {
        let mut results = CheckResults::default();
        let mut writes = 0;
        for tick in 0..1200 {
            let reason = if tick % 2 == 0 { Reason::Running } else { Reason::UnitInactive };
            writes += u32::from(record(&mut results, "a", reason, f64::from(tick) / 10.0));
            assert!(reason == Reason::Running || results.checks()[0].reason == reason);
        }
        assert!(writes < 45, "{writes} writes for 1200 changes");
        record(&mut results, "a", Reason::Running, 120.0);
        let due = results.deadline().unwrap();
        assert!(due <= at(128.0) && results.advance(due, wall(128)));
        assert_eq!(results.checks()[0].reason, Reason::Running);
    }

    #[test]
    fn a_reporter_is_blind_only_when_its_own_faults_hide_every_daemon() {
        let mut results = CheckResults::default();
        assert!(!results.is_blind());
        record(&mut results, "a", Reason::InitUnavailable, 0.0);
        assert!(results.is_blind());
        let failed = Outcome::from(Reason::UnitFailed).into();
        results.record(DeclarationKey::new(Kind::DaemonIdentity, "e"), "b".into(), failed, at(0.0), wall(0));
        assert!(!results.is_blind());
    }

    #[test]
    fn an_edited_declaration_is_answered_at_once() {
        let mut results = CheckResults::default();
        record(&mut results, "a", Reason::WrongUser, 0.0);
        assert!(record(&mut results, "b", Reason::WrongGroup, 0.0));
        assert_eq!((&*results.checks()[0].digest, results.checks()[0].reason), ("b", Reason::WrongGroup));
    }
}
