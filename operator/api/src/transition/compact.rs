//! The compact form of a large rollout's lists of nodes. `node_set` converts to it and back.

use k8s_openapi::ByteString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAX_NODES;

/// The length, in base64, of one bit for each node.
const MAX_BITMAP: usize = MAX_NODES.div_ceil(8).div_ceil(3) * 4;

/// The pending, succeeded and skipped nodes, given by their positions in a ProposalNodeSet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CompactNodeLists {
    /// The name of the ProposalNodeSet.
    #[schemars(length(max = 253))]
    pub node_set: String,
    /// How many nodes are pending.
    pub pending: usize,
    /// The nodes that have succeeded, as a bitmap in base64. The lowest bit of the first byte is the set's first node.
    #[schemars(with = "String", length(max = MAX_BITMAP))]
    pub(super) succeeded: ByteString,
    /// The nodes that have been skipped, in the same form.
    #[schemars(with = "String", length(max = MAX_BITMAP))]
    pub(super) skipped: ByteString,
}

impl CompactNodeLists {
    /// The number of nodes that have succeeded.
    pub fn succeeded(&self) -> usize {
        count(&self.succeeded)
    }

    /// The number of nodes that have been skipped.
    pub fn skipped(&self) -> usize {
        count(&self.skipped)
    }
}

fn count(bitmap: &ByteString) -> usize {
    bitmap.0.iter().map(|byte| byte.count_ones() as usize).sum()
}
