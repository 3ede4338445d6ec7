//! The restarts and reboots that the operator proposes itself, and the restarts that something else makes.

use super::*;

/// Nodes on which `api` is stale, and has `restartWhenStale`.
fn stale_world(nodes: usize, policy: Value) -> World {
    let mut world = World::new(nodes, policy);
    world.hosts.identity.restart_when_stale = Some(true);
    world.each_host(|host| host.add_stale("api", json!({})));
    world
}

/// Each proposal's name, its reason and its number of nodes.
fn proposals(world: &World) -> String {
    let describe = |proposal: &Proposal| {
        format!("{} {} {}", proposal.name, proposal.status.reason.unwrap(), proposal.status.nodes.len())
    };
    world.store.proposals.values().map(describe).collect::<Vec<_>>().join(", ")
}

fn change_file(host: &mut Host, role: &str, id: &str) {
    host.add_stale("api", json!({"pending": {"id": id, "files": [{"role": role, "path": "/x", "change": "Changed"}]}}));
}

#[test]
fn a_stale_daemon_is_restarted_once_the_files_on_all_its_nodes_have_been_quiet() {
    let mut world = stale_world(2, no_approval_policy());
    world.run_for(100);
    change_file(world.host("n2"), "Library", "later");
    world.run_for(115);
    assert_eq!(proposals(&world), "");
    world.run_for(30);
    assert_eq!(proposals(&world), "stale-api-1 Proven 2");
    world.run_for(3600);
    assert_eq!(proposals(&world), "");
}

#[test]
fn a_node_whose_files_never_settle_delays_the_others_for_half_an_hour() {
    let mut world = stale_world(2, no_approval_policy());
    for minute in 0..31 {
        assert_eq!(proposals(&world), "");
        change_file(world.host("n2"), "Library", &minute.to_string());
        world.run_for(59);
    }
    assert_eq!(proposals(&world), "stale-api-1 Proven 1");
}

#[test]
fn nothing_is_proposed_unless_the_identity_or_the_policy_asks_for_it() {
    let mut world = stale_world(1, no_approval_policy());
    world.hosts.identity.restart_when_stale = None;
    world.host("n1").facts.reboot = Some(RebootReason::SentinelFile.because("it exists"));
    world.run_for(300);
    assert_eq!(proposals(&world), "");
}

#[test]
fn the_policy_holds_an_unattended_restart_like_any_other() {
    for (policy, expected) in [
        (json!({"maxTier": "Observe"}), "AwaitingApproval"),
        (json!({"deploymentBrake": true}), "Braked"),
        (json!({"paused": true}), "Paused"),
        (json!({"windows": [{"start": "00:00", "end": "00:01", "days": ["Sat"]}]}), "OutsideWindow"),
    ] {
        let mut world = stale_world(1, merged(no_approval_policy(), policy));
        world.run_for(150);
        assert_eq!(proposals(&world), format!("stale-api-1 {expected} 1"));
    }
}

#[test]
fn a_changed_configuration_file_always_asks() {
    for (role, expected) in [
        ("Config", "AwaitingApproval"),
        ("Unit", "AwaitingApproval"),
        ("Environment", "AwaitingApproval"),
        ("Executable", "Proven"),
    ] {
        let mut world = stale_world(1, no_approval_policy());
        change_file(world.host("n1"), role, "x");
        world.run_for(150);
        assert_eq!(proposals(&world), format!("stale-api-1 {expected} 1"));
    }
}

#[test]
fn a_node_whose_files_change_during_the_rollout_waits_until_they_are_quiet_again() {
    let mut world = stale_world(2, no_approval_policy());
    world.until(|world| world.hosts.by_name["n1"].acts.len() == 1);
    change_file(world.host("n2"), "Library", "later");
    world.run_for(100);
    assert_eq!(proposals(&world), "stale-api-1 AwaitingEvidence 2");
    world.run_for(40);
    assert_eq!(proposals(&world), "stale-api-1 Proven 2");
}

#[test]
fn a_failure_is_not_taken_to_the_next_node_by_a_new_proposal() {
    let mut world = stale_world(2, no_approval_policy());
    world.host("n1").outcome = Some(Step::Failed);
    world.run_for(4000);
    // A lack of evidence does not show that the files are gone.
    world.host("n2").is_silent = true;
    world.run_for(10);
    world.host("n2").is_silent = false;
    world.run_for(200);
    assert_eq!(proposals(&world), "stale-api-1 ActionFailed 2");
    assert!(world.host("n2").acts.is_empty());
    world.host("n2").daemon("api").reason = Reason::Running;
    world.run_for(2);
    assert_eq!(proposals(&world), "");
}

