//! A node's pods, reduced to what drains and proofs read.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use nodevouch_api::{LabelSelector, Labels};
use nodevouch_model::Moment;

/// The kubelet takes a container for crash looping until it has run for this long.
const CRASH_LOOP: Duration = Duration::from_secs(600);
/// A pod that has lost and regained its readiness within this time is flapping.
const FLAPPING: Duration = Duration::from_secs(120);
/// A pod that turns Ready within this time of a container's start has only started, and not regained its readiness.
const STARTUP: Duration = Duration::from_secs(60);

/// A container that has been restarted must stay up at least this long, or twice as long as its last short run.
const LEAST_UPTIME: Duration = Duration::from_secs(15);
/// The longest uptime that is asked of a restarted container.
pub(super) const MOST_UPTIME: Duration = Duration::from_secs(120);

/// Names one pod. A later pod of the same name has another UID.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodId {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl fmt::Display for PodId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// A pod.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodFacts {
    pub id: PodId,
    pub labels: Labels,
    pub owner: PodOwner,
    /// The UID of the DaemonSet that owns the pod, if one does.
    pub daemon_set: Option<String>,
    /// It is one of nodevouch's own pods.
    pub is_ours: bool,
    pub phase: PodPhase,
    pub deleting: bool,
    /// Since when the pod has been Ready. `None` if it is not.
    pub ready_since: Option<Timestamp>,
    /// When the last of its running containers started.
    pub started: Option<Timestamp>,
    /// The previous run of each container that has been restarted, from its start to its end.
    pub previous_runs: Vec<(Timestamp, Timestamp)>,
    /// A container that is meant to run to completion, as a Job's is, has ended without being killed.
    pub has_ended_by_itself: bool,
    /// The longest that a readiness or liveness probe of the pod may take to fail.
    pub probe_time: Duration,
    pub has_empty_dir: bool,
}

/// What would make a pod again if it were evicted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PodOwner {
    /// Nothing.
    None,
    /// A DaemonSet or the kubelet, and on the same node. A drain leaves such a pod alone.
    Node,
    /// Any other controller.
    #[default]
    Workload,
}

/// Whether a pod has finished, and how.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PodPhase {
    #[default]
    Unfinished,
    Succeeded,
    Failed,
}

/// The pods of one node.
#[derive(Clone, Debug, PartialEq)]
pub struct PodList {
    /// When the list was asked for. It shows the pods as of then, or later.
    pub requested: Moment,
    pub pods: Vec<PodFacts>,
}

/// The pod that shows whether a node can start pods.
#[derive(Clone, Debug, PartialEq)]
pub enum Canary {
    /// Its container has not started. The text says what is known about that.
    Pending(String),
    Started,
    /// The kubelet has rejected the pod, or its container has failed.
    Failed {
        message: String,
        created: Timestamp,
    },
}

impl PodFacts {
    /// Whether the node is not drained while this pod is there.
    pub(super) fn must_leave(&self) -> bool {
        self.phase == PodPhase::Unfinished && self.owner != PodOwner::Node
    }

    /// Whether `uids` has the pod's UID, or that of its DaemonSet.
    pub(super) fn is_among(&self, uids: &[String]) -> bool {
        uids.contains(&self.id.uid) || self.daemon_set.as_ref().is_some_and(|owner| uids.contains(owner))
    }

    /// Whether a rollout with this `waitForPods` waits for the pod to finish.
    pub(super) fn is_waited_for(&self, selector: Option<&LabelSelector>) -> bool {
        self.must_leave() && selector.is_some_and(|selector| selector.matches(&self.labels))
    }

    /// Whether a drain would evict the pod, and lose the data in an `emptyDir` with it.
    pub fn would_lose_data(&self, waited_for: Option<&LabelSelector>) -> bool {
        self.has_empty_dir && self.must_leave() && !self.deleting && !self.is_waited_for(waited_for)
    }

    /// Whether the pod has been restarted, and so must show that it is not in a crash loop.
    ///
    /// Our own pods are left out, because a transition is built to survive their crashes.
    pub(super) fn must_stay_up(&self) -> bool {
        !self.is_ours && !self.previous_runs.is_empty()
    }

    /// Whether the pod is Ready, and its containers have been up for long enough to rule out a crash loop.
    pub(super) fn has_stayed_up(&self, now: Timestamp) -> bool {
        self.ready_since.is_some()
            && self.previous_runs.iter().all(|(start, end)| {
                let run = end.duration_since(*start).unsigned_abs();
                let needed = if run < CRASH_LOOP { (run * 2).clamp(LEAST_UPTIME, MOST_UPTIME) } else { LEAST_UPTIME };
                self.started.is_some_and(|started| started + needed <= now)
            })
    }

    /// Whether the pod is Ready, is not being deleted, and has not been flapping.
    ///
    /// `last_transition` is when the node's previous transition ended. A restart of the kubelet makes pods unready for
    /// a moment, so a pod that was Ready again by then is not taken for flapping.
    pub(super) fn is_steadily_ready(&self, last_transition: Option<Timestamp>, now: Timestamp) -> bool {
        let Some(ready_since) = self.ready_since else { return false };
        let is_crash_looping =
            self.previous_runs.iter().any(|(start, end)| *end < *start + CRASH_LOOP && now < *end + CRASH_LOOP);
        let has_just_recovered = now < ready_since + FLAPPING
            && self.started.is_some_and(|started| started + STARTUP < ready_since)
            && last_transition.is_none_or(|ended| ended < ready_since);
        !self.deleting && !is_crash_looping && !has_just_recovered
    }
}
