//! Feeds the gate from the index, and queues the patches that it needs.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use nodevouch_api::Reason;
use nodevouch_model::Moment;

use super::{
    daemons::GatedDaemon,
    gates::{GateLimits, Gates},
    node::Observation,
};
use crate::{
    index::{Changes, Index, PendingOp},
    queue::{Basis, WriteKind, WriteQueue},
    rollout::Stops,
    write::{NodePatch, Request, WriteKey},
};

/// The least time between two passes over the unsettled Nodes, which may be all of them.
const PASS_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(crate) struct GateReconciler {
    daemons: Vec<GatedDaemon>,
    gates: Gates,
    last_pass: Moment,
    /// A pass was skipped because the last one was too recent.
    pass_deferred: bool,
}

impl GateReconciler {
    pub(crate) fn new(limits: GateLimits) -> Self {
        Self { daemons: Vec::new(), gates: Gates::new(limits), last_pass: Moment::default(), pass_deferred: false }
    }

    pub(crate) fn gates(&self) -> &Gates {
        &self.gates
    }

    /// Reads the new verdicts of the nodes that have changed. Returns each daemon that no longer gates Nodes on which
    /// it was failing, with those Nodes.
    pub(crate) fn observe(&mut self, index: &Index, changes: &Changes, now: Moment) -> BTreeMap<String, Vec<String>> {
        if let Some(plan) = index.plan().filter(|_| changes.replanned) {
            self.daemons = GatedDaemon::all(plan, index.declarations());
        }
        let mut lifted = BTreeMap::<_, Vec<_>>::new();
        for name in &changes.nodes {
            let Some(facts) = index.node(name).filter(|facts| !facts.terminating) else {
                self.gates.remove(name);
                continue;
            };
            let gated = self.daemons.iter().filter_map(|daemon| daemon.on_node(name, &facts.labels, index)).collect();
            let seen =
                Observation { facts, contact: index.contact(name), soft_reboots: index.soft_reboots(name), gated };
            for daemon in self.gates.observe(name, seen, now) {
                lifted.entry(daemon).or_default().push(name.to_string());
            }
            let Some(node) = self.gates.node_mut(name) else { continue };
            // A node is not to blame for an Unknown while the operator has yet to write its NodeReport or Lease. In a
            // large fleet that can take longer than the grace period.
            if let Some(op) = index.pending_op(name) {
                node.suspend_grace(|reason| explains(op, reason));
            }
        }
        lifted
    }

    /// Takes in which daemons the running proposals stop. Returns the Nodes on which that must wait for the taint.
    pub(crate) fn set_stops(&mut self, stops: Stops, now: Moment) -> BTreeSet<String> {
        self.gates.set_stops(stops);
        self.gates.stops_awaiting_taint(now)
    }

    /// The operator could not see the nodes until `now`, so every grace period begins again.
    pub(crate) fn outage_ended(&mut self, now: Moment) {
        self.gates.restart_grace(now);
    }

    /// Queues each Node that needs a patch. Returns the daemons that have just reached the cap.
    pub(crate) fn reconcile(&mut self, queue: &mut WriteQueue, now: Moment) -> Vec<String> {
        self.pass_deferred = now < self.last_pass + PASS_INTERVAL;
        if self.pass_deferred {
            return Vec::new();
        }
        self.last_pass = now;
        let capped_before = self.gates.over_cap().clone();
        for patch in self.gates.needed_patches(now) {
            let kind = kind_of(&patch);
            queue.add(WriteKey::Gate(patch.node), kind, Basis::Unversioned);
        }
        self.gates.over_cap().keys().filter(|daemon| !capped_before.contains_key(*daemon)).cloned().collect()
    }

    /// When a deferred pass is due.
    pub(crate) fn deadline(&self) -> Option<Moment> {
        self.pass_deferred.then(|| self.last_pass + PASS_INTERVAL)
    }

    /// The patch for a Node that has come out of the queue, if it still needs one.
    pub(crate) fn start_write(&mut self, node: &str, index: &Index, now: Moment) -> Option<Request> {
        let patch = self.gates.start_patch(node, now)?;
        Some(Request::Gate { patch, node_uid: index.node(node).map(|facts| facts.uid.clone()) })
    }
}

pub(super) fn kind_of(patch: &NodePatch) -> WriteKind {
    if patch.from.tainted == patch.to.tainted { WriteKind::Condition } else { WriteKind::Taint }
}

/// Whether a write that the operator has yet to make can be why a node is Unknown for `reason`.
fn explains(op: PendingOp, reason: Reason) -> bool {
    match op {
        PendingOp::UpdateReport(_) => reason == Reason::AwaitingEvidence,
        PendingOp::CreateLease | PendingOp::CreateReport | PendingOp::DeleteLease | PendingOp::DeleteReport => true,
    }
}
