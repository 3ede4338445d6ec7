//! `nodevouch inventory`: lists what is `stale` in the fleet, or groups one daemon's nodes by their `builds`.

mod builds;
mod reports;
mod stale;

use std::process::ExitCode;

use anyhow::Result;
use nodevouch_api::{Kind, ObjectName};

use self::reports::Reports;
use super::view;
use crate::{cluster::Cluster, exit::finish, output::Output, parse::validated};

#[derive(clap::Args)]
pub struct Args {
    /// A DaemonIdentity that has a StartupReceipt [default: list every daemon that is stale, by cause]
    #[arg(value_parser = validated::<ObjectName>)]
    daemon: Option<ObjectName>,
    /// How to print the groups. JSON has whole digests, and every node
    #[arg(long, short, default_value = "table")]
    output: Output,
    #[command(flatten)]
    cluster: Cluster,
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let client = args.cluster.connect().await?;
    let nodes = view::nodes(&client).await?;
    let mut declarations = view::declarations(&client, &nodes).await?;
    let text = match &args.daemon {
        Some(daemon) => {
            let receipts = builds::receipts_of(daemon, declarations)?;
            builds::render(&receipts, &nodes, &Reports::read(client, &receipts).await?, args.output)?
        }
        None => {
            declarations
                .retain(|declaration| matches!(declaration.key.kind, Kind::DaemonIdentity | Kind::StartupReceipt));
            stale::render(&declarations, &nodes, &Reports::read(client, &declarations).await?, args.output)?
        }
    };
    Ok(finish(&text, ExitCode::SUCCESS))
}
