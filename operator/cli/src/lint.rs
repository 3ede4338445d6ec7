//! `nodevouch lint`: checks declarations, edits of registries and unit files, with no cluster and no host.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use nodevouch_api::{ALLOW_DELETE_ANNOTATION, Conformance, DeclarationKey, IdentityCheckSpec, Kind, Reason, Spec};
use nodevouch_evidence::NODE;
use nodevouch_model::{
    conformance,
    diagnostic::Diagnostic,
    plan,
    plan::{Declarations, Plan},
    registry,
    registry::{Edit, Purges, Stream, Table, sysusers},
    unit_file::{UnitText, search},
};
use serde_json::json;

use crate::{
    findings::Findings,
    manifests::{self, Error, Manifests},
    output::Output,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: manifests::Args,
    /// The manifests before this change, to check that each edit of a registry is allowed. May be repeated
    #[arg(long, value_name = "FILE|DIR|-")]
    base: Vec<PathBuf>,
    /// A directory of unit files and their drop-ins. May be repeated, and an earlier one overrides a later
    #[arg(long, value_name = "DIR")]
    units: Vec<PathBuf>,
    /// A sysusers.d fragment that must have the registry's entries
    #[arg(long, value_name = "FILE")]
    sysusers: Vec<PathBuf>,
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
    check_registries(&manifests, &base, &mut findings);
    check_proposal_subjects(&manifests, &mut findings);
    check_declarations(&manifests, &plan, &mut findings);
    check_fragments(&args.sysusers, &manifests, &mut findings).map_err(|error| vec![error])?;
    check_units(&args.units, &manifests, &plan, &mut findings).map_err(|error| vec![error])?;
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
            findings.add_for(&transition.name, manifests, key, [diagnostic.warning()]);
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

/// Checks the unit files in `directories` against the conformance that is declared for them.
fn check_units(
    directories: &[PathBuf],
    manifests: &Manifests,
    plan: &Plan,
    findings: &mut Findings,
) -> Result<(), Error> {
    if let Some(wrong) = directories.iter().find(|directory| !directory.is_dir()) {
        return Err(Error::general(&format!("--units {wrong:?} is no directory")));
    }
    if directories.is_empty() {
        return Ok(());
    }
    check_declared_units(directories, manifests, plan, findings)?;
    check_undeclared_units(directories, manifests, findings)
}

/// Checks the unit of each DaemonIdentity that declares a conformance.
fn check_declared_units(
    directories: &[PathBuf],
    manifests: &Manifests,
    plan: &Plan,
    findings: &mut Findings,
) -> Result<(), Error> {
    let declared = plan.targets().filter_map(|(key, target)| Some((key, target.identity()?)));
    for (key, identity) in declared.filter(|(_, identity)| identity.conformance.is_some()) {
        let diagnostics = check_unit(directories, identity)?.unwrap_or_else(|| {
            let diagnostic = Diagnostic::new(
                Reason::UnitNotFound,
                "spec.conformance",
                format!("the unit of {} is in no directory of --units, and was not checked", identity.name),
                "add its directory",
            );
            // A daemon outside any registry gets its unit from the distribution, so for it this is only a warning.
            vec![if identity.registration.is_some() { diagnostic } else { diagnostic.warning() }]
        });
        findings.add(manifests, key, diagnostics);
    }
    Ok(())
}

/// Checks the unit of each live registry row that has no DaemonIdentity, at the level `Registered`. Such a row need not
/// have a unit.
fn check_undeclared_units(
    directories: &[PathBuf],
    manifests: &Manifests,
    findings: &mut Findings,
) -> Result<(), Error> {
    for (key, registry) in manifests.registries() {
        let undeclared = |name| !manifests.declarations.contains_key(&DeclarationKey::new(Kind::DaemonIdentity, name));
        for row in registry.rows().iter().filter(|row| row.stream != Stream::Group && undeclared(row.name)) {
            let spec = serde_json::from_value(json!({"conformance": Conformance::Registered})).ok();
            let identity = spec.and_then(|spec| {
                plan::identity_check_spec(row.name, "", spec, Some(registry), &Declarations::new()).ok()
            });
            if let Some(identity) = identity
                && row.is_live()
            {
                findings.add(manifests, key, check_unit(directories, &identity)?.unwrap_or_default());
            }
        }
    }
    Ok(())
}

/// Finds a daemon's unit and its drop-ins, and judges their conformance. `None` if the directories have no such unit.
///
/// In each directory, the subdirectory `system` is searched first, or `user` for a session row.
fn check_unit(directories: &[PathBuf], identity: &IdentityCheckSpec) -> Result<Option<Vec<Diagnostic>>, Error> {
    let session = identity.registration.as_ref().is_some_and(|registration| registration.session);
    let roots = directories
        .iter()
        .flat_map(|directory| [directory.join(if session { "user" } else { "system" }), directory.clone()]);
    let roots: Vec<_> = roots.map(|root| root.to_string_lossy().trim_end_matches('/').to_owned()).collect();
    let exists = |(): &mut (), path: &str| Ok(Path::new(path).symlink_metadata().is_ok());
    let list =
        |(): &mut (), path: &str| list_directory(path).map_err(|error| Error::general(&format!("{path}: {error}")));
    let id = identity.unit.as_ref().map(|unit| unit.qualified()).unwrap_or_default();
    let found = search::find(&mut (), &roots.iter().map(String::as_str).collect::<Vec<_>>(), &id, &[], exists, list)?;
    let texts = found.files.iter().map(|path| manifests::read_text(Path::new(path))).collect::<Result<Vec<_>, _>>()?;
    let text = UnitText::parse(found.files.iter().zip(&texts).map(|(path, text)| (&**path, &**text)));
    Ok((!texts.is_empty()).then(|| conformance::judge(identity, &id, &text, &[]).diagnostics))
}

/// Returns the names in a directory, or `None` if `path` is not a directory.
fn list_directory(path: &str) -> std::io::Result<Option<Vec<String>>> {
    if !Path::new(path).is_dir() {
        return Ok(None);
    }
    let mut names = Vec::new();
    for entry in std::fs::read_dir(path)? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    Ok(Some(names))
}
