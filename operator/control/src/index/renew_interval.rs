//! How often reporters renew their Leases.
//!
//! The interval is 2 s for as long as that keeps the fleet within the chart's `operator.renewalBudget`. With the
//! default of 50 renewals a second it grows past 100 nodes, and is 100 to 140 s at 5,000. That delays only the news of
//! a silent reporter. A daemon's failure is still reported at once.

use std::num::NonZeroU32;

use nodevouch_model::plan::SHORTEST_RENEW_INTERVAL_SECONDS;

/// The renewal intervals that suit a fleet of some size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct RenewInterval {
    /// The shortest interval that the budget allows, in seconds.
    shortest: u32,
}

impl RenewInterval {
    pub(super) fn new(nodes: usize, renewals_per_second: NonZeroU32) -> Self {
        let nodes = u32::try_from(nodes).unwrap_or(u32::MAX);
        Self { shortest: nodes.div_ceil(renewals_per_second.get()).max(SHORTEST_RENEW_INTERVAL_SECONDS) }
    }

    /// Returns the interval for a node that has `current` now.
    ///
    /// A change costs a write for every node. So an interval that is at most 40% above the shortest is kept, and a new
    /// one is 20% above it, which leaves the fleet room to grow.
    pub(super) fn seconds(self, current: Option<u32>) -> u32 {
        let acceptable = self.shortest..=self.shortest.saturating_add(self.shortest * 2 / 5);
        let preferred = self.shortest.saturating_add(self.shortest / 5);
        current.filter(|current| acceptable.contains(current)).unwrap_or(preferred)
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
