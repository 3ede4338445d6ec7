//! The gate's decisions for a set of Nodes, given the states of their daemons.

use std::time::Duration;

use nodevouch_api::{CountOrPercent, Gate, Outcome, Reason, Verdict};
use nodevouch_model::testing::at;

use super::{state::Gated, *};
use crate::{index::NodeVerdict, objects::*, write::NodePatch};

const DOWN: State = State::Failed(Reason::UnitInactive);
const SILENT: State = State::Unknown(Reason::ReporterSilent);

struct World {
    gates: Gates,
    nodes: Vec<Node>,
}

#[derive(Clone)]
struct Node {
    facts: NodeFacts,
    gated: Vec<Gated>,
}

impl World {
    /// Nodes that each have the daemon `d`, which has passed.
    fn new(nodes: usize, mode: Gate) -> Self {
        let node = Node {
            facts: NodeFacts { boot_id: Some("1".into()), ..Default::default() },
            gated: vec![Gated { daemon: "d".into(), mode, state: State::Passed }],
        };
        Self { gates: Gates::default(), nodes: vec![node; nodes] }
    }

    /// Starts the first four patches that are needed, as the queue would.
    fn patches(&mut self, now: f64) -> Vec<NodePatch> {
        for (index, Node { facts, gated }) in self.nodes.iter().enumerate() {
            self.gates.observe(&index.to_string(), Some(facts), gated.clone(), at(now));
        }
        let limits = GateLimits { grace: Duration::from_secs(300), cap: CountOrPercent::Percent(20) };
        let mut needed = self.gates.needed_patches(limits, at(now));
        needed.sort_by_key(reconciler::kind_of);
        needed.iter().take(4).filter_map(|patch| self.gates.start_patch(&patch.node, limits, at(now))).collect()
    }

    /// How many Nodes are tainted once `d` has this state on all, and every write is through.
    fn tainted(&mut self, state: State, now: f64) -> usize {
        for gated in self.nodes.iter_mut().flat_map(|node| &mut node.gated).filter(|gated| gated.daemon == "d") {
            gated.state = state;
        }
        for _ in 0..100 {
            let patches = self.patches(now);
            if patches.is_empty() {
                return self.nodes.iter().filter(|node| node.facts.gate.tainted).count();
            }
            for patch in patches {
                self.nodes[patch.node.parse::<usize>().unwrap()].facts.gate = patch.to;
            }
        }
        panic!("it never settles")
    }
}

#[test]
fn each_mode_taints_a_node_when_it_should() {
    let states = [
        (SILENT, 0.0),
        (State::Passed, 1.0),
        (DOWN, 2.0),
        (State::Passed, 3.0),
        (SILENT, 4.0),
        (SILENT, 303.0),
        (SILENT, 304.0),
    ];
    for (mode, registers_tainted, expected) in [
        (Gate::Audit, true, [0, 0, 0, 0, 0, 0, 0]),
        (Gate::Startup, true, [1, 0, 0, 0, 0, 0, 0]),
        (Gate::Startup, false, [0, 0, 0, 0, 0, 0, 0]),
        (Gate::Continuous, false, [0, 0, 1, 0, 0, 0, 1]),
    ] {
        let mut world = World::new(1, mode);
        world.nodes[0].facts.gate.tainted = registers_tainted;
        assert_eq!(states.map(|(state, now)| world.tainted(state, now)), expected, "{mode:?}");
        assert_eq!(world.nodes[0].facts.gate.condition.as_ref().unwrap().verdict(), Verdict::Unknown);
    }
}

#[test]
fn a_startup_gate_still_holds_a_node_whose_daemon_comes_to_be_expected_late() {
    let mut world = World::new(1, Gate::Startup);
    world.nodes[0].facts.gate.tainted = true;
    assert_eq!([State::NotApplicable, DOWN, State::Passed, DOWN].map(|state| world.tainted(state, 0.0)), [0, 1, 0, 0]);
}

#[test]
fn a_new_operator_taints_only_what_has_rebooted_and_writes_nothing_else() {
    let mut world = World::new(1, Gate::Startup);
    world.tainted(State::Passed, 0.0);
    let before = world.nodes[0].facts.gate.clone();
    world.gates = Gates::default();
    assert_eq!((world.tainted(State::AwaitingRenewal, 9999.0), &world.nodes[0].facts.gate), (0, &before));
    assert_eq!(world.tainted(DOWN, 9999.0), 0);
    world.nodes[0].facts.boot_id = Some("2".into());
    assert_eq!(
        [State::AwaitingRenewal, SILENT, DOWN, State::Passed, DOWN].map(|state| world.tainted(state, 9999.0)),
        [1, 1, 1, 0, 0]
    );
}

