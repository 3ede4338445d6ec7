//! Groups a daemon's nodes by the binary that runs there, the one on disk, and their unit and configuration.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use nodevouch_api::{CheckResult, Kind, Reason, Verdict, printable};
use serde::Serialize;

use crate::{
    fleet::{
        format::name_nodes,
        node_reports::Reports,
        view::{DeclarationView, Nodes},
    },
    output::{Output, table},
};

/// A daemon's binary on a node. `running` and `on_disk` are SHA-256 digests.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
struct Build {
    executable: Option<String>,
    version: Option<String>,
    running: Option<String>,
    on_disk: Option<String>,
    /// A short hash of the unit's files on disk.
    unit: Option<String>,
    /// A short hash of the environment files, the scripts and the declared files on disk.
    config: Option<String>,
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

impl Build {
    fn of(check: &CheckResult) -> Self {
        let evidence = check.evidence.as_deref().cloned().unwrap_or_default();
        let replaced =
            check.reasons().any(|reason| matches!(reason, Reason::ExecutableReplaced | Reason::WrongExecutable));
        let on_disk = match evidence.on_disk_sha256 {
            None if !replaced => evidence.executable_sha256.clone(),
            digest => digest,
        };
        Self {
            executable: evidence.executable,
            version: evidence.version,
            running: evidence.executable_sha256,
            on_disk,
            unit: evidence.unit_hash,
            config: evidence.config_hash,
            reason: Some(check.reason).filter(|reason| reason.verdict() != Verdict::Verified),
        }
    }
}

/// Returns the daemon's StartupReceipts. Fails if it has none.
pub(super) fn receipts_of(daemon: &str, mut declarations: Vec<DeclarationView>) -> Result<Vec<DeclarationView>> {
    declarations.retain(|declaration| declaration.key.kind == Kind::StartupReceipt && declaration.subject() == daemon);
    ensure!(!declarations.is_empty(), "no StartupReceipt names {daemon}, so its binary is not looked at; declare one");
    Ok(declarations)
}

pub(super) fn render(receipts: &[DeclarationView], nodes: &Nodes, reports: &Reports, output: Output) -> Result<String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for node in nodes.keys() {
        let Some(check) = receipts.iter().find_map(|receipt| reports.current_check(receipt, node, nodes)) else {
            continue;
        };
        let build = check.map_or_else(|reason| Build { reason: Some(reason), ..Default::default() }, Build::of);
        groups.entry(build).or_default().push(node.clone());
    }
    let mut groups: Vec<_> = groups.into_iter().map(|(build, nodes)| Group { build, nodes }).collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.nodes.len()));
    let headings = ["COUNT", "EXECUTABLE", "VERSION", "RUNNING", "ON DISK", "UNIT", "CONFIG", "PROBLEM", "NODES"];
    Ok(match output {
        Output::Json => serde_json::to_string_pretty(&groups)?,
        Output::Table => table(headings, groups.iter().map(row)),
    })
}

fn row(Group { build, nodes }: &Group) -> [String; 9] {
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
        build.unit.clone(),
        build.config.clone(),
        build.reason.map(|reason| reason.to_string()),
        Some(name_nodes(nodes, nodes.len())),
    ]
    .map(|cell| printable(cell.as_deref().unwrap_or("-"), 256))
}
