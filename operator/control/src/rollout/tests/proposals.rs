//! The course of one proposal, `p`, from its decision to its end.

use super::*;

/// A policy under which a restart needs no approval, and any number of nodes may be in transition.
fn no_approval_policy() -> Value {
    json!({"maxTier": "Runtime", "maxUnavailable": "100%"})
}

/// Returns a world of three nodes, the first of which is in transition.
fn first_node_in_progress(changes: Value) -> World {
    let mut world = World::new(3, no_approval_policy());
    world.propose("p", changes);
    world.until(|world| !world.in_progress().is_empty());
    world
}

#[test]
fn a_proposal_waits_for_someone_else_and_then_goes_node_by_node() {
    let mut world = World::new(2, json!({"maxUnavailable": 2}));
    world.propose("p", json!({}));
    assert_eq!(world.settled(), "AwaitingApproval/AwaitingApproval 00");
    world.answer("bob", ApprovalDecision::Approve);
    world.until(|world| {
        assert!(world.in_progress().len() <= 1);
        world.status().phase.is_final()
    });
    assert_eq!(world.settled(), "Succeeded/Proven 11");
    let events: Vec<_> = world.audit.iter().map(|line| line.event.to_string()).collect();
    assert_eq!(events.join(" "), "Decided Approved NodeStarted NodeSucceeded NodeStarted NodeSucceeded Finished");
    let expected = r#""action":"Restart","daemon":"d","node":"n1","providerId":null,"invocationId":"1","proposer":"alice","approvers":["bob"],"#;
    assert!(serde_json::to_string(&world.audit[3]).unwrap().contains(expected));
}

#[test]
fn each_way_to_end_before_the_first_node_touches_none() {
    for (changes, expected) in [
        (json!({"dryRun": true}), "Cancelled/DryRun"),
        (json!({"cancelled": true}), "Cancelled/Cancelled"),
        (json!({"notAfter": wall(0).to_string()}), "Expired/Expired"),
        (json!({"author": null}), "Rejected/Unstamped"),
        (json!({"author": {"name": "mallory"}}), "Rejected/Forbidden"),
        (json!({"novel": 1}), "Rejected/InvalidSpec"),
        (json!({"daemon": "other"}), "Rejected/DaemonNotFound"),
        (json!({"nodeNames": ["n1", "typo"]}), "Rejected/NoNodesSelected"),
        (json!({"onlyIfReason": ["NodeNotReady"]}), "Rejected/InvalidSpec"),
        (json!({"nodeName": "other"}), "Rejected/NoNodesSelected"),
        (json!({"onlyIfReason": ["WrongUser"]}), "Succeeded/NothingToDo"),
        (json!({"notAfter": null}), "AwaitingApproval/AwaitingApproval"),
        (json!({"notAfter": wall(90_000).to_string()}), "AwaitingApproval/AwaitingApproval"),
        (json!({"paused": true}), "Running/Paused"),
    ] {
        let mut world = World::new(1, no_approval_policy());
        world.revoked.push(("mallory", Capability::Operate));
        world.propose("p", changes.clone());
        world.tick(31.0);
        assert_eq!(world.settled(), format!("{expected} 0"), "{changes}");
    }
}

#[test]
fn what_happens_during_the_first_node_lets_it_finish_and_keeps_the_next_untouched() {
    let cases: [(Change<World>, &str); 12] = [
        (|world| world.host("n1").outcome = Some(Step::Failed), "Failed/ActionFailed 100"),
        (|world| world.host("n2").outcome = Some(Step::Refused), "Failed/ActionFailed 100"),
        (|world| world.edit("p", |spec| spec.cancelled = true), "Cancelled/Cancelled 100"),
        (|world| world.store.proposals.get_mut("p").unwrap().deleting = true, "Cancelled/Cancelled 100"),
        (|world| world.edit("p", |spec| spec.paused = true), "Running/Paused 100"),
        (|world| world.revoked.push(("alice", Capability::Operate)), "Failed/Forbidden 100"),
        (|world| world.answer("bob", ApprovalDecision::Deny), "Failed/Denied 100"),
        (|world| world.set_policy(json!({})), "AwaitingApproval/AwaitingApproval 100"),
        (|world| world.set_policy(json!({"approvals": 0})), "Running/PolicyInvalid 100"),
        (|world| world.host("n2").unit.dependents.push("e.service".into()), "AwaitingApproval/AwaitingApproval 100"),
        (|world| drop(world.hosts.by_name.remove("n1")), "Failed/NodeVanished 00"),
        (|world| drop(world.hosts.by_name.remove("n2")), "Succeeded/Proven 11"),
    ];
    for (index, (change, expected)) in cases.into_iter().enumerate() {
        let mut world = first_node_in_progress(json!({"rollout": {"drain": "Cordon"}}));
        assert!(world.host("n1").facts.cordoned && !world.host("n2").facts.cordoned);
        change(&mut world);
        world.seconds += 1.0;
        assert_eq!(world.settled(), expected, "case {index}");
    }
}

