//! Measures for how long no file has changed on a node, so that the operator does not act in the middle of an upgrade.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use nodevouch_model::Moment;

use super::Nodes;

/// A node is quiet once nothing has changed on it for this long.
pub(super) const QUIET_PERIOD: Duration = Duration::from_secs(120);

/// The nodes that need a restart or a reboot which the operator may propose. A new leader starts over.
#[derive(Debug, Default)]
pub(super) struct QuietNodes(BTreeMap<String, LastChange>);

#[derive(Debug, Default)]
struct LastChange {
    at: Moment,
    /// The ids of the node's changed files, and its reasons for a reboot.
    changes: BTreeSet<String>,
}

impl QuietNodes {
    /// Follows these nodes, and forgets all others. A change that has gone, as after a restart, is no new change.
    pub(super) fn observe(&mut self, followed: &BTreeSet<&str>, nodes: &impl Nodes, now: Moment) {
        self.0.retain(|node, _| followed.contains(&**node));
        for node in followed {
            let reboot = nodes.node(node).and_then(|facts| facts.required_reboot());
            let mut changes = nodes.changed_files(node);
            changes.extend(reboot.map(|found| &*found.message));
            if self.0.get(*node).is_none_or(|last| changes.iter().any(|change| !last.changes.contains(*change))) {
                self.0.insert(
                    (*node).into(),
                    LastChange { at: now, changes: changes.into_iter().map(String::from).collect() },
                );
            }
        }
    }

    /// For how long nothing has changed on a node. `None` if it is not followed.
    pub(super) fn since(&self, node: &str, now: Moment) -> Option<Duration> {
        self.0.get(node).map(|last| now.since(last.at))
    }

    /// Whether the node is followed, and has not been quiet for long enough.
    pub(super) fn is_changing(&self, node: &str, now: Moment) -> bool {
        self.since(node, now).is_some_and(|quiet| quiet < QUIET_PERIOD)
    }
}
