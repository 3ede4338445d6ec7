//! `nodevouch why`.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use kube::Api;
use nodevouch_api::{
    CheckResult, NodeReport, NodeTransition, ObjectName, Outcome, Reason, Spec, TransitionRecord, Verdict, printable,
};
use nodevouch_cluster::within;
use serde_json::Value;

use super::{
    exit_code, paint,
    view::{self, Cell, Declared},
};
use crate::{
    cluster::{Cluster, TIMEOUT},
    finish, text,
};

/// What a spec says of where it applies and how it may be changed, and not of what a node must prove.
const UNASKED: [&str; 12] = [
    "daemon",
    "nodeSelector",
    "nodeName",
    "maxUnverified",
    "allowEmpty",
    "gate",
    "sensitivity",
    "disruption",
    "recovery",
    "repair",
    "inferStops",
    "purge",
];

#[derive(clap::Args)]
pub struct Args {
    /// The Node
    #[arg(value_parser = text::<ObjectName>)]
    node: ObjectName,
    /// A DaemonIdentity [default: every one that is not verified there]
    #[arg(value_parser = text::<ObjectName>)]
    daemon: Option<ObjectName>,
    #[command(flatten)]
    cluster: Cluster,
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let (client, node) = (args.cluster.connect().await?, &*args.node);
    let nodes = view::nodes(&client).await?;
    let (facts, _) = nodes.get(node).with_context(|| format!("there is no Node {node}, or it is terminating"))?;
    let mut declared = view::declarations(&client, &nodes).await?;
    declared.retain(|one| args.daemon.as_deref().is_none_or(|daemon| one.subject() == daemon));
    ensure!(
        !declared.is_empty(),
        "{} is declared; see nodevouch status",
        if args.daemon.is_some() { "no such daemon" } else { "nothing" }
    );
    let report = within(TIMEOUT, Api::<NodeReport>::all(client.clone()).get_opt(node)).await?.and_then(|it| it.status);
    let transition = within(TIMEOUT, Api::<NodeTransition>::all(client).get_opt(node)).await?.and_then(|it| it.status);
    let records: Vec<_> = transition.unwrap_or_default().records().collect();

    let (mut text, mut verified, mut verdicts) = (String::new(), Vec::new(), Vec::new());
    for one in &declared {
        let check = report.iter().flat_map(|report| &report.checks).find(|check| check.key() == one.key);
        let outcome = match (one.on(node, &nodes), check.map(CheckResult::outcome)) {
            // That it may select no node says nothing of this one.
            (None, _) if one.outcome().verdict() == Verdict::Verified => continue,
            (None, _) if one.unprovable || (args.daemon.is_some() && one.selected.is_empty()) => one.outcome(),
            (None, _) => continue,
            (Some(Cell::Unverified(outcome)), _) => outcome,
            // The report may be newer than the status.
            (Some(Cell::Verified), said) => said.unwrap_or(Reason::NoReport.into()),
            (Some(Cell::Unlisted), Some(said)) if said.verdict() != Verdict::Verified => said,
            (Some(Cell::Unlisted), _) => Outcome::new(
                Reason::AwaitingEvidence,
                "its status lists too few nodes to tell whether the operator believes this one; run nodevouch doctor",
            ),
        };
        verdicts.push(outcome.verdict());
        if outcome.verdict() == Verdict::Verified && args.daemon.is_none() {
            verified.push(one.key.to_string());
        } else {
            text += &explain(node, one, &outcome, check, records.iter().rfind(|record| record.daemon == one.subject()));
        }
    }
    ensure!(!verdicts.is_empty(), "no such declaration selects {node}");
    let mut notes: Vec<_> =
        report.iter().flat_map(|report| &report.notices).map(|notice| ("Notice", notice.clone())).collect();
    notes.extend((!verified.is_empty()).then(|| ("Verified", verified.join(", "))));
    let cause = facts
        .gate
        .condition
        .as_ref()
        .and_then(|it| it.message().split_once(';'))
        .map(|(cause, _)| format!(": {cause}"));
    let held = format!("its taint keeps new pods off this node{}", cause.unwrap_or_default());
    notes.extend(facts.gate.tainted.then_some(("Gate", held)));
    Ok(finish(&(text + &rows(&notes, "")), exit_code(verdicts.into_iter().min().unwrap_or(Verdict::Unknown))))
}

