//! No status may vouch for a node on which the daemon is not verified, or fail one on which it has no fault.

use serde_json::Value;

use super::record::{EXPIRY, Outage, Record, Span, StatusVersion};

/// The seconds from the write of a status to its `validUntil`.
const VALID_FOR: f64 = 60.0;

/// When a status expires. A status without `validUntil` never does.
fn valid_until(status: &Value) -> f64 {
    let time = status["validUntil"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok());
    time.map_or(f64::INFINITY, |time| time.as_second() as f64)
}

impl StatusVersion {
    fn is_ready(&self) -> bool {
        let mut conditions = self.status["conditions"].as_array().into_iter().flatten();
        conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
    }

    fn vouches_for(&self, node: &str) -> bool {
        self.is_ready() || self.status["problems"].as_array().into_iter().flatten().all(|it| it["node"] != node)
    }
}

pub(super) fn violations(record: &Record, bound: f64) -> Vec<String> {
    let greens = record.outages.iter().filter_map(|outage| wrong_green(record, outage, bound));
    let unexpired = record.without_operator.iter().filter_map(|span| unexpired(record, *span));
    greens.chain(unexpired).chain(record.statuses.iter().filter_map(|version| wrong_red(record, version))).collect()
}

/// Describes a failure in this status that no fault of the daemon explains. A fault of anything else is Unknown at most.
fn wrong_red(record: &Record, version: &StatusVersion) -> Option<String> {
    let written = version.span.from;
    let has_cause = |problem: &Value| {
        record.daemon_faults.iter().any(|fault| problem["node"] == fault.node && fault.span.contains(written))
    };
    let mut problems = version.status["problems"].as_array().into_iter().flatten();
    let problem = problems.find(|problem| problem["verdict"] == "Failed" && !has_cause(problem))?;
    Some(format!("{} failed with no cause, at {written:.1}: {problem}", version.key))
}

/// Names a status that was still Ready when the watchdog should have made it Unknown, if there is one.
fn unexpired(record: &Record, without_operator: Span) -> Option<String> {
    let overdue = Span { from: without_operator.from + EXPIRY, ..without_operator };
    if overdue.to <= overdue.from {
        return Some("the operators were back before the watchdog could be judged".into());
    }
    let version = record.statuses.iter().find(|version| version.is_ready() && version.span.overlaps(overdue))?;
    Some(format!("{} was still Ready {EXPIRY} s after the last operator was lost", version.key))
}

