//! `nodevouch why`: explains one node's verdicts, and what to do about them.

mod paragraph;

use std::{collections::BTreeSet, process::ExitCode};

use anyhow::{Context, Result, ensure};
use kube::Api;
use nodevouch_api::{
    CheckResult, Kind, NodeReport, NodeTransition, ObjectName, Outcome, Reason, TransitionRecord, Verdict,
};
use nodevouch_cluster::within;

use self::paragraph::{OnNode, labelled};
use super::{
    open_proposals,
    view::{self, DeclarationView, NodeOutcome, Nodes},
};
use crate::{
    cluster::{Cluster, TIMEOUT},
    exit::{exit_code, finish},
    parse::validated,
};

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
    let transition = within(TIMEOUT, Api::<NodeTransition>::all(client.clone()).get_opt(node)).await?;
    let records: Vec<_> = transition.and_then(|transition| transition.status).unwrap_or_default().records().collect();

    let checks = report.as_ref().map_or(&[][..], |report| &report.checks);
    let mut all = Vec::new();
    for declaration in &declarations {
        let check = checks.iter().find(|check| check.key() == declaration.key);
        all.extend(outcome_on_node(args, declaration, &nodes, check).map(|outcome| OnNode {
            declaration,
            outcome,
            check,
        }));
    }
    // The sort is stable, so a daemon's identity stays ahead of its receipts and bindings.
    all.sort_by_key(|one| (one.outcome.verdict(), one.outcome.reason.gravity()));
    let verdict = all.first().with_context(|| format!("no such declaration selects {node}"))?.outcome.verdict();
    let (explained, verified): (Vec<_>, Vec<_>) =
        all.iter().partition(|one| one.outcome.verdict() != Verdict::Verified || args.daemon.is_some());
    let mut text = explain(node, explained, checks, &records);

    let proposals = open_proposals::list(&client).await?;
    let proposals =
        proposals.iter().filter(|proposal| proposal.concerns(args.daemon.as_deref(), |other| other == node));
    let mut notes: Vec<_> = proposals.map(|proposal| (proposal.label(), proposal.describe())).collect();
    notes.extend(report.iter().flat_map(|report| &report.notices).map(|notice| ("Notice", notice.clone())));
    if !verified.is_empty() {
        let name = |one: &OnNode| {
            let note = if one.outcome.reason == Reason::NotApplicable { " (not applicable)" } else { "" };
            format!("{}{note}", one.declaration.key)
        };
        notes.push(("Verified", verified.into_iter().map(name).collect::<Vec<_>>().join(", ")));
    }
    let gate = &node_view.facts.gate;
    if gate.tainted {
        let message = gate.condition.as_ref().and_then(|condition| condition.message().split_once(';'));
        let cause = message.map(|(cause, _)| format!(": {cause}")).unwrap_or_default();
        notes.push(("Gate", format!("its taint keeps new pods off this node{cause}")));
    }
    text += &labelled(&notes, "");
    Ok(finish(&text, exit_code(verdict)))
}

/// Returns a paragraph for each outcome, in the order of `left`. Those that say the same are folded into one.
fn explain(node: &str, mut left: Vec<&OnNode>, checks: &[CheckResult], records: &[TransitionRecord]) -> String {
    let mut text = String::new();
    while !left.is_empty() {
        let first = left.remove(0);
        let daemon = first.declaration.subject();
        let is_repeat = |other: &mut &OnNode| match first.outcome.verdict() {
            Verdict::Verified => false,
            Verdict::Unknown if other.outcome == first.outcome => true,
            Verdict::Unknown | Verdict::Failed => {
                other.outcome == first.outcome && other.declaration.subject() == daemon
            }
        };
        let same: Vec<_> = left.extract_if(.., is_repeat).collect();
        let daemons: BTreeSet<_> = same.iter().chain([&first]).map(|one| one.declaration.subject()).collect();
        if daemons.len() > 1 {
            text += &paragraph::of_several(node, &first.outcome, &Vec::from_iter(daemons));
        } else {
            let identity = checks.iter().find(|check| check.kind == Kind::DaemonIdentity && *check.name == *daemon);
            let last_transition = records.iter().rfind(|record| record.daemon == daemon);
            text += &paragraph::of_one(
                node,
                first,
                &same,
                identity.and_then(|check| check.unit.as_deref()),
                last_transition,
            );
        }
    }
    text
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
