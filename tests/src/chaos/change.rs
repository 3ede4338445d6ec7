//! A change to a unit on n1, in the middle of which a round's faults are injected.

use anyhow::{Context, Result};
use serde_json::json;

use super::{admin::Admin, oracle::Change};
use crate::{Nodes, fixtures::object, shell::eventually};

pub(super) const DAEMON: &str = "lab-chaos-changed";

/// Starts and declares the daemon. It cannot start unless it may write to `/etc`.
pub(super) fn prepare(lab: &Nodes) -> Result<()> {
    let n1 = lab.node(1);
    let service = "ExecStartPre=/usr/bin/test -w /etc\nExecStart=/bin/sleep inf\nExecStop=/bin/sleep 2";
    n1.write_unit(&format!("{DAEMON}.service"), &format!("[Unit]\nStartLimitIntervalSec=0\n[Service]\n{service}\n"))?;
    n1.run(&format!("systemctl start {DAEMON}"))?;
    let selector = json!({"matchLabels": {"kubernetes.io/hostname": "n1"}});
    let spec = json!({"unit": DAEMON, "user": "root", "sensitivity": ["Routine"], "nodeSelector": selector});
    lab.cluster.apply(object("DaemonIdentity", DAEMON, spec)).map(drop)
}

/// The nice value of the daemon's process. `None` if it does not run.
fn running_with(lab: &Nodes) -> Result<Option<i64>> {
    let nice = lab.node(1).run(&format!("ps -o ni= -p $(systemctl show -P MainPID {DAEMON}) 2> /dev/null || true"))?;
    Ok(nice.trim().parse().ok())
}

/// Proposes another nice value, and returns as soon as the executor has written it. If `breaks` is set, the change also
/// keeps the daemon from starting.
pub(super) fn begin(lab: &Nodes, admin: &Admin, breaks: bool) -> Result<Change> {
    let before = running_with(lab)?.context("the daemon to change is not running")?;
    let wanted = before % 9 + 1;
    let more = if breaks { "--set ProtectSystem=strict" } else { "" };
    let proposal =
        admin.propose(&format!("apply-change {DAEMON} --set Nice={wanted} {more} --soak 5s --timeout 30s"))?;
    eventually(|| lab.node(1).run(&format!("grep -x Nice={wanted} /etc/systemd/system/{DAEMON}.service.d/*.conf")))?;
    Ok(Change { proposal, breaks, before, wanted, succeeded: false, may_be_in_effect: false, running: None })
}

/// Waits for the proposal's end, and notes what it has left. Unblocks the node if the undo could not be proven.
pub(super) fn finish(lab: &Nodes, admin: &Admin, begun: Change) -> Result<Change> {
    let status = admin.finish(&begun.proposal)?;
    let reason = status["reason"].as_str().unwrap_or_default();
    eprintln!("  the change has ended as {reason}");
    if reason == "UndoFailed" {
        admin.carry_out(&format!("resolve {DAEMON}"))?;
    }
    Ok(Change {
        succeeded: status["phase"] == "Succeeded",
        may_be_in_effect: ["Unconfirmed", "PodsRegressed", "ExecutorSilent", "UndoFailed"].contains(&reason),
        running: running_with(lab)?,
        ..begun
    })
}
