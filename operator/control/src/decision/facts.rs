//! What an action would disturb on one node, from the node's evidence and the declarations that select it.

use std::collections::BTreeSet;

use nodevouch_api::{
    Circumstance, DaemonIdentitySpec, Disruption, Drain, DropInUnsupported, Facts, FileRole, Hazard, PendingFiles,
    Sensitivity, TransitionProposalSpec as Spec, UnitEvidence, UnitState, Until,
};
use nodevouch_model::{
    action::{ActionTraits, GenerationTarget, HostOp, JournalOp},
    change, known_units,
};

/// Everything that a decision takes from one or more nodes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DecisionFacts {
    /// What is at stake on any of the nodes.
    pub facts: Facts,
    /// What holds on all of the nodes, and may exempt the action from a rule.
    pub circumstances: BTreeSet<Circumstance>,
}

/// A DaemonIdentity that selects a node.
#[derive(Clone, Debug)]
pub struct Declared<'a> {
    pub name: &'a str,
    /// The name that its unit has on that node.
    pub unit: String,
    pub spec: &'a DaemonIdentitySpec,
    /// What the node reports of that unit, if anything.
    pub evidence: Option<&'a UnitEvidence>,
}

/// Returns the changed files that an action would load on one node, each with the name of its DaemonIdentity. That
/// includes the files of the declared daemons that restart or reload with the action's own.
pub fn loads<'a>(
    spec: &Spec,
    daemon: &'a str,
    unit: &'a UnitEvidence,
    declared: &[Declared<'a>],
) -> Vec<(&'a str, &'a PendingFiles)> {
    let host_op = HostOp::from(spec);
    let along = if host_op == HostOp::Reload { &unit.reloads } else { &unit.dependents };
    let others = declared.iter().filter(|identity| host_op != HostOp::Start && along.contains(&identity.unit));
    let others = others.filter_map(|identity| Some((identity.name, identity.evidence?)));
    [(daemon, unit)]
        .into_iter()
        .chain(others)
        .filter_map(|(name, unit)| Some((name, &**host_op.loads(unit)?)))
        .collect()
}

/// Returns the changed files that a reboot would load on one node, each with the name of its DaemonIdentity.
pub fn loads_of_reboot<'a>(declared: &[Declared<'a>]) -> Vec<(&'a str, &'a PendingFiles)> {
    declared.iter().filter_map(|identity| Some((identity.name, identity.evidence?.pending.as_deref()?))).collect()
}

/// Returns the facts of an action on one daemon of one node. `declared` are all the identities that select the node.
pub fn of_node(spec: &Spec, daemon: &str, unit: &UnitEvidence, declared: &[Declared]) -> DecisionFacts {
    let host_op = HostOp::from(spec);
    let mut facts = of_request(spec);
    let affected = host_op.affected(unit);
    let identities_of = |unit: &str| -> Vec<_> {
        declared.iter().filter(|identity| identity.unit == unit).map(|identity| identity.spec).collect()
    };
    let own_identities = identities_of(&unit.name);
    let revives = unit.state.is_down() && host_op.revives();
    add_unit(&mut facts, unit.names(), &own_identities, if revives { Impact::Revived } else { Impact::of(host_op) });
    for other in &affected {
        add_unit(&mut facts, [other], &identities_of(other), Impact::Disturbed);
    }
    let is_reached = |other: &String| facts.units.contains(other) || (host_op.starts() && unit.starts.contains(other));
    let reached = declared.iter().filter(|identity| is_reached(&identity.unit)).map(|identity| identity.name);
    facts.daemons = reached.filter(|name| spec.daemon_names().all(|own| own != *name)).map(str::to_owned).collect();
    if host_op.stops() {
        facts.disruption.extend(&unit.kills);
    }
    if host_op.stopped_node_critical(unit).is_some() {
        facts.hazards.insert(Hazard::StopsLifeline);
    }
    if unit.truncated && host_op.asks_init() {
        facts.hazards.insert(Hazard::TooManyUnits);
    }
    for (_, pending) in loads(spec, daemon, unit, declared) {
        add_load(&mut facts, pending);
        if spec.only_if_stale && pending.files.iter().any(|file| is_configuration(file.role)) {
            facts.hazards.insert(Hazard::ChangedConfiguration);
        }
    }
    let mut circumstances = BTreeSet::new();
    if host_op.writes_drop_in() {
        circumstances.extend(add_change(&mut facts, spec, unit, &own_identities));
    }
    // These circumstances speak only for the unit that is down. They exempt nothing if running units are affected too.
    if revives && affected.is_empty() {
        if unit.state == UnitState::Failed {
            circumstances.insert(Circumstance::UnitFailed);
        }
        if unit.ending.is_some() {
            circumstances.insert(Circumstance::UnattributedStop);
        }
    }
    if covering_stop(spec, unit).is_some() {
        circumstances.insert(Circumstance::ApprovedWithStop);
    }
    DecisionFacts { facts, circumstances }
}

