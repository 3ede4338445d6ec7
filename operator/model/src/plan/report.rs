//! The spec of one node's NodeReport.

use std::time::Duration;

use nodevouch_api::{DeclarationKey, Kind, MAX_CHECKS_PER_KIND, NodeReportSpec, Outcome, Reason};

use super::target::{CheckSpec, Target};

/// Returns what a node with these targets must check. If a kind has more than [`MAX_CHECKS_PER_KIND`], the last by
/// name are left out.
pub fn report_spec(targets: &[(&DeclarationKey, &Target)], renew_interval_seconds: u32) -> NodeReportSpec {
    let mut spec = NodeReportSpec { renew_interval_seconds, ..Default::default() };
    for (key, target) in targets {
        if target.accepts_stop {
            push_unless_full(&mut spec.accepted_stops, &key.name);
        }
        match &target.spec {
            CheckSpec::Registry(registry, _) => push_unless_full(&mut spec.identity_registries, registry),
            CheckSpec::Purge(purge) => push_unless_full(&mut spec.purges, purge),
            CheckSpec::Identity(identity) => push_unless_full(&mut spec.identities, identity),
            CheckSpec::Receipt(receipt) => push_unless_full(&mut spec.startup_receipts, receipt),
            CheckSpec::Binding(binding) => push_unless_full(&mut spec.trust_bindings, binding),
        }
    }
    spec
}

fn push_unless_full<T: Clone>(list: &mut Vec<T>, item: &T) {
    if list.len() < MAX_CHECKS_PER_KIND {
        list.push(item.clone());
    }
}

/// Returns the outcome for a declaration that [`report_spec`] left out, or `None` if `spec` has it. A receipt also
/// counts as left out if its identity was.
pub fn left_out(spec: &NodeReportSpec, key: &DeclarationKey) -> Option<Outcome> {
    let included = match key.kind {
        Kind::IdentityRegistry => {
            let names = spec.identity_registries.iter().map(|registry| &registry.name);
            names.chain(spec.purges.iter().map(|purge| &purge.name)).any(|name| *name == key.name)
        }
        Kind::DaemonIdentity => spec.identities.iter().any(|identity| identity.name == key.name),
        Kind::StartupReceipt => spec.startup_receipts.iter().any(|receipt| {
            receipt.name == key.name && spec.identities.iter().any(|identity| identity.name == *receipt.daemon)
        }),
        Kind::TrustBinding => spec.trust_bindings.iter().any(|binding| binding.name == key.name),
    };
    if included {
        return None;
    }
    let message =
        format!("more than {MAX_CHECKS_PER_KIND} declarations of one kind select this node; narrow their selectors");
    Some(Outcome::new(Reason::TooManyDeclarations, message))
}

/// How often a reporter renews its Lease in a small fleet.
pub const SHORTEST_RENEW_INTERVAL_SECONDS: u32 = 2;

/// Returns the interval for a NodeReport's `renewIntervalSeconds`. With no spec, it is the shortest interval.
pub fn renew_interval(seconds: Option<u32>) -> Duration {
    Duration::from_secs(seconds.unwrap_or(SHORTEST_RENEW_INTERVAL_SECONDS).max(1).into())
}
