//! Daemons by nodes. In a large fleet, the nodes that look alike share a column.

use std::collections::BTreeMap;

use console::{Alignment, measure_text_width, pad_str, style};
use nodevouch_api::{Verdict, printable};

use super::{
    paint, some,
    view::{Cell, Declared, Nodes, by_subject},
};

const MOST_COLUMNS: usize = 8;
const LONGEST_HEADING: usize = 14;

// Ordered from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Failed,
    Unknown,
    Unlisted,
    Verified,
    Elsewhere,
}

impl Mark {
    fn of(cell: Option<Cell>) -> Self {
        match cell {
            None => Self::Elsewhere,
            Some(Cell::Verified) => Self::Verified,
            Some(Cell::Unlisted) => Self::Unlisted,
            Some(Cell::Unverified(outcome)) if outcome.verdict() == Verdict::Failed => Self::Failed,
            Some(Cell::Unverified(_)) => Self::Unknown,
        }
    }

    fn show(self) -> String {
        match self {
            Self::Failed => paint(Verdict::Failed, "✘"),
            Self::Unknown => paint(Verdict::Unknown, "?"),
            Self::Unlisted => paint(Verdict::Unknown, "~"),
            Self::Verified => paint(Verdict::Verified, "✔"),
            Self::Elsewhere => style("·").dim(),
        }
        .to_string()
    }
}

type Column<'a> = (Vec<Mark>, Vec<&'a str>);

fn columns<'a>(rows: &[&Vec<&Declared>], nodes: &'a Nodes) -> Vec<Column<'a>> {
    let mark =
        |row: &[&Declared], node| row.iter().map(|one| Mark::of(one.on(node, nodes))).min().unwrap_or(Mark::Elsewhere);
    let each = nodes.keys().map(|node| (rows.iter().map(|row| mark(row, node)).collect::<Vec<_>>(), &**node));
    if nodes.len() <= MOST_COLUMNS {
        return each.map(|(marks, node)| (marks, vec![node])).collect();
    }
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    each.for_each(|(marks, node)| alike.entry(marks).or_default().push(node));
    let mut columns: Vec<Column> = alike.into_iter().collect();
    columns.sort_by_key(|(marks, nodes)| (marks.iter().min().copied(), std::cmp::Reverse(nodes.len())));
    let rest = columns.split_off(columns.len().min(MOST_COLUMNS - 1));
    // The last has the worst of each row, or says that its nodes differ.
    columns.extend(rest.into_iter().reduce(|(marks, mut nodes), (others, more)| {
        let merge = |(one, other): (Mark, Mark)| match (one.min(other), one.max(other)) {
            (worst, best) if worst == best || best == Mark::Elsewhere => worst,
            _ => Mark::Unlisted,
        };
        nodes.extend(more);
        (marks.into_iter().zip(others).map(merge).collect(), nodes)
    }));
    columns
}

/// The end of a name's first label is what tells it from the next.
fn heading(nodes: &[&str]) -> String {
    let first = nodes.first().and_then(|name| name.split('.').next()).unwrap_or_default();
    match (nodes.len(), first.len().checked_sub(LONGEST_HEADING).filter(|excess| *excess > 0)) {
        (1, Some(excess)) => format!("…{}", first.get(excess + 1..).unwrap_or(first)),
        (1, None) => first.into(),
        (count, _) => format!("{count} nodes"),
    }
}

/// `comfy_table` would count the colours into the widths.
fn grid(lines: &[Vec<String>]) -> String {
    let width =
        |column: usize| lines.iter().filter_map(|line| line.get(column)).map(|cell| measure_text_width(cell)).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |cells: &Vec<String>| {
        let padded = cells.iter().zip(&widths).map(|(cell, width)| pad_str(cell, width + 3, Alignment::Left, None));
        format!("{}\n", padded.collect::<String>().trim_end())
    };
    lines.iter().map(line).collect()
}

/// One line for each reason that a daemon has.
fn problems(name: &str, row: &[&Declared]) -> Vec<Vec<String>> {
    let mut found = BTreeMap::new();
    for one in row {
        let (outcome, status) = (one.outcome(), one.status.as_ref().ok());
        for count in status.iter().flat_map(|status| &status.reasons) {
            let listed =
                status.iter().flat_map(|status| &status.problems).filter(|problem| problem.reason == count.reason);
            let message = listed.clone().next().map(|problem| problem.message.clone()).unwrap_or_default();
            let nodes = some(listed.map(|problem| &problem.node), count.nodes as usize);
            found.entry((count.reason.verdict(), count.reason)).or_insert((nodes, message));
        }
        if outcome.verdict() != Verdict::Verified {
            found.entry((outcome.verdict(), outcome.reason)).or_insert((one.key.to_string(), outcome.message().into()));
        }
    }
    let line = |((verdict, reason), (place, message)): ((Verdict, nodevouch_api::Reason), (String, String))| {
        vec![name.into(), paint(verdict, reason).to_string(), printable(&place, 200), printable(&message, 512)]
    };
    found.into_iter().map(line).collect()
}

