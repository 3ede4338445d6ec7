//! `nodevouch why`: explains one node's verdicts, and what to do about them.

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
    format::paint,
    view::{self, DeclarationView, NodeOutcome, Nodes},
};
use crate::{
    cluster::{Cluster, TIMEOUT},
    exit::{exit_code, finish},
    parse::validated,
};

/// The fields of a spec that the Expected line leaves out. They say where a declaration applies and how its daemon may
/// be changed, and not what must be true on a node.
const NOT_EXPECTATIONS: [&str; 12] = [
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
    #[arg(value_parser = validated::<ObjectName>)]
    node: ObjectName,
    /// A DaemonIdentity [default: every one that is not verified there]
    #[arg(value_parser = validated::<ObjectName>)]
    daemon: Option<ObjectName>,
    #[command(flatten)]
    cluster: Cluster,
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let client = args.cluster.connect().await?;
    let node = &*args.node;
    let nodes = view::nodes(&client).await?;
    let node_view = nodes.get(node).with_context(|| format!("there is no Node {node}, or it is terminating"))?;
    let mut declarations = view::declarations(&client, &nodes).await?;
    declarations.retain(|declaration| args.daemon.as_deref().is_none_or(|daemon| declaration.subject() == daemon));
    ensure!(
        !declarations.is_empty(),
        "{} is declared; see nodevouch status",
        if args.daemon.is_some() { "no such daemon" } else { "nothing" }
    );
    let report = within(TIMEOUT, Api::<NodeReport>::all(client.clone()).get_opt(node)).await?;
    let report = report.and_then(|report| report.status);
    let transition = within(TIMEOUT, Api::<NodeTransition>::all(client).get_opt(node)).await?;
    let records: Vec<_> = transition.and_then(|transition| transition.status).unwrap_or_default().records().collect();

    let mut text = String::new();
    let mut verified = Vec::new();
    let mut verdicts = Vec::new();
    for declaration in &declarations {
        let check = report.iter().flat_map(|report| &report.checks).find(|check| check.key() == declaration.key);
        let Some(outcome) = outcome_on_node(args, declaration, &nodes, check) else { continue };
        verdicts.push(outcome.verdict());
        if outcome.verdict() == Verdict::Verified && args.daemon.is_none() {
            let note = if outcome.reason == Reason::NotApplicable { " (not applicable)" } else { "" };
            verified.push(format!("{}{note}", declaration.key));
        } else {
            let last_transition = records.iter().rfind(|record| record.daemon == declaration.subject());
            text += &explain(node, declaration, &outcome, check, last_transition);
        }
    }
    ensure!(!verdicts.is_empty(), "no such declaration selects {node}");
    let mut notes: Vec<_> =
        report.iter().flat_map(|report| &report.notices).map(|notice| ("Notice", notice.clone())).collect();
    if !verified.is_empty() {
        notes.push(("Verified", verified.join(", ")));
    }
    let gate = &node_view.facts.gate;
    if gate.tainted {
        let message = gate.condition.as_ref().and_then(|condition| condition.message().split_once(';'));
        let cause = message.map(|(cause, _)| format!(": {cause}")).unwrap_or_default();
        notes.push(("Gate", format!("its taint keeps new pods off this node{cause}")));
    }
    text += &labelled(&notes, "");
    Ok(finish(&text, exit_code(verdicts.into_iter().min().unwrap_or(Verdict::Unknown))))
}

/// Returns a declaration's outcome on the node, from its status and from the node's own `check`. `None` if the
/// declaration has nothing to do with the node.
fn outcome_on_node(
    args: &Args,
    declaration: &DeclarationView,
    nodes: &Nodes,
    check: Option<&CheckResult>,
) -> Option<Outcome> {
    let Some(cell) = declaration.on_node(&args.node, nodes) else {
        // A declaration that does not select this node is still shown if it may have been meant to. A Verified one
        // never is: that it is allowed to select no node says nothing of this node.
        let may_be_meant = declaration.unverifiable || (args.daemon.is_some() && declaration.selected.is_empty());
        let outcome = declaration.outcome();
        return (may_be_meant && outcome.verdict() != Verdict::Verified).then_some(outcome);
    };
    Some(match (cell, check.map(CheckResult::outcome)) {
        (NodeOutcome::Unverified(outcome), _) => outcome,
        // The report may be newer than the status.
        (NodeOutcome::Verified, reported) => reported.unwrap_or(Reason::NoReport.into()),
        (NodeOutcome::Unlisted, Some(reported)) if reported.verdict() != Verdict::Verified => reported,
        (NodeOutcome::Unlisted, _) => Outcome::new(
            Reason::AwaitingEvidence,
            "its status lists too few nodes to tell whether the operator believes this one; run nodevouch doctor",
        ),
    })
}

