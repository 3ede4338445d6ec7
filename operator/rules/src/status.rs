//! The one status path: from the verdicts of a declaration's nodes to the status that is written, for every kind.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use nodevouch_api::{
    Condition, ConditionStatus, ConditionType, DeclarationStatus, Details, MAX_PROBLEMS, MaxUnverified, NodeCounts,
    Outcome, Problem, Reason, ReasonCount, Verdict,
};

pub const VALID_FOR: SignedDuration = SignedDuration::from_secs(60);
const REFRESH_WITH: SignedDuration = SignedDuration::from_secs(30);

/// What stands in for a pass that would rest on an excused node.
pub(crate) fn unheard() -> Outcome {
    Outcome::new(Reason::AwaitingRenewal, "a node has not been heard from lately")
}

/// How one node counts for one declaration.
#[derive(Clone, Debug, PartialEq)]
pub enum Vote {
    Verified,
    /// Verified, and its Lease has run out only because the operator was cut off.
    Excused,
    Joining,
    Unverified(Box<Outcome>),
}

impl From<Outcome> for Vote {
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
    problems: Vec<Problem>,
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
        votes: impl Iterator<Item = (&'a str, &'a Vote)>,
        tolerance: MaxUnverified,
        allow_empty: bool,
    ) -> Self {
        let (mut nodes, mut excused, mut unverified) = (NodeCounts::default(), false, Vec::new());
        let mut by_reason = BTreeMap::<Reason, u32>::new();
        for (node, vote) in votes {
            nodes.selected += 1;
            excused |= *vote == Vote::Excused;
            match vote {
                Vote::Verified | Vote::Excused => nodes.verified += 1,
                Vote::Joining => nodes.joining += 1,
                Vote::Unverified(outcome) => {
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

    /// Whether it has a problem on a node that `stored` says is better off.
    fn has_news_for(&self, stored: &DeclarationStatus) -> bool {
        let unverified = |nodes: NodeCounts| nodes.failed + nodes.unknown;
        unverified(self.nodes) > stored.nodes.map_or(0, unverified)
            || self
                .problems
                .iter()
                .any(|new| stored.problems.iter().all(|old| old.node != new.node || old.verdict > new.verdict))
    }

    /// The status to write in place of `stored`, if that must change.
    pub fn update(
        &self,
        stored: Option<&DeclarationStatus>,
        generation: i64,
        now: Timestamp,
    ) -> Option<DeclarationStatus> {
        let mut ready = self.ready.clone();
        if self.rests_on_excuse() {
            let mut stored = stored.filter(|stored| stored.observed_generation == generation)?.clone();
            if !self.has_news_for(&stored) {
                // A purge's token is taken back all the same.
                let before = std::mem::replace(&mut stored.details.purge, self.details.purge.clone());
                return (before != stored.details.purge).then_some(stored);
            }
            if stored.ready().is_none_or(|ready| ready.status != ConditionStatus::True) {
                ready = unheard();
            }
        }
        let condition = |type_, status| {
            let unchanged = stored.and_then(|stored| stored.condition(type_)).filter(|old| old.status == status);
            Condition {
                type_,
                status,
                reason: ready.reason,
                message: ready.message().to_owned(),
                last_transition_time: unchanged
                    .map_or_else(|| whole_seconds(now), |old| old.last_transition_time.clone()),
                observed_generation: generation,
            }
        };
        let mut conditions = vec![condition(ConditionType::Ready, ready.verdict().into())];
        if matches!(ready.reason, Reason::InvalidSpec | Reason::RuntimeNotPerNode) {
            conditions.push(condition(ConditionType::Stalled, ConditionStatus::True));
        } else if ready.verdict() != Verdict::Verified {
            conditions.push(condition(ConditionType::Reconciling, ConditionStatus::True));
        }
        let mut status = DeclarationStatus {
            observed_generation: generation,
            nodes: Some(self.nodes),
            reasons: self.reasons.clone(),
            problems: self.problems.clone(),
            valid_until: stored.and_then(|stored| stored.valid_until.clone()),
            conditions,
            details: self.details.clone(),
        };
        let left = status.valid_until.as_ref().map(|until| until.0.duration_since(now));
        if stored == Some(&status) && left.is_some_and(|left| left > REFRESH_WITH && left <= VALID_FOR) {
            return None;
        }
        if !self.rests_on_excuse() {
            status.valid_until = now.checked_add(VALID_FOR).ok().map(whole_seconds);
        }
        Some(status)
    }
}

fn ready(nodes: NodeCounts, chief: Option<(&str, &Outcome)>, tolerance: MaxUnverified, allow_empty: bool) -> Outcome {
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

/// How long after the last write this one must wait, so that a changing fleet costs a bounded number of writes.
pub fn pause_before(stored: Option<&DeclarationStatus>, next: &DeclarationStatus) -> Duration {
    let headline = |status: &DeclarationStatus| (status.observed_generation, status.ready().map(|ready| ready.status));
    let failed = |status: &DeclarationStatus| status.nodes.map_or(0, |nodes| nodes.failed);
    match stored {
        Some(stored) if headline(stored) == headline(next) && failed(next) > failed(stored) => {
            Duration::from_millis(100)
        }
        Some(stored) if headline(stored) == headline(next) => Duration::from_secs(1),
        _ => Duration::ZERO,
    }
}

/// The API server keeps whole seconds, and a time must compare equal after it has been stored.
pub fn whole_seconds(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

#[cfg(test)]
mod tests {
    use nodevouch_api::MaxUnverified::{Count, Percent};

    use super::*;
    use crate::testing::wall;

    /// One letter a node: verified, excused, joining, failed or unknown.
    fn summary(nodes: &str, tolerance: MaxUnverified, allow_empty: bool) -> Summary {
        let vote = |letter| match letter {
            'v' => Vote::Verified,
            'e' => Vote::Excused,
            'j' => Vote::Joining,
            'f' => Outcome::new(Reason::UnitFailed, "it failed").into(),
            _ => Outcome::from(Reason::ReporterSilent).into(),
        };
        let votes: Vec<_> = nodes.chars().enumerate().map(|(n, letter)| (format!("n{n}"), vote(letter))).collect();
        Summary::count(votes.iter().map(|(node, vote)| (&**node, vote)), tolerance, allow_empty)
    }

    #[test]
    fn ready_follows_the_votes_and_the_tolerance() {
        for (nodes, tolerance, allow_empty, reason) in [
            ("vv", Count(0), false, Reason::Verified),
            ("vj", Count(0), false, Reason::Verified),
            ("jj", Count(5), true, Reason::NodesJoining),
            ("", Count(0), false, Reason::NoNodesSelected),
            ("", Count(0), true, Reason::EmptyAllowed),
            ("vu", Count(0), false, Reason::ReporterSilent),
            ("uuf", Count(0), false, Reason::UnitFailed),
            ("vf", Count(1), false, Reason::WithinTolerance),
            ("vfu", Count(1), false, Reason::UnitFailed),
            ("uu", Percent(100), false, Reason::ReporterSilent),
            ("vvvf", Percent(25), false, Reason::WithinTolerance),
            ("vfjj", Percent(25), false, Reason::UnitFailed),
        ] {
            assert_eq!(summary(nodes, tolerance, allow_empty).ready.reason, reason, "{nodes}");
        }
    }

    #[test]
    fn problems_are_bounded_with_the_failures_first() {
        let status = summary(&("u".repeat(30) + "f"), Count(0), false).update(None, 1, wall(0)).unwrap();
        assert_eq!((status.problems.len(), &*status.problems[0].node), (MAX_PROBLEMS, "n30"));
        assert_eq!(status.reasons.iter().map(|count| count.nodes).collect::<Vec<_>>(), [1, 30]);
        assert_eq!(status.ready().unwrap().message, "0 of 31 nodes verified; on n30: it failed");
    }

    #[test]
    fn an_unchanged_status_is_written_only_to_keep_valid_until_ahead() {
        let summary = summary("vv", Count(0), false);
        let first = summary.update(None, 1, wall(0)).unwrap();
        assert_eq!(summary.update(Some(&first), 1, wall(29)), None);
        let refreshed = summary.update(Some(&first), 1, wall(30)).unwrap();
        assert_eq!(refreshed, DeclarationStatus { valid_until: Some(Time(wall(90))), ..first.clone() });
        let stepped_back = summary.update(Some(&first), 1, wall(-600)).unwrap();
        assert_eq!(stepped_back.valid_until, Some(Time(wall(-540))));
    }

    #[test]
    fn an_excuse_never_writes_ready_and_never_holds_back_bad_news() {
        assert_eq!(summary("ve", Count(0), false).update(None, 1, wall(0)), None);
        assert!(summary("fe", Count(0), false).update(None, 1, wall(0)).is_some());
    }

    #[test]
    fn a_tolerated_failure_is_told_beside_an_excuse_and_neither_gives_nor_prolongs_ready() {
        let news = summary("evf", Count(1), false);
        for (before, ready) in [
            ("vvv", Reason::WithinTolerance),
            ("vfv", Reason::WithinTolerance),
            ("vvu", Reason::WithinTolerance),
            ("ffv", Reason::AwaitingRenewal),
        ] {
            let stored = summary(before, Count(1), false).update(None, 1, wall(0)).unwrap();
            let next = news.update(Some(&stored), 1, wall(40)).unwrap();
            assert_eq!((&*next.problems[0].node, next.ready().unwrap().reason), ("n2", ready));
            assert_eq!(next.valid_until, stored.valid_until);
            assert_eq!(news.update(Some(&next), 1, wall(50)), None);
        }
    }

    #[test]
    fn only_a_spec_that_must_change_is_stalled() {
        for (reason, type_) in
            [(Reason::InvalidSpec, ConditionType::Stalled), (Reason::DaemonNotFound, ConditionType::Reconciling)]
        {
            let status = Summary::unprovable(reason.into()).update(None, 1, wall(0)).unwrap();
            let conditions: Vec<_> = status.conditions.iter().map(|c| (c.type_, c.status)).collect();
            assert_eq!(conditions, [(ConditionType::Ready, ConditionStatus::False), (type_, ConditionStatus::True)]);
        }
    }

    #[test]
    fn a_change_of_ready_never_waits() {
        let status = |nodes| summary(nodes, Count(0), false).update(None, 1, wall(0)).unwrap();
        let pause = |from, to| pause_before(Some(&status(from)), &status(to)).as_millis();
        assert_eq!([pause("vv", "vf"), pause("vf", "ff"), pause("ff", "vf"), pause("vf", "vv")], [0, 100, 1000, 0]);
    }
}
