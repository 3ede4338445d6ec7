//! `nodevouch receipt verify`: builds declarations from the options, and runs the reporter's own checks on them.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, anyhow};
use nodevouch_api::{DeclarationKey, Kind, NodeReportSpec, Reason, Spec, Verdict};
use nodevouch_evidence::receipt::{Name, active_path};
use nodevouch_model::plan::{Declaration, Plan, report_spec};
use nodevouch_verify::daemon::{Finding, StepResult, step_results, steps};
use serde::Serialize;
use serde_json::{Value, json};

use super::peek::peek;
use crate::{
    check,
    exit::{BAD_INPUT, FAILURE, exit_code, fail, finish},
    output::{Output, table},
};

/// The name of the two declarations that are built from the options.
const NAME: &str = "receipt";

#[derive(clap::Args)]
pub struct Args {
    /// A startup receipt, or the shutdown receipt beside one
    path: PathBuf,
    /// The daemon that the receipt must name [default: any]
    #[arg(long, value_name = "NAME")]
    daemon: Option<String>,
    /// The systemd unit or OpenRC service whose main process the receipt must be about
    /// [default: the process alone is checked]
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
    /// The version that the receipt must state
    #[arg(long)]
    version: Option<String>,
    /// The budget for the daemon's start
    #[arg(long, value_name = "DURATION")]
    start_to_active: Option<String>,
    /// How to print the checks
    #[arg(long, short, default_value = "table")]
    output: Output,
    #[command(flatten)]
    host_root: crate::host_root::HostRootArgs,
}

/// One line of the output.
#[derive(Serialize)]
struct Row<'a> {
    check: &'a str,
    /// `None` if the check was not reached.
    verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    message: &'a str,
}

pub fn run(args: &Args) -> ExitCode {
    // `Some` if PATH is a shutdown receipt.
    let active = active_path(&args.path);
    let spec = match build_spec(args, active.as_ref().unwrap_or(&args.path)) {
        Ok(spec) => spec,
        Err(error) => return fail(BAD_INPUT, error),
    };
    let key = DeclarationKey::new(Kind::StartupReceipt, NAME);
    match check::verify_once(&spec, args.host_root.get(), "", None)
        .and_then(|mut all| all.remove(&key).context("no verdict"))
    {
        Ok(finding) => report(&spec, &finding, active.is_some(), args.output),
        Err(error) => fail(FAILURE, error),
    }
}

/// Builds a DaemonIdentity and a StartupReceipt for the startup receipt at `path`, and compiles them.
fn build_spec(args: &Args, path: &Path) -> Result<NodeReportSpec> {
    let path = std::path::absolute(path)?;
    // PATH is a path on the host. In a container, the file is reached through the host's root.
    let local_path = args.host_root.get().root().join(path.strip_prefix("/")?);
    let mut identity = args.unit.as_ref().map_or_else(|| json!({"init": "None"}), |unit| json!({"unit": unit}));
    match &args.user {
        Some(user) => match user.parse::<u32>() {
            Ok(uid) => identity["uid"] = json!(uid),
            Err(_) => identity["user"] = json!(user),
        },
        None => identity["uid"] = json!(local_path.symlink_metadata().map_or(0, |file| file.uid())),
    }
    // Without --daemon any name passes, so expect the one that the receipt states.
    let stated_name = peek(&local_path).ok().and_then(|receipt| {
        let (Name::Daemon(name) | Name::Instance(name)) = receipt.name;
        nodevouch_api::Identifier::try_from(name).ok().map(|name| name.to_string())
    });
    let has_executable = args.executable.is_some() || !args.sha256.is_empty();
    let receipt = json!({
        "daemon": NAME,
        "daemonId": args.daemon.clone().or(stated_name),
        "path": path.to_str().context("PATH is not UTF-8")?,
        "executable": has_executable.then(|| json!({"path": args.executable, "sha256": args.sha256})),
        "version": args.version,
        "budget": args.start_to_active.as_ref().map(|budget| json!({"startToActive": budget})),
    });
    let declare = |(kind, spec): (Kind, Value)| {
        let spec = Spec::parse(kind, &spec)
            .map_err(|invalid| anyhow!("{}", invalid.to_string().trim_start_matches("spec.")))?;
        Ok((DeclarationKey::new(kind, NAME), Declaration::offline(spec)))
    };
    let declarations = [(Kind::DaemonIdentity, identity), (Kind::StartupReceipt, receipt)].into_iter().map(declare);
    Ok(report_spec(&Plan::compile(&declarations.collect::<Result<_>>()?).selecting_ignoring_labels(""), 0))
}

