//! Reboots.

use super::{hosts::pod, *};

/// Nodes that require a reboot, each with the stale daemon `api`.
fn world_of(nodes: usize) -> World {
    let mut world = World::new(nodes, json!({"maxTier": "Tested", "maxUnavailable": 1}));
    world.each_host(|host| {
        host.add_stale("api", json!({}));
        host.facts.reboot = Some(RebootReason::NewerKernel.because("6.2 is installed"));
    });
    world
}

fn propose_reboot(world: &mut World) {
    let rollout = json!({"soak": "2s", "timeout": "60s"});
    world.propose("p", json!({"daemon": null, "action": "Reboot", "onlyIfRequired": true, "rollout": rollout}));
}

fn approve_reboot(world: &mut World) {
    propose_reboot(world);
    world.until(|world| world.status().phase == Phase::AwaitingApproval);
    world.answer("bob", ApprovalDecision::Approve);
}

/// Runs until n1 has gone down for its reboot, and does not let it come back.
fn lose_n1(world: &mut World) {
    approve_reboot(world);
    world.until(|world| world.hosts.by_name["n1"].boots == 1);
    let host = world.host("n1");
    host.outcome = None;
    host.is_silent = true;
    host.facts.unready = true;
    world.run_for(200);
}

fn held_slots(world: &World) -> Vec<&str> {
    world.store.slots.iter().flat_map(|(slots, _)| slots.held.keys()).map(String::as_str).collect()
}

#[test]
fn a_reboot_asks_under_any_policy_drains_by_default_and_skips_a_node_that_requires_none() {
    let mut world = world_of(3);
    world.host("n1").pods = vec![pod("web")];
    world.host("n2").facts.reboot = None;
    propose_reboot(&mut world);
    assert_eq!(world.settled(), "AwaitingApproval/AwaitingApproval 000");
    assert_eq!(world.rules("p"), "Reboot SessionLoss DataInterruption");
    assert_eq!(world.status().loads[0].daemon, "api");
    world.answer("bob", ApprovalDecision::Approve);
    assert_eq!(world.settled(), "Succeeded/Proven 101");
    assert_eq!(world.evictions, ["web"]);
}

#[test]
fn a_reboot_needs_the_verb_administer_and_an_executor_that_may_reboot() {
    let denials: [(Change<World>, _); 2] = [
        (
            |world| world.revoked.push(("alice", Capability::Administer)),
            "lacks the verb administer on every DaemonIdentity",
        ),
        (|world| world.set_executor("n2", Some("*.service")), "on n2, executor.allowReboot is not set"),
    ];
    for (deny, message) in denials {
        let mut world = world_of(2);
        deny(&mut world);
        propose_reboot(&mut world);
        assert_eq!(world.settled(), "Rejected/Forbidden 00");
        assert!(world.status().message.contains(message), "{}", world.status().message);
    }
}

#[test]
fn the_approver_is_warned_of_a_daemon_that_is_not_enabled_and_of_an_override_that_the_boot_affects() {
    let terms = |desired, until| json!({"terms": {"desired": desired, "until": until}, "holder": "bob"});
    for (unit, expected) in [
        (json!({"notEnabled": true}), " NotEnabled"),
        (json!({"notEnabled": true, "state": "Stopped"}), ""),
        (json!({"override": terms("LeaveAlone", "NextBoot")}), " EndsOverride"),
        (json!({"override": terms("LeaveAlone", "Explicit")}), ""),
        (json!({"override": terms("Stopped", "Explicit"), "state": "Stopped"}), " EndsOverride"),
        (json!({"override": terms("Stopped", "Explicit"), "state": "Stopped", "notEnabled": true}), ""),
    ] {
        let mut world = world_of(1);
        world.host("n1").add_stale("api", unit);
        propose_reboot(&mut world);
        world.settled();
        assert_eq!(world.rules("p"), format!("Reboot SessionLoss DataInterruption{expected}"));
    }
}

#[test]
fn each_part_of_the_proof_can_fail_a_reboot_which_is_not_repeated() {
    let faults: [(Change<Host>, _, _); 5] = [
        (|host| host.boots = 0, Unconfirmed, "new boot"),
        (|host| host.facts.unready = true, NodeNotReady, "not Ready"),
        (|host| host.daemon("api").reason = Reason::UnitFailed, NotProven, "DaemonIdentity/api is UnitFailed"),
        (|host| host.canary = Canary::Pending("no network".into()), NodeCannotStartPods, "no network"),
        (|host| host.facts.reboot = Some(RebootReason::NewerKernel.because("6.2")), RebootStillRequired, "6.2"),
    ];
    for (fault, reason, words) in faults {
        let mut world = world_of(2);
        world.host("n1").after_action = fault;
        approve_reboot(&mut world);
        world.run_for(300);
        let status = world.status();
        assert!(status.reason == Some(reason) && status.message.contains(words), "{status:#?}");
        assert_eq!([world.host("n1").acts.len(), world.host("n2").acts.len()], [1, 0]);
        assert_eq!(held_slots(&world).is_empty(), reason != NodeNotReady);
    }
}

