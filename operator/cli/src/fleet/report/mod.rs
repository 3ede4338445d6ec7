//! `nodevouch report`: prints the evidence for the fleet, or for one proposal, as one file.
//!
//! `fleet` and `proposal` gather what the JSON has, and each has a `_page` that shows the same as HTML.

mod fleet;
mod fleet_page;
mod page;
mod proposal;
mod proposal_page;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use nodevouch_api::ObjectName;
use nodevouch_model::whole_seconds;
use serde::Serialize;

use self::{fleet::FleetReport, page::Origin, proposal::ProposalReport};
use super::{node_reports::Reports, view};
use crate::{cluster::Cluster, exit::finish, parse::validated};

#[derive(clap::Args)]
pub struct Args {
    /// A TransitionProposal [default: the whole fleet]
    #[arg(value_parser = validated::<ObjectName>)]
    proposal: Option<ObjectName>,
    /// How to print the report. The page needs no other file, and runs no script
    #[arg(long, short, default_value = "json")]
    output: Format,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
    Html,
}

#[derive(Serialize)]
struct Document<'a, T> {
    schema: &'static str,
    #[serde(flatten)]
    origin: &'a Origin,
    #[serde(flatten)]
    report: &'a T,
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let client = args.cluster.connect().await?;
    let origin = &Origin {
        generated_at: whole_seconds(Timestamp::now()).0,
        context: args.cluster.context(),
        version: env!("CARGO_PKG_VERSION"),
    };
    let text = if let Some(name) = &args.proposal {
        let report = &ProposalReport::read(&client, name).await?;
        match args.output {
            Format::Json => {
                serde_json::to_string_pretty(&Document { schema: "nodevouch.proposal-report.v1", origin, report })?
            }
            Format::Html => proposal_page::render(report, origin),
        }
    } else {
        let nodes = view::nodes(&client).await?;
        let mut declarations = view::declarations(&client, &nodes).await?;
        let reports = Reports::read(client, &declarations).await?;
        declarations.iter_mut().for_each(|declaration| reports.resolve(declaration, &nodes));
        let report = &FleetReport::of(&declarations, &nodes, &reports);
        match args.output {
            Format::Json => {
                serde_json::to_string_pretty(&Document { schema: "nodevouch.fleet-report.v1", origin, report })?
            }
            Format::Html => fleet_page::render(report, origin),
        }
    };
    Ok(finish(&text, ExitCode::SUCCESS))
}
