//! Keeps one declaration's result for each node, and decides when they are counted into a new [`Summary`].
//!
//! Bad news is counted at once, and so is the pass of the last unverified node. Other good news waits a little.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use nodevouch_api::Outcome;
use nodevouch_model::{Moment, plan::Target};

use super::{
    details,
    node_state::NodeResult,
    summary::{NodeVerdict, Summary},
};

/// How long good news may wait while other nodes are still unverified: 5 s at 5,000 nodes. Without the wait, an edit
/// would cost a count of the whole fleet, and a write, for each node that reports on it.
const DELAY_PER_HUNDRED_NODES: Duration = Duration::from_millis(100);

/// The results of the nodes that one declaration selects.
#[derive(Debug, Default)]
pub(super) struct Aggregate {
    pub(super) results: BTreeMap<Arc<str>, NodeResult>,
    /// `None` if the results must be counted at once. The summary may lag behind them, but is never better than them.
    pub(super) summary: Option<Summary>,
    /// How many of the results are neither verified nor not applicable.
    unverified: usize,
    /// The last change was good news, which has not been counted yet.
    improved: bool,
    counted_at: Moment,
}

impl Aggregate {
    /// Sets a node's result. `None` means that the declaration does not select the node.
    pub(super) fn set(&mut self, node: &Arc<str>, result: Option<NodeResult>) {
        // An equal result replaces the old one too, because the old one may keep parts of the last report in memory.
        let before = match result.clone() {
            Some(result) => self.results.insert(node.clone(), result),
            None => self.results.remove(node),
        };
        if before == result {
            return;
        }
        let is_unverified = |result: &Option<NodeResult>| {
            result
                .as_ref()
                .is_some_and(|(verdict, _)| !matches!(verdict, NodeVerdict::Verified | NodeVerdict::NotApplicable))
        };
        self.unverified += usize::from(is_unverified(&result));
        self.unverified -= usize::from(is_unverified(&before));
        self.improved = before.is_some() && matches!(result, Some((NodeVerdict::Verified, _)));
        if !self.improved || self.unverified == 0 {
            self.summary = None;
        }
    }

    /// Returns the summary, counted anew if that is due. `target` is an `Err` if no node can prove the declaration.
    pub(super) fn summarize(&mut self, target: &Result<&Target, Outcome>, now: Moment) -> &Summary {
        let delay = DELAY_PER_HUNDRED_NODES * (self.results.len() / 100) as u32;
        if self.improved && now >= self.counted_at + delay {
            self.summary = None;
        }
        self.summary.get_or_insert_with(|| {
            self.improved = false;
            self.counted_at = now;
            match target {
                Ok(target) => count(&self.results, target),
                Err(outcome) => Summary::unprovable(outcome.clone()),
            }
        })
    }
}

fn count(results: &BTreeMap<Arc<str>, NodeResult>, target: &Target) -> Summary {
    let verdicts = results.iter().map(|(node, (verdict, _))| (&**node, verdict));
    let node_details = results.iter().filter_map(|(node, (_, detail))| Some((&**node, detail.as_ref()?)));
    let mut summary = Summary::count(verdicts, target.max_unverified, target.allow_empty);
    summary.details = details::of_declaration(target, node_details);
    summary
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
    fn in_a_large_fleet_good_news_waits_and_neither_bad_news_nor_the_last_pass_does() {
        let plan = Plan::compile(&[declare(Kind::DaemonIdentity, "d", json!({"unit": "d", "user": "root"}))].into());
        let (_, target) = plan.entries().next().unwrap();
        let mut aggregate = Aggregate::default();
        let mut verified = |nodes: std::ops::Range<u32>, reason: Reason, now| {
            nodes.for_each(|node| aggregate.set(&node.to_string().into(), Some((Outcome::from(reason).into(), None))));
            aggregate.summarize(&target, at(now)).nodes.verified
        };
        assert_eq!(verified(0..1000, Reason::AwaitingEvidence, 0.0), 0);
        assert_eq!([verified(0..10, Reason::Running, 0.9), verified(0..0, Reason::Running, 1.0)], [0, 10]);
        assert_eq!(verified(0..1, Reason::ReporterSilent, 1.0), 9);
        assert_eq!([verified(1..1000, Reason::Running, 1.0), verified(0..1, Reason::Running, 1.0)], [9, 1000]);
    }
}
