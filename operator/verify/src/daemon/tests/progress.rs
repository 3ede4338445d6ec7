//! Processes that exist and cannot work, and the healthy ones that look like them.

use super::*;

/// Follows maild. `change` edits its process's facts, and gets the seconds since the first look.
fn follow(seconds: f64, change: impl Fn(&mut ProcessLiveness, f64)) -> Vec<(f64, Reason)> {
    let mut history = History::default();
    timeline(1000.0 + seconds, |now| {
        let daemon = DaemonFacts { at: at(now), ..running() };
        let mut limits = unhindered(daemon.processes[0].clone());
        change(&mut limits, now - 1000.0);
        let facts = LivenessFacts { processes: vec![limits], ..Default::default() };
        history.judge_liveness(&identity_spec(json!({"user": "mail"})), &daemon, &facts)
    })
}

/// Follows maild, which has a symptom from just after the first look until second 200.
fn follow_symptom(symptom: fn(&mut ProcessLiveness)) -> Vec<(f64, Reason)> {
    follow(220.0, |limits, now| {
        if (0.1..200.0).contains(&now) {
            symptom(limits);
        }
    })
}

#[test]
fn a_stopped_or_frozen_process_fails_within_15_s_and_recovers_at_once() {
    let stopped = [(0.0, Running), (13.0, ProcessStopped), (200.0, Running)];
    assert_eq!(follow_symptom(|limits| limits.process.state = ThreadState::Stopped), stopped);
    assert_eq!(follow_symptom(|limits| limits.process.state = ThreadState::Traced), stopped);
    // Under cgroup v1 a frozen process shows state D.
    let frozen = follow_symptom(|limits| {
        limits.process.state = ThreadState::Uninterruptible;
        limits.frozen = Some(Freezer::V1("/freezer.state".into()));
    });
    assert_eq!(frozen, [(0.0, Running), (13.0, ProcessFrozen), (200.0, Running)]);
}

#[test]
fn a_process_in_state_d_fails_after_two_minutes() {
    let stuck = follow_symptom(|limits| limits.process.state = ThreadState::Uninterruptible);
    assert_eq!(stuck, [(0.0, Running), (130.0, ProcessStuck), (200.0, Running)]);
}

#[test]
fn a_process_that_runs_between_two_looks_is_healthy_in_any_state() {
    for state in [ThreadState::Stopped, ThreadState::Traced, ThreadState::Uninterruptible] {
        let busy = follow(600.0, |limits, now| {
            limits.process.state = state;
            limits.process.context_switches = now as u64;
        });
        assert_eq!(busy, [(0.0, AwaitingProgress), (1.0, Running)], "{state:?}");
    }
}

#[test]
fn a_stop_of_one_second_changes_nothing_even_if_it_is_seen() {
    let paused = follow(60.0, |limits, now| {
        if (9.9..11.1).contains(&now) {
            limits.process.state = ThreadState::Stopped;
        }
    });
    assert_eq!(paused, [(0.0, Running)]);
}

#[test]
fn a_new_reporter_does_not_verify_a_process_that_was_already_stuck() {
    let stuck = follow(130.0, |limits, _| limits.process.state = ThreadState::Uninterruptible);
    assert_eq!(stuck, [(0.0, AwaitingProgress), (120.0, ProcessStuck)]);
}

#[test]
fn a_new_process_may_be_in_state_d_at_the_first_look() {
    let stuck = follow(130.0, |limits, _| {
        limits.process = Process { state: ThreadState::Uninterruptible, ..process(7, 999.0) }
    });
    assert_eq!(stuck, [(0.0, Running), (120.0, ProcessStuck)]);
}

#[test]
fn a_process_fails_once_it_has_had_no_free_descriptor_for_ten_seconds() {
    let full_until = |end: f64| {
        follow(60.0, |limits, now| {
            limits.process.context_switches = now as u64;
            limits.exhausted_descriptors = (0.1..end).contains(&now).then_some(1024);
        })
    };
    assert_eq!(full_until(19.5), [(0.0, Running)]);
    assert_eq!(full_until(40.0), [(0.0, Running), (20.0, DescriptorsExhausted), (40.0, Running)]);
}
