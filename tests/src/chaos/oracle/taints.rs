//! The gate must taint a node whose daemon has failed, no other node, and never both. With two nodes, its cap is one.

use super::record::{NodeVersion, Record, Span};

pub(super) fn violations(record: &Record, bound: f64) -> Vec<String> {
    let mut found = taints_without_cause(record);
    let tainted_in_service =
        |at| record.nodes.iter().filter(|state| state.tainted && state.in_service && state.span.contains(at)).count();
    let tainted = record.nodes.iter().filter(|state| state.tainted).map(|state| state.span);
    let over_cap = first_lasting(record, tainted, bound, |at| tainted_in_service(at) > 1);
    found.extend(over_cap.map(|at| format!("both nodes were tainted, which is over the cap, at {at:.1}")));

    let is_tainted = |at| record.nodes.iter().any(|state| state.tainted && state.span.contains(at));
    let failures: Vec<_> = record.statuses.iter().filter(|it| shows_failure(&it.status)).map(|it| it.span).collect();
    let is_ignored = |at| failures.iter().any(|span| span.contains(at)) && !is_tainted(at);
    let ignored = first_lasting(record, failures.iter().copied(), bound, is_ignored);
    found.extend(ignored.map(|at| format!("no node was tainted though the gated daemon had failed, at {at:.1}")));
    found
}

/// Describes each taint that was added with no cause.
fn taints_without_cause(record: &Record) -> Vec<String> {
    let was_tainted_before = |index: usize, state: &NodeVersion| {
        record.nodes[..index].iter().rfind(|earlier| earlier.node == state.node).is_some_and(|earlier| earlier.tainted)
    };
    let has_cause = |state: &NodeVersion| {
        record.taintable.iter().any(|cause| cause.node == state.node && cause.span.contains(state.span.from))
    };
    let added =
        record.nodes.iter().enumerate().filter(|(index, state)| state.tainted && !was_tainted_before(*index, state));
    let without_cause = added.map(|(_, state)| state).filter(|state| !has_cause(state));
    without_cause.map(|state| format!("{} was tainted with no cause, at {:.1}", state.node, state.span.from)).collect()
}

/// Whether a status names a node on which the daemon has failed, and is not just stale.
fn shows_failure(status: &serde_json::Value) -> bool {
    let mut problems = status["problems"].as_array().into_iter().flatten();
    problems.any(|problem| problem["verdict"] == "Failed" && problem["reason"] != "LibraryReplaced")
}

/// The first moment in `spans` from which `is_wrong` held for all of `bound` under a leading operator.
fn first_lasting(
    record: &Record,
    spans: impl Iterator<Item = Span>,
    bound: f64,
    is_wrong: impl Fn(f64) -> bool,
) -> Option<f64> {
    let lasts = |from: &f64| {
        Span { from: *from, to: from + bound }.moments().all(|at| !record.may_lack_leader(at, bound) && is_wrong(at))
    };
    spans.flat_map(Span::moments).step_by(5).find(lasts)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{
        super::record::{DETECTION, OnNode, StatusVersion},
        *,
    };

    /// The daemon fails with this reason from second 100 to 200, in which both nodes may be tainted.
    /// Each of `taints` is a node, whether it is in service, and when it has the taint.
    fn judged(reason: &str, taints: &[(&str, bool, f64, f64)], leaderless: Option<Span>) -> String {
        let span = Span { from: 100.0, to: 200.0 };
        let state = |(node, in_service, from, to): &(&str, bool, f64, f64)| NodeVersion {
            node: node.to_string(),
            span: Span { from: *from, to: *to },
            tainted: true,
            in_service: *in_service,
        };
        let status = json!({"problems": [{"node": "n1", "verdict": "Failed", "reason": reason}]});
        let record = Record {
            statuses: vec![StatusVersion { key: "d".into(), status, span }],
            nodes: taints.iter().map(state).collect(),
            taintable: ["n1", "n2"].map(|node| OnNode { node: node.into(), span }).into(),
            leaderless: leaderless.into_iter().collect(),
            ..Default::default()
        };
        violations(&record, DETECTION).concat()
    }

    #[test]
    fn a_taint_must_have_a_cause_come_in_time_and_keep_to_the_cap() {
        let n1 = ("n1", true, 107.0, 201.0);
        let leaderless = Some(Span { from: 99.0, to: 150.0 });
        for (found, words) in [
            (judged("UnitFailed", &[n1], None), ""),
            (judged("LibraryReplaced", &[], None), ""),
            (judged("UnitFailed", &[("n1", true, 109.0, 201.0)], None), "no node was tainted"),
            (judged("UnitFailed", &[("n1", true, 101.0, 150.0)], None), "no node was tainted"),
            (judged("UnitFailed", &[("n1", true, 160.0, 201.0)], leaderless), ""),
            (judged("UnitFailed", &[n1, ("n2", true, 250.0, 251.0)], None), "n2 was tainted with no cause"),
            (judged("UnitFailed", &[n1, ("n2", true, 120.0, 130.0)], None), "over the cap"),
            (judged("UnitFailed", &[n1, ("n2", false, 120.0, 130.0)], None), ""),
        ] {
            assert!(found.contains(words) && found.is_empty() == words.is_empty(), "{words}: {found}");
        }
    }
}
