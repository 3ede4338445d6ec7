//! One node as the operator sees it: its Node, NodeReport, Lease and reporter pod, and what follows from them.

use std::{cell::LazyCell, sync::LazyLock, time::Duration};

use nodevouch_api::{
    CheckResult, DeclarationKey, Labels, MAX_CHECKS_PER_KIND, NodeReportSpec, NodeReportStatus, Outcome, Reason,
    Verdict,
};
use nodevouch_evidence::Digest;
use nodevouch_model::{
    Moment,
    plan::{self, Plan, Target},
};

use super::{
    changes::ChangeTracker,
    details::{self, NodeDetail},
    liveness::{Freshness, Liveness},
    renew_interval::RenewInterval,
    summary::NodeVerdict,
};
use crate::{
    objects::{LeaseState, NodeFacts, OwnedObject, ReportFacts},
    watch_health::Outage,
};

/// How long a new node may take to report before it counts as Unknown.
pub const JOINING: Duration = Duration::from_secs(300);

/// A write that brings a node's objects in line. Those of a Node that is gone, or was made again, are deleted.
#[derive(Clone, Debug, PartialEq)]
pub enum NodeObjectOp {
    CreateLease { node_uid: String },
    DeleteLease { uid: String },
    CreateReport { node_uid: String, spec: NodeReportSpec },
    UpdateReport { spec: NodeReportSpec },
    DeleteReport { uid: String },
}

/// Names a [`NodeObjectOp`] without its content.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PendingOp {
    CreateLease,
    DeleteLease,
    CreateReport,
    /// With the digest of the spec to write.
    UpdateReport(Digest),
    DeleteReport,
}

#[derive(Debug, Default)]
pub(super) struct NodeState {
    node: Option<NodeFacts>,
    report: Option<ReportFacts>,
    lease: Option<OwnedObject>,
    liveness: Liveness,
    reporter_unready: bool,
    /// When the Node or its reporter pod last turned unready, and which. A pass needs a renewal after that.
    doubted: Option<(Moment, Reason)>,
    joining: Joining,
    /// Its report was believed when it last voted.
    believed: bool,
    /// It is believed, and has yet to answer its present declarations.
    pub(super) awaiting_report: bool,
    /// As of when it last voted.
    pub(super) pending_op: Option<PendingOp>,
    known: ChangeTracker,
}

/// How a node counts for a declaration, and what it adds to its status.
pub(super) type NodeResult = (NodeVerdict, Option<NodeDetail>);

#[derive(Debug, Default)]
enum Joining {
    /// The node is young, and its report has not been looked at yet.
    Perhaps {
        until: Moment,
    },
    Yes {
        until: Moment,
    },
    #[default]
    No,
}

impl NodeState {
    /// Says whether anything changed. `age` is the Node's at `now`.
    pub(super) fn set_node(&mut self, node: Option<(NodeFacts, Duration)>, now: Moment) -> bool {
        let (node, age) = node.unzip();
        if node == self.node {
            return false;
        }
        if node.as_ref().map(|node| &node.uid) != self.node.as_ref().map(|node| &node.uid) {
            self.known.forget_keys();
            self.joining = Joining::Perhaps { until: now + JOINING.saturating_sub(age.unwrap_or(JOINING)) };
        }
        if node.as_ref().is_some_and(|node| node.unready) {
            self.doubted = Some((now, Reason::NodeNotReady));
        }
        self.node = node;
        true
    }

    pub(super) fn set_report(&mut self, report: Option<ReportFacts>) {
        self.report = report;
    }

    /// Its report's evidence, whether or not that is believed, and what was known before it.
    pub(super) fn report_and_tracker(&mut self) -> (Option<&NodeReportStatus>, &mut ChangeTracker) {
        (self.report.as_ref().and_then(|report| report.status.as_ref()), &mut self.known)
    }

    pub(super) fn facts(&self) -> Option<&NodeFacts> {
        self.node.as_ref()
    }

    /// Nothing, unless its report is believed.
    pub(super) fn fresh_checks(&self) -> Option<&[CheckResult]> {
        self.report.as_ref()?.status.as_ref().filter(|_| self.believed).map(|status| &*status.checks)
    }

