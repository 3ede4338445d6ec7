//! `nodevouch harden`: prints the ApplyChange proposal that closes a daemon's conformance findings.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use kube::{Api, Client};
use nodevouch_api::{Action, Conformance, DaemonIdentity, Directive, ObjectName, TrustBinding};
use nodevouch_cluster::within;
use nodevouch_model::{change, conformance::known_to_break};
use serde_json::json;

use super::{
    propose::Scope,
    submit::{Format, Submission},
};
use crate::{
    cluster::{Cluster, TIMEOUT, collect},
    exit::finish,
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
    let client = args.cluster.connect().await?;
    let identities = Api::<DaemonIdentity>::all(client.clone());
    let name = &args.daemon;
    let DaemonIdentity { metadata, spec, status } = within(TIMEOUT, identities.get(name)).await?;
    let level = spec.conformance();
    let is_probed = spec.probes.iter().flatten().any(|probe| probe.needs_an_answer());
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
    let mut spec = args.scope.complete(json!({
        "daemon": name,
        "action": Action::ApplyChange,
        "change": change::settings_for_findings(&findings, &deviations),
        "reason": format!("Close the findings against {level}"),
    }))?;
    let selected = status.declaration.nodes.map_or(0, |nodes| nodes.selected);
    if spec.rollout.pause_after.is_none() && !is_probed && !has_health_check(client, name, selected).await? {
        spec.rollout.pause_after = Some(1);
        eprintln!(
            "warning: nothing checks that {name} works, so the proposal pauses after one node; try the daemon there \
             before you resume"
        );
    }
    let directives: Vec<Directive> =
        spec.change.iter().flat_map(|change| change.0.keys()).flat_map(|name| name.parse()).collect();
    let manifest = args.output.render(&Submission::printing(args.name.clone(), args.output).manifest(spec)?)?;
    let manifest = match args.output {
        Format::Yaml => manifest.lines().map(|line| with_comment(line, &directives) + "\n").collect(),
        // JSON has no comments.
        Format::Json => {
            for directive in directives {
                eprintln!("{directive} breaks {}", known_to_break(directive));
            }
            manifest
        }
    };
    Ok(finish(&manifest, ExitCode::SUCCESS))
}

/// Whether one of the daemon's TrustBindings covers all of its nodes, of which there are `selected`.
async fn has_health_check(client: Client, daemon: &ObjectName, selected: u32) -> Result<bool> {
    let covers_all = |binding: TrustBinding| {
        let nodes = binding.status.and_then(|status| status.declaration.nodes);
        binding.spec.daemon == *daemon && nodes.is_some_and(|nodes| nodes.selected >= selected)
    };
    Ok(collect(&Api::all(client), covers_all).await?.contains(&true))
}

/// If a line of the manifest sets one of the directives, adds what that is known to break.
fn with_comment(line: &str, directives: &[Directive]) -> String {
    match directives.iter().find(|directive| line.starts_with(&format!("    {directive}: "))) {
        Some(directive) => format!("{line}  # breaks {}", known_to_break(*directive)),
        None => line.into(),
    }
}
