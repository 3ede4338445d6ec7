//! Cordons, evictions and `waitForPods`.

use super::{hosts::pod, *};

/// Returns a world of one node with these pods, whose drain has just been approved. `rollout` is added to the spec's.
fn draining(pods: Vec<PodFacts>, rollout: Value) -> World {
    let mut world = World::new(1, no_approval_policy());
    world.host("n1").pods = pods;
    world.hosts.protected_pods.push("protected");
    world.propose("p", json!({"rollout": merged(json!({"drain": "Evict"}), rollout)}));
    assert_eq!(world.settled(), "AwaitingApproval/AwaitingApproval 0");
    world.answer("bob", ApprovalDecision::Approve);
    world
}

#[test]
fn a_drain_evicts_each_workloads_pod_once_and_leaves_the_others() {
    let agent = PodFacts { owner: PodOwner::Node, ..pod("agent") };
    let finished = PodFacts { phase: PodPhase::Succeeded, ready_since: None, ..pod("finished") };
    let mut world = draining(vec![pod("web"), agent, finished], json!({}));
    assert_eq!(world.settled(), "Succeeded/Proven 1");
    assert_eq!(world.evictions, ["web"]);
}

#[test]
fn a_pod_that_cannot_be_evicted_fails_the_node_before_the_action() {
    let mut world = draining(vec![pod("protected")], json!({}));
    assert!(world.settled() == "Running/RollingOut 0" && world.host("n1").facts.cordoned);
    world.evictions.clear();
    world.tick(300.0);
    assert_eq!((world.settled(), world.evictions.len()), ("Failed/DrainBlocked 0".into(), 0));
    assert!(world.status().message.ends_with("pod a/protected cannot be evicted: the disruption budget b needs it"));
}

#[test]
fn nothing_is_evicted_after_a_cancel_or_a_pause() {
    let cases: [(Change<TransitionProposalSpec>, &str); 2] =
        [(|spec| spec.cancelled = true, "Cancelled/Cancelled 0"), (|spec| spec.paused = true, "Running/Paused 0")];
    for (change, expected) in cases {
        let mut world = draining(vec![pod("protected")], json!({}));
        world.until(|world| !world.evictions.is_empty());
        world.edit("p", change);
        world.evictions.clear();
        assert_eq!((world.settled(), world.evictions.len()), (expected.into(), 0));
        assert!(!world.host("n1").facts.cordoned);
    }
}

#[test]
fn a_pod_with_no_owner_keeps_every_other_pod_from_being_evicted() {
    let mut world = draining(vec![pod("web"), PodFacts { owner: PodOwner::None, ..pod("bare") }], json!({}));
    world.settled();
    world.tick(300.0);
    assert_eq!((world.settled(), world.evictions.len()), ("Failed/DrainBlocked 0".into(), 0));
}

#[test]
fn wait_for_pods_outlasts_the_timeout_and_evicts_only_afterwards() {
    let mut world = draining(vec![pod("web"), pod("job")], json!({"waitForPods": {"matchLabels": {"app": "job"}}}));
    world.settled();
    world.tick(3000.0);
    assert_eq!((world.settled(), world.evictions.len()), ("Running/RollingOut 0".into(), 0));
    assert_eq!(world.status().message, "on n1 (waiting for pod a/job to finish)");
    world.host("n1").pods[1] = PodFacts { phase: PodPhase::Succeeded, ready_since: None, ..pod("job") };
    assert_eq!(world.settled(), "Succeeded/Proven 1");
    assert_eq!(world.evictions, ["web"]);
}

#[test]
fn approvers_see_only_the_empty_dirs_that_an_eviction_would_lose() {
    let with_data = |name| PodFacts { has_empty_dir: true, ..pod(name) };
    let agent = PodFacts { owner: PodOwner::Node, ..with_data("agent") };
    let pods = vec![with_data("cache"), with_data("job"), agent, pod("web")];
    let world = draining(pods, json!({"waitForPods": {"matchLabels": {"app": "job"}}}));
    assert_eq!(json!(world.status().empty_dir_pods), json!({"count": 1, "names": ["a/cache"]}));
}
