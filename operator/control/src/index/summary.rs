//! Counts the verdicts of a declaration's nodes, and derives its Ready condition from them.

use std::{cmp::Reverse, collections::BTreeMap};

use nodevouch_api::{
    CountOrPercent, Details, MAX_PROBLEMS, NodeCounts, Outcome, Problem, Reason, ReasonCount, Verdict,
};

/// What stands in for a pass that would rest on an excused node.
pub(crate) fn unheard() -> Outcome {
    Outcome::new(Reason::AwaitingRenewal, "a node has not been heard from lately")
}

/// How one node counts for one declaration.
#[derive(Clone, Debug, PartialEq)]
pub enum NodeVerdict {
    Verified,
    /// Verified, and its Lease has run out only because the operator was cut off.
    Excused,
    Joining,
    Unverified(Box<Outcome>),
}

impl From<Outcome> for NodeVerdict {
    fn from(outcome: Outcome) -> Self {
        if outcome.verdict() == Verdict::Verified { Self::Verified } else { Self::Unverified(Box::new(outcome)) }
    }
}

/// All that a status says, but for its times.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub ready: Outcome,
    pub nodes: NodeCounts,
    pub details: Details,
    pub reasons: Vec<ReasonCount>,
    pub(crate) problems: Vec<Problem>,
    pub(crate) excused: bool,
}

impl Summary {
    /// For a declaration that no node can be asked to prove.
    pub fn unprovable(ready: Outcome) -> Self {
        Self {
            ready,
            nodes: NodeCounts::default(),
            details: Details::default(),
            reasons: vec![],
            problems: vec![],
            excused: false,
        }
    }

    /// Counts the votes, which come in the order of their nodes' names.
    pub fn count<'a>(
        votes: impl Iterator<Item = (&'a str, &'a NodeVerdict)>,
        tolerance: CountOrPercent,
        allow_empty: bool,
    ) -> Self {
        let (mut nodes, mut excused, mut unverified) = (NodeCounts::default(), false, Vec::new());
        let mut by_reason = BTreeMap::<Reason, u32>::new();
        for (node, vote) in votes {
            nodes.selected += 1;
            excused |= *vote == NodeVerdict::Excused;
            match vote {
                NodeVerdict::Verified | NodeVerdict::Excused => nodes.verified += 1,
                NodeVerdict::Joining => nodes.joining += 1,
                NodeVerdict::Unverified(outcome) => {
                    *if outcome.verdict() == Verdict::Failed { &mut nodes.failed } else { &mut nodes.unknown } += 1;
                    *by_reason.entry(outcome.reason).or_default() += 1;
                    unverified.push((node, &**outcome));
                }
            }
        }
        let mut reasons: Vec<_> = by_reason.into_iter().map(|(reason, nodes)| ReasonCount { reason, nodes }).collect();
        reasons.sort_by_key(|count| (count.reason.verdict(), Reverse(count.nodes)));
        unverified.sort_by_key(|(_, outcome)| outcome.verdict());
        let chief =
            reasons.first().and_then(|first| unverified.iter().find(|(_, o)| o.reason == first.reason)).copied();
        let problem = |(node, outcome): (&str, &Outcome)| Problem {
            node: node.to_owned(),
            verdict: outcome.verdict(),
            reason: outcome.reason,
            message: outcome.message().to_owned(),
        };
        let problems = unverified.into_iter().take(MAX_PROBLEMS).map(problem).collect();
        Self {
            ready: ready(nodes, chief, tolerance, allow_empty),
            nodes,
            details: Details::default(),
            reasons,
            problems,
            excused,
        }
    }

    /// An excuse keeps a node from being blamed. It is not evidence, so no Ready is written or prolonged on it.
    pub fn rests_on_excuse(&self) -> bool {
        self.excused && self.ready.verdict() == Verdict::Verified
    }
}

fn ready(nodes: NodeCounts, chief: Option<(&str, &Outcome)>, tolerance: CountOrPercent, allow_empty: bool) -> Outcome {
    let counted = nodes.selected - nodes.joining;
    let tally = format!("{} of {counted} nodes verified", nodes.verified);
    match chief {
        None if nodes.selected == 0 && allow_empty => Outcome::new(Reason::EmptyAllowed, "no node is selected"),
        None if nodes.selected == 0 => Outcome::new(
            Reason::NoNodesSelected,
            "no node is selected; correct spec.nodeSelector, or set spec.allowEmpty",
        ),
        None if counted == 0 => {
            Outcome::new(Reason::NodesJoining, "every selected node is new, and none has reported yet")
        }
        None => Outcome::new(Reason::Verified, tally),
        Some(_) if nodes.verified > 0 && nodes.failed + nodes.unknown <= tolerance.of(counted) => {
            Outcome::new(Reason::WithinTolerance, format!("{tally}, which spec.maxUnverified allows"))
        }
        Some((node, outcome)) => Outcome::new(outcome.reason, format!("{tally}; on {node}: {}", outcome.message())),
    }
}
