//! One node as the operator sees it: its Node, NodeReport, Lease and reporter pod, and what follows from them.

use std::{cell::LazyCell, mem::Discriminant, sync::LazyLock, time::Duration};

use nodevouch_api::{Check, Key, Labels, MAX_PROOFS, NodeReportSpec, NodeReportStatus, Outcome, Reason, Verdict};
use nodevouch_evidence::Digest;

use super::{
    Gap, Hold,
    changes::Known,
    liveness::{Belief, Liveness},
    pace::{self, Pace},
};
use crate::{
    Moment,
    gate::Marks,
    plan::{self, Note, Plan, Target},
    status::Vote,
};

/// How long a new node may take to report before it counts as Unknown.
pub const JOINING: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeFacts {
    pub uid: String,
    pub labels: Labels,
    pub boot_id: Option<String>,
    /// Its Ready condition is there, and is not True.
    pub unready: bool,
    pub terminating: bool,
    /// It has the taint of a transition.
    pub cordoned: bool,
    pub provider_id: Option<String>,
    pub gate: Marks,
    /// Its annotation keeps the gate's taint off it.
    pub bypassed: bool,
}

/// An object that the operator made for a node.
#[derive(Clone, Debug, PartialEq)]
pub struct Owned {
    pub uid: String,
    pub node_uid: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ReportFacts {
    pub object: Owned,
    /// Absent if the stored spec cannot be read.
    pub spec: Option<Digest>,
    pub renew_interval_seconds: Option<u32>,
    pub status: Option<NodeReportStatus>,
}

/// A write that brings a node's objects in line. Those of a Node that is gone, or was made again, are deleted.
#[derive(Clone, Debug, PartialEq)]
pub enum Chore {
    CreateLease { node_uid: String },
    DeleteLease { uid: String },
    CreateReport { node_uid: String, spec: NodeReportSpec },
    UpdateReport { spec: NodeReportSpec },
    DeleteReport { uid: String },
}

impl Chore {
    pub fn deletes(&self) -> bool {
        matches!(self, Self::DeleteLease { .. } | Self::DeleteReport { .. })
    }
}

#[derive(Debug, Default)]
pub(super) struct Member {
    node: Option<NodeFacts>,
    report: Option<ReportFacts>,
    lease: Option<Owned>,
    liveness: Liveness,
    reporter_unready: bool,
    /// When the Node or its reporter pod last turned unready, and which. A pass needs a renewal after that.
    doubted: Option<(Moment, Reason)>,
    joining: Joining,
    /// Its report was believed when it last voted.
    believed: bool,
    /// It is believed, and has yet to answer its present declarations.
    pub(super) owes_answer: bool,
    /// As of when it last voted.
    pub(super) chore_kind: Option<Discriminant<Chore>>,
    known: Known,
}

/// How a node counts for a declaration, and what it adds to its status.
pub(super) type Ballot = (Vote, Option<Note>);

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

impl Member {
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
    pub(super) fn news(&mut self) -> (Option<&NodeReportStatus>, &mut Known) {
        (self.report.as_ref().and_then(|report| report.status.as_ref()), &mut self.known)
    }

    pub(super) fn facts(&self) -> Option<&NodeFacts> {
        self.node.as_ref()
    }

    /// Nothing, unless its report is believed.
    pub(super) fn checks(&self) -> Option<&[Check]> {
        self.report.as_ref()?.status.as_ref().filter(|_| self.believed).map(|status| &*status.checks)
    }

    pub(super) fn set_lease(&mut self, lease: Option<(Owned, Hold)>, seen_at: Option<Moment>) {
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

    pub(super) fn excuse(&mut self, gap: Gap) {
        self.liveness.excuse(gap);
    }

    pub(super) fn is_node(&self) -> bool {
        self.node.is_some()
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
        pace::interval(self.report.as_ref().and_then(|report| report.renew_interval_seconds))
    }

    fn owns(&self, object: &Owned) -> bool {
        self.node.as_ref().is_some_and(|node| object.node_uid.as_ref() == Some(&node.uid))
    }

    pub(super) fn chore(&self, name: &str, plan: &Plan, pace: Pace) -> Option<Chore> {
        if let Some(lease) = self.lease.as_ref().filter(|lease| !self.owns(lease)) {
            return Some(Chore::DeleteLease { uid: lease.uid.clone() });
        }
        if let Some(report) = self.report.as_ref().filter(|report| !self.owns(&report.object)) {
            return Some(Chore::DeleteReport { uid: report.object.uid.clone() });
        }
        // Making objects for a terminating Node would fight the garbage collector.
        let node = self.node.as_ref().filter(|node| !node.terminating && plan::is_linux(&node.labels))?;
        if self.lease.is_none() {
            return Some(Chore::CreateLease { node_uid: node.uid.clone() });
        }
        let interval = pace.seconds(self.report.as_ref().and_then(|report| report.renew_interval_seconds));
        let spec = plan::report_spec(&plan.selecting(name, &node.labels), interval);
        match &self.report {
            None => Some(Chore::CreateReport { node_uid: node.uid.clone(), spec }),
            Some(report) => (report.spec != Some(plan::spec_digest(&spec))).then_some(Chore::UpdateReport { spec }),
        }
    }

    /// This node's vote on each declaration that selects it.
    pub(super) fn votes<'a>(&mut self, name: &str, plan: &'a Plan, now: Moment) -> Vec<(&'a Key, Ballot)> {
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
        (self.believed, self.owes_answer) = (false, false);
        let Some(node) = self.node.as_ref().filter(|node| !node.terminating) else { return Vec::new() };
        let report = belief.and_then(|belief| Ok((belief, in_this_boot(status, node)?)));
        self.believed = matches!(report, Ok((Belief::Fresh, _)));
        let selected = plan.selecting(name, &node.labels);
        let spec = LazyCell::new(|| plan::report_spec(&selected, 0));
        let left_out = |key| (selected.len() > MAX_PROOFS).then(|| plan::left_out(&spec, key)).flatten();
        let vote = |key: &'a Key, target: &Target| {
            let (belief, status) = report.as_ref().map_err(Clone::clone)?;
            let check = status.checks.iter().find(|c| c.kind == key.kind && *c.name == key.name && target.accepts(c));
            let check = check.ok_or_else(|| left_out(key).unwrap_or_else(|| AWAITING_EVIDENCE.clone()))?;
            let (outcome, note) = (check.outcome(), target.note(check));
            match (outcome.verdict(), &doubt, belief) {
                (Verdict::Verified, Some(doubt), _) => Err(doubt.clone()),
                (Verdict::Verified, None, Belief::Excused) => Ok((Vote::Excused, note)),
                _ => Ok((outcome.into(), note)),
            }
        };
        let joining = matches!(self.joining, Joining::Yes { .. });
        let unbelieved = |outcome: Outcome| (if joining { Vote::Joining } else { outcome.into() }, None);
        let votes: Vec<_> =
            selected.iter().map(|(key, target)| (*key, vote(key, target).unwrap_or_else(unbelieved))).collect();
        let awaited =
            |vote: &Vote| matches!(vote, Vote::Unverified(outcome) if outcome.reason == Reason::AwaitingEvidence);
        self.owes_answer = votes.iter().any(|(_, (vote, _))| awaited(vote));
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
