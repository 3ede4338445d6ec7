//! Caches the API server's answers on what users may do, and decides when it must be asked again.
//!
//! The policy and the approvals come from watches, which can stall without an error. So a node also starts only right
//! after a list has confirmed what those show.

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

/// What to ask the API server.
pub enum Question {
    Access(AccessReview),
    PolicyAndApprovals,
}

/// The recent answers to access reviews.
#[derive(Debug, Default)]
pub struct AccessCache {
    answers: BTreeMap<AccessReview, Answer>,
    /// When a list last agreed with the watches on the policy and the approvals.
    pub(crate) watches_confirmed: Option<Moment>,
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
    /// A node is about to start on their answers.
    starts_a_node: bool,
}

impl<'a> AccessChecks<'a> {
    pub(super) fn new(cache: &'a AccessCache, now: Moment) -> Self {
        Self { cache, now, needed: Vec::new(), starts_a_node: false }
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
        self.starts_a_node = true;
        self.due().is_empty()
    }

    /// The questions to ask now. Once one answer is too old, all that are past half of their time are renewed with it,
    /// so that they are then fresh together.
    pub(super) fn due(&self) -> Vec<Question> {
        let max_age = if self.starts_a_node { MAX_AGE_TO_START } else { MAX_AGE_WHILE_WAITING };
        let is_older = |received: Option<Moment>, age| received.is_none_or(|received| self.now.since(received) > age);
        let older_than = |age: Duration| {
            let received = |review| self.cache.answers.get(review).map(|answer| answer.received);
            let reviews = self.needed.iter().filter(|review| is_older(received(review), age));
            let must_read = self.starts_a_node && is_older(self.cache.watches_confirmed, age);
            let read = must_read.then_some(Question::PolicyAndApprovals);
            reviews.cloned().map(Question::Access).chain(read).collect::<Vec<_>>()
        };
        if older_than(max_age).is_empty() { Vec::new() } else { older_than(max_age / 2) }
    }
}
