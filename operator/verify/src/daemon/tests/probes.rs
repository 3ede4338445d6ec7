//! When a daemon is probed, and what the answers mean.

use nodevouch_api::{Child, Outcome, Probe};

use super::*;

/// What maild does at one moment.
struct Behavior {
    /// When its main process started.
    started: f64,
    state: ThreadState,
    listener: Listener,
    answer: Result<(), ProbeError>,
}

fn no_answer() -> Result<(), ProbeError> {
    Err(ProbeError::Failed("no answer".into()))
}

struct Followed {
    changes: Vec<(f64, Reason)>,
    attempts: usize,
    lapsed: bool,
}

/// Follows maild for 200 s. `probe` has the fields of its declared probe, or is null for a default one. `change` edits
/// what maild does at a second. Seconds count from the first look.
fn follow(probe: Value, change: impl Fn(&mut Behavior, f64)) -> Followed {
    let is_default = probe.is_null();
    let probe: Probe = Option::deserialize(probe).unwrap().unwrap_or_default();
    let spec = identity_spec(json!({"user": "mail"}));
    let mut history = History::default();
    let mut attempts = 0;
    let mut lapsed = false;
    let changes = timeline(1200.0, |now| {
        let listener = Listener::Own(Endpoint::Tcp(Vec::new()));
        let mut behavior = Behavior { started: -100.0, state: ThreadState::Normal, listener, answer: Ok(()) };
        change(&mut behavior, now - 1000.0);
        let main = Process { state: behavior.state, ..process(7, 1000.0 + behavior.started) };
        let daemon = DaemonFacts { at: at(now), processes: vec![main.clone()], ..running() };
        let probes = vec![ProbeFacts {
            probe: probe.clone(),
            default_of: is_default.then(|| main.clone()),
            listener: behavior.listener,
        }];
        let facts = LivenessFacts { processes: vec![unhindered(main)], probes, ..Default::default() };
        for attempt in history.judge_liveness(&spec, &daemon, &facts).attempts {
            attempts += 1;
            history.record_probe(&attempt, behavior.answer.clone(), at(now));
        }
        let result = history.judge_liveness(&spec, &daemon, &facts);
        lapsed = result.lapsed;
        result
    });
    Followed { changes, attempts, lapsed }
}

/// Follows maild, which does not answer during these seconds.
fn follow_silence(probe: Value, silent: impl Fn(f64) -> bool) -> Followed {
    follow(probe, |behavior, now| {
        if silent(now) {
            behavior.answer = no_answer();
        }
    })
}

#[test]
fn a_healthy_daemon_is_probed_once_in_each_period() {
    assert_eq!(follow(json!({}), |_, _| {}).attempts, 41);
    let slow = follow(json!({"periodSeconds": 60}), |_, _| {});
    assert_eq!((slow.changes, slow.attempts), (vec![(0.0, Running)], 4));
}

#[test]
fn it_takes_the_threshold_of_failures_in_a_row_to_fail_and_one_success_to_recover() {
    assert_eq!(follow_silence(json!({}), |now| now % 15.0 != 0.0).changes, [(0.0, Running)]);
    let outage = |now| (1.0..50.0).contains(&now);
    assert_eq!(follow_silence(json!({}), outage).changes, [(0.0, Running), (15.0, ProbeFailed), (50.0, Running)]);
    assert_eq!(follow_silence(json!({"failureThreshold": 1}), outage).changes[1], (5.0, ProbeFailed));
}

#[test]
fn a_new_process_is_unknown_until_its_first_success() {
    let restarted = follow(json!({}), |behavior, now| {
        if now >= 20.0 {
            behavior.started = 19.0;
        }
        if (20.0..32.0).contains(&now) {
            behavior.listener = Listener::Missing;
        }
    });
    assert_eq!(restarted.changes, [(0.0, Running), (20.0, AwaitingProbe), (32.0, Running)]);
}

#[test]
fn a_daemon_that_never_answers_fails_but_has_not_lapsed() {
    let never = follow_silence(json!({}), |_| true);
    assert_eq!((never.changes, never.lapsed), (vec![(0.0, AwaitingProbe), (15.0, ProbeFailed)], false));
    assert!(follow_silence(json!({}), |now| now > 0.0).lapsed);
}

#[test]
fn the_initial_delay_counts_from_the_start_of_the_process() {
    let first_success =
        |started| follow(json!({"initialDelaySeconds": 60}), |behavior, _| behavior.started = started).changes;
    assert_eq!(first_success(-20.0), [(0.0, AwaitingProbe), (40.0, Running)]);
    assert_eq!(first_success(-100.0), [(0.0, Running)]);
}

#[test]
fn a_socket_that_is_not_the_daemons_is_never_asked() {
    let foreign = follow(json!({}), |behavior, _| behavior.listener = Listener::Foreign);
    assert_eq!((foreign.changes, foreign.attempts), (vec![(0.0, AwaitingProbe), (15.0, PortNotOwned)], 0));
}

