//! Turns a declaration's [`Summary`] into the status to write, the same way for every kind.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use nodevouch_api::{Condition, ConditionStatus, ConditionType, DeclarationStatus, NodeCounts, Verdict};
use nodevouch_model::whole_seconds;

use crate::index::{Summary, unheard};

pub const VALID_FOR: SignedDuration = SignedDuration::from_secs(60);
const REFRESH_WITH: SignedDuration = SignedDuration::from_secs(30);

impl Summary {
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
        if ready.reason.needs_spec_change() {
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

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
    use nodevouch_api::{
        CountOrPercent,
        CountOrPercent::{Count, Percent},
        MAX_PROBLEMS, Outcome, Reason,
    };
    use nodevouch_model::testing::wall;

    use super::*;
    use crate::index::NodeVerdict;

    /// One letter a node: verified, excused, joining, failed or unknown.
    fn summary(nodes: &str, tolerance: CountOrPercent, allow_empty: bool) -> Summary {
        let vote = |letter| match letter {
            'v' => NodeVerdict::Verified,
            'e' => NodeVerdict::Excused,
            'j' => NodeVerdict::Joining,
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
