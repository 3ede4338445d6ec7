//! The checks of a report. A worse verdict goes in at once. A better one waits if the check has been flapping.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use nodevouch_api::{CheckResult, DeclarationKey, Kind, Outcome};
use nodevouch_model::Moment;

use crate::daemon::Finding;

/// An ordinary restart or two worsens a check this often, and is not held back.
const FREE_STRIKES: u32 = 3;
const LONGEST_HOLD: Duration = Duration::from_secs(8);
/// A check that has not worsened for this long starts afresh.
const CALM: Duration = Duration::from_secs(60);
/// The least time between two changes that keep the verdict.
const DETAIL_GAP: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub struct CheckResults {
    entries: BTreeMap<DeclarationKey, Entry>,
    changed: bool,
}

#[derive(Debug)]
struct Entry {
    digest: String,
    published: Finding,
    published_at: Moment,
    since: Timestamp,
    held: Option<Finding>,
    strikes: u32,
    worsened_at: Moment,
}

impl CheckResults {
    pub fn record(&mut self, key: DeclarationKey, digest: String, finding: Finding, now: Moment, wall: Timestamp) {
        let Some(entry) = self.entries.get_mut(&key).filter(|entry| entry.digest == digest) else {
            let entry = Entry {
                digest,
                published: finding,
                published_at: now,
                since: wall,
                held: None,
                strikes: 0,
                worsened_at: now,
            };
            self.entries.insert(key, entry);
            self.changed = true;
            return;
        };
        if finding.outcome.verdict() < entry.published.outcome.verdict() {
            entry.strikes = if now.since(entry.worsened_at) > CALM { 1 } else { entry.strikes.saturating_add(1) };
            entry.worsened_at = now;
            entry.publish(finding, now, wall);
            self.changed = true;
        } else {
            entry.held = Some(finding).filter(|finding| *finding != entry.published);
        }
    }

    pub fn retain(&mut self, wanted: impl Fn(&DeclarationKey) -> bool) {
        let before = self.entries.len();
        self.entries.retain(|key, _| wanted(key));
        self.changed |= self.entries.len() != before;
    }

    /// Publishes what has waited long enough, and says whether the checks differ from those at the last call.
    pub fn advance(&mut self, now: Moment, wall: Timestamp) -> bool {
        for entry in self.entries.values_mut() {
            let due = entry.due().is_some_and(|due| due <= now);
            if let Some(finding) = entry.held.take_if(|_| due) {
                entry.publish(finding, now, wall);
                self.changed = true;
            }
        }
        std::mem::take(&mut self.changed)
    }

    pub fn deadline(&self) -> Option<Moment> {
        self.entries.values().filter_map(Entry::due).min()
    }

    /// There are daemons to verify, and the reporter's own faults keep it from every one.
    pub fn is_blind(&self) -> bool {
        let identities = self.entries.iter().filter(|(key, _)| key.kind == Kind::DaemonIdentity);
        let faults = identities.map(|(_, entry)| entry.published.outcome.reason.is_no_access());
        faults.min() == Some(true)
    }

    /// The latest outcome, published or not, and when the check last got worse.
    pub fn latest(&self, key: &DeclarationKey) -> Option<(&Outcome, Moment)> {
        let entry = self.entries.get(key)?;
        Some((&entry.held.as_ref().unwrap_or(&entry.published).outcome, entry.worsened_at))
    }

    pub fn checks(&self) -> Vec<CheckResult> {
        let check = |(key, entry): (&DeclarationKey, &Entry)| CheckResult {
            kind: key.kind,
            name: key.name.as_str().into(),
            digest: entry.digest.as_str().into(),
            verdict: entry.published.outcome.verdict(),
            reason: entry.published.outcome.reason,
            message: entry.published.outcome.message().to_owned(),
            since: nodevouch_model::whole_seconds(entry.since),
            evidence: entry.published.evidence.clone(),
            health: entry.published.health.clone(),
            conformance: entry.published.conformance.clone(),
            unit: entry.published.unit.clone(),
        };
        self.entries.iter().map(check).collect()
    }
}

impl Entry {
    fn publish(&mut self, finding: Finding, now: Moment, wall: Timestamp) {
        if finding.outcome.reason != self.published.outcome.reason {
            self.since = wall;
        }
        (self.published, self.published_at, self.held) = (finding, now, None);
    }

    fn due(&self) -> Option<Moment> {
        if self.held.as_ref()?.outcome.verdict() == self.published.outcome.verdict() {
            return Some(self.published_at + DETAIL_GAP);
        }
        let hold = self
            .strikes
            .checked_sub(FREE_STRIKES + 1)
            .map_or(Duration::ZERO, |excess| Duration::from_secs(2u64.saturating_pow(excess)).min(LONGEST_HOLD));
        Some(self.worsened_at + hold)
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_api::Reason;
    use nodevouch_model::testing::{at, wall};

    use super::*;

    fn record(ledger: &mut CheckResults, digest: &str, reason: Reason, now: f64) -> bool {
        let key = DeclarationKey::new(Kind::DaemonIdentity, "d");
        ledger.record(key, digest.into(), Outcome::from(reason).into(), at(now), wall(now as i64));
        ledger.advance(at(now), wall(now as i64))
    }

    #[test]
    fn the_same_finding_again_changes_nothing() {
        let mut ledger = CheckResults::default();
        assert!(record(&mut ledger, "a", Reason::Running, 0.0));
        let checks = ledger.checks();
        assert!(!record(&mut ledger, "a", Reason::Running, 100.0));
        assert_eq!((ledger.checks(), ledger.deadline()), (checks, None));
    }

    #[test]
    fn flapping_delays_good_news_and_never_bad_news() {
        let mut ledger = CheckResults::default();
        let mut writes = 0;
        for tick in 0..1200 {
            let reason = if tick % 2 == 0 { Reason::Running } else { Reason::UnitInactive };
            writes += u32::from(record(&mut ledger, "a", reason, f64::from(tick) / 10.0));
            assert!(reason == Reason::Running || ledger.checks()[0].reason == reason);
        }
        assert!(writes < 45, "{writes} writes for 1200 changes");
        record(&mut ledger, "a", Reason::Running, 120.0);
        let due = ledger.deadline().unwrap();
        assert!(due <= at(128.0) && ledger.advance(due, wall(128)));
        assert_eq!(ledger.checks()[0].reason, Reason::Running);
    }

    #[test]
    fn a_reporter_is_blind_only_when_its_own_faults_hide_every_daemon() {
        let mut ledger = CheckResults::default();
        assert!(!ledger.is_blind());
        record(&mut ledger, "a", Reason::InitUnavailable, 0.0);
        assert!(ledger.is_blind());
        let failed = Outcome::from(Reason::UnitFailed).into();
        ledger.record(DeclarationKey::new(Kind::DaemonIdentity, "e"), "b".into(), failed, at(0.0), wall(0));
        assert!(!ledger.is_blind());
    }

    #[test]
    fn an_edited_declaration_is_answered_at_once() {
        let mut ledger = CheckResults::default();
        record(&mut ledger, "a", Reason::WrongUser, 0.0);
        assert!(record(&mut ledger, "b", Reason::WrongGroup, 0.0));
        assert_eq!((&*ledger.checks()[0].digest, ledger.checks()[0].reason), ("b", Reason::WrongGroup));
    }
}
