//! What a proposal would newly load: how that is listed, approved and braked.

use std::sync::Arc;

use super::*;

/// A changed configuration file whose content is the hex digit `content`.
fn pending(content: char) -> Option<Arc<PendingFiles>> {
    let digest = content.to_string().repeat(64);
    let file = json!({"role": "Config", "path": "/etc/d.toml", "change": "Changed", "sha256": digest});
    let pending = json!({"id": content, "files": [file], "fingerprints": Fingerprints::of([digest])});
    Some(Arc::new(serde_json::from_value(pending).unwrap()))
}

fn with_syntax_error(content: char) -> Option<Arc<PendingFiles>> {
    let mut pending = Arc::unwrap_or_clone(pending(content)?);
    pending.files[0].syntax_error_line = Some(7);
    Some(pending.into())
}

/// Each set of files in the status: its first digit, its nodes, and where it is proven.
fn listed(world: &World) -> Vec<String> {
    let describe = |load: &Load| {
        let digest = load.files[0].sha256.as_ref().unwrap();
        format!("{} {digest:.1} {} {}", load.daemon, load.nodes.join(","), load.proven_on.as_deref().unwrap_or("-"))
    };
    world.status().loads.iter().map(describe).collect()
}

#[test]
fn the_status_groups_the_nodes_by_what_they_would_load_and_names_a_verified_node_that_runs_it() {
    let mut world = World::new(5, json!({}));
    for (node, content) in [("n1", 'b'), ("n2", 'a'), ("n3", 'a')] {
        world.host(node).unit.pending = pending(content);
    }
    for (node, content) in [("n4", "a"), ("n5", "b")] {
        world.host(node).unit.loaded = Some(Fingerprints::of([content.repeat(64), "c".repeat(64)]));
    }
    world.host("n5").reason = Reason::ProbeFailed;
    world.propose("p", json!({}));
    world.settled();
    assert_eq!(listed(&world), ["d a n2,n3 n4", "d b n1 -"]);
    world.host("n4").reason = Reason::ProbeFailed;
    world.host("n5").reason = Reason::Running;
    world.settled();
    assert_eq!(listed(&world), ["d a n2,n3 -", "d b n1 n5"]);
}

#[test]
fn an_edit_asks_again_whether_it_comes_before_or_after_the_approval_and_so_does_going_back() {
    let mut world = World::new(1, json!({"paused": true}));
    world.host("n1").unit.pending = pending('a');
    world.propose("p", json!({}));
    world.settled();
    world.host("n1").unit.pending = pending('b');
    world.settled();
    assert_eq!(listed(&world), ["d b n1 -"]);
    world.answer("bob", ApprovalDecision::Approve);
    assert_eq!(world.settled(), "Running/Paused 0");
    world.host("n1").unit.pending = pending('a');
    world.set_policy(json!({}));
    assert_eq!(
        (world.settled(), listed(&world)),
        ("AwaitingApproval/AwaitingApproval 0".into(), vec!["d a n1 -".into()])
    );
    world.answer("bob", ApprovalDecision::Approve);
    assert_eq!(world.settled(), "Succeeded/Proven 1");
}

#[test]
fn a_syntax_error_needs_an_approver_until_it_is_corrected() {
    let mut world = World::new(2, no_approval_policy());
    world.host("n2").unit.pending = with_syntax_error('a');
    world.propose("p", json!({}));
    assert_eq!(world.settled(), "AwaitingApproval/AwaitingApproval 00");
    let rules = &world.status().decision.as_ref().unwrap().rules;
    assert_eq!(rules[0].message, "on n2, it would load /etc/d.toml, which has a syntax error in line 7");
    world.host("n2").unit.pending = pending('b');
    assert_eq!(world.settled(), "Succeeded/Proven 11");
}

#[test]
fn the_brake_holds_whatever_would_load_a_change_into_a_running_daemon() {
    let cases: [(&str, Change<Host>, &str); 6] = [
        ("Restart", |_| {}, "Running/Braked 0"),
        ("Reload", |_| {}, "Running/Braked 0"),
        ("Start", |_| {}, "Succeeded/Proven 1"),
        ("Restart", |host| host.unit.state = UnitState::Failed, "Succeeded/Proven 1"),
        ("Restart", |host| host.unit.pending = None, "Succeeded/Proven 1"),
        ("Restart", |host| host.unit.files_changing = true, "Pending/AwaitingEvidence 0"),
    ];
    for (index, (action, change, expected)) in cases.into_iter().enumerate() {
        let mut world = World::new(1, merged(no_approval_policy(), json!({"deploymentBrake": true})));
        world.host("n1").unit.pending = pending('a');
        change(world.host("n1"));
        world.propose("p", json!({"action": action}));
        assert_eq!(world.settled(), expected, "case {index}");
    }
}

#[test]
fn the_files_of_a_daemon_that_restarts_along_are_listed_and_braked_too() {
    let mut world = World::new(1, merged(no_approval_policy(), json!({"deploymentBrake": true})));
    world.hosts.others.push(("e", world.hosts.identity.clone()));
    let host = world.host("n1");
    host.unit.dependents.push("e.service".into());
    host.other_units.push(UnitEvidence { name: "e.service".into(), pending: pending('a'), ..host.unit.clone() });
    world.propose("p", json!({}));
    assert_eq!((world.settled(), listed(&world)), ("Running/Braked 0".into(), vec!["e a n1 -".into()]));
}

#[test]
fn a_reload_need_not_cure_a_replaced_library_and_must_load_the_configuration() {
    for (reason, expected) in
        [(Reason::LibraryReplaced, "Succeeded/Proven 1"), (Reason::FileChanged, "Failed/Unconfirmed 1")]
    {
        let mut world = World::new(1, no_approval_policy());
        world.host("n1").unit.pending = pending('a');
        world.host("n1").stale = Some(reason);
        world.propose("p", json!({"action": "Reload"}));
        world.settled();
        world.tick(500.0);
        assert_eq!(world.settled(), expected);
    }
}
