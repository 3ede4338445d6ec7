//! The ProposalNodeSet kind, and how a proposal's status is compacted against one.
//!
//! The API server stores and sends a whole object for every write. A rollout writes its status for each node, so a status
//! that named every node would cost the square of their number.

use std::collections::BTreeSet;

use k8s_openapi::ByteString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CompactNodeLists, MAX_NODES, ProposalStatus, TransitionReason::RollingOut};
use crate::{Condition, ConditionStatus, ConditionType};

/// The nodes that one decision of a proposal is for.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "nodevouch.dev",
    version = "v1alpha1",
    kind = "ProposalNodeSet",
    category = "nodevouch",
    doc = "A ProposalNodeSet lists the nodes of a large rollout, so that the proposal's status need not repeat them in \
           every write. Only the operator creates one, and it is deleted with its proposal."
)]
pub struct ProposalNodeSetSpec {
    /// The names of all of the proposal's nodes, in order.
    #[schemars(length(max = MAX_NODES), inner(length(max = 253)))]
    pub nodes: BTreeSet<String>,
    /// The proposal's status.uids.nodes.
    #[schemars(length(max = MAX_NODES), inner(length(max = 8)))]
    pub uids: BTreeSet<String>,
}

impl ProposalNodeSetSpec {
    /// The nodes of a status that lists them all.
    pub fn of(status: &ProposalStatus) -> Self {
        let uids = status.uids.as_ref().map(|uids| uids.nodes.clone()).unwrap_or_default();
        Self { nodes: status.nodes.all().cloned().collect(), uids }
    }

    fn to_bitmap(&self, chosen: &BTreeSet<String>) -> ByteString {
        let mut bytes = Vec::new();
        for (position, _) in self.nodes.iter().enumerate().filter(|(_, node)| chosen.contains(*node)) {
            bytes.resize(position / 8 + 1, 0);
            bytes[position / 8] |= 1 << (position % 8);
        }
        ByteString(bytes)
    }

    fn chosen_by(&self, bitmap: &ByteString) -> impl Iterator<Item = String> {
        let is_set = |position: usize| bitmap.0.get(position / 8).is_some_and(|byte| byte & (1 << (position % 8)) != 0);
        self.nodes.iter().enumerate().filter(move |(position, _)| is_set(*position)).map(|(_, node)| node.clone())
    }
}

impl ProposalStatus {
    /// Replaces the long lists with references into `set`, which must be [of](ProposalNodeSetSpec::of) this status.
    pub fn compact(&mut self, set_name: String, set: &ProposalNodeSetSpec) {
        // A reader that misses `compact` would take the running nodes for all there are, and so see an early success. The
        // API server drops a field that its CRD lacks, and release 0.1.0 skips one. The condition survives both.
        let marker = self.conditions.first().map(|first| Condition {
            type_: ConditionType::Compact,
            status: ConditionStatus::True,
            reason: RollingOut,
            message: format!("the ProposalNodeSet {set_name} names the nodes"),
            ..first.clone()
        });
        self.conditions.extend(marker);
        let nodes = &mut self.nodes;
        nodes.compact = Some(CompactNodeLists {
            node_set: set_name,
            pending: nodes.pending.len(),
            succeeded: set.to_bitmap(&nodes.succeeded),
            skipped: set.to_bitmap(&nodes.skipped),
        });
        nodes.pending.clear();
        nodes.succeeded.clear();
        nodes.skipped.clear();
        if let Some(uids) = &mut self.uids {
            uids.nodes.clear();
        }
    }

    /// Whether the status was stored in its compact form, and has been read without that field.
    pub fn has_lost_its_lists(&self) -> bool {
        self.nodes.compact.is_none()
            && self.conditions.iter().any(|condition| condition.type_ == ConditionType::Compact)
    }

    /// Undoes [`Self::compact`], with the set that the status names. The status stays compact if the set has another
    /// number of nodes than it.
    pub fn expand(&mut self, set: &ProposalNodeSetSpec) {
        let nodes = &mut self.nodes;
        let is_whole = set.nodes.len() == nodes.len();
        let Some(compact) = nodes.compact.take_if(|_| is_whole) else { return };
        nodes.succeeded.extend(set.chosen_by(&compact.succeeded));
        nodes.skipped.extend(set.chosen_by(&compact.skipped));
        let listed: BTreeSet<_> = nodes.all().collect();
        let mut pending = set.nodes.iter().filter(|node| !listed.contains(node)).cloned().collect();
        nodes.pending.append(&mut pending);
        self.conditions.retain(|condition| condition.type_ != ConditionType::Compact);
        if let Some(uids) = &mut self.uids {
            uids.nodes = set.uids.clone();
        }
    }
}
