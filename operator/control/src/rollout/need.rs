//! What a proposal would have to do on one node, by that node's evidence.

use std::{collections::BTreeSet, mem};

use nodevouch_api::{
    Check, Disruption, GenerationChange, Hazard, Provisioning, Reason, Scope, TransitionProposalSpec as Spec,
    UnitEvidence, UnitName, UnitState, Verdict,
};
use nodevouch_model::{
    action::{ActionTraits, Deploys, HostOp, JournalOp},
    allowlist::Allowlist,
    change, known_units,
};

use super::{DaemonView, Nodes, Seen};
use crate::decision::{
    facts::{self, DecisionFacts},
    refusal::Refusal,
};

/// What a proposal has to do on one node.
pub(super) enum Need {
    /// The node is gone, or the declaration does not select it.
    NotSelected,
    /// The node's evidence does not tell yet.
    NoEvidence,
    Nothing,
    Work(Box<Work>),
}

/// The facts to decide on, and the part of an intent that differs from node to node.
#[derive(Default)]
pub(super) struct Work {
    pub(super) facts: DecisionFacts,
    /// The action would bring a new binary or new settings into service.
    pub(super) deploys: bool,
    /// The executor will refuse the action because of someone's override.
    pub(super) overridden: bool,
    /// Why the node's executor would refuse the action in any case. Its hazard is in `facts`.
    pub(super) refusal: Option<Refusal>,
    /// The action reaches the kubelet, the runtime or the node's networking, so a new pod must start afterwards.
    pub(super) start_pod: bool,
    pub(super) unit: String,
    /// The unit is one of a template's instances, which are done one at a time.
    pub(super) is_instance: bool,
    pub(super) affected: Vec<String>,
    pub(super) assumes: Option<UnitState>,
    pub(super) change: Option<GenerationChange>,
    /// The id of the unit's changed files that the action would load.
    pub(super) loads: Option<String>,
    pub(super) provisioning: Option<Provisioning>,
}

/// The facts to assume for a node that has no evidence. `None` unless the proposal's daemon or registry is declared and
/// can be proven.
pub(super) fn declared_facts(spec: &Spec, nodes: &impl Nodes) -> Option<DecisionFacts> {
    let name = spec.subject().name;
    if HostOp::from(spec) == HostOp::Provision {
        return nodes.registry(&name).map(|registry| facts::of_registry(spec, registry.table));
    }
    nodes.daemon(&name).map(|daemon| facts::of_declaration(spec, daemon.unit.as_ref(), daemon.spec))
}

/// Returns what the proposal has to do on `node`. `allowlist` is that of the node's executor, if it has one.
/// `done` are the instances of a template that it has finished there.
pub(super) fn of(
    spec: &Spec,
    nodes: &impl Nodes,
    node: &str,
    allowlist: Option<&Allowlist>,
    done: Option<&BTreeSet<String>>,
) -> Need {
    let name = spec.subject().name;
    if HostOp::from(spec) != HostOp::Provision {
        return match nodes.view_daemon(node, &name) {
            Seen::NotSelected => Need::NotSelected,
            Seen::NoEvidence => Need::NoEvidence,
            Seen::Visible(view) if view.instances.is_empty() => of_daemon(spec, &view, allowlist),
            Seen::Visible(view) => of_template(spec, &view, allowlist, done),
        };
    }
    match (nodes.view_registry(node, &name), nodes.registry(&name)) {
        (Seen::NotSelected, _) => Need::NotSelected,
        // A registry can be verified with directories missing, so only the executor can tell whether anything is to do.
        (Seen::Visible(_), Some(registry)) => {
            let provisioning =
                Some(Provisioning { table: registry.table.into(), quarantine_days: registry.spec.quarantine_days() });
            let mut facts = facts::of_registry(spec, registry.table);
            let refusal = allowlist.and_then(|allowlist| Refusal::of_registry(&name, allowlist));
            facts.facts.hazards.extend(refusal.as_ref().map(|refusal| refusal.hazard));
            Need::Work(Work { facts, refusal, deploys: true, provisioning, ..Default::default() }.into())
        }
        _ => Need::NoEvidence,
    }
}

/// Returns the work for the next instance, with the facts of all that are left. Those that do not work come first.
fn of_template(spec: &Spec, view: &DaemonView, allowlist: Option<&Allowlist>, done: Option<&BTreeSet<String>>) -> Need {
    let mut left: Vec<_> =
        view.instances.iter().filter(|instance| done.is_none_or(|done| !done.contains(&instance.unit.name))).collect();
    left.sort_by_key(|instance| (instance.unit.has_explicit_override(), instance.why_down_or_unhealthy().is_none()));
    let mut need = Need::Nothing;
    for instance in left {
        need = match (need, of_daemon(spec, instance, allowlist)) {
            (Need::Work(mut next), Need::Work(later)) => {
                next.facts = mem::take(&mut next.facts).union(later.facts);
                next.refusal = next.refusal.take().or(later.refusal);
                Need::Work(next)
            }
            (Need::Work(work), _) | (_, Need::Work(work)) => Need::Work(work),
            (Need::NoEvidence, _) | (_, Need::NoEvidence) => Need::NoEvidence,
            _ => Need::Nothing,
        };
    }
    if let Need::Work(work) = &mut need {
        // A fleet has too many instances to list, and a new one must not void an approval.
        let units = &mut work.facts.facts.units;
        units.retain(|unit| view.of_unit(unit).is_none());
        units.extend(UnitName::template_of(&work.unit));
        work.is_instance = true;
    }
    need
}

