//! The operator's own checks of a node, after its executor has succeeded.

use std::time::Duration;

use super::{hosts::pod, *};

/// Returns a world of two nodes with a restart under way. The first has this pod, which the restart leaves unready.
fn restart_that_breaks(pod: PodFacts) -> World {
    let mut world = World::new(2, no_approval_policy());
    world.host("n1").pods.push(pod);
    world.host("n1").after_action = |host| host.pods[0].ready_since = None;
    world.propose("p", json!({"rollout": {"soak": "0s"}}));
    world
}

/// Lets every timeout pass, and returns how the rollout has ended.
#[track_caller]
fn outcome(world: &mut World) -> String {
    world.settled();
    world.tick(700.0);
    world.settled()
}

#[test]
fn a_pod_that_is_not_ready_again_halts_the_rollout_and_is_named() {
    let mut world = restart_that_breaks(pod("agent"));
    assert_eq!(outcome(&mut world), "Failed/PodsRegressed 10");
    assert!(world.status().message.ends_with("pod a/agent"), "{}", world.status().message);
}

#[test]
fn a_pod_that_is_ready_again_or_is_leaving_does_not_halt_the_rollout() {
    let changes: [Change<Host>; 5] = [
        |host| host.pods[0].ready_since = Some(wall(110)),
        |host| host.pods[0].deleting = true,
        |host| host.pods[0].has_ended_by_itself = true,
        |host| host.pods[0].phase = PodPhase::Succeeded,
        // A new pod of the same name is not the one that was Ready.
        |host| host.pods[0].id.uid = "another".into(),
    ];
    for change in changes {
        let mut world = restart_that_breaks(pod("agent"));
        assert_eq!(world.settled(), "Running/RollingOut 10");
        change(world.host("n1"));
        assert_eq!(world.settled(), "Succeeded/Proven 11");
    }
}

#[test]
fn a_pod_that_was_unready_flapping_or_being_deleted_does_not_hold_the_rollout_up() {
    for before in [
        PodFacts { ready_since: None, ..pod("unready") },
        PodFacts { deleting: true, ..pod("deleted") },
        PodFacts { ready_since: Some(wall(90)), ..pod("flapping") },
        PodFacts { previous_runs: vec![(wall(0), wall(20))], ..pod("crashing") },
    ] {
        assert_eq!(restart_that_breaks(before.clone()).settled(), "Succeeded/Proven 11", "{before:?}");
    }
}

#[test]
fn a_pod_that_has_just_started_or_crashed_long_ago_is_not_taken_for_flapping() {
    for before in [
        PodFacts { started: Some(wall(80)), ready_since: Some(wall(90)), ..pod("new") },
        PodFacts { previous_runs: vec![(wall(-3700), wall(-3600))], ..pod("old-crash") },
    ] {
        assert_eq!(outcome(&mut restart_that_breaks(before.clone())), "Failed/PodsRegressed 10", "{before:?}");
    }
}

#[test]
fn the_proof_waits_until_the_slowest_readiness_probe_could_have_failed() {
    let mut world = restart_that_breaks(PodFacts { probe_time: Duration::from_secs(31), ..pod("agent") });
    world.host("n1").after_action = |_| {};
    world.settled();
    assert_eq!(world.settled(), "Running/RollingOut 10");
    world.host("n1").pods[0].ready_since = None;
    assert_eq!(outcome(&mut world), "Failed/PodsRegressed 10");
}

/// Lets the pod on n1 be Ready all the time, and be restarted every 10 s for the first `crashes` times.
fn restart_that_crashes_a_pod(crashes: i64) -> String {
    let mut world = restart_that_breaks(pod("agent"));
    world.host("n1").after_action = |_| {};
    world.until(|world| !world.in_progress().is_empty());
    for period in 0..70 {
        let now = world.now().wall;
        if period < crashes {
            let pod = &mut world.host("n1").pods[0];
            pod.previous_runs = vec![(pod.started.unwrap(), now)];
            pod.started = Some(now);
        }
        (0..20).for_each(|_| world.tick(0.5));
    }
    world.settled()
}

#[test]
fn a_pod_that_is_ready_between_crashes_halts_the_rollout_and_one_that_recovers_does_not() {
    assert_eq!([70, 2].map(restart_that_crashes_a_pod), ["Failed/PodsRegressed 10", "Succeeded/Proven 11"]);
}

