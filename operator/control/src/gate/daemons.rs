//! The daemons that gate their nodes, and the state of each on a node.

use std::{collections::BTreeMap, time::Duration};

use nodevouch_api::{DeclarationKey, Gate, Kind, Labels, Reason, Spec};
use nodevouch_model::plan::{Declarations, PartialSpec, Plan, can_run_reporter};

use super::state::{Gated, State};
use crate::{index::Index, rollout::Nodes};

/// A DaemonIdentity with `spec.gate`.
#[derive(Debug)]
pub(super) struct GatedDaemon {
    identity: DeclarationKey,
    mode: Gate,
    gate_after: Duration,
    /// The daemon's receipts and bindings.
    others: Vec<DeclarationKey>,
    /// The daemon's declarations that no node can be asked to prove.
    unprovable: BTreeMap<DeclarationKey, Unprovable>,
}

#[derive(Debug)]
struct Unprovable {
    reason: Reason,
    /// The declaration's own spec and its registry's. It was meant for the nodes that both select.
    specs: Vec<PartialSpec>,
}

impl GatedDaemon {
    pub(super) fn all(plan: &Plan, declarations: &Declarations) -> Vec<Self> {
        let reasons: BTreeMap<_, _> =
            plan.entries().filter_map(|(key, target)| Some((key, target.err()?.reason))).collect();
        let unprovable = |key: &DeclarationKey| {
            let reason = *reasons.get(key)?;
            let own = &declarations.get(key)?.partial;
            let registry = own.registry.as_ref().map(|name| DeclarationKey::new(Kind::IdentityRegistry, name));
            let registry = registry.and_then(|key| declarations.get(&key)).map(|registry| &registry.partial);
            let specs = [own].into_iter().chain(registry).cloned().collect();
            Some((key.clone(), Unprovable { reason, specs }))
        };
        let mut daemons = Vec::new();
        for (identity, declaration) in declarations.iter().filter(|(key, _)| key.kind == Kind::DaemonIdentity) {
            let Some(mode) = declaration.partial.gate.filter(|mode| *mode != Gate::None) else { continue };
            let others = declarations.iter().filter(|(_, other)| other.partial.daemon.as_ref() == Some(&identity.name));
            let others: Vec<_> = others.map(|(key, _)| key.clone()).collect();
            let unprovable = others.iter().chain([identity]).filter_map(unprovable).collect();
            let gate_after = match &declaration.spec {
                Ok(Spec::Identity(spec)) => spec.gate_after.as_ref().map(|after| after.duration()).unwrap_or_default(),
                _ => Duration::ZERO,
            };
            daemons.push(Self { identity: identity.clone(), mode, gate_after, others, unprovable });
        }
        daemons
    }

    /// The worst state of its declarations on a node. Absent if its identity does not select the node.
    pub(super) fn on_node(&self, node: &str, labels: &Labels, index: &Index) -> Option<Gated> {
        let state_of = |key: &DeclarationKey| match self.unprovable.get(key) {
            Some(Unprovable { reason, specs }) => {
                let was_meant = can_run_reporter(labels) && specs.iter().all(|spec| spec.selects(node, labels));
                was_meant.then_some(State::Unprovable(*reason))
            }
            None => index.verdict(key, node).map(State::from),
        };
        let own = match state_of(&self.identity)? {
            // Many new nodes upgrade packages after their daemons have started. So a stale daemon holds a new Node only
            // if it has a StartupReceipt or a conformance level.
            State::Stale(reason) if reason != Reason::RestartRequired => State::Passed,
            state => state,
        };
        let states = [own].into_iter().chain(self.others.iter().filter_map(state_of));
        let state = match states.min_by_key(|state| state.worst_first())? {
            State::Unknown(Reason::Overridden) if self.is_stopped_by_override(node, index) => State::Stopped,
            state => state,
        };
        Some(Gated { daemon: self.identity.name.clone(), mode: self.mode, gate_after: self.gate_after, state })
    }

    fn is_stopped_by_override(&self, node: &str, index: &Index) -> bool {
        index.units(node, &self.identity.name).iter().any(|unit| unit.override_.is_some() && unit.state.is_down())
    }
}
