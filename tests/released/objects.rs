//! What is stored in the cluster: the nine kinds, the gate's annotation and the slots.

use nodevouch_api::{
    DaemonIdentity, IdentityRegistry, NodeReport, NodeTransition, StartupReceipt, TransitionApproval, TransitionPolicy,
    TransitionProposal, TrustBinding,
};
use nodevouch_control::rollout::Slots;
use nodevouch_controller::node_facts;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{BOOT_ID, object, objects, read, round_trip};

/// Round-trips all `count` stored objects of a resource through their type, and returns the one that is called `name`.
#[track_caller]
fn round_trip_all<T: DeserializeOwned + Serialize>(resource: &str, count: usize, name: &str) -> T {
    let all = objects(resource);
    assert_eq!(all.len(), count);
    for stored in &all {
        round_trip::<T>(stored);
    }
    object(resource, name)
}

#[test]
fn daemon_identities_are_read_whole() {
    let maild: DaemonIdentity = round_trip_all("daemonidentities", 13, "maild");
    assert_eq!(json!([maild.spec.unit, maild.spec.uid, maild.spec.gate]), json!(["maild.service", 8, "Startup"]));
    assert_eq!(json!(maild.status)["nodes"]["verified"], 2);
}

#[test]
fn startup_receipts_are_read_whole() {
    let maild: StartupReceipt = round_trip_all("startupreceipts", 3, "maild");
    assert_eq!(json!([maild.spec.path, maild.spec.version]), json!(["/var/lib/maild/active.json", "1.0.0"]));
    assert_eq!(json!(maild.status)["problems"][0]["reason"], "ExecutableReplaced");
}

#[test]
fn trust_bindings_are_read_whole() {
    let maild: TrustBinding = round_trip_all("trustbindings", 2, "maild");
    assert_eq!((&*maild.spec.source_runtime, maild.spec.max_silence_millis()), ("maild-{node}", 15_000));
    assert_eq!(json!(maild.status)["keys"], json!({"current": 2, "next": 0}));
}

#[test]
fn identity_registries_are_read_whole() {
    let acme: IdentityRegistry = round_trip_all("identityregistries", 1, "acme");
    assert_eq!(acme.spec.daemons.iter().map(|row| row.id).collect::<Vec<_>>(), [500, 501, 502, 503]);
    assert_eq!(json!(acme.status)["next"], json!({"daemon": 504, "group": 511, "citizen": 602}));
}

#[test]
fn node_reports_are_read_whole() {
    let report: NodeReport = round_trip_all("nodereports", 2, "n1");
    let status = report.status.unwrap();
    assert_eq!((report.spec.identities.len(), status.checks.len()), (10, 16));
    assert_eq!((status.boot_id.as_deref(), status.sequence), (Some(BOOT_ID), 43));
}

#[test]
fn node_transitions_are_read_whole() {
    let transition: NodeTransition = round_trip_all("nodetransitions", 2, "n1");
    assert_eq!(json!([transition.spec.serial, transition.spec.stage]), json!([73, "Act"]));
    assert_eq!(json!(transition.status)["current"]["step"], "Proving");
}

#[test]
fn transition_proposals_are_read_whole() {
    let proposal: TransitionProposal = round_trip_all("transitionproposals", 9, "restart-maild");
    let status = proposal.status.unwrap();
    assert_eq!(
        json!([proposal.spec.action, status.phase, status.nodes.pending]),
        json!(["Restart", "Running", ["n2"]])
    );
    assert_eq!(status.approvers(), ["approver"]);
}

#[test]
fn transition_approvals_are_read_whole() {
    let approval: TransitionApproval = round_trip_all("transitionapprovals", 3, "restart-maild-9xnw4");
    assert_eq!(json!([approval.spec.proposal, approval.spec.decision]), json!(["restart-maild", "Approve"]));
    assert_eq!(approval.spec.author.unwrap().name, "approver");
}

#[test]
fn the_transition_policy_is_read_whole() {
    let policy: TransitionPolicy = round_trip_all("transitionpolicies", 1, "default");
    assert_eq!(json!([policy.spec.max_tier, policy.spec.approvals_for_service_accounts]), json!(["Runtime", 3]));
    assert_eq!(policy.spec.approval_lifetime().as_secs(), 12 * 3600);
}

#[test]
fn the_gates_annotation_and_both_taints_are_read_from_the_nodes() {
    let (cordoned, _) = node_facts(object("nodes", "n1"), &Default::default());
    assert_eq!((cordoned.cordoned, cordoned.gate.tainted), (true, false));
    let annotation = json!({"version": 1, "bootId": BOOT_ID, "proven": ["maild"], "imposed": false});
    assert_eq!(json!(cordoned.gate.annotation), annotation);

    let (gated, _) = node_facts(object("nodes", "n2"), &Default::default());
    assert_eq!((gated.cordoned, gated.gate.tainted), (false, true));
    assert!(gated.gate.annotation.unwrap().imposed);
    assert_eq!(json!(gated.gate.condition.unwrap().reason), "UnitNotFound");
}

#[test]
fn the_slot_of_the_running_node_is_still_held() {
    let config_map: Value = read("cluster/slots.json");
    let slots: Slots = round_trip(&serde_json::from_str(config_map["data"]["slots.json"].as_str().unwrap()).unwrap());
    assert_eq!((slots.version, slots.serial, slots.held.len()), (Slots::VERSION, 73, 1));
    let proposal: TransitionProposal = object("transitionproposals", "restart-maild");
    assert_eq!(Some(&slots.held["n1"].proposal), proposal.metadata.uid.as_ref());
    assert_eq!(proposal.status.unwrap().nodes.running, [slots.held["n1"].scheduled.clone()]);
}
