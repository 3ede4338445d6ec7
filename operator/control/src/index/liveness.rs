//! Decides whether a node's report is fresh, by the node's Lease.
//!
//! A renewal of the Lease vouches for the report whose sequence number it names. It can do so because the reporter's
//! verifying loop starts each renewal itself, and starts none while a report is undelivered.
//!
//! A report is fresh only while all of these hold:
//!
//! - This operator has itself seen the Lease renewed within three intervals and 250 ms, on its own monotonic clock.
//!   Nothing that is written in a Lease, its times included, can make a renewal last longer. A change that is seen in a
//!   list, not in a watch, may be of any age, so it is no renewal. After a cold start every node is therefore Unknown
//!   until it renews.
//! - The report that this renewal vouches for has arrived.
//! - The report and the Lease are from one instance of the reporter, and neither's sequence number has gone back.
//! - The report has not been behind the Lease for more than one interval.
//!
//! `node_state` also requires that the report belongs to this Node object, and names the Node's boot.
//!
//! After an [`Outage`] of the operator's watches each node gets the lost time back, so that one outage of the API
//! server turns nothing Unknown. A report that counts only by that extension is [`Freshness::ExtendedByOutage`].

use std::time::Duration;

use nodevouch_api::{NodeReportStatus, Outcome, Reason};
use nodevouch_model::Moment;

use crate::{objects::LeaseState, watch_health::Outage};

/// A report stops counting when this many renewals in a row are missing.
const MISSED_RENEWALS: u32 = 3;
/// How long the last of those renewals may take to arrive.
const SLACK: Duration = Duration::from_millis(250);

/// Why a report counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Freshness {
    Fresh,
    /// The report's time has run out, but only because of the operator's own outage. The node is not blamed for that.
    /// The report is no evidence either, so no `Ready: True` is written or prolonged on it.
    ExtendedByOutage,
}

impl Freshness {
    /// Returns the less fresh of the two.
    fn and(self, other: Self) -> Self {
        match self {
            Self::Fresh => other,
            Self::ExtendedByOutage => Self::ExtendedByOutage,
        }
    }
}

/// What the operator has seen of one node's Lease, and of its reports' sequence numbers.
#[derive(Debug, Default)]
pub(super) struct Liveness {
    lease: LeaseState,
    /// The newest renewal, until the report that it vouches for has arrived.
    unconfirmed: Option<Timer>,
    /// The last renewal whose report has arrived.
    renewal: Option<Renewal>,
    /// The reporter instance whose report was seen last.
    report_instance: String,
    /// The highest sequence number in any report of that instance.
    highest_report_sequence: u64,
    /// The highest sequence number that the Lease's present holder has written there.
    highest_lease_sequence: u64,
    /// Runs while the Lease names a report that has not arrived.
    behind: Option<Timer>,
    /// When the operator began to wait for a first renewal.
    waiting_since: Option<Moment>,
    /// The report counted at the last [`Self::assess`], as fresh or as extended.
    counted: bool,
    /// When the result of the last [`Self::assess`] changes, if nothing else happens.
    pub(super) deadline: Option<Moment>,
}

#[derive(Clone, Copy, Debug)]
struct Renewal {
    timer: Timer,
    /// How long the renewal lasts, by the interval that the node had when it was confirmed.
    lifetime: Duration,
}

/// The start of a time limit that an outage can extend.
#[derive(Clone, Copy, Debug)]
struct Timer {
    start: Moment,
    /// `start`, moved forward by the longest outage since.
    extended_start: Moment,
}

impl Timer {
    fn new(start: Moment) -> Self {
        Self { start, extended_start: start }
    }

    /// Outages do not add up, or an operator that kept losing contact would never blame a node. Only the longest
    /// counts, so a second outage before a node's next renewal can turn that node Unknown until it renews.
    fn extend_for_outage(&mut self, outage: Outage) {
        let length = outage.to.since(outage.from);
        let moved = (self.start + length).min(outage.to);
        self.extended_start = self.extended_start.max(moved);
    }
}

fn renewal_lifetime(interval: Duration) -> Duration {
    interval * MISSED_RENEWALS + SLACK
}

impl Liveness {
    /// Takes in the node's Lease. `seen_at` is `None` if the change may be of any age, as in a list.
    pub(super) fn observe(&mut self, lease: LeaseState, seen_at: Option<Moment>) {
        if lease == self.lease {
            return;
        }
        let same_holder = match (&self.lease, &lease) {
            (LeaseState::Held(old), LeaseState::Held(new)) => old.instance == new.instance,
            _ => false,
        };
        if !same_holder {
            self.renewal = None;
            self.highest_lease_sequence = 0;
        }
        self.unconfirmed = None;
        if let LeaseState::Held(heartbeat) = &lease
            && heartbeat.sequence >= self.highest_lease_sequence
        {
            self.unconfirmed = seen_at.map(Timer::new);
            self.highest_lease_sequence = heartbeat.sequence;
        }
        self.lease = lease;
    }

    /// Gives back the time in which no renewal or report could have arrived. A report that had already stopped counting
    /// gets nothing back. The result of [`Self::assess`] stays the same until `deadline`.
    pub(super) fn extend_for_outage(&mut self, outage: Outage) {
        if self.highest_lease_sequence > self.highest_report_sequence {
            // For all we know, the report has been behind for the whole outage.
            self.behind.get_or_insert(Timer::new(outage.from));
        }
        if !self.counted {
            return;
        }
        let renewal = self.renewal.as_mut().map(|renewal| &mut renewal.timer);
        for timer in [renewal, self.unconfirmed.as_mut(), self.behind.as_mut()].into_iter().flatten() {
            timer.extend_for_outage(outage);
        }
    }

