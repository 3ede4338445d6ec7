//! One node, `n1`, and one declaration, on simulated time.

use nodevouch_api::{Kind, NodeReportSpec, NodeReportStatus, Reason, Reason::*};
use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::{
    plan::{binding_digest, identity_digest, release_digest, spec_digest},
    testing::{at, binding, declare, key, wall},
};

const OLD: Duration = Duration::from_secs(3600);

struct World {
    fleet: Fleet,
    spec: NodeReportSpec,
}

fn node(uid: &str) -> NodeFacts {
    NodeFacts { uid: uid.into(), boot_id: Some("boot".into()), ..Default::default() }
}

fn owned(uid: &str) -> Owned {
    Owned { uid: uid.into(), node_uid: Some("node".into()) }
}

impl World {
    /// A node of the given age whose Lease exists, and whose report is about to be made.
    fn new(age: Duration) -> Self {
        let mut world = Self { fleet: Fleet::new(NonZeroU32::new(50).unwrap()), spec: NodeReportSpec::default() };
        world.declare("root");
        world.fleet.set_node("n1", Some((node("node"), age)), at(0.0));
        world.fleet.set_lease("n1", Some((owned("lease"), Hold::Vacant)), None);
        world.spec = plan_spec(&world.fleet);
        world
    }

    /// Verified, and last renewed at second 10.
    fn steady() -> Self {
        let mut world = Self::new(OLD);
        world.report("a", 1, Running);
        world.renew("a", 1, 10.0);
        assert_eq!(world.ready(10.0), Verified);
        world
    }

    fn declare(&mut self, user: &str) {
        let (key, declaration) = declare(Kind::DaemonIdentity, "d", json!({"unit": "d", "user": user}));
        self.fleet.set_declaration(key, Some(declaration));
    }

    fn report(&mut self, instance: &str, sequence: u64, reason: Reason) {
        let digest = identity_digest(&self.spec.identities[0]);
        let check = json!({"kind": "DaemonIdentity", "name": "d", "digest": digest, "verdict": reason.verdict(), "reason": reason, "since": wall(0).to_string()});
        self.report_check(instance, sequence, check);
    }

    fn report_check(&mut self, instance: &str, sequence: u64, check: Value) {
        self.report_checks(instance, sequence, json!([check]));
    }

    fn report_checks(&mut self, instance: &str, sequence: u64, checks: Value) {
        let status = json!({"instance": instance, "sequence": sequence, "bootId": "boot", "checks": checks});
        let (spec, status) = (Some(spec_digest(&self.spec)), Some(NodeReportStatus::deserialize(status).unwrap()));
        self.fleet.set_report(
            "n1",
            Some(ReportFacts { object: owned("report"), spec, renew_interval_seconds: Some(2), status }),
        );
    }

    fn lease(&mut self, instance: &str, sequence: u64, now: f64, live: bool) {
        let beat = Beat { instance: instance.into(), sequence, stamp: (now * 1000.0) as i64 };
        self.fleet.set_lease("n1", Some((owned("lease"), Hold::Held(beat))), live.then(|| at(now)));
    }

    fn renew(&mut self, instance: &str, sequence: u64, now: f64) {
        self.lease(instance, sequence, now, true);
    }

    fn change_node(&mut self, now: f64, node: NodeFacts) {
        self.fleet.set_node("n1", Some((node, OLD)), at(now));
    }

    fn summary(&mut self, now: f64) -> &Summary {
        self.fleet.advance(at(now));
        self.fleet.summary(&Key::new(Kind::DaemonIdentity, "d")).unwrap()
    }

    fn ready(&mut self, now: f64) -> Reason {
        self.summary(now).ready.reason
    }
}

fn plan_spec(fleet: &Fleet) -> NodeReportSpec {
    crate::plan::report_spec(&Plan::compile(&fleet.declarations).whatever_its_labels("n1"), 2)
}

#[test]
fn three_missed_renewals_turn_a_node_unknown_at_a_known_deadline() {
    let mut world = World::steady();
    assert_eq!(world.fleet.deadline(), Some(at(16.25)));
    assert_eq!([world.ready(16.24), world.ready(16.25)], [Verified, ReporterSilent]);
    world.renew("a", 1, 60.0);
    assert_eq!(world.ready(60.0), Verified);
}

