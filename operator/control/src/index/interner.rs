//! Saves memory by keeping one copy of the values that most nodes' reports have in common.

use std::sync::Arc;

use nodevouch_api::{CheckResult, HealthEvidence, Kind, UnitEvidence};

/// Makes each report share its values with the report before it.
#[derive(Debug, Default)]
pub(super) struct Interner {
    /// The checks of the last report that had any, in that report's order.
    last_checks: Vec<SharedParts>,
    last_services: Option<Arc<[String]>>,
}

/// The parts of a check that are likely to be the same on another node.
#[derive(Debug)]
struct SharedParts {
    kind: Kind,
    name: Arc<str>,
    digest: Arc<str>,
    health: Option<Arc<HealthEvidence>>,
    unit: Option<Arc<UnitEvidence>>,
}

impl Interner {
    /// Like [`Self::share`], for the undeclared services.
    pub(super) fn share_services(&mut self, services: &mut Option<Arc<[String]>>) {
        share_if_equal(services, &self.last_services);
        self.last_services.clone_from(services);
    }

    /// Replaces each part of `checks` that equals the last report's with that report's copy. An identity's run is
    /// [detached](CheckResult::detach_run) first.
    ///
    /// The search relies on reporters sorting their checks. If one does not, less is shared, and nothing is wrong.
    pub(super) fn share(&mut self, checks: &mut [CheckResult]) {
        for check in checks.iter_mut() {
            if check.kind == Kind::DaemonIdentity {
                check.detach_run();
            }
            let found =
                self.last_checks.binary_search_by(|last| (last.kind, &last.name).cmp(&(check.kind, &check.name)));
            if let Some(last) = found.ok().and_then(|index| self.last_checks.get(index)) {
                share_if_equal(&mut check.name, &last.name);
                share_if_equal(&mut check.digest, &last.digest);
                share_if_equal(&mut check.health, &last.health);
                if let (Some(unit), Some(last)) = (&mut check.unit, &last.unit) {
                    let parts = Arc::make_mut(unit);
                    share_if_equal(&mut parts.loaded, &last.loaded);
                    share_if_equal(&mut parts.pending, &last.pending);
                    share_if_equal(unit, last);
                }
            }
        }
        let parts = |check: &CheckResult| SharedParts {
            kind: check.kind,
            name: check.name.clone(),
            digest: check.digest.clone(),
            health: check.health.clone(),
            unit: check.unit.clone(),
        };
        if !checks.is_empty() {
            self.last_checks = checks.iter().map(parts).collect();
        }
    }
}

fn share_if_equal<T: Clone + PartialEq>(own: &mut T, other: &T) {
    if own == other {
        own.clone_from(other);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_equal_is_shared() {
        let check = |digest: &str, key: &str| -> CheckResult {
            let check = json!({"kind": "TrustBinding", "name": "b", "digest": digest, "health": {"signedBy": key},
                "verdict": "Verified", "reason": "HealthActive", "since": "2026-01-01T00:00:00Z"});
            serde_json::from_value(check).unwrap()
        };
        let mut interner = Interner::default();
        let given = [check("1", "a"), check("1", "b"), check("2", "b")];
        let mut kept = given.clone();
        kept.chunks_mut(1).for_each(|report| interner.share(report));
        assert_eq!(kept, given);
        assert!(Arc::ptr_eq(&kept[0].name, &kept[2].name) && Arc::ptr_eq(&kept[0].digest, &kept[1].digest));
        assert!(Arc::ptr_eq(kept[1].health.as_ref().unwrap(), kept[2].health.as_ref().unwrap()));
    }

    #[test]
    fn nodes_share_a_units_evidence_and_each_keeps_its_own_run() {
        let check = |pid: u32, state: &str| -> CheckResult {
            let check = json!({"kind": "DaemonIdentity", "name": "d", "digest": "1", "verdict": "Verified",
                "reason": "Running", "since": "2026-01-01T00:00:00Z", "evidence": {"processId": pid, "processStartTicks": 9},
                "unit": {"name": "d.service", "state": state, "invocationId": format!("run-{pid}")}});
            serde_json::from_value(check).unwrap()
        };
        let mut interner = Interner::default();
        let given = [check(1, "Running"), check(2, "Running"), check(3, "Stopped")];
        let mut kept = given.clone();
        kept.chunks_mut(1).for_each(|report| interner.share(report));
        assert_eq!(kept.each_ref().map(CheckResult::run), given.each_ref().map(CheckResult::run));
        let [first, second, third] = kept.map(|check| check.unit.unwrap());
        assert!(Arc::ptr_eq(&first, &second) && third.state != second.state);
    }
}
