//! The spec of one node's NodeReport.

use std::time::Duration;

use nodevouch_api::{DeclarationKey, NodeReportSpec};

use super::target::{CheckSpec, Target};

/// Returns what a node with these targets must check. Leave out those that [do not fit](super::refuse_excess) first.
pub fn report_spec(targets: &[(&DeclarationKey, &Target)], renew_interval_seconds: u32) -> NodeReportSpec {
    let mut spec = NodeReportSpec { renew_interval_seconds, ..Default::default() };
    for (key, target) in targets {
        if target.accepts_stop {
            spec.accepted_stops.push(key.name.clone());
        }
        match &target.spec {
            CheckSpec::Registry(registry, _) => spec.identity_registries.push(registry.clone()),
            CheckSpec::Purge(purge) => spec.purges.push(purge.clone()),
            CheckSpec::Identity(identity) => spec.identities.push(identity.clone()),
            CheckSpec::Receipt(receipt) => spec.startup_receipts.push(receipt.clone()),
            CheckSpec::Binding(binding) => spec.trust_bindings.push(binding.clone()),
        }
    }
    spec
}

/// How often a reporter renews its Lease in a small fleet.
pub const SHORTEST_RENEW_INTERVAL_SECONDS: u32 = 2;

/// Returns the interval for a NodeReport's `renewIntervalSeconds`. With no spec, it is the shortest interval.
pub fn renew_interval(seconds: Option<u32>) -> Duration {
    Duration::from_secs(seconds.unwrap_or(SHORTEST_RENEW_INTERVAL_SECONDS).max(1).into())
}
