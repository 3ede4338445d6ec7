//! `nodevouch release`: removes what the operator has left in the cluster, once that operator is gone.

use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::{cluster::Cluster, exit::finish};

#[derive(clap::Args)]
pub struct Args {
    /// The chart's gate.taintKey. Needed only for a Node that has registered with that key and without the gate's value
    #[arg(long, value_name = "KEY", default_value = nodevouch_api::GATE_TAINT)]
    gate_taint_key: nodevouch_controller::GateTaint,
    /// Afterwards, delete the ClusterRole and the ClusterRoleBinding of this name, as the chart's uninstall Job does
    #[arg(long, value_name = "NAME")]
    delete_role: Option<String>,
    #[command(flatten)]
    cluster: Cluster,
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let client = args.cluster.connect().await?;
    let (found, left) = nodevouch_controller::release(client.clone(), &args.gate_taint_key).await?;
    ensure!(left == 0, "{left} Nodes are marked again as soon as they are released; stop the operator first");
    if let Some(name) = &args.delete_role {
        nodevouch_controller::delete_role(client, name).await?;
    }
    Ok(finish(&format!("Nodes released: {found}"), ExitCode::SUCCESS))
}
