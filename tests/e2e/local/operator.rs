//! The operator and the reporter through failovers, outages and interference.

use std::{fs, time::Instant};

use anyhow::{Result, ensure};
use nodevouch_lab::{LOCAL_NODE, Local, Statuses, shell::eventually};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::proven;
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Local>); 11] = tests![
    a_process_with_no_init_is_followed_through_its_pid_file,
    selectors_tolerances_and_joining_nodes_decide_ready,
    a_warm_standby_takes_over_with_no_flip,
    an_outage_of_the_api_server_is_not_blamed_on_the_node,
    nor_is_a_time_in_which_leases_can_be_read_and_not_written,
    what_died_while_everything_was_frozen_is_never_ready_afterwards,
    a_reporter_that_cannot_deliver_bad_news_falls_silent,
    a_report_that_was_overwritten_or_deleted_is_written_again,
    objects_that_cannot_be_deleted_hold_up_no_edit,
    a_reporter_that_shuts_down_says_so,
    every_log_line_is_json,
];

fn a_process_with_no_init_is_followed_through_its_pid_file(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (daemon, process) = proven(lab, statuses, "maild")?;
    let report = lab.cluster.get(&format!("nodereport {LOCAL_NODE}"))?;
    assert_eq!(report["status"]["checks"][0]["evidence"]["processId"], process.pid);

    daemon.install()?;
    blames(statuses, &receipt_key("maild"), "False/ExecutableReplaced", LOCAL_NODE)?;
    process.end(Signal::KILL)?;
    both(statuses, "maild", "False/ProcessExited")?;
    fs::remove_file(daemon.pid_file())?;
    both(statuses, "maild", "False/PidFileMissing")?;
    daemon.start()?;
    both(statuses, "maild", "True")?;

    let events = eventually(|| {
        let events = lab.cluster.run("events --namespace default --for daemonidentity/maild")?;
        ensure!(events.contains("PidFileMissing"), "{events}");
        Ok(events)
    })?;
    assert!(events.lines().any(|line| line.contains("Warning") && line.contains("on local:")), "{events}");
    Ok(())
}

fn selectors_tolerances_and_joining_nodes_decide_ready(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (cluster, key) = (&lab.cluster, identity_key("picky"));
    let edit = |spec: Value| {
        cluster.run(&format!("patch daemonidentity picky --type merge --patch {}", json!({"spec": spec})))
    };
    proven(lab, statuses, "picky")?;
    let began = Instant::now();
    let node = |name, labels| json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}});
    cluster
        .apply(list([node("new", json!({"pool": "gpu"})), node("windows", json!({"kubernetes.io/os": "windows"}))]))?;
    let seen = statuses.wait(&key, |seen| status(seen).nodes.unwrap().joining == 1)?;
    assert_eq!(status(&seen).nodes.unwrap().selected, 2);
    assert_stayed_true(statuses, &key, began);

    edit(json!({"nodeSelector": {"matchLabels": {"pool": "gpu"}}}))?;
    both(statuses, "picky", "Unknown/NodesJoining")?;
    edit(json!({"nodeSelector": {"matchLabels": {"pool": "none"}}}))?;
    both(statuses, "picky", "False/NoNodesSelected")?;
    edit(json!({"allowEmpty": true}))?;
    statuses.until(&key, "True/EmptyAllowed")?;

    edit(json!({"nodeSelector": null}))?;
    let reporter = lab.start_reporter("new-reporter", "new")?;
    statuses.wait(&key, |seen| status(seen).nodes.unwrap().verified == 2)?;
    let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    cluster.run(&format!("patch node new --subresource status --patch {unready}"))?;
    blames(statuses, &key, "Unknown/NodeNotReady", "new")?;
    edit(json!({"maxUnverified": "50%"}))?;
    statuses.until(&key, "True/WithinTolerance")?;
    reporter.end(Signal::TERM)?;

    // Tier 1 has no garbage collector, so this is the operator's own doing.
    cluster.run("delete node new windows")?;
    statuses.until(&key, "True/Verified")?;
    eventually(|| holds!(cluster.run("get nodereport/new lease/new --ignore-not-found")?.is_empty()))?;
    cluster.run("delete daemonidentity picky")?;
    statuses.until(&receipt_key("picky"), "False/DaemonNotFound").map(drop)
}

