//! The end of a stop whose approval covers the start.

use super::*;

/// One node on which `api` is down, under a policy that asks about everything and has no open window.
fn stopped_world(unit: Value) -> World {
    let mut world = World::new(1, json!({"windows": [{"start": "00:00", "end": "00:01", "days": ["Sat"]}]}));
    world.host("n1").add_stale("api", merged(json!({"state": "Stopped"}), unit));
    world.host("n1").daemon("api").reason = Reason::UnitInactive;
    world
}

#[test]
fn a_daemon_whose_stop_has_ended_is_started_with_no_approval_even_outside_the_windows() {
    let mut world = stopped_world(json!({"startApprovedWith": "work"}));
    world.run_for(20);
    assert_eq!(world.host("n1").acts, ["start-after-work-1"]);
    assert_eq!(world.rules("start-after-work-1"), "ApprovedWithStop");
    assert_eq!(world.store.transitions["n1"].spec.intent.as_ref().unwrap().approved_with.as_deref(), Some("work"));
}

#[test]
fn a_start_that_goes_beyond_what_was_approved_asks() {
    let broken =
        json!({"id": "x", "files": [{"role": "Config", "path": "/x", "change": "Changed", "syntaxErrorLine": 1}]});
    for more in [json!({"pending": broken}), json!({"conflicts": ["e.service"]}), json!({"starts": ["e.service"]})] {
        let mut world = stopped_world(merged(json!({"startApprovedWith": "work"}), more));
        world.run_for(20);
        assert_eq!(world.store.proposals["start-after-work-1"].status.phase, Phase::AwaitingApproval);
    }
}

#[test]
fn the_approval_of_a_stop_covers_no_drain() {
    let held = json!({"terms": {"desired": "Stopped", "thenStart": true}, "holder": "alice", "proposal": "work"});
    for (action, unit) in [("Start", json!({"startApprovedWith": "work"})), ("LiftOverride", json!({"override": held}))]
    {
        let mut world = stopped_world(unit);
        world.propose("p", json!({"daemon": "api", "action": action, "rollout": {"drain": "Cordon"}}));
        world.run_for(2);
        assert_eq!(world.status().phase, Phase::AwaitingApproval);
    }
}

#[test]
fn a_daemon_that_is_down_for_any_other_cause_is_not_started() {
    let mut world = stopped_world(json!({}));
    world.run_for(20);
    assert!(world.store.proposals.is_empty());
}

#[test]
fn only_the_holder_lifts_such_a_stop_with_no_approval() {
    for (holder, then_start, expected) in [
        ("alice", true, "Succeeded/Proven 1"),
        ("bob", true, "AwaitingApproval/AwaitingApproval 0"),
        ("alice", false, "AwaitingApproval/AwaitingApproval 0"),
    ] {
        let terms = json!({"desired": "Stopped", "thenStart": then_start});
        let mut world = stopped_world(json!({"override": {"terms": terms, "holder": holder, "proposal": "work"}}));
        world.propose("p", json!({"daemon": "api", "action": "LiftOverride"}));
        assert_eq!(world.settled(), expected);
    }
}
