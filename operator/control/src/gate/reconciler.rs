//! Feeds the gate from the index, and queues the patches that it needs.

use std::time::Duration;

use nodevouch_api::Reason;
use nodevouch_model::Moment;

use super::{
    cap::{GateLimits, Gates},
    daemons::GatedDaemon,
};
use crate::{
    index::{Changes, Index, PendingOp},
    queue::{Basis, WriteKind, WriteQueue},
    write::{NodePatch, Request, WriteKey},
};

/// The least time between two passes over the unsettled Nodes, which may be all of them.
const PASS_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(crate) struct GateReconciler {
    limits: GateLimits,
    daemons: Vec<GatedDaemon>,
    gates: Gates,
    last_pass: Moment,
    /// A pass was skipped because the last one was too recent.
    pass_deferred: bool,
}

impl GateReconciler {
    pub(crate) fn new(limits: GateLimits) -> Self {
        Self {
            limits,
            daemons: Vec::new(),
            gates: Gates::default(),
            last_pass: Moment::default(),
            pass_deferred: false,
        }
    }

    pub(crate) fn gates(&self) -> &Gates {
        &self.gates
    }

    /// Reads the new verdicts of the nodes that have changed.
    pub(crate) fn observe(&mut self, index: &Index, changes: &Changes, now: Moment) {
        if let Some(plan) = index.plan().filter(|_| changes.replanned) {
            self.daemons = GatedDaemon::all(plan, index.declarations());
        }
        for name in &changes.nodes {
            let facts = index.node(name).filter(|facts| !facts.terminating);
            let gated = self.daemons.iter().filter_map(|daemon| daemon.on_node(name, &facts?.labels, index));
            self.gates.observe(name, facts, gated.collect(), now);
            let Some(node) = self.gates.node_mut(name) else { continue };
            node.soft_reboots = index.soft_reboots(name);
            // A node is not to blame for an Unknown while the operator has yet to write its NodeReport or Lease. In a
            // large fleet that can take longer than the grace period.
            if let Some(op) = index.pending_op(name) {
                node.suspend_grace(|reason| explains(op, reason));
            }
        }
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
        for patch in self.gates.needed_patches(self.limits, now) {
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
        let patch = self.gates.start_patch(node, self.limits, now)?;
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
