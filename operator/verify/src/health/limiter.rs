//! Limits the rate of each sender.

use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};

use nodevouch_model::Moment;

/// A sender may use the allowance of this much time at once.
const BURST: Duration = Duration::from_secs(1);
const MAX_SENDERS: usize = 1024;

/// A token bucket for each sender, which holds a second's allowance. Past 1,024 senders, one is forgotten for each new
/// one.
#[derive(Debug)]
pub struct Limiter<K> {
    /// The time that it takes to earn one request.
    period: Duration,
    /// When each sender will have its whole allowance again.
    refilled_at: BTreeMap<K, Moment>,
}

impl<K: Ord> Limiter<K> {
    /// Allows each sender `rate` requests a second.
    pub fn per_second(rate: NonZeroU32) -> Self {
        Self { period: BURST / rate.get(), refilled_at: BTreeMap::new() }
    }

    /// Whether `sender` is within its rate. A request that is allowed is counted.
    pub fn allows(&mut self, sender: K, now: Moment) -> bool {
        self.allows_all(sender, 1, now)
    }

    /// Whether `sender` may make `count` requests at once. If not, none of them is counted.
    pub fn allows_all(&mut self, sender: K, count: u32, now: Moment) -> bool {
        if self.refilled_at.len() >= MAX_SENDERS && !self.refilled_at.contains_key(&sender) {
            self.refilled_at.pop_first();
        }
        let refilled_at = self.refilled_at.entry(sender).or_default();
        let next = now.max(*refilled_at) + self.period * count;
        let allowed = next <= now + BURST;
        if allowed {
            *refilled_at = next;
        }
        allowed
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_model::testing::at;

    use super::*;

    #[test]
    fn a_flood_gets_its_own_rate_and_takes_nothing_from_another() {
        let mut limiter = Limiter::per_second(NonZeroU32::new(10).unwrap());
        let allowed = (0..=5000).filter(|tick| limiter.allows(1, at(f64::from(*tick) / 1000.0))).count();
        assert_eq!((allowed, limiter.allows(2, at(5.0))), (10 + 50, true));
        assert!((3..5000).all(|sender| limiter.allows(sender, at(5.0))) && limiter.refilled_at.len() == MAX_SENDERS);
    }
}
