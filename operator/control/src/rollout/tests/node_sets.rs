//! Rollouts whose status is stored in its compact form.

use super::*;

/// Proposes a restart of that many nodes, ten at a time, and runs until some have succeeded.
fn begun(nodes: usize, rollout: Value) -> World {
    let mut world = World::new(nodes, no_approval_policy());
    world.propose("p", json!({"rollout": merged(json!({"maxUnavailable": 10}), rollout)}));
    world.until(|world| world.status().nodes.succeeded.len() >= 20);
    world
}

impl World {
    fn stored_status(&self) -> &ProposalStatus {
        self.statuses.last().unwrap()
    }

    /// Has a new operator list the proposal as it is stored. It lists the sets afterwards, if they still exist.
    fn restart_operator(&mut self, sets_exist: bool) {
        let sets = std::mem::take(&mut self.store.node_sets);
        let listed = Proposal { status: self.stored_status().clone(), ..self.store.proposals.remove("p").unwrap() };
        assert!(listed.status.nodes.compact.is_some());
        self.store.set(RolloutObject::Proposal("p".into(), Some(listed.into())));
        for (name, set) in sets.into_iter().filter(|_| sets_exist) {
            self.store.set(RolloutObject::NodeSet(name, Some(set.into())));
        }
    }

    /// Runs to the end, which must be a success with each of these many nodes restarted once, and listed.
    #[track_caller]
    fn assert_restarts_each_once(&mut self, nodes: usize) {
        self.until(|world| world.status().phase.is_final());
        let status = self.stored_status();
        assert_eq!((status.phase, status.nodes.succeeded.len()), (Phase::Succeeded, nodes));
        assert!(self.hosts.by_name.values().all(|host| host.acts.len() == 1));
        assert_eq!(self.audit.iter().filter(|line| line.event == AuditEvent::NodeSucceeded).count(), nodes);
    }
}

#[test]
fn the_bytes_of_a_rollouts_statuses_grow_no_faster_than_its_nodes() {
    let bytes_per_node = |nodes| {
        let mut world = begun(nodes, json!({}));
        world.assert_restarts_each_once(nodes);
        world.statuses.iter().map(|status| json!(status).to_string().len()).sum::<usize>() / nodes
    };
    let [few, many] = [110, 440].map(bytes_per_node);
    assert!(many < few + few / 10, "{few} bytes for each of 110 nodes, and {many} for each of 440");
}

#[test]
fn a_rollout_over_100_nodes_always_lists_them() {
    let mut world = begun(100, json!({}));
    world.assert_restarts_each_once(100);
    assert!(world.store.node_sets.is_empty());
    assert!(world.statuses.iter().all(|status| status.nodes.compact.is_none()));
}

#[test]
fn a_paused_rollout_lists_its_nodes() {
    let mut world = begun(120, json!({"pauseAfter": 30}));
    assert!(world.stored_status().nodes.compact.is_some());
    world.until(|world| world.status().reason == Some(Paused));
    let nodes = &world.stored_status().nodes;
    assert_eq!((nodes.succeeded.len(), nodes.pending.len(), &nodes.compact), (30, 90, &None));
}

#[test]
fn a_new_operator_resumes_from_a_compact_status_with_its_skipped_nodes() {
    let mut world = World::new(120, no_approval_policy());
    world.propose("p", json!({"rollout": {"maxUnavailable": 10}}));
    world.until(|world| world.status().phase == Phase::Running);
    world.hosts.by_name.remove("n11");
    world.until(|world| world.status().nodes.succeeded.len() >= 30);
    let before = world.status().clone();
    assert!(before.nodes.skipped.contains("n11"));
    assert_eq!((world.stored_status().nodes.done(), world.stored_status().nodes.len()), (before.nodes.done(), 120));
    world.restart_operator(true);
    assert_eq!(*world.status(), before);
    world.assert_restarts_each_once(119);
}

#[test]
fn a_set_that_is_deleted_under_a_running_operator_is_made_again() {
    let mut world = begun(120, json!({}));
    let sets = std::mem::take(&mut world.store.node_sets);
    let delivered = Proposal { status: world.stored_status().clone(), ..world.store.proposals["p"].clone() };
    world.store.set(RolloutObject::Proposal("p".into(), Some(delivered.into())));
    world.assert_restarts_each_once(120);
    assert_eq!(world.store.node_sets, sets);
}

#[test]
fn with_its_set_lost_a_rollout_starts_no_node_and_never_succeeds() {
    let mut world = begun(120, json!({}));
    let most = world.status().nodes.done() + world.status().nodes.running.len();
    world.restart_operator(false);
    world.run_for(60);
    assert_eq!((world.status().phase, world.status().reason), (Phase::Running, Some(NodeSetMissing)));
    let acted = world.hosts.by_name.values().filter(|host| !host.acts.is_empty()).count();
    assert!(acted <= most, "{acted}");
    assert_eq!(world.status().progress, Some(format!("{acted}/120")));
    world.edit("p", |spec| spec.cancelled = true);
    assert!(world.settled().starts_with("Cancelled/Cancelled"));
}

#[test]
fn a_node_that_regresses_halts_a_compact_rollout() {
    let mut world = begun(120, json!({}));
    world.restart_operator(true);
    world.host("n1").reason = Reason::UnitFailed;
    assert!(world.settled().starts_with("Failed/Regressed"));
    assert!(world.stored_status().nodes.succeeded.contains("n1"));
}

#[test]
fn a_compact_status_is_never_taken_for_a_shorter_rollout() {
    let world = begun(120, json!({}));
    let mut pruned = world.stored_status().clone();
    assert!(!pruned.has_lost_its_lists() && !world.status().has_lost_its_lists());
    pruned.nodes.compact = None;
    assert!(pruned.has_lost_its_lists());

    let mut shortened = ProposalNodeSetSpec::of(world.status());
    shortened.nodes.pop_last();
    let mut stored = world.stored_status().clone();
    stored.expand(&shortened);
    assert_eq!(stored, *world.stored_status());
}
