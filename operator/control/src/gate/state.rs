//! What a verdict means to the gate.

use std::time::Duration;

use nodevouch_api::{Gate, Reason, Verdict};

use crate::index::NodeVerdict;

/// One gated daemon on one Node.
#[derive(Clone, Debug, PartialEq)]
pub struct Gated {
    pub daemon: String,
    pub mode: Gate,
    /// How long the daemon may be down before it taints a Node that is in service.
    pub gate_after: Duration,
    pub state: State,
}

/// The state of a gated daemon on a Node, as far as the gate tells states apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Failed(Reason),
    /// The daemon is down under an override. That is no failure, but new pods would miss the daemon all the same.
    Stopped,
    Unknown(Reason),
    /// One of the daemon's declarations is invalid, or does not fit in the NodeReport. That says nothing about the
    /// node, so it keeps a taint, but adds none.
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
            Self::Stopped => (1, None),
            Self::Unknown(reason) => (2, Some(reason)),
            Self::Unprovable(reason) => (3, Some(reason)),
            Self::AwaitingRenewal => (4, None),
            Self::Stale(reason) => (5, Some(reason)),
            Self::NotApplicable => (6, None),
            Self::Passed => (7, None),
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
            // Nodes made from one image can all have the same key, and one node could copy another's to get it tainted.
            Verdict::Failed if reason == Reason::RuntimeNotPerNode => Self::Unprovable(reason),
            Verdict::Failed => Self::Failed(reason),
            Verdict::Unknown if reason == Reason::AwaitingRenewal => Self::AwaitingRenewal,
            Verdict::Unknown if matches!(reason, Reason::TooManyDeclarations | Reason::ReportTooLarge) => {
                Self::Unprovable(reason)
            }
            Verdict::Unknown | Verdict::Verified => Self::Unknown(reason),
        }
    }
}
