//! Transitions, by real users with the chart's roles.

mod changes;
mod crashes;
mod guards;
mod overrides;
mod provision;
mod repair;
mod rollouts;

use anyhow::{Context, Result, ensure};
use nodevouch_api::{NodeReportStatus, UnitEvidence};
use nodevouch_lab::{Nodes, Statuses, node::Node, shell::eventually};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Test, people::*, support::*};

pub fn all() -> Vec<(&'static str, Test<Nodes>)> {
    [&rollouts::ALL[..], &guards::ALL, &crashes::ALL, &overrides::ALL, &repair::ALL, &changes::ALL, &provision::ALL]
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
            Ok(*unit)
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
}

/// Has the proposer apply a proposal, and someone else approve it.
pub fn approved(people: &People, manifest: Value) -> Result<()> {
    people.proposer.apply(&manifest)?;
    people.approver.nodevouch(&format!("approve {} --yes", manifest["metadata"]["name"].as_str().unwrap())).map(drop)
}

/// Polls on the node itself until a shell command succeeds. `$journal` is the path of the executor's journal.
pub fn await_on(node: &Node, holds: &str) -> Result<()> {
    let journal = "journal=/var/lib/nodevouch/executor/private/journal.jsonl";
    node.run(&format!("{journal}; for try in $(seq 6000); do {holds} && exit; sleep 0.01; done; false")).map(drop)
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
