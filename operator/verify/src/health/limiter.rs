use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};

use nodevouch_model::Moment;

const BURST: Duration = Duration::from_secs(1);
const MAX_SENDERS: usize = 1024;

/// A rate for each sender, who may use a second's worth at once. Past 1,024 senders, one is forgotten for each new one.
#[derive(Debug)]
pub struct Limiter<K> {
    period: Duration,
    /// When each sender will have its whole allowance again.
    rested_at: BTreeMap<K, Moment>,
}

impl<K: Ord> Limiter<K> {
    pub fn per_second(rate: NonZeroU32) -> Self {
        Self { period: BURST / rate.get(), rested_at: BTreeMap::new() }
    }

    pub fn allows(&mut self, sender: K, now: Moment) -> bool {
        if self.rested_at.len() >= MAX_SENDERS && !self.rested_at.contains_key(&sender) {
            self.rested_at.pop_first();
        }
        let rested_at = self.rested_at.entry(sender).or_default();
        let next = now.max(*rested_at) + self.period;
        let allowed = next <= now + BURST;
        if allowed {
            *rested_at = next;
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
        assert!((3..5000).all(|sender| limiter.allows(sender, at(5.0))) && limiter.rested_at.len() == MAX_SENDERS);
    }
}
