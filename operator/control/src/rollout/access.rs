//! Caches the API server's answers on what users may do, and decides when it must be asked again.

use std::{collections::BTreeMap, time::Duration};

use nodevouch_api::{Author, DeclarationKey};
use nodevouch_model::{Moment, action::Capability};

/// A node starts only on answers that are no older than this.
const MAX_AGE_TO_START: Duration = Duration::from_secs(1);
/// While a proposal waits, its answers are renewed when they are older than this.
const MAX_AGE_WHILE_WAITING: Duration = Duration::from_secs(30);

/// A SubjectAccessReview: whether a user has a capability on a declaration.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AccessReview {
    /// Names the proposal or the approval that needs the review, so that a new one never gets an old answer.
    pub asked_for: String,
    pub user: Author,
    pub capability: Capability,
    pub declaration: DeclarationKey,
}

/// The recent answers to access reviews.
#[derive(Debug, Default)]
pub struct AccessCache {
    answers: BTreeMap<AccessReview, Answer>,
}

#[derive(Debug)]
struct Answer {
    allowed: bool,
    received: Moment,
}

impl AccessCache {
    /// Stores an answer, and drops those that no proposal has had renewed.
    pub fn record(&mut self, review: AccessReview, allowed: bool, now: Moment) {
        self.answers.retain(|_, answer| now.since(answer.received) < MAX_AGE_WHILE_WAITING * 2);
        self.answers.insert(review, Answer { allowed, received: now });
    }
}

/// The access reviews that one proposal relies on in one step.
pub(super) struct AccessChecks<'a> {
    cache: &'a AccessCache,
    now: Moment,
    needed: Vec<AccessReview>,
    /// How old their answers may be.
    max_age: Duration,
}

impl<'a> AccessChecks<'a> {
    pub(super) fn new(cache: &'a AccessCache, now: Moment) -> Self {
        Self { cache, now, needed: Vec::new(), max_age: MAX_AGE_WHILE_WAITING }
    }

    /// Notes that the proposal relies on `review`, and returns the cached answer. `None` if there is none yet.
    pub(super) fn may(&mut self, review: AccessReview) -> Option<bool> {
        let allowed = self.cache.answers.get(&review).map(|answer| answer.allowed);
        self.needed.push(review);
        allowed
    }

    /// Requires answers that are fresh enough to start a node on, and returns whether all of them are. If they are not,
    /// [`Self::due`] has them asked for again.
    pub(super) fn require_fresh(&mut self) -> bool {
        self.max_age = MAX_AGE_TO_START;
        self.due().next().is_none()
    }

    /// The reviews to make now. Once one answer is too old, all that are past half of their time are renewed with it,
    /// so that they are then fresh together.
    pub(super) fn due(&self) -> impl Iterator<Item = &AccessReview> {
        let any_is_too_old = self.needed.iter().any(|review| self.age(review) > self.max_age);
        self.needed.iter().filter(move |review| any_is_too_old && self.age(review) > self.max_age / 2)
    }

    fn age(&self, review: &AccessReview) -> Duration {
        self.cache.answers.get(review).map_or(Duration::MAX, |answer| self.now.since(answer.received))
    }
}
