//! The course of one proposal, `p`, from its decision to its end.

use super::*;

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
        (json!({"dryRun": true}), "DryRun/DryRun"),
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
    world.propose("p", json!({"onlyIfReason": ["ExecutableReplaced"], "rollout": {"maxUnavailable": 2}}));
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
fn a_faulty_receipt_file_hides_what_it_would_state_and_nothing_else() {
    for (reason, end) in
        [("WrongVersion", "Running/AwaitingEvidence 0"), ("ExecutableReplaced", "Succeeded/NothingToDo 0")]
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

#[test]
fn a_proposal_that_an_executor_would_refuse_is_rejected_and_names_the_node() {
    for (pattern, expected) in [
        (Some("other"), "UnitNotAllowed: on n2, d.service is not in executor.allowedUnits"),
        (None, "NoExecutor: on n2, there is no executor"),
    ] {
        let mut world = World::new(2, no_approval_policy());
        world.set_executor("n2", pattern);
        world.propose("p", json!({"dryRun": true}));
        assert_eq!(world.settled(), "Rejected/Forbidden 00");
        assert!(world.status().message.starts_with(expected), "{}", world.status().message);
    }
}

#[test]
fn an_executor_whose_pod_is_being_replaced_is_waited_for() {
    let mut world = first_node_in_progress(json!({}));
    world.set_executor("n2", None);
    assert_eq!(world.settled(), "Running/AwaitingExecutor 101");
    world.set_executor("n2", Some("d"));
    assert_eq!(world.settled(), "Succeeded/Proven 111");
}

/// Returns a world of one node, on which the declared daemon `e` depends on `d`.
fn with_dependent(policy: Value) -> World {
    let mut world = World::new(1, policy);
    world.host("n1").unit.dependents.push("e.service".into());
    world.hosts.others.push(("e", world.hosts.identity.clone()));
    world
}

#[test]
fn the_proposer_needs_the_capability_on_every_declared_daemon_that_is_reached() {
    let mut world = with_dependent(no_approval_policy());
    world.revoked_on_others.push("alice");
    world.propose("p", json!({}));
    assert_eq!(world.settled(), "Rejected/Forbidden 0");
    assert!(world.status().message.ends_with("the verb operate on DaemonIdentity/e"), "{}", world.status().message);
    // A reload does not reach the dependent.
    world.propose("p", json!({"action": "Reload"}));
    assert_eq!(world.settled(), "Succeeded/Proven 1");
}

#[test]
fn the_proposer_needs_the_capability_on_a_declared_daemon_that_a_start_pulls_in() {
    let mut world = with_dependent(no_approval_policy());
    let unit = &mut world.host("n1").unit;
    unit.starts = std::mem::take(&mut unit.dependents);
    world.revoked_on_others.push("alice");
    world.propose("p", json!({}));
    assert_eq!(world.settled(), "Rejected/Forbidden 0");
}

#[test]
fn an_approver_needs_the_capability_on_every_declared_daemon_that_is_reached() {
    let mut world = with_dependent(json!({}));
    world.revoked_on_others.push("bob");
    world.propose("p", json!({}));
    for (who, expected) in [("bob", "AwaitingApproval/AwaitingApproval 0"), ("carol", "Succeeded/Proven 1")] {
        world.settled();
        world.answer(who, ApprovalDecision::Approve);
        assert_eq!(world.settled(), expected);
    }
}

/// Returns a world of two nodes with an approved rollout, which has been paused after the first.
fn paused_after_first_node() -> World {
    let mut world = World::new(2, json!({}));
    world.propose("p", json!({"rollout": {"pauseAfter": 1}}));
    world.settled();
    world.answer("bob", ApprovalDecision::Approve);
    assert_eq!(world.settled(), "Running/Paused 10");
    world
}

#[test]
fn a_started_rollout_asks_again_for_another_daemon_or_node_and_after_it_has_stalled() {
    let changes: [Change<World>; 3] = [
        |world| world.hosts.identity_uid = "another".into(),
        |world| world.host("n2").facts.uid = "another".into(),
        |world| world.tick(86_400.0),
    ];
    for change in changes {
        let mut world = paused_after_first_node();
        change(&mut world);
        world.edit("p", |spec| spec.paused = false);
        assert_eq!(world.settled(), "AwaitingApproval/AwaitingApproval 10");
        world.answer("bob", ApprovalDecision::Approve);
        assert_eq!(world.settled(), "Succeeded/Proven 11");
    }
}

#[test]
fn a_slow_rollout_that_makes_progress_keeps_its_approval() {
    let mut world = World::new(3, json!({}));
    world.propose("p", json!({}));
    world.settled();
    world.answer("bob", ApprovalDecision::Approve);
    for succeeded in 1..3 {
        world.until(|world| world.status().nodes.succeeded.len() == succeeded);
        world.edit("p", |spec| spec.paused = true);
        world.settled();
        world.tick(80_000.0);
        world.edit("p", |spec| spec.paused = false);
    }
    assert_eq!(world.settled(), "Succeeded/Proven 111");
}

#[test]
fn no_facts_are_taken_from_a_node_in_the_middle_of_a_change() {
    let mut world = paused_after_first_node();
    let unit = &mut world.host("n2").unit;
    unit.half_changed = true;
    unit.dependents.push("e.service".into());
    world.edit("p", |spec| spec.paused = false);
    assert_eq!(world.settled(), "Running/AwaitingEvidence 10");
    world.host("n2").unit = world.host("n1").unit.clone();
    assert_eq!(world.settled(), "Succeeded/Proven 11");
}
