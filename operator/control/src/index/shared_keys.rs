//! Finds the nodes that report the same key for a binding with a `keyFrom` and no `{node}` in its runtime. A statement
//! from one of them would be admitted on the others.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use nodevouch_api::{DeclarationKey, Kind, NodeReportStatus};
use nodevouch_evidence::{NODE, Subject};
use nodevouch_model::plan::{Plan, subject};

/// A subject and a public key. A statement that has both counts wherever they are bound.
type BoundKey = (Subject, String);

#[derive(Debug, Default)]
pub(super) struct SharedKeys {
    bound_keys_of: BTreeMap<Arc<str>, Vec<(DeclarationKey, BoundKey)>>,
    nodes_of: BTreeMap<BoundKey, BTreeSet<Arc<str>>>,
}

impl SharedKeys {
    /// Takes in a node's report, fresh or not. Returns the other nodes that may have begun or ceased to share a key.
    pub(super) fn set(&mut self, node: &Arc<str>, status: Option<&NodeReportStatus>, plan: &Plan) -> Vec<Arc<str>> {
        let new = bound_keys(status, plan);
        if self.bound_keys_of.get(node).map_or(&[][..], Vec::as_slice) == new {
            return Vec::new();
        }
        let mut affected = Vec::new();
        for (_, bound) in self.bound_keys_of.remove(node).unwrap_or_default() {
            let Some(nodes) = self.nodes_of.get_mut(&bound) else { continue };
            nodes.remove(node);
            match nodes.len() {
                0 => drop(self.nodes_of.remove(&bound)),
                1 => affected.extend(nodes.first().cloned()),
                _ => {}
            }
        }
        for (_, bound) in &new {
            let nodes = self.nodes_of.entry(bound.clone()).or_default();
            affected.extend(nodes.first().filter(|only| nodes.len() == 1 && *only != node).cloned());
            nodes.insert(node.clone());
        }
        self.bound_keys_of.extend((!new.is_empty()).then(|| (node.clone(), new)));
        affected
    }

    /// Returns the node's bindings whose subject and key some other node has too, each with one such node.
    pub(super) fn on(&self, node: &str) -> impl Iterator<Item = (&DeclarationKey, &Arc<str>)> {
        self.bound_keys_of.get(node).into_iter().flatten().filter_map(move |(binding, bound)| {
            Some((binding, self.nodes_of.get(bound)?.iter().find(|other| ***other != *node)?))
        })
    }
}

/// Returns the keys that the report's bindings with a fixed runtime accept.
fn bound_keys(status: Option<&NodeReportStatus>, plan: &Plan) -> Vec<(DeclarationKey, BoundKey)> {
    let mut bound_keys = Vec::new();
    for check in status.iter().flat_map(|status| &status.checks).filter(|check| check.kind == Kind::TrustBinding) {
        let declaration = check.key();
        let binding = plan.target_of(&declaration).and_then(|target| target.binding());
        let Some(binding) = binding.filter(|binding| !binding.source_runtime.contains(NODE)) else { continue };
        let node_key =
            check.health.as_ref().and_then(|health| health.node_key.as_ref()).filter(|_| binding.key_from.is_some());
        let keys = binding.public_keys.iter().chain(node_key);
        bound_keys.extend(keys.map(|key| (declaration.clone(), (subject(binding, NODE), key.clone()))));
    }
    bound_keys
}
