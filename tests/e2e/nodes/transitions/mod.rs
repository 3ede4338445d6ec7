//! Transitions, by real users with the chart's roles.
//!
//! A rollout passes over a node that is not ready for it at that moment, so on a busy machine n2 may go first.

mod approvals;
mod budgets;
mod changes;
mod crashes;
mod decisions;
mod drains;
mod guards;
mod journal;
mod liveness;
mod maintenance;
mod overrides;
mod patch_day;
mod proofs;
mod provision;
mod reboots;
mod repair;
mod rollouts;
mod undo;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nodevouch_api::{NodeReportStatus, UnitEvidence};
use nodevouch_lab::{
    Nodes, Statuses,
    node::Node,
    shell::{PATIENCE, eventually},
};
use rustix::process::Signal;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Test, people::*, support::*};

pub fn all() -> Vec<(&'static str, Test<Nodes>)> {
    [
        &proofs::ALL[..],
        &liveness::ALL,
        &budgets::ALL,
        &drains::ALL,
        &rollouts::ALL,
        &decisions::ALL,
        &approvals::ALL,
        &guards::ALL,
        &crashes::ALL,
        &journal::ALL,
        &overrides::ALL,
        &maintenance::ALL,
        &repair::ALL,
        &changes::ALL,
        &undo::ALL,
        &provision::ALL,
        &patch_day::ALL,
        &reboots::ALL,
    ]
    .concat()
}

/// A Routine service on both nodes, which writes down each time that it starts, reloads or is stopped.
pub struct Service<'a> {
    lab: &'a Nodes,
    name: &'a str,
}

impl<'a> Service<'a> {
    /// Starts and declares the service, and waits until it is verified. `more` is added to its unit file.
    pub fn start(lab: &'a Nodes, statuses: &Statuses, name: &'a str, more: &str) -> Result<Self> {
        let note = |what: &str| format!("/bin/sh -c 'echo {what} $$(date +%%s.%%N) >> /run/{name}.log'");
        let start = note("start");
        let reload = note("reload");
        let stop = note("stop");
        let unit = format!(
            "[Service]\nExecStartPre=+{start}\nExecStart=/bin/sleep inf\nExecReload=+{reload}\nExecStop=+{stop}\n{more}\n"
        );
        for node in lab.all() {
            node.write_unit(&format!("{name}.service"), &unit)?;
            node.run(&format!("systemctl start {name}; : > /run/{name}.log"))?;
        }
        let service = Self { lab, name };
        service.declare(json!({}))?;
        service.verified(statuses).map(|()| service)
    }

    /// Applies the service's identity, with these fields changed.
    pub fn declare(&self, changes: Value) -> Result<()> {
        let spec = json!({"unit": self.name, "user": "root", "sensitivity": ["Routine"]});
        self.lab.cluster.apply(identity(self.name, merged(spec, changes))).map(drop)
    }

    /// Waits until the unit's evidence in the report of `node` passes `holds`.
    pub fn shows(&self, node: &str, holds: impl Fn(&UnitEvidence) -> bool) -> Result<UnitEvidence> {
        eventually(|| {
            let status =
                NodeReportStatus::deserialize(&self.lab.cluster.get(&format!("nodereport {node}"))?["status"])?;
            let unit = status.checks.into_iter().find(|check| *check.name == *self.name).and_then(|check| check.unit);
            let unit = unit.context("it has no evidence")?;
            ensure!(holds(&unit), "{unit:#?}");
            Ok((*unit).clone())
        })
    }

    pub fn verified(&self, statuses: &Statuses) -> Result<()> {
        super::on_both(statuses, &identity_key(self.name))
    }

    /// The times at which the service did `what` on a node: `start`, `reload` or `stop`.
    pub fn times(&self, node: u8, what: &str) -> Result<Vec<f64>> {
        let log = self.lab.node(node).run(&format!("cat /run/{}.log", self.name))?;
        Ok(log.lines().filter_map(|line| line.strip_prefix(what)?.trim().parse().ok()).collect())
    }

    /// How often the service did `what`, on n1 and on n2.
    pub fn count(&self, what: &str) -> Result<[usize; 2]> {
        Ok([self.times(1, what)?.len(), self.times(2, what)?.len()])
    }

    /// How often the service did `what`, on both nodes together.
    pub fn total(&self, what: &str) -> Result<usize> {
        Ok(self.count(what)?.iter().sum())
    }