#[test]
fn the_operators_outage_is_no_part_of_the_grace_period() {
    let mut world = World::new(1, Gate::Continuous);
    world.tainted(SILENT, 0.0);
    world.gates.restart_grace(at(600.0));
    assert_eq!([899.0, 900.0].map(|now| world.tainted(SILENT, now)), [0, 1]);
}

#[test]
fn the_cap_holds_for_the_fleet_and_for_each_pool_and_leaves_new_nodes_out() {
    let mut world = World::new(100, Gate::Continuous);
    world.nodes[50..].iter_mut().for_each(|node| node.facts.gate.tainted = true);
    assert_eq!((world.tainted(DOWN, 0.0), world.gates.tainted(), world.gates.over_cap()["d"]), (60, (50, 10), 40));
    world.gates = Gates::default();
    assert_eq!([world.tainted(DOWN, 100.0), world.tainted(State::Passed, 101.0)], [60, 0]);

    let mut world = World::new(100, Gate::Continuous);
    world.nodes[..10]
        .iter_mut()
        .for_each(|node| node.gated.push(Gated { daemon: "gpu".into(), mode: Gate::Startup, state: DOWN }));
    assert_eq!(world.tainted(State::Passed, 0.0), 2);

    // Writes that the watch has not shown yet count too.
    let mut world = World::new(5, Gate::Continuous);
    world.nodes[4].gated[0].state = DOWN;
    assert!(world.patches(0.0)[0].to.tainted);
    world.nodes[0].gated[0].state = DOWN;
    assert!(world.patches(1.0).iter().all(|patch| patch.to.tainted == (patch.node == "4")));
}

#[test]
fn a_node_that_is_bypassed_or_no_longer_gated_is_released() {
    let mut world = World::new(1, Gate::Continuous);
    assert_eq!(world.tainted(DOWN, 0.0), 1);
    world.nodes[0].facts.bypassed = true;
    assert_eq!(
        (world.tainted(DOWN, 0.0), world.nodes[0].facts.gate.condition.as_ref().unwrap().verdict()),
        (0, Verdict::Failed)
    );
    world.nodes[0].facts.bypassed = false;
    world.nodes[0].facts.gate.tainted = true;
    world.nodes[0].gated.clear();
    assert_eq!((world.tainted(DOWN, 0.0), &world.nodes[0].facts.gate), (0, &NodeGateState::default()));
}

#[test]
fn a_broken_declaration_neither_puts_the_taint_on_nor_takes_it_off() {
    let broken = State::Unprovable(Reason::InvalidSpec);
    for mode in [Gate::Startup, Gate::Continuous] {
        let mut world = World::new(1, mode);
        assert_eq!(([0.0, 9999.0].map(|now| world.tainted(broken, now)), verdict(&world)), ([0, 0], Verdict::Failed));
        assert_eq!(
            ([DOWN, broken].map(|state| world.tainted(state, 9999.0)), verdict(&world)),
            ([1, 1], Verdict::Failed)
        );
        assert_eq!(world.tainted(State::Passed, 9999.0), 0);
    }
}

fn verdict(world: &World) -> Verdict {
    world.nodes[0].facts.gate.condition.as_ref().unwrap().verdict()
}

#[test]
fn a_stale_daemon_keeps_no_node_out_of_service_that_was_in_it_and_lets_no_new_one_in() {
    for reason in [Reason::ExecutableReplaced, Reason::LibraryReplaced, Reason::FileChanged, Reason::RestartRequired] {
        let stale = State::from(&NodeVerdict::from(Outcome::from(reason)));
        for mode in [Gate::Startup, Gate::Continuous] {
            let mut world = World::new(1, mode);
            assert_eq!(
                ([0.0, 9999.0].map(|now| world.tainted(stale, now)), verdict(&world)),
                ([0, 0], Verdict::Verified)
            );
            let mut new = World::new(1, mode);
            new.nodes[0].facts.gate.tainted = true;
            assert_eq!((new.tainted(stale, 0.0), verdict(&new)), (1, Verdict::Failed));
        }
        let mut world = World::new(1, Gate::Continuous);
        assert_eq!([State::Passed, DOWN, stale].map(|state| world.tainted(state, 0.0)), [0, 1, 0]);
    }
}
