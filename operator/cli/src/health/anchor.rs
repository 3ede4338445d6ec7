//! `nodevouch health anchor`: prints the fields of Idunn's trust anchor for one reporter's key.

use std::process::ExitCode;

use anyhow::{Context, Result};
use kube::Api;
use nodevouch_api::{Identifier, NodeReport, ObjectName};
use nodevouch_cluster::within;
use nodevouch_evidence::{PublicKey, projection::TrustAnchor};

use super::verify::pinned_key;
use crate::{
    cluster::{Cluster, TIMEOUT},
    exit::{BAD_INPUT, fail, finish},
    parse::validated,
};

#[derive(clap::Args)]
pub struct Args {
    /// The Node whose projection key to read from the cluster
    #[arg(value_parser = validated::<ObjectName>, required_unless_present = "key")]
    node: Option<ObjectName>,
    /// That key itself, or a file that holds it, in place of a Node
    #[arg(long, value_name = "KEY|FILE", allow_hyphen_values = true, conflicts_with = "node")]
    key: Option<String>,
    /// The anchor's own id
    #[arg(long, default_value = "root/idunn/provider-health", value_parser = validated::<Identifier>)]
    id: Identifier,
    #[command(flatten)]
    cluster: Cluster,
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let key = match args.key.as_deref().map(pinned_key) {
        Some(Ok(key)) => key,
        Some(Err(error)) => return Ok(fail(BAD_INPUT, error)),
        None => key_of(args.node.as_deref().unwrap_or_default(), &args.cluster).await?,
    };
    let anchor = TrustAnchor::new(&args.id, &key, jiff::Timestamp::now().as_millisecond().unsigned_abs());
    Ok(finish(&serde_json::to_string_pretty(&anchor)?, ExitCode::SUCCESS))
}

async fn key_of(node: &str, cluster: &Cluster) -> Result<PublicKey> {
    let report = within(TIMEOUT, Api::<NodeReport>::all(cluster.connect().await?).get_opt(node)).await?;
    let status = report.with_context(|| format!("there is no Node {node} with a NodeReport"))?.status;
    let advice = "set the chart's reporter.queryBind, or run nodevouch doctor";
    let key = status
        .and_then(|status| status.projection_key)
        .with_context(|| format!("{node} serves no projection; {advice}"))?;
    key.parse().with_context(|| format!("the projection key of {node}"))
}
