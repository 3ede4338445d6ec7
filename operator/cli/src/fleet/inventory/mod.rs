//! `nodevouch inventory`: lists what is `stale` in the fleet, or groups one daemon's nodes by their `builds`.

mod builds;
pub(super) mod stale;

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::Result;
use kube::Client;
use nodevouch_api::{DeclarationKey, Kind, Labels, ObjectName, Sensitivity, Spec, UnitEvidence};

use self::stale::{Survey, can_be_stale};
use super::{format::name_nodes, node_reports::Reports, view};
use crate::{cluster::Cluster, exit::finish, output::Output, parse::validated};

#[derive(clap::Args)]
pub struct Args {
    /// A DaemonIdentity that has a StartupReceipt [default: list every daemon that is stale, and every node that requires a reboot]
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
            declarations.retain(can_be_stale);
            stale::render(&declarations, &nodes, &Reports::read(client, &declarations).await?, args.output)?
        }
    };
    Ok(finish(&text, ExitCode::SUCCESS))
}

/// A daemon that is stale on some node.
pub struct StaleDaemon {
    pub name: String,
    pub sensitivity: Vec<Sensitivity>,
    /// Its units that run on those nodes.
    pub units: Vec<UnitEvidence>,
}

/// Returns the daemons that are stale on the nodes that `covers` accepts. Also names the nodes on which some daemon could
/// not be checked, if there are any.
pub async fn stale_daemons(
    client: Client,
    covers: impl Fn(&str, &Labels) -> bool,
) -> Result<(Vec<StaleDaemon>, Option<String>)> {
    let nodes = view::nodes(&client).await?;
    let mut declarations = view::declarations(&client, &nodes).await?;
    declarations.retain(can_be_stale);
    let reports = Reports::read(client, &declarations).await?;
    let Survey { stale, mut unknown } = Survey::of(&declarations, &nodes, &reports);
    let is_covered = |name: &str| nodes.get(name).is_some_and(|node| covers(name, &node.facts.labels));
    let mut units = BTreeMap::<_, Vec<_>>::new();
    for found in stale.into_iter().filter(|found| is_covered(found.node)) {
        units.entry(found.daemon).or_default().extend(found.checks.into_iter().flat_map(stale::running_units).cloned());
    }
    let daemon = |(name, units): (String, _)| {
        let key = DeclarationKey::new(Kind::DaemonIdentity, &name);
        let sensitivity = match declarations.iter().find(|found| found.key == key).and_then(|found| found.spec.as_ref())
        {
            Some(Spec::Identity(spec)) => spec.sensitivity.clone(),
            _ => Vec::new(),
        };
        StaleDaemon { name, sensitivity, units }
    };
    unknown.retain(|node| is_covered(node));
    Ok((units.into_iter().map(daemon).collect(), (!unknown.is_empty()).then(|| name_nodes(&unknown, unknown.len()))))
}
