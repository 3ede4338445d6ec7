//! Counts the verdicts of a declaration's nodes, and derives its Ready condition from them.

use std::{cmp::Reverse, collections::BTreeMap};

use nodevouch_api::{
    CountOrPercent, Details, MAX_PROBLEMS, NodeCounts, Outcome, Problem, Reason, ReasonCount, Verdict,
};

/// The Unknown outcome that replaces a pass which would rely on a [`NodeVerdict::ExtendedByOutage`].
pub(crate) fn awaiting_renewal() -> Outcome {
    Outcome::new(Reason::AwaitingRenewal, "a node has not been heard from lately")
}

/// How one node counts for one declaration.
#[derive(Clone, Debug, PartialEq)]
pub enum NodeVerdict {
    Verified,
    /// Verified by a report whose time has run out, but only because of the operator's own outage.
    ExtendedByOutage,
    /// The node is new, and has no evidence yet. It does not count against Ready.
    Joining,
    /// The daemon is not expected on the node, by its `onlyIf`. The node counts neither for nor against Ready.
    NotApplicable,
    /// Failed or Unknown.
    Unverified(Box<Outcome>),
}

impl From<Outcome> for NodeVerdict {
    fn from(outcome: Outcome) -> Self {
        match outcome.verdict() {
            Verdict::Verified if outcome.reason == Reason::NotApplicable => Self::NotApplicable,
            Verdict::Verified => Self::Verified,
            Verdict::Failed | Verdict::Unknown => Self::Unverified(Box::new(outcome)),
        }
    }
}

/// Everything that a declaration's status says, except for its times.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub ready: Outcome,
    /// The verdict that Ready would have if every stale node were verified.
    pub ready_ignoring_stale: Verdict,
    pub nodes: NodeCounts,
    pub details: Details,
    pub reasons: Vec<ReasonCount>,
    pub(crate) problems: Vec<Problem>,
    /// Some node is [`NodeVerdict::ExtendedByOutage`].
    pub(crate) extended: bool,
}

impl Summary {
    /// The summary of a declaration that no node can be asked to prove.
    pub fn unprovable(ready: Outcome) -> Self {
        Self {
            ready_ignoring_stale: ready.verdict(),
            ready,
            nodes: NodeCounts::default(),
            details: Details::default(),
            reasons: vec![],
            problems: vec![],
            extended: false,
        }
    }

    /// Counts the nodes' verdicts, which must come in the order of the nodes' names. `tolerance` is the declaration's
    /// `maxUnverified`.
    pub fn count<'a>(
        verdicts: impl Iterator<Item = (&'a str, &'a NodeVerdict)>,
        tolerance: CountOrPercent,
        allow_empty: bool,
    ) -> Self {
        let mut nodes = NodeCounts::default();
        let mut extended = false;
        let mut unverified = Vec::new();
        let mut by_reason = BTreeMap::<Reason, u32>::new();
        for (node, verdict) in verdicts {
            nodes.selected += 1;
            extended |= *verdict == NodeVerdict::ExtendedByOutage;
            match verdict {
                NodeVerdict::Verified | NodeVerdict::ExtendedByOutage => nodes.verified += 1,
                NodeVerdict::Joining => nodes.joining += 1,
                NodeVerdict::NotApplicable => nodes.not_applicable += 1,
                NodeVerdict::Unverified(outcome) => {
                    match outcome.verdict() {
                        Verdict::Failed => nodes.failed += 1,
                        Verdict::Unknown | Verdict::Verified => nodes.unknown += 1,
                    }
                    *by_reason.entry(outcome.reason).or_default() += 1;
                    unverified.push((node, &**outcome));
                }
            }
        }
        // Failed sorts before Unknown, and stale nodes are the last of the Failed. The sorts are stable, so the nodes
        // stay in the order of their names.
        let mut reasons: Vec<_> = by_reason.into_iter().map(|(reason, nodes)| ReasonCount { reason, nodes }).collect();
        reasons.sort_by_key(|count| (count.reason.verdict(), count.reason.is_stale(), Reverse(count.nodes)));
        unverified.sort_by_key(|(_, outcome)| (outcome.verdict(), outcome.reason.is_stale()));
        let first_node_with = |reason: Reason| unverified.iter().find(|(_, outcome)| outcome.reason == reason).copied();
        let first_problem = |is_stale: bool| {
            reasons
                .iter()
                .find(|count| count.reason.is_stale() == is_stale)
                .and_then(|count| first_node_with(count.reason))
        };
        let stale = count_stale(&reasons);
        let ignoring_stale = NodeCounts { verified: nodes.verified + stale, failed: nodes.failed - stale, ..nodes };
        let ready_ignoring_stale = ready(ignoring_stale, first_problem(false), tolerance, allow_empty).verdict();
        // Ready has a stale reason exactly if it is False only because of stale nodes, which is what Argo CD goes by.
        let main_problem = match ready_ignoring_stale {
            Verdict::Failed => first_problem(false),
            Verdict::Unknown | Verdict::Verified => first_problem(true).or(first_problem(false)),
        };
        let problem = |(node, outcome): (&str, &Outcome)| Problem {
            node: node.to_owned(),
            verdict: outcome.verdict(),
            reason: outcome.reason,
            message: outcome.message().to_owned(),
        };
        let problems = unverified.into_iter().take(MAX_PROBLEMS).map(problem).collect();
        Self {
            ready: ready(nodes, main_problem, tolerance, allow_empty),
            ready_ignoring_stale,
            nodes,
            details: Details::default(),
            reasons,
            problems,
            extended,
        }
    }

    /// The number of Failed nodes that only need a restart.
    pub fn stale_nodes(&self) -> u32 {
        count_stale(&self.reasons)
    }

    /// Whether the summary is Ready, but counts a [`NodeVerdict::ExtendedByOutage`] as verified.
    ///
    /// An extension keeps a node from being blamed. It is not evidence, so no `Ready: True` is written or prolonged on
    /// it.
    pub fn is_ready_only_by_extension(&self) -> bool {
        self.extended && self.ready.verdict() == Verdict::Verified
    }
}

