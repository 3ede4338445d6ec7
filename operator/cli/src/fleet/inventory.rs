//! `nodevouch inventory`.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::{Context, Result};
use kube::{Api, ResourceExt, core::DeserializeGuard};
use nodevouch_api::{CheckResult, Kind, NodeReport, ObjectName, Reason, Verdict, printable};
use serde::Serialize;

use super::{
    some,
    view::{self, Cell},
};
use crate::{
    Output,
    cluster::{Cluster, collect},
    finish, table, text,
};

#[derive(clap::Args)]
pub struct Args {
    /// A DaemonIdentity that has a StartupReceipt
    #[arg(value_parser = text::<ObjectName>)]
    daemon: ObjectName,
    /// How to print it. JSON has whole digests, and every node
    #[arg(long, short, default_value = "table")]
    output: Output,
    #[command(flatten)]
    cluster: Cluster,
}

/// What some nodes have in common. The digests are SHA-256.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
struct Build {
    executable: Option<String>,
    version: Option<String>,
    running: Option<String>,
    on_disk: Option<String>,
    reason: Option<Reason>,
}

#[derive(Serialize)]
struct Group {
    #[serde(flatten)]
    build: Build,
    nodes: Vec<String>,
}

/// Old evidence says nothing of what runs now.
fn build(cell: Cell, check: Option<&CheckResult>) -> Build {
    let reason = match cell {
        Cell::Unverified(outcome) if !outcome.reason.is_reported() => {
            return Build { reason: Some(outcome.reason), ..Default::default() };
        }
        _ => check.map_or(Reason::NoReport, |check| check.reason),
    };
    let found = check.and_then(|check| check.evidence.as_deref()).cloned().unwrap_or_default();
    let replaced = matches!(reason, Reason::ExecutableReplaced | Reason::WrongExecutable);
    let on_disk = found.on_disk_sha256.or(found.executable_sha256.clone().filter(|_| !replaced));
    let reason = Some(reason).filter(|reason| reason.verdict() != Verdict::Verified);
    Build { executable: found.executable, version: found.version, running: found.executable_sha256, on_disk, reason }
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let (client, daemon) = (args.cluster.connect().await?, &*args.daemon);
    let nodes = view::nodes(&client).await?;
    let mut receipts = view::declarations(&client, &nodes).await?;
    receipts.retain(|one| one.key.kind == Kind::StartupReceipt && one.subject() == daemon);
    receipts
        .first()
        .with_context(|| format!("no StartupReceipt names {daemon}, so its binary is not looked at; declare one"))?;
    let own = |report: DeserializeGuard<NodeReport>| {
        let (name, checks) =
            (report.name_any(), report.0.ok().and_then(|report| report.status).map(|status| status.checks));
        (
            name,
            checks
                .into_iter()
                .flatten()
                .filter(|check| receipts.iter().any(|one| one.key == check.key()))
                .collect::<Vec<_>>(),
        )
    };
    let checks: BTreeMap<_, _> = collect(&Api::all(client), own).await?.into_iter().collect();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for node in nodes.keys() {
        if let Some((one, cell)) = receipts.iter().find_map(|one| Some((one, one.on(node, &nodes)?))) {
            // Failures that the status leaves out are in the reports. Silences are not.
            let doubted = one.is_miscounted() || one.counts().unknown + one.counts().joining > 0;
            let cell = if cell == Cell::Unlisted && doubted {
                Cell::Unverified(Reason::AwaitingEvidence.into())
            } else {
                cell
            };
            let check = checks.get(node).and_then(|checks| checks.iter().find(|check| check.key() == one.key));
            groups.entry(build(cell, check)).or_default().push(node.clone());
        }
    }
    let mut groups: Vec<_> = groups.into_iter().map(|(build, nodes)| Group { build, nodes }).collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.nodes.len()));
    let row = |Group { build, nodes }: &Group| {
        let short = |digest: &Option<String>| digest.as_ref().map(|digest| format!("{digest:.12}"));
        let on_disk = if build.on_disk.is_some() && build.on_disk == build.running {
            Some("the same".into())
        } else {
            short(&build.on_disk)
        };
        let (count, reason) = (nodes.len().to_string(), build.reason.map(|reason| reason.to_string()));
        [
            Some(count),
            build.executable.clone(),
            build.version.clone(),
            short(&build.running),
            on_disk,
            reason,
            Some(some(nodes, nodes.len())),
        ]
        .map(|cell| printable(cell.as_deref().unwrap_or("-"), 256))
    };
    let text = match args.output {
        Output::Json => serde_json::to_string_pretty(&groups)?,
        Output::Table => {
            table(["COUNT", "EXECUTABLE", "VERSION", "RUNNING", "ON DISK", "PROBLEM", "NODES"], groups.iter().map(row))
        }
    };
    Ok(finish(&text, ExitCode::SUCCESS))
}
