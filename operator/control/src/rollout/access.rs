//! What the API server has said of people's capabilities, and when it must be asked again.

use std::{collections::BTreeMap, time::Duration};

use nodevouch_api::{Author, DeclarationKey};
use nodevouch_model::{Moment, action::Capability};

/// A node starts only on answers that are younger.
const FRESH: Duration = Duration::from_secs(1);
/// While a proposal waits.
const STALE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AccessReview {
    /// The proposal or the approval that raises it. A new one never gets an old answer.
    pub occasion: String,
    pub who: Author,
    pub capability: Capability,
    pub on: DeclarationKey,
}

#[derive(Debug, Default)]
pub struct AccessCache(BTreeMap<AccessReview, (bool, Moment)>);

impl AccessCache {
    pub fn record(&mut self, question: AccessReview, allowed: bool, now: Moment) {
        self.0.retain(|_, (_, at)| now.since(*at) < STALE * 2);
        self.0.insert(question, (allowed, now));
    }
}

/// The questions of one proposal in one step.
pub(super) struct AccessChecks<'a> {
    answers: &'a AccessCache,
    now: Moment,
    raised: Vec<AccessReview>,
    greatest_age: Duration,
}

impl<'a> AccessChecks<'a> {
    pub(super) fn new(answers: &'a AccessCache, now: Moment) -> Self {
        Self { answers, now, raised: Vec::new(), greatest_age: STALE }
    }

    pub(super) fn may(&mut self, question: AccessReview) -> Option<bool> {
        let answer = self.answers.0.get(&question).map(|(allowed, _)| *allowed);
        self.raised.push(question);
        answer
    }

    /// Whether every answer so far is good enough to start a node on. If not, they are asked for again.
    pub(super) fn is_fresh(&mut self) -> bool {
        self.greatest_age = FRESH;
        self.open().next().is_none()
    }

    /// Those to ask now: all of them together, so that their answers are fresh together.
    pub(super) fn open(&self) -> impl Iterator<Item = &AccessReview> {
        let age = |question| self.answers.0.get(question).map_or(Duration::MAX, |(_, at)| self.now.since(*at));
        let any = self.raised.iter().any(|question| age(question) > self.greatest_age);
        self.raised.iter().filter(move |question| any && age(question) > self.greatest_age / 2)
    }
}
