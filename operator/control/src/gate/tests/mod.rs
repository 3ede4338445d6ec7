//! The gate's decisions for a set of Nodes, given the states of their daemons.

mod cap;
mod reboots;

use std::time::Duration;

use nodevouch_api::{CountOrPercent, Gate, Outcome, Reason, Verdict};
use nodevouch_model::testing::at;

use super::{node::Observation, state::Gated, *};
use crate::{
    index::{Contact, NodeVerdict},
    objects::*,
    write::NodePatch,
};

const DOWN: State = State::Failed(Reason::UnitInactive);
const SILENT: State = State::Unknown(Reason::ReporterSilent);

struct World {
    gates: Gates,
    nodes: Vec<Node>,
}

struct Node {
    name: String,
    facts: NodeFacts,
    contact: Contact,
    soft_reboots: Option<u32>,
    gated: Vec<Gated>,
}

fn gated(daemon: &str, mode: Gate, state: State) -> Gated {
    Gated { daemon: daemon.into(), mode, gate_after: Duration::ZERO, state }
}

/// The gate of an operator that has just started.
fn new_gates() -> Gates {
    Gates::new(GateLimits { grace: Duration::from_secs(300), cap: CountOrPercent::Percent(20) })
}

impl World {
    /// Nodes that each have the daemon `d`, which has passed.
    fn new(nodes: usize, mode: Gate) -> Self {
        let node = |number| Node {
            name: format!("n{number:03}"),
            contact: Contact::Fresh,
            soft_reboots: Some(0),
            facts: NodeFacts { boot_id: Some("1".into()), ..Default::default() },
            gated: vec![gated("d", mode, State::Passed)],
        };
        Self { gates: new_gates(), nodes: (0..nodes).map(node).collect() }
    }

    /// Shows every Node to the gate. Returns the daemons that it no longer gates where they were failing.
    fn observe(&mut self, now: f64) -> Vec<String> {
        let observe = |Node { name, facts, contact, soft_reboots, gated }: &Node| {
            let seen = Observation { facts, contact: *contact, soft_reboots: *soft_reboots, gated: gated.clone() };
            self.gates.observe(name, seen, at(now))
        };
        self.nodes.iter().flat_map(observe).collect()
    }

    /// Starts the first four patches that are needed, as the queue would.
    fn patches(&mut self, now: f64) -> Vec<NodePatch> {
        self.observe(now);
        let mut needed = self.gates.needed_patches(at(now));
        needed.sort_by_key(reconciler::kind_of);
        needed.iter().take(4).filter_map(|patch| self.gates.start_patch(&patch.node, at(now))).collect()
    }

    /// How many Nodes are tainted once `d` has this state on all, and every write is through.
    fn tainted(&mut self, state: State, now: f64) -> usize {
        for gated in self.nodes.iter_mut().flat_map(|node| &mut node.gated).filter(|gated| gated.daemon == "d") {
            gated.state = state;
        }
        self.settle(now)
    }

    /// How many Nodes are tainted once every write is through.
    fn settle(&mut self, now: f64) -> usize {
        for _ in 0..100 {
            let patches = self.patches(now);
            if patches.is_empty() {
                return self.nodes.iter().filter(|node| node.facts.gate.tainted).count();
            }
            for patch in patches {
                self.nodes.iter_mut().find(|node| node.name == patch.node).unwrap().facts.gate = patch.to;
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
    world.gates = new_gates();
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
        assert_eq!(([0.0, 9999.0].map(|now| world.tainted(broken, now)), verdict(&world)), ([0, 0], Verdict::Unknown));
        assert_eq!(
            ([DOWN, broken].map(|state| world.tainted(state, 9999.0)), verdict(&world)),
            ([1, 1], Verdict::Unknown)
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

#[test]
fn a_daemon_may_be_down_for_its_gate_after_and_being_unknown_in_between_does_not_add_to_that() {
    let mut world = World::new(1, Gate::Continuous);
    world.nodes[0].gated[0].gate_after = Duration::from_secs(60);
    let recovers = [(DOWN, 0.0), (DOWN, 59.0), (State::Passed, 59.5), (DOWN, 61.0)];
    assert_eq!((recovers.map(|(state, now)| world.tainted(state, now)), verdict(&world)), ([0; 4], Verdict::Failed));
    assert_eq!([(SILENT, 90.0), (DOWN, 120.0), (DOWN, 121.0)].map(|(state, now)| world.tainted(state, now)), [0, 0, 1]);
}

#[test]
fn a_stop_taints_before_it_is_made_and_never_makes_the_condition_false() {
    for (mode, tainted) in [(Gate::Continuous, 1), (Gate::Startup, 0), (Gate::Audit, 0)] {
        let mut world = World::new(1, mode);
        world.settle(0.0);
        world.gates.set_stops([("n000".into(), ["d".into()].into())].into());
        assert_eq!(world.gates.stops_awaiting_taint(at(1.0)).len(), tainted);
        assert_eq!((world.settle(1.0), world.gates.stops_awaiting_taint(at(1.0)).len()), (tainted, 0));
        world.gates.set_stops(Default::default());
        assert_eq!((world.tainted(State::Stopped, 2.0), verdict(&world)), (tainted, Verdict::Unknown));
        assert_eq!([State::Passed, State::Stopped].map(|state| world.tainted(state, 3.0)), [0, tainted]);
    }
}

#[test]
fn a_declaration_that_does_not_fit_in_the_report_taints_nothing() {
    for reason in [Reason::TooManyDeclarations, Reason::ReportTooLarge] {
        let refused = State::from(&NodeVerdict::from(Outcome::from(reason)));
        let mut world = World::new(1, Gate::Continuous);
        assert_eq!([0.0, 9999.0].map(|now| world.tainted(refused, now)), [0, 0]);
    }
}

#[test]
fn only_a_gate_that_is_taken_off_a_failing_daemon_is_reported() {
    let edits: [fn(&mut Vec<Gated>); 2] = [Vec::clear, |gated| gated[0].mode = Gate::Audit];
    for edit in edits {
        for (state, lifted) in [(DOWN, 1), (State::Passed, 0), (SILENT, 0)] {
            let mut world = World::new(1, Gate::Continuous);
            world.tainted(state, 0.0);
            edit(&mut world.nodes[0].gated);
            assert_eq!([1.0, 2.0].map(|now| world.observe(now).len()), [lifted, 0]);
        }
    }
}
