//! `nodevouch coverage`: lists the running services that nothing declares, and the nodes that nothing selects.

use std::{cmp::Reverse, collections::BTreeMap, process::ExitCode};

use anyhow::Result;
use nodevouch_api::printable;
use nodevouch_model::{known_units, node_pools::pool_name, plan::needs_coverage};
use serde::Serialize;

use super::{
    format::name_nodes,
    node_reports::Reports,
    view::{self, DeclarationView, Nodes},
};
use crate::{
    cluster::Cluster,
    exit::{FAILURE, finish},
    output::{Output, table},
};

#[derive(clap::Args)]
pub struct Args {
    /// Services to leave out, besides the chart's coverage.ignore. A * stands for anything. May be repeated
    #[arg(long, value_name = "UNIT,…", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Only the nodes that match this label selector, as for kubectl
    #[arg(long, short = 'l', value_name = "SELECTOR")]
    selector: Option<String>,
    /// How to print the result. JSON has every node
    #[arg(long, short, default_value = "table")]
    output: Output,
    #[command(flatten)]
    cluster: Cluster,
}

/// What nothing checks.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Coverage<'a> {
    /// The services that run on a node and are not declared there, each named by its unit. The most common come first.
    pub(super) undeclared_services: Vec<Group<'a>>,
    /// The nodes that no DaemonIdentity selects, each group named by its pool.
    pub(super) unselected_nodes: Vec<Group<'a>>,
    /// The nodes whose services are not known.
    pub(super) unknown_nodes: Vec<&'a String>,
}

#[derive(Serialize)]
pub(super) struct Group<'a> {
    pub(super) name: &'a str,
    pub(super) nodes: Vec<&'a String>,
}

fn group<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a String)>) -> Vec<Group<'a>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    pairs.into_iter().for_each(|(name, node)| groups.entry(name).or_default().push(node));
    let mut groups: Vec<_> = groups.into_iter().map(|(name, nodes)| Group { name, nodes }).collect();
    groups.sort_by_key(|group| Reverse(group.nodes.len()));
    groups
}

impl<'a> Coverage<'a> {
    pub(super) fn of(
        declarations: &[DeclarationView],
        nodes: &'a Nodes,
        reports: &'a Reports,
        ignored: &[String],
    ) -> Self {
        let mut services = Vec::new();
        let mut unknown_nodes = Vec::new();
        for (name, node) in nodes.iter().filter(|(_, node)| needs_coverage(&node.facts.labels)) {
            match reports.undeclared_services(name).filter(|_| node.has_fresh_report()) {
                Some(units) => services.extend(units.iter().map(|unit| (&**unit, name))),
                None => unknown_nodes.push(name),
            }
        }
        let mut undeclared_services = group(services);
        undeclared_services.retain(|service| !known_units::is_listed(service.name, ignored));
        let unselected = view::unselected(declarations, nodes).into_iter();
        let unselected_nodes =
            group(unselected.filter_map(|name| Some((pool_name(&nodes.get(name)?.facts.labels), name))));
        Self { undeclared_services, unselected_nodes, unknown_nodes }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.undeclared_services.is_empty() && self.unselected_nodes.is_empty() && self.unknown_nodes.is_empty()
    }

    pub(super) fn text(&self) -> String {
        let section = |heading, groups: &[Group]| {
            let row = |Group { name, nodes }: &Group| {
                [printable(name, 256), nodes.len().to_string(), name_nodes(nodes, nodes.len())]
            };
            (!groups.is_empty()).then(|| table([heading, "COUNT", "NODES"], groups.iter().map(row)))
        };
        let unknown = &self.unknown_nodes;
        let parts = [
            section("POOL OF NODES THAT NOTHING SELECTS", &self.unselected_nodes),
            section("UNDECLARED SERVICE", &self.undeclared_services),
            (!unknown.is_empty()).then(|| {
                format!("The services of {} are not known; run nodevouch doctor", name_nodes(unknown, unknown.len()))
            }),
            self.is_complete()
                .then(|| "Every node is selected, and every running service is declared or ignored.".into()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
    }
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let client = args.cluster.connect().await?;
    let mut nodes = view::nodes(&client).await?;
    let declarations = view::declarations(&client, &nodes).await?;
    if let Some(selector) = &args.selector {
        nodes = view::matching(&client, &nodes, selector).await?;
    }
    let reports = Reports::read(client, &[]).await?;
    let coverage = Coverage::of(&declarations, &nodes, &reports, &args.ignore);
    let text = match args.output {
        Output::Json => serde_json::to_string_pretty(&coverage)?,
        Output::Table => coverage.text(),
    };
    Ok(finish(&text, if coverage.is_complete() { ExitCode::SUCCESS } else { FAILURE.into() }))
}
