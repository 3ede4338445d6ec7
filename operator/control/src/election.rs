//! Decides which replica of the operator may write. Each one polls the leader's Lease, and changes it by
//! compare-and-swap.
//!
//! No replica trusts the times that are written in the Lease. A standby takes the Lease after it has seen it unchanged
//! for [`LEASE_DURATION`] on its own clock. The leader stops writing sooner than that: [`RENEW_DEADLINE`] after the
//! start of its last renewal. A leader that shuts down clears its name, so a standby then takes over at once.
//!
//! Every replica watches and decides all the time, so a failover to a warm standby changes no verdict.

use std::time::Duration;

use nodevouch_model::Moment;

/// How often the leader renews the Lease, and a standby reads it.
pub const POLL: Duration = Duration::from_secs(1);
/// How long another replica's Lease must stay unchanged before a standby takes it.
///
/// This is short, so that a successor is in place by the time that a silent node is due to turn Unknown. Losing the
/// Lease costs little, because a deposed leader stays warm.
pub const LEASE_DURATION: Duration = Duration::from_secs(5);
/// How long the leader may write after the start of its last successful renewal.
pub const RENEW_DEADLINE: Duration = Duration::from_secs(4);

/// How much longer a cold replica waits before it claims the Lease. This is more than [`POLL`], so that a warm standby
/// comes first.
const COLD_DELAY: Duration = Duration::from_millis(1500);

/// Whether a replica is fit to lead.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Eligibility {
    /// Some watch is not synced. The replica neither takes the Lease nor keeps it.
    Unsynced,
    /// The replica has not had the time to see every live node renew. As leader, it must call each node Unknown until
    /// that node's next renewal.
    Cold,
    Warm,
}

/// One replica in the election.
#[derive(Debug)]
pub struct Candidate {
    identity: String,
    /// The Lease's resource version, and when this replica first saw it.
    seen: Option<(String, Moment)>,
    /// This replica has seen the Lease change. One that has not may have started after the leader had gone. It is then
    /// behind any standby already, and needs no [`COLD_DELAY`].
    has_seen_change: bool,
}

impl Candidate {
    /// `identity` is the name that this replica writes as the Lease's holder.
    pub fn new(identity: String) -> Self {
        Self { identity, seen: None, has_seen_change: false }
    }

    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// Records the Lease as it was read at `now`. Returns the time from which this replica may claim or renew it.
    pub fn may_claim_from(
        &mut self,
        holder: Option<&str>,
        version: &str,
        eligibility: Eligibility,
        now: Moment,
    ) -> Moment {
        if self.seen.as_ref().is_some_and(|(seen, _)| seen != version) {
            self.seen = None;
            self.has_seen_change = true;
        }
        let delay = if eligibility != Eligibility::Warm && self.has_seen_change { COLD_DELAY } else { Duration::ZERO };
        let (_, unchanged_since) = self.seen.get_or_insert_with(|| (version.to_owned(), now));
        match holder {
            Some(holder) if holder == self.identity => now,
            Some(other) if !other.is_empty() => *unchanged_since + LEASE_DURATION + delay,
            _ => *unchanged_since + delay,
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
    fn another_replicas_lease_is_claimed_only_after_its_renew_deadline() {
        let mut standby = Candidate::new("me".into());
        assert_eq!(standby.may_claim_from(Some("other"), "1", Eligibility::Warm, at(100.0)), at(105.0));
        assert_eq!(standby.may_claim_from(Some("other"), "1", Eligibility::Warm, at(104.0)), at(105.0));
        assert!(standby.may_claim_from(Some("other"), "2", Eligibility::Warm, at(104.5)) > at(104.5) + RENEW_DEADLINE);
    }

    #[test]
    fn a_cold_replica_lets_a_warm_one_go_first_unless_it_came_after_the_leader_had_gone() {
        for successor in [None, Some("other")] {
            let claim = |eligibility, versions: &[&str]| {
                let mut candidate = Candidate::new("me".into());
                versions.iter().map(|version| candidate.may_claim_from(successor, version, eligibility, at(9.0))).max()
            };
            let warm = claim(Eligibility::Warm, &["1", "2"]).unwrap();
            assert!(claim(Eligibility::Cold, &["1", "2"]).unwrap() > warm + POLL);
            assert_eq!(claim(Eligibility::Cold, &["2"]), Some(warm));
        }
    }
}
