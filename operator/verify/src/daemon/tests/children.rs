//! The children that a daemon must keep running.

use super::*;

/// Follows maild, which started at `started`, for a minute. `child` gives the start of the child that runs at a second.
/// Seconds count from the first look. Also returns whether maild has lapsed at the end.
fn follow(started: f64, child: impl Fn(f64) -> Option<f64>) -> (Vec<(f64, Reason)>, bool) {
    let spec = identity_spec(json!({"user": "mail", "children": [{"executable": "/bin/worker"}]}));
    let mut history = History::default();
    let mut lapsed = false;
    let changes = timeline(1060.0, |now| {
        let daemon = DaemonFacts { at: at(now), processes: vec![process(7, 1000.0 + started)], ..running() };
        let process = child(now - 1000.0).map(|started| process(8, 1000.0 + started));
        let children = vec![ChildFacts { child: spec.children[0].clone(), is_default: false, process }];
        let result = history.judge_liveness(&spec, &daemon, &LivenessFacts { children, ..Default::default() });
        lapsed = result.lapsed;
        // The reporter also looks when a child exits.
        LivenessResult { due: Some(at(now + 1.0)), ..result }
    });
    (changes, lapsed)
}

#[test]
fn a_new_daemon_gets_15_s_to_start_its_child() {
    assert_eq!(follow(0.0, |now| (now >= 10.0).then_some(10.0)).0, [(0.0, Starting), (11.0, Running)]);
    assert_eq!(follow(0.0, |_| None), (vec![(0.0, Starting), (15.0, ChildMissing)], false));
}

#[test]
fn a_child_that_dies_fails_the_daemon_until_another_has_settled() {
    let replaced = follow(-100.0, |now| if now < 10.0 { Some(-100.0) } else { (now >= 20.0).then_some(20.0) });
    assert_eq!(replaced.0, [(0.0, Running), (10.0, ChildMissing), (21.0, Running)]);
    assert_eq!(
        follow(-100.0, |now| (now < 10.0).then_some(-100.0)),
        (vec![(0.0, Running), (10.0, ChildMissing)], true)
    );
}

#[test]
fn a_child_that_keeps_dying_stays_failed_while_it_is_up() {
    let (changes, _) = follow(-100.0, |now| Some((now / 5.0).floor() * 5.0 - 0.5));
    assert_eq!(changes.last(), Some(&(15.0, ChildMissing)), "{changes:?}");
}

#[test]
fn workers_that_take_turns_are_no_loop() {
    assert_eq!(follow(-100.0, |now| Some(now - 3.0)).0, [(0.0, Running)]);
}
