//! `nodevouch status`: shows every daemon on every node, once or as it changes.

use std::{process::ExitCode, time::Duration};

use anyhow::{Result, ensure};
use console::Term;
use kube::Client;
use nodevouch_api::{ConditionStatus, ObjectName, Verdict, printable};
use serde_json::{Value, json};

use super::{
    format::name_nodes,
    matrix,
    node_reports::Reports,
    open_proposals::{self, OpenProposal},
    reboots,
    view::{self, DeclarationView, NodeOutcome, Nodes, by_subject},
};
use crate::{
    cluster::Cluster,
    exit::{FAILURE, exit_code, finish},
    output::Output,
    parse::validated,
};

/// The most open proposals that the table mentions.
const MAX_PROPOSALS: usize = 10;
const REFRESH: Duration = Duration::from_secs(2);
/// Nodes are large, so `--watch` lists them again only once in this many rounds, or when a status's count disagrees.
const NODES_EVERY: u32 = 15;

#[derive(clap::Args)]
pub struct Args {
    /// Only this DaemonIdentity, with its receipts and bindings
    #[arg(value_parser = validated::<ObjectName>)]
    daemon: Option<ObjectName>,
    /// Only the nodes that match this label selector, as for kubectl
    #[arg(long, short = 'l', value_name = "SELECTOR")]
    selector: Option<String>,
    /// Keep showing the status as it changes
    #[arg(long, short)]
    watch: bool,
    /// How to print the status. With --watch, JSON is one line for each change
    #[arg(long, short, default_value = "table")]
    output: Output,
    #[command(flatten)]
    cluster: Cluster,
}

/// The part of the fleet that the arguments ask for.
struct Shown<'a> {
    declarations: Vec<DeclarationView>,
    nodes: &'a Nodes,
    proposals: Vec<OpenProposal>,
    /// The nodes that no DaemonIdentity selects.
    unselected: Vec<&'a String>,
}

/// Returns the fleet's verdict. It is never Verified while some node is `unselected`, since nothing is known of that one.
pub(super) fn fleet_verdict(declarations: &[DeclarationView], unselected: &[&String]) -> Verdict {
    worst_verdict(declarations).min(if unselected.is_empty() { Verdict::Verified } else { Verdict::Unknown })
}

/// Returns the worst verdict of the declarations, or Unknown if there are none.
pub(super) fn worst_verdict<'a>(declarations: impl IntoIterator<Item = &'a DeclarationView>) -> Verdict {
    declarations.into_iter().map(|declaration| declaration.outcome().verdict()).min().unwrap_or(Verdict::Unknown)
}

fn declaration_as_json(declaration: &DeclarationView) -> Value {
    let outcome = declaration.outcome();
    let status = declaration.status.as_ref().ok();
    json!({
        "kind": declaration.key.kind,
        "name": declaration.key.name,
        "verdict": outcome.verdict(),
        "reason": outcome.reason,
        "message": outcome.message(),
        "nodes": declaration.counts(),
        "reasons": status.map_or(&[][..], |status| &status.reasons),
        "problems": status.map_or(&[][..], |status| &status.problems),
    })
}

fn as_json(Shown { declarations, nodes, proposals, unselected }: &Shown) -> Value {
    let daemon = |(name, row): (String, Vec<&DeclarationView>)| {
        let declarations: Vec<_> = row.iter().copied().map(declaration_as_json).collect();
        json!({"name": name, "verdict": worst_verdict(row.iter().copied()), "declarations": declarations})
    };
    let daemons: Vec<_> = by_subject(declarations).into_iter().map(daemon).collect();
    json!({"verdict": fleet_verdict(declarations, unselected), "daemons": daemons, "taintedNodes": view::tainted(nodes), "rebootRequired": reboots::with_status(nodes, ConditionStatus::True),
        "unselectedNodes": unselected, "proposals": proposals})
}

fn as_text(Shown { declarations, nodes, proposals, unselected }: &Shown) -> String {
    if declarations.is_empty() {
        return "Nothing is declared for these nodes. Start with nodevouch discover.".into();
    }
    let mut text = matrix::render(declarations, nodes);
    if !unselected.is_empty() {
        text +=
            &format!("\nNothing is checked on {}; see nodevouch coverage\n", name_nodes(unselected, unselected.len()));
    }
    if !proposals.is_empty() {
        text.push('\n');
    }
    for proposal in proposals.iter().take(MAX_PROPOSALS) {
        text += &format!("{} {}\n", proposal.label(), proposal.describe());
    }
    if proposals.len() > MAX_PROPOSALS {
        text += &format!("{} more proposals are open; see kubectl get proposals\n", proposals.len() - MAX_PROPOSALS);
    }
    text
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let client = args.cluster.connect().await?;
    if args.watch {
        return watch(&client, args).await;
    }
    let (text, verdict) = read_fleet(&client, args, &mut None).await?;
    Ok(finish(&text, exit_code(verdict)))
}

