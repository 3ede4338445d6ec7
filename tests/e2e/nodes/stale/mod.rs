//! Whether a daemon runs the code and configuration that are on disk.

mod defaults;
mod executables;
mod files;
mod libraries;
mod proposals;

use std::time::Instant;

use anyhow::{Context, Result};
use nodevouch_lab::{
    Nodes, Statuses,
    fixtures::{list, object},
    shell::eventually,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::on_n1;
use crate::{Test, people::People, support::*};

pub fn all() -> Vec<(&'static str, Test<Nodes>)> {
    [&libraries::ALL[..], &files::ALL, &executables::ALL, &proposals::ALL, &defaults::ALL].concat()
}

/// A StartupReceipt with these fields.
fn receipt_with(name: &str, fields: Value) -> Value {
    object("StartupReceipt", name, merged(json!({"daemon": name}), fields))
}

/// Declares services that run as root on n1, each with a receipt that has no field, and waits until they are verified.
fn declare(lab: &Nodes, statuses: &Statuses, names: &[&str]) -> Result<Instant> {
    lab.cluster.apply(list(names.iter().flat_map(|name| [on_n1(name, json!({})), receipt_with(name, json!({}))])))?;
    all_verified(statuses, names)
}

/// Waits until these receipts are Ready, and gives the moment.
fn all_verified(statuses: &Statuses, names: &[&str]) -> Result<Instant> {
    names.iter().try_for_each(|name| statuses.until(&receipt_key(name), "True").map(drop))?;
    Ok(Instant::now())
}

/// Waits until a receipt fails on n1 alone with this reason, and with these words in its message.
fn fails(statuses: &Statuses, name: &str, reason: &str, words: &str) -> Result<()> {
    let ready = format!("False/{reason}");
    let seen = statuses.wait(&receipt_key(name), |seen| {
        let problems = if seen.ready().starts_with(&ready) { status(seen).problems } else { Vec::new() };
        matches!(&problems[..], [only] if only.node == "n1" && only.message.contains(words))
    });
    seen.map(drop).with_context(|| format!("{name} should be {reason}, with {words:?}"))
}

/// The result of a receipt in the report of n1.
fn reported(lab: &Nodes, name: &str) -> Result<Value> {
    let report = lab.cluster.get("nodereport n1")?;
    let mut checks = report["status"]["checks"].as_array().context("n1 has no checks")?.iter();
    checks.find(|check| check["kind"] == "StartupReceipt" && check["name"] == name).cloned().context("it is not there")
}

/// Gives the declarations that `discover` prints for n1.
fn discovered(lab: &Nodes, wanted: &[&str]) -> Result<Vec<Value>> {
    let admin = People::of(&lab.cluster)?.admin;
    // A service that has only just started is left out.
    eventually(|| {
        let text = admin.nodevouch("discover --node n1 --selector kubernetes.io/hostname=n1")?;
        let all: Vec<_> =
            serde_yaml::Deserializer::from_str(&text).map(|one| Value::deserialize(one).unwrap()).collect();
        let has_receipt =
            |name: &&str| all.iter().any(|one| one["kind"] == "StartupReceipt" && one["metadata"]["name"] == *name);
        anyhow::ensure!(wanted.iter().all(has_receipt), "{text}");
        Ok(all)
    })
}

/// Applies what `discover` prints for these daemons on n1, and waits until all verify. Gives the receipts' specs.
fn declare_as_discovered<const N: usize>(lab: &Nodes, statuses: &Statuses, names: [&str; N]) -> Result<[Value; N]> {
    let mut all = discovered(lab, &names)?;
    all.retain(|one| names.iter().any(|name| one["metadata"]["name"] == *name));
    lab.cluster.apply(list(all.clone()))?;
    all_verified(statuses, &names)?;
    Ok(names.map(|name| all.iter().rfind(|one| one["metadata"]["name"] == name).unwrap()["spec"].clone()))
}
