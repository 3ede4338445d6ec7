//! The [`WriteQueue`] itself.

use std::collections::{BTreeMap, BTreeSet};

use nodevouch_model::Moment;

use super::kind::{Lane, WriteKind};
use crate::{
    index::PendingOp,
    objects::Cordon,
    write::{RetryCount, WriteKey},
};

/// What a write was decided from. A write with the same basis as the last one for its key is a retry.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Basis {
    /// Every write for this key is a retry of the one before.
    Unversioned,
    ResourceVersion(String),
    Cordon(Cordon),
    NodeObjects(PendingOp),
}

#[derive(Debug, Default)]
pub(crate) struct WriteQueue {
    entries: BTreeMap<WriteKey, Entry>,
    /// The keys in [`State::Waiting`]. No list is empty.
    waiting: BTreeMap<List, BTreeMap<Position, WriteKey>>,
    /// The keys in [`State::BackingOff`].
    timers: BTreeSet<(Moment, WriteKey)>,
    /// The writes that count against a limit. A write in flight stays here even if its entry is replaced or removed.
    active: BTreeMap<WriteKey, Active>,
    arrivals: u64,
}

#[derive(Debug)]
struct Entry {
    kind: WriteKind,
    basis: Basis,
    retries: RetryCount,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Waiting(Position),
    Started,
    BackingOff { until: Moment },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct List {
    kind: WriteKind,
    of_retries: bool,
}

/// A key's place in its list. Fewer retries sort first, so a write that failed once passes those that always fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    retries: u32,
    arrival: u64,
}

#[derive(Debug)]
struct Active {
    list: List,
    /// When it stops counting. Absent while it is in flight.
    until: Option<Moment>,
}

impl Entry {
    fn list(&self) -> List {
        List { kind: self.kind, of_retries: self.retries.total > 0 }
    }
}

impl WriteQueue {
    /// Asks for a write. A key that is already waiting keeps its place, and one with the same basis keeps its backoff.
    pub(crate) fn add(&mut self, key: WriteKey, kind: WriteKind, basis: Basis) {
        if self.entries.get(&key).is_some_and(|entry| entry.kind == kind && entry.basis == basis) {
            return;
        }
        let (retries, state) = match self.take(&key) {
            Some(old) if old.basis == basis => (old.retries, old.state),
            Some(Entry { state: State::Waiting(position), .. }) => {
                (RetryCount::default(), State::Waiting(Position { retries: 0, ..position }))
            }
            Some(_) | None => {
                self.release(&key);
                (RetryCount::default(), self.last_in_line(0))
            }
        };
        self.insert(key, Entry { kind, basis, retries, state });
    }

    /// Says that the key needs no write, and that its last one has taken effect.
    pub(crate) fn remove(&mut self, key: &WriteKey) {
        self.take(key);
        self.release(key);
    }

    /// The next key whose write may start. Follow it with [`Self::start`], or with [`Self::remove`] if none is needed.
    pub(crate) fn next(&mut self, bulk_paused: bool, now: Moment) -> Option<WriteKey> {
        self.expire(now);
        let bulk_paused = bulk_paused || self.is_revoking();
        let first_of = |lane: Lane| {
            let open = self.waiting.iter().filter(|(list, _)| list.kind.traits().lane == lane && self.has_room(**list));
            open.flat_map(|(_, keys)| keys.values()).find(|key| !self.is_in_flight(key)).cloned()
        };
        first_of(Lane::Urgent).or_else(|| if bulk_paused { None } else { first_of(Lane::Bulk) })
    }

    /// Marks the key's write as in flight. Returns how often it has been tried before.
    pub(crate) fn start(&mut self, key: &WriteKey) -> RetryCount {
        let Some(entry) = self.take(key) else { return RetryCount::default() };
        let retries = entry.retries;
        self.active.insert(key.clone(), Active { list: entry.list(), until: None });
        self.insert(key.clone(), Entry { state: State::Started, ..entry });
        retries
    }

