//! The index with a TrustBinding, `b`, as well.

use nodevouch_model::{
    plan::{binding_digest, release_digest},
    testing::{binding, key},
};

use super::*;

impl World {
    fn bind(&mut self, changes: Value) {
        let (key, declaration) = declare(Kind::TrustBinding, "b", binding(changes));
        self.index.set_declaration(key, Some(declaration));
    }

    fn report_health(&mut self, health: Value) {
        let digest = binding_digest(&plan_spec(&self.index).trust_bindings[0]);
        let check = json!({"kind": "TrustBinding", "name": "b", "digest": digest, "verdict": "Verified", "reason": "HealthActive", "since": wall(0).to_string(), "health": health});
        self.report_check("a", 1, check);
        self.index.advance(at(10.0));
    }

    /// The reason of the binding's Ready condition, and how many nodes use the current key and the next.
    fn binding(&mut self) -> (Reason, Option<[u32; 2]>) {
        self.index.advance(at(10.0));
        let summary = self.index.summary(&DeclarationKey::new(Kind::TrustBinding, "b")).unwrap();
        (summary.ready.reason, summary.details.keys.map(|keys| [keys.current, keys.next]))
    }
}

#[test]
fn a_pass_survives_a_key_rotation_and_stops_counting_as_soon_as_its_key_is_removed() {
    let mut world = World::steady();
    let [old, new] = [1, 2].map(|number| key(number).public().to_string());
    world.bind(json!({}));
    world.report_health(json!({"signedBy": old}));
    world.bind(json!({"nextPublicKey": new}));
    assert_eq!(world.binding(), (Verified, Some([1, 0])));
    world.bind(json!({"publicKey": new}));
    assert_eq!(world.binding(), (AwaitingEvidence, Some([0, 0])));
    world.bind(json!({"nextPublicKey": new}));
    world.report_health(json!({"signedBy": new}));
    assert_eq!(world.binding(), (Verified, Some([0, 1])));
    world.bind(json!({"publicKey": new}));
    assert_eq!(world.binding(), (Verified, Some([1, 0])));
    world.report_health(Value::Null);
    assert_eq!(world.binding().0, AwaitingEvidence);
}

#[test]
fn a_pass_stops_counting_when_its_release_is_removed() {
    let release = |id| json!({"id": id, "witness": format!("sha256-{}", "a".repeat(64)), "commit": "b".repeat(40)});
    let mut world = World::steady();
    world.bind(json!({"releases": [release("1")]}));
    let digest = release_digest(&plan_spec(&world.index).trust_bindings[0].releases[0]);
    world.report_health(json!({"signedBy": key(1).public().to_string(), "releaseDigest": digest}));
    for (releases, ready) in [(vec!["2", "1"], Verified), (vec!["2"], AwaitingEvidence), (vec![], AwaitingEvidence)] {
        world.bind(json!({"releases": releases.into_iter().map(release).collect::<Vec<_>>()}));
        assert_eq!(world.binding().0, ready);
    }
}

#[test]
fn a_change_of_a_nodes_own_key_is_announced_once_even_if_the_key_was_missing_in_between() {
    let mut world = World::steady();
    world.bind(json!({"publicKey": null, "keyFrom": {"hostPath": "/key"}}));
    for key in [json!("a"), json!("a"), Value::Null, json!("b"), json!("b")] {
        world.report_health(json!({"signedBy": key, "nodeKey": key}));
    }
    let change = KeyChange { binding: "b".into(), node: "n1".into(), from: "a".into(), to: "b".into() };
    assert_eq!((world.index.take_changes().keys, world.binding()), (vec![change], (Verified, Some([1, 0]))));
}

#[test]
fn a_second_node_stalls_a_binding_with_a_fixed_runtime_until_it_leaves() {
    let mut world = World::steady();
    world.bind(json!({"sourceRuntime": "fixed"}));
    world.report_health(json!({"signedBy": key(1).public().to_string()}));
    assert_eq!(world.binding().0, Verified);
    world.index.set_node("n2", Some((node("other"), OLD)), at(10.0));
    assert_eq!(world.binding().0, RuntimeNotPerNode);
    world.index.set_node("n2", None, at(10.0));
    assert_eq!(world.binding().0, Verified);
}

#[test]
fn a_fixed_runtime_with_a_key_on_each_node_fails_only_the_nodes_that_share_a_key() {
    let mut world = World::steady();
    world.bind(json!({"sourceRuntime": "fixed", "publicKey": null, "keyFrom": {"hostPath": "/key"}}));
    world.report_health(json!({"signedBy": "a", "nodeKey": "a"}));
    let mut with_second_node = |key: Option<&str>| {
        let check = json!({"kind": "TrustBinding", "name": "b", "digest": "", "verdict": "Unknown", "reason": "AwaitingHealth", "since": wall(0).to_string(), "health": {"nodeKey": key}});
        let status = NodeReportStatus::deserialize(json!({"instance": "b", "sequence": 1, "checks": [check]})).ok();
        world.index.set_report("n2", Some(ReportFacts { object: owned("second"), spec: None, status }));
        world.index.set_node("n2", key.map(|_| (node("node"), OLD)), at(10.0));
        world.index.advance(at(10.0));
        match world.index.verdict(&DeclarationKey::new(Kind::TrustBinding, "b"), "n1").unwrap() {
            NodeVerdict::Unverified(outcome) => outcome.reason,
            _ => Verified,
        }
    };
    let found = [Some("b"), Some("a"), Some("b"), Some("a"), None].map(&mut with_second_node);
    assert_eq!(found, [Verified, RuntimeNotPerNode, Verified, RuntimeNotPerNode, Verified]);
}

#[test]
fn a_rollout_sees_a_broken_declaration_on_the_nodes_that_it_was_meant_for() {
    use crate::rollout::{Coverage, Nodes, Seen};
    for (kind, spec, broken, health) in [
        (Kind::StartupReceipt, json!({"daemon": "d", "newer": 1}), true, true),
        (Kind::StartupReceipt, json!({"daemon": "other", "newer": 1}), false, true),
        (Kind::TrustBinding, json!({"daemon": "d", "nodeName": "n1"}), true, false),
        (Kind::TrustBinding, json!({"daemon": "d", "nodeName": "n2"}), false, true),
    ] {
        let mut world = World::steady();
        world.bind(json!({}));
        let wanted = plan_spec(&world.index);
        let since = wall(0).to_string();
        let checks = json!([
            {"kind": "DaemonIdentity", "name": "d", "digest": identity_digest(&wanted.identities[0]), "since": since,
             "verdict": "Verified", "reason": Running, "unit": nodevouch_api::UnitEvidence::default()},
            {"kind": "TrustBinding", "name": "b", "digest": binding_digest(&wanted.trust_bindings[0]), "since": since,
             "verdict": "Verified", "reason": HealthActive, "health": {"signedBy": key(1).public().to_string()}},
        ]);
        world.report_checks("a", 1, checks);
        world.set(kind, spec.clone());
        world.index.advance(at(10.0));
        let Seen::Visible(view) = world.index.view_daemon("n1", "d") else { panic!("{spec}") };
        assert_eq!(view.coverage, Coverage { health, ..Default::default() }, "{spec}");
        assert_eq!(view.unverified, Vec::from_iter(broken.then_some(InvalidSpec)), "{spec}");
    }
}
