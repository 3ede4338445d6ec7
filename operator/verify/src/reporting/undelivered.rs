//! Tells for how long a worse verdict has gone unwritten.
//!
//! A reporter that cannot write is no danger while nothing gets worse. That is why an outage of the API server does not
//! make every reporter unready.

use std::{collections::BTreeMap, time::Duration};

use nodevouch_api::{CheckResult, DeclarationKey, Gravity, Reason};
use nodevouch_model::Moment;

/// Compares the latest findings with the last report that the API server has acknowledged.
#[derive(Debug, Default)]
pub struct UndeliveredFailures {
    delivered: BTreeMap<DeclarationKey, Gravity>,
    /// Since when some check has been worse than in that report.
    since: Option<Moment>,
}

impl UndeliveredFailures {
    /// Takes in the checks of a report that has been acknowledged.
    pub fn set_delivered(&mut self, checks: &[CheckResult]) {
        self.delivered = checks.iter().map(|check| (check.key(), check.reason.gravity())).collect();
        self.since = None;
    }

    /// Takes in each declaration's latest reason.
    pub fn observe<'a>(&mut self, mut reasons: impl Iterator<Item = (&'a DeclarationKey, Reason)>, now: Moment) {
        let is_worse =
            reasons.any(|(key, reason)| self.delivered.get(key).is_some_and(|delivered| reason.gravity() < *delivered));
        self.since = is_worse.then(|| self.since.unwrap_or(now));
    }

    /// For how long bad news has been waiting. Zero if there is none.
    pub fn age(&self, now: Moment) -> Duration {
        self.since.map(|since| now.since(since)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_api::{Kind, Reason::*};
    use nodevouch_model::testing::at;

    use super::*;

    #[test]
    fn only_a_check_that_is_worse_than_delivered_is_undelivered() {
        let key = DeclarationKey::new(Kind::DaemonIdentity, "d");
        for (delivered, latest, seconds) in [
            (Running, UnitFailed, 7),
            (Running, HostUnreadable, 7),
            (FileChanged, UnitFailed, 7),
            (Running, Running, 0),
            (UnitFailed, Running, 0),
        ] {
            let mut news = UndeliveredFailures { delivered: [(key.clone(), delivered.gravity())].into(), since: None };
            news.observe([(&key, latest)].into_iter(), at(1.0));
            news.observe([(&key, latest)].into_iter(), at(5.0));
            assert_eq!(news.age(at(8.0)).as_secs(), seconds, "{delivered} to {latest}");
        }
    }
}
