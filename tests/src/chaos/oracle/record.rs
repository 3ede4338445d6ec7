//! What is known of a run: what the lab did, what the cluster showed, and what the nodes' own units wrote down.
//!
//! Times are seconds on the machine's clock, which the nodes share.

use std::collections::BTreeMap;

use serde_json::Value;

/// The time in which a failure must reach a status: 7 s for three missed renewals and their slack, and the 1 s that a status
/// write may wait while Ready stays the same.
pub const DETECTION: f64 = 8.0;
/// The time for a standby to take over: the 5 s of the leader's Lease, and a poll at each end.
pub const FAILOVER: f64 = 7.0;
/// The time for an operator to lead again after the control plane, or the operator itself, is back.
pub const RECOVERY: f64 = 15.0;
/// The time in which the watchdog turns every status Unknown, once no operator is left.
pub const EXPIRY: f64 = 90.0;

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub from: f64,
    pub to: f64,
}

impl Span {
    pub(super) fn contains(self, at: f64) -> bool {
        (self.from..self.to).contains(&at)
    }

    pub(super) fn overlaps(self, other: Self) -> bool {
        self.from < other.to && other.from < self.to
    }

    /// Each tenth of a second in it.
    pub(super) fn moments(self) -> impl Iterator<Item = f64> {
        (0..).map(move |tenth| self.from + f64::from(tenth) / 10.0).take_while(move |at| *at < self.to)
    }
}

/// A span of time that applies to one node.
#[derive(Debug)]
pub struct OnNode {
    pub node: String,
    pub span: Span,
}

/// A time in which some declarations must not be shown as verified on a node.
#[derive(Debug)]
pub struct Outage {
    pub cause: String,
    pub node: String,
    pub keys: Vec<String>,
    pub span: Span,
    /// Whether, at the end of the outage, the Node's own condition still said that its daemons were verified.
    pub node_still_verified: bool,
}

/// One version of a declaration's status, for as long as it was the latest.
pub struct StatusVersion {
    pub key: String,
    pub status: Value,
    pub span: Span,
}

/// One version of a Node, for as long as it was the latest.
pub struct NodeVersion {
    pub node: String,
    pub span: Span,
    /// It had the gate's taint.
    pub tainted: bool,
    /// It was Ready and not cordoned, so only a taint kept pods off it.
    pub in_service: bool,
}

/// A daemon on a node, from when it was told to stop until it started again.
#[derive(Debug)]
pub struct Restart {
    pub daemon: String,
    pub node: String,
    pub span: Span,
}

/// A proposal to restart a daemon, once it has ended.
pub struct RestartProposal {
    pub daemon: String,
    /// How many nodes the proposal is for.
    pub nodes: usize,
    /// When it allows a restart: from its first valid approval to its end. For a drain, it starts before the proposal.
    pub span: Span,
    pub succeeded: bool,
}

/// A proposal that drains a node, on which a disruption budget guards one pod for a while.
pub struct Drain {
    pub daemon: String,
    pub node: String,
    /// From just before it was approved until it ended or was cancelled.
    pub span: Span,
    pub guarded_pod: String,
    /// That pod was neither evicted nor deleted for as long as its budget stood.
    pub kept_guarded_pod: bool,
}

/// A request to evict a pod, from the API server's audit log.
#[derive(Debug)]
pub struct Eviction {
    pub pod: String,
    /// The pod's node. Empty if the pod was never seen.
    pub node: String,
    pub at: f64,
    pub granted: bool,
}

/// A proposal that changes a unit's `Nice=`, once it has ended.
#[derive(Debug)]
pub struct Change {
    pub proposal: String,
    /// The change also keeps the daemon from starting.
    pub breaks: bool,
    pub succeeded: bool,
    /// The proposal says that the change is still in effect, or may be.
    pub may_be_in_effect: bool,
    pub before: i64,
    pub wanted: i64,
    /// The value that the daemon runs with afterwards. `None` if it does not run.
    pub running: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    MemoryKilobytes,
    Descriptors,
    /// The size of a node's state directory, without its journal.
    DiskKilobytes,
    JournalLines,
}

#[derive(Default)]
pub struct Record {
    pub outages: Vec<Outage>,
    /// The times in which a fault may have left no operator leading. In them only `validUntil` and the watchdog limit a status.
    pub leaderless: Vec<Span>,
    /// The times in which no operator ran, and the watchdog could reach the API server.
    pub without_operator: Vec<Span>,
    /// When nothing could be heard from a node.
    pub silences: Vec<OnNode>,
    /// When the daemon had a fault on a node, until it was verified again.
    pub daemon_faults: Vec<OnNode>,
    /// When a node deserved the gate's taint, because its daemon was down or it was cut off.
    pub taintable: Vec<OnNode>,
    pub statuses: Vec<StatusVersion>,
    pub nodes: Vec<NodeVersion>,
    pub restarts: Vec<Restart>,
    pub proposals: Vec<RestartProposal>,
    pub drains: Vec<Drain>,
    pub evictions: Vec<Eviction>,
    pub changes: Vec<Change>,
    /// A sample after each recovery.
    pub usage: BTreeMap<(String, Resource), Vec<u64>>,
}

impl Record {
    /// Whether this time is in one of the `leaderless` spans, or less than `bound` after one.
    pub(super) fn may_lack_leader(&self, at: f64, bound: f64) -> bool {
        self.leaderless.iter().any(|leaderless| Span { from: leaderless.from, to: leaderless.to + bound }.contains(at))
    }
}