fn a_warm_standby_takes_over_with_no_flip(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (_, daemon) = proven(lab, statuses, "steady")?;
    let (began, mut leading) = (Instant::now(), "operator");
    for (signal, standby) in [(Signal::TERM, "second"), (Signal::KILL, "third"), (Signal::STOP, "operator")] {
        lab.start_operator(standby)?;
        assert_eq!(lab.cluster.leader()?, leading);
        let old = lab.cluster.state.process(leading)?;
        if signal == Signal::STOP {
            old.signal(signal)?
        } else {
            old.end(signal)?
        }
        eventually(|| holds!(lab.cluster.leader()? == standby))?;
        leading = standby;
    }
    let deposed = lab.cluster.state.process("third")?;
    deposed.signal(Signal::CONT)?;
    await_renewals(&lab.cluster, LOCAL_NODE, 2)?;
    assert_eq!(lab.cluster.leader()?, "operator");
    assert_stayed_true(statuses, &identity_key("steady"), began);
    assert!(lab.cluster.state.log_tail("second").contains("leading"));
    deposed.end(Signal::TERM)?;
    daemon.end(Signal::KILL)?;
    both(statuses, "steady", "False/ProcessExited").map(drop)
}

fn an_outage_of_the_api_server_is_not_blamed_on_the_node(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (cluster, key) = (&lab.cluster, identity_key("patient"));
    let (_, daemon) = proven(lab, statuses, "patient")?;
    let outage = || std::thread::sleep(SILENCE_BOUND);
    let transition = || cluster.get("daemonidentity patient").map(|object| object["status"]["conditions"].clone());
    let (server, before) = (cluster.state.process("kube-apiserver")?, transition()?);
    server.signal(Signal::STOP)?;
    outage();
    server.signal(Signal::CONT)?;
    await_renewals(cluster, LOCAL_NODE, 2)?;
    server.end(Signal::KILL)?;
    outage();
    cluster.start_api_server()?;
    await_renewals(cluster, LOCAL_NODE, 3)?;
    assert_eq!(transition()?, before);
    daemon.end(Signal::KILL)?;
    statuses.until(&key, "False/ProcessExited").map(drop)
}

/// As when etcd is full.
fn nor_is_a_time_in_which_leases_can_be_read_and_not_written(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (cluster, (_, daemon)) = (&lab.cluster, proven(lab, statuses, "stuck")?);
    let (standby, began) = (lab.start_operator("second")?, Instant::now());
    let rules = json!([{"apiGroups": ["coordination.k8s.io"], "apiVersions": ["*"], "resources": ["leases"], "operations": ["UPDATE"]}]);
    cluster.apply(denial("stuck", rules, json!([{"expression": "false"}])))?;
    eventually(|| holds!(cluster.run(&format!("annotate lease {LOCAL_NODE} a=b --dry-run=server")).is_err()))?;
    cluster.state.process("operator")?.end(Signal::KILL)?;
    std::thread::sleep(SILENCE_BOUND);
    cluster.run("delete validatingadmissionpolicybinding/stuck validatingadmissionpolicy/stuck")?;
    eventually(|| holds!(cluster.leader()? == "second"))?;
    await_renewals(cluster, LOCAL_NODE, 2)?;
    assert_stayed_true(statuses, &identity_key("stuck"), began);
    lab.start_operator("operator")?;
    standby.end(Signal::TERM)?;
    daemon.end(Signal::KILL)?;
    both(statuses, "stuck", "False/ProcessExited").map(drop)
}

fn what_died_while_everything_was_frozen_is_never_ready_afterwards(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (key, (_, daemon)) = (identity_key("sleeper"), proven(lab, statuses, "sleeper")?);
    let [operator, reporter] = [lab.cluster.state.process("operator")?, lab.cluster.state.process("reporter")?];
    // The operator wakes to renewals that queued up for it, from a reporter that has since frozen too.
    operator.signal(Signal::STOP)?;
    await_renewals(&lab.cluster, LOCAL_NODE, 2)?;
    reporter.signal(Signal::STOP)?;
    daemon.end(Signal::KILL)?;
    lab.cluster.run("patch daemonidentity sleeper --type merge --patch {\"spec\":{\"allowEmpty\":true}}")?;
    std::thread::sleep(SILENCE_BOUND);
    let woken = Instant::now();
    operator.signal(Signal::CONT)?;
    statuses.until(&key, "Unknown/ReporterSilent")?;
    reporter.signal(Signal::CONT)?;
    statuses.until(&key, "False/ProcessExited")?;
    assert_never_true(statuses, &key, woken);
    Ok(())
}

