//! `nodevouch harden`: prints the ApplyChange proposal that closes a daemon's conformance findings.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use kube::Api;
use nodevouch_api::{Action, Conformance, DaemonIdentity, ObjectName};
use nodevouch_cluster::within;
use nodevouch_model::change;
use serde_json::json;

use super::{
    propose::Scope,
    submit::{Format, Submission},
};
use crate::{
    cluster::{Cluster, TIMEOUT},
    parse::validated,
};

#[derive(clap::Args)]
pub struct Args {
    /// The DaemonIdentity
    #[arg(value_parser = validated::<ObjectName>)]
    daemon: ObjectName,
    /// What to call the proposal [default: the action, the daemon and the time]
    #[arg(long, value_name = "NAME", value_parser = validated::<ObjectName>)]
    name: Option<ObjectName>,
    /// How to print the proposal
    #[arg(long, short, default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    cluster: Cluster,
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let identities = Api::<DaemonIdentity>::all(args.cluster.connect().await?);
    let name = &args.daemon;
    let DaemonIdentity { metadata, spec, status } = within(TIMEOUT, identities.get(name)).await?;
    let level = spec.conformance();
    ensure!(
        level != Conformance::None,
        "{name} declares no conformance, and so has no findings; set conformance: Hardened"
    );
    let status = status.filter(|status| Some(status.declaration.observed_generation) == metadata.generation);
    let status = status.with_context(|| format!("the operator has not seen this version of {name} yet; try again"))?;
    let unknown_nodes = status.declaration.nodes.map_or(0, |nodes| nodes.unknown + nodes.joining);
    if status.findings.is_empty() {
        ensure!(
            unknown_nodes == 0,
            "{name} has no findings so far, and is unknown on {unknown_nodes} of its nodes; see its status"
        );
        eprintln!("{name} has no findings that a change could close");
        return Ok(ExitCode::SUCCESS);
    }
    if unknown_nodes > 0 {
        eprintln!("warning: {name} is unknown on {unknown_nodes} of its nodes, which may have other findings");
    }
    let findings: Vec<_> = status.findings.iter().map(|finding| finding.directive).collect();
    let deviations: Vec<_> = status.deviations.iter().map(|deviation| deviation.directive).collect();
    let spec = args.scope.complete(json!({
        "daemon": name,
        "action": Action::ApplyChange,
        "change": change::settings_for_findings(&findings, &deviations),
        "reason": format!("Close the findings against {level}"),
    }))?;
    Submission::printing(args.name.clone(), args.output).submit(spec, &args.cluster).await
}
