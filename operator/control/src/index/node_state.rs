//! One node as the operator sees it: its Node, NodeReport, Lease and reporter pod, and what follows from them.

use std::{collections::BTreeMap, sync::LazyLock, time::Duration};

use nodevouch_api::{CheckResult, DeclarationKey, Labels, NodeReportSpec, NodeReportStatus, Outcome, Reason, Verdict};
use nodevouch_evidence::Digest;
use nodevouch_model::{
    Moment,
    plan::{self, Plan, Target},
};

use super::{
    changes::ChangeTracker,
    contact::{Contact, LastHeard},
    details::{self, NodeDetail},
    liveness::{Freshness, Liveness},
    renew_interval::RenewInterval,
    summary::NodeVerdict,
};
use crate::{
    objects::{LeaseState, NodeFacts, OwnedObject, ReportFacts, SpecFacts},
    watch_health::Outage,
};

/// How long a new node may take to report before it counts as Unknown.
pub const JOINING: Duration = Duration::from_secs(300);
/// How long a Node that is being removed does not count at all. A drain that is blocked can leave pods on it for hours.
const REMOVAL: Duration = Duration::from_secs(600);

/// A write that a node's NodeReport or Lease needs. The objects of a Node that is gone, or was made again, are deleted.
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
    /// Holds the digest of the spec to write.
    UpdateReport(Digest),
    DeleteReport,
}

/// One node's objects, and the result of its last evaluation.
#[derive(Debug, Default)]
pub(super) struct NodeState {
    node: Option<NodeFacts>,
    report: Option<ReportFacts>,
    lease: Option<OwnedObject>,
    liveness: Liveness,
    reporter_unready: bool,
    /// For a Node that is terminating, when its failures begin to count again.
    removal_overdue_at: Option<Moment>,
    /// That time had not come at the last evaluation.
    awaits_removal: bool,
    /// When the Node or its reporter's pod was last noted as unready, and which of them. A pass needs a later renewal.
    last_unready: Option<(Moment, Reason)>,
    joining: Joining,
    last_heard: LastHeard,
    /// The report was fresh, and from the Node's boot, at the last evaluation.
    is_fresh: bool,
    /// At the last evaluation, only the operator's own start or outage kept the report from being fresh.
    pub(super) awaits_renewal: bool,
    /// Whether the node was up at the last evaluation.
    pub(super) contact: Contact,
    /// The report counts, but has no result yet for the present version of some declaration.
    pub(super) awaiting_report: bool,
    /// The write that the node's objects needed at the last evaluation.
    pub(super) pending_op: Option<PendingOp>,
    tracker: ChangeTracker,
}

/// A node's verdict for one declaration, and what the node adds to that declaration's status.
pub(super) type NodeResult = (NodeVerdict, Option<NodeDetail>);

/// Whether a node is so new that its lack of evidence does not count against Ready. A Node joins at most once.
#[derive(Clone, Copy, Debug, Default)]
enum Joining {
    /// The Node has just been seen, and has not been evaluated yet.
    Undecided {
        until: Moment,
    },
    Yes {
        until: Moment,
    },
    #[default]
    No,
}

impl Joining {
    /// Returns the state after an evaluation. A node that already has a report at its first evaluation is not new.
    fn next(self, has_report: bool, lacks_evidence: bool, now: Moment) -> Self {
        match self {
            Self::Undecided { until } if !has_report && now < until => Self::Yes { until },
            Self::Yes { until } if lacks_evidence && now < until => Self::Yes { until },
            Self::Undecided { .. } | Self::Yes { .. } | Self::No => Self::No,
        }
    }

    /// When the node stops joining at the latest. `None` unless it is joining.
    fn deadline(self) -> Option<Moment> {
        match self {
            Self::Yes { until } => Some(until),
            Self::Undecided { .. } | Self::No => None,
        }
    }
}

impl NodeState {
    /// Sets the Node, which comes with its age at `now`. Returns whether it has changed.
    pub(super) fn set_node(&mut self, node: Option<(NodeFacts, Duration)>, now: Moment) -> bool {
        let (node, age) = node.unzip();
        if node == self.node {
            return false;
        }
        if node.as_ref().map(|node| &node.uid) != self.node.as_ref().map(|node| &node.uid) {
            self.tracker.forget_keys();
            self.joining = Joining::Undecided { until: now + JOINING.saturating_sub(age.unwrap_or(JOINING)) };
        }
        let is_terminating = node.as_ref().is_some_and(|node| node.terminating);
        self.removal_overdue_at = is_terminating.then(|| self.removal_overdue_at.unwrap_or(now + REMOVAL));
        if node.as_ref().is_some_and(|node| node.unready) {
            self.last_unready = Some((now, Reason::NodeNotReady));
        }
        self.node = node;
        true
    }

