//! A unit's one managed drop-in. Each change makes a numbered generation of it, and generation 0 is to have none.

pub mod catalog;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use nodevouch_api::{
    Conformance, DaemonIdentitySpec, Directive, Facts, Generation, GenerationChange, Generations, Hazard, InvalidSpec,
    MAX_GENERATIONS, Settings, TransitionProposalSpec, printable,
};

use crate::{
    action::{GenerationTarget, HostOp},
    conformance::canonical,
};

pub const DIRECTORY: &str = "/etc/systemd/system";

/// Drop-ins are read in the order of their names, and the last word counts.
pub fn path(unit: &str) -> String {
    format!("{DIRECTORY}/{unit}.d/zz-nodevouch.conf")
}

/// Empty for generation 0. The settings must have no [`flaws`].
pub fn render(number: u32, settings: &Settings) -> String {
    if number == 0 {
        return String::new();
    }
    let mut text = format!("# Generation {number}, written by nodevouch. The next change replaces this file whole.\n");
    for section in ["Unit", "Service"] {
        let own = settings.0.iter().filter(|(name, _)| catalog::section(name) == section);
        let lines: String = own.map(|(name, value)| catalog::lines(name, value)).collect();
        text.extend((!lines.is_empty()).then(|| format!("[{section}]\n{lines}")));
    }
    text
}

pub fn flaws(settings: &Settings) -> impl Iterator<Item = (Hazard, String)> {
    settings.0.iter().filter_map(|(name, value)| catalog::flaw(name, value))
}

/// For a manifest that has not been applied yet. The decision would reject it.
pub fn validate(settings: &Settings) -> Result<(), InvalidSpec> {
    flaws(settings).next().map_or(Ok(()), |(_, problem)| Err(InvalidSpec { field: "spec.change".into(), problem }))
}

/// The settings that close these findings.
pub fn closing(findings: &[Directive], deviations: &[Directive]) -> Settings {
    // An ambient capability that is left outside the bounding set would be the next finding.
    let bounded =
        findings.contains(&Directive::CapabilityBoundingSet) && !deviations.contains(&Directive::AmbientCapabilities);
    let all = findings.iter().copied().chain(bounded.then_some(Directive::AmbientCapabilities));
    Settings(all.map(|directive| (directive.to_string(), canonical(directive).into())).collect())
}

pub fn find(all: &Generations, number: u32) -> Option<Generation> {
    let original = (number == 0).then(|| Generation { proven: true, ..Default::default() });
    original.or_else(|| all.kept.iter().find(|kept| kept.number == number).cloned())
}

pub fn settings(all: &Generations, number: u32) -> Settings {
    find(all, number).unwrap_or_default().settings
}

pub fn next_number(all: &Generations) -> u32 {
    all.kept.last().map_or(0, |last| last.number).saturating_add(1)
}

/// `number` if it has passed a soak, or else the nearest of its ancestors that has.
fn known_good(all: &Generations, number: u32) -> u32 {
    let ancestors = std::iter::successors(find(all, number), |child| find(all, child.parent));
    ancestors.take(MAX_GENERATIONS + 1).find(|found| found.proven).map_or(0, |found| found.number)
}

/// The step that a proposal asks of one node. Nothing, if the node is there already.
pub fn step(spec: &TransitionProposalSpec, all: &Generations) -> Result<Option<GenerationChange>, Hazard> {
    let (from, current) = (all.current, find(all, all.current).unwrap_or_default());
    let HostOp::Change(target) = HostOp::from(spec) else { return Ok(None) };
    let to = match target {
        GenerationTarget::LastProven => known_good(all, current.parent),
        GenerationTarget::Numbered => spec.generation.unwrap_or_default(),
        GenerationTarget::New => {
            let mut settings = current.settings.clone();
            settings.0.extend(spec.change.iter().flat_map(|change| change.0.clone()));
            let needless = settings == current.settings && current.proven && !all.edited;
            return Ok((!needless).then(|| GenerationChange { from, to: next_number(all), settings }));
        }
    };
    let settings = find(all, to).ok_or(Hazard::GenerationUnknown)?.settings;
    Ok((to != from || all.edited).then_some(GenerationChange { from, to, settings }))
}

/// Each directive that differs, with its value afterwards.
pub fn difference<'a>(before: &'a Settings, after: &'a Settings) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
    let names: BTreeSet<_> = before.0.keys().chain(after.0.keys()).collect();
    let differing = names.into_iter().filter(|name| before.0.get(*name) != after.0.get(*name));
    differing.map(|name| (name.as_str(), after.0.get(name).map(String::as_str)))
}

/// Adds what the real difference means for a unit with these identities.
pub fn weigh(facts: &mut Facts, change: &GenerationChange, all: &Generations, declared: &[&DaemonIdentitySpec]) {
    let (mut before, good) = (settings(all, change.from), settings(all, known_good(all, change.from)));
    if all.edited {
        // No value on disk can be counted on, and whatever someone has added there is taken away.
        before.0.values_mut().for_each(|value| value.push('?'));
    }
    let sensitive =
        |before| all.edited || difference(before, &change.settings).any(|(name, _)| !catalog::is_routine(name));
    // What the unit's own files say is not known here, so taking a setting away counts as weakening.
    let weakens = |(name, value): (&str, Option<&str>)| {
        let binds = |spec: &&DaemonIdentitySpec| {
            catalog::level(name).is_some_and(|level| level <= spec.conformance())
                && spec.deviations.iter().all(|deviation| deviation.directive.to_string() != name)
        };
        !value.is_some_and(|value| catalog::is_strong(name, value)) && declared.iter().any(binds)
    };
    let conforms = declared.iter().any(|spec| spec.conformance() != Conformance::None);
    let hazards = [
        (Hazard::BelowConformance, difference(&before, &change.settings).any(weakens) || (all.edited && conforms)),
        (Hazard::ChangesNotRoutine, sensitive(&good) || sensitive(&before)),
        (Hazard::SensitiveSetting, sensitive(&before)),
        (Hazard::GenerationUnproven, !find(all, change.to).is_some_and(|target| target.proven)),
    ];
    facts.hazards.extend(hazards.into_iter().filter(|(_, holds)| *holds).map(|(hazard, _)| hazard));
    facts.settings.extend(difference(&before, &change.settings).map(|(name, value)| {
        let line = value.map_or_else(|| format!("no more {name}"), |value| format!("{name}={value}"));
        printable(&line, Facts::MAX_SETTING)
    }));
}

/// Puts `change` in force. Past the limit, the oldest generation goes that neither an undo nor a rollback would need.
pub fn enter(all: &mut Generations, change: &GenerationChange) {
    if find(all, change.to).is_none() {
        let GenerationChange { from: parent, to: number, settings } = change.clone();
        all.kept.push(Generation { number, parent, proven: false, settings });
    }
    all.current = change.to;
    let before = find(all, change.from).unwrap_or_default().parent;
    let needed = [change.from, change.to, known_good(all, change.from), known_good(all, before)];
    let oldest = all.kept.iter().position(|kept| !needed.contains(&kept.number));
    if let Some(gone) = oldest.filter(|_| all.kept.len() > MAX_GENERATIONS).map(|index| all.kept.remove(index)) {
        all.kept.iter_mut().filter(|kept| kept.parent == gone.number).for_each(|child| child.parent = gone.parent);
    }
}
