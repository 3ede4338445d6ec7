//! A reporter that cannot be heard, in a fleet so large that no renewal is missed for minutes.

use std::time::Instant;

use anyhow::Result;
use nodevouch_lab::{Nodes, Statuses, shell::eventually};
use rustix::process::Signal;
use serde_json::json;

use super::{on_both, operators_settle, transitions::Service};
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Nodes>); 2] = tests![
    the_kubelet_tells_of_a_reporter_that_cannot_deliver_a_failure,
    the_kubelet_tells_of_a_reporter_that_is_frozen
];

/// Declares the service `lab-mute`, with reporters that renew every 20 s or less often.
fn in_a_large_fleet(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    lab.install("--set operator.renewalBudget=1")?;
    operators_settle(lab, 2)?;
    Service::start(lab, statuses, "lab-mute", "")?;
    let labels = json!({"kubernetes.io/os": "windows"});
    let node = |number| json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": format!("w{number}"), "labels": labels}});
    cluster.apply(list((0..20).map(node)))?;
    // A reporter that has just renewed at the short interval would be missed soon.
    for node in ["n1", "n2"] {
        eventually(|| {
            holds!(cluster.get(&format!("lease {node}"))?["spec"]["leaseDurationSeconds"].as_u64() > Some(30))
        })?;
    }
    on_both(statuses, &identity_key("lab-mute"))
}

/// Waits until n1 alone is Unknown because its reporter's pod is not ready.
fn await_unready(statuses: &Statuses) -> Result<()> {
    let began = Instant::now();
    blames(statuses, &identity_key("lab-mute"), "Unknown/ReporterNotReady", "n1")?;
    eprintln!("n1 was Unknown after {:.1?}", began.elapsed());
    Ok(())
}

fn the_kubelet_tells_of_a_reporter_that_cannot_deliver_a_failure(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let allow = |verb| allow_only(&lab.cluster, "nodevouch-reporter", "nodereports/status", &[verb]);
    in_a_large_fleet(lab, statuses)?;
    allow("get")?;
    lab.node(1).run("systemctl stop lab-mute")?;
    await_unready(statuses)?;
    allow("patch")?;
    blames(statuses, &identity_key("lab-mute"), "False/UnitInactive", "n1").map(drop)
}

fn the_kubelet_tells_of_a_reporter_that_is_frozen(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    in_a_large_fleet(lab, statuses)?;
    let reporter = lab.node(1).reporter()?;
    reporter.signal(Signal::STOP)?;
    await_unready(statuses)?;
    reporter.signal(Signal::CONT)
}
