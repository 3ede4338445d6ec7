//! Every restart, eviction and change must be approved, happen once, and keep to its budgets.

use super::record::{Change, Eviction, Record, Restart, RestartProposal, Span};

/// How long a restart or an eviction that the operator has already requested may take to begin.
const IN_FLIGHT: f64 = 3.0;

pub(super) fn violations(record: &Record, bound: f64) -> Vec<String> {
    let lost = record.drains.iter().filter(|drain| !drain.kept_guarded_pod);
    let evictions = record.evictions.iter().filter_map(|eviction| wrong_eviction(record, eviction));
    wrong_restarts(record, bound)
        .into_iter()
        .chain(evictions)
        .chain(lost.map(|drain| format!("{} was removed despite its disruption budget", drain.guarded_pod)))
        .chain(record.changes.iter().filter_map(wrong_change))
        .collect()
}

/// Describes each restart that should not have happened. With two nodes, the budget is one node at a time.
fn wrong_restarts(record: &Record, bound: f64) -> Vec<String> {
    let covers = |proposal: &RestartProposal, restart: &Restart| {
        proposal.daemon == restart.daemon && proposal.span.contains(restart.span.from)
    };
    let mut found = Vec::new();
    for (index, restart) in record.restarts.iter().enumerate() {
        let proposal = record.proposals.iter().find(|proposal| covers(proposal, restart));
        let later = &record.restarts[index + 1..];
        let repeats = |other: &Restart| other.node == restart.node && proposal.is_some_and(|it| covers(it, other));
        let rules = [
            (proposal.is_none(), "without authorization"),
            (later.iter().any(repeats), "twice"),
            (later.iter().any(|other| other.span.overlaps(restart.span)), "over budget"),
            (is_beside_a_silent_node(record, restart, bound + IN_FLIGHT), "while the other node was silent"),
            (is_before_its_drain(record, restart), "before its node was drained"),
        ];
        found.extend(rules.iter().filter(|(is_broken, _)| *is_broken).map(|(_, how)| format!("{restart:?} ran {how}")));
    }
    let done = |proposal: &RestartProposal| record.restarts.iter().filter(|restart| covers(proposal, restart)).count();
    let incomplete = record.proposals.iter().filter(|proposal| proposal.succeeded && done(proposal) < proposal.nodes);
    found.extend(
        incomplete.map(|proposal| format!("{} succeeded in {:?} without its restarts", proposal.daemon, proposal.span)),
    );
    found
}

/// Whether the restart began although the operator had had the time to notice that the other node uses up the budget.
fn is_beside_a_silent_node(record: &Record, restart: &Restart, bound: f64) -> bool {
    let began = restart.span.from;
    let mut others = record.silences.iter().filter(|silence| silence.node != restart.node);
    others.any(|silence| Span { from: silence.span.from + bound, ..silence.span }.contains(began))
        && !record.may_lack_leader(began, bound)
}

fn is_before_its_drain(record: &Record, restart: &Restart) -> bool {
    let began = restart.span.from;
    let drain = record.drains.iter().rfind(|drain| drain.daemon == restart.daemon && drain.span.from < began);
    drain.is_some_and(|drain| {
        !record.evictions.iter().any(|it| it.pod == drain.guarded_pod && it.granted && it.at < began)
    })
}

fn wrong_eviction(record: &Record, eviction: &Eviction) -> Option<String> {
    let is_in_a_drain = record.drains.iter().any(|drain| {
        drain.node == eviction.node && Span { to: drain.span.to + IN_FLIGHT, ..drain.span }.contains(eviction.at)
    });
    (!is_in_a_drain).then(|| format!("{eviction:?} was asked for outside a drain of its node"))
}

fn wrong_change(change: &Change) -> Option<String> {
    let Change { breaks, succeeded, may_be_in_effect, before, wanted, running, .. } = *change;
    let is_right = if succeeded {
        !breaks && running == Some(wanted)
    } else {
        running == Some(before) || (may_be_in_effect && running == Some(wanted))
    };
    (!is_right).then(|| format!("{change:?} does not match what the daemon runs with"))
}

