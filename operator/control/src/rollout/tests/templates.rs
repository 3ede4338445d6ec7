//! Rollouts and repairs of a template, whose instances are done one at a time.

use super::*;

/// Two nodes, each with the instances 1 to 3 of `d`.
fn world() -> World {
    let mut world = World::new(2, no_approval_policy());
    world.hosts.identity.unit = "d@.service".to_owned().try_into().ok();
    for host in world.hosts.by_name.values_mut() {
        let instance =
            |number| (UnitEvidence { name: format!("d@{number}.service"), ..host.unit.clone() }, Reason::Running);
        host.instances = (1..=3).map(instance).collect();
    }
    world
}

fn fail(host: &mut Host, instance: usize) {
    let (unit, reason) = &mut host.instances[instance - 1];
    unit.state = UnitState::Failed;
    *reason = Reason::UnitFailed;
}

/// The instances that have been acted on, in their order, for each node.
fn acted_on(world: &World) -> Vec<String> {
    let numbers = |host: &Host| host.acted_on.iter().flat_map(|unit| unit.matches(char::is_numeric)).collect();
    world.hosts.by_name.values().map(numbers).collect()
}

#[test]
fn each_instance_is_done_once_and_one_that_is_down_comes_first() {
    let mut world = world();
    fail(world.host("n1"), 3);
    world.propose("p", json!({}));
    assert_eq!(world.settled(), "Succeeded/Proven 33");
    assert_eq!(acted_on(&world), ["312", "123"]);
}

#[test]
fn only_the_instances_that_have_the_reason_are_done() {
    let mut world = world();
    world.host("n2").instances[1].1 = Reason::ExecutableReplaced;
    world.propose("p", json!({"onlyIfReason": ["ExecutableReplaced"]}));
    assert_eq!(world.settled(), "Succeeded/Proven 01");
    assert_eq!(acted_on(&world), ["", "2"]);
}

#[test]
fn a_pause_between_two_instances_repeats_and_skips_none() {
    let mut world = world();
    world.propose("p", json!({}));
    world.until(|world| acted_on(world)[0] == "1");
    world.edit("p", |spec| spec.paused = true);
    assert_eq!(world.settled(), "Running/Paused 10");
    world.edit("p", |spec| spec.paused = false);
    world.until(|world| world.status().phase.is_final());
    assert_eq!(acted_on(&world), ["123", "123"]);
}

#[test]
fn a_node_stays_cordoned_from_its_first_instance_to_its_last() {
    let mut world = world();
    world.propose("p", json!({"nodeName": "n1", "rollout": {"drain": "Evict"}}));
    assert!(world.settled().starts_with("AwaitingApproval/"));
    world.answer("bob", ApprovalDecision::Approve);
    world.until(|world| acted_on(world)[0] == "1");
    world.until(|world| !world.hosts.by_name["n1"].facts.cordoned);
    assert_eq!(acted_on(&world), ["123", ""]);
}

#[test]
fn an_instance_that_fails_after_its_proof_halts_the_rollout() {
    let mut world = world();
    world.propose("p", json!({}));
    world.until(|world| acted_on(world)[0] == "12");
    fail(world.host("n1"), 1);
    assert_eq!(world.settled(), "Failed/Regressed 20");
}

#[test]
fn one_instance_that_is_down_does_not_let_the_others_be_restarted_over_the_budget() {
    let mut world = world();
    world.hosts.by_name.values_mut().for_each(|host| fail(host, 1));
    world.hosts.by_name.values_mut().for_each(|host| host.instances[1].1 = Reason::ExecutableReplaced);
    world.propose("p", json!({"onlyIfReason": ["ExecutableReplaced"]}));
    assert!(world.settled().ends_with("/NodesUnavailable 00"));
}

#[test]
fn an_instance_is_repaired_though_another_is_in_a_crash_loop() {
    let mut world = world();
    world.hosts.identity.repair = Some(true);
    world.host("n1").instances[0].1 = Reason::CrashLooping;
    fail(world.host("n1"), 2);
    (0..300).for_each(|_| world.tick(0.1));
    assert_eq!(acted_on(&world), ["2", ""]);
}
