//! The nodes that require a reboot, by their Nodes' condition.

use std::collections::BTreeMap;

use nodevouch_api::{ConditionStatus, RebootFinding};
use serde::Serialize;

use super::view::Nodes;

/// The nodes that have the same condition.
#[derive(Serialize)]
pub(super) struct Group<'a> {
    #[serde(flatten)]
    pub(super) finding: &'a RebootFinding,
    pub(super) nodes: Vec<&'a String>,
}

/// Groups the nodes whose condition has this status.
pub(super) fn with_status(nodes: &Nodes, status: ConditionStatus) -> Vec<Group<'_>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (name, node) in nodes {
        if let Some(finding) = node.facts.reboot.as_ref().filter(|found| found.reason.status() == status) {
            groups.entry(finding).or_default().push(name);
        }
    }
    groups.into_iter().map(|(finding, nodes)| Group { finding, nodes }).collect()
}

/// The names of the nodes that require a reboot.
pub(super) fn required(nodes: &Nodes) -> Vec<&String> {
    nodes.iter().filter(|(_, node)| node.facts.required_reboot().is_some()).map(|(name, _)| name).collect()
}
