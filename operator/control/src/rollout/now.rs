//! The time of one step.

use std::time::Duration;

use jiff::Timestamp;
use nodevouch_model::Moment;

/// After an outage of the operator, the nodes get this long to be heard before anything is overdue.
const CATCH_UP: Duration = Duration::from_secs(30);

/// Both clocks at one step.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub wall: Timestamp,
    pub moment: Moment,
    /// Since when this replica's watches have been healthy.
    pub healthy_since: Moment,
}

impl Now {
    /// Whether more than `allowed` has passed since `since`, and the operator has had the time to catch up.
    pub(super) fn is_overdue(self, since: Timestamp, allowed: Duration) -> bool {
        since.checked_add(allowed).is_ok_and(|due| due < self.wall) && self.has_caught_up()
    }

    /// Whether `deadline` has passed, and the operator has had the time to catch up.
    pub(super) fn is_past(self, deadline: Moment) -> bool {
        deadline < self.moment && self.has_caught_up()
    }

    fn has_caught_up(self) -> bool {
        self.moment >= self.healthy_since + CATCH_UP
    }
}
