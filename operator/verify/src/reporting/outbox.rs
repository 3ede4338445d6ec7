//! Decides when a reporter writes its report, and when it renews its Lease.
//!
//! A renewal says "my last acknowledged report is still true", so there is none while a newer report waits. A reporter
//! that cannot write a worse verdict therefore falls silent, and its node turns Unknown.

use std::time::Duration;

use nodevouch_model::Moment;

/// The backoff after a failed write. It doubles with each failure, up to half the renewal interval.
const FIRST_RETRY: Duration = Duration::from_millis(100);

/// A write to start. `sequence` is that of the report which is written, or which the renewal vouches for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Write {
    Report { sequence: u64 },
    Renewal { sequence: u64 },
}

/// The schedule of one reporter's writes. At most one report and one renewal are in flight.
#[derive(Debug)]
pub struct Outbox {
    /// The time between two renewals.
    interval: Duration,
    /// The sequence number of the latest report.
    sequence: u64,
    /// The report has changed since its last write began, or that write has failed.
    unsent: bool,
    report: WriteState,
    lease: WriteState,
}

/// The progress of one kind of write.
#[derive(Debug, Default)]
struct WriteState {
    in_flight: bool,
    started: Moment,
    not_before: Moment,
    /// The failures since the last success.
    failures: u32,
}

impl Outbox {
    /// Starts the schedule for a NodeReport that has just been seen: a report at once, and then a renewal.
    pub fn new(interval: Duration, last_sequence: u64) -> Self {
        Self {
            interval,
            sequence: last_sequence,
            unsent: true,
            report: WriteState::default(),
            lease: WriteState::default(),
        }
    }

    /// Changes the renewal interval. A longer one starts only after the next renewal, which the operator still expects
    /// at the old interval.
    pub fn set_interval(&mut self, interval: Duration) {
        self.interval = interval;
        self.lease.not_before = self.lease.not_before.min(self.lease.started + interval);
    }

    /// Schedules a write of the report, and holds back renewals until it has been acknowledged.
    pub fn report_changed(&mut self) {
        self.unsent = true;
    }

    /// Whether every change of the report has been acknowledged.
    pub fn delivered(&self) -> bool {
        !self.unsent && !self.report.in_flight
    }

    /// Returns the write to start now, if one is due. The caller must pass its result to [`Self::finished`].
    pub fn next(&mut self, now: Moment) -> Option<Write> {
        if self.deadline().is_none_or(|due| due > now) {
            return None;
        }
        let (state, write) = if std::mem::take(&mut self.unsent) {
            self.sequence += 1;
            (&mut self.report, Write::Report { sequence: self.sequence })
        } else {
            (&mut self.lease, Write::Renewal { sequence: self.sequence })
        };
        state.in_flight = true;
        state.started = now;
        Some(write)
    }

    /// Records the result of a write, and schedules the next of its kind.
    pub fn finished(&mut self, write: Write, succeeded: bool, now: Moment) {
        let (state, pause) = match write {
            Write::Report { .. } => {
                self.unsent |= !succeeded;
                (&mut self.report, Duration::ZERO)
            }
            Write::Renewal { .. } => (&mut self.lease, self.interval),
        };
        state.in_flight = false;
        if succeeded {
            state.failures = 0;
            state.not_before = state.started + pause;
        } else {
            let backoff = FIRST_RETRY.saturating_mul(2u32.saturating_pow(state.failures));
            state.not_before = now + backoff.min(self.interval / 2);
            state.failures = state.failures.saturating_add(1);
        }
    }

    /// Returns when the next write is due. `None` while it has to wait for one that is in flight.
    pub fn deadline(&self) -> Option<Moment> {
        let state = if self.delivered() { &self.lease } else { &self.report };
        (!state.in_flight).then_some(state.not_before)
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_model::testing::at;

    use super::*;

    /// Starts the write that is due, if any, and finishes it at once.
    fn complete(outbox: &mut Outbox, now: f64, succeeded: bool) -> Option<Write> {
        outbox.next(at(now)).inspect(|write| outbox.finished(*write, succeeded, at(now)))
    }

    /// Returns an outbox that has written its first report and its first renewal.
    fn steady() -> Outbox {
        let mut outbox = Outbox::new(Duration::from_secs(2), 0);
        assert_eq!(complete(&mut outbox, 0.0, true), Some(Write::Report { sequence: 1 }));
        assert_eq!(complete(&mut outbox, 0.0, true), Some(Write::Renewal { sequence: 1 }));
        outbox
    }

    #[test]
    fn with_nothing_changing_there_is_one_renewal_an_interval() {
        let mut outbox = steady();
        let writes: Vec<_> = (1..=100).filter_map(|tick| complete(&mut outbox, f64::from(tick) / 10.0, true)).collect();
        assert_eq!(writes, [Write::Renewal { sequence: 1 }; 5]);
    }

    #[test]
    fn a_stuck_report_stops_renewals_until_it_is_through() {
        let mut outbox = steady();
        outbox.report_changed();
        let writes: Vec<_> = (1..=30).filter_map(|second| complete(&mut outbox, second.into(), false)).collect();
        assert!(writes.len() == 30 && writes.iter().all(|write| matches!(write, Write::Report { .. })));
        let report = outbox.next(at(31.0)).unwrap();
        assert_eq!(outbox.next(at(40.0)), None);
        outbox.finished(report, true, at(40.0));
        assert_eq!(outbox.next(at(40.0)), Some(Write::Renewal { sequence: 32 }));
    }

    #[test]
    fn a_slow_renewal_does_not_hold_up_a_report() {
        let mut outbox = steady();
        assert_eq!(outbox.next(at(2.0)), Some(Write::Renewal { sequence: 1 }));
        outbox.report_changed();
        assert_eq!(outbox.next(at(2.1)), Some(Write::Report { sequence: 2 }));
    }

    #[test]
    fn a_new_interval_never_postpones_the_next_renewal() {
        let mut outbox = steady();
        outbox.set_interval(Duration::from_secs(100));
        assert_eq!(outbox.deadline(), Some(at(2.0)));
        complete(&mut outbox, 2.0, true);
        assert_eq!(outbox.deadline(), Some(at(102.0)));
        outbox.set_interval(Duration::from_secs(5));
        assert_eq!(outbox.deadline(), Some(at(7.0)));
    }
}
