//! Places a file's date, which is by the wall clock, against something that a process did.

use std::time::Duration;

use nodevouch_model::{Moment, facts::DaemonFacts};

/// A file's time is known to a tick, and so is a process's start.
pub(super) const TOLERANCE: Duration = Duration::from_millis(50);
/// Past the precision of the coarsest file timestamps.
pub(super) const FUTURE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dated {
    NoLater,
    Later,
    /// That says only that the clock is wrong.
    InTheFuture,
}

pub(super) fn dated(file: Moment, event: Moment, facts: &DaemonFacts) -> Dated {
    if file > facts.at + FUTURE {
        Dated::InTheFuture
    } else if file > event + TOLERANCE {
        Dated::Later
    } else {
        Dated::NoLater
    }
}
