//! `nodevouch status`: shows every daemon on every node, once or as it changes.

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use console::Term;
use kube::Client;
use nodevouch_api::{ConditionStatus, Verdict, printable};
use serde_json::{Value, json};

use super::{
    matrix, reboots,
    view::{self, DeclarationView, Nodes, by_subject},
};
use crate::{
    cluster::Cluster,
    exit::{FAILURE, exit_code, finish},
    output::Output,
};

const REFRESH: Duration = Duration::from_secs(2);
/// Nodes are large, so `--watch` lists them again only once in this many rounds, or when a status's count disagrees.
const NODES_EVERY: u32 = 15;

#[derive(clap::Args)]
pub struct Args {
    /// Keep showing the status as it changes
    #[arg(long, short)]
    watch: bool,
    /// How to print the status. With --watch, JSON is one line for each change
    #[arg(long, short, default_value = "table")]
    output: Output,
    #[command(flatten)]
    cluster: Cluster,
}

/// Returns the worst verdict of the declarations, or Unknown if there are none.
fn worst_verdict<'a>(declarations: impl IntoIterator<Item = &'a DeclarationView>) -> Verdict {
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

fn as_json(declarations: &[DeclarationView], nodes: &Nodes) -> Value {
    let daemon = |(name, row): (String, Vec<&DeclarationView>)| {
        let declarations: Vec<_> = row.iter().copied().map(declaration_as_json).collect();
        json!({"name": name, "verdict": worst_verdict(row.iter().copied()), "declarations": declarations})
    };
    let daemons: Vec<_> = by_subject(declarations).into_iter().map(daemon).collect();
    json!({"verdict": worst_verdict(declarations), "daemons": daemons, "taintedNodes": view::tainted(nodes), "rebootRequired": reboots::with_status(nodes, ConditionStatus::True)})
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
    let declarations = view::declarations(client, &nodes).await?;
    let text = match args.output {
        Output::Json if args.watch => as_json(&declarations, &nodes).to_string(),
        Output::Json => format!("{:#}", as_json(&declarations, &nodes)),
        Output::Table if declarations.is_empty() => "Nothing is declared. Start with nodevouch discover.".into(),
        Output::Table => matrix::render(&declarations, &nodes),
    };
    if !declarations.iter().any(DeclarationView::is_miscounted) {
        *cached_nodes = Some(nodes);
    }
    Ok((text, worst_verdict(&declarations)))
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