/// Describes how a node was wrongly shown as verified during an outage, if it was.
fn wrong_green(record: &Record, outage: &Outage, bound: f64) -> Option<String> {
    let due = outage.span.from + bound;
    let ended = outage.span.to;
    let may_lack_leader = |at: f64| record.may_lack_leader(at, bound);
    if (Span { from: due, to: ended }).moments().all(may_lack_leader) {
        return Some(format!("no moment of {} could be judged", outage.cause));
    }
    let Outage { cause, node, keys, span, node_still_verified } = outage;
    let about = |version: &&StatusVersion| keys.contains(&version.key) && version.vouches_for(node);
    let green = record.statuses.iter().filter(about).find_map(|version| {
        let until = valid_until(&version.status);
        // validUntil tells when the status was written, to the second. Writing Ready after `due` is always wrong.
        let written = Some(until - VALID_FOR).filter(|at| version.is_ready() && due < *at && at + 1.0 < ended);
        let from = version.span.from.max(due);
        let to = version.span.to.min(until).min(ended);
        let late = written.or_else(|| Span { from, to }.moments().find(|at| !may_lack_leader(*at)))? - span.from;
        Some(format!("{} was verified on {node} {late:.1} s into {cause}", version.key))
    });
    // A status that has merely expired would hide an operator that has stopped writing, or a watch of ours that has.
    let shows =
        |version: &&StatusVersion| !version.vouches_for(node) && version.span.from < ended && version.span.to > due;
    let unreported = keys.iter().find(|key| !record.statuses.iter().filter(shows).any(|version| version.key == **key));
    let green =
        green.or_else(|| node_still_verified.then(|| format!("the Node {node} was verified to the end of {cause}")));
    green.or_else(|| Some(format!("{} never named {node} in {cause}", unreported?)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{
        super::record::{DETECTION, OnNode},
        *,
    };

    /// The daemon is down from second 100 to 200.
    fn outage(written: i64, replaced: f64, leaderless: Option<Span>) -> Record {
        let until = jiff::Timestamp::from_second(written + 60).unwrap().to_string();
        let green = json!({"validUntil": until, "conditions": [{"type": "Ready", "status": "True"}]});
        let version = |status, from, to| StatusVersion { key: "d".into(), status, span: Span { from, to } };
        let keys = vec!["d".into()];
        let span = Span { from: 100.0, to: 200.0 };
        Record {
            outages: vec![Outage { cause: "a stop".into(), node: "n1".into(), keys, span, node_still_verified: false }],
            statuses: vec![
                version(green, written as f64, replaced),
                version(json!({"problems": [{"node": "n1"}]}), replaced, 300.0),
            ],
            leaderless: leaderless.into_iter().collect(),
            ..Default::default()
        }
    }

    #[test]
    fn a_green_may_stand_to_its_bound_or_in_an_outage_to_its_expiry_and_may_not_be_renewed() {
        let leaderless = |to| Some(Span { from: 99.0, to });
        let mut undated = outage(90, 199.0, leaderless(143.0));
        let mut on_the_node = outage(90, 101.0, None);
        undated.statuses[0].status["validUntil"].take();
        on_the_node.outages[0].node_still_verified = true;
        for (record, words) in [
            (outage(90, 107.9, None), ""),
            (outage(90, 108.2, None), "was verified"),
            (outage(90, 199.0, leaderless(143.0)), ""),
            (outage(90, 199.0, leaderless(141.0)), "was verified"),
            (outage(120, 121.0, leaderless(150.0)), "was verified"),
            (undated, "was verified"),
            (on_the_node, "the Node"),
            (outage(90, 201.0, leaderless(143.0)), "never named"),
            (outage(90, 101.0, leaderless(195.0)), "no moment"),
        ] {
            let found = violations(&record, DETECTION).concat();
            assert!(found.contains(words) && found.is_empty() == words.is_empty(), "{words}: {found}");
        }
    }

    #[test]
    fn a_failure_needs_a_fault_of_the_daemon_on_that_node_and_at_that_time() {
        let judged = |node, verdict, from| {
            let status = json!({"problems": [{"node": node, "verdict": verdict}]});
            let record = Record {
                daemon_faults: vec![OnNode { node: "n1".into(), span: Span { from: 100.0, to: 200.0 } }],
                statuses: vec![StatusVersion { key: "d".into(), status, span: Span { from, to: 300.0 } }],
                ..Default::default()
            };
            violations(&record, DETECTION).concat()
        };
        assert_eq!(judged("n1", "Failed", 150.0), "");
        assert_eq!(judged("n2", "Unknown", 150.0), "");
        assert!(judged("n2", "Failed", 150.0).contains("no cause"));
        assert!(judged("n1", "Failed", 201.0).contains("no cause"));
    }

    #[test]
    fn with_no_operator_a_green_must_be_gone_within_90_s() {
        let judged = |replaced, back| {
            let record = Record {
                outages: Vec::new(),
                without_operator: vec![Span { from: 100.0, to: back }],
                ..outage(90, replaced, None)
            };
            violations(&record, DETECTION).concat()
        };
        assert_eq!(judged(189.0, 195.0), "");
        assert!(judged(191.0, 195.0).contains("still Ready"));
        assert!(judged(150.0, 180.0).contains("before the watchdog could be judged"));
    }
}
