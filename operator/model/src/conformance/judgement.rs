//! Runs every conformance rule on one unit, and collects what they find.

use nodevouch_api::{Conformance, ConformanceEvidence, Directive, IdentityCheckSpec, Reason};
use strum::VariantArray;

use super::{
    deviations::{self, Deviations},
    openings::{self, Opening},
    registered,
    sandbox::{self, Sandbox},
};
use crate::{
    diagnostic::{Diagnostic, Place, Rule},
    unit_file::{UnitText, command_prefixes, words},
};

/// The result of checking one unit's files.
#[derive(Default)]
pub struct Judgement {
    /// Everything that is wrong. A diagnostic with a [`Reason`] decides a node's verdict. The others are for the lint.
    pub diagnostics: Vec<Diagnostic>,
    /// The deviations and findings, for the NodeReport.
    pub evidence: ConformanceEvidence,
    /// The directives that the level requires and that have no deviation.
    pub required: Vec<Directive>,
}

/// Checks a unit's files against the conformance level of `spec`. `id` is the unit's name, and `unsupported` lists the
/// directives that the node's systemd is too old for.
pub fn judge(spec: &IdentityCheckSpec, id: &str, unit: &UnitText, unsupported: &[Directive]) -> Judgement {
    let level = spec.conformance.unwrap_or(Conformance::None);
    let mut judgement = Judgement::default();
    if let Some(registration) = &spec.registration
        && level != Conformance::None
    {
        judgement.diagnostics = registered::check(registration, &spec.name, id, unit);
    }
    let deviations = deviations::collect(spec, unit, &mut judgement.diagnostics);
    let is_session = spec.registration.as_ref().is_some_and(|registration| registration.session);
    if is_session || level == Conformance::None {
        return judgement;
    }
    let subject = Subject { spec, level, id, unit, unsupported };
    subject.check_directives(deviations, &mut judgement);
    subject.check_openings(&mut judgement);
    subject.check_commands(&mut judgement.diagnostics);
    judgement.diagnostics.extend(Sandbox(unit).ignored_values());
    // The unit of an adopted daemon is usually its vendor's.
    if level == Conformance::Hardened && spec.registration.is_some() {
        judgement.diagnostics.extend(first_out_of_order(unit));
    }
    judgement
}

/// A system unit, and what it must conform to.
struct Subject<'a> {
    spec: &'a IdentityCheckSpec,
    level: Conformance,
    id: &'a str,
    unit: &'a UnitText,
    unsupported: &'a [Directive],
}

impl Subject<'_> {
    /// Checks each directive that the level requires.
    fn check_directives(&self, mut deviations: Deviations, judgement: &mut Judgement) {
        for directive in Directive::VARIANTS.iter().copied().filter(|directive| directive.level() <= self.level) {
            let conforms = Sandbox(self.unit).conforms(directive) && !self.unsupported.contains(&directive);
            if let Some((deviation, place)) = deviations.remove(&directive) {
                if conforms && self.openings().all(|(_, undone)| undone != directive) {
                    let message = format!("{} conforms to {directive}=, and has a deviation from it", self.id);
                    let unused = Diagnostic::new(Rule::DeviationUnused, place, message, "remove the deviation");
                    judgement.diagnostics.push(unused.warning());
                }
                judgement.evidence.deviations.push(deviation);
                continue;
            }
            judgement.required.push(directive);
            if !conforms {
                judgement.diagnostics.push(self.finding(directive));
                judgement.evidence.findings.push(directive);
            }
        }
    }

    /// The diagnostic for a required directive that does not conform.
    fn finding(&self, directive: Directive) -> Diagnostic {
        let (message, fix) = if self.unsupported.contains(&directive) {
            (format!("this systemd does not know {directive}="), "upgrade it".into())
        } else {
            (format!("{} {}", self.id, Sandbox(self.unit).describe(directive)), sandbox::fix(directive))
        };
        let place = self.unit.place(directive.into());
        Diagnostic::new(self.reason_for(directive), place, message, format!("{fix}, or declare a deviation"))
    }

    /// The reason that a node reports if `directive` does not conform.
    fn reason_for(&self, directive: Directive) -> Reason {
        if directive.level() == Conformance::Registered && self.spec.registration.is_some() {
            Reason::UnitNotRegistered
        } else {
            Reason::UnitNotHardened
        }
    }

    /// Returns each path that undoes a protection, with that protection.
    fn openings(&self) -> impl Iterator<Item = (Opening<'_>, Directive)> {
        let prefix = self.spec.registration.as_ref().map(|registration| &*registration.prefix);
        let all = openings::all(self.unit, self.id).into_iter();
        all.filter_map(move |opening| opening.undoes(self.id, prefix).map(|directive| (opening, directive)))
    }

    /// Objects to each path that undoes a required protection, unless another rule has already objected to that line.
    fn check_openings(&self, judgement: &mut Judgement) {
        for (opening, directive) in self.openings().filter(|(_, directive)| judgement.required.contains(directive)) {
            if !judgement.evidence.findings.contains(&directive) {
                judgement.evidence.findings.push(directive);
            }
            if judgement
                .diagnostics
                .iter()
                .all(|diagnostic| diagnostic.place != *opening.place || diagnostic.is_warning())
            {
                let message =
                    format!("{} has {}={}, which undoes its {directive}=", self.id, opening.key, opening.word);
                let fix = format!("name only what the daemon needs, or declare a deviation from {directive}");
                judgement.diagnostics.push(Diagnostic::new(
                    self.reason_for(directive),
                    opening.place.clone(),
                    message,
                    fix,
                ));
            }
        }
    }

    /// Objects to each `ExecStart=` that runs a command with root's privileges.
    fn check_commands(&self, diagnostics: &mut Vec<Diagnostic>) {
        for start in self.unit.list("ExecStart").into_iter().filter(|start| self.is_privileged(&start.value)) {
            let message = format!("the ExecStart= of {} has a prefix that runs it with root's privileges", self.id);
            let reason = self.reason_for(Directive::ProtectSystem);
            diagnostics.push(Diagnostic::new(reason, start.place.clone(), message, "remove the + or the !"));
        }
    }

    /// Whether a command in an `ExecStart=` line has the prefix `+`, which escapes the sandbox, or `!`, which only
    /// stays root. A daemon with no registry may be root, so `!` does not count against it.
    fn is_privileged(&self, line: &str) -> bool {
        let words = words(line);
        let commands = words.split(|word| word == ";");
        let mut prefixes = commands.filter_map(<[_]>::first).map(|path| command_prefixes(path));
        prefixes.any(|prefix| prefix.contains('+') || (self.spec.registration.is_some() && prefix.contains('!')))
    }
}

/// Returns a warning for the first Hardened directive that follows, in the same file, one that it should precede.
fn first_out_of_order(unit: &UnitText) -> Option<Diagnostic> {
    let listed = unit
        .section("Service")
        .filter_map(|assignment| Some((assignment.key.parse::<Directive>().ok()?, &assignment.place)));
    let listed: Vec<_> = listed.filter(|(directive, _)| directive.level() == Conformance::Hardened).collect();
    listed.windows(2).find_map(|pair| match pair {
        [(above, Place::Line(file_above, _)), (directive, place @ Place::Line(file, _))]
            if file_above == file && directive < above =>
        {
            let message = format!("{directive}= comes after {above}=");
            Some(Diagnostic::new(Rule::DirectiveOrder, (*place).clone(), message, "keep the canonical order").warning())
        }
        _ => None,
    })
}
