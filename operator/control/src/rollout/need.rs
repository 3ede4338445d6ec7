//! What a proposal would have to do on one node, by that node's evidence.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use nodevouch_api::{
    Check, DeclarationKey, Disruption, Hazard, Kind, Provisioning, Reason, Scope, TransitionProposalSpec as Spec,
    UnitEvidence, UnitName, UnitState, Verdict,
};
use nodevouch_model::{
    action::{ActionTraits, Deploys, HostOp, JournalOp},
    allowlist::Allowlist,
    change, known_units,
};

use super::{
    DaemonView, Nodes, Seen, order, reboot,
    work::{Need, Work},
};
use crate::decision::{
    facts::{self, DecisionFacts},
    refusal::Refusal,
};

/// The facts to assume for a node that has no evidence. Fails with the first of the proposal's declarations that does
/// not exist or cannot be proven.
pub(super) fn declared_facts(spec: &Spec, nodes: &impl Nodes) -> Result<DecisionFacts, DeclarationKey> {
    let of_subject = |key: DeclarationKey| {
        let found = if key.kind == Kind::IdentityRegistry {
            nodes.registry(&key.name).map(|registry| facts::of_registry(spec, registry.table))
        } else {
            nodes.daemon(&key.name).map(|daemon| facts::of_declaration(spec, daemon.unit.as_ref(), daemon.spec))
        };
        found.ok_or(key)
    };
    let each = spec.subjects().into_iter().map(of_subject).collect::<Result<Vec<_>, _>>()?;
    Ok(each.into_iter().reduce(DecisionFacts::union).unwrap_or_else(|| facts::of_reboot(spec, &[])))
}

/// The daemons that the proposal acts on. For a reboot, that is all of them.
pub(super) fn own_daemons<'a>(spec: &'a Spec, nodes: &'a impl Nodes) -> Vec<&'a str> {
    if HostOp::from(spec) == HostOp::Reboot { nodes.daemon_names() } else { spec.daemon_names().collect() }
}

/// Each of [`own_daemons`], with the nodes on which it is down or unhealthy. Empty unless the action is meant to leave
/// them running.
pub(super) fn unhealthy_by_daemon<'a>(
    spec: &'a Spec,
    nodes: &'a impl Nodes,
) -> Vec<(&'a str, BTreeMap<&'a str, Reason>)> {
    if !HostOp::from(spec).leaves_daemons_running() {
        return Vec::new();
    }
    own_daemons(spec, nodes).into_iter().map(|daemon| (daemon, nodes.unhealthy(daemon))).collect()
}

/// All the nodes of [`unhealthy_by_daemon`].
pub(super) fn unhealthy_nodes<'a>(spec: &'a Spec, nodes: &'a impl Nodes) -> BTreeMap<&'a str, Reason> {
    unhealthy_by_daemon(spec, nodes).into_iter().flat_map(|(_, unhealthy)| unhealthy).collect()
}

/// Returns what the proposal has to do on `node`. `allowlist` is that of the node's executor, if it has one.
/// `done` are the units that it has finished there.
pub(super) fn of(
    spec: &Spec,
    nodes: &impl Nodes,
    node: &str,
    allowlist: Option<&Allowlist>,
    done: Option<&BTreeSet<String>>,
) -> Need {
    if HostOp::from(spec) == HostOp::Reboot {
        return reboot::need(spec, nodes, node, allowlist);
    }
    if let Some(registry) = &spec.registry {
        return of_registry(spec, registry, nodes, node, allowlist);
    }
    let mut views = Vec::new();
    for daemon in spec.daemon_names() {
        match nodes.view_daemon(node, daemon) {
            Seen::Visible(view) => views.push((daemon, view)),
            Seen::NoEvidence => return Need::NoEvidence,
            // An identity that is being made again must not be skipped while the others are done.
            Seen::NotSelected if spec.has_several_daemons() && nodes.daemon(daemon).is_none() => {
                return Need::NoEvidence;
            }
            Seen::NotSelected => {}
        }
    }
    if views.is_empty() { Need::NotSelected } else { of_daemons(spec, &views, allowlist, done) }
}

fn of_registry(spec: &Spec, name: &str, nodes: &impl Nodes, node: &str, allowlist: Option<&Allowlist>) -> Need {
    match (nodes.view_registry(node, name), nodes.registry(name)) {
        (Seen::NotSelected, _) => Need::NotSelected,
        // A registry can be verified with directories missing, so only the executor can tell whether anything is to do.
        (Seen::Visible(_), Some(registry)) => {
            let provisioning =
                Some(Provisioning { table: registry.table.into(), quarantine_days: registry.spec.quarantine_days() });
            let mut facts = facts::of_registry(spec, registry.table);
            let refusal = allowlist.and_then(|allowlist| Refusal::of_registry(name, allowlist));
            facts.facts.hazards.extend(refusal.as_ref().map(|refusal| refusal.hazard));
            Need::Work(
                Work { facts, refusal, deploys: true, daemon: name.into(), provisioning, ..Default::default() }.into(),
            )
        }
        _ => Need::NoEvidence,
    }
}

