//! Whether a unit's files conform to a level. The reporter and the lint share it.

mod registered;
mod sandbox;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::BTreeMap;

use nodevouch_api::{Conformance, ConformanceEvidence, Deviation, Directive, IdentityCheckSpec, Reason, printable};
pub use sandbox::{Sandbox, canonical, is_capability};
use strum::VariantArray;

use crate::{
    diagnostic::{Diagnostic, Place, Rule},
    unit_file::{UnitText, words},
};

pub struct Judgement {
    /// Those with a [`Reason`] decide a node's verdict. The others are for the lint.
    pub diagnostics: Vec<Diagnostic>,
    pub evidence: ConformanceEvidence,
    /// The directives that the level asks for and that have no deviation.
    pub required: Vec<Directive>,
}

/// `id` is the unit's name, and `unsupported` the directives that its systemd is too old for.
pub fn judge(proof: &IdentityCheckSpec, id: &str, unit: &UnitText, unsupported: &[Directive]) -> Judgement {
    let (level, sandbox, mut diagnostics) = (proof.conformance.unwrap_or(Conformance::None), Sandbox(unit), Vec::new());
    let session = proof.registration.as_ref().is_some_and(|registration| registration.session);
    if let Some(registration) = proof.registration.as_ref().filter(|_| level != Conformance::None) {
        diagnostics = registered::check(registration, &proof.name, id, unit);
    }
    let asked = |directive: &Directive| !session && directive.level() <= level;
    let unmet = |directive: Directive| match directive.level() {
        Conformance::Registered if proof.registration.is_some() => Reason::UnitNotRegistered,
        _ => Reason::UnitNotHardened,
    };
    let mut deviations = commented(unit, &mut diagnostics);
    deviations.extend(
        proof.deviations.iter().map(|deviation| (deviation.directive, (deviation.clone(), "spec.deviations".into()))),
    );
    let (mut evidence, mut required) = (ConformanceEvidence::default(), Vec::new());
    for directive in Directive::VARIANTS.iter().copied().filter(asked) {
        let conforms = sandbox.conforms(directive) && !unsupported.contains(&directive);
        if let Some((deviation, place)) = deviations.remove(&directive) {
            let message = format!("{id} conforms to {directive}=, and has a deviation from it");
            diagnostics.extend(
                conforms
                    .then(|| Diagnostic::new(Rule::DeviationUnused, place, message, "remove the deviation").warning()),
            );
            evidence.deviations.push(deviation);
            continue;
        }
        required.push(directive);
        if !conforms {
            let (message, fix) = match unsupported.contains(&directive) {
                true => (format!("this systemd does not know {directive}="), "upgrade it".into()),
                false => (format!("{id} {}", sandbox.shows(directive)), sandbox::fix(directive)),
            };
            diagnostics.push(Diagnostic::new(
                unmet(directive),
                unit.place(directive.into()),
                message,
                format!("{fix}, or declare a deviation"),
            ));
            evidence.findings.push(directive);
        }
    }
    if !session && level != Conformance::None {
        // An adopted daemon may be root, so only the escape from the sandbox counts against it.
        let escapes = |line: &str| {
            let words = words(line);
            let mut prefixes = words.split(|word| word == ";").filter_map(<[_]>::first).map(|path| prefixes(path));
            prefixes.any(|prefix| prefix.contains('+') || (proof.registration.is_some() && prefix.contains('!')))
        };
        diagnostics.extend(unit.list("ExecStart").into_iter().filter(|start| escapes(&start.value)).map(|start| {
            let message = format!("the ExecStart= of {id} has a prefix that runs it with root's privileges");
            Diagnostic::new(unmet(Directive::ProtectSystem), start.place.clone(), message, "remove the + or the !")
        }));
        diagnostics.extend(sandbox.ignored().chain(order(unit).filter(|_| level == Conformance::Hardened)));
    }
    Judgement { diagnostics, evidence, required }
}

/// What stands before the path of a command.
fn prefixes(command: &str) -> &str {
    &command[..command.len() - command.trim_start_matches(['"', '\'', '@', '-', ':', '+', '!', '|']).len()]
}

/// Comments such as `# deviation: Directive= — reason`, perhaps after the number of a section.
fn commented(unit: &UnitText, diagnostics: &mut Vec<Diagnostic>) -> BTreeMap<Directive, (Deviation, Place)> {
    let mut deviations = BTreeMap::new();
    for (comment, place) in &unit.comments {
        let is_lead = |lead: &str| lead.chars().all(|c| c.is_ascii_digit() || "§. ".contains(c));
        let Some((_, rest)) = comment.split_once("deviation:").filter(|(lead, _)| is_lead(lead)) else { continue };
        let (setting, reason) =
            ["—", "–", " -- ", " - "].iter().find_map(|dash| rest.split_once(dash)).unwrap_or((rest, ""));
        let name = setting.split('=').next().unwrap_or_default().trim();
        let problem = match (name.parse(), printable(reason.trim(), 256).try_into()) {
            (Ok(directive), Ok(reason)) => {
                deviations.insert(directive, (Deviation { directive, reason }, place.clone()));
                continue;
            }
            (Ok(_), Err(_)) => format!("the deviation from {name}= has no reason"),
            (Err(_), _) => format!("{name:?} is no directive that a unit may deviate from"),
        };
        diagnostics.push(Diagnostic::new(
            Rule::DeviationInvalid,
            place.clone(),
            problem,
            "write `# deviation: Directive= — reason`",
        ));
    }
    deviations
}

/// The first directive of the Hardened list that stands after a later one in the same file.
fn order(unit: &UnitText) -> Option<Diagnostic> {
    let listed = unit
        .section("Service")
        .filter_map(|assignment| Some((assignment.key.parse::<Directive>().ok()?, &assignment.place)));
    let listed: Vec<_> = listed.filter(|(directive, _)| directive.level() == Conformance::Hardened).collect();
    listed.windows(2).find_map(|pair| match pair {
        [(above, Place::Line(one, _)), (directive, place @ Place::Line(other, _))]
            if one == other && directive < above =>
        {
            let message = format!("{directive}= comes after {above}=");
            Some(Diagnostic::new(Rule::DirectiveOrder, (*place).clone(), message, "keep the canonical order").warning())
        }
        _ => None,
    })
}
