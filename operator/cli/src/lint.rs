//! `nodevouch lint`: what can be known of declarations, their last version and their units, with no cluster and no host.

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
    Output,
    findings::Findings,
    manifests::{self, Error, Manifests},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: manifests::Args,
    /// The manifests before this change, to hold registries to the rules for edits. May be repeated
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
    let (manifests, base) = (args.input.read_any()?, args.input.read_from(&args.base)?);
    // A `git show` that fails gives nothing, and that must not pass every edit.
    if !args.base.is_empty() && base.is_empty() {
        return Err(vec![Error::general("--base declares nothing; leave it out if these are the first manifests")]);
    }
    let (plan, mut findings) = (Plan::compile(&manifests.declarations), Findings::default());
    registries(&manifests, &base, &mut findings);
    references(&manifests, &plan, &mut findings);
    fragments(&args.sysusers, &manifests, &mut findings).map_err(|error| vec![error])?;
    units(&args.units, &manifests, &plan, &mut findings).map_err(|error| vec![error])?;
    Ok(findings)
}

fn registries(manifests: &Manifests, base: &Manifests, findings: &mut Findings) {
    for (key, new) in manifests.registries() {
        let diagnostics = match base.registries().find(|(old, _)| *old == key) {
            Some((_, old)) => Edit { old, new, purges: Purges::Unknown, now: jiff::Timestamp::now() }.check(),
            None => registry::check(new),
        };
        findings.add(manifests, key, diagnostics);
        let earlier = manifests.registries().filter(|(other, _)| *other < key);
        findings.add(manifests, key, earlier.filter_map(|(other, spec)| registry::overlap(new, (&other.name, spec))));
    }
    for (key, _) in base.registries().filter(|(key, _)| !manifests.declarations.contains_key(key)) {
        findings.add(base, key, registry::deletion(&key.name, base.annotation(key, ALLOW_DELETE_ANNOTATION)));
    }
}

fn references(manifests: &Manifests, plan: &Plan, findings: &mut Findings) {
    // A proposal is often kept apart from the declarations, so this is only a warning.
    for found in &manifests.transitions {
        if let Some((key, place)) =
            found.reference.as_ref().filter(|(key, _)| !manifests.declarations.contains_key(key))
        {
            let diagnostic = Diagnostic::new(
                Reason::DaemonNotFound,
                place.clone(),
                format!("{key} is not in the input"),
                "check its name",
            );
            findings.add_for(&found.object, manifests, key, [diagnostic.warning()]);
        }
    }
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

/// With several registries, a fragment is that of the one whose prefix is its name.
fn fragments(paths: &[PathBuf], manifests: &Manifests, findings: &mut Findings) -> Result<(), Error> {
    for path in paths {
        let only = manifests.registries().count() == 1;
        let mut registries = manifests
            .registries()
            .filter(|(_, spec)| only || path.file_stem().is_some_and(|stem| stem == &*spec.prefix));
        let missing =
            || Error::general(&format!("{}: the input has no IdentityRegistry with that prefix", path.display()));
        let (key, spec) = registries.next().ok_or_else(missing)?;
        let diagnostics =
            sysusers::compare(&registry::proof(&key.name, "", spec), &path.to_string_lossy(), &manifests::text(path)?);
        findings.add(manifests, key, diagnostics);
    }
    Ok(())
}

fn units(directories: &[PathBuf], manifests: &Manifests, plan: &Plan, findings: &mut Findings) -> Result<(), Error> {
    if let Some(wrong) = directories.iter().find(|directory| !directory.is_dir()) {
        return Err(Error::general(&format!("--units {wrong:?} is no directory")));
    }
    let declared = plan.targets().filter_map(|(key, target)| Some((key, target.identity()?)));
    for (key, proof) in declared.filter(|(_, proof)| proof.conformance.is_some() && !directories.is_empty()) {
        let diagnostics = unit(directories, proof)?.unwrap_or_else(|| {
            let diagnostic = Diagnostic::new(
                Reason::UnitNotFound,
                "spec.conformance",
                format!("the unit of {} is in no directory of --units, and was not checked", proof.name),
                "add its directory",
            );
            // An adopted daemon's unit is its distribution's.
            vec![if proof.registration.is_some() { diagnostic } else { diagnostic.warning() }]
        });
        findings.add(manifests, key, diagnostics);
    }
    // A row with no identity is held to the registry's rules, if a unit has its name.
    for (key, registry) in manifests.registries().filter(|_| !directories.is_empty()) {
        let undeclared = |name| !manifests.declarations.contains_key(&DeclarationKey::new(Kind::DaemonIdentity, name));
        for row in registry.rows().iter().filter(|row| row.stream != Stream::Group && undeclared(row.name)) {
            let spec = serde_json::from_value(json!({"conformance": Conformance::Registered})).ok();
            let proof = spec.and_then(|spec| {
                plan::identity_check_spec((row.name, ""), spec, Some(registry), &Declarations::new()).ok()
            });
            if let Some(proof) = proof.filter(|_| row.is_live()) {
                findings.add(manifests, key, unit(directories, &proof)?.unwrap_or_default());
            }
        }
    }
    Ok(())
}

/// Nothing, if the directories have no such unit. A session row's may also be below `user`.
fn unit(directories: &[PathBuf], proof: &IdentityCheckSpec) -> Result<Option<Vec<Diagnostic>>, Error> {
    let session = proof.registration.as_ref().is_some_and(|registration| registration.session);
    let roots = directories
        .iter()
        .flat_map(|directory| [directory.join(if session { "user" } else { "system" }), directory.clone()]);
    let roots: Vec<_> = roots.map(|root| root.to_string_lossy().trim_end_matches('/').to_owned()).collect();
    let exists = |(): &mut (), path: &str| Ok(Path::new(path).symlink_metadata().is_ok());
    let list = |(): &mut (), path: &str| {
        let names =
            || std::fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect();
        Path::new(path)
            .is_dir()
            .then(names)
            .transpose()
            .map_err(|error: std::io::Error| Error::general(&format!("{path}: {error}")))
    };
    let id = proof.unit.as_ref().map(|unit| unit.qualified()).unwrap_or_default();
    let found = search::find(&mut (), &roots.iter().map(String::as_str).collect::<Vec<_>>(), (&id, &[]), exists, list)?;
    let texts = found.files.iter().map(|path| manifests::text(Path::new(path))).collect::<Result<Vec<_>, _>>()?;
    let text = UnitText::parse(found.files.iter().zip(&texts).map(|(path, text)| (&**path, &**text)));
    Ok((!texts.is_empty()).then(|| conformance::judge(proof, &id, &text, &[]).diagnostics))
}
