//! `nodevouch receipt verify`: the reporter's own verification, of declarations that are made up from the options.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, anyhow};
use nodevouch_api::{DeclarationKey, Kind, NodeReportSpec, Reason, Spec, Verdict};
use nodevouch_evidence::receipt::{Name, active_path};
use nodevouch_model::plan::{Declaration, Plan, report_spec};
use nodevouch_verify::daemon::{Finding, steps};
use serde::Serialize;
use serde_json::{Value, json};

use super::peek;
use crate::{BAD_INPUT, FAILURE, Output, check, fail, finish, table};

const NAME: &str = "receipt";

#[derive(clap::Args)]
pub struct Args {
    /// A startup receipt, or the shutdown receipt beside one
    path: PathBuf,
    /// The daemon that it must name [default: any]
    #[arg(long, value_name = "NAME")]
    daemon: Option<String>,
    /// The systemd unit or OpenRC service whose main process it must be about [default: the process alone is checked]
    #[arg(long)]
    unit: Option<String>,
    /// The daemon's user [default: the file's owner]
    #[arg(long, value_name = "NAME|UID")]
    user: Option<String>,
    /// The file that the process must run
    #[arg(long, value_name = "PATH")]
    executable: Option<String>,
    /// A digest that the file may have. May be repeated
    #[arg(long, value_name = "DIGEST")]
    sha256: Vec<String>,
    /// The version that it must state
    #[arg(long)]
    version: Option<String>,
    /// The budget for its start
    #[arg(long, value_name = "DURATION")]
    start_to_active: Option<String>,
    /// How to print the checks
    #[arg(long, short, default_value = "table")]
    output: Output,
    #[command(flatten)]
    host_root: crate::host_root::HostRootArgs,
}

#[derive(Serialize)]
struct Row<'a> {
    check: &'a str,
    /// Absent for one that was not reached.
    verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    message: &'a str,
}

pub fn run(args: &Args) -> ExitCode {
    let active = active_path(&args.path);
    let spec = match spec(args, active.as_ref().unwrap_or(&args.path)) {
        Ok(spec) => spec,
        Err(error) => return fail(BAD_INPUT, error),
    };
    let key = DeclarationKey::new(Kind::StartupReceipt, NAME);
    match check::findings(&spec, args.host_root.get(), "", None)
        .and_then(|mut all| all.remove(&key).context("no verdict"))
    {
        Ok(finding) => report(&spec, &finding, active.is_some(), args.output),
        Err(error) => fail(FAILURE, error),
    }
}

fn spec(args: &Args, path: &Path) -> Result<NodeReportSpec> {
    let path = std::path::absolute(path)?;
    // From a container the path is the host's.
    let seen = args.host_root.get().root().join(path.strip_prefix("/")?);
    let mut identity = args.unit.as_ref().map_or_else(|| json!({"init": "None"}), |unit| json!({"unit": unit}));
    match args.user.as_ref().map(|user| user.parse::<u32>().map_err(|_| user)) {
        Some(Err(name)) => identity["user"] = json!(name),
        Some(Ok(uid)) => identity["uid"] = json!(uid),
        None => identity["uid"] = json!(seen.symlink_metadata().map_or(0, |file| file.uid())),
    }
    let stated =
        peek(&seen).ok().map(|receipt| receipt.name).and_then(|(Name::Daemon(name) | Name::Instance(name))| {
            nodevouch_api::Identifier::try_from(name).ok().map(|name| name.to_string())
        });
    let executable = args.executable.is_some() || !args.sha256.is_empty();
    let receipt = json!({
        "daemon": NAME,
        "daemonId": args.daemon.clone().or(stated),
        "path": path.to_str().context("PATH is not UTF-8")?,
        "executable": executable.then(|| json!({"path": args.executable, "sha256": args.sha256})),
        "version": args.version,
        "budget": args.start_to_active.as_ref().map(|budget| json!({"startToActive": budget})),
    });
    let declare = |(kind, spec): (Kind, Value)| {
        let spec = Spec::parse(kind, &spec)
            .map_err(|invalid| anyhow!("{}", invalid.to_string().trim_start_matches("spec.")))?;
        Ok((DeclarationKey::new(kind, NAME), Declaration::offline(spec)))
    };
    let declarations = [(Kind::DaemonIdentity, identity), (Kind::StartupReceipt, receipt)].into_iter().map(declare);
    Ok(report_spec(&Plan::compile(&declarations.collect::<Result<_>>()?).whatever_its_labels(""), 0))
}

fn report(spec: &NodeReportSpec, finding: &Finding, of_stop: bool, output: Output) -> ExitCode {
    let (outcome, proofs) = (&finding.outcome, spec.identities.iter().zip(&spec.startup_receipts));
    let steps: Vec<_> = proofs.flat_map(|(identity, receipt)| steps(identity, receipt)).collect();
    let (verdict, message) = match (of_stop, outcome.reason) {
        (true, Reason::StoppedGracefully) => (Verdict::Verified, outcome.message()),
        (true, Reason::Started) => (Verdict::Failed, "the daemon is running, and a start never stands in for a stop"),
        _ => (outcome.verdict(), outcome.message()),
    };
    let deciding = steps.iter().position(|step| step.reasons.contains(&outcome.reason));
    let passed = deciding.unwrap_or(if outcome.reason == Reason::Started { steps.len() } else { 0 });
    let decision = |check| Row { check, verdict: Some(verdict), reason: Some(outcome.reason), message };
    let rows = steps.iter().enumerate().map(|(index, step)| match Some(index) == deciding {
        true => decision(step.name),
        false => Row {
            check: step.name,
            verdict: (index < passed).then_some(Verdict::Verified),
            reason: None,
            message: step.proves,
        },
    });
    let mut rows: Vec<_> = rows.collect();
    if deciding.is_none() && verdict != Verdict::Verified {
        rows.push(decision(if of_stop { "stop" } else { "host" }));
    }
    let text = match output {
        Output::Json => {
            let (reason, evidence) = (outcome.reason, &finding.evidence);
            format!(
                "{:#}",
                json!({"verdict": verdict, "reason": reason, "message": message, "evidence": evidence, "checks": rows})
            )
        }
        Output::Table => {
            let cells = |row: &Row| {
                let [verdict, reason] = [row.verdict.map(|v| v.to_string()), row.reason.map(|r| r.to_string())];
                [row.check.into(), verdict.unwrap_or("-".into()), reason.unwrap_or("-".into()), row.message.into()]
            };
            table(["CHECK", "VERDICT", "REASON", "MESSAGE"], rows.iter().map(cells))
        }
    };
    finish(&text, if verdict == Verdict::Verified { ExitCode::SUCCESS } else { FAILURE.into() })
}
