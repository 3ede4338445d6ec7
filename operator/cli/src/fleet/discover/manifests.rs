//! Turns discovered services into declarations.

use std::collections::BTreeSet;

use anyhow::Result;
use nodevouch_api::{API_VERSION, DiscoveredService, UnitName, printable};
use nodevouch_model::known_units;
use serde_json::{Value, json};

/// The names of objects.
pub(super) type Names = BTreeSet<String>;

/// A service, and the nodes to declare it for.
pub(super) struct Candidate {
    pub(super) service: DiscoveredService,
    /// The `nodeSelector`. A null selects every node.
    pub(super) selector: Value,
    /// A pool's name, to append to the declarations' names so that they differ from another pool's.
    pub(super) pool: Option<String>,
}

/// Whether the daemon's account is known. A DaemonIdentity must name it.
pub(super) fn is_declarable(daemon: &DiscoveredService) -> bool {
    daemon.user.is_some() || daemon.uid.is_some()
}

/// Makes a valid object name from the names of a unit and a pool, and adds it to `taken`. A name that is already taken
/// gets a number.
fn object_name(unit: &str, pool: Option<&str>, taken: &mut Names) -> String {
    let stem =
        format!("{} {}", unit.strip_suffix(".service").unwrap_or(unit), pool.unwrap_or_default()).to_ascii_lowercase();
    let words: Vec<_> = stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let base = if words.is_empty() {
        "daemon".into()
    } else {
        format!("{:.200}", words.join("-")).trim_end_matches('-').to_owned()
    };
    let mut names = [base.clone()].into_iter().chain((2..).map(|number| format!("{base}-{number}")));
    names.find(|name| taken.insert(name.clone())).unwrap_or_default()
}

/// Returns the declarations as YAML, after a comment for each daemon that could not be declared in full.
pub(super) fn render(found: &[Candidate], mut taken: Names) -> Result<String> {
    let mut documents = Vec::new();
    let mut notes = String::new();
    for Candidate { service: daemon, selector, pool } in found {
        let DiscoveredService { unit, user, uid, executable, children, files, enabled, problem } = daemon;
        if let Some(problem) = problem {
            let lacks = if is_declarable(daemon) { "has no StartupReceipt" } else { "is left out" };
            let place = pool.as_ref().map(|pool| format!(" in the pool {pool}")).unwrap_or_default();
            notes += &format!("# {}\n", printable(&format!("{unit}{place} {lacks}: {problem}"), 1024));
        }
        if !is_declarable(daemon) {
            continue;
        }
        let name = object_name(unit, pool.as_deref(), &mut taken);
        let sensitivity = known_units::suggested(&UnitName::qualify(unit));
        // A dead firewall leaves the node unprotected, and no one notices, because everything still works.
        let repair = known_units::is_firewall(unit).then_some(true);
        let children: Vec<_> = children.iter().map(|path| json!({"executable": path})).collect();
        let children = Some(children).filter(|children| !children.is_empty());
        let identity = json!({"unit": unit, "user": user, "uid": uid, "children": children, "sensitivity": sensitivity, "repair": repair, "nodeSelector": selector});
        let files: Vec<_> = files.iter().map(|path| json!({"path": path})).collect();
        let receipt = json!({
            "daemon": name,
            "executable": executable.as_ref().map(|path| json!({"path": path})),
            "files": Some(files).filter(|files| !files.is_empty()),
            "requireEnabled": enabled.then_some(true),
        });
        let receipt = problem.is_none().then_some(("StartupReceipt", receipt));
        for (kind, mut spec) in [("DaemonIdentity", identity)].into_iter().chain(receipt) {
            if let Some(fields) = spec.as_object_mut() {
                fields.retain(|_, value| !value.is_null());
            }
            documents.push(serde_yaml::to_string(
                &json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}),
            )?);
        }
    }
    Ok(notes + &documents.join("---\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_gets_an_object_name_of_its_own() {
        let mut taken = BTreeSet::new();
        let names = ["NetworkManager.service", "wg-quick@wg0.service", "wg_quick-wg0", "_"]
            .map(|unit| object_name(unit, None, &mut taken));
        assert_eq!(names, ["networkmanager", "wg-quick-wg0", "wg-quick-wg0-2", "daemon"]);
    }
}