    pub(super) fn set_report(&mut self, report: Option<ReportFacts>) {
        self.report = report;
    }

    /// Returns the report's status, fresh or not, and the tracker that remembers the earlier reports.
    pub(super) fn report_and_tracker(&mut self) -> (Option<&NodeReportStatus>, &mut ChangeTracker) {
        (self.report.as_ref().and_then(|report| report.status.as_ref()), &mut self.tracker)
    }

    pub(super) fn soft_reboots(&self) -> Option<u32> {
        in_this_boot(self.report.as_ref()?.status.as_ref(), self.node.as_ref()?).ok()?.soft_reboots
    }

    pub(super) fn facts(&self) -> Option<&NodeFacts> {
        self.node.as_ref()
    }

    pub(super) fn is_joining(&self) -> bool {
        matches!(self.joining, Joining::Yes { .. })
    }

    /// The report's status, fresh or not. `None` if the report is not that of the present Node.
    pub(super) fn owned_status(&self) -> Option<&NodeReportStatus> {
        self.report.as_ref().filter(|report| self.owns(&report.object))?.status.as_ref()
    }

    /// The report's status. `None` unless the report is fresh.
    pub(super) fn fresh_status(&self) -> Option<&NodeReportStatus> {
        self.report.as_ref()?.status.as_ref().filter(|_| self.is_fresh)
    }

    pub(super) fn set_lease(&mut self, lease: Option<(OwnedObject, LeaseState)>, seen_at: Option<Moment>) {
        let (object, state) = lease.unzip();
        let state = state.unwrap_or_default();
        if object == self.lease {
            self.last_heard.reporter_wrote(seen_at);
            self.liveness.observe(state, seen_at);
        } else {
            // A Lease that appears with a holder may have come from a backup, so its first state is no renewal.
            self.liveness = Liveness::default();
            self.liveness.observe(state, None);
        }
        self.lease = object;
    }

    /// Sets whether the reporter's pod is unready. Returns whether that has changed.
    pub(super) fn set_reporter_unready(&mut self, unready: bool, now: Moment) -> bool {
        let changed = unready != self.reporter_unready;
        if changed && unready {
            self.last_unready = Some((now, Reason::ReporterNotReady));
        }
        self.reporter_unready = unready;
        changed
    }

    pub(super) fn extend_for_outage(&mut self, outage: Outage) {
        self.liveness.extend_for_outage(outage);
    }

    /// The Node's labels. `None` if it is gone or terminating.
    pub(super) fn labels(&self) -> Option<&Labels> {
        self.node.as_ref().filter(|node| !node.terminating).map(|node| &node.labels)
    }

    /// Whether nothing of the node is left to remember.
    pub(super) fn is_empty(&self) -> bool {
        self.node.is_none() && self.report.is_none() && self.lease.is_none() && !self.reporter_unready
    }

    /// When the node must be evaluated again, if none of its objects changes before.
    pub(super) fn deadline(&self) -> Option<Moment> {
        let removal = self.removal_overdue_at.filter(|_| self.awaits_removal);
        [self.joining.deadline(), self.liveness.deadline, self.last_heard.deadline, removal].into_iter().flatten().min()
    }

    /// How often the node's reporter has been told to renew its Lease.
    pub(super) fn interval(&self) -> Duration {
        plan::renew_interval(self.stored_spec().map(|spec| spec.renew_interval_seconds))
    }

    fn stored_spec(&self) -> Option<&SpecFacts> {
        self.report.as_ref()?.spec.as_ref()
    }

    /// Whether the object belongs to the present Node, and not to an earlier one of the same name.
    fn owns(&self, object: &OwnedObject) -> bool {
        self.node.as_ref().is_some_and(|node| object.node_uid.as_ref() == Some(&node.uid))
    }

    /// Which write the node's NodeReport or Lease needs next.
    pub(super) fn needed_op(&self, name: &str, plan: &Plan, interval: RenewInterval) -> Option<PendingOp> {
        if self.lease.as_ref().is_some_and(|lease| !self.owns(lease)) {
            return Some(PendingOp::DeleteLease);
        }
        if self.report.as_ref().is_some_and(|report| !self.owns(&report.object)) {
            return Some(PendingOp::DeleteReport);
        }
        // Making objects for a terminating Node would fight the garbage collector.
        let node = self.node.as_ref().filter(|node| !node.terminating && plan::can_run_reporter(&node.labels))?;
        match (&self.lease, &self.report) {
            (None, _) => Some(PendingOp::CreateLease),
            (Some(_), None) => Some(PendingOp::CreateReport),
            (Some(_), Some(_)) => {
                let wanted = plan::spec_digest(&self.wanted_spec(name, node, plan, interval));
                self.stored_spec().is_none_or(|spec| spec.digest != wanted).then_some(PendingOp::UpdateReport(wanted))
            }
        }
    }