/// Returns the name of the proposal that stopped `unit`, if its approval covers this action: a lift by the override's
/// holder, or a start that reaches no other daemon. It covers no cordon or drain.
pub fn covering_stop<'a>(spec: &Spec, unit: &'a UnitEvidence) -> Option<&'a String> {
    if spec.cordons() {
        return None;
    }
    let host_op = HostOp::from(spec);
    if host_op == HostOp::Start {
        return unit.start_approved_with.as_ref().filter(|_| unit.conflicts.is_empty() && unit.starts.is_empty());
    }
    let active = unit.own_override().filter(|_| host_op == HostOp::JournalOnly(JournalOp::LiftOverride))?;
    let is_holder = active
        .holder
        .as_ref()
        .is_some_and(|holder| spec.author.as_ref().is_some_and(|author| author.label() == *holder));
    active.proposal.as_ref().filter(|_| active.terms.then_start && is_holder)
}

/// Returns the facts of rebooting one node. `declared` are all the identities that select it.
pub fn of_reboot(spec: &Spec, declared: &[Declared]) -> DecisionFacts {
    let mut facts = of_request(spec);
    facts.disruption.extend([Disruption::SessionLoss, Disruption::DataInterruption]);
    for Declared { name, evidence, .. } in declared {
        let Some(unit) = evidence else { continue };
        if unit.state == UnitState::Running && unit.not_enabled {
            facts.not_enabled.insert((*name).into());
        }
        // A boot starts an enabled unit, whatever its override says.
        let terms = unit.own_override().map(|active| active.terms);
        if terms.is_some_and(|terms| terms.until() == Until::NextBoot || (terms.stops() && !unit.not_enabled)) {
            facts.overridden.insert((*name).into());
        }
    }
    for (_, pending) in loads_of_reboot(declared) {
        add_load(&mut facts, pending);
    }
    DecisionFacts { facts, ..Default::default() }
}

fn add_load(facts: &mut Facts, pending: &PendingFiles) {
    facts.loads.insert(pending.id.clone());
    if pending.files.iter().any(|file| file.syntax_error_line.is_some()) {
        facts.hazards.insert(Hazard::SyntaxError);
    }
}

fn is_configuration(role: FileRole) -> bool {
    match role {
        FileRole::Config | FileRole::Unit | FileRole::Environment => true,
        FileRole::Script | FileRole::Executable | FileRole::Library => false,
    }
}

/// Returns the facts to assume for a node that has no evidence, from the daemon's identity alone.
pub fn of_declaration(spec: &Spec, unit: Option<&String>, identity: &DaemonIdentitySpec) -> DecisionFacts {
    let host_op = HostOp::from(spec);
    let mut facts = of_request(spec);
    add_unit(&mut facts, unit, &[identity], Impact::of(host_op));
    // The declared name may be an alias, so it is not listed as a unit.
    facts.units.clear();
    let only_name = UnitEvidence { name: unit.cloned().unwrap_or_default(), ..Default::default() };
    if host_op.stopped_node_critical(&only_name).is_some() {
        facts.hazards.insert(Hazard::StopsLifeline);
    }
    if unit.is_none() {
        facts.hazards.insert(Hazard::NoUnit);
    }
    let is_rollback = host_op == HostOp::Change(GenerationTarget::LastProven);
    DecisionFacts { facts, circumstances: is_rollback.then_some(Circumstance::LastKnownGood).into_iter().collect() }
}

/// Returns the facts of provisioning a registry. `table` is the digest of the registry's table.
pub fn of_registry(spec: &Spec, table: &str) -> DecisionFacts {
    DecisionFacts {
        facts: Facts { settings: [format!("table {table}")].into(), ..of_request(spec) },
        ..Default::default()
    }
}

/// Returns the facts that follow from the proposal alone, on any node.
fn of_request(spec: &Spec) -> Facts {
    let mut facts = Facts {
        recovery: ActionTraits::of(spec.action).recovery,
        hazards: spec.change.iter().flat_map(change::flaws).map(|(hazard, _)| hazard).collect(),
        ..Default::default()
    };
    if spec.drain() == Drain::Evict {
        facts.disruption.insert(Disruption::DataInterruption);
    }
    facts
}

/// What an action does to one unit.
#[derive(Clone, Copy, PartialEq)]
enum Impact {
    Disturbed,
    /// The unit is down and is only brought back, so it has no users left to disrupt.
    Revived,
    /// The action is only recorded. The init system is not asked for anything.
    Recorded,
}

