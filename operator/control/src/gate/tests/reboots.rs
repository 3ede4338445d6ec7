//! Nodes that shut down, are lost, and come back.

use super::*;

impl World {
    /// Nodes whose `d` has been proven at second 0.
    fn proven(nodes: usize, mode: Gate) -> Self {
        let mut world = Self::new(nodes, mode);
        world.settle(0.0);
        world
    }

    /// How many Nodes are tainted once all have this contact and this state.
    fn with(&mut self, contact: Contact, state: State, now: f64) -> usize {
        for node in &mut self.nodes {
            node.contact = contact;
            node.facts.unready = contact == Contact::Lost;
        }
        self.tainted(state, now)
    }

    fn reboot(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.facts.boot_id = Some("2".into()));
    }
}

#[test]
fn a_node_has_the_taint_from_when_it_goes_down_until_it_is_proven_in_the_next_boot() {
    let boots: [fn(&mut Node); 2] = [|node| node.facts.boot_id = Some("2".into()), |node| node.soft_reboots = Some(1)];
    for boot in boots {
        for (going, fails_over) in
            [Contact::ShuttingDown, Contact::Lost].into_iter().flat_map(|going| [(going, false), (going, true)])
        {
            for (mode, tainted) in [(Gate::Startup, 1), (Gate::Continuous, 1), (Gate::Audit, 0)] {
                let mut world = World::proven(1, mode);
                assert_eq!(world.with(going, SILENT, 1.0), tainted);
                if fails_over {
                    world.gates = new_gates();
                }
                assert_eq!(world.with(Contact::Uncertain, State::AwaitingRenewal, 60.0), tainted);
                boot(&mut world.nodes[0]);
                assert_eq!([DOWN, State::Passed].map(|state| world.with(Contact::Fresh, state, 70.0)), [tainted, 0]);
            }
        }
    }
}

#[test]
fn a_node_that_was_only_cut_off_keeps_its_proof_once_it_has_shown_its_boot() {
    let mut world = World::proven(1, Gate::Startup);
    assert_eq!(world.with(Contact::Lost, SILENT, 1.0), 1);
    assert_eq!(world.with(Contact::Fresh, DOWN, 60.0), 0);
}

#[test]
fn a_stale_daemon_does_not_hold_a_node_that_was_in_service_and_only_cut_off() {
    let stale = State::Stale(Reason::LibraryReplaced);
    let mut world = World::new(1, Gate::Startup);
    assert_eq!(world.tainted(stale, 0.0), 0);
    assert_eq!([world.with(Contact::Lost, SILENT, 1.0), world.with(Contact::Fresh, stale, 60.0)], [1, 0]);
}

#[test]
fn a_shutdown_counts_as_a_reboot_where_soft_reboots_are_not_counted() {
    let mut world = World::new(1, Gate::Startup);
    world.nodes[0].soft_reboots = None;
    world.settle(0.0);
    assert_eq!([world.with(Contact::ShuttingDown, SILENT, 1.0), world.with(Contact::Fresh, DOWN, 60.0)], [1, 1]);
}

#[test]
fn a_fleet_that_reboots_is_held_beyond_the_cap_only_for_the_grace_period_after_it_is_back() {
    let mut world = World::proven(10, Gate::Startup);
    assert_eq!(world.with(Contact::ShuttingDown, SILENT, 1.0), 10);
    world.nodes.iter_mut().for_each(|node| node.facts.unready = true);
    assert_eq!([50.0, 999.0].map(|now| world.settle(now)), [10, 10]);
    world.reboot();
    assert_eq!([1000.0, 1299.0, 1300.0].map(|now| world.with(Contact::Fresh, DOWN, now)), [10, 10, 2]);
}

#[test]
fn a_fleet_that_comes_back_in_the_same_boot_is_under_the_cap_at_once() {
    let mut world = World::proven(10, Gate::Continuous);
    assert_eq!([world.with(Contact::Lost, SILENT, 1.0), world.with(Contact::Uncertain, SILENT, 60.0)], [10, 2]);
}

#[test]
fn gate_after_does_not_apply_to_a_node_that_has_rebooted() {
    let mut world = World::proven(1, Gate::Continuous);
    world.nodes[0].gated[0].gate_after = Duration::from_secs(60);
    world.reboot();
    assert_eq!(world.tainted(DOWN, 1.0), 1);
}