#[test]
fn after_a_cold_start_no_lease_is_believed_until_it_is_seen_renewed() {
    let mut world = World::new(Duration::ZERO);
    world.report("a", 1, Running);
    world.lease("a", 1, 0.0, false);
    assert_eq!([world.ready(0.0), world.ready(7.0)], [AwaitingRenewal, ReporterSilent]);
    world.renew("a", 1, 0.0);
    assert_eq!(world.ready(8.0), ReporterSilent, "a change to anything but the beat is no renewal");
    world.renew("a", 1, 9.0);
    assert_eq!(world.ready(9.0), Verified);
}

#[test]
fn a_renewal_that_overtakes_its_report_does_not_revive_the_old_one() {
    let mut world = World::steady();
    assert_eq!(world.ready(30.0), ReporterSilent);
    world.renew("a", 2, 30.0);
    assert_eq!(world.ready(30.0), ReporterSilent);
    world.report("a", 2, UnitFailed);
    assert_eq!(world.ready(30.1), UnitFailed);
}

#[test]
fn a_report_that_stays_an_interval_behind_its_lease_is_not_believed() {
    let mut world = World::steady();
    world.renew("a", 2, 11.0);
    assert_eq!([world.ready(11.0), world.ready(13.0)], [Verified, ReportBehind]);
}

#[test]
fn a_report_and_a_lease_count_only_from_one_instance() {
    let mut world = World::steady();
    world.report("b", 1, Running);
    assert_eq!(world.ready(10.1), ReporterRestarted);
    world.renew("b", 1, 10.2);
    assert_eq!(world.ready(10.2), Verified);
    world.fleet.set_lease("n1", Some((owned("lease"), Hold::Released)), Some(at(10.3)));
    assert_eq!(world.ready(10.3), ReporterStopped);
}

#[test]
fn a_sequence_that_goes_back_is_not_believed() {
    let mut world = World::steady();
    world.report("a", 2, UnitFailed);
    assert_eq!(world.ready(10.1), UnitFailed);
    world.report("a", 1, Running);
    assert_eq!(world.ready(10.2), SequenceRegressed);
    world.report("a", 3, Running);
    world.renew("a", 3, 11.0);
    assert_eq!(world.ready(11.0), Verified);
    world.renew("a", 2, 12.0);
    assert_eq!(world.ready(12.0), SequenceRegressed);
}

#[test]
fn evidence_from_another_boot_or_another_version_does_not_count() {
    let mut world = World::steady();
    world.change_node(10.1, NodeFacts { boot_id: Some("next".into()), ..node("node") });
    assert_eq!(world.ready(10.1), BootMismatch);

    let mut world = World::steady();
    world.declare("bin");
    assert_eq!(world.ready(10.1), AwaitingEvidence);
    assert_eq!(world.fleet.chore("n1"), Some(Chore::UpdateReport { spec: plan_spec(&world.fleet) }));
}

#[test]
fn a_node_made_again_starts_from_nothing() {
    let mut world = World::steady();
    world.change_node(10.1, node("again"));
    assert_eq!(world.ready(10.1), NoReport);
    assert_eq!(world.fleet.chore("n1"), Some(Chore::DeleteLease { uid: "lease".into() }));
    world.fleet.set_lease("n1", None, None);
    assert_eq!(world.fleet.chore("n1"), Some(Chore::DeleteReport { uid: "report".into() }));
    world.fleet.set_report("n1", None);
    assert_eq!(world.fleet.chore("n1"), Some(Chore::CreateLease { node_uid: "again".into() }));
}

#[test]
fn a_deleted_node_leaves_nothing_in_memory() {
    let mut world = World::steady();
    world.fleet.set_node("n1", None, at(11.0));
    world.fleet.set_lease("n1", None, None);
    world.fleet.set_report("n1", None);
    world.fleet.set_reporter_unready("n2", false, at(11.0));
    assert_eq!(world.ready(11.0), NoNodesSelected);
    assert!(world.fleet.members.is_empty() && world.fleet.untidy.is_empty());
}

#[test]
fn a_terminating_node_is_not_counted() {
    let mut world = World::steady();
    world.change_node(10.1, NodeFacts { terminating: true, ..node("node") });
    assert_eq!(world.ready(10.1), NoNodesSelected);
}

#[test]
fn an_unready_node_loses_its_passes_and_keeps_its_failures() {
    let mut world = World::steady();
    world.change_node(10.1, NodeFacts { unready: true, ..node("node") });
    world.renew("a", 1, 12.0);
    assert_eq!(world.ready(12.0), NodeNotReady);
    world.report("a", 2, UnitInactive);
    assert_eq!(world.ready(12.1), UnitInactive);
}