    /// Marks the key's write as ended, and starts its backoff.
    pub(crate) fn finish(&mut self, key: &WriteKey, accepted: bool, now: Moment) {
        self.active.remove(key);
        if self.entries.get(key).is_none_or(|entry| entry.state != State::Started) {
            return;
        }
        let Some(mut entry) = self.take(key) else { return };
        let traits = entry.kind.traits();
        let list = entry.list();
        // A rejected write causes no further load, so a rejected first attempt makes room at once. A rejected retry
        // keeps counting, and that is what bounds the rate of retries.
        if !traits.cooldown.is_zero() && (accepted || list.of_retries) {
            self.active.insert(key.clone(), Active { list, until: Some(now + traits.cooldown) });
        }
        entry.state = State::BackingOff { until: now + traits.backoff(entry.retries.total) };
        entry.retries.total = entry.retries.total.saturating_add(1);
        entry.retries.accepted = entry.retries.accepted.saturating_add(accepted.into());
        self.insert(key.clone(), entry);
    }

    /// Whether a status that takes Ready away is waiting or in flight.
    pub(crate) fn is_revoking(&self) -> bool {
        let mut lists = self.waiting.keys().chain(self.active.values().map(|active| &active.list));
        lists.any(|list| list.kind == WriteKind::Revocation)
    }

    /// The first time after `now` at which [`Self::next`] may have a key that it does not have now.
    pub(crate) fn deadline(&self, now: Moment) -> Option<Moment> {
        let backoff = self.timers.iter().map(|(until, _)| *until).find(|until| *until > now);
        self.active.values().filter_map(|active| active.until).filter(|until| *until > now).chain(backoff).min()
    }

    fn has_room(&self, list: List) -> bool {
        self.active.values().filter(|active| active.list == list).count() < list.kind.traits().limit
    }

    fn is_in_flight(&self, key: &WriteKey) -> bool {
        self.active.get(key).is_some_and(|active| active.until.is_none())
    }

    /// Stops counting the key's last write against its limit, unless it is still in flight.
    fn release(&mut self, key: &WriteKey) {
        if !self.is_in_flight(key) {
            self.active.remove(key);
        }
    }

    fn expire(&mut self, now: Moment) {
        self.active.retain(|_, active| active.until.is_none_or(|until| now < until));
        while self.timers.first().is_some_and(|(until, _)| *until <= now) {
            if let Some((_, key)) = self.timers.pop_first()
                && let Some(entry) = self.take(&key)
            {
                let state = self.last_in_line(entry.retries.total);
                self.insert(key, Entry { state, ..entry });
            }
        }
    }

    fn last_in_line(&mut self, retries: u32) -> State {
        self.arrivals += 1;
        State::Waiting(Position { retries, arrival: self.arrivals })
    }

    /// With [`Self::take`], the only way into and out of `entries`. The two keep `waiting` and `timers` in step.
    fn insert(&mut self, key: WriteKey, entry: Entry) {
        match entry.state {
            State::Waiting(position) => {
                self.waiting.entry(entry.list()).or_default().insert(position, key.clone());
            }
            State::BackingOff { until } => {
                self.timers.insert((until, key.clone()));
            }
            State::Started => {}
        }
        self.entries.insert(key, entry);
    }

    fn take(&mut self, key: &WriteKey) -> Option<Entry> {
        let entry = self.entries.remove(key)?;
        match entry.state {
            State::Waiting(position) => {
                self.waiting.entry(entry.list()).or_default().remove(&position);
                self.waiting.retain(|_, keys| !keys.is_empty());
            }
            State::BackingOff { until } => {
                self.timers.remove(&(until, key.clone()));
            }
            State::Started => {}
        }
        Some(entry)
    }

    #[cfg(test)]
    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.waiting.is_empty() && self.timers.is_empty() && self.active.is_empty()
    }
}
