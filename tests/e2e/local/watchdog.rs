//! The watchdog: what it takes away once no operator works, and what it may not do.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::Result;
use nodevouch_api::{GATE_CONDITION, GATE_TAINT};
use nodevouch_control::watchdog::STATUS_LIMIT;
use nodevouch_lab::{LOCAL_NODE, Local, Statuses, repository, shell::eventually};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::gated;
use crate::{Test, people::People, support::*};

pub const ALL: [(&str, Test<Local>); 6] = tests![
    with_no_operator_everything_turns_unknown_and_nothing_is_tainted,
    a_leader_that_cannot_watch_the_nodes_counts_as_none,
    a_node_that_the_operator_may_not_write_does_not_stay_true,
    a_failover_and_an_outage_of_the_api_server_expire_nothing,
    the_watchdog_may_write_nothing_but_unknown,
    the_remediation_recipe_matches_a_failed_daemon_and_no_fault_of_ours,
];

/// Waits until the daemon `name` and its Node have expired. Each wait gives up after 90 s.
fn await_expiry(lab: &Local, statuses: &Statuses, name: &str) -> Result<()> {
    let began = Instant::now();
    let seen = both(statuses, name, "Unknown/StatusExpired")?;
    assert_eq!(status(&seen).nodes, None);
    await_gate(&lab.cluster, LOCAL_NODE, "Unknown/StatusExpired")?;
    await_reboot_condition(&lab.cluster, LOCAL_NODE, "Unknown/StatusExpired")?;
    eprintln!("{name} expired after {:.0?}", began.elapsed());
    Ok(())
}

fn with_no_operator_everything_turns_unknown_and_nothing_is_tainted(lab: &Local, statuses: &Statuses) -> Result<()> {
    lab.start_watchdog()?;
    let (_, daemon) = gated(lab, statuses, "abandoned")?;
    lab.cluster.state.process("operator")?.end(Signal::KILL)?;
    daemon.end(Signal::KILL)?;
    await_expiry(lab, statuses, "abandoned")?;
    lab.start_operator("operator")?;
    both(statuses, "abandoned", "False/ProcessExited")?;
    await_gate(&lab.cluster, LOCAL_NODE, "False/ProcessExited tainted")
}

/// Each list succeeds, so the operator keeps renewing the leader's Lease in the moments before its watch is refused.
fn a_leader_that_cannot_watch_the_nodes_counts_as_none(lab: &Local, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    lab.start_watchdog()?;
    gated(lab, statuses, "unwatched")?;
    allow_only(cluster, "nodevouch-operator", "nodes", &["get", "list", "patch"])?;
    cluster.state.process("kube-apiserver")?.end(Signal::KILL)?;
    cluster.start_api_server()?;
    await_expiry(lab, statuses, "unwatched")?;
    allow_only(cluster, "nodevouch-operator", "nodes", &["get", "list", "watch", "patch"])?;
    both(statuses, "unwatched", "True")?;
    await_gate(cluster, LOCAL_NODE, "True/Verified")
}

fn a_node_that_the_operator_may_not_write_does_not_stay_true(lab: &Local, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let allow = |resource, verbs| allow_only(cluster, "nodevouch-operator", resource, verbs);
    lab.start_watchdog()?;
    let (_, daemon) = gated(lab, statuses, "unwritten")?;
    allow("nodes", &["get", "list", "watch"])?;
    allow("nodes/status", &["get"])?;
    await_renewals(cluster, LOCAL_NODE, 1)?;
    daemon.end(Signal::KILL)?;
    await_gate(cluster, LOCAL_NODE, "Unknown/StatusExpired")?;
    allow("nodes/status", &["patch"])?;
    await_gate(cluster, LOCAL_NODE, "False/ProcessExited")?;
    allow("nodes", &["get", "list", "watch", "patch"])?;
    await_gate(cluster, LOCAL_NODE, "False/ProcessExited tainted")
}

fn a_failover_and_an_outage_of_the_api_server_expire_nothing(lab: &Local, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    lab.start_watchdog()?;
    gated(lab, statuses, "steady")?;
    lab.start_operator("second")?;
    cluster.state.process("operator")?.end(Signal::KILL)?;
    eventually(|| holds!(cluster.leader()? == "second"))?;
    cluster.state.process("kube-apiserver")?.end(Signal::KILL)?;
    sleep(STATUS_LIMIT + Duration::from_secs(10));
    cluster.start_api_server()?;
    await_renewals(cluster, LOCAL_NODE, 35)?;
    assert!(!fs::read_to_string(cluster.state.path("audit.log"))?.contains("nodevouch-watchdog"));
    assert!(cluster.state.process("watchdog")?.alive());
    await_gate(cluster, LOCAL_NODE, "True/Verified")
}