fn rows(rows: &[(&str, String)], indent: &str) -> String {
    rows.iter().map(|(label, text)| format!("{indent}{label:12}{}\n", printable(text, 4096))).collect()
}

fn explain(
    node: &str,
    one: &Declared,
    outcome: &Outcome,
    check: Option<&CheckResult>,
    last: Option<&TransitionRecord>,
) -> String {
    let (found, cure) = outcome.finding_and_cure();
    let current = check.filter(|check| check.reason == outcome.reason);
    let mut lines = vec![("Expected", one.spec.as_ref().map(expected).unwrap_or_default())];
    lines.extend((!found.is_empty()).then(|| ("Found", found.to_owned())));
    lines.extend(
        current
            .and_then(|check| check.evidence.as_ref())
            .map(|evidence| ("Evidence", fields(&serde_json::json!(evidence)))),
    );
    lines.extend(check.map(|check| match current {
        Some(_) => ("Since", ago(check.since.0)),
        None => ("Last report", format!("{} since {}", check.reason, ago(check.since.0))),
    }));
    lines.push((
        "Transition",
        last.map_or(
            "none on record".into(),
            |TransitionRecord { action, proposal, proposer, step, cause, time, .. }| {
                format!("{action} {proposal} by {proposer}: {step}/{} at {}", cause.reason, ago(time.0))
            },
        ),
    ));
    if outcome.verdict() != Verdict::Verified {
        let action = match outcome.reason {
            Reason::UnitInactive => Some("start"),
            Reason::UnitFailed | Reason::ProcessExited | Reason::ExecutableReplaced | Reason::RestartRequired => {
                Some("restart")
            }
            Reason::Overridden | Reason::OverrideViolated => Some("lift-override"),
            _ => None,
        };
        let command = action.map(|action| format!("nodevouch propose {action} {} --node {node}", one.subject()));
        let command =
            command.or(outcome.reason.is_conformance_finding().then(|| format!("nodevouch harden {}", one.subject())));
        let steps: Vec<_> = cure.map(String::from).into_iter().chain(command).collect();
        lines.push((
            "Next",
            if steps.is_empty() {
                format!("see {} in the manual's reasons", outcome.reason)
            } else {
                steps.join("; or ")
            },
        ));
    }
    let verdict = paint(outcome.verdict(), format!("{}/{}", outcome.verdict(), outcome.reason));
    format!("{} on {node}: {verdict}\n{}\n", one.key, rows(&lines, "  "))
}

fn ago(time: Timestamp) -> String {
    let seconds = Timestamp::now().duration_since(time).as_secs().max(0);
    format!("{time} ({:#} ago)", jiff::SignedDuration::from_secs(seconds))
}

fn expected(spec: &Spec) -> String {
    let mut asked = match spec {
        Spec::Identity(spec) => serde_json::json!(spec),
        Spec::Receipt(spec) => serde_json::json!(spec),
        Spec::Binding(spec) => serde_json::json!(spec),
        Spec::Registry(spec) => return format!("the accounts and directories of the prefix {}", spec.prefix),
    };
    asked.as_object_mut().into_iter().for_each(|fields| fields.retain(|name, _| !UNASKED.contains(&name.as_str())));
    Some(fields(&asked))
        .filter(|text| !text.is_empty())
        .unwrap_or_else(|| "a process that has started in this boot".into())
}

fn fields(value: &Value) -> String {
    match value {
        Value::Object(all) => {
            all.iter().map(|(name, value)| format!("{name} {}", fields(value))).collect::<Vec<_>>().join(", ")
        }
        Value::Array(all) => format!("[{}]", all.iter().map(fields).collect::<Vec<_>>().join("; ")),
        Value::String(text) => text.split_whitespace().collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}