/// Prints each step with its verdict, and returns the exit code.
fn report(spec: &NodeReportSpec, finding: &Finding, is_shutdown: bool, output: Output) -> ExitCode {
    let outcome = &finding.outcome;
    let check_specs = spec.identities.iter().zip(&spec.startup_receipts);
    let steps: Vec<_> = check_specs.flat_map(|(identity, receipt)| steps(identity, receipt)).collect();
    let (verdict, message) = match (is_shutdown, outcome.reason) {
        (true, Reason::StoppedGracefully) => (Verdict::Verified, outcome.message()),
        (true, Reason::Started) => (Verdict::Failed, "the daemon is running, and a start never stands in for a stop"),
        (_, Reason::Listening) => (Verdict::Unknown, "the service is idle, so its receipt has not been checked"),
        _ => (outcome.verdict(), outcome.message()),
    };
    let mut rows = Vec::new();
    let results = step_results(&steps, finding);
    let is_from_a_step = results.contains(&StepResult::NotPassed(outcome));
    for (step, result) in steps.iter().zip(results) {
        let check = step.name;
        rows.push(match result {
            StepResult::Passed => Row { check, verdict: Some(Verdict::Verified), reason: None, message: step.proves },
            StepResult::NotReached => Row { check, verdict: None, reason: None, message: step.proves },
            StepResult::NotPassed(own) if own == outcome => {
                Row { check, verdict: Some(verdict), reason: Some(own.reason), message }
            }
            StepResult::NotPassed(other) => {
                Row { check, verdict: Some(other.verdict()), reason: Some(other.reason), message: other.message() }
            }
        });
    }
    if verdict != Verdict::Verified && !is_from_a_step {
        let check = if is_shutdown { "stop" } else { "host" };
        rows.push(Row { check, verdict: Some(verdict), reason: Some(outcome.reason), message });
    }
    let text = match output {
        Output::Json => {
            let reason = outcome.reason;
            let evidence = &finding.evidence;
            format!(
                "{:#}",
                json!({"verdict": verdict, "reason": reason, "message": message, "evidence": evidence, "checks": rows})
            )
        }
        Output::Table => {
            let cells = |row: &Row| {
                let verdict = row.verdict.map_or("-".into(), |verdict| verdict.to_string());
                let reason = row.reason.map_or("-".into(), |reason| reason.to_string());
                [row.check.into(), verdict, reason, row.message.into()]
            };
            table(["CHECK", "VERDICT", "REASON", "MESSAGE"], rows.iter().map(cells))
        }
    };
    finish(&text, exit_code(verdict))
}

#[cfg(test)]
mod tests {
    use nodevouch_api::Outcome;

    use super::*;

    #[test]
    fn a_service_that_is_idle_proves_neither_a_start_nor_a_stop() {
        let passes = |reason: Reason, is_shutdown| {
            report(&NodeReportSpec::default(), &Outcome::from(reason).into(), is_shutdown, Output::Table)
                == ExitCode::SUCCESS
        };
        assert!(passes(Reason::Started, false) && passes(Reason::StoppedGracefully, true));
        assert!(!passes(Reason::Listening, false) && !passes(Reason::Listening, true));
    }
}
