//! Rollouts under a real controller, which sees the cluster through its watches and its index.

use super::{replica::Replica, *};
use crate::{Event, Notice, Resource};

/// Runs for 10 s with every watch delivering, except those on the policy and the approvals. Returns how many nodes have
/// been acted on.
fn run(world: &mut World, replica: &mut Replica) -> usize {
    for _ in 0..200 {
        world.seconds += 0.05;
        replica.set_time(world.seconds);
        replica.see_proposals(&world.store);
        replica.see_transitions(&world.store);
        replica.see_hosts(&world.hosts);
        replica.send(Event::Rollout(RolloutObject::Slots(world.store.slots.clone())));
        for (key, effect) in replica.step() {
            replica.finish(key, world.apply(effect));
        }
        world.execute("n1");
    }
    world.host("n1").acts.len()
}

fn listed(world: &World) -> Replica {
    let mut replica = Replica::new(world.seconds);
    replica.list(&world.store, &world.hosts);
    replica
}

#[test]
fn no_node_starts_under_a_pause_that_the_watch_on_the_policy_has_not_delivered() {
    let mut world = World::new(1, no_approval_policy());
    let mut replica = listed(&world);
    world.set_policy(merged(no_approval_policy(), json!({"paused": true})));
    world.propose("p", json!({}));
    assert_eq!(run(&mut world, &mut replica), 0);
    assert!(replica.notices.iter().any(|notice| matches!(notice, Notice::RelistPolicyAndApprovals)));
    world.set_policy(no_approval_policy());
    assert_eq!(run(&mut world, &mut replica), 1);
}

#[test]
fn no_node_starts_past_a_denial_that_the_watch_on_the_approvals_has_not_delivered() {
    for (is_denied, acted_on) in [(false, 1), (true, 0)] {
        let mut world = World::new(1, json!({}));
        let mut replica = listed(&world);
        world.propose("p", json!({}));
        run(&mut world, &mut replica);
        world.answer("bob", ApprovalDecision::Approve);
        replica.see_approvals(&world.store);
        if is_denied {
            world.answer("carol", ApprovalDecision::Deny);
        }
        assert_eq!(run(&mut world, &mut replica), acted_on);
    }
}

#[test]
fn no_node_starts_while_any_watch_for_transitions_is_not_synced() {
    for resource in Resource::all().filter(|resource| !resource.is_needed_for_verdicts()) {
        let mut world = World::new(1, no_approval_policy());
        let mut replica = listed(&world);
        world.propose("p", json!({}));
        let acted_on = [false, true].map(|synced| {
            replica.send(Event::Watch { resource, synced });
            run(&mut world, &mut replica)
        });
        assert_eq!(acted_on, [0, 1], "{resource}");
    }
}

#[test]
fn the_last_working_copy_is_not_restarted_while_the_other_is_masked_or_removed() {
    let acts = |reason, state| {
        let mut world = World::new(2, no_approval_policy());
        world.host("n2").reason = reason;
        world.host("n2").unit.state = state;
        let mut replica = listed(&world);
        world.propose("p", json!({"nodeName": "n1"}));
        run(&mut world, &mut replica)
    };
    for reason in [Reason::UnitMasked, Reason::UnitNotFound, Reason::UnitInvalid] {
        assert_eq!([acts(reason, UnitState::Stopped), acts(reason, UnitState::Running)], [0, 1], "{reason}");
    }
}
