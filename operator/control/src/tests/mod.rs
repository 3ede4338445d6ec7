//! The index with one node, `n1`, and one declaration, `d`, on simulated time.

mod bindings;
mod contact;
mod gate;
mod outages;
mod writes;

use std::{collections::BTreeSet, num::NonZeroU32, time::Duration};

use nodevouch_api::{DeclarationKey, Kind, NodeReportSpec, NodeReportStatus, Reason, Reason::*};
use nodevouch_model::{
    plan::{Plan, identity_digest},
    testing::{at, declare, wall},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    gate::{GateLimits, GateReconciler},
    index::*,
    objects::*,
    watch_health::Outage,
};

/// The age of a Node that is past joining.
const OLD: Duration = Duration::from_secs(3600);

struct World {
    index: Index,
    gate: GateReconciler,
    /// The spec that the node's reports are about.
    spec: NodeReportSpec,
}

fn node(uid: &str) -> NodeFacts {
    NodeFacts { uid: uid.into(), boot_id: Some("boot".into()), ..Default::default() }
}

fn owned(uid: &str) -> OwnedObject {
    OwnedObject { uid: uid.into(), node_uid: Some("node".into()) }
}

impl World {
    /// A node of the given age whose Lease exists, and whose report is about to be made.
    fn new(age: Duration) -> Self {
        let limits = GateLimits { grace: Duration::from_secs(30), cap: nodevouch_api::CountOrPercent::Count(1) };
        let mut world = Self {
            gate: GateReconciler::new(limits),
            index: Index::new(NonZeroU32::new(50).unwrap()),
            spec: NodeReportSpec::default(),
        };
        world.declare("root");
        world.index.set_node("n1", Some((node("node"), age)), at(0.0));
        world.index.set_lease("n1", Some((owned("lease"), LeaseState::Vacant)), None);
        world.spec = plan_spec(&world.index);
        world
    }

    /// A node that is verified, and last renewed its Lease at second 10.
    fn steady() -> Self {
        let mut world = Self::new(OLD);
        world.report("a", 1, Running);
        world.renew("a", 1, 10.0);
        assert_eq!(world.ready(10.0), Verified);
        world
    }

    fn declare(&mut self, user: &str) {
        let (key, declaration) = declare(Kind::DaemonIdentity, "d", json!({"unit": "d", "user": user}));
        self.index.set_declaration(key, Some(declaration));
    }

    /// Declares an object of this kind with the name `d`.
    fn set(&mut self, kind: Kind, spec: Value) {
        let (key, declaration) = declare(kind, "d", spec);
        self.index.set_declaration(key, Some(declaration));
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
        let spec = Some(SpecFacts::of(&self.spec));
        let status = Some(NodeReportStatus::deserialize(status).unwrap());
        self.index.set_report("n1", Some(ReportFacts { object: owned("report"), spec, status }));
    }

    /// Shows a Lease that was renewed at `now`: by the watch if `live` is set, and otherwise in a list.
    fn lease(&mut self, instance: &str, sequence: u64, now: f64, live: bool) {
        let heartbeat = Heartbeat { instance: instance.into(), sequence, stamp: (now * 1000.0) as i64 };
        self.index.set_lease("n1", Some((owned("lease"), LeaseState::Held(heartbeat))), live.then(|| at(now)));
    }

    fn renew(&mut self, instance: &str, sequence: u64, now: f64) {
        self.lease(instance, sequence, now, true);
    }

    fn change_node(&mut self, now: f64, node: NodeFacts) {
        self.index.set_node("n1", Some((node, OLD)), at(now));
    }

    fn summary(&mut self, now: f64) -> &Summary {
        self.index.advance(at(now));
        self.index.summary(&DeclarationKey::new(Kind::DaemonIdentity, "d")).unwrap()
    }

    /// The reason of the declaration's Ready condition at `now`.
    fn ready(&mut self, now: f64) -> Reason {
        self.summary(now).ready.reason
    }
}

