//! What a proposal would have to do on one node, by that node's evidence.

use nodevouch_api::{Check, GenerationChange, Provisioning, Scope, TransitionProposalSpec as Spec, UnitState, Verdict};
use nodevouch_model::{
    action::{ActionTraits, Deploys, HostOp, JournalOp},
    change,
};

use super::{Coverage, DaemonView, Nodes, Seen};
use crate::decision::{facts, facts::DecisionFacts};

pub(super) enum Need {
    /// The node is gone, or is not the declaration's.
    NotSelected,
    /// It cannot be told.
    NoEvidence,
    Nothing,
    Work(Box<Work>),
}

/// The facts to decide on, and the part of an intent that differs from node to node.
#[derive(Default)]
pub(super) struct Work {
    pub(super) case: DecisionFacts,
    /// It would bring a new binary or new settings into service.
    pub(super) deploys: bool,
    /// The executor will refuse it for someone's override.
    pub(super) overridden: bool,
    pub(super) unit: String,
    pub(super) affected: Vec<String>,
    pub(super) assumes: Option<UnitState>,
    pub(super) change: Option<GenerationChange>,
    pub(super) provisioning: Option<Provisioning>,
}

/// What holds on a node that has shown nothing yet. Nothing, unless the proposal's subject is declared and can be proven.
pub(super) fn declared(spec: &Spec, nodes: &impl Nodes) -> Option<DecisionFacts> {
    let name = spec.subject().name;
    if HostOp::from(spec) == HostOp::Provision {
        return nodes.registry(&name).map(|registry| facts::of_registry(spec, registry.table));
    }
    nodes.daemon(&name).map(|daemon| facts::of_declaration(spec, daemon.unit.as_ref(), daemon.spec))
}

pub(super) fn of(spec: &Spec, nodes: &impl Nodes, node: &str) -> Need {
    let name = spec.subject().name;
    if HostOp::from(spec) != HostOp::Provision {
        return match nodes.see(node, &name) {
            Seen::NotSelected => Need::NotSelected,
            Seen::NoEvidence => Need::NoEvidence,
            Seen::Visible(sight) => of_daemon(spec, &sight),
        };
    }
    match (nodes.see_registry(node, &name), nodes.registry(&name)) {
        (Seen::NotSelected, _) => Need::NotSelected,
        // A registry can be verified with directories missing, so only the executor can tell that there is nothing to do.
        (Seen::Visible(_), Some(registry)) => {
            let provisioning =
                Some(Provisioning { table: registry.table.into(), quarantine_days: registry.spec.quarantine_days() });
            let case = facts::of_registry(spec, registry.table);
            Need::Work(Work { case, deploys: true, provisioning, ..Default::default() }.into())
        }
        _ => Need::NoEvidence,
    }
}

fn of_daemon(spec: &Spec, sight: &DaemonView) -> Need {
    let (host_op, unit) = (HostOp::from(spec), sight.unit);
    let step = host_op.writes_drop_in().then(|| change::step(spec, &unit.generations.clone().unwrap_or_default()));
    let needless = match host_op {
        HostOp::JournalOnly(JournalOp::LiftOverride) => unit.own_override().is_none(),
        HostOp::JournalOnly(JournalOp::Unblock) => unit.blocked_by.as_ref() != Some(&unit.name),
        HostOp::Change(_) => step == Some(Ok(None)) && unit.unchangeable.is_none(),
        HostOp::Start
        | HostOp::Restart
        | HostOp::Reload
        | HostOp::Stop
        | HostOp::Provision
        | HostOp::JournalOnly(JournalOp::SetOverride) => false,
    };
    match is_wanted(spec, sight) {
        None if !needless => return Need::NoEvidence,
        Some(true) if !needless => {}
        _ => return Need::Nothing,
    }
    let deploys = match ActionTraits::of(spec.action).deploys {
        Deploys::Never => false,
        Deploys::IfStale => sight.reasons.iter().any(|reason| reason.awaits_restart()),
        Deploys::Always => true,
    };
    let revives = unit.state.is_down() && host_op.revives();
    Need::Work(Box::new(Work {
        case: facts::of_node(spec, unit, |unit| sight.identities_of(unit)),
        deploys,
        overridden: unit.has_explicit_override() && (host_op.runs() || !spec.only_if_reason.is_empty()),
        unit: unit.name.clone(),
        affected: host_op.affected(unit),
        assumes: revives.then_some(unit.state),
        change: step.and_then(Result::ok).flatten(),
        provisioning: None,
    }))
}

/// Nothing, while a check that is Unknown, or is not being made, might yet show one of the reasons.
fn is_wanted(spec: &Spec, sight: &DaemonView) -> Option<bool> {
    if spec.only_if_reason.is_empty() || sight.reasons.iter().any(|reason| spec.only_if_reason.contains(reason)) {
        return Some(true);
    }
    // An override hides the reason of a daemon that runs. To skip that node could end in a success that is none.
    let hidden = sight.unit.override_.as_ref().map(|_| !sight.unit.state.is_down());
    // With a fault of the receipt's file, its process has not been looked at.
    let unread =
        sight.reasons.iter().any(|it| Check::giving(*it).any(|check| check.traits().scope == Scope::ReceiptFile));
    let watched = Coverage { receipt: sight.watched.receipt && !unread, ..sight.watched };
    let known = sight.reasons.iter().all(|reason| reason.verdict() != Verdict::Unknown)
        && spec.only_if_reason.iter().all(|reason| watched.would_show(*reason));
    hidden.or(known.then_some(false))
}
