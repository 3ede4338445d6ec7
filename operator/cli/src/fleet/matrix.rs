//! The table that `nodevouch status` prints: a row for each daemon and a column for each node. In a large fleet, the
//! nodes that have the same marks share a column.

use std::collections::BTreeMap;

use console::{Alignment, measure_text_width, pad_str, style};
use nodevouch_api::{Gravity, NodeCounts, Reason, Verdict, printable};

use super::{
    format::{name_nodes, paint},
    view::{self, DeclarationView, NodeOutcome, Nodes, by_subject},
};

const MAX_COLUMNS: usize = 8;
const MAX_HEADING_LENGTH: usize = 14;

/// The symbol for one daemon in one column.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Failed,
    Unknown,
    /// The daemon only needs a restart.
    Stale,
    /// Some of the column's nodes may not be verified.
    Unlisted,
    Verified,
    NotSelected,
}

// Ranked so that `min` picks the worst.
nodevouch_api::ranked!(Mark { Failed = 0, Unknown = 1, Stale = 2, Unlisted = 3, Verified = 4, NotSelected = 5 });

impl Mark {
    fn of(cell: Option<NodeOutcome>) -> Self {
        match cell {
            None => Self::NotSelected,
            Some(NodeOutcome::Verified) => Self::Verified,
            Some(NodeOutcome::Unlisted) => Self::Unlisted,
            Some(NodeOutcome::Unverified(outcome)) if outcome.reason.is_stale() => Self::Stale,
            Some(NodeOutcome::Unverified(outcome)) if outcome.verdict() == Verdict::Failed => Self::Failed,
            Some(NodeOutcome::Unverified(_)) => Self::Unknown,
        }
    }

    /// Returns the mark for two sets of nodes together: the one that all selected nodes have, or else `Unlisted`.
    fn merge(self, other: Self) -> Self {
        if self == other || self.max(other) == Self::NotSelected { self.min(other) } else { Self::Unlisted }
    }

    fn show(self) -> String {
        match self {
            Self::Failed => paint(Verdict::Failed, "✘"),
            Self::Unknown => paint(Verdict::Unknown, "?"),
            Self::Stale => style("↻").cyan(),
            Self::Unlisted => paint(Verdict::Unknown, "~"),
            Self::Verified => paint(Verdict::Verified, "✔"),
            Self::NotSelected => style("·").dim(),
        }
        .to_string()
    }
}

struct Column<'a> {
    /// One mark for each row.
    marks: Vec<Mark>,
    nodes: Vec<&'a str>,
}

impl Column<'_> {
    fn merge(mut self, other: Self) -> Self {
        for (mark, other_mark) in self.marks.iter_mut().zip(other.marks) {
            *mark = mark.merge(other_mark);
        }
        self.nodes.extend(other.nodes);
        self
    }

    /// Returns the count of the nodes or, for a single node, the first label of its name. A long label loses its
    /// beginning, because its end is what tells it from the next.
    fn heading(&self) -> String {
        let [name] = self.nodes[..] else { return format!("{} nodes", self.nodes.len()) };
        let label = name.split('.').next().unwrap_or_default();
        match label.len().saturating_sub(MAX_HEADING_LENGTH) {
            0 => label.into(),
            excess => format!("…{}", label.get(excess + 1..).unwrap_or(label)),
        }
    }
}

/// Returns a column for each node if they fit. Otherwise returns one for each set of nodes with the same marks, worst
/// first, and merges those that still do not fit into the last.
fn columns<'a>(rows: &[&Vec<&DeclarationView>], nodes: &'a Nodes) -> Vec<Column<'a>> {
    let mut marks = vec![vec![Mark::NotSelected; rows.len()]; nodes.len()];
    for (index, row) in rows.iter().enumerate() {
        for declaration in *row {
            for (node_marks, outcome) in marks.iter_mut().zip(declaration.on_each_node(nodes)) {
                node_marks[index] = node_marks[index].min(Mark::of(outcome));
            }
        }
    }
    let by_node = nodes.keys().map(String::as_str).zip(marks);
    if nodes.len() <= MAX_COLUMNS {
        return by_node.map(|(node, marks)| Column { marks, nodes: vec![node] }).collect();
    }
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for (node, marks) in by_node {
        alike.entry(marks).or_default().push(node);
    }
    let mut columns: Vec<_> = alike.into_iter().map(|(marks, nodes)| Column { marks, nodes }).collect();
    columns.sort_by_key(|column| (column.marks.iter().min().copied(), std::cmp::Reverse(column.nodes.len())));
    let rest = columns.split_off(columns.len().min(MAX_COLUMNS - 1));
    columns.extend(rest.into_iter().reduce(Column::merge));
    columns
}

/// Aligns cells in columns. `comfy_table` is not used, because it would count the colour codes into the widths.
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

