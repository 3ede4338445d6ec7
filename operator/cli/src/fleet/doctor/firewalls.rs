//! The check of `nodevouch doctor` that says what would happen if a declared firewall died.

use anyhow::Result;
use k8s_openapi::api::apps::v1::DaemonSet;
use kube::Client;
use nodevouch_api::Spec;
use nodevouch_model::{allowlist::Allowlist, known_units};

use crate::fleet::view;

/// A finding that is worth knowing, and is no fault of the install.
#[derive(Debug)]
pub(super) struct Warning(String);

impl std::fmt::Display for Warning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Warning {}

pub(super) async fn check(client: &Client, daemon_sets: &[DaemonSet]) -> Result<String> {
    let containers =
        daemon_sets.iter().filter_map(|set| set.spec.as_ref()?.template.spec.as_ref()).flat_map(|pod| &pod.containers);
    let allowlist = Allowlist::from_arguments(containers.flat_map(|container| container.args.iter().flatten()));

    let mut firewalls = 0;
    let mut unrepaired = Vec::new();
    for declaration in view::declarations(client, &view::Nodes::new()).await? {
        let Some(Spec::Identity(spec)) = &declaration.spec else { continue };
        let Some(unit) = spec.unit.as_ref().map(|unit| unit.qualified()).filter(|unit| known_units::is_firewall(unit))
        else {
            continue;
        };
        firewalls += 1;
        let fixes = [
            (!spec.repairs()).then(|| "set repair: true".to_owned()),
            (!allowlist.allows_affected_unit(&unit))
                .then(|| format!("enable the executor with {unit} in executor.allowedUnits")),
        ];
        let fixes = fixes.into_iter().flatten().collect::<Vec<_>>().join(", and ");
        if !fixes.is_empty() {
            unrepaired.push(format!("if {} died, that would only be reported; {fixes}", declaration.key.name));
        }
    }
    match firewalls {
        0 => Ok("none is declared".into()),
        _ if unrepaired.is_empty() => Ok("if one died, its restart would be proposed for approval".into()),
        _ => Err(Warning(unrepaired.join("\n")).into()),
    }
}