    /// Waits until the service is being stopped on a node, and gives that node's number.
    pub fn await_first_stop(&self) -> Result<u8> {
        let has_stopped = |node: &u8| {
            let log = self.lab.node(*node).path(&format!("/run/{}.log", self.name));
            log.is_ok_and(|log| std::fs::read_to_string(log).is_ok_and(|log| log.contains("stop")))
        };
        // Callers act while the stop is under way, so this looks more often than `eventually` does.
        let began = Instant::now();
        loop {
            if let Some(node) = [1, 2].into_iter().find(has_stopped) {
                return Ok(node);
            }
            ensure!(began.elapsed() < PATIENCE, "{} has not been stopped on any node", self.name);
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Starts a service whose stop goes on until [`Self::finish_stops`] is called.
    pub fn start_with_blocking_stop(lab: &'a Nodes, statuses: &Statuses, name: &'a str) -> Result<Self> {
        Self::start(lab, statuses, name, "ExecStop=/bin/sh -c 'until test -e /run/%N.go; do sleep 0.1; done'")
    }

    pub fn finish_stops(&self) -> Result<()> {
        self.lab.all().try_for_each(|node| node.run(&format!("touch /run/{}.go", self.name)).map(drop))
    }
}

/// Has the proposer apply a proposal, and someone else approve it.
pub fn approved(people: &People, manifest: Value) -> Result<()> {
    people.proposer.apply(&manifest)?;
    people.approver.nodevouch(&format!("approve {} --yes", manifest["metadata"]["name"].as_str().unwrap())).map(drop)
}

/// A proposal to change a daemon's settings.
pub fn change(name: &str, daemon: &str, settings: Value) -> Value {
    proposal(name, daemon, json!({"action": "ApplyChange", "change": settings}))
}

/// The text of a unit's drop-ins on a node.
pub fn drop_in(lab: &Nodes, node: u8, unit: &str) -> Result<String> {
    lab.node(node).run(&format!("cat /etc/systemd/system/{unit}.service.d/* 2> /dev/null || true"))
}

/// A pod that does nothing, with its name as the label `app`.
pub fn pod(name: &str, node: &str) -> Value {
    let spec = json!({"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [{"name": "c", "image": "localhost/pause:1"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}}, "spec": spec})
}

/// The path of the executor's journal on a node.
pub const JOURNAL: &str = "/var/lib/nodevouch/executor/private/journal.jsonl";

/// Kills a node's executor, and waits until the kubelet has started the next.
pub fn restart_executor(node: &Node) -> Result<()> {
    node.nodevouch("executor")?.into_iter().try_for_each(|executor| executor.end(Signal::KILL))?;
    eventually(|| node.run("busybox wget -q -O /dev/null http://127.0.0.1:19472/livez")).map(drop)
}

/// Polls on the node itself until a shell command succeeds. `$journal` is the path of the executor's journal.
pub fn await_on(node: &Node, holds: &str) -> Result<()> {
    node.run(&format!("journal={JOURNAL}; for try in $(seq 6000); do {holds} && exit; sleep 0.01; done; false"))
        .map(drop)
}

/// Waits until the operator has audit lines of this event about this daemon, and gives them.
pub fn audited(lab: &Nodes, event: &str, daemon: &str) -> Result<Vec<Value>> {
    eventually(|| {
        let lines = audit(lab, |line| line["event"] == event && line["daemon"] == daemon)?;
        ensure!(!lines.is_empty(), "no {event} of {daemon}");
        Ok(lines)
    })
}

/// What the pods of one component have logged during this test, on `node` or everywhere.
pub fn logs(lab: &Nodes, component: &str, node: Option<&str>) -> Result<String> {
    let on = node.map(|node| format!("--field-selector spec.nodeName={node}")).unwrap_or_default();
    let pods =
        lab.cluster.run(&format!("get pods --selector app.kubernetes.io/component={component} {on} --output name"))?;
    pods.lines().map(|pod| lab.cluster.run(&format!("logs {pod}")).map(|log| log + "\n")).collect()
}

/// The operator's audit lines that pass `wanted`.
pub fn audit(lab: &Nodes, wanted: impl Fn(&Value) -> bool) -> Result<Vec<Value>> {
    Ok(logs(lab, "operator", None)?.lines().filter_map(|line| serde_json::from_str(line).ok()).filter(wanted).collect())
}
