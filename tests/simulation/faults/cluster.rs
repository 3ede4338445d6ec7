//! The API server, and the network before it. Writes are delayed, lost and reordered; each watch keeps its own order.

use std::collections::{BTreeMap, VecDeque};

use nodevouch_api::NodeReportStatus;
use nodevouch_control::objects::Heartbeat;

use super::Faults;

/// The longest that a write is on its way.
pub const LONGEST_DELAY: u64 = 3000;

/// The indexes of the operator's watches.
const NODE_WATCH: usize = 0;
const REPORT_WATCH: usize = 1;
const LEASE_WATCH: usize = 2;
const WATCHES: usize = 3;

#[derive(Clone)]
pub enum Object {
    /// A Node, by its boot id.
    Boot(String),
    Report(Box<NodeReportStatus>),
    Lease(Heartbeat),
    /// The leader's Lease, by its version. It comes by the same watch as the nodes'.
    Leader(u64),
}

#[derive(Default)]
pub struct Cluster {
    down_until: u64,
    /// The end of the last fault of a watch.
    watch_fault_until: u64,
    in_flight: Vec<DelayedWrite>,
    /// The stored objects, by watch and node.
    stored: BTreeMap<(usize, usize), Object>,
    watches: [Watch; WATCHES],
}

struct DelayedWrite {
    arrives: u64,
    node: usize,
    object: Object,
}

/// One of the operator's watches.
#[derive(Default)]
struct Watch {
    /// The objects that the watch has yet to deliver, each with its node.
    events: VecDeque<(usize, Object)>,
    stalled_until: u64,
}

impl Cluster {
    pub fn is_up(&self, now: u64) -> bool {
        now >= self.down_until
    }

    /// The end of the last fault of the API server or of a watch.
    pub fn disturbed_until(&self) -> u64 {
        self.down_until.max(self.watch_fault_until)
    }

    /// Returns true now and then, to end all of the operator's watches.
    pub fn breaks_watches(&mut self, faults: &mut Faults, now: u64) -> bool {
        let breaks = faults.every(100);
        if breaks {
            self.watch_fault_until = self.watch_fault_until.max(now);
        }
        breaks
    }

    /// Sends a write over the network. Returns when it arrives, or `None` if it is lost.
    pub fn send(&mut self, node: usize, object: Object, faults: &mut Faults, now: u64) -> Option<u64> {
        let arrives = match faults.random.u8(..100) {
            _ if !self.is_up(now) => return None,
            0 if faults.enabled => return None,
            1..=4 if faults.enabled => now + faults.random.u64(..LONGEST_DELAY),
            _ => now,
        };
        self.in_flight.push(DelayedWrite { arrives, node, object });
        Some(arrives)
    }

    pub fn store(&mut self, node: usize, object: Object) {
        let watch = match object {
            Object::Boot(_) => NODE_WATCH,
            Object::Report(_) => REPORT_WATCH,
            Object::Lease(_) | Object::Leader(_) => LEASE_WATCH,
        };
        self.watches[watch].events.push_back((node, object.clone()));
        self.stored.insert((watch, node), object);
    }

    pub fn step(&mut self, faults: &mut Faults, now: u64) {
        if faults.every(400) {
            self.down_until = now + faults.random.u64(..40_000);
        }
        if faults.every(100) {
            let until = now + faults.random.u64(..30_000);
            self.watches[faults.random.usize(..WATCHES)].stalled_until = until;
            self.watch_fault_until = self.watch_fault_until.max(until);
        }
        let arrived: Vec<_> = self.in_flight.extract_if(.., |write| write.arrives <= now).collect();
        for write in arrived {
            self.store(write.node, write.object);
        }
    }

    pub fn report(&self, node: usize) -> Option<&NodeReportStatus> {
        if let Object::Report(status) = self.stored.get(&(REPORT_WATCH, node))? { Some(status) } else { None }
    }

    /// Returns every stored object. The watches begin again from here.
    pub fn list(&mut self) -> Vec<(usize, Object)> {
        self.watches = Default::default();
        self.stored.iter().map(|((_, node), object)| (*node, object.clone())).collect()
    }

    /// Returns what the watches that are not stalled deliver now.
    pub fn watch(&mut self, now: u64) -> Vec<(usize, Object)> {
        self.watches
            .iter_mut()
            .filter(|watch| watch.stalled_until <= now)
            .flat_map(|watch| watch.events.drain(..))
            .collect()
    }
}
