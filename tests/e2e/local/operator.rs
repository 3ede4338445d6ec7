//! The operator and the reporter through failovers, outages and interference.

use std::{fs, time::Instant};

use anyhow::{Result, ensure};
use nodevouch_lab::{
    LOCAL_NODE, Local, Statuses,
    shell::{Run, eventually},
    state::Process,
};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::proven;
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Local>); 16] = tests![
    a_process_with_no_init_is_followed_through_its_pid_file,
    a_new_linux_node_is_joining_and_does_not_take_ready_away,
    selecting_only_joining_nodes_is_unknown,
    selecting_no_node_is_false_unless_empty_is_allowed,
    an_unready_node_is_unknown_and_is_tolerated_until_it_is_deleted,
    a_receipt_whose_identity_is_deleted_is_false,
    a_warm_standby_takes_over_with_no_flip,
    a_frozen_api_server_is_not_blamed_on_the_node,
    a_restarted_api_server_is_not_blamed_on_the_node,
    read_only_leases_are_not_blamed_on_the_node,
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

/// Changes fields of the identity `picky`.
fn edit(lab: &Local, spec: Value) -> Result<()> {
    edit_identity(&lab.cluster, "picky", spec)
}

/// Adds the Nodes `new`, in the pool `gpu`, and `windows`. Neither has a reporter.
fn add_nodes(lab: &Local) -> Result<String> {
    let node = |name, labels| json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}});
    lab.cluster
        .apply(list([node("new", json!({"pool": "gpu"})), node("windows", json!({"kubernetes.io/os": "windows"}))]))
}

/// Adds the Nodes, and waits until `picky` is verified on `new` as well. Gives the reporter of `new`.
fn join_second_node(lab: &Local, statuses: &Statuses) -> Result<Process> {
    add_nodes(lab)?;
    eventually(|| lab.cluster.run("get nodereport/new lease/new"))?;
    let reporter = lab.start_reporter("new-reporter", "new")?;
    statuses.wait(&identity_key("picky"), |seen| status(seen).nodes.unwrap().verified == 2)?;
    Ok(reporter)
}

fn a_new_linux_node_is_joining_and_does_not_take_ready_away(lab: &Local, statuses: &Statuses) -> Result<()> {
    let key = identity_key("picky");
    proven(lab, statuses, "picky")?;
    let began = Instant::now();
    add_nodes(lab)?;
    let seen = statuses.wait(&key, |seen| status(seen).nodes.unwrap().joining == 1)?;
    assert_eq!(status(&seen).nodes.unwrap().selected, 2);
    assert_stayed_true(statuses, &key, began);
    Ok(())
}

fn selecting_only_joining_nodes_is_unknown(lab: &Local, statuses: &Statuses) -> Result<()> {
    proven(lab, statuses, "picky")?;
    add_nodes(lab)?;
    edit(lab, json!({"nodeSelector": {"matchLabels": {"pool": "gpu"}}}))?;
    both(statuses, "picky", "Unknown/NodesJoining")?;
    Ok(())
}

fn selecting_no_node_is_false_unless_empty_is_allowed(lab: &Local, statuses: &Statuses) -> Result<()> {
    let key = identity_key("picky");
    proven(lab, statuses, "picky")?;

    edit(lab, json!({"nodeSelector": {"matchLabels": {"pool": "none"}}}))?;
    both(statuses, "picky", "False/NoNodesSelected")?;
    edit(lab, json!({"allowEmpty": true}))?;
    statuses.until(&key, "True/EmptyAllowed")?;
    Ok(())
}

fn an_unready_node_is_unknown_and_is_tolerated_until_it_is_deleted(lab: &Local, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let key = identity_key("picky");
    proven(lab, statuses, "picky")?;
    let reporter = join_second_node(lab, statuses)?;
    let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    cluster.run(&format!("patch node new --subresource status --patch {unready}"))?;
    blames(statuses, &key, "Unknown/NodeNotReady", "new")?;
    edit(lab, json!({"maxUnverified": "50%"}))?;
    statuses.until(&key, "True/WithinTolerance")?;
    reporter.end(Signal::TERM)?;

    // Tier 1 has no garbage collector, so it is the operator that deletes the Node's report and Lease.
    cluster.run("delete node new windows")?;
    statuses.until(&key, "True/Verified")?;
    eventually(|| holds!(cluster.run("get nodereport/new lease/new --ignore-not-found")?.is_empty()))?;
    Ok(())
}

