//! Whose chore comes next. Nodes that lack their objects and nodes that need a new spec each have a claim to half of the
//! window, so that neither waits for the other. In each half, nodes whose writes change nothing come last.

#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    mem::{Discriminant, discriminant},
    time::Duration,
};

use nodevouch_rules::{
    Moment,
    fleet::{Chore, Fleet},
};

use crate::window::Window;

/// How long to wait for the watch to show a chore done, before doing it again; and for an answer.
const RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// For each half, of those yet to take effect. Refusals and deletions take no room, so the window does not pace them.
const MOST_RETRIES: usize = 16;

#[derive(Default)]
pub(crate) struct Agenda {
    window: Window,
    attempts: BTreeMap<String, Attempt>,
    stuck: BTreeMap<String, Stuck>,
    /// How far new specs have got. To begin at the first name after each edit would starve the last ones.
    reached: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Half {
    Unequipped,
    Outdated,
}

#[derive(Clone)]
pub(crate) struct Attempt {
    pub(crate) chore: Chore,
    pub(crate) in_vain: InVain,
    refused: bool,
    began: Moment,
    ended: Option<Moment>,
}

/// The earlier attempts at a chore, which have changed nothing.
#[derive(Clone, Copy, Default)]
pub(crate) struct InVain {
    pub(crate) tries: u32,
    /// Those of them that were not refused.
    pub(crate) accepted: u32,
}

struct Stuck {
    half: Half,
    chore: Discriminant<Chore>,
    in_vain: InVain,
    pause: Duration,
    due: Moment,
}

impl Attempt {
    /// No reporter answers a refusal or a deletion.
    fn takes_room(&self) -> bool {
        self.ended.is_none() || !(self.refused || self.chore.deletes())
    }

    fn is_retry(&self) -> bool {
        self.in_vain.tries > 0
    }

    fn half(&self) -> Half {
        if matches!(self.chore, Chore::UpdateReport { .. }) { Half::Outdated } else { Half::Unequipped }
    }

    fn stuck(&self, ended: Moment) -> Stuck {
        let InVain { tries, accepted } = self.in_vain;
        let pause = RETRY.saturating_mul(2u32.saturating_pow(tries)).min(LONGEST_RETRY);
        let in_vain =
            InVain { tries: tries.saturating_add(1), accepted: accepted.saturating_add((!self.refused).into()) };
        Stuck { half: self.half(), chore: discriminant(&self.chore), in_vain, pause, due: ended + pause }
    }
}

impl Agenda {
    /// The writes to begin now. Each must be followed by [`Self::ended`].
    pub(crate) fn begin(&mut self, fleet: &Fleet, now: Moment) -> Vec<(String, Attempt)> {
        self.retire(fleet, now);
        if self.is_settled(fleet, now) {
            self.window = Window::default();
        }
        let mut begun = Vec::new();
        for (node, chore) in self.due(fleet, now) {
            let in_vain = self.stuck.remove(&node).map(|stuck| stuck.in_vain).unwrap_or_default();
            let attempt = Attempt { chore, in_vain, refused: false, began: now, ended: None };
            if attempt.half() == Half::Outdated && !attempt.is_retry() {
                self.reached.clone_from(&node);
            }
            begun.push((node, attempt));
        }
        self.attempts.extend(begun.iter().cloned());
        begun
    }

    pub(crate) fn ended(&mut self, node: &str, refused: bool, now: Moment) {
        let Some(attempt) = self.attempts.get_mut(node) else { return };
        (attempt.ended, attempt.refused) = (Some(now), refused);
        // A retry says nothing of how busy the API server is, until it takes effect.
        if !attempt.is_retry() {
            if refused { self.window.narrow() } else { self.window.written(now.since(attempt.began)) }
        }
    }

    /// A declaration has changed. A node whose last spec was not taken would otherwise wait for edits to stop.
    pub(crate) fn edited(&mut self) {
        self.stuck.retain(|_, stuck| stuck.half != Half::Outdated);
    }

    /// When an attempt next gives up its room.
    pub(crate) fn deadline(&self) -> Option<Moment> {
        self.attempts.values().filter_map(|attempt| attempt.ended).min().map(|ended| ended + RETRY)
    }

    /// Forgets the attempts that have taken effect, or have had their time to.
    fn retire(&mut self, fleet: &Fleet, now: Moment) {
        self.stuck.retain(|node, stuck| fleet.chore_kind(node) == Some(stuck.chore));
        self.attempts.retain(|node, attempt| {
            let Some(ended) = attempt.ended else { return true };
            let (chore, recent) = (fleet.chore(node), now < ended + RETRY);
            if chore.as_ref() == Some(&attempt.chore) {
                if !recent {
                    self.stuck.insert(node.clone(), attempt.stuck(ended));
                }
                return recent;
            }
            if std::mem::take(&mut attempt.in_vain).tries > 0 && !attempt.refused {
                self.window.written(ended.since(attempt.began));
            }
            chore.is_none() && recent && fleet.owes_answer(node)
        });
    }

    /// Nothing is left but a few writes that change nothing.
    fn is_settled(&self, fleet: &Fleet, now: Moment) -> bool {
        let waits =
            |node| !self.attempts.contains_key(node) && self.stuck.get(node).is_none_or(|stuck| stuck.due <= now);
        self.attempts.values().all(Attempt::is_retry) && !fleet.unequipped().chain(fleet.outdated()).any(waits)
    }

    fn due(&self, fleet: &Fleet, now: Moment) -> Vec<(String, Chore)> {
        let taken = |half| self.attempts.values().filter(|it| it.half() == half && it.takes_room()).count();
        let mut taken = [Half::Unequipped, Half::Outdated].map(taken);
        let room = self.window.width.saturating_sub(taken.iter().sum());
        if room == 0 {
            return Vec::new();
        }
        let passed = |node: &&str| **node <= *self.reached;
        let round = fleet.outdated().skip_while(passed).chain(fleet.outdated().take_while(passed));
        let mut halves =
            [self.queue(Half::Unequipped, fleet.unequipped(), room, now), self.queue(Half::Outdated, round, room, now)];
        let next = || {
            let half = (0..2).filter(|half| halves[*half].len() > 0).min_by_key(|half| taken[*half])?;
            taken[half] += 1;
            halves[half].next()
        };
        std::iter::from_fn(next).take(room).filter_map(|node| Some((node.to_owned(), fleet.chore(node)?))).collect()
    }

    fn queue<'a>(
        &'a self,
        half: Half,
        nodes: impl Iterator<Item = &'a str>,
        most: usize,
        now: Moment,
    ) -> std::vec::IntoIter<&'a str> {
        let untried = nodes.filter(|node| !self.attempts.contains_key(*node) && !self.stuck.contains_key(*node));
        let mut queue = Vec::from_iter(untried.take(most));
        let retrying = self.attempts.values().filter(|it| it.half() == half && it.is_retry()).count();
        let retries = (most - queue.len()).min(MOST_RETRIES.saturating_sub(retrying));
        if retries > 0 {
            // One that has failed once does not wait behind those that always fail.
            let again = self.stuck.iter().filter(|(_, stuck)| stuck.half == half && stuck.due <= now);
            let mut again = Vec::from_iter(again.map(|(node, stuck)| (stuck.pause, stuck.due, node.as_str())));
            again.sort_unstable();
            queue.extend(again.into_iter().take(retries).map(|(_, _, node)| node));
        }
        queue.into_iter()
    }
}
