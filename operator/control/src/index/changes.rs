//! Finds the keys that have changed between one node's reports, for Events.

use std::collections::BTreeMap;

use nodevouch_api::NodeReportStatus;

/// The key that a binding's `keyFrom` names on a node has changed.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyChange {
    pub binding: String,
    pub node: String,
    pub from: String,
    pub to: String,
}

/// What one node's earlier reports have shown.
#[derive(Debug, Default)]
pub(super) struct ChangeTracker {
    /// The last key that each binding with a `keyFrom` was seen to have here. A file that is missing for a while, or a
    /// reporter that restarts, must not hide a change.
    node_keys: BTreeMap<String, String>,
}

impl ChangeTracker {
    /// Forgets the node's keys. A new Node of the same name may well have other ones.
    pub(super) fn forget_keys(&mut self) {
        self.node_keys.clear();
    }

    /// Returns the keys that have changed since the last call. `is_declared` says whether a binding still exists.
    pub(super) fn key_changes(
        &mut self,
        node: &str,
        status: Option<&NodeReportStatus>,
        is_declared: impl Fn(&str) -> bool,
    ) -> Vec<KeyChange> {
        let mut changes = Vec::new();
        for check in status.into_iter().flat_map(|status| &status.checks) {
            let Some(key) = check.health.as_ref().and_then(|health| health.node_key.as_ref()) else { continue };
            let before = self.node_keys.insert(check.name.to_string(), key.clone());
            if let Some(from) = before.filter(|before| before != key) {
                changes.push(KeyChange { binding: check.name.to_string(), node: node.into(), from, to: key.clone() });
            }
        }
        self.node_keys.retain(|binding, _| is_declared(binding));
        changes
    }
}
