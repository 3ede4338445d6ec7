//! Verdicts and the gate while a watch for transitions fails.

use anyhow::Result;
use nodevouch_lab::{LOCAL_NODE, Local, Statuses, shell::eventually};
use rustix::process::Signal;

use super::gated;
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Local>); 2] = tests![
    a_failure_is_reported_and_gated_after_the_policys_crd_is_deleted,
    an_operator_that_may_not_list_approvals_still_starts_reports_and_gates,
];

/// Kills a gated daemon after `trouble`, and waits for its verdict, its taint, and the metric of the watch that fails.
fn gates_despite(lab: &Local, statuses: &Statuses, watch: &str, trouble: impl FnOnce() -> Result<()>) -> Result<()> {
    let (_, daemon) = gated(lab, statuses, "watched")?;
    trouble()?;
    let metrics = || lab.cluster.run(&format!("--server http://127.0.0.1:{} get --raw /metrics", lab.metrics_port));
    eventually(|| holds!(metrics()?.contains(&format!("nodevouch_watch_unsynced{{resource=\"{watch}\"}} 1"))))?;
    daemon.end(Signal::KILL)?;
    both(statuses, "watched", "False/ProcessExited")?;
    await_gate(&lab.cluster, LOCAL_NODE, "False/ProcessExited tainted")?;
    lab.cluster.install("--force-conflicts")?;
    eventually(|| {
        metrics().and_then(|text| holds!(text.contains("nodevouch_proposals{") && !text.contains("unsynced{")))
    })
}

fn a_failure_is_reported_and_gated_after_the_policys_crd_is_deleted(lab: &Local, statuses: &Statuses) -> Result<()> {
    gates_despite(lab, statuses, "Policy", || lab.cluster.run("delete crd transitionpolicies.nodevouch.dev").map(drop))
}

fn an_operator_that_may_not_list_approvals_still_starts_reports_and_gates(
    lab: &Local,
    statuses: &Statuses,
) -> Result<()> {
    gates_despite(lab, statuses, "Approvals", || {
        allow_only(&lab.cluster, "nodevouch-operator", "transitionapprovals", &["get"])?;
        lab.cluster.state.process("operator")?.end(Signal::TERM)?;
        lab.start_operator("operator").map(drop)
    })
}
