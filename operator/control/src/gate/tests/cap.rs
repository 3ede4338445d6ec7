//! Which Nodes the cap lets the gate taint.

use super::*;

#[test]
fn the_cap_holds_for_the_fleet_and_for_each_daemon_and_leaves_new_nodes_out() {
    let mut world = World::new(100, Gate::Continuous);
    world.nodes[50..].iter_mut().for_each(|node| node.facts.gate.tainted = true);
    assert_eq!((world.tainted(DOWN, 0.0), world.gates.tainted(), world.gates.over_cap()["d"]), (60, (50, 10), 40));
    world.gates = new_gates();
    assert_eq!([world.tainted(DOWN, 100.0), world.tainted(State::Passed, 101.0)], [60, 0]);

    let mut world = World::new(100, Gate::Continuous);
    world.nodes[..10].iter_mut().for_each(|node| node.gated.push(gated("gpu", Gate::Startup, DOWN)));
    assert_eq!(world.tainted(State::Passed, 0.0), 2);

    // Writes that the watch has not shown yet count too.
    let mut world = World::new(5, Gate::Continuous);
    world.nodes[4].gated[0].state = DOWN;
    assert!(world.patches(0.0)[0].to.tainted);
    world.nodes[0].gated[0].state = DOWN;
    assert!(world.patches(1.0).iter().all(|patch| patch.to.tainted == (patch.node == "n004")));
}

#[test]
fn a_mistyped_daemon_takes_only_its_share_of_each_pool_and_zone() {
    let marks: [fn(&mut Node); 4] = [
        |node| node.name = format!("gpu-{}", node.name),
        |node| node.facts.labels = [("karpenter.sh/nodepool".into(), "gpu".into())].into(),
        |node| node.facts.labels = [("example.com/pool".into(), "gpu".into())].into(),
        |node| node.facts.labels = [("topology.kubernetes.io/zone".into(), "a".into())].into(),
    ];
    for mark in marks {
        let mut world = World::new(100, Gate::Continuous);
        world.nodes[..10].iter_mut().for_each(mark);
        assert_eq!(world.tainted(DOWN, 0.0), 20);
        assert_eq!(world.nodes[..10].iter().filter(|node| node.facts.gate.tainted).count(), 2);
    }
}

#[test]
fn a_node_that_is_out_of_service_does_not_use_the_cap_and_needs_room_when_it_is_back() {
    let switches: [fn(&mut NodeFacts, bool); 2] =
        [|facts, on| facts.unready = on, |facts, on| facts.unschedulable = on];
    for set_out_of_service in switches {
        let mut world = World::new(3, Gate::Continuous);
        assert_eq!(world.tainted(DOWN, 0.0), 1);
        set_out_of_service(&mut world.nodes[0].facts, true);
        assert_eq!(world.settle(1.0), 2);
        set_out_of_service(&mut world.nodes[0].facts, false);
        assert_eq!(world.settle(2.0), 1);
    }
}

#[test]
fn a_stop_does_not_wait_for_a_taint_that_the_cap_refuses() {
    let mut world = World::new(2, Gate::Continuous);
    world.nodes[0].gated[0].state = DOWN;
    world.settle(0.0);
    world.gates.set_stops([("n001".into(), ["d".into()].into())].into());
    assert_eq!((world.gates.stops_awaiting_taint(at(1.0)).len(), world.settle(1.0)), (0, 1));
}
