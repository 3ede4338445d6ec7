//! Tier 2: two real nodes, with the real image installed by Helm.

mod audit;
mod chaos;
mod conformance;
mod coverage;
mod daemons;
mod faults;
mod fleet;
mod gate;
mod gitops;
mod harness;
mod health;
mod history;
mod housekeeping;
mod liveness;
mod logs;
mod mute;
mod old_evidence;
mod on_call;
mod openrc;
mod platforms;
mod privileges;
mod receipts;
mod registry;
mod stale;
mod transitions;
mod units;
pub mod upgrade;

use anyhow::Result;
use nodevouch_lab::{
    Nodes, Statuses,
    shell::{eventually, write},
    state::Process,
};
use serde_json::{Value, json};

use crate::{
    Test,
    people::Person,
    support::{identity, identity_key, merged, receipt_key, refusal},
};

pub fn all() -> Vec<(&'static str, Test<Nodes>)> {
    [
        &fleet::ALL[..],
        &on_call::ALL,
        &logs::ALL,
        &history::ALL,
        &coverage::ALL,
        &audit::ALL,
        &chaos::ALL,
        &daemons::ALL,
        &units::ALL,
        &liveness::all(),
        &receipts::ALL,
        &stale::all(),
        &registry::ALL,
        &conformance::ALL,
        &health::ALL,
        &transitions::all(),
        &gitops::ALL,
        &gate::ALL,
        &platforms::all(),
        &privileges::ALL,
        &housekeeping::ALL,
        &harness::ALL,
        &faults::ALL,
        &mute::ALL,
        &old_evidence::ALL,
        &openrc::ALL,
    ]
    .concat()
}

const EXAMPLES: [&str; 3] = ["containerd", "node-exporter", "sshd"];

/// Applies `examples/`, and waits until both nodes prove all of it.
fn examples(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    lab.cluster.run("apply --filename examples")?;
    EXAMPLES.iter().try_for_each(|name| verified(statuses, name))
}

/// Waits until the identity and the receipt called `name` are verified on both nodes.
fn verified(statuses: &Statuses, name: &str) -> Result<()> {
    [receipt_key(name), identity_key(name)].iter().try_for_each(|key| on_both(statuses, key))
}

/// Waits until `key` is verified on both nodes.
///
/// Ready alone is not enough: it is True while the second node is still joining, or is tolerated.
fn on_both(statuses: &Statuses, key: &str) -> Result<()> {
    statuses
        .wait(key, |seen| seen.ready().starts_with("True") && seen.object["status"]["nodes"]["verified"] == 2)
        .map(drop)
}

/// Waits until a node's report gives each of these checks its reason.
fn reported(lab: &Nodes, node: &str, kind: &str, expected: &[(&str, &str)]) -> Result<()> {
    eventually(|| {
        let report = lab.cluster.get(&format!("nodereport {node}"))?;
        let checks = report["status"]["checks"].as_array().unwrap();
        expected.iter().try_for_each(|(name, reason)| {
            let check = checks.iter().find(|check| check["kind"] == kind && check["name"] == *name);
            holds!(check.is_some_and(|check| check["reason"] == *reason), "{name} should be {reason}: {check:?}")
        })
    })
}

/// The spec of an identity for one node.
fn only_on(node: &str, unit: &str, user: &str) -> Value {
    json!({"unit": unit, "user": user, "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": node}}})
}

/// Starts services on n1, each given by its name and its settings.
fn start(lab: &Nodes, services: &[(&str, &str)]) -> Result<()> {
    let node = lab.node(1);
    for (name, settings) in services {
        write(&node.path(&format!("/etc/systemd/system/{name}.service"))?, 0o644, format!("[Service]\n{settings}\n"))?;
    }
    let names: Vec<_> = services.iter().map(|(name, _)| *name).collect();
    node.run(&format!("systemctl daemon-reload; systemctl start {}", names.join(" "))).map(drop)
}

/// The identity of a service that runs as root on n1, with these fields changed.
fn on_n1(name: &str, changes: Value) -> Value {
    identity(name, merged(only_on("n1", name, "root"), changes))
}

/// The lines of `text`, with single spaces between their words.
fn words(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// Waits until `nodevouch COMMAND` fails with a line that contains each of `lines`, and with no colour. Gives all that
/// it has printed.
///
/// It waits because a stop passes through other reasons, and a status whose Ready stays the same is written later.
fn fails_with(viewer: &Person, command: &str, lines: &[&str]) -> Result<String> {
    eventually(|| {
        let Err(said) = viewer.nodevouch(command) else { anyhow::bail!("{command} has succeeded") };
        let said = refusal(Err(said));
        let has = |line: &&str| words(&said).iter().any(|said| said.contains(line));
        holds!(lines.iter().all(has) && !said.contains('\x1b'), "{said}").map(|()| said)
    })
}

/// Scales the operator's Deployment, and waits for the result.
fn scale_operator(lab: &Nodes, replicas: usize) -> Result<()> {
    lab.cluster.run(&format!(
        "patch deployment nodevouch-operator --field-manager helm --patch {}",
        json!({"spec": {"replicas": replicas}})
    ))?;
    operators_settle(lab, replicas)
}

/// Waits until exactly that many operators are running, and all are ready.
fn operators_settle(lab: &Nodes, replicas: usize) -> Result<()> {
    eventually(|| {
        let ready = lab.cluster.run(
            "get pods --selector app.kubernetes.io/component=operator --output jsonpath={..containerStatuses[0].ready}",
        )?;
        let running = operators(lab)?;
        holds!(ready.split_whitespace().eq(vec!["true"; replicas]) && running.len() == replicas, "ready: {ready}")
    })
}

/// The operator's processes on all nodes.
fn operators(lab: &Nodes) -> Result<Vec<Process>> {
    Ok(lab.all().map(|node| node.nodevouch("operator")).collect::<Result<Vec<_>>>()?.concat())
}
