//! The stored slots: which nodes are in transition, and for which proposals.

use std::collections::BTreeMap;

use nodevouch_api::ScheduledTransition;
use serde::{Deserialize, Serialize};

/// The content of the ConfigMap of slots, which is stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slots {
    /// The version of this format.
    pub version: u32,
    /// The last serial that was given to a transition.
    pub serial: u64,
    /// The slots that are in use, by node.
    pub held: BTreeMap<String, Slot>,
}

/// Permission for one node to be in transition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    /// The proposal's UID.
    pub proposal: String,
    #[serde(rename = "turn")]
    pub scheduled: ScheduledTransition,
}

impl Slots {
    /// The version of the format that this release writes.
    pub const VERSION: u32 = 1;
}

impl Default for Slots {
    fn default() -> Self {
        Self { version: Self::VERSION, serial: 0, held: BTreeMap::new() }
    }
}
