//! Tier 1: a real API server, and this machine's own processes.

mod authorizer;
mod chart;
mod fleet;
mod gate;
mod harness;
mod hashing;
mod health;
mod limits;
mod metrics;
mod operator;
mod packages;
mod platforms;
mod probes;
mod registry;
mod schema;
mod stamp;
mod watchdog;
mod watches;

use anyhow::Result;
use nodevouch_lab::{LOCAL_NODE, Local, StandIn, Statuses, state::Process};
use serde_json::json;

use crate::{
    Test,
    support::{await_gate, both, edit_identity, is_hashed, receipt_key},
};

pub fn all() -> Vec<(&'static str, Test<Local>)> {
    [
        &watchdog::ALL[..],
        &schema::ALL,
        &registry::ALL,
        &stamp::ALL,
        &operator::ALL,
        &watches::ALL,
        &gate::ALL,
        &limits::ALL,
        &hashing::ALL,
        &probes::ALL,
        &platforms::ALL,
        &metrics::ALL,
        &fleet::ALL,
        &packages::all(),
        &health::all(),
        &authorizer::ALL,
        &chart::ALL,
        &harness::ALL,
    ]
    .concat()
}

/// Starts and declares a daemon, and waits until it is Ready and its executable's digest has been reported.
fn proven<'a>(lab: &'a Local, statuses: &Statuses, name: &str) -> Result<(StandIn<'a>, Process)> {
    let daemon = lab.stand_in(name)?;
    let process = daemon.start()?;
    lab.cluster.apply(daemon.manifest()?)?;
    both(statuses, name, "True")?;
    statuses.wait(&receipt_key(name), is_hashed)?;
    Ok((daemon, process))
}

/// Like [`proven`], for a daemon with `gate: Continuous`.
fn gated<'a>(lab: &'a Local, statuses: &Statuses, name: &str) -> Result<(StandIn<'a>, Process)> {
    let proven = proven(lab, statuses, name)?;
    edit_identity(&lab.cluster, name, json!({"gate": "Continuous"}))?;
    await_gate(&lab.cluster, LOCAL_NODE, "True/Verified")?;
    both(statuses, name, "True").map(|_| proven)
}
