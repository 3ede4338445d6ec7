//! `nodevouch discover`: prints declarations for the daemons that run on nodes.

mod ask;
mod manifests;
mod pools;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use kube::Api;
use nodevouch_api::{Discovery, Kind, Labels, ObjectName};
use serde_json::{Value, json};

use self::manifests::{Candidate, Names, is_declarable};
use super::view;
use crate::{
    cluster::Cluster,
    exit::finish,
    parse::{key_value, validated},
};

#[derive(clap::Args)]
pub struct Args {
    /// The Node whose reporter to ask [default: the first that is Ready]
    #[arg(long, value_name = "NAME", value_parser = validated::<ObjectName>)]
    node: Option<ObjectName>,
    /// Ask one node of each pool. A daemon that every pool runs is declared once, and any other for its own pool
    #[arg(long, conflicts_with_all = ["node", "local", "selector"])]
    all_pools: bool,
    /// Look at this host, with no cluster. It takes root to see every daemon
    #[arg(long, conflicts_with = "node")]
    local: bool,
    /// Declare everything for the nodes with these labels [default: the node's pool for a daemon that a sample of
    /// the pool also runs, and otherwise the node alone]
    #[arg(long, short = 'l', value_name = "KEY=VALUE,…", value_delimiter = ',', value_parser = key_value)]
    selector: Vec<(String, String)>,
    #[cfg(target_os = "linux")]
    #[command(flatten)]
    host_root: crate::host_root::HostRootArgs,
    #[command(flatten)]
    cluster: Cluster,
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let given =
        (!args.selector.is_empty()).then(|| json!({"matchLabels": args.selector.iter().cloned().collect::<Labels>()}));
    let (found, taken) = if args.local {
        let found = |service| Candidate { service, selector: json!(given), pool: None };
        (ask::daemons(local(args).await?)?.into_iter().map(found).collect(), Names::new())
    } else {
        in_cluster(args, given).await?
    };
    let text = manifests::render(&found, taken)?;
    ensure!(found.iter().any(|found| is_declarable(&found.service)), "nothing was found that can be declared\n{text}");
    Ok(finish(&text, ExitCode::SUCCESS))
}

/// Also returns the names that other nodes' identities have, which the output must not overwrite.
async fn in_cluster(args: &Args, given: Option<Value>) -> Result<(Vec<Candidate>, Names)> {
    let client = args.cluster.connect().await?;
    let nodes = view::nodes(&client).await?;
    let reports = Api::all(client.clone());
    let (found, inspected) = if args.all_pools {
        pools::all_pools(&reports, &nodes).await?
    } else {
        pools::one_node(&reports, &nodes, args.node.as_deref(), given).await?
    };
    let mut declared = view::declarations(&client, &nodes).await?;
    declared.retain(|other| {
        other.key.kind == Kind::DaemonIdentity && inspected.iter().all(|node| !other.selected.contains(*node))
    });
    Ok((found, declared.into_iter().map(|other| other.key.name).collect()))
}

#[cfg(target_os = "linux")]
async fn local(args: &Args) -> Result<Discovery> {
    Ok(nodevouch_reporter::discover(args.host_root.get(), nodevouch_reporter::PrivateSocket::Direct, "").await)
}

#[cfg(not(target_os = "linux"))]
async fn local(_: &Args) -> Result<Discovery> {
    anyhow::bail!("only a Linux host can be looked at")
}
