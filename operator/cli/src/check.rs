//! `nodevouch check`: runs the reporter's checks once, on this host, with no cluster.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use nodevouch_api::{
    ConformanceEvidence, DeclarationKey, HealthEvidence, Kind, Labels, NodeReportSpec, OtherFailure, ProcessEvidence,
    Reason, Verdict,
};
use nodevouch_evidence::NODE_NAME_FILE;
use nodevouch_model::{plan, plan::Plan};
use nodevouch_reporter::{Endpoints, HealthOptions, HostRoot, Prober, Source, Verifier};
use nodevouch_verify::daemon::{Finding, SETTLE};
use serde::Serialize;

use crate::{
    exit::{BAD_INPUT, FAILURE, exit_code, fail, finish},
    manifests::{self, Manifests},
    node::HEALTH_RATE,
    output::{Output, table},
    parse::key_value,
};

/// Reasons that mean a check has not finished. Each ends by itself, so the command waits for it.
const IN_PROGRESS: [Reason; 6] = [
    Reason::AwaitingProbe,
    Reason::AwaitingProgress,
    Reason::AwaitingHealth,
    Reason::AwaitingReceipt,
    Reason::Hashing,
    Reason::PurgeScanning,
];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: manifests::Args,
    /// How to print the verdicts
    #[arg(long, short, default_value = "table")]
    output: Output,
    /// Verify only what selects a Node with these labels [default: everything, whatever its nodeSelector]
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = key_value)]
    node_labels: Vec<(String, String)>,
    /// The name of this host's Node, for TrustBindings [default: the host's name]
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    node_name: Option<String>,
    /// Listen for signed health on this socket, as a reporter would, and wait up to each TrustBinding's maxSilence
    /// [default: TrustBindings are Unknown]
    #[arg(long, value_name = "PATH")]
    health_socket: Option<PathBuf>,
    #[command(flatten)]
    host_root: crate::host_root::HostRootArgs,
}

/// The command's output.
#[derive(Serialize)]
struct Report<'a> {
    /// The worst verdict of any check.
    verdict: Verdict,
    checks: Vec<Row<'a>>,
}

/// The result for one declaration.
#[derive(Serialize)]
struct Row<'a> {
    kind: Kind,
    name: &'a str,
    verdict: Verdict,
    reason: Reason,
    message: &'a str,
    #[serde(rename = "otherFailures", skip_serializing_if = "Vec::is_empty")]
    other_failures: Vec<OtherFailure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<&'a ProcessEvidence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    health: Option<&'a HealthEvidence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    conformance: Option<&'a ConformanceEvidence>,
    /// The reason of each instance of a template.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    instances: BTreeMap<&'a str, Reason>,
}

pub fn run(args: &Args) -> ExitCode {
    let host_name = || rustix::system::uname().nodename().to_string_lossy().to_lowercase();
    let node = args.node_name.clone().unwrap_or_else(host_name);
    let spec = match args.input.read().and_then(|manifests| build_spec(&manifests, &node, &args.node_labels)) {
        Ok(spec) => spec,
        Err(errors) => return manifests::refuse(&errors),
    };
    let socket = args.health_socket.clone().filter(|_| !spec.trust_bindings.is_empty());
    // The files that listening creates. They must not exist yet, and are removed at the end.
    let own_files: Vec<_> =
        socket.iter().flat_map(|path| [path.clone(), path.with_file_name(NODE_NAME_FILE)]).collect();
    if let Some(path) = own_files.iter().find(|path| path.symlink_metadata().is_ok()) {
        return fail(BAD_INPUT, format_args!("{path:?} is in use, or left over; give a socket in another directory"));
    }
    let verify = || -> anyhow::Result<_> {
        let findings = verify_once(&spec, args.host_root.get(), &node, socket)?;
        let report = Report::new(&findings);
        Ok((report.render(args.output)?, report.verdict))
    };
    let verified = verify();
    for path in &own_files {
        let _ = std::fs::remove_file(path);
    }
    match verified {
        Ok((text, verdict)) => finish(&text, exit_code(verdict)),
        Err(error) => fail(FAILURE, error),
    }
}

