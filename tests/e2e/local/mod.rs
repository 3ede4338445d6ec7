//! Tier 1: a real API server, and this machine's own processes.

mod authorizer;
mod chart;
mod fleet;
mod harness;
mod hashing;
mod health;
mod metrics;
mod operator;
mod packages;
mod platforms;
mod probes;
mod registry;
mod schema;
mod stamp;

use anyhow::Result;
use nodevouch_lab::{Local, StandIn, Statuses, state::Process};

use crate::{
    Test,
    support::{both, is_hashed, receipt_key},
};

pub fn all() -> Vec<(&'static str, Test<Local>)> {
    [
        &schema::ALL[..],
        &registry::ALL,
        &stamp::ALL,
        &operator::ALL,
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
