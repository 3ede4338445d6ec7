//! Lists the daemons that do not run what is on disk, by the file that has changed, and the nodes that require a
//! reboot.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use nodevouch_api::{
    CheckResult, ConditionStatus, FileChange, Gravity, InstanceResult, Kind, PendingFile, PendingFiles, Reason,
    UnitEvidence, UnitState, printable,
};
use serde::Serialize;
use serde_json::json;

use crate::{
    fleet::{
        format::name_nodes,
        node_reports::Reports,
        reboots,
        view::{DeclarationView, Nodes, by_subject},
    },
    output::{Output, table},
};

pub(super) fn can_be_stale(declaration: &DeclarationView) -> bool {
    matches!(declaration.key.kind, Kind::DaemonIdentity | Kind::StartupReceipt)
}

/// Why daemons are stale.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Cause {
    pub reason: Reason,
    /// The file's path, and how it has changed unless it is simply another. If the report lists no file, the check's
    /// message.
    pub what: String,
}

/// One daemon that is stale for one cause.
#[derive(Serialize)]
pub struct Row<'a> {
    #[serde(flatten)]
    pub cause: Cause,
    pub daemon: String,
    pub nodes: Vec<&'a String>,
}

/// Each daemon that is stale on a node, and the nodes on which some daemon could not be checked.
pub(super) struct Survey<'a> {
    pub(super) stale: Vec<StaleOnNode<'a>>,
    pub(super) unknown: BTreeSet<&'a String>,
}

pub(super) struct StaleOnNode<'a> {
    pub(super) daemon: String,
    pub(super) node: &'a String,
    /// The checks of the daemon's identity and its receipts.
    pub(super) checks: Vec<&'a CheckResult>,
    causes: BTreeSet<Cause>,
}

impl<'a> Survey<'a> {
    pub(super) fn of(declarations: &[DeclarationView], nodes: &'a Nodes, reports: &'a Reports) -> Self {
        let mut survey = Self { stale: Vec::new(), unknown: BTreeSet::new() };
        for (daemon, own) in by_subject(declarations) {
            for node in nodes.keys() {
                let mut checks = Vec::new();
                for declaration in own.iter().filter(|declaration| can_be_stale(declaration)) {
                    match reports.current_check(declaration, node, nodes) {
                        Some(Ok(check)) => checks.push(check),
                        Some(Err(_)) if declaration.key.kind == Kind::DaemonIdentity => _ = survey.unknown.insert(node),
                        // Only the identity makes a node unknown. A receipt's status lists stale nodes first, and so
                        // may have no room to say which nodes are silent.
                        Some(Err(_)) | None => {}
                    }
                }
                if is_partly_unknown(&checks) {
                    survey.unknown.insert(node);
                }
                let causes = causes(&checks);
                if !causes.is_empty() {
                    survey.stale.push(StaleOnNode { daemon: daemon.clone(), node, checks, causes });
                }
            }
        }
        survey
    }
}

/// Returns what is stale, and the nodes on which some daemon could not be checked.
pub(in crate::fleet) fn rows<'a>(
    declarations: &[DeclarationView],
    nodes: &'a Nodes,
    reports: &'a Reports,
) -> (Vec<Row<'a>>, BTreeSet<&'a String>) {
    let Survey { stale, unknown } = Survey::of(declarations, nodes, reports);
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for StaleOnNode { daemon, node, causes, .. } in stale {
        for cause in causes {
            by_cause.entry((cause, daemon.clone())).or_default().push(node);
        }
    }
    (by_cause.into_iter().map(|((cause, daemon), nodes)| Row { cause, daemon, nodes }).collect(), unknown)
}