/// Formats one line for each pair of a label and a text.
fn labelled(rows: &[(&str, String)], indent: &str) -> String {
    rows.iter().map(|(label, text)| format!("{indent}{label:12}{}\n", printable(text, 4096))).collect()
}

/// Returns the paragraph about one declaration on the node.
fn explain(
    node: &str,
    declaration: &DeclarationView,
    outcome: &Outcome,
    check: Option<&CheckResult>,
    last_transition: Option<&TransitionRecord>,
) -> String {
    let (found, fix) = outcome.finding_and_fix();
    let mut lines = vec![("Expected", declaration.spec.as_ref().map(expected).unwrap_or_default())];
    if !found.is_empty() {
        lines.push(("Found", found.to_owned()));
    }
    match check {
        Some(check) if check.reason == outcome.reason => {
            lines.extend(
                check.other_failures.iter().map(|other| ("Also", format!("{}: {}", other.reason, other.message))),
            );
            if let Some(evidence) = &check.evidence {
                lines.push(("Evidence", one_line(&serde_json::json!(evidence))));
            }
            lines.push(("Since", ago(check.since.0)));
        }
        Some(check) => lines.push(("Last report", format!("{} since {}", check.reason, ago(check.since.0)))),
        None => {}
    }
    let transition = match last_transition {
        Some(TransitionRecord { action, proposal, proposer, step, cause, time, .. }) => {
            format!("{action} {proposal} by {proposer}: {step}/{} at {}", cause.reason, ago(time.0))
        }
        None => "none on record".into(),
    };
    lines.push(("Transition", transition));
    if outcome.verdict() != Verdict::Verified {
        let command = suggested_command(outcome.reason, &declaration.subject(), node);
        let steps: Vec<_> = fix.map(String::from).into_iter().chain(command).collect();
        let next = if steps.is_empty() {
            format!("see {} in the manual's reasons", outcome.reason)
        } else {
            steps.join("; or ")
        };
        lines.push(("Next", next));
    }
    let verdict = paint(outcome.verdict(), format!("{}/{}", outcome.verdict(), outcome.reason));
    format!("{} on {node}: {verdict}\n{}\n", declaration.key, labelled(&lines, "  "))
}

/// Returns the nodevouch command that is likely to fix `reason`, if there is one.
fn suggested_command(reason: Reason, daemon: &str, node: &str) -> Option<String> {
    let action = match reason {
        Reason::UnitInactive => "start",
        Reason::UnitFailed | Reason::ProcessExited => "restart",
        _ if reason.is_stale() => "restart",
        Reason::Overridden | Reason::OverrideViolated => "lift-override",
        _ if reason.is_conformance_finding() => return Some(format!("nodevouch harden {daemon}")),
        _ => return None,
    };
    Some(format!("nodevouch propose {action} {daemon} --node {node}"))
}

/// Formats a time together with how long ago it was.
fn ago(time: Timestamp) -> String {
    let seconds = Timestamp::now().duration_since(time).as_secs().max(0);
    format!("{time} ({:#} ago)", jiff::SignedDuration::from_secs(seconds))
}

/// Says what a spec requires of a node.
fn expected(spec: &Spec) -> String {
    let mut required = match spec {
        Spec::Identity(spec) => serde_json::json!(spec),
        Spec::Receipt(spec) => serde_json::json!(spec),
        Spec::Binding(spec) => serde_json::json!(spec),
        Spec::Registry(spec) => return format!("the accounts and directories of the prefix {}", spec.prefix),
    };
    if let Some(fields) = required.as_object_mut() {
        fields.retain(|name, _| !NOT_EXPECTATIONS.contains(&name.as_str()));
    }
    let text = one_line(&required);
    if text.is_empty() { "a process that has started in this boot".into() } else { text }
}

/// Formats JSON on one line, with no braces or quotes.
fn one_line(value: &Value) -> String {
    match value {
        Value::Object(all) => {
            all.iter().map(|(name, value)| format!("{name} {}", one_line(value))).collect::<Vec<_>>().join(", ")
        }
        Value::Array(all) => format!("[{}]", all.iter().map(one_line).collect::<Vec<_>>().join("; ")),
        Value::String(text) => text.split_whitespace().collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}