    pub(super) fn set_lease(&mut self, lease: Option<(OwnedObject, LeaseState)>, seen_at: Option<Moment>) {
        let (lease, hold) = lease.unzip();
        // A Lease that appears with a holder may have come from a backup.
        let seen_at = seen_at.filter(|_| lease == self.lease);
        if lease != self.lease {
            self.liveness = Liveness::default();
        }
        self.liveness.observe(hold.unwrap_or_default(), seen_at);
        self.lease = lease;
    }

    /// Says whether anything changed.
    pub(super) fn set_reporter_unready(&mut self, unready: bool, now: Moment) -> bool {
        if unready && !self.reporter_unready {
            self.doubted = Some((now, Reason::ReporterNotReady));
        }
        std::mem::replace(&mut self.reporter_unready, unready) != unready
    }

    pub(super) fn extend_for_outage(&mut self, gap: Outage) {
        self.liveness.extend_for_outage(gap);
    }

    /// Nothing, unless it is a Node that counts.
    pub(super) fn labels(&self) -> Option<&Labels> {
        self.node.as_ref().filter(|node| !node.terminating).map(|node| &node.labels)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.node.is_none() && self.report.is_none() && self.lease.is_none() && !self.reporter_unready
    }

    pub(super) fn deadline(&self) -> Option<Moment> {
        let joined = match self.joining {
            Joining::Yes { until } => Some(until),
            _ => None,
        };
        joined.into_iter().chain(self.liveness.deadline).min()
    }

    pub(super) fn interval(&self) -> Duration {
        plan::renew_interval(self.report.as_ref().and_then(|report| report.renew_interval_seconds))
    }

    fn owns(&self, object: &OwnedObject) -> bool {
        self.node.as_ref().is_some_and(|node| object.node_uid.as_ref() == Some(&node.uid))
    }

    /// Which write its NodeReport or Lease needs next.
    pub(super) fn needed_op(&self, name: &str, plan: &Plan, interval: RenewInterval) -> Option<PendingOp> {
        if self.lease.as_ref().is_some_and(|lease| !self.owns(lease)) {
            return Some(PendingOp::DeleteLease);
        }
        if self.report.as_ref().is_some_and(|report| !self.owns(&report.object)) {
            return Some(PendingOp::DeleteReport);
        }
        // Making objects for a terminating Node would fight the garbage collector.
        let node = self.node.as_ref().filter(|node| !node.terminating && plan::is_linux(&node.labels))?;
        match (&self.lease, &self.report) {
            (None, _) => Some(PendingOp::CreateLease),
            (Some(_), None) => Some(PendingOp::CreateReport),
            (Some(_), Some(report)) => {
                let wanted = plan::spec_digest(&self.wanted_spec(name, node, plan, interval));
                (report.spec != Some(wanted)).then_some(PendingOp::UpdateReport(wanted))
            }
        }
    }

    /// That write in full.
    pub(super) fn object_op(&self, name: &str, plan: &Plan, interval: RenewInterval) -> Option<NodeObjectOp> {
        let node = self.node.as_ref();
        Some(match self.needed_op(name, plan, interval)? {
            PendingOp::DeleteLease => NodeObjectOp::DeleteLease { uid: self.lease.as_ref()?.uid.clone() },
            PendingOp::DeleteReport => NodeObjectOp::DeleteReport { uid: self.report.as_ref()?.object.uid.clone() },
            PendingOp::CreateLease => NodeObjectOp::CreateLease { node_uid: node?.uid.clone() },
            PendingOp::CreateReport => {
                let spec = self.wanted_spec(name, node?, plan, interval);
                NodeObjectOp::CreateReport { node_uid: node?.uid.clone(), spec }
            }
            PendingOp::UpdateReport(_) => {
                NodeObjectOp::UpdateReport { spec: self.wanted_spec(name, node?, plan, interval) }
            }
        })
    }

    fn wanted_spec(&self, name: &str, node: &NodeFacts, plan: &Plan, interval: RenewInterval) -> NodeReportSpec {
        let seconds = interval.seconds(self.report.as_ref().and_then(|report| report.renew_interval_seconds));
        plan::report_spec(&plan.selecting(name, &node.labels), seconds)
    }