fn a_reporter_that_cannot_deliver_bad_news_falls_silent(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (key, (_, daemon)) = (identity_key("gagged"), proven(lab, statuses, "gagged")?);
    let allow = |verb: &str| {
        let patch = json!([{"op": "replace", "path": "/rules/1/verbs", "value": [verb]}]);
        lab.cluster
            .run(&format!("patch clusterrole nodevouch-reporter --field-manager helm --type json --patch {patch}"))
    };
    allow("get")?;
    await_renewals(&lab.cluster, LOCAL_NODE, 1)?;
    daemon.end(Signal::KILL)?;
    let silent = statuses.until(&key, "Unknown/ReporterSilent")?;
    allow("patch")?;
    statuses.until(&key, "False/ProcessExited")?;
    assert_never_true(statuses, &key, silent.at);
    Ok(())
}

fn a_report_that_was_overwritten_or_deleted_is_written_again(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (key, (_, daemon)) = (identity_key("restored"), proven(lab, statuses, "restored")?);
    let backup = json!({"status": lab.cluster.get(&format!("nodereport {LOCAL_NODE}"))?["status"]});
    daemon.end(Signal::KILL)?;
    let died = statuses.until(&key, "False")?;
    lab.cluster.run(&format!("patch nodereport {LOCAL_NODE} --subresource status --type merge --patch {backup}"))?;
    for object in ["", "nodereport", "lease"] {
        let before = readies(statuses, &key, died.at).len();
        if !object.is_empty() {
            lab.cluster.run(&format!("delete {object} {LOCAL_NODE} --wait=false"))?;
            eventually(|| {
                holds!(readies(statuses, &key, died.at).len() > before, "deleting the {object} went unnoticed")
            })?;
        }
        await_renewals(&lab.cluster, LOCAL_NODE, 1)?;
        statuses.until(&key, "False/ProcessExited")?;
    }
    assert_never_true(statuses, &key, died.at);
    Ok(())
}

/// They are more than the operator works on at a time.
fn objects_that_cannot_be_deleted_hold_up_no_edit(lab: &Local, statuses: &Statuses) -> Result<()> {
    let labels = &lab.cluster.get(&format!("lease {LOCAL_NODE}"))?["metadata"]["labels"];
    let leases = |finalizers: Value| {
        list((0..70).map(|number| {
            let metadata = json!({"name": format!("gone-{number}"), "labels": labels, "finalizers": finalizers});
            json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata})
        }))
    };
    lab.cluster.apply(leases(json!(["example.com/keep"])))?;
    proven(lab, statuses, "unhindered")?;
    eventually(|| holds!(fs::read_to_string(lab.cluster.state.path("operator.log"))?.contains("its finalizers")))?;
    lab.cluster.apply(leases(json!([])))?;
    eventually(|| holds!(!lab.cluster.run("get leases --output name")?.contains("gone-")))
}

fn a_reporter_that_shuts_down_says_so(lab: &Local, statuses: &Statuses) -> Result<()> {
    proven(lab, statuses, "orphan")?;
    lab.cluster.state.process("reporter")?.end(Signal::TERM)?;
    both(statuses, "orphan", "Unknown/ReporterStopped")?;
    lab.start_reporter("reporter", LOCAL_NODE)?;
    both(statuses, "orphan", "True").map(drop)
}

fn every_log_line_is_json(lab: &Local, statuses: &Statuses) -> Result<()> {
    proven(lab, statuses, "logged")?;
    for name in ["operator", "reporter"] {
        eventually(|| {
            let log = fs::read_to_string(lab.cluster.state.path(format!("{name}.log")))?;
            let lines = log.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
            holds!(
                lines.iter().any(|line| line["declaration"] == "DaemonIdentity/logged" && line["level"] == "INFO"),
                "{log}"
            )
        })?;
    }
    Ok(())
}
