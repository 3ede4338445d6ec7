//! Reads the host's clocks, and converts the kernel's other timestamps into time since boot.

use std::time::Duration;

use nodevouch_model::{Clocks, Moment};
use rustix::time::{ClockId, clock_gettime};

fn read(clock: ClockId) -> Duration {
    Duration::try_from(clock_gettime(clock)).unwrap_or_default()
}

/// Returns the time since boot, including any time for which the host was suspended.
pub fn now() -> Moment {
    Moment(read(ClockId::Boottime))
}

/// Reads the time since boot and the wall clock, within 10 ms of each other.
pub fn clocks() -> Clocks {
    loop {
        // If this process were frozen between the reads, that would look like a step of the wall clock.
        let before = now();
        let wall = read(ClockId::Realtime);
        let after = now();
        if after.since(before) < Duration::from_millis(10) {
            return Clocks { now: after, wall: wall.as_millis() as u64 };
        }
    }
}

/// Returns how long the host has been suspended in this boot.
pub(crate) fn suspended() -> Duration {
    let awake = read(ClockId::Monotonic);
    now().0.saturating_sub(awake)
}

/// Converts a process's start time, which `/proc` gives in clock ticks since boot.
pub(crate) fn from_ticks(ticks: u64) -> Moment {
    Moment(Duration::from_millis(ticks.saturating_mul(1000) / rustix::param::clock_ticks_per_second().max(1)))
}

/// Returns the latest moment that a file's timestamp can stand for, if the wall clock has not been stepped since.
pub(crate) fn from_file_time(seconds: i64, nanoseconds: i64) -> Moment {
    // The kernel stamps files from a clock that lags by up to a tick, and some file systems keep only seconds.
    let precision = if nanoseconds == 0 { Duration::from_secs(1) } else { Duration::from_millis(20) };
    let stamp = Duration::new(seconds.try_into().unwrap_or(0), nanoseconds.try_into().unwrap_or(0));
    let booted = read(ClockId::Realtime).saturating_sub(now().0);
    Moment(stamp.saturating_add(precision).saturating_sub(booted))
}
