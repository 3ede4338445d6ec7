//! Tells the gate whether a node is there, is going down, or is lost and may come back in another boot.
//!
//! A node is lost if neither its kubelet nor its reporter is heard from. One of them alone is not enough: the reporter
//! is away during its own upgrade, and Nodes can be NotReady for a while after an outage of the control plane.

use std::time::Duration;

use nodevouch_api::Reason;
use nodevouch_model::Moment;

/// How long the nodes get to find the API server again after the operator has.
const RECONNECT_TIME: Duration = Duration::from_secs(120);
/// How late a renewal may be before it counts as missed.
const RENEWAL_SLACK: Duration = Duration::from_secs(10);

/// What is known of whether a node is up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Contact {
    /// The node has a fresh report from the Node's boot, and has missed no renewal since.
    Fresh,
    /// The node's last report says that it has begun to shut down.
    ShuttingDown,
    /// The Node is not Ready, and its reporter has missed a renewal.
    Lost,
    /// None of those holds.
    #[default]
    Uncertain,
}

/// When a node's reporter was last known to work.
#[derive(Debug, Default)]
pub(super) struct LastHeard {
    /// When the reporter last wrote its Lease.
    reporter: Option<Moment>,
    /// When the result of the last [`Self::assess_lost`] may change, if nothing else happens.
    pub(super) deadline: Option<Moment>,
}

impl LastHeard {
    /// `seen_at` is `None` if the write may be of any age.
    pub(super) fn reporter_wrote(&mut self, seen_at: Option<Moment>) {
        self.reporter = self.reporter.max(seen_at);
    }

    /// When the reporter will have missed a renewal.
    pub(super) fn renewal_missed_at(&self, interval: Duration) -> Moment {
        self.reporter.unwrap_or_default() + interval + RENEWAL_SLACK
    }

    /// Returns whether the node is lost, and sets `deadline`. `not_fresh` is why the node's report does not count, and
    /// `watching_since` is when the operator started, or its last outage ended.
    pub(super) fn assess_lost(
        &mut self,
        node_is_unready: bool,
        not_fresh: Option<Reason>,
        interval: Duration,
        watching_since: Moment,
        now: Moment,
    ) -> bool {
        self.deadline = None;
        if !node_is_unready || not_fresh == Some(Reason::NoReport) {
            return false;
        }
        let is_silent = matches!(not_fresh, Some(Reason::ReporterSilent | Reason::ReporterStopped));
        // One missed renewal is enough, because in a large fleet the three that make a reporter silent take minutes.
        let lost_at =
            self.renewal_missed_at(interval).max(watching_since + RECONNECT_TIME.max(interval + RENEWAL_SLACK));
        self.deadline = (now < lost_at).then_some(lost_at);
        now >= lost_at || (is_silent && self.reporter > Some(watching_since))
    }
}