    /// The write that [`Self::needed_op`] names, with its content.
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
        let seconds = interval.seconds(self.stored_spec().map(|spec| spec.renew_interval_seconds));
        let mut targets = plan.selecting(name, &node.labels);
        self.refuse_excess(&mut targets);
        plan::report_spec(&targets, seconds)
    }

    /// Removes the targets that the node's NodeReport has no room for, and returns them.
    fn refuse_excess<'a>(
        &self,
        targets: &mut Vec<(&'a DeclarationKey, &'a Target)>,
    ) -> BTreeMap<&'a DeclarationKey, Outcome> {
        plan::refuse_excess(targets, |key| self.stored_spec().is_some_and(|spec| spec.lists(key)))
    }

    /// Returns the node's result for each declaration that selects it. `watching_since` is when the operator started,
    /// or its last outage ended.
    pub(super) fn evaluate<'a>(
        &mut self,
        name: &str,
        plan: &'a Plan,
        watching_since: Moment,
        now: Moment,
    ) -> Vec<(&'a DeclarationKey, NodeResult)> {
        let owned = self.report.as_ref().is_some_and(|report| self.owns(&report.object));
        let status = self.report.as_ref().filter(|_| owned).and_then(|report| report.status.as_ref());
        let freshness = self.liveness.assess(status, self.interval(), now);
        let instead_of_pass = self.instead_of_pass(status);

        // A failure that counts ends the joining. Otherwise later silence would hide it again, and turn Ready True.
        let failed = status.is_some_and(|status| status.checks.iter().any(|check| check.verdict == Verdict::Failed));
        let lacks_evidence = freshness.is_err() || (instead_of_pass.is_some() && !failed);
        self.joining = self.joining.next(status.is_some(), lacks_evidence, now);
        let is_joining = self.is_joining();

        let not_fresh = freshness.as_ref().err().map(|outcome| outcome.reason);
        let node_is_unready = self.node.as_ref().is_some_and(|node| node.unready);
        let is_lost = self.last_heard.assess_lost(node_is_unready, not_fresh, self.interval(), watching_since, now);
        let has_missed_renewal = now >= self.last_heard.renewal_missed_at(self.interval());

        self.is_fresh = false;
        self.awaiting_report = false;
        self.awaits_removal = self.removal_overdue_at.is_some_and(|overdue| now < overdue);
        let is_leaving = |node: &NodeFacts| node.terminating && (self.awaits_removal || node.unready);
        let Some(node) = self.node.as_ref().filter(|node| !is_leaving(node)) else { return Vec::new() };
        let is_shutting_down = in_this_boot(status, node).is_ok_and(|status| status.shutting_down);
        let report = match (freshness, &instead_of_pass) {
            _ if is_shutting_down => Err(shutting_down()),
            // The gate leaves a Node's condition as it is while a renewal is awaited, and that may be True.
            (Err(awaited), Some(instead)) if awaited.reason == Reason::AwaitingRenewal && self.is_unready() => {
                Err(instead.clone())
            }
            (freshness, _) => freshness.and_then(|freshness| Ok((freshness, in_this_boot(status, node)?))),
        };
        self.is_fresh = matches!(report, Ok((Freshness::Fresh, _)));
        self.awaits_renewal =
            report.as_ref().map_or_else(|why| why.reason == Reason::AwaitingRenewal, |_| !self.is_fresh);
        self.contact = match (is_shutting_down, is_lost, self.is_fresh && !has_missed_renewal) {
            (true, _, _) => Contact::ShuttingDown,
            (false, true, _) => Contact::Lost,
            (false, false, true) => Contact::Fresh,
            (false, false, false) => Contact::Uncertain,
        };

        let mut selected = plan.selecting(name, &node.labels);
        let refused = self.refuse_excess(&mut selected);
        // An `Err` says why the node has no result that counts.
        let result_of = |key: &DeclarationKey, target: &Target| -> Result<NodeResult, Outcome> {
            let (freshness, status) = report.as_ref().map_err(Clone::clone)?;
            let check = find_check(&status.checks, key, target).ok_or_else(|| AWAITING_EVIDENCE.clone())?;
            let outcome = check.outcome();
            let detail = details::of_check(target, check);
            match (outcome.verdict(), &instead_of_pass, freshness) {
                (Verdict::Verified, Some(instead), _) => Err(instead.clone()),
                // A stale verdict also says that the daemon works.
                (Verdict::Failed, Some(instead), _) if outcome.reason.is_stale() => Err(instead.clone()),
                (Verdict::Verified, None, Freshness::ExtendedByOutage) => Ok((NodeVerdict::ExtendedByOutage, detail)),
                _ => Ok((outcome.into(), detail)),
            }
        };
        let without_result = |outcome: Outcome| (if is_joining { NodeVerdict::Joining } else { outcome.into() }, None);
        let results: Vec<_> = selected
            .iter()
            .map(|(key, target)| (*key, result_of(key, target).unwrap_or_else(without_result)))
            .chain(refused.into_iter().map(|(key, outcome)| (key, (outcome.into(), None))))
            .filter(|(_, (verdict, _))| !node.terminating || is_down_or_unhealthy(verdict))
            .collect();
        self.awaiting_report = results.iter().any(|(_, (verdict, _))| awaits_evidence(verdict));
        results
    }

    /// Whether the Node or its reporter's pod is not Ready.
    fn is_unready(&self) -> bool {
        self.reporter_unready || self.node.as_ref().is_some_and(|node| node.unready)
    }

    /// Returns the Unknown outcome that replaces each pass in the report, or `None` if its passes count.
    ///
    /// Passes do not count while the Node or the reporter's pod is not Ready, and until the next renewal after that.
    /// Failures still do: when containerd stops, the Node turns unready, and that must not hide the report that says
    /// why.
    fn instead_of_pass(&self, status: Option<&NodeReportStatus>) -> Option<Outcome> {
        let reason = if self.node.as_ref()?.unready {
            Reason::NodeNotReady
        } else if self.reporter_unready {
            Reason::ReporterNotReady
        } else if status.is_some_and(|status| status.boot_id.is_none()) {
            return Some(Outcome::new(Reason::BootMismatch, "the report names no boot; see the reporter's log"));
        } else {
            let (since, reason) = self.last_unready?;
            if self.liveness.renewed_after(since) {
                return None;
            }
            reason
        };
        let message = match reason {
            Reason::NodeNotReady => "the Node is not Ready; see kubectl describe node",
            _ => "the reporter's pod is not Ready; see its events and its log",
        };
        Some(Outcome::new(reason, message))
    }
}

