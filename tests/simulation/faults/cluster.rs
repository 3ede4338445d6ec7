//! The API server, and the network before it. Writes are delayed, lost and reordered; each watch keeps its own order.

use std::collections::{BTreeMap, VecDeque};

use nodevouch_api::NodeReportStatus;
use nodevouch_control::objects::Heartbeat;

use super::Dice;

pub const LONGEST_DELAY: u64 = 3000;

#[derive(Clone)]
pub enum Object {
    Boot(String),
    Report(NodeReportStatus),
    Lease(Heartbeat),
    /// The leader's Lease, by its version. It comes by the same watch as the nodes'.
    Leader(u64),
}

#[derive(Default)]
pub struct Cluster {
    down_until: u64,
    /// The end of the last fault of a watch.
    watched_since: u64,
    /// By their time of arrival.
    on_their_way: Vec<(u64, usize, Object)>,
    /// By watch and node.
    stored: BTreeMap<(usize, usize), Object>,
    /// What each of the operator's watches has yet to deliver, and when it next delivers anything.
    watches: [(VecDeque<(usize, Object)>, u64); 3],
}

impl Cluster {
    pub fn is_up(&self, now: u64) -> bool {
        now >= self.down_until
    }

    pub fn disturbed_until(&self) -> u64 {
        self.down_until.max(self.watched_since)
    }

    pub fn breaks_watches(&mut self, dice: &mut Dice, now: u64) -> bool {
        dice.every(100).then(|| self.watched_since = self.watched_since.max(now)).is_some()
    }

    /// Gives when it arrives, unless it is lost.
    pub fn send(&mut self, node: usize, object: Object, dice: &mut Dice, now: u64) -> Option<u64> {
        let arrives = match dice.random.u8(..100) {
            _ if !self.is_up(now) => return None,
            0 if dice.faulty => return None,
            1..=4 if dice.faulty => now + dice.random.u64(..LONGEST_DELAY),
            _ => now,
        };
        self.on_their_way.push((arrives, node, object));
        Some(arrives)
    }

    pub fn store(&mut self, node: usize, object: Object) {
        let watch = match object {
            Object::Boot(_) => 0,
            Object::Report(_) => 1,
            Object::Lease(_) | Object::Leader(_) => 2,
        };
        self.watches[watch].0.push_back((node, object.clone()));
        self.stored.insert((watch, node), object);
    }

    pub fn step(&mut self, dice: &mut Dice, now: u64) {
        if dice.every(400) {
            self.down_until = now + dice.random.u64(..40_000);
        }
        if dice.every(100) {
            let until = now + dice.random.u64(..30_000);
            (self.watches[dice.random.usize(..3)].1, self.watched_since) = (until, self.watched_since.max(until));
        }
        for (_, node, object) in Vec::from_iter(self.on_their_way.extract_if(.., |(arrives, ..)| *arrives <= now)) {
            self.store(node, object);
        }
    }

    pub fn report(&self, node: usize) -> Option<&NodeReportStatus> {
        if let Object::Report(status) = self.stored.get(&(1, node))? { Some(status) } else { None }
    }

    /// The watches begin again from here.
    pub fn list(&mut self) -> Vec<(usize, Object)> {
        self.watches = Default::default();
        self.stored.iter().map(|((_, node), object)| (*node, object.clone())).collect()
    }

    pub fn watch(&mut self, now: u64) -> Vec<(usize, Object)> {
        self.watches
            .iter_mut()
            .filter(|(_, stalled)| *stalled <= now)
            .flat_map(|(events, _)| events.drain(..))
            .collect()
    }
}
