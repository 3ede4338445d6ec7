//! Types for time. Code with no I/O takes the time as an argument, and never reads a clock.

use std::{ops::Add, time::Duration};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};

/// A reading of one observer's monotonic clock. On a node it is the time since boot, suspension included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "u64", into = "u64")]
pub struct Moment(pub Duration);

/// A moment is serialized as a number of microseconds.
impl From<u64> for Moment {
    fn from(microseconds: u64) -> Self {
        Self(Duration::from_micros(microseconds))
    }
}

impl From<Moment> for u64 {
    fn from(moment: Moment) -> Self {
        moment.0.as_micros() as Self
    }
}

impl Moment {
    /// The time since `earlier`, or zero if that is still to come.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration))
    }
}

/// A process's monotonic clock and the wall clock, read together.
#[derive(Clone, Copy, Debug)]
pub struct Clocks {
    pub now: Moment,
    /// Unix time, in milliseconds.
    pub wall: u64,
}

impl Clocks {
    /// The wall clock's reading.
    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.wall.cast_signed()).unwrap_or(Timestamp::MAX)
    }
}

/// Truncates a time to whole seconds, as the API server does, so that it still compares equal after it has been stored.
pub fn whole_seconds(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}