/// The spec that the present declarations ask of `n1`.
fn plan_spec(index: &Index) -> NodeReportSpec {
    nodevouch_model::plan::report_spec(&Plan::compile(index.declarations()).selecting_ignoring_labels("n1"), 2)
}

#[test]
fn three_missed_renewals_turn_a_node_unknown_at_a_known_deadline() {
    let mut world = World::steady();
    assert_eq!(world.index.deadline(), Some(at(16.25)));
    assert_eq!([world.ready(16.24), world.ready(16.25)], [Verified, ReporterSilent]);
    world.renew("a", 1, 60.0);
    assert_eq!(world.ready(60.0), Verified);
}

#[test]
fn after_a_cold_start_no_lease_counts_until_it_is_seen_renewed() {
    let mut world = World::new(Duration::ZERO);
    world.report("a", 1, Running);
    world.lease("a", 1, 0.0, false);
    assert_eq!([world.ready(0.0), world.ready(7.0)], [AwaitingRenewal, ReporterSilent]);
    world.renew("a", 1, 0.0);
    assert_eq!(world.ready(8.0), ReporterSilent, "a change to anything but the heartbeat is no renewal");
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
fn a_report_that_stays_an_interval_behind_its_lease_does_not_count() {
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
    world.index.set_lease("n1", Some((owned("lease"), LeaseState::Released)), Some(at(10.3)));
    assert_eq!(world.ready(10.3), ReporterStopped);
}

#[test]
fn a_report_does_not_count_once_a_sequence_goes_back() {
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
    assert_eq!(world.index.object_op("n1"), Some(NodeObjectOp::UpdateReport { spec: plan_spec(&world.index) }));
}

#[test]
fn a_node_made_again_starts_from_nothing() {
    let mut world = World::steady();
    world.change_node(10.1, node("again"));
    assert_eq!(world.ready(10.1), NoReport);
    assert_eq!(world.index.object_op("n1"), Some(NodeObjectOp::DeleteLease { uid: "lease".into() }));
    world.index.set_lease("n1", None, None);
    assert_eq!(world.index.object_op("n1"), Some(NodeObjectOp::DeleteReport { uid: "report".into() }));
    world.index.set_report("n1", None);
    assert_eq!(world.index.object_op("n1"), Some(NodeObjectOp::CreateLease { node_uid: "again".into() }));
}

#[test]
fn a_deleted_node_leaves_nothing_in_memory() {
    let mut world = World::steady();
    world.index.set_node("n1", None, at(11.0));
    world.index.set_lease("n1", None, None);
    world.index.set_report("n1", None);
    world.index.set_reporter_unready("n2", false, at(11.0));
    assert_eq!(world.ready(11.0), NoNodesSelected);
    assert!(world.index.is_empty());
}

#[test]
fn a_terminating_node_is_not_counted() {
    let mut world = World::steady();
    world.change_node(10.1, NodeFacts { terminating: true, ..node("node") });
    assert_eq!(world.ready(10.1), NoNodesSelected);
}

#[test]
fn a_failure_counts_again_on_a_node_that_is_still_ready_ten_minutes_into_its_removal() {
    let mut world = World::steady();
    world.change_node(10.0, NodeFacts { terminating: true, ..node("node") });
    world.report("a", 2, UnitInactive);
    world.renew("a", 2, 609.0);
    assert_eq!([609.0, 610.0].map(|now| world.ready(now)), [NoNodesSelected, UnitInactive]);
    world.report("a", 3, Running);
    assert_eq!(world.ready(610.1), NoNodesSelected);
    world.report("a", 4, UnitInactive);
    world.change_node(610.2, NodeFacts { terminating: true, unready: true, ..node("node") });
    assert_eq!(world.ready(610.2), NoNodesSelected);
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
    world.index.set_reporter_unready("n1", true, at(10.1));
    world.index.set_reporter_unready("n1", false, at(10.2));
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
    world.index.set_report("n1", None);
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
