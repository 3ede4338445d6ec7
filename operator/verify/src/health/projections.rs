//! The signed projections that are being served. Whoever holds these needs no key.

use std::collections::BTreeMap;

use nodevouch_evidence::query::Record;
use nodevouch_model::Moment;

/// The projections, by their record keys.
#[derive(Debug, Default)]
pub struct Projections(pub(super) BTreeMap<String, Slot>);

/// What is served under one record key.
#[derive(Debug, Default)]
pub(super) struct Slot {
    pub(super) current: Option<Signed>,
    /// The projection of a statement that is dated ahead. It waits, because a consumer would refuse it until then.
    pub(super) next: Option<Signed>,
}

/// A projection, and when it may be served.
#[derive(Debug)]
pub(super) struct Signed {
    pub(super) record: Record,
    pub(super) from: Moment,
    pub(super) until: Moment,
}

impl Slot {
    fn at(&self, now: Moment) -> Option<&Record> {
        let latest = self.next.iter().chain(&self.current).find(|signed| signed.from <= now)?;
        (now < latest.until).then_some(&latest.record)
    }
}

impl Projections {
    pub fn get(&self, record_key: &str, now: Moment) -> Option<&Record> {
        self.0.get(record_key)?.at(now)
    }

    /// Returns all that hold at `now`, in the order of their keys.
    pub fn all(&self, now: Moment) -> impl Iterator<Item = &Record> {
        self.0.values().filter_map(move |slot| slot.at(now))
    }
}