#[test]
fn a_reporter_pod_that_turns_unready_and_vanishes_does_not_revive_its_report() {
    let mut world = World::steady();
    world.fleet.set_reporter_unready("n1", true, at(10.1));
    world.fleet.set_reporter_unready("n1", false, at(10.2));
    assert_eq!(world.ready(10.2), ReporterNotReady);
    world.renew("a", 1, 12.0);
    assert_eq!(world.ready(12.0), Verified);
}

#[test]
fn a_new_node_is_joining_until_it_reports_or_five_minutes_pass() {
    let mut world = World::new(Duration::from_secs(100));
    assert_eq!([world.ready(0.0), world.ready(199.0), world.ready(200.0)], [NodesJoining, NodesJoining, NoReport]);

    let mut world = World::new(Duration::ZERO);
    assert_eq!(world.ready(0.0), NodesJoining);
    world.report("a", 1, Running);
    assert_eq!(world.ready(1.0), NodesJoining);
    world.renew("a", 1, 1.0);
    assert_eq!([world.ready(1.0), world.ready(8.0)], [Verified, ReporterSilent]);
    world.fleet.set_report("n1", None);
    assert_eq!(world.ready(9.0), NoReport, "a node joins once");
}

#[test]
fn a_new_node_that_has_failed_is_not_joining_again_when_it_falls_silent() {
    let mut world = World::new(Duration::ZERO);
    world.change_node(0.0, NodeFacts { unready: true, ..node("node") });
    assert_eq!(world.ready(0.0), NodesJoining);
    world.report("a", 1, UnitFailed);
    world.renew("a", 1, 1.0);
    assert_eq!([world.ready(1.0), world.ready(8.0)], [UnitFailed, ReporterSilent]);
}

#[test]
fn a_node_is_not_blamed_for_the_operators_outage_nor_vouched_for_until_it_renews() {
    let mut world = World::steady();
    world.fleet.excuse(Gap { from: at(11.0), to: at(71.0) });
    let summary = world.summary(71.0);
    assert_eq!((summary.ready.reason, summary.update(None, 1, wall(0))), (Verified, None));
    world.fleet.excuse(Gap { from: at(72.0), to: at(76.0) });
    assert_eq!([world.ready(76.2), world.ready(76.25)], [Verified, ReporterSilent], "one excuse for one renewal");
}

#[test]
fn an_outage_makes_no_work_for_a_node_that_it_has_not_touched() {
    for (now, reason) in [(11.0, Verified), (17.0, ReporterSilent)] {
        let mut world = World::steady();
        assert_eq!(world.ready(now), reason);
        world.fleet.excuse(Gap { from: at(now), to: at(now + 4.0) });
        assert_eq!(world.fleet.changed, BTreeSet::new(), "{reason}");
    }
}

#[test]
fn a_short_lapse_does_not_use_up_the_excuse_for_a_long_outage() {
    let mut world = World::steady();
    world.fleet.excuse(Gap { from: at(10.0), to: at(14.0) });
    assert_eq!(world.ready(14.0), Verified);
    world.fleet.excuse(Gap { from: at(15.0), to: at(75.0) });
    assert!(world.summary(75.0).rests_on_excuse());
    assert_eq!(world.ready(76.25), ReporterSilent);
}

#[test]
fn an_outage_excuses_a_report_that_is_behind_and_never_vouches_for_it() {
    let behind = |until| {
        let mut world = World::steady();
        world.renew("a", 2, 10.0);
        assert_eq!(world.ready(10.0), Verified);
        world.ready(until);
        world.fleet.excuse(Gap { from: at(10.0), to: at(14.0) });
        world
    };
    assert!(behind(11.0).summary(14.0).rests_on_excuse());
    assert_eq!(behind(11.0).ready(16.0), ReportBehind);
    assert_eq!(behind(12.0).ready(14.0), ReportBehind, "it was overdue already");
}

#[test]
fn a_report_that_fell_behind_during_an_outage_is_only_excused() {
    for live in [false, true] {
        let mut world = World::steady();
        world.lease("a", 2, 11.0, live);
        world.fleet.excuse(Gap { from: at(10.5), to: at(14.0) });
        assert!(world.summary(14.0).rests_on_excuse(), "{live}");
        assert_eq!([world.ready(15.9), world.ready(16.0)], [Verified, ReportBehind]);
    }
}