#[test]
fn an_approval_is_void_once_the_policy_or_the_facts_change_and_expires_unused() {
    let mut world = World::new(1, json!({"paused": true}));
    world.propose("p", json!({"notAfter": null}));
    let changes: [Change<World>; 2] = [
        |world| world.seconds += 86_400.0,
        |world| {
            world.set_policy(json!({"paused": true, "approvals": 2}));
            world.settled();
            world.set_policy(json!({"paused": true}));
        },
    ];
    for change in changes {
        world.settled();
        world.answer("bob", ApprovalDecision::Approve);
        assert_eq!(world.settled(), "Running/Paused 0");
        change(&mut world);
        assert_eq!(world.settled(), "AwaitingApproval/AwaitingApproval 0");
    }
    world.answer("bob", ApprovalDecision::Approve);
    world.set_policy(json!({}));
    world.host("n1").unit.dependents.push("e.service".into());
    assert_eq!(world.settled(), "AwaitingApproval/AwaitingApproval 0");
    world.answer("bob", ApprovalDecision::Approve);
    assert_eq!(world.settled(), "Succeeded/Proven 1");
}

#[test]
fn a_service_accounts_proposal_needs_two_people() {
    let mut world = World::new(1, json!({}));
    world.propose("p", json!({"author": {"name": "system:serviceaccount:argo:controller"}}));
    for (who, expected) in [("bob", "AwaitingApproval"), ("bob", "AwaitingApproval"), ("carol", "Succeeded")] {
        world.settled();
        world.answer(who, ApprovalDecision::Approve);
        assert!(world.settled().starts_with(expected));
    }
}

#[test]
fn a_node_without_evidence_is_waited_for_and_never_passed_over() {
    let mut world = World::new(3, no_approval_policy());
    world.host("n1").is_silent = true;
    world.host("n2").reason = Reason::ExecutableReplaced;
    world.propose("p", json!({"onlyIfReason": ["ExecutableReplaced"]}));
    assert_eq!(world.settled(), "Pending/AwaitingEvidence 000");
    world.tick(30.0);
    assert_eq!(world.settled(), "Running/AwaitingEvidence 010");
    world.host("n1").is_silent = false;
    assert_eq!((world.settled(), world.status().progress.as_deref()), ("Succeeded/Proven 010".into(), Some("2/2")));
}

#[test]
fn a_node_that_could_not_show_the_reason_is_not_passed_over() {
    let all = Coverage { receipt: true, health: true, conformance: true, unit_files: true };
    for (reason, coverage) in [
        (Reason::ExecutableReplaced, Coverage { receipt: false, ..all }),
        (Reason::WrongDigest, Coverage { receipt: false, ..all }),
        (Reason::RestartRequired, Coverage { receipt: false, conformance: false, ..all }),
        (Reason::HealthSilent, Coverage { health: false, ..all }),
        (Reason::UnitNotHardened, Coverage { conformance: false, ..all }),
        (Reason::RestartRequired, Coverage { unit_files: false, conformance: false, ..all }),
    ] {
        let mut world = World::new(1, no_approval_policy());
        world.host("n1").coverage = coverage;
        world.propose("p", json!({"onlyIfReason": [reason]}));
        world.tick(31.0);
        assert_eq!(world.settled(), "Running/AwaitingEvidence 0", "{reason}");
        world.host("n1").coverage = all;
        assert!(world.settled().starts_with("Succeeded"), "{reason}");
    }
}

#[test]
fn a_receipts_file_hides_what_the_receipt_would_show_and_nothing_else() {
    for (reason, end) in
        [("ExecutableReplaced", "Running/AwaitingEvidence 0"), ("UnitFailed", "Succeeded/NothingToDo 0")]
    {
        let mut world = World::new(1, no_approval_policy());
        world.host("n1").reason = Reason::ReceiptMissing;
        world.propose("p", json!({"onlyIfReason": [reason]}));
        world.tick(31.0);
        assert_eq!(world.settled(), end);
    }
}