fn a_receipt_whose_identity_is_deleted_is_false(lab: &Local, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    proven(lab, statuses, "picky")?;

    cluster.run("delete daemonidentity picky")?;
    statuses.until(&receipt_key("picky"), "False/DaemonNotFound").map(drop)
}

fn a_warm_standby_takes_over_with_no_flip(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (_, daemon) = proven(lab, statuses, "steady")?;
    let began = Instant::now();
    let mut leading = "operator";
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

fn a_frozen_api_server_is_not_blamed_on_the_node(lab: &Local, statuses: &Statuses) -> Result<()> {
    outage_is_not_blamed_on_the_node(lab, statuses, |server| {
        server.signal(Signal::STOP)?;
        std::thread::sleep(SILENCE_BOUND);
        server.signal(Signal::CONT)?;
        await_renewals(&lab.cluster, LOCAL_NODE, 2)
    })
}

fn a_restarted_api_server_is_not_blamed_on_the_node(lab: &Local, statuses: &Statuses) -> Result<()> {
    outage_is_not_blamed_on_the_node(lab, statuses, |server| {
        server.end(Signal::KILL)?;
        std::thread::sleep(SILENCE_BOUND);
        lab.cluster.start_api_server()?;
        await_renewals(&lab.cluster, LOCAL_NODE, 3)
    })
}

/// Checks that no condition changes during `outage`, which is given the API server, and that a death shows afterwards.
fn outage_is_not_blamed_on_the_node(
    lab: &Local,
    statuses: &Statuses,
    outage: impl FnOnce(Process) -> Result<()>,
) -> Result<()> {
    let cluster = &lab.cluster;
    let key = identity_key("patient");
    let (_, daemon) = proven(lab, statuses, "patient")?;
    let conditions = || cluster.get("daemonidentity patient").map(|object| object["status"]["conditions"].clone());
    let before = conditions()?;
    outage(cluster.state.process("kube-apiserver")?)?;
    assert_eq!(conditions()?, before);
    daemon.end(Signal::KILL)?;
    statuses.until(&key, "False/ProcessExited").map(drop)
}

/// Leases can be read and not written when etcd is full, for example.
fn read_only_leases_are_not_blamed_on_the_node(lab: &Local, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let (_, daemon) = proven(lab, statuses, "stuck")?;
    let standby = lab.start_operator("second")?;
    let began = Instant::now();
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
    let key = identity_key("sleeper");
    let (_, daemon) = proven(lab, statuses, "sleeper")?;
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
    let key = identity_key("gagged");
    let (_, daemon) = proven(lab, statuses, "gagged")?;
    let allow = |verb| allow_only(&lab.cluster, "nodevouch-reporter", "nodereports/status", &[verb]);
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
    let key = identity_key("restored");
    let (_, daemon) = proven(lab, statuses, "restored")?;
    let backup = json!({"status": lab.cluster.get(&format!("nodereport {LOCAL_NODE}"))?["status"]});
    daemon.end(Signal::KILL)?;
    let died = statuses.until(&key, "False")?;
    let mut restore =
        lab.cluster.kubectl(&format!("patch nodereport {LOCAL_NODE} --subresource status --type merge --patch"));
    restore.arg(backup.to_string()).read()?;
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

/// The test makes more stuck Leases than the operator works on at a time.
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
    // Restart both, so that the logs also have the lines of a shutdown and of a start.
    for name in ["operator", "reporter"] {
        lab.cluster.state.process(name)?.end(Signal::TERM)?;
    }
    lab.start_operator("operator")?;
    lab.start_reporter("reporter", LOCAL_NODE)?;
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
