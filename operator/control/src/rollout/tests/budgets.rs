//! How many nodes a rollout takes at once, and when it gives a slot back.

use super::*;

fn stop_daemon(host: &mut Host) {
    host.unit.state = UnitState::Failed;
    host.reason = Reason::UnitFailed;
}

#[test]
fn max_unavailable_holds_for_each_value_of_the_topology() {
    let mut world = World::new(8, no_approval_policy());
    world.hosts.by_name.values_mut().for_each(|host| host.outcome = Some(Step::Proving));
    world.propose("p", json!({"rollout": {"maxUnavailable": "50%", "perTopology": "zone"}}));
    assert_eq!(world.settled(), "Running/RollingOut 11110000");
}

/// Restarts nine nodes with no limit on the budget. Returns how many start together, and when each such group does.
fn groups_of_starts(prepare: impl Fn(&mut Host)) -> (Vec<usize>, Vec<f64>) {
    let mut world = World::new(9, no_approval_policy());
    world.each_host(|host| host.outcome = Some(Step::Proving));
    world.each_host(prepare);
    world.propose("p", json!({"rollout": {"maxUnavailable": "100%"}}));
    let mut started = 0;
    let next_group = || {
        (started < 9).then(|| {
            world.until(|world| world.in_progress().len() > started);
            let size = world.in_progress().len() - started;
            started += size;
            (size, world.seconds)
        })
    };
    std::iter::from_fn(next_group).unzip()
}

#[test]
fn a_large_budget_is_filled_at_four_nodes_in_two_seconds_unless_the_daemon_is_down() {
    let (sizes, times) = groups_of_starts(|_| {});
    assert_eq!(sizes, [4, 4, 1]);
    assert!((1.95..2.15).contains(&(times[2] - times[1])), "{times:?}");
    assert_eq!(groups_of_starts(stop_daemon).0, [9]);
}

#[test]
fn a_node_without_evidence_uses_up_the_budget_and_the_status_names_it() {
    let mut world = World::new(3, no_approval_policy());
    world.host("n1").is_silent = true;
    world.propose("p", json!({}));
    world.tick(31.0);
    assert_eq!(world.settled(), "Running/NodesUnavailable 000");
    let message = &world.status().message;
    assert!(
        message.contains("n1 (ReporterSilent)") && message.ends_with("propose again for the other nodes"),
        "{message}"
    );
    world.hosts.by_name.remove("n1");
    assert_eq!(world.settled(), "Succeeded/Proven 11");
}

#[test]
fn a_node_without_evidence_holds_up_only_its_own_topology_domain() {
    let mut world = World::new(4, no_approval_policy());
    world.host("n1").is_silent = true;
    world.propose("p", json!({"rollout": {"perTopology": "zone"}}));
    world.tick(31.0);
    assert_eq!(world.settled(), "Running/NodesUnavailable 0101");
}

#[test]
fn daemons_that_are_down_are_revived_first_and_one_at_a_time() {
    let mut world = World::new(3, no_approval_policy());
    stop_daemon(world.host("n2"));
    stop_daemon(world.host("n3"));
    world.propose("p", json!({}));
    world.until(|world| {
        assert!(world.in_progress().len() <= 1);
        !world.hosts.by_name["n1"].acts.is_empty()
    });
    assert_eq!(world.status().nodes.succeeded.len(), 2);
}

#[test]
fn a_down_node_outside_the_proposal_counts_only_if_one_working_copy_is_left() {
    for (nodes, max_unavailable, expected) in
        [(3, 1, "Succeeded/Proven 010"), (2, 1, "Running/NodesUnavailable 00"), (2, 2, "Succeeded/Proven 01")]
    {
        let mut world = World::new(nodes, no_approval_policy());
        stop_daemon(world.host("n1"));
        world.propose("p", json!({"nodeName": "n2", "rollout": {"maxUnavailable": max_unavailable}}));
        assert_eq!(world.settled(), expected);
    }
}

#[test]
fn a_node_that_is_being_drained_is_given_back_if_the_daemon_goes_down_elsewhere() {
    let mut world = World::new(2, no_approval_policy());
    world.host("n1").pods.push(hosts::pod("job"));
    world.propose("p", json!({"rollout": {"waitForPods": {"matchLabels": {"app": "job"}}}}));
    assert_eq!(world.settled(), "Running/RollingOut 00");
    world.host("n2").is_silent = true;
    world.host("n1").pods.clear();
    assert_eq!(world.settled(), "Running/NodesUnavailable 00");
    assert!(!world.host("n1").facts.cordoned);
}

#[test]
fn a_failed_transition_keeps_its_slot_until_init_has_finished_the_job() {
    let mut world = World::new(2, json!({"maxTier": "Runtime", "maxUnavailable": 1}));
    world.host("n1").outcome = Some(Step::Failed);
    world.host("n1").after_action = |host| host.unit.has_job = true;
    world.propose("first", json!({"nodeName": "n1"}));
    world.until(|world| world.store.proposals["first"].status.phase == Phase::Failed);
    world.propose("p", json!({"nodeName": "n2"}));
    assert_eq!(world.settled(), "Running/AwaitingSlot 10");
    assert!(world.status().message.starts_with("n1 keeps its slot"), "{}", world.status().message);
    world.host("n1").unit.has_job = false;
    assert_eq!(world.settled(), "Succeeded/Proven 11");
}

#[test]
fn pause_after_takes_no_more_nodes_than_it_says_and_pauses_once() {
    let mut world = World::new(5, no_approval_policy());
    world.propose("p", json!({"rollout": {"pauseAfter": 2, "maxUnavailable": 3}}));
    assert_eq!(world.settled(), "Running/Paused 11000");
    world.edit("p", |spec| spec.paused = false);
    assert_eq!(world.settled(), "Succeeded/Proven 11111");
}

#[test]
fn pause_after_does_not_pause_a_rollout_that_has_no_node_left() {
    let mut world = World::new(1, no_approval_policy());
    world.propose("p", json!({"rollout": {"pauseAfter": 1}}));
    assert_eq!(world.settled(), "Succeeded/Proven 1");
}
