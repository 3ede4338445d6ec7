//! Keeps a report small enough to be stored. One that is not would turn every check of its node Unknown.

use std::cmp::Reverse;

use nodevouch_api::{CheckResult, MAX_REPORT_BYTES, NodeReportStatus, Outcome, Reason, Verdict};
use serde::Serialize;

/// Takes the evidence out of checks until the status fits: first of those whose evidence `stored` lacks, and of those
/// the largest. Such a check is `ReportTooLarge`, unless it has failed.
pub fn shrink_to_fit(status: &mut NodeReportStatus, stored: Option<&NodeReportStatus>) {
    let mut excess = bytes(status).saturating_sub(MAX_REPORT_BYTES);
    if excess == 0 {
        return;
    }
    let is_stored_whole = |check: &CheckResult| {
        let mut same = stored.iter().flat_map(|stored| &stored.checks).filter(|old| old.digest == check.digest);
        same.any(|old| old.reasons().all(|reason| reason != Reason::ReportTooLarge))
    };
    let mut checks: Vec<_> = status.checks.iter_mut().collect();
    checks.sort_by_cached_key(|check| (is_stored_whole(check), Reverse(bytes(check))));
    for check in checks {
        let smaller = without_evidence(check);
        let saved = bytes(check).saturating_sub(bytes(&smaller));
        if excess > 0 && saved > 0 {
            *check = smaller;
            excess = excess.saturating_sub(saved);
        }
    }
}

fn bytes(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

fn without_evidence(check: &CheckResult) -> CheckResult {
    let too_large =
        Outcome::new(Reason::ReportTooLarge, "the NodeReport has no room for this evidence; select fewer daemons here");
    let (reason, other_failures) = match check.verdict {
        Verdict::Failed => (check.reason, vec![(&too_large).into()]),
        Verdict::Unknown | Verdict::Verified => (too_large.reason, Vec::new()),
    };
    CheckResult {
        verdict: reason.verdict(),
        reason,
        message: too_large.message().into(),
        other_failures,
        evidence: None,
        health: None,
        conformance: None,
        unit: None,
        instances: Vec::new(),
        ..check.clone()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    /// A status with a check for each name, whose evidence takes about that many KiB.
    fn status(checks: &[(&str, Reason, usize)]) -> NodeReportStatus {
        let check = |(name, reason, size): &(&str, Reason, usize)| {
            let instances = vec![json!({"name": "x".repeat(990), "reason": reason}); *size];
            json!({"kind": "DaemonIdentity", "name": name, "digest": name, "verdict": reason.verdict(), "reason": reason,
                "since": "2026-01-01T00:00:00Z", "instances": instances})
        };
        from_value(json!({"instance": "a", "sequence": 1, "checks": checks.iter().map(check).collect::<Vec<_>>()}))
            .unwrap()
    }

    #[test]
    fn the_newcomer_loses_its_evidence_and_keeps_a_failure() {
        let old = [("big", Reason::Running, 500), ("small", Reason::Running, 150)];
        let stored = status(&old);
        let mut unchanged = stored.clone();
        shrink_to_fit(&mut unchanged, None);
        assert_eq!(unchanged, stored);
        for (own, reported) in [(Reason::Running, Reason::ReportTooLarge), (Reason::UnitFailed, Reason::UnitFailed)] {
            let mut before = stored.clone();
            // The second report finds the first one stored.
            for _ in 0..2 {
                let mut next = status(&[("a", own, 100), old[0], old[1]]);
                shrink_to_fit(&mut next, Some(&before));
                assert!(bytes(&next) <= MAX_REPORT_BYTES);
                assert_eq!((next.checks[0].outcome().reason, &next.checks[1..]), (reported, &stored.checks[..]));
                before = next;
            }
        }
    }
}