fn count_stale(reasons: &[ReasonCount]) -> u32 {
    reasons.iter().filter(|count| count.reason.is_stale()).map(|count| count.nodes).sum()
}

/// The outcome for the Ready condition. `main_problem` is the node that its message names, if any node is unverified.
fn ready(
    nodes: NodeCounts,
    main_problem: Option<(&str, &Outcome)>,
    tolerance: CountOrPercent,
    allow_empty: bool,
) -> Outcome {
    let counted = nodes.counted();
    let progress = format!("{} of {counted} nodes verified", nodes.verified);
    match main_problem {
        None if nodes.selected == 0 && allow_empty => Outcome::new(Reason::EmptyAllowed, "no node is selected"),
        None if nodes.selected == 0 => Outcome::new(
            Reason::NoNodesSelected,
            "no node is selected; correct spec.nodeSelector, or set spec.allowEmpty",
        ),
        None if nodes.not_applicable == nodes.selected && allow_empty => {
            Outcome::new(Reason::EmptyAllowed, "no selected node meets the daemon's onlyIf")
        }
        // Otherwise a mistyped condition would be green everywhere.
        None if nodes.not_applicable == nodes.selected => Outcome::new(
            Reason::NoNodesSelected,
            "no selected node meets the daemon's onlyIf; correct that, or set spec.allowEmpty",
        ),
        None if counted == 0 => {
            Outcome::new(Reason::NodesJoining, "every selected node is new, and none has reported yet")
        }
        None => Outcome::new(Reason::Verified, progress),
        Some(_) if nodes.verified > 0 && nodes.failed + nodes.unknown <= tolerance.of(counted) => {
            Outcome::new(Reason::WithinTolerance, format!("{progress}, which spec.maxUnverified allows"))
        }
        Some((node, outcome)) => Outcome::new(outcome.reason, format!("{progress}; on {node}: {}", outcome.message())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ready_has_a_stale_reason_only_if_the_stale_nodes_are_what_fails_it() {
        use Reason::*;
        for (reasons, tolerance, expected) in [
            ([FileChanged, FileChanged, Started], 0, (FileChanged, Verdict::Verified)),
            ([FileChanged, FileChanged, UnitFailed], 0, (UnitFailed, Verdict::Failed)),
            ([FileChanged, FileChanged, UnitFailed], 1, (FileChanged, Verdict::Verified)),
            ([FileChanged, Started, ReporterSilent], 0, (FileChanged, Verdict::Unknown)),
            ([FileChanged, Started, Started], 1, (WithinTolerance, Verdict::Verified)),
        ] {
            let verdicts = reasons.map(|reason| NodeVerdict::from(Outcome::from(reason)));
            let summary =
                Summary::count(["a", "b", "c"].into_iter().zip(&verdicts), CountOrPercent::Count(tolerance), false);
            assert_eq!((summary.ready.reason, summary.ready_ignoring_stale), expected, "{reasons:?}");
        }
    }
}