/// Returns one line for each reason that a daemon's declarations give, worst first.
fn problems(name: &str, row: &[&DeclarationView]) -> Vec<Vec<String>> {
    let mut found = BTreeMap::new();
    for declaration in row {
        let outcome = declaration.outcome();
        let status = declaration.status.as_ref().ok();
        for count in status.iter().flat_map(|status| &status.reasons) {
            let listed =
                status.iter().flat_map(|status| &status.problems).filter(|problem| problem.reason == count.reason);
            let message = listed.clone().next().map(|problem| problem.message.clone()).unwrap_or_default();
            let nodes = name_nodes(listed.map(|problem| &problem.node), count.nodes as usize);
            found.entry((count.reason.gravity(), count.reason)).or_insert((nodes, message));
        }
        // A mistyped selector looks just like a pool that has scaled to zero.
        if outcome.verdict() != Verdict::Verified || outcome.reason == Reason::EmptyAllowed {
            found
                .entry((outcome.reason.gravity(), outcome.reason))
                .or_insert((declaration.key.to_string(), outcome.message().into()));
        }
    }
    let line = |((_, reason), (place, message)): ((Gravity, Reason), (String, String))| {
        vec![name.into(), paint(reason.verdict(), reason).to_string(), printable(&place, 200), printable(&message, 512)]
    };
    found.into_iter().map(line).collect()
}

/// Returns a row's VERIFIED cell: how many of the selected nodes are verified, such as `4/5`.
fn verified_count(row: &[&DeclarationView], nodes: &Nodes) -> String {
    let counts = || row.iter().map(|declaration| declaration.counts());
    let expected = |counts: NodeCounts| counts.selected.saturating_sub(counts.not_applicable);
    let selected = counts().map(expected).max().unwrap_or_default();
    let counted_unverified =
        counts().map(|counts| expected(counts).saturating_sub(counts.verified)).max().unwrap_or_default();
    // The daemon's declarations may be unverified on different nodes, which can be more than any one of them counts.
    let is_listed = |node: &str| {
        row.iter().any(|declaration| matches!(declaration.on_node(node, nodes), Some(NodeOutcome::Unverified(_))))
    };
    let verdict = row.iter().map(|declaration| declaration.outcome().verdict()).min().unwrap_or(Verdict::Unknown);
    let listed_unverified = nodes.keys().filter(|node| verdict != Verdict::Verified && is_listed(node)).count();
    let verified = (selected as usize).saturating_sub(listed_unverified.max(counted_unverified as usize));
    let not_applicable = counts().map(|counts| counts.not_applicable).max().filter(|nodes| *nodes > 0);
    let more = not_applicable.map(|nodes| format!(", {nodes} not applicable")).unwrap_or_default();
    paint(verdict, format!("{verified}/{selected}{more}")).to_string()
}

/// Returns the table, then each daemon's problems, then the tainted Nodes.
pub(super) fn render(declarations: &[DeclarationView], nodes: &Nodes) -> String {
    let rows = by_subject(declarations);
    let columns = columns(&rows.values().collect::<Vec<_>>(), nodes);
    let headings = columns.iter().map(Column::heading);
    let mut lines = vec![["DAEMON", "VERIFIED"].map(String::from).into_iter().chain(headings).collect()];
    for (index, (name, row)) in rows.iter().enumerate() {
        let marks = columns.iter().map(|column| column.marks[index].show());
        lines.push([name.clone(), verified_count(row, nodes)].into_iter().chain(marks).collect());
    }
    let mut text = grid(&lines);
    if columns.iter().any(|column| column.marks.contains(&Mark::Unlisted)) {
        text += "~ stands for nodes of which some may not be verified; nodevouch why NODE tells for one\n";
    }
    if columns.iter().any(|column| column.marks.contains(&Mark::Stale)) {
        text += "↻ stands for a daemon that needs a restart to run what is on disk; nodevouch inventory lists them\n";
    }
    let problems: Vec<_> = rows.iter().flat_map(|(name, row)| problems(name, row)).collect();
    if !problems.is_empty() {
        text += &format!("\n{}", grid(&problems));
    }
    let tainted = view::tainted(nodes);
    if !tainted.is_empty() {
        text += &format!("\nThe gate keeps pods off {}\n", name_nodes(&tainted, tainted.len()));
    }
    let to_reboot = super::reboots::required(nodes);
    if !to_reboot.is_empty() {
        text += &format!(
            "\nA reboot is required on {}; nodevouch inventory says why\n",
            name_nodes(&to_reboot, to_reboot.len())
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use jiff::Timestamp;
    use nodevouch_api::{CountOrPercent, Kind, Outcome};
    use nodevouch_control::index::{NodeVerdict, Summary};
    use serde_json::json;

    use super::*;
    use crate::fleet::view::NodeView;

    /// Renders twenty daemons on 5,000 nodes, `seconds` after their statuses were written. `fails` is given the
    /// numbers of a daemon and a node.
    fn shown(fails: impl Fn(usize, usize) -> bool, seconds: u64) -> String {
        console::set_colors_enabled(false);
        let nodes: Nodes = (0..5000)
            .map(|node| {
                (format!("ip-10-0-{node:04}.ec2.internal"), NodeView { facts: Default::default(), age: Duration::MAX })
            })
            .collect();
        let object = |daemon| {
            let verdict = |node| {
                NodeVerdict::from(Outcome::new(
                    if fails(daemon, node) { Reason::UnitFailed } else { Reason::Running },
                    "it failed",
                ))
            };
            let verdicts: Vec<_> = (0..5000).map(verdict).collect();
            let summary =
                Summary::count(nodes.keys().map(String::as_str).zip(&verdicts), CountOrPercent::Percent(100), false);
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