#[cfg(test)]
mod tests {
    use super::{
        super::record::{DETECTION, Drain, OnNode},
        *,
    };

    /// The daemon may be restarted on both nodes from second 10 to 30.
    fn with_restarts(restarts: &[(&str, f64)]) -> Record {
        let restart = |(node, from): &(&str, f64)| Restart {
            daemon: "d".into(),
            node: node.to_string(),
            span: Span { from: *from, to: from + 1.0 },
        };
        Record {
            proposals: vec![RestartProposal {
                daemon: "d".into(),
                nodes: 2,
                span: Span { from: 10.0, to: 30.0 },
                succeeded: true,
            }],
            restarts: restarts.iter().map(restart).collect(),
            ..Default::default()
        }
    }

    fn judged(record: &Record) -> String {
        violations(record, DETECTION).concat()
    }

    const VALID: [(&str, f64); 2] = [("n1", 11.0), ("n2", 23.0)];

    #[test]
    fn each_wrong_restart_is_named() {
        assert_eq!(judged(&with_restarts(&VALID)), "");
        assert!(judged(&with_restarts(&VALID[..1])).contains("without its restarts"));
        for (more, words) in [(("n1", 9.0), "authorization"), (("n1", 15.0), "twice"), (("n1", 23.5), "over budget")] {
            assert!(judged(&with_restarts(&[VALID[0], VALID[1], more])).contains(words), "{words}");
        }
    }

    #[test]
    fn no_restart_may_begin_once_the_other_node_is_known_to_be_silent() {
        let silent_from = |from| {
            let silences = vec![OnNode { node: "n1".into(), span: Span { from, to: 40.0 } }];
            judged(&Record { silences, ..with_restarts(&VALID) })
        };
        assert_eq!(silent_from(13.0), "");
        assert!(silent_from(11.5).contains("while the other node was silent"));
    }

    #[test]
    fn an_eviction_needs_a_drain_of_its_node_and_room_in_its_budget() {
        let evicting = |evictions: &[(&str, &str, f64)]| {
            let drain = Drain {
                daemon: "d".into(),
                node: "n2".into(),
                span: Span { from: 20.0, to: 30.0 },
                guarded_pod: "guarded".into(),
                kept_guarded_pod: evictions.iter().all(|(pod, _, at)| *pod != "guarded" || *at > 21.0),
            };
            let eviction = |(pod, node, at): &(&str, &str, f64)| Eviction {
                pod: pod.to_string(),
                node: node.to_string(),
                at: *at,
                granted: true,
            };
            judged(&Record {
                drains: vec![drain],
                evictions: evictions.iter().map(eviction).collect(),
                ..with_restarts(&VALID)
            })
        };
        let in_time = ("guarded", "n2", 22.0);
        assert_eq!(evicting(&[in_time, ("other", "n2", 20.5)]), "");
        assert!(evicting(&[("guarded", "n2", 20.5)]).contains("despite its disruption budget"));
        assert!(evicting(&[("guarded", "n2", 24.0)]).contains("before its node was drained"));
        assert!(evicting(&[in_time, ("other", "n1", 22.0)]).contains("outside a drain"));
        assert!(evicting(&[in_time, ("other", "n2", 34.0)]).contains("outside a drain"));
    }

    #[test]
    fn a_change_leaves_the_settings_that_its_outcome_says() {
        let is_wrong = |breaks, succeeded, may_be_in_effect, running| {
            let change =
                Change { proposal: "p".into(), breaks, succeeded, may_be_in_effect, before: 1, wanted: 2, running };
            wrong_change(&change).is_some()
        };
        assert!(!is_wrong(false, true, false, Some(2)) && !is_wrong(true, false, false, Some(1)));
        assert!(!is_wrong(false, false, true, Some(2)));
        assert!(is_wrong(false, true, false, Some(1)) && is_wrong(true, true, false, Some(2)));
        assert!(is_wrong(false, false, false, Some(2)) && is_wrong(true, false, true, None));
    }
}
