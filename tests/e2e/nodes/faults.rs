//! A fault of the reporter itself is Unknown, never Failed, and its message says how to fix it.

use std::time::Instant;

use anyhow::Result;
use nodevouch_lab::{Nodes, Statuses, shell::eventually};
use serde_json::json;

use super::{examples, on_both, verified};
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Nodes>); 3] = tests![
    reloading_or_reexecuting_systemd_changes_no_verdict,
    a_lost_or_hung_bus_changes_no_verdict_and_signals_still_arrive,
    a_reporter_that_cannot_see_the_host_is_unknown_and_halts_its_own_rollout,
];

/// A unit with no process, so that the reporter learns of a change only from a D-Bus signal or its slow re-check.
const TIMER: &str = "systemd-tmpfiles-clean.timer";

/// Declares [`TIMER`] as `timer`, and waits until both nodes verify it.
fn declare_timer(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    lab.cluster.apply(identity("timer", json!({"unit": TIMER, "user": "root"})))?;
    on_both(statuses, &identity_key("timer"))
}

/// Checks that signals arrive from n2's systemd, with a stop that is over long before a re-check.
fn brief_stop_is_noticed(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let began = Instant::now();
    lab.node(2).run(&format!("systemctl stop {TIMER}; sleep 1; systemctl start {TIMER}"))?;
    await_renewals(&lab.cluster, "n2", 1)?;
    assert!(readies(statuses, &identity_key("timer"), began).contains(&"False/UnitInactive".into()));
    Ok(())
}

fn reloading_or_reexecuting_systemd_changes_no_verdict(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(2);
    let key = identity_key("timer");
    declare_timer(lab, statuses)?;
    let began = Instant::now();
    node.run("systemctl daemon-reload; systemctl daemon-reexec")?;
    await_renewals(&lab.cluster, "n2", 1)?;
    assert_stayed_true(statuses, &key, began);
    Ok(())
}

fn a_lost_or_hung_bus_changes_no_verdict_and_signals_still_arrive(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(2);
    let key = identity_key("timer");
    declare_timer(lab, statuses)?;
    for (cut, mend) in [
        ("systemctl stop dbus.socket dbus", "systemctl start dbus"),
        ("systemctl kill -s STOP dbus", "systemctl kill -s CONT dbus"),
    ] {
        let began = Instant::now();
        node.run(cut)?;
        // A hung bus is found by the next periodic check.
        await_renewals(&lab.cluster, "n2", 8)?;
        assert_stayed_true(statuses, &key, began);
        brief_stop_is_noticed(lab, statuses)?;
        node.run(mend)?;
        // The reporter goes back to the bus when it next loses its connection.
        node.run("systemctl daemon-reexec")?;
        eventually(|| node.run("busctl list --no-legend --unique | grep 'nodevouch-node *nobody'"))?;
    }
    Ok(())
}

fn a_reporter_that_cannot_see_the_host_is_unknown_and_halts_its_own_rollout(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    examples(lab, statuses)?;
    let key = identity_key("sshd");
    let began = Instant::now();
    let patch = |host_pid: bool, capabilities: &[&str]| {
        let container = json!({"name": "reporter", "securityContext": {"capabilities": {"add": capabilities}}});
        let patch = json!({"spec": {"template": {"spec": {"hostPID": host_pid, "containers": [container]}}}});
        lab.cluster.run(&format!("patch daemonset nodevouch-reporter --field-manager helm --patch {patch}"))
    };
    let all = ["DAC_READ_SEARCH", "SETGID", "SETUID", "SYS_PTRACE"];
    for (host_pid, capabilities, ready, cure) in [
        (false, &all[..], "Unknown/NoHostPid", "hostPID: true"),
        (true, &all[..3], "Unknown/AccessDenied", "SYS_PTRACE"),
    ] {
        patch(host_pid, capabilities)?;
        let blind = status(&statuses.until(&key, ready)?);
        assert!(blind.problems[0].message.contains(cure));
        await_renewals(&lab.cluster, &blind.problems[0].node, 4)?;
        assert_eq!(status(&statuses.until(&key, ready)?).nodes.unwrap().verified, 1, "the rollout went on");
    }
    patch(true, &all)?;
    verified(statuses, "sshd")?;
    assert_never_false(statuses, &key, began);
    Ok(())
}