#[test]
fn a_renewal_whose_report_arrives_during_an_outage_keeps_the_excuse() {
    let mut world = World::steady();
    world.renew("a", 2, 11.0);
    assert_eq!(world.ready(11.0), Verified);
    world.report("a", 2, Running);
    world.fleet.excuse(Gap { from: at(11.0), to: at(71.0) });
    assert!(world.summary(71.0).rests_on_excuse());
    assert_eq!([world.ready(77.2), world.ready(77.25)], [Verified, ReporterSilent]);
}

#[test]
fn a_renewal_that_is_dated_early_takes_nothing_from_the_last() {
    let mut world = World::steady();
    world.fleet.set_reporter_unready("n1", true, at(11.0));
    world.fleet.set_reporter_unready("n1", false, at(12.0));
    world.renew("a", 1, 13.0);
    assert_eq!(world.ready(13.0), Verified);
    world.renew("a", 1, 10.0);
    assert_eq!([world.ready(19.2), world.ready(19.25)], [Verified, ReporterSilent]);
}

#[test]
fn a_node_that_was_already_silent_gets_no_excuse() {
    let mut world = World::steady();
    assert_eq!(world.ready(17.0), ReporterSilent);
    world.fleet.excuse(Gap { from: at(15.0), to: at(60.0) });
    assert_eq!(world.ready(60.0), ReporterSilent);
}

impl World {
    fn bind(&mut self, changes: Value) {
        let (key, declaration) = declare(Kind::TrustBinding, "b", binding(changes));
        self.fleet.set_declaration(key, Some(declaration));
    }

    fn report_health(&mut self, health: Value) {
        let digest = binding_digest(&plan_spec(&self.fleet).trust_bindings[0]);
        let check = json!({"kind": "TrustBinding", "name": "b", "digest": digest, "verdict": "Verified", "reason": "HealthActive", "since": wall(0).to_string(), "health": health});
        self.report_check("a", 1, check);
        self.fleet.advance(at(10.0));
    }

    /// Ready, and the nodes on the current and the next key.
    fn binding(&mut self) -> (Reason, Option<[u32; 2]>) {
        self.fleet.advance(at(10.0));
        let summary = self.fleet.summary(&Key::new(Kind::TrustBinding, "b")).unwrap();
        (summary.ready.reason, summary.details.keys.map(|keys| [keys.current, keys.next]))
    }
}

