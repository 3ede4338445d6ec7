//! The report on the fleet, as a page.

use std::{cmp::Reverse, collections::BTreeMap};

use maud::{Markup, html};
use nodevouch_api::{Gate, Verdict};
use strum::VariantArray;

use super::{
    fleet::{Daemon, FleetReport, Row, State},
    page::{Origin, Tone, badge, document, nodes, table, table_under, text, tile},
};
use crate::fleet::coverage::Group;

/// With more nodes than this, their squares are small.
const MANY_NODES: usize = 300;

fn tone(state: State) -> Tone {
    match state {
        State::Failed => Tone::Bad,
        State::Unknown => Tone::Unsure,
        State::Stale => Tone::Stale,
        State::Verified => Tone::Good,
        State::NotApplicable | State::NotSelected => Tone::Plain,
    }
}

fn mark(state: State) -> &'static str {
    match state {
        State::Failed => "✘",
        State::Unknown => "?",
        State::Stale => "↻",
        State::Verified => "✔",
        State::NotApplicable => "–",
        State::NotSelected => "·",
    }
}

fn verdict_badge(verdict: Verdict, label: impl ToString) -> Markup {
    let tone = match verdict {
        Verdict::Failed => Tone::Bad,
        Verdict::Unknown => Tone::Unsure,
        Verdict::Verified => Tone::Good,
    };
    badge(tone, label)
}

/// The two cells that end most rows.
fn on_nodes(names: &[&String]) -> Markup {
    html! { td.count { (names.len()) } td { (nodes(names)) } }
}

pub(super) fn render(report: &FleetReport, origin: &Origin) -> String {
    let count = |state| report.matrix.iter().filter(|row| row.worst == state).map(|row| row.nodes.len()).sum::<usize>();
    let total: usize = report.matrix.iter().map(|row| row.nodes.len()).sum();
    let headline = html! {
        (verdict_badge(report.verdict, report.verdict)) " "
        (count(State::Verified)) " of " (total) " nodes have every declared daemon verified."
    };
    let body = html! {
        div.tiles {
            (tile(Tone::Good, count(State::Verified), "nodes verified"))
            (tile(Tone::Bad, count(State::Failed), "with a failed daemon"))
            (tile(Tone::Unsure, count(State::Unknown), "unknown"))
            (tile(Tone::Stale, count(State::Stale), "only need a restart"))
            (tile(Tone::Stale, report.reboot_required.iter().map(|group| group.nodes.len()).sum(), "require a reboot"))
            (tile(Tone::Unsure, count(State::NotSelected) + count(State::NotApplicable), "with nothing checked"))
        }
        div.pair {
            section { h2 { "Nodes" } (node_map(&report.matrix, total)) }
            section { h2 { "Daemons" } (table(&["Daemon", "Gate", "", "Verified"], report.daemons.iter().map(daemon_row), "Nothing is declared.")) }
        }
        (problems(report))
        (matrix(report))
        (stale(report))
        (coverage(report))
        (exceptions(report))
    };
    document("Host daemons of the fleet", headline, origin, body, report.not_proven)
}

/// One square for each node, by pool, in the colour of its worst daemon.
fn node_map(matrix: &[Row], total: usize) -> Markup {
    let mut pools = BTreeMap::<_, Vec<_>>::new();
    for row in matrix {
        pools.entry(row.pool).or_default().extend(row.nodes.iter().map(|node| (*node, row.worst)));
    }
    let mut pools = Vec::from_iter(pools);
    pools.sort_by_key(|(_, members)| Reverse(members.len()));
    html! {
        p.note { "Each square is a node, in the colour of its worst daemon." }
        @for (pool, members) in &pools {
            div.pool { strong { "Pool " (text(pool)) } " " small { (members.len()) " nodes" } }
            div.dots.many[total > MANY_NODES] { @for (node, state) in members { i.(tone(*state)) title={ (text(node)) ": " (state) } {} } }
        }
    }
}

fn daemon_row(daemon: &Daemon) -> Markup {
    let expected = || daemon.nodes.iter().filter(|(state, _)| **state <= State::Verified);
    html! {
        td title=(text(&daemon.declarations.join(", "))) { (text(&daemon.name)) }
        td.word { small { @if daemon.gate != Gate::None { (daemon.gate) } } }
        td { div.bar { @for (state, count) in expected() { i.(tone(*state)) style={ "flex: " (count) } title={ (count) " " (state) } {} } } }
        td.count { (daemon.nodes.get(&State::Verified).unwrap_or(&0)) " / " (expected().map(|(_, count)| count).sum::<usize>()) }
    }
}

