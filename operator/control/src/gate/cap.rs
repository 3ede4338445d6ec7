//! All gated Nodes together, and the cap on how many of them the gate may take out of service.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use nodevouch_api::CountOrPercent;
use nodevouch_model::Moment;

use super::{node::GatedNode, state::Gated};
use crate::{
    objects::{NodeFacts, NodeGateState},
    write::NodePatch,
};

/// A taint that has been asked for counts against the cap for this long, in case the watch is behind.
const RESERVATION: Duration = Duration::from_secs(15);

/// The gate's grace period and its cap.
#[derive(Clone, Copy, Debug)]
pub struct GateLimits {
    /// How long a daemon may be Unknown on a Node that is in service.
    pub grace: Duration,
    /// How many Nodes that were in service may be tainted: of all gated Nodes, and again of each daemon's Nodes.
    pub cap: CountOrPercent,
}

/// The gate's state for every Node that it has to do with.
#[derive(Debug, Default)]
pub struct Gates {
    nodes: BTreeMap<String, GatedNode>,
    /// The Nodes that may need a patch, now or when a grace period ends.
    unsettled: BTreeSet<String>,
    /// For each daemon, how many Nodes only the cap keeps it from tainting.
    over_cap: BTreeMap<String, usize>,
}

/// A set of Nodes to which the cap applies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pool<'a> {
    AllGated,
    Daemon(&'a str),
}

#[derive(Default)]
struct Usage {
    nodes: u32,
    tainted: u32,
}

/// How full each pool is. Counting reads every Node, so it is left until a Node asks for a new taint.
type Census<'a> = Option<BTreeMap<Pool<'a>, Usage>>;

struct CappedState<'a> {
    wanted: NodeGateState,
    /// The daemons that would taint the Node but for the cap.
    over_cap: Vec<&'a str>,
}

impl Gates {
    /// Takes in a Node and the state of its gated daemons. `facts` is absent for a Node that is gone or terminating.
    pub(super) fn observe(&mut self, name: &str, facts: Option<&NodeFacts>, gated: Vec<Gated>, now: Moment) {
        let before = self.nodes.remove(name).unwrap_or_default();
        match facts.filter(|facts| !gated.is_empty() || facts.gate != NodeGateState::default()) {
            Some(facts) => {
                self.nodes.insert(name.into(), GatedNode::new(&before, facts, gated, now));
                self.unsettled.insert(name.into());
            }
            None => {
                self.unsettled.remove(name);
            }
        }
    }

    pub(super) fn node_mut(&mut self, name: &str) -> Option<&mut GatedNode> {
        self.nodes.get_mut(name)
    }

    pub(super) fn restart_grace(&mut self, now: Moment) {
        self.nodes.values_mut().for_each(|node| node.restart_grace(now));
    }

    /// The patches that the Nodes need now. This reserves nothing; [`Self::start_patch`] does.
    pub(super) fn needed_patches(&mut self, limits: GateLimits, now: Moment) -> Vec<NodePatch> {
        let mut patches = Vec::new();
        let mut settled = Vec::new();
        let mut over_cap = BTreeMap::new();
        let mut census = None;
        for (name, node) in self.unsettled.iter().filter_map(|name| self.nodes.get_key_value(name)) {
            let decision = self.decide(node, &mut census, limits, now);
            for daemon in decision.over_cap {
                *over_cap.entry(daemon.to_owned()).or_default() += 1;
            }
            match patch(name, node, decision.wanted) {
                Some(patch) => patches.push(patch),
                None if node.all_passed() => settled.push(name.clone()),
                None => {}
            }
        }
        self.over_cap = over_cap;
        for name in settled {
            self.unsettled.remove(&name);
        }
        patches
    }

    /// The patch that one Node needs now. If it adds the taint, that counts against the cap from here on.
    pub(super) fn start_patch(&mut self, name: &str, limits: GateLimits, now: Moment) -> Option<NodePatch> {
        let node = self.nodes.get(name)?;
        let patch = patch(name, node, self.decide(node, &mut None, limits, now).wanted)?;
        if patch.to.tainted && !patch.from.tainted {
            self.nodes.get_mut(name)?.reserved_until = now + RESERVATION;
        }
        Some(patch)
    }

    /// Decides the Node's state under the cap. Counts any new taint in `census`, so that the next decision sees it.
    fn decide<'a>(
        &'a self,
        node: &'a GatedNode,
        census: &mut Census<'a>,
        limits: GateLimits,
        now: Moment,
    ) -> CappedState<'a> {
        let blocking = node.blocking_daemons(limits.grace, now);
        let has_taint = node.stored.tainted || now < node.reserved_until;
        if !blocking.is_empty() && !has_taint {
            let census = census.get_or_insert_with(|| self.count(now));
            let has_room =
                |pool| census.get(&pool).is_some_and(|usage| usage.tainted < limits.cap.of(usage.nodes).max(1));
            if !has_room(Pool::AllGated) || !blocking.iter().any(|daemon| has_room(Pool::Daemon(daemon))) {
                return CappedState { wanted: node.wanted_over_cap(), over_cap: blocking };
            }
            for pool in pools(node) {
                census.entry(pool).or_default().tainted += 1;
            }
        }
        CappedState { wanted: node.wanted(!blocking.is_empty()), over_cap: Vec::new() }
    }

    fn count(&self, now: Moment) -> BTreeMap<Pool<'_>, Usage> {
        let mut census = BTreeMap::<_, Usage>::new();
        // New Nodes that still have the taint they registered with are left out. They would raise the cap until
        // every Node in service could be tainted.
        for node in self.nodes.values().filter(|node| node.is_imposed() || !node.stored.tainted) {
            let is_tainted = node.is_imposed() || now < node.reserved_until;
            for pool in pools(node) {
                let usage = census.entry(pool).or_default();
                usage.nodes += 1;
                usage.tainted += u32::from(is_tainted);
            }
        }
        census
    }

    /// For each daemon, how many Nodes only the cap keeps it from tainting.
    pub fn over_cap(&self) -> &BTreeMap<String, usize> {
        &self.over_cap
    }

    /// How many Nodes have had the taint since they registered, and how many got it while in service.
    pub fn tainted(&self) -> (usize, usize) {
        let imposed = self.nodes.values().filter(|node| node.is_imposed()).count();
        (self.nodes.values().filter(|node| node.stored.tainted).count() - imposed, imposed)
    }
}

fn pools(node: &GatedNode) -> impl Iterator<Item = Pool<'_>> {
    let overall = node.enforced().next().map(|_| Pool::AllGated);
    node.enforced().map(|gated| Pool::Daemon(&gated.daemon)).chain(overall)
}

fn patch(name: &str, node: &GatedNode, to: NodeGateState) -> Option<NodePatch> {
    (to != node.stored).then(|| NodePatch {
        node: name.into(),
        boot_id: node.boot_id.clone(),
        from: node.stored.clone(),
        to,
    })
}
