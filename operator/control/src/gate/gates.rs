//! All gated Nodes together, and the patches that they need.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use nodevouch_api::CountOrPercent;
use nodevouch_model::Moment;

use super::{
    cap::CapUsage,
    node::{GatedNode, Observation, Taint},
};
use crate::{objects::NodeGateState, rollout::Stops, write::NodePatch};

/// A taint that has been asked for counts against the cap for this long, in case the watch is behind.
const RESERVATION: Duration = Duration::from_secs(15);

/// The gate's grace period and its cap.
#[derive(Clone, Copy, Debug)]
pub struct GateLimits {
    /// How long a daemon may be Unknown on a Node that is in service.
    pub grace: Duration,
    /// How many Nodes that would take pods may be tainted: of all gated Nodes, and again of each pool's, each zone's
    /// and each daemon's.
    pub cap: CountOrPercent,
}

/// The gate's state for every Node that it has to do with.
#[derive(Debug)]
pub struct Gates {
    limits: GateLimits,
    nodes: BTreeMap<String, GatedNode>,
    /// The Nodes that may need a patch, now or when a timer ends.
    unsettled: BTreeSet<String>,
    /// For each daemon, how many Nodes only the cap keeps it from tainting.
    over_cap: BTreeMap<String, usize>,
    stops: Stops,
}

struct Decision<'a> {
    taint: Taint,
    /// The daemons that would taint the Node but for the cap.
    over_cap: Vec<&'a str>,
}

impl Gates {
    pub(super) fn new(limits: GateLimits) -> Self {
        Self {
            limits,
            nodes: BTreeMap::new(),
            unsettled: BTreeSet::new(),
            over_cap: BTreeMap::new(),
            stops: Stops::new(),
        }
    }

    /// Takes in a Node. Returns the daemons that were failing on it, and no longer gate it.
    pub(super) fn observe(&mut self, name: &str, seen: Observation, now: Moment) -> Vec<String> {
        let before = self.nodes.remove(name);
        let has_nothing_of_the_gate = seen.gated.is_empty() && seen.facts.gate == NodeGateState::default();
        let node = GatedNode::new(name, before.as_ref(), seen, self.limits.grace, now);
        let failing = before.iter().flat_map(GatedNode::failing);
        let lifted = failing.filter(|failed| node.enforced().all(|gated| gated.daemon != failed.daemon));
        let lifted = lifted.map(|failed| failed.daemon.clone()).collect();
        if has_nothing_of_the_gate {
            self.unsettled.remove(name);
        } else {
            self.nodes.insert(name.into(), node);
            self.unsettled.insert(name.into());
        }
        lifted
    }

    /// Forgets a Node that is gone or terminating.
    pub(super) fn remove(&mut self, name: &str) {
        self.nodes.remove(name);
        self.unsettled.remove(name);
    }

    pub(super) fn node_mut(&mut self, name: &str) -> Option<&mut GatedNode> {
        self.nodes.get_mut(name)
    }

    pub(super) fn restart_grace(&mut self, now: Moment) {
        self.nodes.values_mut().for_each(|node| node.restart_grace(now));
    }

    /// Takes in which daemons the running proposals stop.
    pub(super) fn set_stops(&mut self, stops: Stops) {
        for name in self.stops.keys().chain(stops.keys()) {
            if let Some(node) = self.nodes.get_mut(name) {
                node.stopping = stops.get(name).cloned().unwrap_or_default();
                self.unsettled.insert(name.clone());
            }
        }
        self.stops = stops;
    }

    /// The Nodes on which a proposal stops a daemon, and that are to get the taint but do not have it yet.
    pub(super) fn stops_awaiting_taint(&self, now: Moment) -> BTreeSet<String> {
        let awaits =
            |node: &GatedNode| !node.stored.tainted && self.decide(node, &mut None, now).taint != Taint::Absent;
        self.stops.keys().filter(|name| self.nodes.get(*name).is_some_and(awaits)).cloned().collect()
    }

    /// The patches that the Nodes need now. This reserves nothing; [`Self::start_patch`] does.
    pub(super) fn needed_patches(&mut self, now: Moment) -> Vec<NodePatch> {
        let mut patches = Vec::new();
        let mut settled = Vec::new();
        let mut over_cap = BTreeMap::new();
        let mut usage = None;
        for (name, node) in self.unsettled.iter().filter_map(|name| self.nodes.get_key_value(name)) {
            let decision = self.decide(node, &mut usage, now);
            for daemon in decision.over_cap {
                *over_cap.entry(daemon.to_owned()).or_default() += 1;
            }
            match patch(name, node, decision.taint) {
                Some(patch) => patches.push(patch),
                None if node.all_passed() && node.stopping.is_empty() => settled.push(name.clone()),
                None => {}
            }
        }
        self.over_cap = over_cap;
        for name in settled {
            self.unsettled.remove(&name);
        }
        patches
    }

    /// The patch that one Node needs now. If that takes a place under the cap, the place is reserved from here on.
    pub(super) fn start_patch(&mut self, name: &str, now: Moment) -> Option<NodePatch> {
        let node = self.nodes.get(name)?;
        let taint = self.decide(node, &mut None, now).taint;
        let patch = patch(name, node, taint)?;
        if taint == Taint::UnderCap && node.taint() != Taint::UnderCap {
            self.nodes.get_mut(name)?.reserved_until = now + RESERVATION;
        }
        Some(patch)
    }

    /// Decides on the Node's taint. Counts a new one in `usage`, so that the next decision sees it. Counting reads
    /// every Node, so `usage` stays empty until a Node needs a place.
    fn decide<'a>(&'a self, node: &'a GatedNode, usage: &mut Option<CapUsage<'a>>, now: Moment) -> Decision<'a> {
        let blocking = node.blocking_daemons(self.limits.grace, now);
        let count = || CapUsage::count(self.limits.cap, self.nodes.values(), now);
        let taint = if blocking.is_empty() {
            Taint::Absent
        } else if node.taint() == Taint::FromRegistration {
            Taint::FromRegistration
        } else if node.is_out_of_service(now) {
            Taint::OutsideCap
        } else if node.is_under_cap(now) || usage.get_or_insert_with(count).try_add(node, &blocking) {
            Taint::UnderCap
        } else {
            return Decision { taint: Taint::Absent, over_cap: blocking };
        };
        Decision { taint, over_cap: Vec::new() }
    }

    /// For each daemon, how many Nodes only the cap keeps it from tainting.
    pub fn over_cap(&self) -> &BTreeMap<String, usize> {
        &self.over_cap
    }

    /// How many Nodes have had the taint since they registered, and how many have got it later.
    pub fn tainted(&self) -> (usize, usize) {
        let registered = self.nodes.values().filter(|node| node.taint() == Taint::FromRegistration).count();
        (registered, self.nodes.values().filter(|node| node.stored.tainted).count() - registered)
    }
}

fn patch(name: &str, node: &GatedNode, taint: Taint) -> Option<NodePatch> {
    let to = node.wanted(taint);
    (to != node.stored).then(|| NodePatch {
        node: name.into(),
        boot_id: node.boot_id.clone(),
        from: node.stored.clone(),
        to,
    })
}
