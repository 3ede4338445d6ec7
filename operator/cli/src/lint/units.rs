//! Checks unit files against the conformance that is declared for them.

use std::path::{Path, PathBuf};

use nodevouch_api::{Conformance, DeclarationKey, IdentityCheckSpec, Kind, Reason};
use nodevouch_model::{
    conformance,
    diagnostic::Diagnostic,
    plan,
    plan::{Declarations, Plan},
    registry::{Stream, Table},
    unit_file::{UnitText, search},
};
use serde_json::json;

use crate::{
    findings::Findings,
    manifests::{self, Error, Manifests},
};

/// Checks the unit files in `directories` against the conformance that is declared for them.
pub(super) fn check(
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
