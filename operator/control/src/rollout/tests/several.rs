//! Proposals with several daemons.

use super::{hosts::pod, *};

/// Two nodes on which `api`, `db` and `worker` are stale. `api` is ordered after `db`, and `worker` restarts with it.
fn stale_world() -> World {
    let mut world = World::new(2, no_approval_policy());
    world.each_host(|host| {
        host.add_stale("api", json!({"after": ["db.service"]}));
        host.add_stale("db", json!({"dependents": ["worker.service"]}));
        host.add_stale("worker", json!({}));
    });
    world
}

/// Proposes to restart those three, and `d`, which is not stale.
fn propose_all(world: &mut World, rollout: Value) {
    let rollout = merged(json!({"soak": "3s", "drain": "Cordon"}), rollout);
    world.propose(
        "p",
        json!({"daemon": null, "daemons": ["worker", "api", "d", "db"], "onlyIfStale": true, "rollout": rollout}),
    );
}

fn has_done(world: &World, node: &str, units: usize) -> bool {
    world.status().nodes.instances_done.get(node).is_some_and(|done| done.len() == units)
}

#[test]
fn each_stale_daemon_restarts_once_in_dependency_order_under_one_cordon() {
    let mut world = stale_world();
    propose_all(&mut world, json!({}));
    world.until(|world| world.hosts.by_name["n1"].facts.cordoned);
    world.until(|world| !world.hosts.by_name["n1"].facts.cordoned);
    assert!(world.status().nodes.succeeded.contains("n1") && world.host("n2").acts.is_empty());
    assert_eq!(world.settled(), "Succeeded/Proven 22");
    for host in world.hosts.by_name.values() {
        assert_eq!(host.acted_on, ["db.service", "api.service"]);
        assert!(host.more.values().all(|daemon| daemon.pid == 2));
    }
}

#[test]
fn a_cycle_in_the_order_does_not_keep_a_daemon_from_its_restart() {
    let mut world = stale_world();
    world.each_host(|host| {
        host.daemon("db").unit.after = vec!["api.service".into()];
        host.daemon("worker").unit.dependents = vec!["db.service".into()];
    });
    propose_all(&mut world, json!({}));
    assert_eq!(world.settled(), "Succeeded/Proven 22");
    assert!(world.host("n1").more.values().all(|daemon| daemon.pid == 2));
}

#[test]
fn one_decision_covers_the_facts_and_the_verbs_of_every_daemon() {
    let mut world = stale_world();
    world.host("n2").daemon("api").unit.kills = [Disruption::SessionLoss].into();
    propose_all(&mut world, json!({}));
    assert_eq!(world.settled(), "AwaitingApproval/AwaitingApproval 00");
    assert_eq!(world.rules("p"), "SessionLoss");
    assert_eq!(world.status().loads.iter().map(|load| &*load.daemon).collect::<Vec<_>>(), ["api", "db", "worker"]);

    // bob may approve only `d`. That is too little to approve, and enough to deny.
    world.revoked_on_others.push("bob");
    world.answer("bob", ApprovalDecision::Approve);
    assert_eq!(world.settled(), "AwaitingApproval/AwaitingApproval 00");
    world.answer("bob", ApprovalDecision::Deny);
    assert_eq!(world.settled(), "Rejected/Denied 00");
}

#[test]
fn a_daemon_that_is_not_declared_is_named() {
    let mut world = stale_world();
    world.propose("p", json!({"daemon": null, "daemons": ["api", "typo"]}));
    world.run_for(30);
    assert_eq!(world.settled(), "Rejected/DaemonNotFound 00");
    assert!(world.status().message.contains("typo"));
}

#[test]
fn a_failure_leaves_the_remaining_daemons_and_nodes_alone() {
    let mut world = stale_world();
    world.host("n1").outcome = Some(Step::Failed);
    propose_all(&mut world, json!({}));
    assert_eq!(world.settled(), "Failed/ActionFailed 10");
}

#[test]
fn a_daemon_that_was_taken_along_must_be_verified_before_the_next_is_restarted() {
    let mut world = stale_world();
    world.host("n1").after_action = |host| host.daemon("worker").reason = Reason::ProbeFailed;
    propose_all(&mut world, json!({"timeout": "30s"}));
    world.run_for(30);
    assert_eq!(world.settled(), "Failed/NotProven 10");
    assert!(world.status().message.contains("worker.service is ProbeFailed"));
}

