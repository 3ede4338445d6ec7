//! Decides when a status or a Node's condition has been left behind by the operator, and what takes its place.
//!
//! The watchdog trusts no time that is written in an object. It measures on its own clock how long something that a
//! working operator keeps changing has stayed the same, and only while it can read that. So neither a wrong clock nor
//! an outage of the API server sets it off.

use std::time::Duration;

use jiff::Timestamp;
use nodevouch_api::{DeclarationStatus, Outcome, Reason};
use nodevouch_model::Moment;

use crate::status::{VALID_FOR, conditions};

/// How often the watchdog reads the leader's Lease and the declarations.
pub const POLL: Duration = Duration::from_secs(5);
/// How long a status may keep the same `validUntil`. A working operator moves it twice in that time.
pub const STATUS_LIMIT: Duration = VALID_FOR.unsigned_abs();
/// How long there may be no working leader before the Nodes' conditions expire. That is far longer than a failover, and
/// leaves the time to write 5,000 Nodes within 90 s.
pub const LEADER_LIMIT: Duration = Duration::from_secs(45);
/// After a longer gap between two reads, the operator was probably cut off too, and the wait begins again.
const LONGEST_GAP: Duration = Duration::from_secs(12);

/// Measures how long a value that is read again and again has stayed the same.
#[derive(Debug)]
pub struct Unchanged<T> {
    value: Option<T>,
    since: Moment,
    last_read: Option<Moment>,
}

impl<T> Default for Unchanged<T> {
    fn default() -> Self {
        Self { value: None, since: Moment::default(), last_read: None }
    }
}

impl<T: PartialEq> Unchanged<T> {
    /// Takes in the value as it was read at `now`. `None` is never a change.
    ///
    /// Returns true if it has stayed the same for `limit`, and then begins the wait again. So a write that fails, as
    /// when etcd is full, is not repeated just as the operator can write again.
    pub fn observe(&mut self, value: Option<T>, limit: Duration, now: Moment) -> bool {
        let was_cut_off = self.last_read.replace(now).is_none_or(|last| now.since(last) > LONGEST_GAP);
        let has_changed = value.is_some() && value != self.value;
        if has_changed {
            self.value = value;
        }
        let is_overdue = !was_cut_off && !has_changed && now.since(self.since) >= limit;
        if was_cut_off || has_changed || is_overdue {
            self.since = now;
        }
        is_overdue
    }
}

/// The outcome of a Ready or a `DaemonsVerified` condition that has expired.
pub fn expired() -> Outcome {
    Outcome::new(Reason::StatusExpired, "no operator keeps this up to date any more; run nodevouch doctor")
}

/// Returns the status that replaces `stored`, which has expired. It keeps no count and no detail, since those would
/// still show nodes as verified. `None` if `stored` says nothing, or has been replaced already.
pub fn expired_status(stored: &DeclarationStatus, now: Timestamp) -> Option<DeclarationStatus> {
    stored.ready().filter(|ready| ready.reason != Reason::StatusExpired)?;
    Some(DeclarationStatus {
        observed_generation: stored.observed_generation,
        nodes: None,
        reasons: Vec::new(),
        problems: Vec::new(),
        valid_until: stored.valid_until.clone(),
        conditions: conditions(&expired(), Some(stored), stored.observed_generation, now),
        details: Default::default(),
    })
}

#[cfg(test)]
mod tests {
    use nodevouch_model::testing::at;

    use super::*;

    /// The seconds, of the first 300, at which a status expires. `read` gives its value, or `None` if the read fails.
    fn expiries(read: impl Fn(u32) -> Option<Option<u32>>) -> Vec<u32> {
        let mut unchanged = Unchanged::default();
        let expires = |second: &u32| {
            read(*second).is_some_and(|value| unchanged.observe(value, STATUS_LIMIT, at(f64::from(*second))))
        };
        (0..300).step_by(5).filter(expires).collect()
    }

    #[test]
    fn a_value_expires_only_once_it_has_stopped_changing() {
        assert_eq!(expiries(|second| Some(Some(second / 30))), [0; 0]);
        assert_eq!(expiries(|second| Some(Some(second.min(200) / 30))), [240]);
    }

    #[test]
    fn an_outage_of_the_api_server_begins_the_wait_again_and_a_single_failed_read_does_not() {
        let outage = |second| (25..200).contains(&second);
        assert_eq!(expiries(|second| (!outage(second)).then_some(Some(0))), [260]);
        assert_eq!(expiries(|second| (second % 20 != 10).then_some(Some(0))), [60, 120, 180, 240]);
    }

    #[test]
    fn a_value_that_comes_and_goes_has_not_changed() {
        assert_eq!(expiries(|second| Some((second % 10 == 0).then_some(0)))[0], 60);
    }
}
