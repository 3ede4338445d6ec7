//! Whose chore comes next. Nodes that lack their objects and nodes that need a new spec each have a claim to half of the
//! window, so that neither waits for the other. In each half, nodes whose writes change nothing come last.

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

#[derive(Default)]
pub(crate) struct Agenda {
    window: Window,
    attempts: BTreeMap<String, Attempt>,
    stuck: BTreeMap<String, Stuck>,
}

#[derive(Clone)]
pub(crate) struct Attempt {
    pub(crate) chore: Chore,
    /// How many before it have changed nothing.
    pub(crate) in_vain: u32,
    refused: bool,
    began: Moment,
    ended: Option<Moment>,
}

struct Stuck {
    chore: Discriminant<Chore>,
    in_vain: u32,
    due: Moment,
}

impl Attempt {
    /// No reporter answers a refusal or a deletion.
    fn takes_room(&self) -> bool {
        self.ended.is_none() || !(self.refused || self.chore.deletes())
    }

    fn updates(&self) -> bool {
        matches!(self.chore, Chore::UpdateReport { .. })
    }
}

impl Agenda {
    /// The writes to begin now. Each must be followed by [`Self::ended`].
    pub(crate) fn begin(&mut self, fleet: &Fleet, now: Moment) -> Vec<(String, Attempt)> {
        self.retire(fleet, now);
        let settled = self.attempts.values().all(|attempt| attempt.in_vain > 0);
        if settled && self.untried(fleet.unequipped().chain(fleet.outdated())).next().is_none() {
            self.window = Window::default();
        }
        let mut begun = Vec::new();
        for (node, chore) in self.due(fleet, now) {
            let stuck = self.stuck.remove(&node).filter(|stuck| stuck.chore == discriminant(&chore));
            let in_vain = stuck.map_or(0, |stuck| stuck.in_vain);
            begun.push((node, Attempt { chore, in_vain, refused: false, began: now, ended: None }));
        }
        self.attempts.extend(begun.iter().cloned());
        begun
    }

    pub(crate) fn ended(&mut self, node: &str, refused: bool, now: Moment) {
        let Some(attempt) = self.attempts.get_mut(node) else { return };
        (attempt.ended, attempt.refused) = (Some(now), refused);
        // A write that is stuck says nothing of how busy the API server is.
        if attempt.in_vain == 0 {
            if refused { self.window.narrow() } else { self.window.written(now.since(attempt.began)) }
        }
    }

    /// When an attempt next gives up its room.
    pub(crate) fn deadline(&self) -> Option<Moment> {
        self.attempts.values().filter_map(|attempt| attempt.ended).min().map(|ended| ended + RETRY)
    }

    /// Forgets the attempts that have taken effect, or have had their time to.
    fn retire(&mut self, fleet: &Fleet, now: Moment) {
        self.stuck.retain(|node, _| fleet.is_untidy(node));
        self.attempts.retain(|node, attempt| {
            let Some(ended) = attempt.ended else { return true };
            let Some(chore) = fleet.chore(node) else { return now < ended + RETRY && fleet.owes_answer(node) };
            if chore == attempt.chore && now >= ended + RETRY {
                let due = ended + RETRY.saturating_mul(2u32.saturating_pow(attempt.in_vain)).min(LONGEST_RETRY);
                let in_vain = attempt.in_vain.saturating_add(1);
                self.stuck.insert(node.clone(), Stuck { chore: discriminant(&chore), in_vain, due });
            }
            chore == attempt.chore && now < ended + RETRY
        });
    }

    fn due(&self, fleet: &Fleet, now: Moment) -> Vec<(String, Chore)> {
        let in_window = || self.attempts.values().filter(|attempt| attempt.takes_room());
        let mut taken = [false, true].map(|updates| in_window().filter(|it| it.updates() == updates).count());
        let room = self.window.width.saturating_sub(in_window().count());
        if room == 0 {
            return Vec::new();
        }
        let mut halves = [self.queue(fleet.unequipped(), room, now), self.queue(fleet.outdated(), room, now)];
        let next = || {
            let half = (0..2).filter(|half| halves[*half].len() > 0).min_by_key(|half| taken[*half])?;
            taken[half] += 1;
            halves[half].next()
        };
        std::iter::from_fn(next).take(room).filter_map(|node| Some((node.to_owned(), fleet.chore(node)?))).collect()
    }

