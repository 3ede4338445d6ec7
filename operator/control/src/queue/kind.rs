//! The kinds of write, each with its lane, its concurrency limit and its backoff.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// How many bulk writes of one kind may be under way. A write counts until it has taken effect, which for a new spec is
/// when the node has reported on it.
///
/// Each report is a large write. With more at once they queue up in the API server, and a failure's report queues
/// behind them. `cargo lab bench fleet` measures that as a failure's latency during an edit: at 500 nodes, 4
/// keeps its p99 under a second, and 8 does not. So the limit is fixed, and does not adapt.
pub(crate) const BULK_LIMIT: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Lane {
    /// A write starts as soon as its kind is under its limit.
    Urgent,
    /// A write also waits while a revocation is queued or in flight, and during a burst of edits.
    Bulk,
}

/// Within a lane, earlier kinds come out of the queue first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum WriteKind {
    /// A status that takes `Ready: True` away.
    Revocation,
    /// Any other status of a declaration.
    Status,
    /// A gate patch that adds or removes the taint.
    Taint,
    /// Any other gate patch.
    Condition,
    /// The ConfigMap of slots. It frees slots, so it must not wait behind the writes of many proposals.
    Slots,
    /// Any other call that a rollout makes.
    Rollout,
    /// A list of pods or an eviction. There may be many, and slow ones, so they must not hold up the other calls.
    Pods,
    /// A record of how far the audit trail has been printed.
    Audit,
    CreateLease,
    CreateReport,
    UpdateReport,
    DeleteNodeObject,
    /// A Node's `RebootRequired` condition. Nothing is gated on it, and an upgrade changes it on every Node.
    RebootCondition,
}

pub(super) struct Traits {
    pub(super) lane: Lane,
    /// The concurrency limit. First attempts and retries are counted separately.
    pub(super) limit: usize,
    /// How long a write goes on counting against the limit after it has ended, unless it takes effect sooner. With the
    /// limit, that bounds the rate of writes.
    pub(super) cooldown: Duration,
    first_backoff: Duration,
    longest_backoff: Duration,
    /// How many retries follow at `first_backoff` before that begins to double.
    quick_retries: u32,
}

impl WriteKind {
    pub(super) fn traits(self) -> Traits {
        let second = Duration::from_secs(1);
        match self {
            // The backoff of these does not grow: a wrong `Ready: True` stands for as long as its revocation waits, and
            // a rollout holds its slot. There are few of them, so the limit only bounds a burst.
            Self::Revocation | Self::Status | Self::Slots | Self::Rollout => Traits {
                lane: Lane::Urgent,
                limit: 32,
                cooldown: Duration::ZERO,
                first_backoff: second,
                longest_backoff: second,
                quick_retries: 0,
            },
            // These only spare the next leader some repeats. A package upgrade can ask for one on every node.
            Self::Audit => Traits {
                lane: Lane::Bulk,
                limit: 2,
                cooldown: second / 5,
                first_backoff: second * 2,
                longest_backoff: LONGEST_BACKOFF,
                quick_retries: 0,
            },
            Self::Pods => Traits {
                lane: Lane::Urgent,
                limit: 8,
                cooldown: Duration::ZERO,
                first_backoff: second * 2,
                longest_backoff: second * 2,
                quick_retries: 0,
            },
            // A Node may need a few patches in a row. If it keeps needing them, something refuses or undoes them.
            // Their rate is bounded, because one edit can change the condition of every Node, and each such change
            // wakes every controller that watches Nodes.
            Self::Taint | Self::Condition => Traits {
                lane: Lane::Urgent,
                limit: 8,
                cooldown: second / 20,
                first_backoff: second / 2,
                longest_backoff: LONGEST_BACKOFF,
                quick_retries: 3,
            },
            Self::CreateLease
            | Self::CreateReport
            | Self::UpdateReport
            | Self::DeleteNodeObject
            | Self::RebootCondition => Traits {
                lane: Lane::Bulk,
                limit: BULK_LIMIT,
                cooldown: second * 2,
                first_backoff: second * 2,
                longest_backoff: LONGEST_BACKOFF,
                quick_retries: 0,
            },
        }
    }
}

impl Traits {
    /// How long a key backs off after a write that had been tried `retries` times before.
    pub(super) fn backoff(&self, retries: u32) -> Duration {
        let policy = ExponentialBuilder::new().with_min_delay(self.first_backoff).with_max_delay(self.longest_backoff);
        let doublings = retries.saturating_sub(self.quick_retries) as usize;
        policy.with_max_times(16).build().nth(doublings).unwrap_or(self.longest_backoff)
    }
}
