//! How each daemon stands on each node, in the terms in which alerts are routed.

use std::collections::BTreeMap;

use nodevouch_api::{Action, DeclarationKey, Kind, Reason, Verdict};
use strum::{Display, VariantArray};

use crate::{
    index::{Index, NodeVerdict},
    rollout::{Nodes, Rollouts},
};

/// How one daemon stands on one node, by the worst of its declarations. Only `Failed` is worth a page.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, VariantArray)]
pub enum DaemonState {
    Failed,
    /// It has failed on a Node that someone has cordoned, and so is probably working on.
    Cordoned,
    /// Its unit falls short of its conformance level, or a registry's accounts are not as declared.
    NotConforming,
    Unknown,
    Stale,
    /// It is under an override, or a transition is acting on it.
    Maintenance,
    Verified,
}

nodevouch_api::ranked!(DaemonState { Failed = 0, Cordoned = 1, NotConforming = 2, Unknown = 3, Stale = 4, Maintenance = 5, Verified = 6 });

/// One daemon's nodes, by their names, without those that are joining or on which it is not expected.
pub type NodeStates<'a> = Vec<(&'a str, DaemonState, Reason)>;

/// Returns the name of each daemon with its nodes. A registry counts as a daemon named `registry/NAME`.
pub fn all<'a>(index: &'a Index, rollouts: &'a Rollouts) -> impl Iterator<Item = (String, NodeStates<'a>)> {
    index.declarations().keys().filter_map(move |key| {
        let name = match key.kind {
            Kind::DaemonIdentity => key.name.clone(),
            Kind::IdentityRegistry => format!("registry/{}", key.name),
            Kind::StartupReceipt | Kind::TrustBinding => return None,
        };
        Some((name, of_daemon(key, index, rollouts)))
    })
}

fn of_daemon<'a>(key: &DeclarationKey, index: &'a Index, rollouts: &Rollouts) -> NodeStates<'a> {
    let others = index.declarations().iter().filter(|(_, other)| other.partial.daemon.as_ref() == Some(&key.name));
    let others = others.map(|(other, _)| other).filter(|_| key.kind == Kind::DaemonIdentity);
    let mut unverified = BTreeMap::new();
    for (node, verdict) in others.chain([key]).flat_map(|key| index.verdicts(key)) {
        if let NodeVerdict::Unverified(outcome) = verdict {
            let found = (state(key, node, outcome.reason, index, rollouts), outcome.reason.gravity(), outcome.reason);
            let worst = unverified.entry(node).or_insert(found);
            *worst = found.min(*worst);
        }
    }
    let with_state = |(node, verdict): (&'a str, &NodeVerdict)| match (unverified.get(node), verdict) {
        (Some((state, _, reason)), _) => Some((node, *state, *reason)),
        (None, NodeVerdict::Joining | NodeVerdict::NotApplicable) => None,
        (None, _) => Some((node, DaemonState::Verified, Reason::Verified)),
    };
    index.verdicts(key).filter_map(with_state).collect()
}

/// Returns the state for one declaration that is not verified. `key` is its DaemonIdentity, or the registry itself.
fn state(key: &DeclarationKey, node: &str, reason: Reason, index: &Index, rollouts: &Rollouts) -> DaemonState {
    let is_in_transition = rollouts.undecided_intent(node).is_some_and(|intent| {
        intent.action == Action::Reboot || index.units(node, &key.name).iter().any(|unit| intent.reaches(&unit.name))
    });
    // `cordoned` is nodevouch's own cordon, which a failed rollout may leave behind.
    let is_cordoned_by_others = index.node(node).is_some_and(|facts| facts.unschedulable && !facts.cordoned);
    if reason == Reason::Overridden || is_in_transition {
        DaemonState::Maintenance
    } else if reason.verdict() == Verdict::Unknown {
        DaemonState::Unknown
    } else if reason.is_stale() {
        DaemonState::Stale
    } else if reason.is_conformance_finding() || key.kind == Kind::IdentityRegistry {
        DaemonState::NotConforming
    } else if is_cordoned_by_others {
        DaemonState::Cordoned
    } else {
        DaemonState::Failed
    }
}