/// Returns a world with a timeout of 30 s. The action kills this pod's container after a run of 5 minutes, and the pod
/// is Ready again at once.
fn restart_that_kills_a_pod_once(pod: PodFacts) -> World {
    let mut world = World::new(2, no_approval_policy());
    world.host("n1").pods.push(pod);
    world.propose("p", json!({"rollout": {"soak": "0s", "timeout": "30s"}}));
    world.until(|world| !world.in_progress().is_empty());
    let now = world.now().wall;
    let pod = &mut world.host("n1").pods[0];
    pod.previous_runs = vec![(now - Duration::from_secs(300), now)];
    pod.started = Some(now);
    world
}

#[test]
fn a_short_timeout_leaves_a_restarted_pod_the_time_to_show_that_it_stays_up() {
    let mut world = restart_that_kills_a_pod_once(pod("agent"));
    (0..200).for_each(|_| world.tick(0.5));
    assert_eq!(world.settled(), "Running/RollingOut 10");
    (0..60).for_each(|_| world.tick(0.5));
    assert_eq!(world.settled(), "Succeeded/Proven 11");
}

#[test]
fn a_short_timeout_is_not_extended_for_a_restarted_pod_that_is_never_ready() {
    let mut world = restart_that_kills_a_pod_once(pod("agent"));
    world.host("n1").pods[0].ready_since = None;
    (0..100).for_each(|_| world.tick(0.5));
    assert_eq!(world.settled(), "Failed/PodsRegressed 10");
}

#[test]
fn a_restarted_pod_that_is_ready_only_for_a_while_halts_the_rollout() {
    // In the second case its container is waiting to be restarted, and only an old sidecar is running.
    for started in [None, Some(wall(-3600))] {
        let mut world = restart_that_kills_a_pod_once(pod("agent"));
        (0..20).for_each(|_| world.tick(0.5));
        let pod = &mut world.host("n1").pods[0];
        pod.ready_since = None;
        pod.started = started.or(pod.started);
        (0..320).for_each(|_| world.tick(0.5));
        assert_eq!(world.settled(), "Failed/PodsRegressed 10", "{started:?}");
    }
}

#[test]
fn one_of_our_own_pods_must_be_ready_again_after_a_crash_but_needs_no_uptime() {
    let crashed = || restart_that_kills_a_pod_once(PodFacts { is_ours: true, ..pod("reporter") });
    assert_eq!(crashed().settled(), "Succeeded/Proven 11");
    let mut world = crashed();
    world.host("n1").pods[0].ready_since = None;
    assert_eq!(outcome(&mut world), "Failed/PodsRegressed 10");
}

#[test]
fn a_retry_is_not_proven_while_the_pod_that_the_first_try_broke_is_still_unready() {
    for drain in ["None", "Cordon"] {
        let mut world = restart_that_breaks(pod("agent"));
        outcome(&mut world);
        world.propose("p", json!({"rollout": {"drain": drain}}));
        assert_eq!(outcome(&mut world), "Failed/PodsRegressed 20");
        world.host("n1").pods[0].id.uid = "another".into();
        world.propose("p", json!({}));
        assert_eq!(world.settled(), "Succeeded/Proven 31");
    }
}

/// Returns a world of two nodes on which no pod can start, with an approved restart of `unit`.
fn restart_where_no_pod_starts(unit: &str, canary: Canary) -> World {
    let mut world = World::new(2, json!({}));
    for host in world.hosts.by_name.values_mut() {
        host.unit.name = unit.into();
        host.canary = canary.clone();
    }
    world.propose("p", json!({"rollout": {"soak": "0s"}}));
    world.settled();
    world.answer("bob", ApprovalDecision::Approve);
    world
}

#[test]
fn a_new_pod_must_start_only_after_the_kubelet_the_runtime_or_networking_was_reached() {
    for (unit, expected) in [
        ("kubelet.service", "Failed/NodeCannotStartPods 10"),
        ("containerd.service", "Failed/NodeCannotStartPods 10"),
        ("systemd-networkd.service", "Failed/NodeCannotStartPods 10"),
        ("d.service", "Succeeded/Proven 11"),
    ] {
        let mut world = restart_where_no_pod_starts(unit, Canary::Pending("it is ContainerCreating".into()));
        assert_eq!(outcome(&mut world), expected, "{unit}");
    }
}

#[test]
fn a_canary_pod_that_has_failed_is_made_again() {
    let failed = Canary::Failed { message: "OutOfpods".into(), created: wall(100) };
    let mut world = restart_where_no_pod_starts("kubelet.service", failed);
    assert_eq!(world.settled(), "Running/RollingOut 10");
    world.hosts.by_name.values_mut().for_each(|host| host.canary = Canary::Started);
    assert_eq!(world.settled(), "Succeeded/Proven 11");
}