#[test]
fn a_daemon_must_come_back_at_least_as_well_as_it_was_before_the_reboot() {
    use Reason::*;
    for (before, after, expected) in [
        (WrongUser, WrongUser, "Succeeded/Proven 1"),
        (AccountUnresolved, AccountUnresolved, "Succeeded/Proven 1"),
        (UnitFailed, UnitFailed, "Succeeded/Proven 1"),
        (WrongUser, UnitFailed, "Failed/NotProven 1"),
        (AccountUnresolved, UnitInactive, "Failed/NotProven 1"),
        (Hashing, WrongDigest, "Failed/NotProven 1"),
    ] {
        let mut world = world_of(1);
        world.host("n1").daemon("api").reason = before;
        approve_reboot(&mut world);
        world.until(|world| world.hosts.by_name["n1"].boots == 1);
        world.host("n1").daemon("api").reason = after;
        world.run_for(100);
        assert_eq!(world.settled(), expected, "{before} and then {after}");
    }
}

#[test]
fn a_daemon_that_was_down_all_along_does_not_hide_that_another_has_gone_down() {
    let mut world = world_of(2);
    world.host("n1").reason = Reason::UnitFailed;
    world.host("n2").outcome = None;
    let rollout = json!({"soak": "2s", "maxUnavailable": 2});
    world.propose("p", json!({"daemon": null, "action": "Reboot", "rollout": rollout}));
    world.until(|world| world.status().phase == Phase::AwaitingApproval);
    world.answer("bob", ApprovalDecision::Approve);
    world.until(|world| world.hosts.by_name["n1"].boots == 1);
    world.host("n1").reason = Reason::UnitFailed;
    assert_eq!(world.settled(), "Running/RollingOut 10");
    world.host("n1").daemon("api").reason = Reason::UnitFailed;
    assert_eq!(world.settled(), "Failed/Regressed 10");
}

#[test]
fn a_pod_that_the_kubelet_has_ended_for_the_shutdown_does_not_fail_the_reboot() {
    for (phase, expected) in
        [(PodPhase::Failed, "Succeeded/Proven 1"), (PodPhase::Unfinished, "Failed/PodsRegressed 1")]
    {
        let mut world = world_of(1);
        world.host("n1").pods = vec![PodFacts { owner: PodOwner::Node, ..pod("agent") }];
        approve_reboot(&mut world);
        world.until(|world| world.hosts.by_name["n1"].boots == 1);
        world.host("n1").pods = vec![PodFacts { phase, ready_since: None, ..pod("agent") }];
        world.run_for(100);
        assert_eq!(world.settled(), expected);
    }
}

#[test]
fn a_daemon_that_keeps_restarting_after_the_boot_fails_it_and_one_restart_does_not() {
    for (restarts, expected) in [(1, "Succeeded/Proven 1"), (100, "Failed/NotProven 1")] {
        let mut world = world_of(1);
        approve_reboot(&mut world);
        world.until(|world| world.hosts.by_name["n1"].boots == 1);
        for _ in 0..restarts {
            world.run_for(1);
            world.host("n1").daemon("api").pid += 1;
        }
        assert_eq!(world.settled(), expected);
    }
}

#[test]
fn a_node_that_does_not_come_back_halts_the_rollout_and_keeps_its_slot_until_it_does() {
    let mut world = world_of(2);
    lose_n1(&mut world);
    assert_eq!((world.status().phase, world.status().reason), (Phase::Failed, Some(NodeDidNotReturn)));
    assert!(world.host("n1").facts.cordoned && world.host("n2").acts.is_empty());
    world.propose("other", json!({"nodeName": "n2", "rollout": {"maxUnavailable": 2}}));
    world.run_for(10);
    assert!(world.store.proposals["other"].status.message.starts_with("n1 keeps its slot"));

    let host = world.host("n1");
    host.outcome = Some(Step::Succeeded);
    host.is_silent = false;
    host.facts.unready = false;
    assert_eq!(world.settled(), "Failed/NodeDidNotReturn 11");
}

#[test]
fn deleting_a_node_that_has_not_come_back_frees_its_slot() {
    let mut world = world_of(2);
    lose_n1(&mut world);
    assert_eq!(held_slots(&world), ["n1"]);
    world.hosts.by_name.remove("n1");
    assert_eq!(world.settled(), "Failed/NodeDidNotReturn 0");
}