pub(super) fn render(declared: &[Declared], nodes: &Nodes) -> String {
    let rows = by_subject(declared);
    let columns = columns(&rows.values().collect::<Vec<_>>(), nodes);
    let headings = columns.iter().map(|(_, nodes)| heading(nodes));
    let mut lines = vec![["DAEMON", "VERIFIED"].map(String::from).into_iter().chain(headings).collect()];
    for (index, (name, row)) in rows.iter().enumerate() {
        let selected = row.iter().map(|one| one.counts().selected).max().unwrap_or_default();
        let short = row.iter().map(|one| one.counts().selected.saturating_sub(one.counts().verified) as usize).max();
        // Its declarations may fall short on different nodes.
        let listed =
            nodes.keys().filter(|node| row.iter().any(|one| matches!(one.on(node, nodes), Some(Cell::Unverified(_)))));
        let verified = (selected as usize).saturating_sub(listed.count().max(short.unwrap_or_default()));
        let verdict = row.iter().map(|one| one.outcome().verdict()).min().unwrap_or(Verdict::Unknown);
        let lead = [name.clone(), paint(verdict, format!("{verified}/{selected}")).to_string()];
        lines.push(lead.into_iter().chain(columns.iter().map(|(marks, _)| marks[index].show())).collect());
    }
    let mut text = grid(&lines);
    if columns.iter().any(|(marks, _)| marks.contains(&Mark::Unlisted)) {
        text += "~ stands for nodes of which some may not be verified; nodevouch why NODE tells for one\n";
    }
    let problems: Vec<_> = rows.iter().flat_map(|(name, row)| problems(name, row)).collect();
    text.extend((!problems.is_empty()).then(|| format!("\n{}", grid(&problems))));
    let held: Vec<_> = nodes.iter().filter(|(_, (facts, _))| facts.gate.tainted).map(|(name, _)| name).collect();
    text.extend((!held.is_empty()).then(|| format!("\nThe gate keeps pods off {}\n", some(&held, held.len()))));
    text
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use jiff::Timestamp;
    use nodevouch_api::{CountOrPercent, Kind, Outcome, Reason};
    use nodevouch_control::index::{NodeVerdict, Summary};
    use serde_json::json;

    use super::*;
    use crate::fleet::view;

    /// Twenty daemons on 5,000 nodes, as they are seen that many seconds after their statuses were written.
    fn shown(fails: impl Fn(usize, usize) -> bool, seconds: u64) -> String {
        console::set_colors_enabled(false);
        let nodes: Nodes = (0..5000)
            .map(|node| (format!("ip-10-0-{node:04}.ec2.internal"), (Default::default(), Duration::MAX)))
            .collect();
        let object = |daemon| {
            let vote = |node| {
                NodeVerdict::from(Outcome::new(
                    if fails(daemon, node) { Reason::UnitFailed } else { Reason::Running },
                    "it failed",
                ))
            };
            let votes: Vec<_> = (0..5000).map(vote).collect();
            let summary =
                Summary::count(nodes.keys().map(String::as_str).zip(&votes), CountOrPercent::Percent(100), false);
            let status = summary.update(None, 1, Timestamp::UNIX_EPOCH);
            let object = json!({"metadata": {"name": format!("d{daemon:02}"), "generation": 1}, "spec": {"unit": "d", "user": "root"}, "status": status});
            (Kind::DaemonIdentity, serde_json::from_value(object).unwrap())
        };
        let now = Timestamp::UNIX_EPOCH + Duration::from_secs(seconds);
        render(&view::read((0..20).map(object).collect(), &nodes, now), &nodes)
    }

    fn words(text: &str, line: usize) -> String {
        text.lines().nth(line).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn five_thousand_nodes_fit_a_screen_and_none_is_shown_verified_without_a_status_that_says_so() {
        let one = shown(|daemon, node| (daemon, node) == (1, 17), 0);
        assert_eq!(
            [0, 1, 2].map(|line| words(&one, line)),
            ["DAEMON VERIFIED ip-10-0-0017 4999 nodes", "d00 5000/5000 ✔ ✔", "d01 4999/5000 ✘ ✔"]
        );
        let many = shown(|daemon, node| daemon == 0 && node < 100, 0);
        assert_eq!(words(&many, 1), "d00 4900/5000 ✘ ~");
        assert!(many.contains("ip-10-0-0002.ec2.internal and 97 more"), "{many}");
        let scattered = shown(|daemon, node| node % 1000 == daemon, 0);
        assert!(
            scattered.lines().count() < 45 && scattered.lines().take(21).all(|line| line.chars().count() < 120),
            "{scattered}"
        );
        let expired = shown(|_, _| false, 60);
        assert!(!expired.contains('✔') && expired.contains("StatusExpired"), "{expired}");
    }
}
