//! `nodevouch history`: lists the transitions on record in the NodeTransitions' statuses, oldest first.

use std::process::ExitCode;

use anyhow::Result;
use kube::{Api, ResourceExt};
use nodevouch_api::{NodeTransition, ObjectName, TransitionRecord, printable};
use nodevouch_cluster::within;
use serde::Serialize;

use crate::{
    cluster::{Cluster, TIMEOUT, collect},
    exit::finish,
    output::{Output, table},
    parse::validated,
};

#[derive(clap::Args)]
pub struct Args {
    /// Only this node
    #[arg(long, value_name = "NAME", value_parser = validated::<ObjectName>)]
    node: Option<ObjectName>,
    /// Only this DaemonIdentity
    #[arg(long, value_name = "NAME")]
    daemon: Option<String>,
    /// How to print the transitions
    #[arg(long, short, default_value = "table")]
    output: Output,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Serialize)]
struct Entry {
    node: String,
    #[serde(flatten)]
    record: TransitionRecord,
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let api = Api::<NodeTransition>::all(args.cluster.connect().await?);
    let transitions = match &args.node {
        Some(node) => within(TIMEOUT, api.get_opt(node)).await?.into_iter().collect(),
        None => collect(&api, std::convert::identity).await?,
    };
    let mut entries = Vec::new();
    for transition in transitions {
        let node = transition.name_any();
        entries
            .extend(transition.status.unwrap_or_default().records().map(|record| Entry { node: node.clone(), record }));
    }
    entries.retain(|entry| args.daemon.as_ref().is_none_or(|daemon| *daemon == entry.record.daemon));
    entries.sort_by_key(|entry| entry.record.time.0);
    let row = |Entry { node, record }: Entry| {
        let TransitionRecord { time, daemon, action, step, cause, proposal, proposer, approvers, .. } = record;
        [
            time.0.to_string(),
            node,
            if daemon.is_empty() { "-".into() } else { daemon },
            action.to_string(),
            step.to_string(),
            cause.reason.to_string(),
            proposal,
            proposer,
            approvers.join(","),
        ]
        .map(|cell| printable(&cell, 256))
    };
    let header = ["TIME", "NODE", "DAEMON", "ACTION", "OUTCOME", "REASON", "PROPOSAL", "PROPOSER", "APPROVERS"];
    let text = match args.output {
        Output::Json => serde_json::to_string_pretty(&entries)?,
        Output::Table => table(header, entries.into_iter().map(row)),
    };
    Ok(finish(&text, ExitCode::SUCCESS))
}
