//! The order in which several daemons of one node are acted on.

use nodevouch_api::UnitEvidence;

/// Returns the index of the unit to act on next, which is the first that has to wait for no other.
///
/// A unit waits for one whose restart or reload would take it along, because it then needs none of its own. It also
/// waits for one that it is ordered after. In a cycle, the second rule gives way first.
pub(super) fn next(units: &[&UnitEvidence]) -> usize {
    let lists = |list: &[String], unit: &UnitEvidence| unit.names().any(|name| list.contains(name));
    let takes_along = |first: &UnitEvidence, second| lists(&first.dependents, second) || lists(&first.reloads, second);
    let goes_with_another = |unit| units.iter().any(|other| takes_along(other, unit) && !takes_along(unit, other));
    let is_after_another =
        |unit: &UnitEvidence| units.iter().any(|other| lists(&unit.after, other) && !takes_along(unit, other));
    let ranked = units.iter().enumerate().min_by_key(|(_, unit)| (goes_with_another(unit), is_after_another(unit)));
    ranked.map_or(0, |(index, _)| index)
}
