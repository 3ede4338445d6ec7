//! `nodevouch check`: the reporter's verification, once, on this host.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use nodevouch_api::{
    ConformanceEvidence, DeclarationKey, HealthEvidence, Kind, Labels, NodeReportSpec, ProcessEvidence, Reason, Verdict,
};
use nodevouch_evidence::NODE_NAME_FILE;
use nodevouch_model::{plan, plan::Plan};
use nodevouch_reporter::{Endpoints, HealthOptions, HostRoot, Source, Verifier};
use nodevouch_verify::daemon::{Finding, SETTLE};
use serde::Serialize;

use crate::{
    BAD_INPUT, FAILURE, Output, fail, finish,
    manifests::{self, Manifests},
    serve::HEALTH_RATE,
    table,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: manifests::Args,
    /// How to print the verdicts
    #[arg(long, short, default_value = "table")]
    output: Output,
    /// Verify only what selects a Node with these labels [default: everything, whatever its nodeSelector]
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = crate::pair)]
    node_labels: Vec<(String, String)>,
    /// The name of this host's Node, for TrustBindings [default: the host's name]
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    node_name: Option<String>,
    /// Listen here in a reporter's place, and give each TrustBinding its maxSilence to be heard [default: they are Unknown]
    #[arg(long, value_name = "PATH")]
    health_socket: Option<PathBuf>,
    #[command(flatten)]
    host_root: crate::host_root::HostRootArgs,
}

#[derive(Serialize)]
struct Report<'a> {
    /// The worst of the checks.
    verdict: Verdict,
    checks: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    kind: Kind,
    name: &'a str,
    verdict: Verdict,
    reason: Reason,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<&'a ProcessEvidence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    health: Option<&'a HealthEvidence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    conformance: Option<&'a ConformanceEvidence>,
}

pub fn run(args: &Args) -> ExitCode {
    let host_name = || rustix::system::uname().nodename().to_string_lossy().to_lowercase();
    let node = args.node_name.clone().unwrap_or_else(host_name);
    let spec = match args.input.read().and_then(|manifests| spec(&manifests, &node, &args.node_labels)) {
        Ok(spec) => spec,
        Err(errors) => return manifests::refuse(&errors),
    };
    let socket = args.health_socket.clone().filter(|_| !spec.trust_bindings.is_empty());
    let own_files: Vec<_> =
        socket.iter().flat_map(|path| [path.clone(), path.with_file_name(NODE_NAME_FILE)]).collect();
    if let Some(path) = own_files.iter().find(|path| path.symlink_metadata().is_ok()) {
        return fail(BAD_INPUT, format_args!("{path:?} is in use, or left over; give a socket in another directory"));
    }
    let verify = || -> anyhow::Result<_> {
        let findings = findings(&spec, args.host_root.get(), &node, socket)?;
        let report = Report::new(&findings);
        Ok((report.render(args.output)?, report.verdict))
    };
    let verified = verify();
    own_files.iter().for_each(|path| drop(std::fs::remove_file(path)));
    match verified {
        Ok((text, verdict)) => {
            finish(&text, if verdict == Verdict::Verified { ExitCode::SUCCESS } else { FAILURE.into() })
        }
        Err(error) => fail(FAILURE, error),
    }
}

fn spec(
    manifests: &Manifests,
    node: &str,
    labels: &[(String, String)],
) -> Result<NodeReportSpec, Vec<manifests::Error>> {
    let (plan, labels) = (Plan::compile(&manifests.declarations), labels.iter().cloned().collect::<Labels>());
    let targets = if labels.is_empty() { plan.whatever_its_labels(node) } else { plan.selecting(node, &labels) };
    let spec = plan::report_spec(&targets, 0);
    let unprovable = plan.entries().filter_map(|(key, target)| Some((key, target.err()?)));
    let left_out = targets.iter().filter_map(|(key, _)| Some((*key, plan::left_out(&spec, key)?)));
    let mut errors: Vec<_> =
        unprovable.chain(left_out).map(|(key, outcome)| manifests.error(key, outcome.message())).collect();
    if errors.is_empty() && targets.is_empty() {
        errors.push(manifests::Error::general(
            "no declaration selects a node with those labels, so nothing can be verified",
        ));
    }
    if errors.is_empty() { Ok(spec) } else { Err(errors) }
}

pub fn findings(
    spec: &NodeReportSpec,
    host_root: HostRoot,
    node: &str,
    socket: Option<PathBuf>,
) -> anyhow::Result<BTreeMap<DeclarationKey, Finding>> {
    let health = HealthOptions { socket, rate: HEALTH_RATE, rudp: None, projection: None, state_directory: None };
    Ok(crate::runtime()?.block_on(verify(spec, host_root, Endpoints::open(node, &health)?)))
}

/// A daemon that has only just started gets the moment that it needs to prove itself, and one that has yet to be heard
/// or to write its receipt gets the time that its declaration allows.
async fn verify(spec: &NodeReportSpec, host_root: HostRoot, endpoints: Endpoints) -> BTreeMap<DeclarationKey, Finding> {
    let (mut verifier, mut findings) = (Verifier::new(host_root, endpoints, None), BTreeMap::new());
    verifier.set_spec(spec);
    let mut patience = None;
    loop {
        findings.extend(verifier.verify().await.into_iter().map(|verified| (verified.key, verified.finding)));
        let patience = *patience.get_or_insert_with(|| nodevouch_host::now() + SETTLE * 2);
        let any = |reason| findings.values().any(|finding: &Finding| finding.outcome.reason == reason);
        let starting = any(Reason::Starting) && nodevouch_host::now() < patience;
        if !starting
            && ![Reason::AwaitingHealth, Reason::AwaitingReceipt, Reason::Hashing, Reason::PurgeScanning]
                .into_iter()
                .any(any)
        {
            return findings;
        }
        verifier.wait(starting.then_some(patience)).await;
    }
}

impl<'a> Report<'a> {
    fn new(findings: &'a BTreeMap<DeclarationKey, Finding>) -> Self {
        let row =
            |(key, Finding { outcome, evidence, health, conformance, .. }): (&'a DeclarationKey, &'a Finding)| Row {
                kind: key.kind,
                name: &key.name,
                verdict: outcome.verdict(),
                reason: outcome.reason,
                message: outcome.message(),
                evidence: evidence.as_deref(),
                health: health.as_deref(),
                conformance: conformance.as_deref(),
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
        let row = |row: &Row| {
            let pid = row.evidence.map_or_else(|| "-".to_owned(), |evidence| evidence.process_id.to_string());
            [
                row.kind.to_string(),
                row.name.into(),
                row.verdict.to_string(),
                row.reason.to_string(),
                pid,
                row.message.into(),
            ]
        };
        table(["KIND", "NAME", "VERDICT", "REASON", "PID", "MESSAGE"], self.checks.iter().map(row))
    }
}
