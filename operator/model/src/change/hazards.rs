//! What a change of generation means for the decision on a proposal.

use nodevouch_api::{
    Conformance, DaemonIdentitySpec, Facts, GenerationChange, Generations, Hazard, Settings, printable,
};

use super::{
    catalog,
    drop_in::difference,
    generations::{find, known_good, settings},
};

/// Adds to `facts` the settings that `change` would really alter on one node, and their hazards. `identities` are the
/// DaemonIdentities that declare the unit.
pub fn add_facts(
    facts: &mut Facts,
    change: &GenerationChange,
    generations: &Generations,
    identities: &[&DaemonIdentitySpec],
) {
    let edited = generations.edited;
    let last_proven = settings(generations, known_good(generations, change.from));
    let mut before = settings(generations, change.from);
    if edited {
        // After a manual edit, the values on disk are not known. Append a `?`, which no valid value has, so that every
        // directive differs from what the change sets.
        for value in before.0.values_mut() {
            value.push('?');
        }
    }
    // The change also removes whatever a manual edit has added, and that may be anything.
    let is_sensitive_from =
        |start| edited || difference(start, &change.settings).any(|(name, _)| !catalog::is_routine(name));
    let must_conform = identities.iter().any(|spec| spec.conformance() != Conformance::None);
    let weakens_a_directive =
        difference(&before, &change.settings).any(|(name, value)| weakens(name, value, identities));
    let hazards = [
        (Hazard::BelowConformance, weakens_a_directive || (edited && must_conform)),
        (Hazard::ChangesNotRoutine, is_sensitive_from(&last_proven) || is_sensitive_from(&before)),
        (Hazard::SensitiveSetting, is_sensitive_from(&before)),
        (Hazard::GenerationUnproven, has_never_passed(generations, &change.settings)),
    ];
    facts.hazards.extend(hazards.into_iter().filter(|(_, holds)| *holds).map(|(hazard, _)| hazard));
    for (name, value) in difference(&before, &change.settings) {
        let line = match value {
            Some(value) => format!("{name}={value}"),
            None => format!("no more {name}"),
        };
        facts.settings.insert(printable(&line, Facts::MAX_SETTING));
    }
}

/// Whether these settings have been tried on the node, and have never passed a soak there. Generations are compared by
/// their settings, so that it makes no difference which action asks for them.
fn has_never_passed(generations: &Generations, wanted: &Settings) -> bool {
    let tried = || generations.kept.iter().filter(|kept| kept.settings == *wanted);
    !wanted.0.is_empty() && tried().next().is_some() && !tried().any(|kept| kept.proven)
}

/// Whether `change` does exactly what a Rollback would: it returns to the settings of the last known good generation,
/// and removes no manual edit.
pub fn restores_last_known_good(change: &GenerationChange, generations: &Generations) -> bool {
    let parent = find(generations, change.from).unwrap_or_default().parent;
    !generations.edited && change.settings == settings(generations, known_good(generations, parent))
}

/// Whether the new `value` of a directive may take the unit below the conformance level of one of its identities.
///
/// Removing a setting (`None`) counts as weakening it, because what the unit's own files say is not known here.
fn weakens(name: &str, value: Option<&str>, identities: &[&DaemonIdentitySpec]) -> bool {
    if value.is_some_and(|value| catalog::is_strong(name, value)) {
        return false;
    }
    identities.iter().any(|spec| {
        let is_required = catalog::level(name).is_some_and(|level| level <= spec.conformance());
        is_required && spec.deviations.iter().all(|deviation| deviation.directive.to_string() != name)
    })
}