impl Impact {
    fn of(host_op: HostOp) -> Self {
        if host_op.asks_init() { Self::Disturbed } else { Self::Recorded }
    }
}

/// Adds what is at stake with one unit, by the table of known units and by the identities that declare it. The first of
/// `names` is the unit's own, and the others are its aliases.
fn add_unit<'a>(
    facts: &mut Facts,
    names: impl IntoIterator<Item = &'a String>,
    identities: &[&DaemonIdentitySpec],
    impact: Impact,
) {
    let mut names = names.into_iter().peekable();
    facts.units.extend(names.peek().map(|own| (*own).clone()));
    for (sensitivity, disruption) in names.flat_map(|name| known_units::traits(name)) {
        facts.sensitivity.extend(sensitivity);
        if impact == Impact::Disturbed {
            facts.disruption.extend(disruption);
        }
    }
    // A unit whose sensitivity is not declared counts as External.
    if identities.is_empty() || identities.iter().any(|identity| identity.sensitivity.is_empty()) {
        facts.sensitivity.insert(Sensitivity::External);
    }
    for identity in identities {
        facts.sensitivity.extend(&identity.sensitivity);
        if impact == Impact::Disturbed {
            facts.disruption.extend(&identity.disruption);
        }
        let recovery = identity.recovery.filter(|_| impact != Impact::Recorded);
        facts.recovery = facts.recovery.max(recovery.unwrap_or_default());
    }
}

/// Adds the facts of changing the unit's drop-in. Returns the circumstance of the change, if it has one.
fn add_change(
    facts: &mut Facts,
    spec: &Spec,
    unit: &UnitEvidence,
    identities: &[&DaemonIdentitySpec],
) -> Option<Circumstance> {
    facts.hazards.extend(unit.unchangeable.map(|why| match why {
        DropInUnsupported::NeedsSystemd => Hazard::NeedsSystemd,
        DropInUnsupported::ReadOnly => Hazard::ReadOnly,
    }));
    let generations = unit.generations.clone().unwrap_or_default();
    match change::requested_change(spec, &generations) {
        Ok(Some(step)) => {
            change::add_facts(facts, &step, &generations, identities);
            change::restores_last_known_good(&step, &generations).then_some(Circumstance::LastKnownGood)
        }
        Ok(None) => None,
        Err(hazard) => {
            facts.hazards.insert(hazard);
            None
        }
    }
}

impl DecisionFacts {
    /// Returns the worst of both: every fact that either has, and only the circumstances that both have.
    pub fn union(mut self, other: Self) -> Self {
        let Facts {
            units,
            daemons,
            settings,
            loads,
            not_enabled,
            overridden,
            sensitivity,
            disruption,
            recovery,
            hazards,
        } = other.facts;
        let facts = &mut self.facts;
        facts.sensitivity.extend(sensitivity);
        facts.disruption.extend(disruption);
        facts.hazards.extend(hazards);
        facts.recovery = facts.recovery.max(recovery);
        for (all, more, limit) in [
            (&mut facts.units, units, Facts::MAX_UNITS),
            (&mut facts.daemons, daemons, Facts::MAX_UNITS),
            (&mut facts.not_enabled, not_enabled, Facts::MAX_UNITS),
            (&mut facts.overridden, overridden, Facts::MAX_UNITS),
            (&mut facts.settings, settings, Facts::MAX_SETTINGS),
            (&mut facts.loads, loads, Facts::MAX_LOADS),
        ] {
            all.extend(more);
            if all.len() > limit {
                *all = std::mem::take(all).into_iter().take(limit).collect();
                facts.hazards.insert(Hazard::TooManyUnits);
            }
        }
        self.circumstances.retain(|circumstance| other.circumstances.contains(circumstance));
        self
    }

    /// Whether a decision on these facts holds for `other` too.
    pub fn covers(&self, other: &Self) -> bool {
        let Facts {
            units,
            daemons,
            settings,
            loads,
            not_enabled,
            overridden,
            sensitivity,
            disruption,
            recovery,
            hazards,
        } = &other.facts;
        let own = &self.facts;
        units.is_subset(&own.units)
            && daemons.is_subset(&own.daemons)
            && settings.is_subset(&own.settings)
            && loads.is_subset(&own.loads)
            && not_enabled.is_subset(&own.not_enabled)
            && overridden.is_subset(&own.overridden)
            && sensitivity.is_subset(&own.sensitivity)
            && disruption.is_subset(&own.disruption)
            && *recovery <= own.recovery
            && hazards.is_subset(&own.hazards)
            && self.circumstances.is_subset(&other.circumstances)
    }
}
