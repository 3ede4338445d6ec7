//! `nodevouch inventory`: groups a daemon's nodes by the binary that runs there and the one on disk.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::{Result, ensure};
use kube::{Api, ResourceExt, core::DeserializeGuard};
use nodevouch_api::{CheckResult, Kind, NodeReport, ObjectName, Reason, Verdict, printable};
use serde::Serialize;

use super::{
    format::name_nodes,
    view::{self, DeclarationView, NodeOutcome},
};
use crate::{
    cluster::{Cluster, collect},
    exit::finish,
    output::{Output, table},
    parse::validated,
};

#[derive(clap::Args)]
pub struct Args {
    /// A DaemonIdentity that has a StartupReceipt
    #[arg(value_parser = validated::<ObjectName>)]
    daemon: ObjectName,
    /// How to print the groups. JSON has whole digests, and every node
    #[arg(long, short, default_value = "table")]
    output: Output,
    #[command(flatten)]
    cluster: Cluster,
}

/// A daemon's binary on a node. `running` and `on_disk` are SHA-256 digests.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
struct Build {
    executable: Option<String>,
    version: Option<String>,
    running: Option<String>,
    on_disk: Option<String>,
    /// `None` if the receipt is verified.
    reason: Option<Reason>,
}

/// The nodes that have the same build.
#[derive(Serialize)]
struct Group {
    #[serde(flatten)]
    build: Build,
    nodes: Vec<String>,
}

/// Reads a node's build from its check. If the operator does not trust the node's report, only the operator's reason is
/// given, because old evidence says nothing of what runs now.
fn build(cell: NodeOutcome, check: Option<&CheckResult>) -> Build {
    let reason = match cell {
        NodeOutcome::Unverified(outcome) if !outcome.reason.is_reported() => {
            return Build { reason: Some(outcome.reason), ..Default::default() };
        }
        _ => check.map_or(Reason::NoReport, |check| check.reason),
    };
    let evidence = check.and_then(|check| check.evidence.as_deref()).cloned().unwrap_or_default();
    let replaced = matches!(reason, Reason::ExecutableReplaced | Reason::WrongExecutable);
    let on_disk = match evidence.on_disk_sha256 {
        None if !replaced => evidence.executable_sha256.clone(),
        digest => digest,
    };
    let reason = (reason.verdict() != Verdict::Verified).then_some(reason);
    Build {
        executable: evidence.executable,
        version: evidence.version,
        running: evidence.executable_sha256,
        on_disk,
        reason,
    }
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let client = args.cluster.connect().await?;
    let daemon = &*args.daemon;
    let nodes = view::nodes(&client).await?;
    let mut receipts = view::declarations(&client, &nodes).await?;
    receipts.retain(|declaration| declaration.key.kind == Kind::StartupReceipt && declaration.subject() == daemon);
    ensure!(!receipts.is_empty(), "no StartupReceipt names {daemon}, so its binary is not looked at; declare one");
    let receipts_checks = |report: DeserializeGuard<NodeReport>| {
        let name = report.name_any();
        let checks = report.0.ok().and_then(|report| report.status).map(|status| status.checks).unwrap_or_default();
        let is_wanted = |check: &CheckResult| receipts.iter().any(|receipt| receipt.key == check.key());
        (name, checks.into_iter().filter(is_wanted).collect::<Vec<_>>())
    };
    let checks: BTreeMap<_, _> = collect(&Api::all(client), receipts_checks).await?.into_iter().collect();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for node in nodes.keys() {
        let selecting = receipts.iter().find_map(|receipt| Some((receipt, receipt.on_node(node, &nodes)?)));
        let Some((receipt, mut cell)) = selecting else { continue };
        if cell == NodeOutcome::Unlisted && may_omit_silent_nodes(receipt) {
            cell = NodeOutcome::Unverified(Reason::AwaitingEvidence.into());
        }
        let check = checks.get(node).and_then(|checks| checks.iter().find(|check| check.key() == receipt.key));
        groups.entry(build(cell, check)).or_default().push(node.clone());
    }
    let mut groups: Vec<_> = groups.into_iter().map(|(build, nodes)| Group { build, nodes }).collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.nodes.len()));
    let text = match args.output {
        Output::Json => serde_json::to_string_pretty(&groups)?,
        Output::Table => {
            table(["COUNT", "EXECUTABLE", "VERSION", "RUNNING", "ON DISK", "PROBLEM", "NODES"], groups.iter().map(row))
        }
    };
    Ok(finish(&text, ExitCode::SUCCESS))
}

/// Whether a node that the status does not list may be one whose report is out of date. A failure that the status omits
/// can be read from the node's report, but a report does not show that its reporter has gone silent.
fn may_omit_silent_nodes(receipt: &DeclarationView) -> bool {
    receipt.is_miscounted() || receipt.counts().unknown + receipt.counts().joining > 0
}

fn row(Group { build, nodes }: &Group) -> [String; 7] {
    let short = |digest: &Option<String>| digest.as_ref().map(|digest| format!("{digest:.12}"));
    let on_disk = if build.on_disk.is_some() && build.on_disk == build.running {
        Some("the same".into())
    } else {
        short(&build.on_disk)
    };
    [
        Some(nodes.len().to_string()),
        build.executable.clone(),
        build.version.clone(),
        short(&build.running),
        on_disk,
        build.reason.map(|reason| reason.to_string()),
        Some(name_nodes(nodes, nodes.len())),
    ]
    .map(|cell| printable(cell.as_deref().unwrap_or("-"), 256))
}