pub(super) fn render(
    declarations: &[DeclarationView],
    nodes: &Nodes,
    reports: &Reports,
    output: Output,
) -> Result<String> {
    let (rows, unknown) = rows(declarations, nodes, reports);
    let to_reboot = reboots::with_status(nodes, ConditionStatus::True);
    let reboot_unknown = reboots::with_status(nodes, ConditionStatus::Unknown);
    let mut text = match output {
        Output::Json => {
            let all = json!({"stale": rows, "unknownNodes": unknown, "rebootRequired": to_reboot, "rebootUnknown": reboot_unknown});
            return Ok(format!("{all:#}"));
        }
        Output::Table if declarations.is_empty() => "Nothing is declared. Start with nodevouch discover.".into(),
        Output::Table if rows.is_empty() && unknown.is_empty() => {
            "Every declared daemon that is up runs what is on disk.".into()
        }
        Output::Table if rows.is_empty() => "No daemon is known to be stale.".into(),
        Output::Table => table(["REASON", "FILE", "DAEMON", "COUNT", "NODES"], rows.iter().map(cells)),
    };
    if !unknown.is_empty() {
        let names = name_nodes(&unknown, unknown.len());
        text = format!("{}\nNot every daemon could be checked on {names}; see nodevouch status", text.trim_end());
    }
    if !to_reboot.is_empty() || !reboot_unknown.is_empty() {
        let rows = to_reboot.iter().chain(&reboot_unknown).map(reboot_cells);
        text = format!("{}\n\n{}", text.trim_end(), table(["REBOOT", "REASON", "WHY", "COUNT", "NODES"], rows));
    }
    Ok(text)
}

fn reboot_cells(reboots::Group { finding, nodes }: &reboots::Group) -> [String; 5] {
    let required = if finding.reason.is_required() { "required" } else { "unknown" };
    [
        required.into(),
        finding.reason.to_string(),
        finding.message.clone(),
        nodes.len().to_string(),
        name_nodes(nodes, nodes.len()),
    ]
}

/// Whether a daemon may be stale on a node without that showing. `checks` are those of its identity and its receipts.
fn is_partly_unknown(checks: &[&CheckResult]) -> bool {
    // The files of a daemon with no unit are reported only through a receipt.
    let is_unreported = matches!(checks, [identity] if identity.evidence.is_some() && identity.unit.is_none());
    is_unreported
        || checks.iter().flat_map(|check| check.reasons()).any(|reason| reason.gravity() == Gravity::Unknown)
        || pending_files(checks).flat_map(|pending| &pending.files).any(|file| file.change == FileChange::Unreadable)
}

fn pending_files<'a>(checks: &[&'a CheckResult]) -> impl Iterator<Item = &'a PendingFiles> {
    checks.iter().flat_map(|check| running_units(check)).filter_map(|unit| unit.pending.as_deref())
}

/// Returns why one daemon is stale on one node.
fn causes(checks: &[&CheckResult]) -> BTreeSet<Cause> {
    let mut causes = BTreeSet::new();
    for pending in pending_files(checks) {
        causes.extend(pending.files.iter().filter(|file| file.change != FileChange::Unreadable).map(of_file));
        if let Some(last) = pending.files.last().filter(|_| pending.unlisted > 0) {
            causes.insert(Cause { reason: last.role.stale_reason(), what: "more files than a report lists".into() });
        }
    }
    // A daemon with no unit has no list of files, and some reasons are about no file.
    for check in checks {
        let others = check.other_failures.iter().map(|other| (other.reason, &other.message));
        for (reason, message) in others.chain([(check.reason, &check.message)]).filter(|(reason, _)| reason.is_stale())
        {
            if causes.iter().all(|cause| cause.reason != reason) {
                let what = message.rsplit_once("; ").map_or(&**message, |(found, _)| found).into();
                causes.insert(Cause { reason, what });
            }
        }
    }
    causes
}

/// The daemon's unit, or each instance of its template, if that has a process.
pub(super) fn running_units(check: &CheckResult) -> impl Iterator<Item = &UnitEvidence> {
    let has_process = |instance: &&InstanceResult| instance.run.as_ref().is_some_and(|run| run.process_id.is_some());
    let instances = check.instances.iter().filter(has_process).filter_map(|instance| instance.unit.as_deref());
    let own = check.unit.as_deref().filter(|_| check.evidence.is_some());
    own.into_iter().chain(instances).filter(|unit| unit.state == UnitState::Running)
}

fn of_file(file: &PendingFile) -> Cause {
    let note = match (file.syntax_error_line, file.change) {
        (Some(line), _) => format!(" (syntax error in line {line})"),
        (None, FileChange::Changed) => String::new(),
        (None, change) => format!(" ({})", change.in_words()),
    };
    Cause { reason: file.role.stale_reason(), what: format!("{}{note}", file.path) }
}

fn cells(Row { cause, daemon, nodes }: &Row) -> [String; 5] {
    [
        cause.reason.to_string(),
        cause.what.clone(),
        daemon.clone(),
        nodes.len().to_string(),
        name_nodes(nodes, nodes.len()),
    ]
    .map(|cell| printable(&cell, 512))
}