    /// Whether the last confirmed renewal came after `moment`.
    pub(super) fn renewed_after(&self, moment: Moment) -> bool {
        self.renewal.as_ref().is_some_and(|renewal| renewal.timer.start > moment)
    }

    /// Returns how fresh the report is, or else the Unknown outcome that takes its place. Also sets `deadline`.
    pub(super) fn assess(
        &mut self,
        report: Option<&NodeReportStatus>,
        interval: Duration,
        now: Moment,
    ) -> Result<Freshness, Outcome> {
        self.deadline = None;
        let freshness = self.freshness(report, interval, now);
        self.counted = freshness.is_ok();
        freshness.map_err(|reason| Outcome::new(reason, explain(reason)))
    }

    fn freshness(
        &mut self,
        report: Option<&NodeReportStatus>,
        interval: Duration,
        now: Moment,
    ) -> Result<Freshness, Reason> {
        let report = report.ok_or(Reason::NoReport)?;
        self.record_sequence(report);
        let by_sequence = self.compare_with_lease(report, interval, now)?;
        let by_renewal = self.check_renewal(interval, now)?;
        Ok(by_sequence.and(by_renewal))
    }

    fn record_sequence(&mut self, report: &NodeReportStatus) {
        if self.report_instance != report.instance {
            self.report_instance = report.instance.clone();
            self.highest_report_sequence = 0;
        }
        self.highest_report_sequence = self.highest_report_sequence.max(report.sequence);
    }

    /// Checks that the report and the Lease agree. Confirms the newest renewal once its report has arrived.
    fn compare_with_lease(
        &mut self,
        report: &NodeReportStatus,
        interval: Duration,
        now: Moment,
    ) -> Result<Freshness, Reason> {
        let heartbeat = match &self.lease {
            // There is nothing to compare. There is no renewal either, so `check_renewal` fails.
            LeaseState::Vacant => return Ok(Freshness::Fresh),
            LeaseState::Released => return Err(Reason::ReporterStopped),
            LeaseState::Held(heartbeat) => heartbeat,
        };
        if heartbeat.instance != report.instance {
            return Err(Reason::ReporterRestarted);
        }
        if report.sequence < self.highest_report_sequence || heartbeat.sequence < self.highest_lease_sequence {
            return Err(Reason::SequenceRegressed);
        }
        if report.sequence < heartbeat.sequence {
            let behind = *self.behind.get_or_insert(Timer::new(now));
            return self.check_timer(behind, interval, now).ok_or(Reason::ReportBehind);
        }
        self.behind = None;
        // A renewal that arrived during an outage counts from the last contact, which can be before the previous one.
        if let Some(timer) = self.unconfirmed.take()
            && !self.renewed_after(timer.start)
        {
            self.renewal = Some(Renewal { timer, lifetime: renewal_lifetime(interval) });
        }
        Ok(Freshness::Fresh)
    }

    /// Checks that there is a confirmed renewal, and that it has not run out.
    fn check_renewal(&mut self, interval: Duration, now: Moment) -> Result<Freshness, Reason> {
        if let Some(Renewal { timer, lifetime }) = self.renewal {
            return self.check_timer(timer, lifetime, now).ok_or(Reason::ReporterSilent);
        }
        let overdue_at = *self.waiting_since.get_or_insert(now) + renewal_lifetime(interval);
        if now < overdue_at {
            self.add_deadline(overdue_at);
            Err(Reason::AwaitingRenewal)
        } else {
            Err(Reason::ReporterSilent)
        }
    }

    /// Returns whether the timer is within `limit` by itself or by its extension, and adds the deadline at which that
    /// ends. `None` if it has run out.
    fn check_timer(&mut self, timer: Timer, limit: Duration, now: Moment) -> Option<Freshness> {
        let fresh_until = timer.start + limit;
        if now < fresh_until {
            self.add_deadline(fresh_until);
            return Some(Freshness::Fresh);
        }
        let extended_until = timer.extended_start + limit;
        if now < extended_until {
            self.add_deadline(extended_until);
            return Some(Freshness::ExtendedByOutage);
        }
        None
    }

    fn add_deadline(&mut self, moment: Moment) {
        self.deadline = Some(self.deadline.map_or(moment, |deadline| deadline.min(moment)));
    }
}

/// The message for a reason that this module gives.
fn explain(reason: Reason) -> &'static str {
    match reason {
        Reason::NoReport => "no reporter has reported; check that its pod is scheduled on this node and running",
        Reason::AwaitingRenewal => "waiting to see the reporter renew its Lease",
        Reason::ReporterStopped => "the reporter has shut down; check that its pod comes back",
        Reason::ReporterRestarted => {
            "the report and the Lease are from different reporters; check that only one runs here"
        }
        Reason::SequenceRegressed => "the report or the Lease has gone back to an older one; waiting for the next",
        Reason::ReportBehind => "the Lease speaks of a newer report than the operator has received",
        // `ReporterSilent` is the only other one.
        _ => "the reporter has missed three renewals of its Lease; check its pod, the node and its network",
    }
}