    /// This node's vote on each declaration that selects it.
    pub(super) fn evaluate<'a>(
        &mut self,
        name: &str,
        plan: &'a Plan,
        now: Moment,
    ) -> Vec<(&'a DeclarationKey, NodeResult)> {
        let owned = self.report.as_ref().is_some_and(|report| self.owns(&report.object));
        let status = self.report.as_ref().filter(|_| owned).and_then(|report| report.status.as_ref());
        let belief = self.liveness.assess(status, self.interval(), now);
        let doubt = self.doubt(status);
        // Once a failure has counted, silence must not turn it back into joining, and Ready with it to True.
        let failed = status.is_some_and(|status| status.checks.iter().any(|check| check.verdict == Verdict::Failed));
        let unproven = belief.is_err() || (doubt.is_some() && !failed);
        self.joining = match self.joining {
            Joining::Perhaps { until } if status.is_none() && now < until => Joining::Yes { until },
            Joining::Yes { until } if unproven && now < until => Joining::Yes { until },
            _ => Joining::No,
        };
        (self.believed, self.awaiting_report) = (false, false);
        let Some(node) = self.node.as_ref().filter(|node| !node.terminating) else { return Vec::new() };
        let report = belief.and_then(|belief| Ok((belief, in_this_boot(status, node)?)));
        self.believed = matches!(report, Ok((Freshness::Fresh, _)));
        let selected = plan.selecting(name, &node.labels);
        let spec = LazyCell::new(|| plan::report_spec(&selected, 0));
        let left_out = |key| (selected.len() > MAX_CHECKS_PER_KIND).then(|| plan::left_out(&spec, key)).flatten();
        let vote = |key: &'a DeclarationKey, target: &Target| {
            let (belief, status) = report.as_ref().map_err(Clone::clone)?;
            let check = status.checks.iter().find(|c| c.kind == key.kind && *c.name == key.name && target.accepts(c));
            let check = check.ok_or_else(|| left_out(key).unwrap_or_else(|| AWAITING_EVIDENCE.clone()))?;
            let (outcome, note) = (check.outcome(), details::of_check(target, check));
            match (outcome.verdict(), &doubt, belief) {
                (Verdict::Verified, Some(doubt), _) => Err(doubt.clone()),
                (Verdict::Verified, None, Freshness::Excused) => Ok((NodeVerdict::Excused, note)),
                _ => Ok((outcome.into(), note)),
            }
        };
        let joining = matches!(self.joining, Joining::Yes { .. });
        let unbelieved = |outcome: Outcome| (if joining { NodeVerdict::Joining } else { outcome.into() }, None);
        let votes: Vec<_> =
            selected.iter().map(|(key, target)| (*key, vote(key, target).unwrap_or_else(unbelieved))).collect();
        let awaited = |vote: &NodeVerdict| matches!(vote, NodeVerdict::Unverified(outcome) if outcome.reason == Reason::AwaitingEvidence);
        self.awaiting_report = votes.iter().any(|(_, (vote, _))| awaited(vote));
        votes
    }

    /// Why a live reporter's passes do not count. Its failures still do: when containerd stops, the Node turns unready,
    /// and that must not hide the report that says why.
    fn doubt(&self, status: Option<&NodeReportStatus>) -> Option<Outcome> {
        let reason = if self.node.as_ref()?.unready {
            Reason::NodeNotReady
        } else if self.reporter_unready {
            Reason::ReporterNotReady
        } else if status.is_some_and(|status| status.boot_id.is_none()) {
            return Some(Outcome::new(Reason::BootMismatch, "the report names no boot; see the reporter's log"));
        } else {
            self.doubted.filter(|(since, _)| !self.liveness.renewed_after(*since))?.1
        };
        let message = match reason {
            Reason::NodeNotReady => "the Node is not Ready; see kubectl describe node",
            _ => "the reporter's pod is not Ready; see its events and its log",
        };
        Some(Outcome::new(reason, message))
    }
}

fn in_this_boot<'a>(status: Option<&'a NodeReportStatus>, node: &NodeFacts) -> Result<&'a NodeReportStatus, Outcome> {
    let other_boot =
        |status: &NodeReportStatus| status.boot_id.as_ref().zip(node.boot_id.as_ref()).is_some_and(|(a, b)| a != b);
    status.filter(|status| !other_boot(status)).ok_or_else(|| {
        Outcome::new(
            Reason::BootMismatch,
            "the report and the Node are from different boots; waiting for both to catch up",
        )
    })
}

/// After an edit every node has this for a while, so they share it.
static AWAITING_EVIDENCE: LazyLock<Outcome> = LazyLock::new(|| {
    let message = "the reporter has not verified this version of the declaration; if that lasts, look for failed writes \
                   in the operator's log, or upgrade the reporter";
    Outcome::new(Reason::AwaitingEvidence, message)
});
