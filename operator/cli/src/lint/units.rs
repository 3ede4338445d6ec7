//! Checks unit files against the conformance that is declared for them.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use nodevouch_api::{Conformance, DeclarationKey, IdentityCheckSpec, Kind, Reason};
use nodevouch_model::{
    conformance,
    diagnostic::Diagnostic,
    plan,
    plan::{Declarations, Plan},
    registry::{
        self, Stream, Table,
        usage::{Placement, Usage, Workload},
    },
    unit_file::{UnitText, boolean, expand, search, words},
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
    check_undeclared_units(directories, manifests, findings)?;
    check_accounts(directories, manifests, plan, findings)
}

/// Checks the user and the groups of every system service in the directories against each registry.
fn check_accounts(
    directories: &[PathBuf],
    manifests: &Manifests,
    plan: &Plan,
    findings: &mut Findings,
) -> Result<(), Error> {
    let roots = roots(directories, "system");
    let mut services = BTreeSet::new();
    for root in roots.iter().filter(|_| manifests.registries().next().is_some()) {
        let names = list(&mut (), root)?.into_iter().flatten();
        let names = names.filter(|name| !is_alias(&Path::new(root).join(name)));
        // `acme-.service.d` has drop-ins for other services, and is not one itself.
        let is_service = |name: &String| name.ends_with(".service") && !name.ends_with("-.service");
        services.extend(names.map(|name| name.trim_end_matches(".d").to_owned()).filter(is_service));
    }
    for service in &services {
        // A drop-in may be all that Git has of a vendor's unit.
        let (text, has_unit_file) = match read_unit(&roots, service)? {
            Some(text) => (text, true),
            None => (read_drop_ins(&roots, service)?, false),
        };
        let accounts = |key| {
            text.list(key)
                .into_iter()
                .flat_map(|assignment| words(&assignment.value))
                .map(|word| expand(&word, service))
        };
        let is_root =
            has_unit_file && text.last("DynamicUser", boolean) != Some(true) && !text.list("ExecStart").is_empty();
        let user = accounts("User").next_back().or(is_root.then(|| "root".into()));
        let groups: Vec<_> = accounts("Group").next_back().into_iter().chain(accounts("SupplementaryGroups")).collect();
        let key_to_blame = ["SupplementaryGroups", "User", "Group"].into_iter().find(|key| !text.list(key).is_empty());
        for (key, registry) in manifests.registries() {
            let registry = registry::check_spec(&key.name, "", registry);
            let usage = Usage::new(&registry, plan.targets().filter_map(|(_, target)| target.identity()));
            let workload = Workload {
                name: service.clone(),
                placement: Placement::Service(service.clone()),
                uids: Vec::from_iter(user.as_ref().and_then(|user| usage.id_of(user))),
                gids: groups.iter().filter_map(|group| usage.id_of(group)).collect(),
            };
            findings.add(manifests, key, usage.check(&workload, text.place(key_to_blame.unwrap_or("ExecStart"))));
        }
    }
    Ok(())
}

/// Whether `path` is a link to a unit of another name, or to nothing.
fn is_alias(path: &Path) -> bool {
    !path.exists() || path.read_link().is_ok_and(|target| target.file_name() != path.file_name())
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
        let diagnostics = check_unit(directories, manifests, identity)?.unwrap_or_else(|| {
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
                findings.add(manifests, key, check_unit(directories, manifests, &identity)?.unwrap_or_default());
            }
        }
    }
    Ok(())
}

/// Judges the conformance of a daemon's unit. `None` if the directories have no such unit.
fn check_unit(
    directories: &[PathBuf],
    manifests: &Manifests,
    identity: &IdentityCheckSpec,
) -> Result<Option<Vec<Diagnostic>>, Error> {
    let session = identity.registration.as_ref().is_some_and(|registration| registration.session);
    let id = identity.unit.as_ref().map(|unit| unit.qualified()).unwrap_or_default();
    let text = read_unit(&roots(directories, if session { "user" } else { "system" }), &id)?;
    let Some(text) = text else { return Ok(None) };
    let mut diagnostics = conformance::judge(identity, &id, &text, &[]).diagnostics;
    if identity.registration.is_none() {
        let prefixes = manifests.registries().map(|(_, registry)| &registry.prefix);
        diagnostics.extend(prefixes.flat_map(|prefix| conformance::check_outsider(prefix, &id, &text)));
    }
    Ok(Some(diagnostics))
}

/// Returns the search path: each directory's `subdirectory`, and then the directory itself.
fn roots(directories: &[PathBuf], subdirectory: &str) -> Vec<String> {
    let roots = directories.iter().flat_map(|directory| [directory.join(subdirectory), directory.clone()]);
    roots.map(|root| root.to_string_lossy().trim_end_matches('/').to_owned()).collect()
}

/// Reads a unit file and its drop-ins. `None` if there is no such unit file.
fn read_unit(roots: &[String], id: &str) -> Result<Option<UnitText>, Error> {
    let exists = |(): &mut (), path: &str| Ok(Path::new(path).symlink_metadata().is_ok());
    let found = search::find(&mut (), &roots.iter().map(String::as_str).collect::<Vec<_>>(), id, &[], exists, list)?;
    (!found.files.is_empty()).then(|| parse(&found.files)).transpose()
}

/// Reads the drop-ins in a unit's own directories.
fn read_drop_ins(roots: &[String], id: &str) -> Result<UnitText, Error> {
    let mut by_name = BTreeMap::new();
    for directory in roots.iter().rev().map(|root| format!("{root}/{id}.d")) {
        let names = list(&mut (), &directory)?.into_iter().flatten().filter(|name| name.ends_with(".conf"));
        by_name.extend(names.map(|name| (name.clone(), format!("{directory}/{name}"))));
    }
    parse(&Vec::from_iter(by_name.into_values()))
}

fn parse(paths: &[String]) -> Result<UnitText, Error> {
    let texts = paths.iter().map(|path| manifests::read_text(Path::new(path))).collect::<Result<Vec<_>, _>>()?;
    Ok(UnitText::parse(paths.iter().zip(&texts).map(|(path, text)| (&**path, &**text))))
}

fn list((): &mut (), path: &str) -> Result<Option<Vec<String>>, Error> {
    list_directory(path).map_err(|error| Error::general(&format!("{path}: {error}")))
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