/// Returns the work for the next unit, with the facts of all that are left. Apart from their dependencies, the units
/// that do not work come first. Overridden ones come last, because they fail the node.
fn of_daemons(
    spec: &Spec,
    views: &[(&str, DaemonView)],
    allowlist: Option<&Allowlist>,
    done: Option<&BTreeSet<String>>,
) -> Need {
    let mut left = Vec::new();
    let mut lacks_evidence = false;
    for (daemon, whole) in views {
        for view in whole.units().iter().filter(|view| done.is_none_or(|done| !done.contains(&view.unit.name))) {
            match of_unit(spec, daemon, view, allowlist) {
                Need::Work(work) if whole.instances.is_empty() => left.push((view.unit, work)),
                Need::Work(work) => left.push((view.unit, as_instance(work, whole))),
                Need::NoEvidence => lacks_evidence = true,
                Need::Nothing | Need::NotSelected => {}
            }
        }
    }
    // A template's instances can be done in any order, and several daemons cannot.
    if lacks_evidence && (left.is_empty() || spec.has_several_daemons()) {
        return Need::NoEvidence;
    }
    if left.is_empty() {
        return Need::Nothing;
    }
    left.sort_by_key(|(unit, work)| (unit.has_explicit_override(), !work.is_broken));
    let candidates: Vec<_> = left.iter().map(|(unit, _)| *unit).filter(|unit| !unit.has_explicit_override()).collect();
    let (_, mut next) = left.remove(order::next(&candidates));
    for (_, later) in left {
        next.facts = mem::take(&mut next.facts).union(later.facts);
        next.refusal = next.refusal.take().or(later.refusal);
        // A node is drained once, so the brake holds it before its first daemon.
        next.deploys |= later.deploys && spec.has_several_daemons();
    }
    Need::Work(next)
}

/// Has the work's facts name the template and not its instances. A fleet has too many to list, and a new one must not
/// void an approval.
fn as_instance(mut work: Box<Work>, template: &DaemonView) -> Box<Work> {
    let units = &mut work.facts.facts.units;
    units.retain(|unit| template.of_unit(unit).is_none());
    units.extend(UnitName::template_of(&work.unit));
    work.is_instance = true;
    work
}

fn of_unit(spec: &Spec, daemon: &str, view: &DaemonView, allowlist: Option<&Allowlist>) -> Need {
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
        | HostOp::Reboot
        | HostOp::JournalOnly(JournalOp::SetOverride) => false,
    };
    if is_done_already {
        return Need::Nothing;
    }
    match if spec.only_if_stale { is_stale(view) } else { meets_only_if_reason(spec, view) } {
        Some(true) => {}
        Some(false) => return Need::Nothing,
        None => return Need::NoEvidence,
    }
    let revives = unit.state.is_down() && host_op.revives();
    let change = step.and_then(Result::ok).flatten();
    let refusal = allowlist.and_then(|allowlist| Refusal::of_unit(host_op, unit, change.as_ref(), allowlist));
    let mut facts = facts::of_node(spec, daemon, unit, &view.declared);
    facts.facts.hazards.extend(refusal.as_ref().map(|refusal| refusal.hazard));
    let deploys = match ActionTraits::of(spec.action).deploys {
        Deploys::Never => false,
        // A restart of a daemon that is down is no more than a start.
        Deploys::IfStale if revives => false,
        Deploys::IfStale => !facts.facts.loads.is_empty() || view.reasons.iter().any(|reason| reason.is_stale()),
        Deploys::Always => true,
    };
    // The running process has other settings than its unit's files give.
    if spec.only_if_stale && view.reasons.contains(&Reason::RestartRequired) {
        facts.facts.hazards.insert(Hazard::ChangedConfiguration);
    }
    if host_op.writes_drop_in() && !view.coverage.health && !view.unit.is_probed {
        facts.facts.hazards.insert(Hazard::NoHealthCheck);
    }
    Need::Work(Box::new(Work {
        facts,
        refusal,
        start_pod: host_op.disturbs_unit() && reaches_what_starts_pods(host_op, view),
        deploys,
        overridden: unit.has_explicit_override() && (host_op.runs() || !spec.only_if_reason.is_empty()),
        is_broken: view.why_down_or_unhealthy().is_some(),
        daemon: daemon.into(),
        unit: unit.name.clone(),
        is_instance: false,
        affected,
        assumes: revives.then_some(unit.state),
        change,
        loads: host_op.loads(unit).map(|pending| pending.id.clone()),
        provisioning: None,
        reboot: None,
        approved_with: facts::covering_stop(spec, unit).cloned(),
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

/// Whether the daemon runs, and does not run what is on disk. `None` while a check that is Unknown might still show
/// that.
fn is_stale(view: &DaemonView) -> Option<bool> {
    if view.reasons.iter().any(|reason| reason.is_stale()) {
        return Some(true);
    }
    // An override hides the daemon's reasons, and not its changed files.
    if view.unit.override_.is_some() {
        return Some(view.unit.state == UnitState::Running && view.unit.pending.is_some());
    }
    view.reasons.iter().all(|reason| reason.verdict() != Verdict::Unknown).then_some(false)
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