#[test]
fn the_first_daemon_fails_the_node_if_it_dies_while_they_soak_together() {
    let deaths: [(Change<Host>, _); 2] = [
        (|host| host.daemon("db").pid += 1, "Failed/DiedAgain 20"),
        (|host| host.daemon("db").reason = Reason::UnitFailed, "Failed/NotProven 20"),
    ];
    for (die, expected) in deaths {
        let mut world = stale_world();
        propose_all(&mut world, json!({}));
        world.until(|world| has_done(world, "n1", 3));
        world.run_for(1);
        die(world.host("n1"));
        assert_eq!(world.settled(), expected);
        assert!(world.status().message.contains("db.service"));
    }
}

#[test]
fn a_pod_that_the_first_restart_breaks_fails_the_node_after_the_last() {
    let mut world = stale_world();
    world.host("n1").pods = vec![pod("web")];
    world.host("n1").after_action = |host| host.pods[0].ready_since = None;
    propose_all(&mut world, json!({"timeout": "30s"}));
    world.run_for(60);
    assert_eq!(world.settled(), "Failed/PodsRegressed 20");
}

#[test]
fn what_was_done_before_a_pause_is_proven_before_the_node_is_uncordoned() {
    for (breaks_pod, expected) in [(false, "Succeeded/Proven 22"), (true, "Failed/PodsRegressed 10")] {
        let mut world = stale_world();
        world.host("n1").pods = vec![pod("web")];
        propose_all(&mut world, json!({"timeout": "30s"}));
        world.until(|world| has_done(world, "n1", 2));
        world.edit("p", |spec| spec.paused = true);
        if breaks_pod {
            world.host("n1").pods[0].ready_since = None;
        }
        world.run_for(2);
        assert!(world.host("n1").facts.cordoned);
        world.run_for(40);
        assert!(!world.host("n1").facts.cordoned && world.host("n1").acts.len() == 1);
        world.edit("p", |spec| spec.paused = false);
        assert_eq!(world.settled(), expected);
    }
}

#[test]
fn a_gap_in_the_evidence_between_two_daemons_does_not_lift_the_cordon() {
    let mut world = stale_world();
    propose_all(&mut world, json!({}));
    world.until(|world| has_done(world, "n1", 2));
    world.host("n1").is_silent = true;
    world.run_for(20);
    assert_eq!(world.status().nodes.running.len(), 1);
    assert_eq!(world.store.transitions["n1"].spec.stage, Stage::Act);
    world.host("n1").is_silent = false;
    assert_eq!(world.settled(), "Succeeded/Proven 22");
}

#[test]
fn a_daemon_that_was_down_all_along_is_no_regression() {
    let mut world = stale_world();
    world.host("n1").reason = Reason::UnitFailed;
    world.host("n1").after_action = |host| host.stale = Some(Reason::UnitFailed);
    propose_all(&mut world, json!({"maxUnavailable": 2, "pauseAfter": 1}));
    assert_eq!(world.settled(), "Running/Paused 20");
    world.edit("p", |spec| spec.paused = false);
    assert_eq!(world.settled(), "Succeeded/Proven 22");
}

#[test]
fn an_overridden_daemon_comes_after_every_other_on_every_node() {
    let mut world = stale_world();
    let api = world.host("n1").daemon("api");
    api.unit.override_ = serde_json::from_value(json!({"terms": {"desired": "LeaveAlone"}, "holder": "bob"})).unwrap();
    api.reason = Reason::Overridden;
    propose_all(&mut world, json!({}));
    world.until(|world| world.status().nodes.succeeded.contains("n2"));
    assert_eq!(world.host("n1").acted_on, ["db.service"]);
}

#[test]
fn the_brake_holds_a_node_before_its_first_daemon() {
    let mut world = stale_world();
    world.set_policy(merged(no_approval_policy(), json!({"deploymentBrake": true})));
    world.propose("p", json!({"daemon": null, "daemons": ["d", "api"]}));
    assert_eq!(world.settled(), "Running/Braked 00");
}