/// Finds the result for the present version of a declaration among a report's checks.
pub(crate) fn find_check<'a>(
    checks: &'a [CheckResult],
    key: &DeclarationKey,
    target: &Target,
) -> Option<&'a CheckResult> {
    checks.iter().find(|check| check.kind == key.kind && *check.name == key.name && target.accepts(check))
}

fn awaits_evidence(verdict: &NodeVerdict) -> bool {
    matches!(verdict, NodeVerdict::Unverified(outcome) if outcome.reason == Reason::AwaitingEvidence)
}

/// Returns the report's status, unless the report and the Node name different boots.
fn in_this_boot<'a>(status: Option<&'a NodeReportStatus>, node: &NodeFacts) -> Result<&'a NodeReportStatus, Outcome> {
    let is_other_boot = |status: &NodeReportStatus| match (&status.boot_id, &node.boot_id) {
        (Some(of_report), Some(of_node)) => of_report != of_node,
        _ => false,
    };
    status.filter(|status| !is_other_boot(status)).ok_or_else(|| {
        Outcome::new(
            Reason::BootMismatch,
            "the report and the Node are from different boots; waiting for both to catch up",
        )
    })
}

fn shutting_down() -> Outcome {
    Outcome::new(Reason::NodeShuttingDown, "the node has begun to shut down, and has not reported since")
}

/// The outcome of a check that the report does not have yet. After an edit every node has it, so they share one copy.
static AWAITING_EVIDENCE: LazyLock<Outcome> = LazyLock::new(|| {
    let message = "the reporter has not verified this version of the declaration; if that lasts, look for failed writes \
                   in the operator's log, or upgrade the reporter";
    Outcome::new(Reason::AwaitingEvidence, message)
});

fn is_down_or_unhealthy(verdict: &NodeVerdict) -> bool {
    matches!(verdict, NodeVerdict::Unverified(outcome) if outcome.reason.is_down_or_unhealthy())
}