#[test]
fn a_pass_stands_through_a_rotation_and_falls_with_its_key_before_the_node_has_heard() {
    let (mut world, [old, new]) = (World::steady(), [1, 2].map(|number| key(number).public().to_string()));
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
fn a_pass_falls_with_its_release() {
    let release = |id| json!({"id": id, "witness": format!("sha256-{}", "a".repeat(64)), "commit": "b".repeat(40)});
    let mut world = World::steady();
    world.bind(json!({"releases": [release("1")]}));
    let digest = release_digest(&plan_spec(&world.fleet).trust_bindings[0].releases[0]);
    world.report_health(json!({"signedBy": key(1).public().to_string(), "releaseDigest": digest}));
    for (releases, ready) in [(vec!["2", "1"], Verified), (vec!["2"], AwaitingEvidence), (vec![], AwaitingEvidence)] {
        world.bind(json!({"releases": releases.into_iter().map(release).collect::<Vec<_>>()}));
        assert_eq!(world.binding().0, ready);
    }
}

#[test]
fn a_change_of_a_nodes_own_key_is_told_once_even_across_a_gap() {
    let mut world = World::steady();
    world.bind(json!({"publicKey": null, "keyFrom": {"hostPath": "/key"}}));
    for key in [json!("a"), json!("a"), Value::Null, json!("b"), json!("b")] {
        world.report_health(json!({"signedBy": key, "nodeKey": key}));
    }
    let change = KeyChange { binding: "b".into(), node: "n1".into(), from: "a".into(), to: "b".into() };
    assert_eq!((world.fleet.take_key_changes(), world.binding()), (vec![change], (Verified, Some([1, 0]))));
}

#[test]
fn a_second_node_stalls_a_binding_with_a_fixed_runtime_until_it_leaves() {
    let mut world = World::steady();
    world.bind(json!({"sourceRuntime": "fixed"}));
    world.report_health(json!({"signedBy": key(1).public().to_string()}));
    assert_eq!(world.binding().0, Verified);
    world.fleet.set_node("n2", Some((node("other"), OLD)), at(10.0));
    assert_eq!(world.binding().0, RuntimeNotPerNode);
    world.fleet.set_node("n2", None, at(10.0));
    assert_eq!(world.binding().0, Verified);
}

impl World {
    /// Whether the gate would have `n1` tainted.
    fn is_held(&mut self, now: f64) -> bool {
        self.fleet.advance(at(now));
        let limits =
            crate::gate::Limits { grace: Duration::from_secs(30), cap: nodevouch_api::MaxUnverified::Count(1) };
        self.fleet.gates.orders(limits, (1, |_| true), at(now))[0].to.tainted
    }

    fn set(&mut self, kind: Kind, spec: Value) {
        let (key, declaration) = declare(kind, "d", spec);
        self.fleet.set_declaration(key, Some(declaration));
    }
}

#[test]
fn the_operators_outage_begins_the_gates_grace_again() {
    let mut world = World::steady();
    world.set(Kind::DaemonIdentity, json!({"unit": "d", "user": "root", "gate": "Continuous"}));
    assert!(!world.is_held(17.0));
    world.fleet.excuse(Gap { from: at(20.0), to: at(80.0) });
    assert_eq!([109.0, 110.0].map(|now| world.is_held(now)), [false, true]);
}

#[test]
fn after_an_edit_the_gates_grace_begins_when_the_node_is_asked() {
    let mut world = World::steady();
    let answered = json!({"kind": "DaemonIdentity", "name": "d", "digest": identity_digest(&world.spec.identities[0]), "verdict": "Verified", "reason": "Running", "since": wall(0).to_string()});
    world.set(Kind::DaemonIdentity, json!({"unit": "other", "user": "root", "gate": "Continuous"}));
    let held = |world: &mut World, now| {
        world.renew("a", 1, now);
        world.is_held(now)
    };
    assert_eq!([11.0, 100.0].map(|now| held(&mut world, now)), [false; 2]);
    world.spec = plan_spec(&world.fleet);
    world.report_check("a", 1, answered);
    assert_eq!([100.0, 129.0, 130.0].map(|now| held(&mut world, now)), [false, false, true]);
    assert!(world.fleet.owes_answer("n1"));
    world.report("a", 2, Running);
    assert_eq!((world.ready(130.0), world.fleet.owes_answer("n1")), (Verified, false));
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
            let gate = crate::gate::Marks { tainted, record: Some(Default::default()), condition: None };
            world.change_node(10.0, NodeFacts { gate, ..node("node") });
            for now in [10.0, 100.0] {
                world.renew("a", 1, now);
                assert_eq!(world.is_held(now), tainted && keeps, "{spec}");
            }
        }
    }
}

#[test]
fn a_rollout_sees_a_broken_declaration_where_it_was_meant() {
    use crate::rollout::{Nodes, Seen, Watched};
    for (kind, spec, broken, health) in [
        (Kind::StartupReceipt, json!({"daemon": "d", "newer": 1}), true, true),
        (Kind::StartupReceipt, json!({"daemon": "other", "newer": 1}), false, true),
        (Kind::TrustBinding, json!({"daemon": "d", "nodeName": "n1"}), true, false),
        (Kind::TrustBinding, json!({"daemon": "d", "nodeName": "n2"}), false, true),
    ] {
        let mut world = World::steady();
        world.bind(json!({}));
        let (asked, since) = (plan_spec(&world.fleet), wall(0).to_string());
        let checks = json!([
            {"kind": "DaemonIdentity", "name": "d", "digest": identity_digest(&asked.identities[0]), "since": since,
             "verdict": "Verified", "reason": Running, "unit": nodevouch_api::UnitEvidence::default()},
            {"kind": "TrustBinding", "name": "b", "digest": binding_digest(&asked.trust_bindings[0]), "since": since,
             "verdict": "Verified", "reason": HealthActive, "health": {"signedBy": key(1).public().to_string()}},
        ]);
        world.report_checks("a", 1, checks);
        world.set(kind, spec.clone());
        world.fleet.advance(at(10.0));
        let Seen::Sight(sight) = world.fleet.see("n1", "d") else { panic!("{spec}") };
        assert_eq!(sight.watched, Watched { health, ..Default::default() }, "{spec}");
        assert_eq!(sight.unverified, Vec::from_iter(broken.then_some(InvalidSpec)), "{spec}");
    }
}
