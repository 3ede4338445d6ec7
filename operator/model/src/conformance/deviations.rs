//! A unit's deviations, which come from comments in its files and from its DaemonIdentity.

use std::collections::BTreeMap;

use nodevouch_api::{Conformance, Deviation, Directive, IdentityCheckSpec, printable};

use crate::{
    diagnostic::{Diagnostic, Place, Rule},
    unit_file::UnitText,
};

/// Each deviation by its directive, with the place where it is declared.
pub(super) type Deviations = BTreeMap<Directive, (Deviation, Place)>;

/// Returns the unit's deviations, and adds a diagnostic for each malformed comment. A deviation in the spec replaces a
/// comment about the same directive.
pub(super) fn collect(spec: &IdentityCheckSpec, unit: &UnitText, diagnostics: &mut Vec<Diagnostic>) -> Deviations {
    let mut deviations = Deviations::new();
    for (comment, place) in &unit.comments {
        let Some(text) = after_marker(comment) else { continue };
        match parse(text) {
            // Otherwise whoever edits the unit could take away what the declaration promises, with no review.
            Ok(Deviation { directive, .. }) if directive.level() == Conformance::Registered => {
                let problem = format!(
                    "a comment cannot exempt a unit from {directive}=, which is one of the four basic protections"
                );
                diagnostics.push(Diagnostic::new(
                    Rule::DeviationInvalid,
                    place.clone(),
                    problem,
                    "declare it in spec.deviations",
                ));
            }
            Ok(deviation) => {
                deviations.insert(deviation.directive, (deviation, place.clone()));
            }
            Err(problem) => {
                let fix = "write `# deviation: Directive= — reason`";
                diagnostics.push(Diagnostic::new(Rule::DeviationInvalid, place.clone(), problem, fix));
            }
        }
    }
    for deviation in &spec.deviations {
        deviations.insert(deviation.directive, (deviation.clone(), "spec.deviations".into()));
    }
    deviations
}

/// Returns what follows `deviation:` in a comment. Only a section number, such as `§5.2`, may come before that word.
fn after_marker(comment: &str) -> Option<&str> {
    let (before, after) = comment.split_once("deviation:")?;
    before.chars().all(|c| c.is_ascii_digit() || "§. ".contains(c)).then_some(after)
}

/// Parses `Directive= — reason`.
fn parse(text: &str) -> Result<Deviation, String> {
    let (setting, reason) =
        ["—", "–", " -- ", " - "].iter().find_map(|dash| text.split_once(dash)).unwrap_or((text, ""));
    let name = setting.split('=').next().unwrap_or_default().trim();
    match (name.parse(), printable(reason.trim(), 256).try_into()) {
        (Ok(directive), Ok(reason)) => Ok(Deviation { directive, reason }),
        (Ok(_), Err(_)) => Err(format!("the deviation from {name}= has no reason")),
        (Err(_), _) => Err(format!("{name:?} is no directive that a unit may deviate from")),
    }
}
