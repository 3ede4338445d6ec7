//! The managed drop-in: its path, its text, and the settings in it.

use std::collections::BTreeSet;

use nodevouch_api::{Directive, Generation, Hazard, InvalidSpec, Settings};

use super::catalog;
use crate::conformance::canonical;

/// The directory below which managed drop-ins are written.
pub const DIRECTORY: &str = "/etc/systemd/system";

/// Returns the path of a unit's managed drop-in. systemd reads drop-ins in the order of their names and the last
/// assignment wins, so the name starts with `zz`.
pub fn path(unit: &str) -> String {
    format!("{DIRECTORY}/{unit}.d/zz-nodevouch.conf")
}

/// Returns the text of the drop-in, which is empty for generation 0. The settings must have no [`flaws`].
pub fn render(number: u32, settings: &Settings) -> String {
    if number == 0 {
        return String::new();
    }
    let mut text = format!("# Generation {number}, written by nodevouch. The next change replaces this file whole.\n");
    for section in ["Unit", "Service"] {
        let in_section = settings.0.iter().filter(|(name, _)| catalog::section(name) == section);
        let lines: String = in_section.map(|(name, value)| catalog::lines(name, value)).collect();
        if !lines.is_empty() {
            text += &format!("[{section}]\n{lines}");
        }
    }
    text
}

/// Reads a drop-in back into a generation. `None` unless [`render`] gives exactly this text for settings that have no
/// [`flaws`].
///
/// What came before it is not known. So it is its own parent and counts as known good, and no Rollback goes past it.
pub fn parse(text: &str) -> Option<Generation> {
    let (number, _) = text.strip_prefix("# Generation ")?.split_once(',')?;
    let number = number.parse().ok()?;
    // A list is reset before it is assigned, and the later line wins.
    let assignments = text.lines().filter_map(|line| line.split_once('='));
    let mut settings = Settings::default();
    settings.0.extend(assignments.map(|(name, value)| (name.into(), value.into())));
    let is_ours = flaws(&settings).next().is_none() && render(number, &settings) == text;
    is_ours.then_some(Generation { number, parent: number, proven: true, settings })
}

/// Returns a hazard and a message for each setting that the catalog does not allow.
pub fn flaws(settings: &Settings) -> impl Iterator<Item = (Hazard, String)> {
    settings.0.iter().filter_map(|(name, value)| catalog::flaw(name, value))
}

/// Fails at the first of the [`flaws`]. This is for a manifest that has not been applied yet. In a cluster, the
/// decision on the proposal would reject it.
pub fn validate(settings: &Settings) -> Result<(), InvalidSpec> {
    match flaws(settings).next() {
        Some((_, problem)) => Err(InvalidSpec { field: "spec.change".into(), problem }),
        None => Ok(()),
    }
}

/// Returns the settings that fix these conformance findings.
pub fn settings_for_findings(findings: &[Directive], deviations: &[Directive]) -> Settings {
    let mut directives = findings.to_vec();
    // An ambient capability that is left outside the new bounding set would be the next finding.
    if findings.contains(&Directive::CapabilityBoundingSet) && !deviations.contains(&Directive::AmbientCapabilities) {
        directives.push(Directive::AmbientCapabilities);
    }
    Settings(directives.into_iter().map(|directive| (directive.to_string(), canonical(directive).into())).collect())
}

/// Returns each directive that differs, with its value in `after`. The value is `None` if the directive is removed.
pub fn difference<'a>(before: &'a Settings, after: &'a Settings) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
    let names: BTreeSet<_> = before.0.keys().chain(after.0.keys()).collect();
    let differing = names.into_iter().filter(|name| before.0.get(*name) != after.0.get(*name));
    differing.map(|name| (name.as_str(), after.0.get(name).map(String::as_str)))
}