#[test]
fn a_default_probe_applies_once_its_socket_has_been_found_and_not_without() {
    let missing_during = |started: f64, is_missing: fn(f64) -> bool| {
        let change = |behavior: &mut Behavior, now| {
            behavior.started = started;
            if is_missing(now) {
                behavior.listener = Listener::Elsewhere;
            }
        };
        follow(Value::Null, change).changes
    };
    assert_eq!(missing_during(-100.0, |_| true), [(0.0, Running)]);
    assert_eq!(missing_during(0.0, |_| true), [(0.0, AwaitingProbe), (15.0, Running)]);
    assert_eq!(missing_during(-100.0, |now| now > 0.0), [(0.0, Running), (15.0, ProbeFailed)]);
}

#[test]
fn a_default_probe_fails_a_daemon_for_as_long_as_that_listens_nowhere() {
    let slow = follow(Value::Null, |behavior, now| {
        behavior.started = 0.0;
        behavior.listener = if now < 60.0 { Listener::Missing } else { Listener::Elsewhere };
    });
    assert_eq!(slow.changes, [(0.0, AwaitingProbe), (15.0, ProbeFailed), (60.0, Running)]);
}

#[test]
fn a_child_that_is_replaced_is_unknown_until_it_passes_its_default_probe() {
    let spec = identity_spec(json!({"user": "mail"}));
    let facts = |child, listener| {
        let probe = ProbeFacts { probe: Probe::default(), default_of: Some(child), listener };
        LivenessFacts { probes: vec![probe], ..Default::default() }
    };
    let mut history = History::default();
    let first = facts(process(8, 100.0), Listener::Own(Endpoint::Tcp(Vec::new())));
    let attempt = history.judge_liveness(&spec, &running(), &first).attempts.remove(0);
    history.record_probe(&attempt, Ok(()), at(1000.0));
    assert_eq!(liveness_reason(&history.judge_liveness(&spec, &running(), &first)), Running);
    let next = facts(process(9, 999.0), Listener::Elsewhere);
    assert_eq!(liveness_reason(&history.judge_liveness(&spec, &running(), &next)), AwaitingProbe);
}

#[test]
fn a_probe_that_the_reporter_cannot_make_is_unknown_and_never_failed() {
    let denied = follow(json!({}), |behavior, now| {
        if now > 0.0 {
            behavior.answer = Err(ProbeError::Fault(Outcome::new(AccessDenied, "denied")));
        }
    });
    assert_eq!(denied.changes, [(0.0, Running), (5.0, AccessDenied)]);
}

#[test]
fn a_thread_in_state_d_is_excused_by_an_answer_and_not_by_a_connection() {
    let in_state_d = |probe| follow(probe, |behavior, _| behavior.state = ThreadState::Uninterruptible).changes;
    assert_eq!(in_state_d(json!({"httpGet": {"port": 1}})), [(0.0, Running)]);
    assert_eq!(in_state_d(json!({"tcpSocket": {"port": 1}})), [(0.0, Running), (120.0, ProcessStuck)]);
}

#[test]
fn the_answer_of_an_earlier_process_does_not_count_for_the_next() {
    let spec = identity_spec(json!({"user": "mail"}));
    let probe =
        ProbeFacts { probe: Probe::default(), default_of: None, listener: Listener::Own(Endpoint::Tcp(Vec::new())) };
    let facts = LivenessFacts { probes: vec![probe], ..Default::default() };
    let mut history = History::default();
    let earlier = history.judge_liveness(&spec, &running(), &facts).attempts.remove(0);
    let next = DaemonFacts { at: at(1001.5), processes: vec![process(8, 1000.2)], ..running() };
    history.judge_liveness(&spec, &next, &facts);
    history.record_probe(&earlier, Ok(()), next.at);
    assert_eq!(liveness_reason(&history.judge_liveness(&spec, &next, &facts)), AwaitingProbe);
}

#[test]
fn the_next_reporter_requires_the_default_probe_and_child_of_the_same_run_only() {
    let spec = identity_spec(json!({"user": "mail"}));
    let child = Child::deserialize(json!({"executable": "/bin/worker"})).unwrap();
    // Looks at a run for 20 s, in which its socket and its child are either both there or both gone.
    let look = |history: &mut History, main: Process, are_there: bool| {
        let listener = if are_there { Listener::Own(Endpoint::Tcp(Vec::new())) } else { Listener::Elsewhere };
        let facts = LivenessFacts {
            probes: vec![ProbeFacts { probe: Probe::default(), default_of: Some(main.clone()), listener }],
            children: vec![ChildFacts {
                child: child.clone(),
                is_default: true,
                process: are_there.then(|| process(9, 0.0)),
            }],
            ..Default::default()
        };
        let daemon = |now| DaemonFacts { at: at(now), processes: vec![main.clone()], ..running() };
        history.judge_liveness(&spec, &daemon(1000.0), &facts);
        let failures = history.judge_liveness(&spec, &daemon(1020.0), &facts).failures;
        Vec::from_iter(failures.iter().map(|failure| failure.reason))
    };
    let mut first = History::default();
    look(&mut first, process(7, 0.0), true);
    let stored = json!(first.required_defaults());
    let next = || {
        let mut history = History::default();
        *history.required_defaults() = Deserialize::deserialize(&stored).unwrap();
        history
    };
    assert_eq!(look(&mut next(), process(7, 0.0), false), [ChildMissing, ProbeFailed]);
    assert_eq!(look(&mut next(), process(8, 500.0), false), []);
}
