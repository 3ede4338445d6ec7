//! Turns a declaration's [`Summary`] into the status to write, the same way for every kind.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use nodevouch_api::{
    Condition, ConditionStatus, ConditionType, DeclarationStatus, NodeCounts, Outcome, Problem, Verdict,
};
use nodevouch_model::whole_seconds;

use crate::index::{Summary, awaiting_renewal};

/// How far ahead each write sets a status's `validUntil`.
pub const VALID_FOR: SignedDuration = SignedDuration::from_secs(60);
/// An unchanged status is written again when its `validUntil` is this near. So while nothing changes, the only writes
/// to the cluster are the Leases, and each declaration's status every 30 s.
const REFRESH_MARGIN: SignedDuration = SignedDuration::from_secs(30);

/// The pause between two writes if Ready stays the same, but more nodes have failed.
const PAUSE_BEFORE_FAILURE: Duration = Duration::from_millis(100);
/// The pause between two writes for any other change that leaves Ready the same.
const PAUSE_BEFORE_DETAIL: Duration = Duration::from_secs(1);

impl Summary {
    /// Returns the status to write in place of `stored`, or `None` if no write is needed.
    ///
    /// While the summary [is Ready only by an extension](Self::is_ready_only_by_extension), Ready does not turn True
    /// and `validUntil` does not move. A status that is of the present generation still takes in each new problem.
    pub fn update(
        &self,
        stored: Option<&DeclarationStatus>,
        generation: i64,
        now: Timestamp,
    ) -> Option<DeclarationStatus> {
        let mut ready = self.ready.clone();
        if self.is_ready_only_by_extension() {
            let stored = stored.filter(|stored| stored.observed_generation == generation)?;
            if !self.has_new_problem(stored) {
                return self.update_only_purges(stored);
            }
            if !is_ready(stored) {
                ready = awaiting_renewal();
            }
        }
        let mut status = DeclarationStatus {
            observed_generation: generation,
            nodes: Some(self.nodes),
            reasons: self.reasons.clone(),
            problems: self.problems.clone(),
            valid_until: stored.and_then(|stored| stored.valid_until.clone()),
            conditions: conditions(&ready, stored, generation, now),
            details: self.details.clone(),
        };
        // More than `VALID_FOR` is left if the clock has stepped back. That needs a write too.
        let time_left = status.valid_until.as_ref().map(|until| until.0.duration_since(now));
        if stored == Some(&status) && time_left.is_some_and(|left| left > REFRESH_MARGIN && left <= VALID_FOR) {
            return None;
        }
        if !self.is_ready_only_by_extension() {
            status.valid_until = now.checked_add(VALID_FOR).ok().map(whole_seconds);
        }
        Some(status)
    }

    /// Whether more nodes are unverified than `stored` says, or some node has a worse verdict.
    fn has_new_problem(&self, stored: &DeclarationStatus) -> bool {
        let unverified = |nodes: NodeCounts| nodes.failed + nodes.unknown;
        // A lower verdict is a worse one.
        let is_stored =
            |new: &Problem| stored.problems.iter().any(|old| old.node == new.node && old.verdict <= new.verdict);
        unverified(self.nodes) > stored.nodes.map_or(0, unverified) || !self.problems.iter().all(is_stored)
    }

    /// Returns `stored` with this summary's purges, or `None` if they are the same. A purge's token must be taken back
    /// even while the rest of the status is left alone.
    fn update_only_purges(&self, stored: &DeclarationStatus) -> Option<DeclarationStatus> {
        if stored.details.purge == self.details.purge {
            return None;
        }
        let mut status = stored.clone();
        status.details.purge = self.details.purge.clone();
        Some(status)
    }
}

/// Returns the Ready condition, and beside it Stalled or Reconciling if the declaration is not verified.
pub(crate) fn conditions(
    ready: &Outcome,
    stored: Option<&DeclarationStatus>,
    generation: i64,
    now: Timestamp,
) -> Vec<Condition> {
    let condition = |type_, status| {
        let unchanged = stored.and_then(|stored| stored.condition(type_)).filter(|old| old.status == status);
        Condition {
            type_,
            status,
            reason: ready.reason,
            message: ready.message().to_owned(),
            last_transition_time: unchanged.map_or_else(|| whole_seconds(now), |old| old.last_transition_time.clone()),
            observed_generation: generation,
        }
    };
    let mut conditions = vec![condition(ConditionType::Ready, ready.verdict().into())];
    if ready.reason.needs_spec_change() {
        conditions.push(condition(ConditionType::Stalled, ConditionStatus::True));
    } else if ready.verdict() != Verdict::Verified {
        conditions.push(condition(ConditionType::Reconciling, ConditionStatus::True));
    }
    conditions
}

/// Whether the status has `Ready: True`.
pub(super) fn is_ready(status: &DeclarationStatus) -> bool {
    status.ready().is_some_and(|ready| ready.status == ConditionStatus::True)
}

/// How long `next` must wait after the last write, so that a changing fleet costs a bounded number of writes. A change
/// of Ready or of the generation never waits.
pub fn pause_before(stored: Option<&DeclarationStatus>, next: &DeclarationStatus) -> Duration {
    let Some(stored) = stored else { return Duration::ZERO };
    let ready = |status: &DeclarationStatus| status.ready().map(|ready| ready.status);
    let failed = |status: &DeclarationStatus| status.nodes.map_or(0, |nodes| nodes.failed);
    if stored.observed_generation != next.observed_generation || ready(stored) != ready(next) {
        Duration::ZERO
    } else if failed(next) > failed(stored) {
        PAUSE_BEFORE_FAILURE
    } else {
        PAUSE_BEFORE_DETAIL
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
    use nodevouch_api::{
        CountOrPercent,
        CountOrPercent::{Count, Percent},
        MAX_PROBLEMS, Reason,
    };
    use nodevouch_model::testing::wall;

    use super::*;
    use crate::index::NodeVerdict;

    /// `nodes` has one letter for each node: verified, extended, joining, failed or unknown.
    fn summary(nodes: &str, tolerance: CountOrPercent, allow_empty: bool) -> Summary {
        let verdict = |letter| match letter {
            'v' => NodeVerdict::Verified,
            'e' => NodeVerdict::ExtendedByOutage,
            'j' => NodeVerdict::Joining,
            'f' => Outcome::new(Reason::UnitFailed, "it failed").into(),
            _ => Outcome::from(Reason::ReporterSilent).into(),
        };
        let verdicts: Vec<_> =
            nodes.chars().enumerate().map(|(n, letter)| (format!("n{n}"), verdict(letter))).collect();
        Summary::count(verdicts.iter().map(|(node, verdict)| (&**node, verdict)), tolerance, allow_empty)
    }

    #[test]
    fn ready_follows_the_verdicts_and_the_tolerance() {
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
    fn an_extension_never_writes_ready_and_never_holds_back_bad_news() {
        assert_eq!(summary("ve", Count(0), false).update(None, 1, wall(0)), None);
        assert!(summary("fe", Count(0), false).update(None, 1, wall(0)).is_some());
    }

    #[test]
    fn a_tolerated_failure_is_written_beside_an_extended_node_and_neither_gives_nor_prolongs_ready() {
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
            let conditions: Vec<_> =
                status.conditions.iter().map(|condition| (condition.type_, condition.status)).collect();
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