    fn queue<'a>(
        &'a self,
        nodes: impl Iterator<Item = &'a str> + Clone,
        most: usize,
        now: Moment,
    ) -> std::vec::IntoIter<&'a str> {
        let mut queue = Vec::from_iter(self.untried(nodes.clone()).take(most));
        if queue.len() < most {
            let due = |node| self.stuck.get(node).filter(|stuck| stuck.due <= now).map(|stuck| (stuck.due, node));
            let mut again = Vec::from_iter(nodes.filter_map(due));
            again.sort_unstable();
            queue.extend(again.into_iter().map(|(_, node)| node));
        }
        queue.into_iter()
    }

    fn untried<'a>(&self, nodes: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
        nodes.filter(|node| !self.attempts.contains_key(*node) && !self.stuck.contains_key(*node))
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use nodevouch_rules::fleet::{Hold, NodeFacts, Owned, ReportFacts};

    use super::*;

    fn at(second: u64) -> Moment {
        Moment(Duration::from_secs(second))
    }

    /// Each letter of a name says what there is of that node: its Node, its Lease, and a report with an old spec.
    fn add(fleet: &mut Fleet, names: &[&str]) {
        let object = || Owned { uid: String::new(), node_uid: Some(String::new()) };
        for name in names {
            let report = ReportFacts { object: object(), spec: None, renew_interval_seconds: None, status: None };
            fleet.set_node(name, name.contains('n').then(|| (NodeFacts::default(), Duration::ZERO)), at(0));
            fleet.set_lease(name, name.contains('l').then(|| (object(), Hold::Vacant)), None);
            fleet.set_report(name, name.contains('r').then_some(report));
        }
        fleet.advance(at(0));
    }

    fn start(names: &[&str]) -> (Agenda, Fleet) {
        let mut fleet = Fleet::new(NonZeroU32::MAX);
        add(&mut fleet, names);
        (Agenda::default(), fleet)
    }

    /// Every write ends at once, and changes nothing.
    fn turn(agenda: &mut Agenda, fleet: &Fleet, refused: bool, second: u64) -> Vec<String> {
        let nodes = Vec::from_iter(agenda.begin(fleet, at(second)).into_iter().map(|(node, _)| node));
        nodes.iter().for_each(|node| agenda.ended(node, refused, at(second)));
        nodes
    }

    #[test]
    fn new_nodes_and_an_edit_share_the_window() {
        let (mut agenda, fleet) = start(&["a-nlr", "b-nlr", "c-nlr", "x-n", "y-n"]);
        assert_eq!(turn(&mut agenda, &fleet, true, 0), ["x-n", "a-nlr"]);
        assert_eq!(turn(&mut agenda, &fleet, true, 0), ["y-n", "b-nlr"]);
        assert_eq!(turn(&mut agenda, &fleet, true, 2), ["x-n", "c-nlr"], "nor does a second try wait for the edit");
    }

    #[test]
    fn writes_that_hang_keep_to_their_half() {
        let (mut agenda, fleet) = start(&["a-n", "b-n", "c-n", "x-nlr", "y-nlr"]);
        assert_eq!(agenda.begin(&fleet, at(0)).len(), 2);
        agenda.ended("x-nlr", true, at(0));
        assert_eq!(turn(&mut agenda, &fleet, true, 0), ["y-nlr"]);
    }

    #[test]
    fn a_write_that_changes_nothing_is_tried_ever_more_slowly_and_after_the_others() {
        let (mut agenda, mut fleet) = start(&["a-l"]);
        let tried = (0..100).filter(|second| !turn(&mut agenda, &fleet, false, *second).is_empty());
        assert_eq!(Vec::from_iter(tried), [0, 2, 6, 14, 30, 60, 90]);
        add(&mut fleet, &["x-n", "y-n"]);
        assert_eq!(turn(&mut agenda, &fleet, false, 120), ["x-n", "y-n"], "and it has not widened the window");
    }

    #[test]
    fn a_write_keeps_its_room_until_it_shows_unless_it_deletes() {
        for (suffix, second_turn) in [("nlr", 2), ("l", 4)] {
            let names = Vec::from_iter((0..9).map(|number| format!("{number}-{suffix}")));
            let (mut agenda, fleet) = start(&Vec::from_iter(names.iter().map(String::as_str)));
            assert_eq!([0, 0].map(|second| turn(&mut agenda, &fleet, false, second).len()), [2, second_turn]);
        }
    }
}
