//! Keeps one copy of what most nodes' reports have in common.

use std::sync::Arc;

use nodevouch_api::{CheckResult, HealthEvidence, Kind};

/// The last report's checks, as far as another node's are likely to be the same.
#[derive(Debug, Default)]
pub(super) struct Interner(Vec<Parts>);

#[derive(Debug)]
struct Parts {
    kind: Kind,
    name: Arc<str>,
    digest: Arc<str>,
    health: Option<Arc<HealthEvidence>>,
}

impl Interner {
    /// Changes no value. A reporter sorts its checks, and those of one that does not are only shared less.
    pub(super) fn share(&mut self, checks: &mut [CheckResult]) {
        for check in checks.iter_mut() {
            let found = self.0.binary_search_by(|last| (last.kind, &last.name).cmp(&(check.kind, &check.name)));
            if let Some(last) = found.ok().and_then(|index| self.0.get(index)) {
                reuse(&mut check.name, &last.name);
                reuse(&mut check.digest, &last.digest);
                reuse(&mut check.health, &last.health);
            }
        }
        let parts = |CheckResult { kind, name, digest, health, .. }: &CheckResult| Parts {
            kind: *kind,
            name: name.clone(),
            digest: digest.clone(),
            health: health.clone(),
        };
        if !checks.is_empty() {
            self.0 = checks.iter().map(parts).collect();
        }
    }
}

fn reuse<T: Clone + PartialEq>(own: &mut T, other: &T) {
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
        let (mut common, given) = (Interner::default(), [check("1", "a"), check("1", "b"), check("2", "b")]);
        let mut kept = given.clone();
        kept.chunks_mut(1).for_each(|report| common.share(report));
        assert_eq!(kept, given);
        assert!(Arc::ptr_eq(&kept[0].name, &kept[2].name) && Arc::ptr_eq(&kept[0].digest, &kept[1].digest));
        assert!(Arc::ptr_eq(kept[1].health.as_ref().unwrap(), kept[2].health.as_ref().unwrap()));
    }
}
