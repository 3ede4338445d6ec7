//! Compares a file's date, which is by the wall clock, with the time of something that a process did.

use std::time::Duration;

use nodevouch_model::{
    Moment,
    facts::{DaemonFacts, LoadTime},
};

/// Closer times count as equal. A file's date is known only to a clock tick, and so is a process's start.
pub(super) const TOLERANCE: Duration = Duration::from_millis(50);
/// How far ahead of the clock a file may be dated. This covers the precision of the coarsest file timestamps.
pub(super) const FUTURE_TOLERANCE: Duration = Duration::from_secs(2);

/// Where a file's date lies, relative to an event.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FileDate {
    NoLater,
    Later,
    /// The date is ahead of the clock, which shows only that the clock is or was wrong.
    InTheFuture,
}

/// Compares a file's date with the time of an event, such as the start of a process.
pub(super) fn compare_date(file: Moment, event: Moment, facts: &DaemonFacts) -> FileDate {
    if file > facts.at + FUTURE_TOLERANCE {
        FileDate::InTheFuture
    } else if file > event + TOLERANCE {
        FileDate::Later
    } else {
        FileDate::NoLater
    }
}

/// Whether a daemon has loaded its files again since the load that was recorded at `known`.
pub(super) fn is_later_load(load: Option<LoadTime>, known: Option<Moment>) -> bool {
    load.is_some_and(|load| known.is_none_or(|known| load.recorded > known + TOLERANCE))
}
