//! A proposal's `rollout`: how its action moves across the nodes.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::MAX_NODES;
use crate::{CountOrPercent, DurationString, InvalidSpec, LabelSelector, text::LabelKey};

/// The upper limit of `soak` and `timeout`.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);
const SOAK_RULE: &str = "must be at most 24h";
const TIMEOUT_RULE: &str = "must be from 1s to 24h";

/// Controls how a proposal moves across its nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rollout {
    /// The maximum number of this proposal's nodes that can be unavailable at once: a count, or a percentage that is
    /// rounded down. A node is unavailable while it is in transition, and while its daemon is down or unknown. At least
    /// one node is always allowed. Defaults to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<CountOrPercent>,
    /// The key of a node label, such as topology.kubernetes.io/zone. If set, maxUnavailable applies separately to each
    /// value of the label, and nodes without the label form one group. If omitted, it applies to all nodes together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_topology: Option<LabelKey>,
    /// How long the daemon must stay verified after the action before the node counts as done. From 0s to 24h. Defaults
    /// to 30s.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Soak>")]
    pub soak: Option<DurationString>,
    /// How long to wait for the daemon to become verified after the action. The same limit applies separately to
    /// draining the node, and to its pods after the soak. From 1s to 24h. Defaults to 5m, and for a Reboot to 15m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Timeout>")]
    pub timeout: Option<DurationString>,
    /// What to do with a node's pods during its transition. None leaves them alone. Cordon keeps new pods off the
    /// node. Evict also evicts the pods that are running there. Defaults to None, and for a Reboot to Evict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain: Option<Drain>,
    /// A label selector for pods in any namespace. If set, each node is cordoned, and nothing is evicted or done there
    /// until these pods have finished. The timeout does not apply to this wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_for_pods: Option<LabelSelector>,
    /// If set, only this many nodes start at first. Once they have succeeded, the operator sets paused to true, and the
    /// rollout waits until someone resumes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_NODES))]
    pub pause_after: Option<u32>,
}

crate::duration::bounded!(Soak, "0s", "24h", SOAK_RULE);
crate::duration::bounded!(Timeout, "1s", "24h", TIMEOUT_RULE);

/// What happens to a node's pods during its transition.
#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Serialize, Deserialize, JsonSchema)]
#[strum(ascii_case_insensitive)]
pub enum Drain {
    None,
    Cordon,
    Evict,
}

impl Rollout {
    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The soak time, with the default applied.
    pub fn soak(&self) -> Duration {
        self.soak.as_ref().map_or(Duration::from_secs(30), DurationString::duration)
    }

    /// How many nodes, out of a group of `nodes`, can be unavailable at once. Always at least one.
    pub fn max_concurrent(&self, nodes: usize) -> usize {
        self.max_unavailable.map_or(1, |most| most.of(nodes as u32).max(1) as usize)
    }

    pub(super) fn validate(&self) -> Result<(), InvalidSpec> {
        InvalidSpec::ensure(self.soak() <= LONGEST_WAIT, "rollout.soak", SOAK_RULE)?;
        let is_in_range =
            |timeout: &DurationString| (Duration::from_secs(1)..=LONGEST_WAIT).contains(&timeout.duration());
        InvalidSpec::ensure(self.timeout.as_ref().is_none_or(is_in_range), "rollout.timeout", TIMEOUT_RULE)?;
        if let Some(selector) = &self.wait_for_pods {
            selector.validate("rollout.waitForPods")?;
        }
        let pause_in_range = self.pause_after.is_none_or(|nodes| (1..=MAX_NODES).contains(&(nodes as usize)));
        InvalidSpec::ensure(pause_in_range, "rollout.pauseAfter", &format!("must be from 1 to {MAX_NODES}"))
    }
}