fn problems(report: &FleetReport) -> Markup {
    let rows = report.problems.iter().map(|problem| {
        html! { td.word { (text(&problem.daemon)) } td { (verdict_badge(problem.verdict, problem.reason)) } td { (text(&problem.message)) } (on_nodes(&problem.nodes)) }
    });
    html! {
        section {
            h2 { "Failed and unknown" }
            (table(&["Daemon", "Reason", "On the first node", "Count", "Nodes"], rows, "No daemon has failed or is unknown."))
            @if !report.tainted_nodes.is_empty() { h3 { "The gate keeps pods off" } (nodes(&report.tainted_nodes)) }
        }
    }
}

fn matrix(report: &FleetReport) -> Markup {
    let heading = html! { th { "Pool" } th { "Count" } th { "Nodes" } @for daemon in &report.daemons { th.turned { span { (text(&daemon.name)) } } } };
    let rows = report.matrix.iter().map(|row| {
        html! { td.word { (text(row.pool)) } (on_nodes(&row.nodes)) @for state in &row.states { td.mark.(tone(*state)) { (mark(*state)) } } }
    });
    html! {
        section {
            h2 { "Every daemon on every node" }
            p.note { "The nodes of a pool that have the same marks share a row. " @for state in State::VARIANTS { (mark(*state)) "\u{a0}" (state) "\u{2003}" } }
            (table_under(heading, rows, "There are no nodes."))
        }
    }
}

fn stale(report: &FleetReport) -> Markup {
    let daemons = report.stale.iter().map(|row| {
        html! { td.word { (text(&row.daemon)) } td { (badge(Tone::Stale, row.cause.reason)) } td { code { (text(&row.cause.what)) } } (on_nodes(&row.nodes)) }
    });
    let reboots = report.reboot_required.iter().map(|group| {
        html! { td { (badge(Tone::Stale, group.finding.reason)) } td { (text(&group.finding.message)) } (on_nodes(&group.nodes)) }
    });
    html! {
        section {
            h2 { "Not running what is on disk" }
            (table(&["Daemon", "Reason", "File", "Count", "Nodes"], daemons, "No daemon is known to be stale."))
            h3 { "Nodes that require a reboot" }
            (table(&["Reason", "Why", "Count", "Nodes"], reboots, "No node is known to require one."))
        }
    }
}

fn coverage(FleetReport { coverage, .. }: &FleetReport) -> Markup {
    let row = |group: &Group| html! { td { (text(group.name)) } (on_nodes(&group.nodes)) };
    html! {
        section {
            h2 { "Coverage" }
            h3 { "Nodes that nothing selects" }
            (table(&["Pool", "Count", "Nodes"], coverage.unselected_nodes.iter().map(row), "None."))
            h3 { "Running services that nothing declares" }
            (table(&["Unit", "Count", "Nodes"], coverage.undeclared_services.iter().map(row), "None is known."))
            @if !coverage.unknown_nodes.is_empty() { h3 { "Nodes whose services are not known" } (nodes(&coverage.unknown_nodes)) }
        }
    }
}

fn exceptions(report: &FleetReport) -> Markup {
    let deviations = report.deviations.iter().map(|one| {
        html! { td.word { (text(&one.daemon)) } td.word { code { (one.directive) } } td { (text(&one.reason)) } (on_nodes(&one.nodes)) }
    });
    let overrides = report.overrides.iter().map(|one| {
        let holder = one.holder.as_deref().unwrap_or("inferred from a stop");
        html! { td.word { (text(&one.daemon)) } td { (one.terms) } td { (text(holder)) } td { (text(one.proposal.as_deref().unwrap_or_default())) } (on_nodes(&one.nodes)) }
    });
    html! {
        section {
            h2 { "Exceptions" }
            h3 { "Deviations from a conformance level" }
            (table(&["Daemon", "Directive", "Reason given", "Count", "Nodes"], deviations, "None."))
            h3 { "Overrides" }
            (table(&["Daemon", "Terms", "Holder", "Proposal", "Count", "Nodes"], overrides, "None is known."))
        }
    }
}
