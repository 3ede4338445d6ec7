//! The gate's decisions that need no scheduler.

use anyhow::Result;
use nodevouch_lab::{LOCAL_NODE, Local, Statuses, shell::eventually};
use rustix::process::Signal;
use serde_json::json;

use super::gated;
use crate::{Test, people::People, support::*};

pub const ALL: [(&str, Test<Local>); 4] = tests![
    a_dead_node_is_tainted_and_leaves_the_cap_to_a_live_one,
    a_failed_daemon_taints_only_after_its_gate_after,
    a_mistyped_selector_that_lifts_a_gate_raises_an_event_and_shows_in_status,
    doctor_names_the_taints_that_no_operator_is_left_to_lift,
];

fn a_dead_node_is_tainted_and_leaves_the_cap_to_a_live_one(lab: &Local, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let (_, daemon) = gated(lab, statuses, "shared")?;
    cluster.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "dead"}}))?;
    eventually(|| cluster.run("get nodereport/dead lease/dead"))?;
    let reporter = lab.start_reporter("dead-reporter", "dead")?;
    await_gate(cluster, "dead", "True/Verified")?;
    reporter.end(Signal::KILL)?;
    await_gate(cluster, "dead", "Unknown/ReporterSilent")?;
    let unreachable = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
    cluster.run(&format!("patch node dead --subresource status --patch {unreachable}"))?;
    await_gate(cluster, "dead", "Unknown/ReporterSilent tainted")?;
    daemon.end(Signal::KILL)?;
    await_gate(cluster, LOCAL_NODE, "False/ProcessExited tainted")
}

fn a_failed_daemon_taints_only_after_its_gate_after(lab: &Local, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let (_, daemon) = gated(lab, statuses, "slow")?;
    edit_identity(cluster, "slow", json!({"gateAfter": "1h"}))?;
    both(statuses, "slow", "True")?;
    daemon.end(Signal::KILL)?;
    await_gate(cluster, LOCAL_NODE, "False/ProcessExited")?;
    await_renewals(cluster, LOCAL_NODE, 1)?;
    assert_eq!(gate_of(cluster, LOCAL_NODE)?, "False/ProcessExited");
    assert!(edit_identity(cluster, "slow", json!({"gateAfter": "25h"})).is_err());
    edit_identity(cluster, "slow", json!({"gateAfter": "4s"}))?;
    await_gate(cluster, LOCAL_NODE, "False/ProcessExited tainted")
}

/// Gates the Node on a daemon that is down.
fn hold(lab: &Local, statuses: &Statuses, name: &str) -> Result<()> {
    let (_, daemon) = gated(lab, statuses, name)?;
    daemon.end(Signal::KILL)?;
    await_gate(&lab.cluster, LOCAL_NODE, "False/ProcessExited tainted")
}

fn a_mistyped_selector_that_lifts_a_gate_raises_an_event_and_shows_in_status(
    lab: &Local,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    hold(lab, statuses, "gpu")?;
    cluster.run("delete startupreceipt gpu")?;
    edit_identity(cluster, "gpu", json!({"allowEmpty": true, "nodeSelector": {"matchLabels": {"pool": "gup"}}}))?;
    statuses.until(&identity_key("gpu"), "True/EmptyAllowed")?;
    eventually(|| {
        let events = cluster.run("events --namespace default --for daemonidentity/gpu --types Warning")?;
        holds!(events.contains("GateLifted") && events.contains("to local, where it was failing"), "{events}")
    })?;
    let shown = refusal(People::of(cluster)?.admin.nodevouch("status"));
    assert!(shown.contains("Nothing is checked on local"), "{shown}");
    assert!(shown.contains("EmptyAllowed") && shown.contains("no node is selected"), "{shown}");
    Ok(())
}

fn doctor_names_the_taints_that_no_operator_is_left_to_lift(lab: &Local, statuses: &Statuses) -> Result<()> {
    let admin = People::of(&lab.cluster)?.admin;
    hold(lab, statuses, "stranded")?;
    assert!(!refusal(admin.nodevouch("doctor")).contains("nodevouch release"));
    lab.cluster.state.process("operator")?.end(Signal::TERM)?;
    let said = refusal(admin.nodevouch("doctor"));
    assert!(said.contains("keeps pods off local, and no operator") && said.contains("run nodevouch release"), "{said}");
    admin.nodevouch("release")?;
    both(statuses, "stranded", "Unknown/StatusExpired")?;
    await_gate(&lab.cluster, LOCAL_NODE, "/")
}