fn of_daemon(spec: &Spec, view: &DaemonView, allowlist: Option<&Allowlist>) -> Need {
    let host_op = HostOp::from(spec);
    let unit = view.unit;
    let is_changing = |unit: &UnitEvidence| unit.files_changing && host_op.runs();
    let affected = host_op.affected(unit);
    let others = view.declared.iter().filter(|identity| affected.contains(&identity.unit));
    if unit.half_changed || is_changing(unit) || others.filter_map(|identity| identity.evidence).any(is_changing) {
        return Need::NoEvidence;
    }
    let step =
        host_op.writes_drop_in().then(|| change::requested_change(spec, &unit.generations.clone().unwrap_or_default()));
    let is_done_already = match host_op {
        HostOp::JournalOnly(JournalOp::LiftOverride) => unit.own_override().is_none(),
        HostOp::JournalOnly(JournalOp::Unblock) => {
            unit.blocked_by.as_ref() != Some(&unit.name) && !unit.journal_damaged
        }
        HostOp::Change(_) => step == Some(Ok(None)) && unit.unchangeable.is_none(),
        HostOp::Start
        | HostOp::Restart
        | HostOp::Reload
        | HostOp::Stop
        | HostOp::Provision
        | HostOp::JournalOnly(JournalOp::SetOverride) => false,
    };
    if is_done_already {
        return Need::Nothing;
    }
    match meets_only_if_reason(spec, view) {
        Some(true) => {}
        Some(false) => return Need::Nothing,
        None => return Need::NoEvidence,
    }
    let revives = unit.state.is_down() && host_op.revives();
    let change = step.and_then(Result::ok).flatten();
    let refusal = allowlist.and_then(|allowlist| Refusal::of_unit(host_op, unit, change.as_ref(), allowlist));
    let mut facts = facts::of_node(spec, unit, &view.declared);
    facts.facts.hazards.extend(refusal.as_ref().map(|refusal| refusal.hazard));
    let deploys = match ActionTraits::of(spec.action).deploys {
        Deploys::Never => false,
        // A restart of a daemon that is down is no more than a start.
        Deploys::IfStale if revives => false,
        Deploys::IfStale => !facts.facts.loads.is_empty() || view.reasons.iter().any(|reason| reason.is_stale()),
        Deploys::Always => true,
    };
    if host_op.writes_drop_in() && !view.coverage.health && !view.unit.is_probed {
        facts.facts.hazards.insert(Hazard::NoHealthCheck);
    }
    Need::Work(Box::new(Work {
        facts,
        refusal,
        start_pod: host_op.disturbs_unit() && reaches_what_starts_pods(host_op, view),
        deploys,
        overridden: unit.has_explicit_override() && (host_op.runs() || !spec.only_if_reason.is_empty()),
        unit: unit.name.clone(),
        is_instance: false,
        affected,
        assumes: revives.then_some(unit.state),
        change,
        loads: host_op.loads(unit).map(|pending| pending.id.clone()),
        provisioning: None,
    }))
}

/// Whether the operation reaches the kubelet, the runtime or the node's networking. A unit of any name counts as
/// networking if it is declared with the disruption `ConnectivityLoss`.
fn reaches_what_starts_pods(host_op: HostOp, view: &DaemonView) -> bool {
    let affected = host_op.affected(view.unit);
    let is_declared_networking = |unit: &String| {
        let mut identities = view.declared.iter().filter(|identity| identity.unit == *unit);
        identities.any(|identity| identity.spec.disruption.contains(&Disruption::ConnectivityLoss))
    };
    view.unit.names().chain(&affected).any(|unit| {
        known_units::is_node_critical(unit) || known_units::is_networking(unit) || is_declared_networking(unit)
    })
}

/// Whether the node meets the proposal's `onlyIfReason`. `None` while a check that is Unknown, or that the node does
/// not make, might still show one of the reasons.
fn meets_only_if_reason(spec: &Spec, view: &DaemonView) -> Option<bool> {
    if spec.only_if_reason.is_empty() || view.reasons.iter().any(|reason| spec.only_if_reason.contains(reason)) {
        return Some(true);
    }
    // An overridden daemon reports `Overridden`, not its real reason. To skip that node could end in a false success.
    if view.unit.override_.is_some() {
        return Some(!view.unit.state.is_down());
    }
    // If the receipt's file is at fault, what that file would say has not been judged.
    let is_about_file =
        |reason: &Reason| Check::giving(*reason).any(|check| check.traits().scope == Scope::ReceiptFile);
    let needs_file = |reason: &Reason| Check::giving(*reason).any(Check::needs_receipt_file);
    let is_hidden = view.reasons.iter().any(is_about_file) && spec.only_if_reason.iter().any(needs_file);
    let is_conclusive = !is_hidden
        && view.reasons.iter().all(|reason| reason.verdict() != Verdict::Unknown)
        && spec.only_if_reason.iter().all(|reason| view.coverage.would_show(*reason));
    is_conclusive.then_some(false)
}
