//! One declaration's votes, and their count.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use nodevouch_api::Outcome;
use nodevouch_model::{Moment, plan::Target};

use super::{
    details,
    node_state::NodeResult,
    summary::{NodeVerdict, Summary},
};

/// For each hundred nodes, how long good news may wait to be counted while other nodes are still unverified. An edit
/// would otherwise cost a count of the whole fleet, and a write, for each node that answers it.
const REST: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub(super) struct Aggregate {
    pub(super) results: BTreeMap<Arc<str>, NodeResult>,
    /// Absent when it must be counted at once. It is never better than the votes.
    pub(super) summary: Option<Summary>,
    unverified: usize,
    improved: bool,
    counted: Moment,
}

impl Aggregate {
    pub(super) fn set(&mut self, node: &Arc<str>, ballot: Option<NodeResult>) {
        let is_unverified =
            |ballot: &Option<NodeResult>| ballot.as_ref().is_some_and(|(vote, _)| *vote != NodeVerdict::Verified);
        // An equal one replaces it too, so that nothing of the last report is kept.
        let before = match ballot.clone() {
            Some(ballot) => self.results.insert(node.clone(), ballot),
            None => self.results.remove(node),
        };
        if before != ballot {
            self.unverified += usize::from(is_unverified(&ballot));
            self.unverified -= usize::from(is_unverified(&before));
            self.improved = before.is_some() && matches!(ballot, Some((NodeVerdict::Verified, _)));
            self.summary.take_if(|_| !self.improved || self.unverified == 0);
        }
    }

    pub(super) fn summarize(&mut self, target: &Result<&Target, Outcome>, now: Moment) -> &Summary {
        let rest = REST * (self.results.len() / 100) as u32;
        self.summary.take_if(|_| self.improved && now >= self.counted + rest);
        self.summary.get_or_insert_with(|| {
            (self.improved, self.counted) = (false, now);
            target.clone().map_or_else(Summary::unprovable, |target| {
                let votes = self.results.iter().map(|(node, (vote, _))| (&**node, vote));
                let notes = self.results.iter().filter_map(|(node, (_, note))| Some((&**node, note.as_ref()?)));
                let mut summary = Summary::count(votes, target.max_unverified, target.allow_empty);
                summary.details = details::of_declaration(target, notes);
                summary
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_api::{Kind, Reason};
    use nodevouch_model::{
        plan::Plan,
        testing::{at, declare},
    };
    use serde_json::json;

    use super::*;

    #[test]
    fn in_a_large_fleet_progress_waits_and_neither_bad_news_nor_the_last_answer_does() {
        let plan = Plan::compile(&[declare(Kind::DaemonIdentity, "d", json!({"unit": "d", "user": "root"}))].into());
        let (target, mut tally) = (plan.entries().next().unwrap().1, Aggregate::default());
        let mut verified = |nodes: std::ops::Range<u32>, reason: Reason, now| {
            nodes.for_each(|node| tally.set(&node.to_string().into(), Some((Outcome::from(reason).into(), None))));
            tally.summarize(&target, at(now)).nodes.verified
        };
        assert_eq!(verified(0..1000, Reason::AwaitingEvidence, 0.0), 0);
        assert_eq!([verified(0..10, Reason::Running, 0.9), verified(0..0, Reason::Running, 1.0)], [0, 10]);
        assert_eq!(verified(0..1, Reason::ReporterSilent, 1.0), 9);
        assert_eq!([verified(1..1000, Reason::Running, 1.0), verified(0..1, Reason::Running, 1.0)], [9, 1000]);
    }
}
