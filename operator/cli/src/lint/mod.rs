//! `nodevouch lint`: checks declarations, their edits and unit files, with no cluster and no host.

mod loosenings;
mod mistakes;
mod units;

use std::{path::PathBuf, process::ExitCode};

use nodevouch_api::{ALLOW_DELETE_ANNOTATION, Kind, Reason, Spec};
use nodevouch_evidence::NODE;
use nodevouch_model::{
    diagnostic::Diagnostic,
    plan::Plan,
    registry,
    registry::{Edit, Purges, sysusers},
};

use crate::{
    findings::Findings,
    manifests::{self, Error, Manifests},
    output::Output,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: manifests::Args,
    /// The manifests before this change, to find each loosening, and to check each edit of a registry. May be repeated
    #[arg(long, value_name = "FILE|DIR|-")]
    base: Vec<PathBuf>,
    /// A directory of unit files and their drop-ins. May be repeated, and an earlier one overrides a later
    #[arg(long, value_name = "DIR")]
    units: Vec<PathBuf>,
    /// A sysusers.d fragment that must have the registry's entries
    #[arg(long, value_name = "FILE")]
    sysusers: Vec<PathBuf>,
    /// Exit 1 for a warning too
    #[arg(long)]
    strict: bool,
    /// How to print the findings
    #[arg(long, short, default_value = "text")]
    output: Output,
}

pub fn run(args: &Args) -> ExitCode {
    match lint(args) {
        Ok(findings) => findings.finish(args.output, "no findings"),
        Err(errors) => manifests::refuse(&errors),
    }
}

fn lint(args: &Args) -> Result<Findings, Vec<Error>> {
    let manifests = args.input.read_any()?;
    let base = args.input.read_from(&args.base)?;
    // A failed `git show` gives an empty base, against which every edit would pass.
    if !args.base.is_empty() && base.is_empty() {
        return Err(vec![Error::general("--base declares nothing; leave it out if these are the first manifests")]);
    }
    let plan = Plan::compile(&manifests.declarations);
    let mut findings = Findings::default();
    findings.is_strict = args.strict;
    check_registries(&manifests, &base, &mut findings);
    check_proposal_subjects(&manifests, &mut findings);
    check_declarations(&manifests, &plan, &mut findings);
    mistakes::check(&manifests, &plan, &mut findings);
    if !args.base.is_empty() {
        loosenings::check(&base, &manifests, &mut findings);
    }
    check_fragments(&args.sysusers, &manifests, &mut findings).map_err(|error| vec![error])?;
    units::check(&args.units, &manifests, &plan, &mut findings).map_err(|error| vec![error])?;
    Ok(findings)
}

/// Checks each registry by itself, as an edit of its version in `base`, and against the others. Also checks deletions.
fn check_registries(manifests: &Manifests, base: &Manifests, findings: &mut Findings) {
    for (key, new) in manifests.registries() {
        let diagnostics = match base.registries().find(|(old, _)| *old == key) {
            Some((_, old)) => Edit { old, new, purges: Purges::Unknown, now: jiff::Timestamp::now() }.check(),
            None => registry::check(new),
        };
        findings.add(manifests, key, diagnostics);
        let earlier = manifests.registries().filter(|(other, _)| *other < key);
        findings.add(manifests, key, earlier.filter_map(|(other, spec)| registry::overlap(new, &other.name, spec)));
    }
    for (key, _) in base.registries().filter(|(key, _)| !manifests.declarations.contains_key(key)) {
        findings.add(base, key, registry::deletion(&key.name, base.annotation(key, ALLOW_DELETE_ANNOTATION)));
    }
}

/// Warns of a proposal whose daemon or registry is not in the input. It is only a warning, because a proposal is often
/// kept apart from the declarations.
fn check_proposal_subjects(manifests: &Manifests, findings: &mut Findings) {
    for transition in &manifests.transitions {
        for (key, place) in transition.subjects.iter().filter(|(key, _)| !manifests.declarations.contains_key(key)) {
            let diagnostic = Diagnostic::new(
                Reason::DaemonNotFound,
                place.clone(),
                format!("{key} is not in the input"),
                "check its name",
            );
            findings.add_for(&transition.name, [diagnostic.warning()]);
        }
    }
}

/// Reports each declaration that the operator could not compile, and each binding that can serve only one node.
fn check_declarations(manifests: &Manifests, plan: &Plan, findings: &mut Findings) {
    for (key, target) in plan.entries().filter(|(key, _)| key.kind != Kind::IdentityRegistry) {
        if let Err(outcome) = target {
            let field = match outcome.reason {
                Reason::DaemonNotFound => "spec.daemon",
                Reason::RegistryNotFound | Reason::RowNotFound => "spec.registry",
                _ => outcome.message().split_once(": ").map_or("spec", |(field, _)| field),
            };
            findings.add(manifests, key, [Diagnostic::of(&outcome, field)]);
        } else if let Some(Ok(Spec::Binding(binding))) =
            manifests.declarations.get(key).map(|declaration| &declaration.spec)
            && binding.node_name.is_none()
            && binding.key_from.is_none()
            && !binding.source_runtime.contains(NODE)
        {
            let message = "the binding will be refused once it selects two nodes";
            let diagnostic =
                Diagnostic::new(Reason::RuntimeNotPerNode, "spec.sourceRuntime", message, "put {node} in it");
            findings.add(manifests, key, [diagnostic.warning()]);
        }
    }
}

/// Compares each sysusers.d fragment with its registry. If the input has several registries, a fragment belongs to the
/// one whose prefix is the fragment's file name.
fn check_fragments(paths: &[PathBuf], manifests: &Manifests, findings: &mut Findings) -> Result<(), Error> {
    for path in paths {
        let has_one_registry = manifests.registries().count() == 1;
        let mut registries = manifests
            .registries()
            .filter(|(_, spec)| has_one_registry || path.file_stem().is_some_and(|stem| stem == &*spec.prefix));
        let missing =
            || Error::general(&format!("{}: the input has no IdentityRegistry with that prefix", path.display()));
        let (key, spec) = registries.next().ok_or_else(missing)?;
        let diagnostics = sysusers::compare(
            &registry::check_spec(&key.name, "", spec),
            &path.to_string_lossy(),
            &manifests::read_text(path)?,
        );
        findings.add(manifests, key, diagnostics);
    }
    Ok(())
}
