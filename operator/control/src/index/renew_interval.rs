//! How often reporters renew: every two seconds, or as seldom as keeps the fleet within its budget.

use std::num::NonZeroU32;

use nodevouch_model::plan::SHORTEST_RENEW_INTERVAL_SECONDS;

/// The shortest interval, in seconds, that the budget allows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct RenewInterval(u32);

impl RenewInterval {
    pub(super) fn new(nodes: usize, renewals_per_second: NonZeroU32) -> Self {
        Self(
            u32::try_from(nodes)
                .unwrap_or(u32::MAX)
                .div_ceil(renewals_per_second.get())
                .max(SHORTEST_RENEW_INTERVAL_SECONDS),
        )
    }

    /// The interval for a node that has `current`. A change costs a write for every node, so one that still fits is
    /// kept, and a new one leaves room to grow.
    pub(super) fn seconds(self, current: Option<u32>) -> u32 {
        let fits = self.0..=self.0.saturating_add(self.0 * 2 / 5);
        current.filter(|current| fits.contains(current)).unwrap_or(self.0.saturating_add(self.0 / 5))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_growing_fleet_stays_within_its_budget_with_few_changes_of_interval() {
        let budget = NonZeroU32::new(50).unwrap();
        let mut intervals = vec![RenewInterval::new(0, budget).seconds(None)];
        for nodes in 1..=5000 {
            let interval = RenewInterval::new(nodes, budget).seconds(intervals.last().copied());
            assert!(nodes <= 50 * interval as usize && (nodes > 100 || interval == 2));
            intervals.push(interval);
        }
        intervals.dedup();
        assert!(intervals.len() < 20, "{intervals:?}");
        assert_eq!(RenewInterval::new(100, budget).seconds(intervals.last().copied()), 2);
    }
}