/// Builds the spec that the operator would write for this node. A declaration that cannot be verified is an error.
fn build_spec(
    manifests: &Manifests,
    node: &str,
    labels: &[(String, String)],
) -> Result<NodeReportSpec, Vec<manifests::Error>> {
    let plan = Plan::compile(&manifests.declarations);
    let labels: Labels = labels.iter().cloned().collect();
    let mut targets =
        if labels.is_empty() { plan.selecting_ignoring_labels(node) } else { plan.selecting(node, &labels) };
    let refused = plan::refuse_excess(&mut targets, |_| false);
    let spec = plan::report_spec(&targets, 0);
    let invalid = plan.entries().filter_map(|(key, target)| Some((key, target.err()?)));
    let mut errors: Vec<_> =
        invalid.chain(refused).map(|(key, outcome)| manifests.error(key, outcome.message())).collect();
    if errors.is_empty() && targets.is_empty() {
        errors.push(manifests::Error::general(
            "no declaration selects a node with those labels, so nothing can be verified",
        ));
    }
    if errors.is_empty() { Ok(spec) } else { Err(errors) }
}

/// Runs every check of `spec` on this host. With a `socket`, it also listens there for signed health.
pub fn verify_once(
    spec: &NodeReportSpec,
    host_root: HostRoot,
    node: &str,
    socket: Option<PathBuf>,
) -> anyhow::Result<BTreeMap<DeclarationKey, Finding>> {
    let health =
        HealthOptions { socket, rate: HEALTH_RATE, rudp: None, projection: None, query: None, state_directory: None };
    let runtime = crate::runtime::current_thread()?;
    let findings = runtime.block_on(verify_until_settled(spec, host_root, Endpoints::open(node, &health)?));
    // A read of a hung file may never end.
    runtime.shutdown_background();
    Ok(findings)
}

/// Verifies again and again, until no check is still in progress.
///
/// A daemon that has only just started gets a moment to settle. A daemon that has yet to pass a probe, to publish its
/// health or to write its receipt gets the time that its declaration allows.
async fn verify_until_settled(
    spec: &NodeReportSpec,
    host_root: HostRoot,
    endpoints: Endpoints,
) -> BTreeMap<DeclarationKey, Finding> {
    let mut verifier =
        Verifier::new(host_root, nodevouch_reporter::PrivateSocket::Direct, endpoints, None, Prober::direct(host_root));
    verifier.set_spec(spec);
    let mut findings = BTreeMap::new();
    let expected = spec.keys().count();
    let mut settle_deadline = None;
    loop {
        findings.extend(verifier.verify().await.into_iter().map(|verified| (verified.key, verified.finding)));
        // The deadline counts from the end of the first pass.
        let deadline = *settle_deadline.get_or_insert_with(|| nodevouch_host::now() + SETTLE * 2);
        let has_reason = |reason| findings.values().flat_map(Finding::outcomes).any(|outcome| outcome.reason == reason);
        let starting = has_reason(Reason::Starting) && nodevouch_host::now() < deadline;
        if findings.len() >= expected && !starting && !IN_PROGRESS.into_iter().any(has_reason) {
            return findings;
        }
        verifier.wait(starting.then_some(deadline)).await;
    }
}

impl<'a> Report<'a> {
    fn new(findings: &'a BTreeMap<DeclarationKey, Finding>) -> Self {
        let row = |(key, finding): (&'a DeclarationKey, &'a Finding)| Row {
            kind: key.kind,
            name: &key.name,
            verdict: finding.outcome.verdict(),
            reason: finding.outcome.reason,
            message: finding.outcome.message(),
            other_failures: finding.other_failures.iter().map(Into::into).collect(),
            evidence: finding.evidence.as_deref(),
            health: finding.health.as_deref(),
            conformance: finding.conformance.as_deref(),
            instances: finding.instances.iter().map(|instance| (&*instance.name, instance.reason)).collect(),
        };
        let checks: Vec<_> = findings.iter().map(row).collect();
        Self { verdict: checks.iter().map(|row| row.verdict).min().unwrap_or(Verdict::Unknown), checks }
    }

    fn render(&self, output: Output) -> serde_json::Result<String> {
        match output {
            Output::Json => serde_json::to_string_pretty(self),
            Output::Table => Ok(self.table()),
        }
    }

    fn table(&self) -> String {
        let lines = |row: &Row| {
            let pid = row.evidence.map_or_else(|| "-".to_owned(), |evidence| evidence.process_id.to_string());
            let line = |reason: Reason, message: &str| {
                let verdict = reason.verdict().to_string();
                [row.kind.to_string(), row.name.into(), verdict, reason.to_string(), pid.clone(), message.into()]
            };
            let others = row.other_failures.iter().map(|other| line(other.reason, &other.message));
            [line(row.reason, row.message)].into_iter().chain(others).collect::<Vec<_>>()
        };
        table(["KIND", "NAME", "VERDICT", "REASON", "PID", "MESSAGE"], self.checks.iter().flat_map(lines))
    }
}
