//! Whether a node's report can be believed right now.
//!
//! Only a renewal that this operator saw happen counts, timed on its own clock, and only once the report that it vouches
//! for has arrived. Nothing that is written in a Lease, its times included, can make it last longer.

use std::time::Duration;

use nodevouch_api::{NodeReportStatus, Outcome, Reason};
use nodevouch_model::Moment;

use crate::{objects::LeaseState, watch_health::Outage};

const MISSED_RENEWALS: u32 = 3;
/// For the last of them to arrive.
const SLACK: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Freshness {
    Fresh,
    /// The report's time has run out, but only while the operator was cut off.
    Excused,
}

impl Freshness {
    /// The less fresh of the two.
    fn and(self, other: Self) -> Self {
        match self {
            Self::Fresh => other,
            Self::Excused => Self::Excused,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Liveness {
    hold: LeaseState,
    /// A renewal that waits for its report.
    unconfirmed: Option<Heard>,
    renewal: Option<Renewal>,
    /// The instance whose report was seen last, and the highest sequence in any of its reports.
    reported: (String, u64),
    /// The highest sequence that the Lease's present holder has written there.
    leased: u64,
    /// Since when the Lease has spoken of a report that has not arrived.
    behind: Option<Heard>,
    first_assessed: Option<Moment>,
    believed: bool,
    pub(super) deadline: Option<Moment>,
}

#[derive(Clone, Copy, Debug)]
struct Renewal {
    heard: Heard,
    lasts: Duration,
}

/// When a wait began.
#[derive(Clone, Copy, Debug)]
struct Heard {
    at: Moment,
    /// Later by the time that the operator has since been cut off.
    excused: Moment,
}

impl Heard {
    fn at(at: Moment) -> Self {
        Self { at, excused: at }
    }

    /// Gaps do not add up, or an operator that kept losing contact would never blame a node. The longest counts.
    fn extend_for_outage(&mut self, gap: Outage) {
        self.excused = self.excused.max((self.at + gap.to.since(gap.from)).min(gap.to));
    }
}

fn allowance(interval: Duration) -> Duration {
    interval * MISSED_RENEWALS + SLACK
}

impl Liveness {
    /// `seen_at` is absent when the change may be of any age, as in a list.
    pub(super) fn observe(&mut self, hold: LeaseState, seen_at: Option<Moment>) {
        if hold == self.hold {
            return;
        }
        let continues = matches!((&self.hold, &hold), (LeaseState::Held(old), LeaseState::Held(new)) if old.instance == new.instance);
        if !continues {
            (self.renewal, self.leased) = (None, 0);
        }
        self.unconfirmed = None;
        if let LeaseState::Held(beat) = &hold {
            self.unconfirmed = seen_at.filter(|_| beat.sequence >= self.leased).map(Heard::at);
            self.leased = self.leased.max(beat.sequence);
        }
        self.hold = hold;
    }

    /// Gives back the time in which a renewal or a report could not have been heard. That changes nothing before
    /// `deadline`.
    pub(super) fn extend_for_outage(&mut self, gap: Outage) {
        if self.leased > self.reported.1 {
            // For all we know, the report has been behind for the whole gap.
            self.behind.get_or_insert(Heard::at(gap.from));
        }
        if self.believed {
            let renewed = self.renewal.iter_mut().map(|renewal| &mut renewal.heard);
            renewed.chain(&mut self.unconfirmed).chain(&mut self.behind).for_each(|heard| heard.extend_for_outage(gap));
        }
    }

    pub(super) fn renewed_after(&self, moment: Moment) -> bool {
        self.renewal.as_ref().is_some_and(|renewal| renewal.heard.at > moment)
    }

    /// Also sets `deadline`, at which the answer changes if nothing else happens.
    pub(super) fn assess(
        &mut self,
        report: Option<&NodeReportStatus>,
        interval: Duration,
        now: Moment,
    ) -> Result<Freshness, Outcome> {
        self.deadline = None;
        let story = self.consistent(report, interval, now);
        let belief = story.and_then(|belief| Ok(belief.and(self.timely(interval, now)?)));
        self.believed = belief.is_ok();
        belief.map_err(|reason| Outcome::new(reason, explain(reason)))
    }

    /// Do the report and the Lease tell one story?
    fn consistent(
        &mut self,
        report: Option<&NodeReportStatus>,
        interval: Duration,
        now: Moment,
    ) -> Result<Freshness, Reason> {
        let report = report.ok_or(Reason::NoReport)?;
        if self.reported.0 != report.instance {
            self.reported = (report.instance.clone(), 0);
        }
        self.reported.1 = self.reported.1.max(report.sequence);
        let beat = match &self.hold {
            LeaseState::Vacant => return Ok(Freshness::Fresh),
            LeaseState::Released => return Err(Reason::ReporterStopped),
            LeaseState::Held(beat) if beat.instance != report.instance => return Err(Reason::ReporterRestarted),
            LeaseState::Held(beat) => beat,
        };
        if report.sequence < self.reported.1 || beat.sequence < self.leased {
            return Err(Reason::SequenceRegressed);
        }
        if report.sequence < beat.sequence {
            let since = *self.behind.get_or_insert(Heard::at(now));
            return self.within(interval, since, now).ok_or(Reason::ReportBehind);
        }
        self.behind = None;
        // One that came while cut off can be dated before the last.
        if let Some(heard) = self.unconfirmed.take().filter(|heard| !self.renewed_after(heard.at)) {
            self.renewal = Some(Renewal { heard, lasts: allowance(interval) });
        }
        Ok(Freshness::Fresh)
    }

    fn timely(&mut self, interval: Duration, now: Moment) -> Result<Freshness, Reason> {
        let Some(Renewal { heard, lasts }) = self.renewal else {
            let overdue = *self.first_assessed.get_or_insert(now) + allowance(interval);
            return Err(if self.before(overdue, now) { Reason::AwaitingRenewal } else { Reason::ReporterSilent });
        };
        self.within(lasts, heard, now).ok_or(Reason::ReporterSilent)
    }

    fn within(&mut self, limit: Duration, since: Heard, now: Moment) -> Option<Freshness> {
        if self.before(since.at + limit, now) {
            Some(Freshness::Fresh)
        } else {
            self.before(since.excused + limit, now).then_some(Freshness::Excused)
        }
    }

    /// Whether `moment` is still to come. If so it is a deadline.
    fn before(&mut self, moment: Moment, now: Moment) -> bool {
        if now < moment {
            self.deadline = Some(self.deadline.map_or(moment, |deadline| deadline.min(moment)));
        }
        now < moment
    }
}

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
        _ => "the reporter has missed three renewals of its Lease; check its pod, the node and its network",
    }
}
