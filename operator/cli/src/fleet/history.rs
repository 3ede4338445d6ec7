//! `nodevouch history`: lists what has happened on nodes, oldest first.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use jiff::{Span, SpanRelativeTo, Timestamp};
use nodevouch_api::{HistoryEntry, HistoryEvent, Kind, ObjectName, Step, TransitionRecord, printable};
use serde_json::{Value, json};
use strum::VariantArray;

use super::{timeline, view};
use crate::{
    cluster::Cluster,
    exit::finish,
    output::{Output, table},
    parse::validated,
};

#[derive(clap::Args)]
pub struct Args {
    /// Only this node
    #[arg(long, value_name = "NAME", value_parser = validated::<ObjectName>)]
    node: Option<ObjectName>,
    /// Only this DaemonIdentity. With --node, that node's reboots and taints are listed too
    #[arg(long, value_name = "NAME")]
    daemon: Option<String>,
    /// Only what has happened within this duration, such as 90m or 7d, or since this time, such as 2027-01-31T06:00:00Z
    #[arg(long, value_name = "DURATION|TIME", value_parser = since)]
    since: Option<Timestamp>,
    #[arg(long, value_name = "EVENT,…", value_delimiter = ',', value_parser = event, help = format!("Only these of {}", event_names()))]
    event: Vec<HistoryEvent>,
    /// How to print the history
    #[arg(long, short, default_value = "table")]
    output: Output,
    #[command(flatten)]
    cluster: Cluster,
}

fn since(text: &str) -> Result<Timestamp, &'static str> {
    let ago =
        || Timestamp::now().checked_sub(text.parse::<Span>()?.abs().to_duration(SpanRelativeTo::days_are_24_hours())?);
    text.parse()
        .or_else(|_| ago())
        .map_err(|_| "must be a duration such as 90m or 7d, or a time such as 2027-01-31T06:00:00Z")
}

fn event_names() -> String {
    HistoryEvent::VARIANTS.iter().map(HistoryEvent::to_string).collect::<Vec<_>>().join(", ")
}

fn event(word: &str) -> Result<HistoryEvent, String> {
    word.replace('-', "").parse().map_err(|_| format!("must be one of {}", event_names()))
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let client = args.cluster.connect().await?;
    let mut daemon_has_history = false;
    let is_wanted = |entry: &HistoryEntry| {
        daemon_has_history |= entry.daemon == args.daemon;
        (args.daemon.is_none() || entry.daemon == args.daemon || (entry.daemon.is_none() && args.node.is_some()))
            && args.since.is_none_or(|since| entry.time.0.as_second() >= since.as_second())
            && (args.event.is_empty() || args.event.contains(&entry.event))
    };
    let by_node = timeline::read(&client, args.node.as_deref(), is_wanted).await?;
    if let Some(node) = &args.node {
        ensure!(by_node.contains_key(&**node), "there is no Node {node}");
    }
    if let Some(daemon) = args.daemon.as_ref().filter(|_| !daemon_has_history) {
        let declarations = view::declarations(&client, &view::Nodes::new()).await?;
        let is_declared = declarations.iter().any(|one| {
            one.key.name == *daemon && matches!(one.key.kind, Kind::DaemonIdentity | Kind::IdentityRegistry)
        });
        ensure!(is_declared, "no daemon {daemon} is declared, or has any history; see nodevouch status");
    }
    let mut entries: Vec<_> =
        by_node.iter().flat_map(|(node, entries)| entries.iter().map(move |entry| (&**node, entry))).collect();
    entries.sort_by_key(|(_, entry)| entry.time.0);
    let text = match args.output {
        Output::Json => {
            format!("{:#}", entries.into_iter().map(|(node, entry)| as_json(node, entry)).collect::<Value>())
        }
        Output::Table if entries.is_empty() => "Nothing is on record.".into(),
        Output::Table => {
            let header = ["TIME", "NODE", "DAEMON", "EVENT", "REASON", "DETAIL"];
            table(header, entries.into_iter().map(|(node, entry)| row(node, entry)))
        }
    };
    Ok(finish(&text, ExitCode::SUCCESS))
}

/// A transition's own fields are at the top level, beside `node` and `event`.
fn as_json(node: &str, entry: &HistoryEntry) -> Value {
    let mut fields = entry.transition.as_ref().map_or_else(|| json!(entry), |transition| json!(transition));
    fields["node"] = json!(node);
    fields["event"] = json!(entry.event);
    if let Some(fields) = fields.as_object_mut() {
        fields.remove("serial");
    }
    fields
}

fn row(node: &str, entry: &HistoryEntry) -> [String; 6] {
    let (event, reason, detail) = match entry.transition.as_ref().map(|transition| &transition.record) {
        Some(record) => {
            (format!("{} {}", record.action, record.step), Some(record.cause.reason.to_string()), describe(record))
        }
        None => (entry.event.to_string(), entry.reason.map(|reason| reason.to_string()), entry.message.clone()),
    };
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
    [entry.time.0.to_string(), node.into(), or_dash(entry.daemon.clone()), event, or_dash(reason), detail]
        .map(|cell| printable(&cell, 1024))
}

fn describe(
    TransitionRecord { proposal, proposer, proposal_reason, approvers, step, cause, .. }: &TransitionRecord,
) -> String {
    let mut text = format!("{proposal} by {proposer}");
    if !approvers.is_empty() {
        text += &format!(", approved by {}", approvers.join(", "));
    }
    if let Some(reason) = proposal_reason {
        text += &format!(" ({reason})");
    }
    if *step != Step::Succeeded {
        text += &format!(": {}", cause.message);
    }
    text
}
