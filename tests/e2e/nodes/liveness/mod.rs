//! Whether a daemon that is up also works.

mod children;
mod coverage;
mod probes;
mod processes;

use std::time::Instant;

use anyhow::Result;
use nodevouch_lab::{
    Nodes, Statuses,
    shell::{Run, write},
};
use serde_json::{Value, json};

use super::{on_n1, reported, start};
use crate::{Test, support::*};

pub fn all() -> Vec<(&'static str, Test<Nodes>)> {
    [&processes::ALL[..], &probes::ALL, &children::ALL, &coverage::ALL].concat()
}

/// Declares services that run as root on n1.
fn declare(lab: &Nodes, names: &[&str]) -> Result<()> {
    lab.cluster.apply(list(names.iter().map(|name| on_n1(name, json!({}))))).map(drop)
}

/// Waits until an identity fails on n1 alone with this reason, and gives the message.
fn fails(statuses: &Statuses, name: &str, reason: &str) -> Result<String> {
    let seen = blames(statuses, &identity_key(name), &format!("False/{reason}"), "n1")?;
    Ok(status(&seen).problems[0].message.to_string())
}

/// Waits until these identities are Ready, and gives the moment.
fn all_ready(statuses: &Statuses, names: &[&str]) -> Result<Instant> {
    names.iter().try_for_each(|name| statuses.until(&identity_key(name), "True").map(drop))?;
    Ok(Instant::now())
}

/// Asserts that these identities have been Ready ever since that moment.
#[track_caller]
fn assert_all_stayed_true(statuses: &Statuses, names: &[&str], since: Instant) {
    for name in names {
        assert_stayed_true(statuses, &identity_key(name), since);
    }
}

/// Runs `nodevouch check` on n1 of all the cluster's identities, and gives the reason of each by its name.
fn check_on_n1(lab: &Nodes) -> Result<Value> {
    let manifests = lab.cluster.run("get daemonidentities --output json")?;
    let report = lab.node(1).command("nodevouch check -f - -o json || true")?.feed(manifests.as_bytes())?;
    let report: Value = serde_json::from_str(&report)?;
    let checks = report["checks"].as_array().unwrap().iter();
    Ok(checks.map(|check| (check["name"].as_str().unwrap(), check["reason"].clone())).collect())
}