#[test]
fn a_node_that_is_not_ready_holds_up_the_reboots_of_others_unless_it_is_joining_leaving_or_not_linux() {
    let cases: [(Change<Host>, _); 4] = [
        (|_| {}, "Running/NodesUnavailable 00"),
        (|host| host.is_joining = true, "Succeeded/Proven 10"),
        (|host| host.facts.terminating = true, "Succeeded/Proven 10"),
        (|host| host.facts.labels = [("kubernetes.io/os".into(), "windows".into())].into(), "Succeeded/Proven 10"),
    ];
    for (change, expected) in cases {
        let mut world = world_of(2);
        world.host("n2").facts.unready = true;
        world.host("n2").facts.reboot = None;
        change(world.host("n2"));
        approve_reboot(&mut world);
        assert_eq!(world.settled(), expected);
    }
}

#[test]
fn a_daemon_sets_new_pod_must_be_ready_in_place_of_the_one_that_the_reboot_has_ended() {
    for (is_ready, expected) in [(true, "Succeeded/Proven 1"), (false, "Failed/PodsRegressed 1")] {
        let owned = |name| PodFacts { owner: PodOwner::Node, daemon_set: Some("csi".into()), ..pod(name) };
        let mut world = world_of(1);
        world.host("n1").pods = vec![owned("old")];
        approve_reboot(&mut world);
        world.until(|world| world.hosts.by_name["n1"].boots == 1);
        world.host("n1").pods = vec![PodFacts { ready_since: is_ready.then(|| wall(0)), ..owned("new") }];
        world.run_for(100);
        assert_eq!(world.settled(), expected);
    }
}

#[test]
fn a_reboot_waits_until_an_evicted_pod_is_gone_and_not_only_until_it_has_ended() {
    let mut world = world_of(1);
    world.host("n1").pods = vec![pod("db")];
    approve_reboot(&mut world);
    world.until(|world| !world.evictions.is_empty());
    world.host("n1").pods = vec![PodFacts { phase: PodPhase::Failed, deleting: true, ..pod("db") }];
    assert_eq!(world.settled(), "Running/RollingOut 0");
    world.host("n1").pods.clear();
    assert_eq!(world.settled(), "Succeeded/Proven 1");
}

#[test]
fn a_node_that_is_uncordoned_before_its_executor_acts_is_drained_again() {
    let is_prepared = |world: &World| world.hosts.by_name["n1"].facts.cordoned;
    let is_told_to_act =
        |world: &World| world.store.transitions.get("n1").is_some_and(|own| own.spec.stage == Stage::Act);
    for moment in [is_prepared, is_told_to_act] {
        let mut world = world_of(1);
        approve_reboot(&mut world);
        world.until(|world| world.store.transitions.get("n1").is_some_and(|own| own.record().is_some()));
        world.host("n1").outcome = None;
        world.until(moment);
        let host = world.host("n1");
        host.facts.fully_cordoned = false;
        host.pods = vec![pod("late")];
        host.after_action = |host| assert!(host.pods.is_empty(), "it is rebooted with a pod on it");
        world.tick(0.1);
        world.host("n1").outcome = Some(Step::Succeeded);
        assert_eq!(world.settled(), "Succeeded/Proven 1");
    }
}

#[test]
fn the_last_ready_operator_is_not_evicted_and_can_be_scheduled_again_after_the_reboot() {
    for (other_replica, evicted, stays_unschedulable) in [("n1", &["b"][..], false), ("n2", &["a"], true)] {
        let mut world = world_of(2);
        world.host("n2").facts.reboot = None;
        for (name, node) in [("a", "n1"), ("b", other_replica)] {
            world.host(node).pods.push(PodFacts { is_ours: true, ..pod(name) });
            world.store.ready_operators.insert(name.into(), node.into());
        }
        approve_reboot(&mut world);
        world.until(|world| world.hosts.by_name["n1"].boots == 1);
        let facts = &world.host("n1").facts;
        assert_eq!((facts.cordoned, facts.fully_cordoned), (true, stays_unschedulable));
        assert_eq!(world.settled(), "Succeeded/Proven 10");
        assert_eq!(world.evictions, evicted);
    }
}

#[test]
fn a_declaration_whose_unit_no_node_has_holds_up_no_reboot() {
    let mut world = world_of(2);
    world.each_host(|host| host.reason = Reason::UnitNotFound);
    approve_reboot(&mut world);
    world.until(|world| world.hosts.by_name["n1"].boots == 1);
}
