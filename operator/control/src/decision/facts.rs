//! What an action would disturb on one node, from the node's evidence and the declarations that select it.

use std::collections::BTreeSet;

use nodevouch_api::{
    Circumstance, DaemonIdentitySpec, Disruption, Drain, DropInUnsupported, Facts, Hazard, Sensitivity,
    TransitionProposalSpec as Spec, UnitEvidence, UnitState,
};
use nodevouch_model::{
    action::{ActionTraits, HostOp},
    change, known_units,
};

/// All that a decision takes from some nodes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DecisionFacts {
    pub facts: Facts,
    pub circumstances: BTreeSet<Circumstance>,
}

/// `declared` gives the identities on this node that name a unit.
pub fn of_node<'a>(
    spec: &Spec,
    unit: &UnitEvidence,
    declared: impl Fn(&str) -> Vec<&'a DaemonIdentitySpec>,
) -> DecisionFacts {
    let host_op = HostOp::from(spec);
    let (mut facts, others, own) = (of_request(spec), host_op.affected(unit), declared(&unit.name));
    let revives = unit.state.is_down() && host_op.revives();
    add(&mut facts, unit.names(), &own, if revives { Touch::Revived } else { Touch::of(host_op) });
    others.iter().for_each(|other| add(&mut facts, [other], &declared(other), Touch::Disturbed));
    facts.hazards.extend(host_op.stopped_node_critical(unit).map(|_| Hazard::StopsLifeline));
    facts.hazards.extend((unit.truncated && host_op.asks_init()).then_some(Hazard::TooManyUnits));
    if host_op.writes_drop_in() {
        let generations = unit.generations.clone().unwrap_or_default();
        match change::step(spec, &generations) {
            Ok(step) => step.iter().for_each(|step| change::weigh(&mut facts, step, &generations, &own)),
            Err(hazard) => drop(facts.hazards.insert(hazard)),
        }
        facts.hazards.extend(unit.unchangeable.map(|why| match why {
            DropInUnsupported::NeedsSystemd => Hazard::NeedsSystemd,
            DropInUnsupported::ReadOnly => Hazard::ReadOnly,
        }));
    }
    // They speak for the unit itself, and not for those that run.
    let circumstances = [
        (Circumstance::UnitFailed, unit.state == UnitState::Failed),
        (Circumstance::UnattributedStop, unit.ending.is_some()),
    ];
    let held = circumstances.into_iter().filter(|(_, holds)| *holds && revives && others.is_empty());
    DecisionFacts { facts, circumstances: held.map(|(circumstance, _)| circumstance).collect() }
}

/// What holds on a node that has shown nothing yet.
pub fn of_declaration(spec: &Spec, unit: Option<&String>, declared: &DaemonIdentitySpec) -> DecisionFacts {
    let (mut facts, host_op) = (of_request(spec), HostOp::from(spec));
    add(&mut facts, unit, &[declared], Touch::of(host_op));
    // The name may be an alias.
    facts.units.clear();
    let bare = UnitEvidence { name: unit.cloned().unwrap_or_default(), ..Default::default() };
    facts.hazards.extend(host_op.stopped_node_critical(&bare).map(|_| Hazard::StopsLifeline));
    facts.hazards.extend(unit.is_none().then_some(Hazard::NoUnit));
    DecisionFacts { facts, circumstances: BTreeSet::new() }
}

/// `table` is the digest of the registry's.
pub fn of_registry(spec: &Spec, table: &str) -> DecisionFacts {
    DecisionFacts {
        facts: Facts { settings: [format!("table {table}")].into(), ..of_request(spec) },
        ..Default::default()
    }
}

fn of_request(spec: &Spec) -> Facts {
    let recovery = ActionTraits::of(spec.action).recovery;
    Facts {
        recovery,
        disruption: (spec.rollout.drain() == Drain::Evict)
            .then_some(Disruption::DataInterruption)
            .into_iter()
            .collect(),
        hazards: spec.change.iter().flat_map(change::flaws).map(|(hazard, _)| hazard).collect(),
        ..Default::default()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Touch {
    Disturbed,
    /// It is dead, and has no users left to disrupt.
    Revived,
    /// Init is not asked for anything.
    Noted,
}

impl Touch {
    fn of(host_op: HostOp) -> Self {
        if host_op.asks_init() { Self::Disturbed } else { Self::Noted }
    }
}

/// The first of `names` is the unit's own.
fn add<'a>(
    facts: &mut Facts,
    names: impl IntoIterator<Item = &'a String>,
    declared: &[&DaemonIdentitySpec],
    touch: Touch,
) {
    let (mut names, disturbed) = (names.into_iter().peekable(), touch == Touch::Disturbed);
    facts.units.extend(names.peek().map(|own| (*own).clone()));
    for (sensitivity, disruption) in names.flat_map(|name| known_units::traits(name)) {
        facts.sensitivity.extend(sensitivity);
        facts.disruption.extend(disruption.filter(|_| disturbed));
    }
    if declared.is_empty() || declared.iter().any(|spec| spec.sensitivity.is_empty()) {
        facts.sensitivity.insert(Sensitivity::External);
    }
    for spec in declared {
        facts.sensitivity.extend(&spec.sensitivity);
        facts.disruption.extend(spec.disruption.iter().filter(|_| disturbed));
        facts.recovery = facts.recovery.max(spec.recovery.filter(|_| touch != Touch::Noted).unwrap_or_default());
    }
}

impl DecisionFacts {
    /// The worst of both.
    pub fn union(mut self, other: Self) -> Self {
        let Facts { units, settings, sensitivity, disruption, recovery, hazards } = other.facts;
        let facts = &mut self.facts;
        facts.sensitivity.extend(sensitivity);
        facts.disruption.extend(disruption);
        facts.hazards.extend(hazards);
        facts.recovery = facts.recovery.max(recovery);
        for (all, more, most) in
            [(&mut facts.units, units, Facts::MAX_UNITS), (&mut facts.settings, settings, Facts::MAX_SETTINGS)]
        {
            all.extend(more);
            if all.len() > most {
                *all = std::mem::take(all).into_iter().take(most).collect();
                facts.hazards.insert(Hazard::TooManyUnits);
            }
        }
        self.circumstances.retain(|circumstance| other.circumstances.contains(circumstance));
        self
    }

    /// Whether a decision on this one holds for `other` too.
    pub fn covers(&self, other: &Self) -> bool {
        self.clone().union(other.clone()) == *self
    }
}