#[test]
fn a_window_and_the_brake_hold_without_voiding_and_the_brake_lets_a_plain_restart_through() {
    let mut world =
        World::new(2, merged(no_approval_policy(), json!({"windows": [{"start": "00:00", "end": "00:01"}]})));
    world.host("n1").reason = Reason::ExecutableReplaced;
    world.propose("p", json!({}));
    assert_eq!(world.settled(), "Running/OutsideWindow 00");
    world.set_policy(merged(no_approval_policy(), json!({"deploymentBrake": true})));
    assert_eq!(world.settled(), "Running/Braked 01");
    world.set_policy(no_approval_policy());
    assert_eq!(world.settled(), "Succeeded/Proven 11");
}

#[test]
fn silence_ends_in_a_failure_and_frees_the_slot() {
    let cases: [(Change<World>, &str); 3] = [
        (|world| world.host("n1").outcome = None, "Failed/ExecutorSilent 000"),
        (|world| world.host("n2").outcome = None, "Failed/ExecutorSilent 100"),
        (|world| world.host("n1").is_silent = true, "Failed/Unconfirmed 100"),
    ];
    for (change, expected) in cases {
        let mut world = first_node_in_progress(json!({}));
        change(&mut world);
        assert!(world.settled().starts_with("Running"));
        world.tick(500.0);
        assert_eq!(world.settled(), expected);
    }
}

#[test]
fn a_pod_that_cannot_be_evicted_fails_the_node_before_the_action() {
    let mut world = World::new(1, no_approval_policy());
    world.blocking_pod = Some("pod a/b cannot be evicted".into());
    world.propose("p", json!({"rollout": {"drain": "Evict"}}));
    assert_eq!(world.settled(), "AwaitingApproval/AwaitingApproval 0");
    world.answer("bob", ApprovalDecision::Approve);
    assert!(world.settled() == "Running/RollingOut 0" && world.host("n1").facts.cordoned);
    world.tick(300.0);
    assert!(world.settled() == "Failed/DrainBlocked 0" && world.status().message.contains("a/b"));
}

#[test]
fn max_unavailable_holds_for_each_value_of_the_topology() {
    let mut world = World::new(8, no_approval_policy());
    world.hosts.by_name.values_mut().for_each(|host| host.outcome = Some(Step::Proving));
    world.propose("p", json!({"rollout": {"maxUnavailable": "50%", "perTopology": "zone"}}));
    assert_eq!(world.settled(), "Running/RollingOut 11110000");
}

#[test]
fn a_node_that_goes_bad_after_its_soak_stops_the_rest() {
    let cases: [(Change<Host>, &str); 2] = [
        (|host| host.reason = Reason::CrashLooping, "Failed/Regressed 100"),
        (|host| host.facts.unready = true, "Running/NodeNotReady 100"),
    ];
    for (change, expected) in cases {
        let mut world = first_node_in_progress(json!({}));
        world.until(|world| !world.status().nodes.succeeded.is_empty());
        change(world.host("n1"));
        assert_eq!(world.settled(), expected);
    }
}

#[test]
fn a_restarted_kubelet_counts_only_once_it_has_renewed_its_lease() {
    let mut world = World::new(2, no_approval_policy());
    for host in world.hosts.by_name.values_mut() {
        host.unit.name = "kubelet.service".into();
        host.kubelet_renewed = Some(wall(99));
    }
    world.propose("p", json!({"rollout": {"soak": "0s"}}));
    world.settled();
    world.answer("bob", ApprovalDecision::Approve);
    assert_eq!(world.settled(), "Running/RollingOut 10");
    world.host("n1").kubelet_renewed = Some(world.now().wall);
    assert_eq!(world.settled(), "Running/RollingOut 11");
    world.tick(500.0);
    assert_eq!(world.settled(), "Failed/Unconfirmed 11");
}

#[test]
fn a_denial_outlives_its_digest_and_a_transition_that_did_nothing_is_no_start() {
    let mut world = World::new(1, json!({}));
    world.propose("p", json!({}));
    world.settled();
    world.answer("bob", ApprovalDecision::Deny);
    world.set_policy(no_approval_policy());
    assert_eq!(world.settled(), "Rejected/Denied 0");

    world.host("n1").outcome = None;
    world.propose("p", json!({}));
    world.until(|world| !world.status().nodes.running.is_empty());
    world.edit("p", |spec| spec.paused = true);
    world.tick(86_400.0);
    assert_eq!(world.settled(), "Expired/Expired 0");
}
