//! What the index tells the gate.

use super::*;
use crate::write::Request;

impl World {
    /// Whether the gate would have `n1` tainted.
    fn is_tainted(&mut self, now: f64) -> bool {
        self.index.advance(at(now));
        let changes = self.index.take_changes();
        self.gate.observe(&self.index, &changes, at(now));
        let Some(Request::Gate { patch, .. }) = self.gate.start_write("n1", &self.index, at(now)) else {
            panic!("no patch")
        };
        patch.to.tainted
    }
}

#[test]
fn the_operators_outage_begins_the_gates_grace_again() {
    let mut world = World::steady();
    world.set(Kind::DaemonIdentity, json!({"unit": "d", "user": "root", "gate": "Continuous"}));
    assert!(!world.is_tainted(17.0));
    world.index.extend_for_outage(Outage { from: at(20.0), to: at(80.0) });
    world.gate.outage_ended(at(80.0));
    assert_eq!([109.0, 110.0].map(|now| world.is_tainted(now)), [false, true]);
}

#[test]
fn after_an_edit_the_gates_grace_begins_when_the_node_has_the_new_spec() {
    let mut world = World::steady();
    let old_check = json!({"kind": "DaemonIdentity", "name": "d", "digest": identity_digest(&world.spec.identities[0]), "verdict": "Verified", "reason": "Running", "since": wall(0).to_string()});
    world.set(Kind::DaemonIdentity, json!({"unit": "other", "user": "root", "gate": "Continuous"}));
    let renew_and_is_tainted = |world: &mut World, now| {
        world.renew("a", 1, now);
        world.is_tainted(now)
    };
    assert_eq!([11.0, 100.0].map(|now| renew_and_is_tainted(&mut world, now)), [false; 2]);
    world.spec = plan_spec(&world.index);
    world.report_check("a", 1, old_check);
    assert_eq!([100.0, 129.0, 130.0].map(|now| renew_and_is_tainted(&mut world, now)), [false, false, true]);
    assert!(world.index.awaiting_report("n1"));
    world.report("a", 2, Running);
    assert_eq!((world.ready(130.0), world.index.awaiting_report("n1")), (Verified, false));
}

#[test]
fn the_grace_begins_only_when_the_node_has_a_lease_and_a_report_to_write() {
    let lease = || Some((owned("lease"), LeaseState::Vacant));
    for (age, lacks_lease) in [(Duration::ZERO, false), (OLD, false), (OLD, true)] {
        let mut world = World::new(age);
        world.set(Kind::DaemonIdentity, json!({"unit": "d", "user": "root", "gate": "Continuous"}));
        world.index.set_lease("n1", lease().filter(|_| !lacks_lease), None);
        assert_eq!([0.0, 100.0].map(|now| world.is_tainted(now)), [false; 2]);
        world.index.set_lease("n1", lease(), None);
        let spec = Some(SpecFacts::of(&plan_spec(&world.index)));
        let report = ReportFacts { object: owned("report"), spec, status: None };
        world.index.set_report("n1", Some(report));
        assert_eq!([100.0, 129.0, 130.0].map(|now| world.is_tainted(now)), [false, false, true]);
    }
}

#[test]
fn an_edit_that_is_pending_does_not_excuse_a_silent_node() {
    let mut world = World::steady();
    world.set(Kind::DaemonIdentity, json!({"unit": "other", "user": "root", "gate": "Continuous"}));
    assert_eq!([17.0, 47.0].map(|now| world.is_tainted(now)), [false, true]);
}

#[test]
fn a_broken_declaration_keeps_the_taint_where_it_was_meant_and_imposes_none() {
    let gated = json!({"unit": "d", "user": "root", "gate": "Continuous"});
    let elsewhere = json!({"matchLabels": {"pool": "other"}});
    for (kind, spec, keeps) in [
        (Kind::DaemonIdentity, json!({"unit": "d", "user": "root", "gate": "Newer"}), true),
        (Kind::DaemonIdentity, json!({"gate": "Startup", "newer": 1, "nodeSelector": elsewhere}), false),
        (Kind::DaemonIdentity, json!({"registry": "missing", "gate": "Startup"}), true),
        (Kind::StartupReceipt, json!({"daemon": "d", "newer": 1}), true),
        (Kind::TrustBinding, json!({"daemon": "d", "nodeName": "n1"}), true),
        (Kind::TrustBinding, json!({"daemon": "d", "nodeName": "n2"}), false),
    ] {
        for tainted in [false, true] {
            let mut world = World::steady();
            world.set(Kind::DaemonIdentity, gated.clone());
            world.set(kind, spec.clone());
            let gate = NodeGateState { tainted, annotation: Some(Default::default()), ..Default::default() };
            world.change_node(10.0, NodeFacts { gate, ..node("node") });
            for now in [10.0, 100.0] {
                world.renew("a", 1, now);
                assert_eq!(world.is_tainted(now), tainted && keeps, "{spec}");
            }
        }
    }
}
