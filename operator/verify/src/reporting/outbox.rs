//! When a reporter writes. A renewal says "my last acknowledged report is still true", so there is none while a newer
//! report waits: a reporter that cannot deliver bad news falls silent, and its node turns Unknown.

use std::time::Duration;

use nodevouch_model::Moment;

const FIRST_RETRY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Write {
    Report { sequence: u64 },
    Renewal { sequence: u64 },
}

#[derive(Debug)]
pub struct Outbox {
    interval: Duration,
    sequence: u64,
    unsent: bool,
    report: Lane,
    lease: Lane,
}

#[derive(Debug, Default)]
struct Lane {
    busy: bool,
    started: Moment,
    not_before: Moment,
    failures: u32,
}

impl Outbox {
    /// For a NodeReport that has just been seen: it needs a report, and then a renewal at once.
    pub fn new(interval: Duration, last_sequence: u64) -> Self {
        Self { interval, sequence: last_sequence, unsent: true, report: Lane::default(), lease: Lane::default() }
    }

    /// A longer interval starts only after the next renewal, which the operator still expects at the old pace.
    pub fn set_interval(&mut self, interval: Duration) {
        self.interval = interval;
        self.lease.not_before = self.lease.not_before.min(self.lease.started + interval);
    }

    pub fn report_changed(&mut self) {
        self.unsent = true;
    }

    /// Every change has been acknowledged.
    pub fn delivered(&self) -> bool {
        !self.unsent && !self.report.busy
    }

    /// The write to start now. Its end must be told to [`Self::finished`].
    pub fn next(&mut self, now: Moment) -> Option<Write> {
        self.deadline().filter(|due| *due <= now)?;
        let (lane, write) = if std::mem::take(&mut self.unsent) {
            self.sequence += 1;
            (&mut self.report, Write::Report { sequence: self.sequence })
        } else {
            (&mut self.lease, Write::Renewal { sequence: self.sequence })
        };
        (lane.busy, lane.started) = (true, now);
        Some(write)
    }

    pub fn finished(&mut self, write: Write, succeeded: bool, now: Moment) {
        let (lane, pause) = match write {
            Write::Report { .. } => {
                self.unsent |= !succeeded;
                (&mut self.report, Duration::ZERO)
            }
            Write::Renewal { .. } => (&mut self.lease, self.interval),
        };
        lane.busy = false;
        if succeeded {
            (lane.failures, lane.not_before) = (0, lane.started + pause);
        } else {
            lane.not_before =
                now + FIRST_RETRY.saturating_mul(2u32.saturating_pow(lane.failures)).min(self.interval / 2);
            lane.failures = lane.failures.saturating_add(1);
        }
    }

    pub fn deadline(&self) -> Option<Moment> {
        let lane = if self.delivered() { &self.lease } else { &self.report };
        (!lane.busy).then_some(lane.not_before)
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_model::testing::at;

    use super::*;

    fn complete(outbox: &mut Outbox, now: f64, succeeded: bool) -> Option<Write> {
        outbox.next(at(now)).inspect(|write| outbox.finished(*write, succeeded, at(now)))
    }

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
    fn a_slow_renewal_does_not_hold_up_bad_news() {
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