/// Returns the text to print, and the worst verdict. It uses `cached_nodes` if there are any, and leaves the Nodes
/// there only if every status agrees with them.
async fn read_fleet(client: &Client, args: &Args, cached_nodes: &mut Option<Nodes>) -> Result<(String, Verdict)> {
    let nodes = match cached_nodes.take() {
        Some(nodes) => nodes,
        None => view::nodes(client).await?,
    };
    let mut declarations = view::declarations(client, &nodes).await?;
    let is_miscounted = declarations.iter().any(DeclarationView::is_miscounted);
    let matching = match &args.selector {
        Some(selector) => Some(view::matching(client, &nodes, selector).await?),
        None => None,
    };
    let shown_nodes = matching.as_ref().unwrap_or(&nodes);
    let mut unselected = view::unselected(&declarations, shown_nodes);
    let daemon = args.daemon.as_deref();
    if let Some(daemon) = daemon {
        declarations.retain(|declaration| declaration.subject() == daemon);
        ensure!(!declarations.is_empty(), "no daemon {daemon} is declared; see nodevouch status");
        unselected.clear();
    }
    if let Some(matching) = &matching {
        narrow(client, &mut declarations, &nodes, matching).await?;
    }
    let mut proposals = open_proposals::list(client).await?;
    proposals.retain(|proposal| proposal.concerns(daemon, |node| shown_nodes.contains_key(node)));
    let shown = Shown { declarations, nodes: shown_nodes, proposals, unselected };
    let text = match args.output {
        Output::Json if args.watch => as_json(&shown).to_string(),
        Output::Json => format!("{:#}", as_json(&shown)),
        Output::Table => as_text(&shown),
    };
    let verdict = fleet_verdict(&shown.declarations, &shown.unselected);
    if !is_miscounted {
        *cached_nodes = Some(nodes);
    }
    Ok((text, verdict))
}

/// Keeps the declarations that select one of the `matching` nodes, or may have been meant to, and counts only those
/// nodes.
async fn narrow(client: &Client, declarations: &mut Vec<DeclarationView>, all: &Nodes, matching: &Nodes) -> Result<()> {
    declarations.retain(|declaration| {
        declaration.unverifiable || matching.keys().any(|node| declaration.selected.contains(node))
    });
    let status_says_too_little = |declaration: &DeclarationView| {
        declaration.counts().not_applicable > 0
            || matching.keys().any(|node| declaration.on_node(node, all) == Some(NodeOutcome::Unlisted))
    };
    let reports = if declarations.iter().any(status_says_too_little) {
        Reports::read(client.clone(), declarations).await?
    } else {
        Reports::default()
    };
    for declaration in declarations.iter_mut().filter(|declaration| !declaration.unverifiable) {
        reports.resolve(declaration, all);
        declaration.narrow(matching);
    }
    Ok(())
}

/// Prints the status whenever it changes. Returns only if it cannot print.
async fn watch(client: &Client, args: &Args) -> Result<ExitCode> {
    let mut cached_nodes = None;
    let mut shown = String::new();
    for round in 1.. {
        if round % NODES_EVERY == 0 {
            cached_nodes = None;
        }
        let text = match read_fleet(client, args, &mut cached_nodes).await {
            Ok((text, _)) => text,
            // Show the error, so that the last status does not stay on the screen as if it still held.
            Err(error) => match args.output {
                Output::Json => json!({"verdict": Verdict::Unknown, "error": format!("{error:#}")}).to_string(),
                Output::Table => format!("Unknown: {}", printable(&format!("{error:#}"), 512)),
            },
        };
        if text != shown {
            shown = text;
            if Term::stdout().is_term() && matches!(args.output, Output::Table) {
                Term::stdout().clear_screen()?;
            }
            if finish(&shown, ExitCode::SUCCESS) != ExitCode::SUCCESS {
                break;
            }
        }
        tokio::time::sleep(REFRESH).await;
    }
    Ok(FAILURE.into())
}
