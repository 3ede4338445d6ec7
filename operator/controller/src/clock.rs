//! The operator's clocks.

use jiff::Timestamp;
use nodevouch_model::{Clocks, Moment};
use tokio::time::Instant;

/// Monotonic time since the process started.
#[derive(Clone, Copy)]
pub(crate) struct Clock(Instant);

impl Clock {
    pub(crate) fn start() -> Self {
        Self(Instant::now())
    }

    pub(crate) fn now(self) -> Moment {
        Moment(self.0.elapsed())
    }

    /// Reads both the monotonic clock and the wall clock.
    pub(crate) fn read(self) -> Clocks {
        Clocks { now: self.now(), wall: Timestamp::now().as_millisecond().try_into().unwrap_or_default() }
    }

    pub(crate) async fn sleep_until(self, moment: Moment) {
        tokio::time::sleep_until(self.0 + moment.0).await;
    }
}