#[test]
fn a_node_that_is_down_holds_up_an_unattended_proposal_which_does_not_name_it() {
    let mut world = stale_world(3, no_approval_policy());
    world.host("n1").daemon("api").reason = Reason::UnitFailed;
    world.run_for(150);
    assert_eq!(proposals(&world), "stale-api-1 NodesUnavailable 2");

    let mut world = World::new(3, json!({"rebootWhenRequired": true}));
    world.host("n1").facts.unready = true;
    world.host("n2").facts.reboot = Some(RebootReason::SentinelFile.because("it exists"));
    world.run_for(150);
    world.answer_to("reboot-1", "bob", ApprovalDecision::Approve);
    world.run_for(30);
    assert_eq!(proposals(&world), "reboot-1 NodesUnavailable 1");
}

#[test]
fn a_denial_is_not_asked_again() {
    let mut world = stale_world(1, json!({}));
    world.run_for(150);
    world.answer_to("stale-api-1", "bob", ApprovalDecision::Deny);
    world.run_for(4000);
    assert_eq!(proposals(&world), "stale-api-1 Denied 1");
}

#[test]
fn a_node_is_restarted_unattended_at_most_once_an_hour() {
    let mut world = stale_world(1, no_approval_policy());
    world.run_for(150);
    change_file(world.host("n1"), "Library", "again");
    world.run_for(3000);
    assert_eq!(world.host("n1").acts.len(), 1);
    world.run_for(700);
    assert_eq!(world.host("n1").acts.len(), 2);
}

#[test]
fn an_unanswered_proposal_grows_with_the_upgrade_and_goes_when_it_is_not_needed() {
    let mut world = stale_world(2, json!({}));
    world.host("n2").daemon("api").reason = Reason::Running;
    world.run_for(150);
    assert_eq!(proposals(&world), "stale-api-1 AwaitingApproval 1");
    world.host("n2").daemon("api").reason = Reason::LibraryReplaced;
    world.run_for(150);
    assert_eq!(proposals(&world), "stale-api-1 AwaitingApproval 2");
    world.each_host(|host| host.daemon("api").reason = Reason::Running);
    world.run_for(2);
    assert_eq!(proposals(&world), "");
}

#[test]
fn a_required_reboot_is_proposed_and_waits_for_one_approval() {
    let mut world = World::new(2, json!({"maxTier": "Tested", "rebootWhenRequired": true}));
    world.host("n2").facts.reboot = Some(RebootReason::SentinelFile.because("it exists"));
    world.run_for(300);
    assert_eq!(proposals(&world), "reboot-1 AwaitingApproval 1");
    world.answer_to("reboot-1", "bob", ApprovalDecision::Approve);
    world.run_for(300);
    assert_eq!(proposals(&world), "reboot-1 Proven 1");
    assert_eq!([world.host("n1").boots, world.host("n2").boots], [0, 1]);
}

/// Has something else restart `d` on this many nodes.
fn restart_outside_nodevouch(world: &mut World, nodes: usize) {
    let now = world.now().moment;
    (1..=nodes).for_each(|number| world.store.unattributed.record("d".into(), &format!("n{number}"), now));
}

#[test]
fn restarts_on_many_nodes_hold_a_rollout_until_ten_minutes_have_passed() {
    let mut world = World::new(3, no_approval_policy());
    restart_outside_nodevouch(&mut world, 3);
    world.propose("p", json!({}));
    world.run_for(570);
    assert_eq!(world.settled(), "Running/UnattributedRestarts 000");
    assert_eq!(world.audit.iter().filter(|line| line.event == AuditEvent::UnattributedRestarts).count(), 1);
    world.run_for(20);
    assert_eq!(world.settled(), "Succeeded/Proven 111");
}

#[test]
fn restarts_on_few_nodes_or_of_an_ignored_daemon_hold_nothing() {
    for (nodes, restarted, ignored, is_held) in
        [(3, 2, "e", false), (3, 3, "d", false), (50, 4, "e", false), (50, 5, "e", true)]
    {
        let mut world = World::new(nodes, merged(no_approval_policy(), json!({"ignoreRestartsOf": [ignored]})));
        restart_outside_nodevouch(&mut world, restarted);
        world.propose("p", json!({"nodeName": "n1"}));
        assert_eq!(world.settled().starts_with("Running/UnattributedRestarts"), is_held, "{restarted} of {nodes}");
    }
}

#[test]
fn restarts_on_many_nodes_do_not_hold_the_restart_of_a_daemon_that_is_down() {
    let mut world = World::new(3, no_approval_policy());
    restart_outside_nodevouch(&mut world, 3);
    world.host("n2").reason = Reason::UnitFailed;
    world.propose("p", json!({}));
    assert_eq!(world.settled(), "Running/UnattributedRestarts 010");
}
