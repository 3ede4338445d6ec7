//! Which operator may write. Each one polls a Lease and changes it by compare-and-swap.
//!
//! No one trusts the times written in the Lease. A standby takes it after seeing it unchanged for [`LEASE_DURATION`] on
//! its own clock, and the leader stops writing [`AUTHORITY`] after the start of its last renewal, which is sooner.

use std::time::Duration;

use nodevouch_model::Moment;

pub const POLL: Duration = Duration::from_secs(1);
/// Short, so that a successor is in place by the time that a silent node is due to turn Unknown. Losing the Lease
/// costs little, because a deposed leader stays warm.
pub const LEASE_DURATION: Duration = Duration::from_secs(5);
pub const AUTHORITY: Duration = Duration::from_secs(4);

/// More than a poll, so that a warm standby comes first. A cold leader must call every node Unknown.
const HANDICAP: Duration = Duration::from_millis(1500);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Eligibility {
    /// Its caches are not whole. It neither takes the Lease nor keeps it.
    Unfit,
    /// It has yet to see every live node renew.
    Cold,
    Warm,
}

#[derive(Debug)]
pub struct Candidate {
    identity: String,
    /// The Lease's resource version, and when it was first seen.
    seen: Option<(String, Moment)>,
    /// It has seen the Lease change. One that came later is behind any standby already.
    has_rivals: bool,
}

impl Candidate {
    pub fn new(identity: String) -> Self {
        Self { identity, seen: None, has_rivals: false }
    }

    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// Takes note of the Lease as read at `now`, and says from when this candidate may write its own name there.
    pub fn may_claim_from(&mut self, holder: Option<&str>, version: &str, fitness: Eligibility, now: Moment) -> Moment {
        self.has_rivals |= self.seen.take_if(|(seen, _)| seen != version).is_some();
        let handicap = if fitness != Eligibility::Warm && self.has_rivals { HANDICAP } else { Duration::ZERO };
        let (_, unchanged_since) = self.seen.get_or_insert_with(|| (version.to_owned(), now));
        match holder {
            Some(holder) if holder == self.identity => now,
            Some(other) if !other.is_empty() => *unchanged_since + LEASE_DURATION + handicap,
            _ => *unchanged_since + handicap,
        }
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_model::testing::at;

    use super::*;

    #[test]
    fn a_vacant_or_own_lease_can_be_claimed_at_once() {
        for holder in [None, Some(""), Some("me")] {
            assert_eq!(Candidate::new("me".into()).may_claim_from(holder, "1", Eligibility::Warm, at(9.0)), at(9.0));
        }
    }

    #[test]
    fn another_s_lease_is_claimed_only_after_its_authority_has_ended() {
        let mut standby = Candidate::new("me".into());
        assert_eq!(standby.may_claim_from(Some("other"), "1", Eligibility::Warm, at(100.0)), at(105.0));
        assert_eq!(standby.may_claim_from(Some("other"), "1", Eligibility::Warm, at(104.0)), at(105.0));
        assert!(standby.may_claim_from(Some("other"), "2", Eligibility::Warm, at(104.5)) > at(104.5) + AUTHORITY);
    }

    #[test]
    fn a_cold_replica_lets_a_warm_one_go_first_unless_it_came_after_the_leader_had_gone() {
        for successor in [None, Some("other")] {
            let claim = |fitness, versions: &[&str]| {
                let mut candidate = Candidate::new("me".into());
                versions.iter().map(|version| candidate.may_claim_from(successor, version, fitness, at(9.0))).max()
            };
            let warm = claim(Eligibility::Warm, &["1", "2"]).unwrap();
            assert!(claim(Eligibility::Cold, &["1", "2"]).unwrap() > warm + POLL);
            assert_eq!(claim(Eligibility::Cold, &["2"]), Some(warm));
        }
    }
}
