//! What a verdict means to the gate.

use nodevouch_api::{Gate, Reason, Verdict};

use crate::index::NodeVerdict;

/// One gated daemon on one Node.
#[derive(Clone, Debug, PartialEq)]
pub struct Gated {
    pub daemon: String,
    pub mode: Gate,
    pub state: State,
}

/// The state of a gated daemon on a Node, as far as the gate tells states apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Failed(Reason),
    Unknown(Reason),
    /// One of the daemon's declarations is invalid, which says nothing about the node. That keeps a taint, but adds
    /// none.
    Unprovable(Reason),
    /// The operator has not seen the node renew yet, because the operator itself has just started or was cut off.
    AwaitingRenewal,
    /// The daemon runs old code or settings. That is no cause to take a Node out of service, and no proof with which
    /// a new Node could enter it.
    Stale(Reason),
    /// The daemon is not expected on the Node. That holds nothing, and proves nothing for when it comes to be expected.
    NotApplicable,
    Passed,
}

impl State {
    /// The sort key that puts the worst state first. The reason only breaks ties, so that the choice is stable.
    pub(super) fn worst_first(self) -> (u8, Option<Reason>) {
        match self {
            Self::Failed(reason) => (0, Some(reason)),
            Self::Unknown(reason) => (1, Some(reason)),
            Self::Unprovable(reason) => (2, Some(reason)),
            Self::AwaitingRenewal => (3, None),
            Self::Stale(reason) => (4, Some(reason)),
            Self::NotApplicable => (5, None),
            Self::Passed => (6, None),
        }
    }
}

impl From<&NodeVerdict> for State {
    fn from(verdict: &NodeVerdict) -> Self {
        let reason = match verdict {
            NodeVerdict::Verified => return Self::Passed,
            NodeVerdict::NotApplicable => return Self::NotApplicable,
            NodeVerdict::ExtendedByOutage => return Self::AwaitingRenewal,
            NodeVerdict::Joining => Reason::NodesJoining,
            NodeVerdict::Unverified(outcome) => outcome.reason,
        };
        match reason.verdict() {
            Verdict::Failed if reason.is_stale() => Self::Stale(reason),
            Verdict::Failed => Self::Failed(reason),
            Verdict::Unknown if reason == Reason::AwaitingRenewal => Self::AwaitingRenewal,
            Verdict::Unknown | Verdict::Verified => Self::Unknown(reason),
        }
    }
}