fn the_watchdog_may_write_nothing_but_unknown(lab: &Local, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let (_, daemon) = gated(lab, statuses, "down")?;
    daemon.end(Signal::KILL)?;
    await_gate(cluster, LOCAL_NODE, "False/ProcessExited tainted")?;
    // kubectl reads an object before it patches it.
    let rules = [("nodes", "list"), ("nodes/status", "patch"), ("daemonidentities/status", "patch")];
    for (resource, verb) in rules {
        allow_only(cluster, "nodevouch-watchdog", resource, &["get", verb])?;
    }
    let people = People::of(cluster)?;
    let watchdog =
        people.impersonating("watchdog", json!({"as": "system:serviceaccount:nodevouch-system:nodevouch-watchdog"}))?;
    let patch =
        |object: &str, patch: Value| watchdog.kubectl(&format!("patch {object} --dry-run=server --patch {patch}"), "");
    let node_status = format!("node {LOCAL_NODE} --subresource status");
    let condition = |type_, status| json!({"status": {"conditions": [{"type": type_, "status": status}]}});
    let unknown = condition(GATE_CONDITION, "Unknown");
    eventually(|| patch(&node_status, unknown.clone()))?;
    for forbidden in [
        condition(GATE_CONDITION, "True"),
        json!({"status": {"conditions": [{"type": nodevouch_api::REBOOT_CONDITION, "status": "False", "reason": "Forged"}]}}),
        json!({"status": {"conditions": [{"type": GATE_CONDITION, "status": "Unknown"}, {"type": "Ready", "status": "Unknown"}]}}),
        merged(unknown.clone(), json!({"metadata": {"labels": {"a": "b"}}})),
        json!({"status": {"conditions": unknown["status"]["conditions"], "nodeInfo": {"bootID": "other"}}}),
    ] {
        assert!(refusal(patch(&node_status, forbidden)).contains("may only turn"));
    }
    assert!(refusal(patch(&format!("node {LOCAL_NODE}"), json!({"spec": {"taints": null}}))).contains("forbidden"));
    let set_ready = |ready| {
        let condition = |type_, status| json!({"type": type_, "status": status, "reason": "StatusExpired", "message": "", "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let conditions = [condition("Ready", ready), condition("Reconciling", "True")];
        let status = json!({"nodes": null, "reasons": null, "problems": null, "conditions": conditions});
        patch("daemonidentity down --subresource status --type merge", json!({"status": status}))
    };
    set_ready("Unknown")?;
    assert!(refusal(set_ready("True")).contains("may only turn"));
    assert!(cluster.run("get nodes --output jsonpath={..taints}")?.contains(GATE_TAINT));
    rules.into_iter().try_for_each(|(resource, verb)| allow_only(cluster, "nodevouch-watchdog", resource, &[verb]))
}

/// The tool itself does not run here. The test applies the recipe's rule to the Node, as the tool would.
fn the_remediation_recipe_matches_a_failed_daemon_and_no_fault_of_ours(lab: &Local, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let recipe: Value =
        serde_yaml::from_str(&fs::read_to_string(repository().join("config/remediation/node-health-check.yaml"))?)?;
    let is_unhealthy_when = |gate: &str| -> Result<bool> {
        await_gate(cluster, LOCAL_NODE, gate)?;
        let node = cluster.get(&format!("node {LOCAL_NODE}"))?;
        let is_met = |rule: &Value| {
            let mut conditions = node["status"]["conditions"].as_array().unwrap().iter();
            conditions.any(|condition| ["type", "status"].iter().all(|field| condition[field] == rule[field]))
        };
        Ok(recipe["spec"]["unhealthyConditions"].as_array().unwrap().iter().any(is_met))
    };
    lab.start_watchdog()?;
    let (_, daemon) = gated(lab, statuses, "needed")?;
    edit_identity(cluster, "needed", json!({"gate": "Audit"}))?;
    cluster.state.process("reporter")?.end(Signal::KILL)?;
    assert!(!is_unhealthy_when("Unknown/ReporterSilent")?);
    lab.start_reporter("reporter", LOCAL_NODE)?;
    cluster.apply(identity("broken", json!({"registry": "missing", "gate": "Audit"})))?;
    assert!(!is_unhealthy_when("Unknown/DeclarationInvalid")?);
    daemon.end(Signal::KILL)?;
    assert!(is_unhealthy_when("False/ProcessExited")?);
    // The daemon may recover while no operator can say so.
    cluster.state.process("operator")?.end(Signal::KILL)?;
    assert!(!is_unhealthy_when("Unknown/StatusExpired")?);
    Ok(())
}
