//! `cargo lab bench nodes`: the time from a daemon's death to its status, and what the executor waits for and costs.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use nodevouch_lab::{
    Nodes, Statuses,
    bench::{Cost, Targets, Times},
    fixtures::{KINDS, key},
    package,
    shell::step,
};

use super::{
    baselines,
    daemons::{DAEMONS, declare, kill, ready},
    plot, snapshots,
    stages::{self, Death},
};

/// How many kills go between two rests. A third death would be a crash loop, unless the daemon has stayed up
/// for [`REST`] before it.
const BATCH: u32 = 2 * DAEMONS;
const REST: Duration = Duration::from_secs(121);

pub fn measure(trials: u32) -> Result<()> {
    Nodes::require_root()?;
    let lab = Nodes::start(&std::env::current_exe()?, 2, &package::image()?)?;
    let statuses = Statuses::watch(&lab.cluster)?;
    let node = lab.node(2);
    let mut targets = Targets::default();
    declare(&node, &lab, &statuses, DAEMONS)?;

    let mut delays = Vec::new();
    let mut deaths = Vec::new();
    for batch in Vec::from_iter(0..trials).chunks(BATCH as usize) {
        let trial = |number: &u32| {
            let daemon = number % DAEMONS + 1;
            let began = kill(&node, daemon)?;
            deaths.push(Death { daemon: format!("bench-{daemon}"), at: Timestamp::now() - began.elapsed() });
            let delay = statuses.until(&key(KINDS[0], daemon), "False")?.at - began;
            node.run(&format!("systemctl restart bench@{daemon}"))?;
            ready(&statuses, daemon..=daemon).map(|()| delay)
        };
        delays.extend(step("Killing daemons", || batch.iter().map(trial).collect::<Result<Vec<_>>>())?);
        if delays.len() < trials as usize {
            let executor = node.nodevouch("executor")?.pop().context("it has no executor")?;
            let [cost] = step("Resting", || Cost::over([executor], REST))?;
            println!("The executor, with nothing to do: {cost}");
        }
    }
    let delays = Times::from_iter(delays);
    let floor = step("Writing bare statuses", || baselines::floor(&lab, &statuses, trials))?;
    println!("SIGKILL to status: {delays}\nTwo bare writes, seen through a watch: {floor}");
    println!("Its stages: {}", stages::describe(&lab.cluster, &node.name(), &deaths)?);
    let multiple = delays.percentile(50) / floor.percentile(50);
    targets.at_most("the median from SIGKILL to status, as a multiple of its floor", multiple, 2.0);
    targets.at_most("its p99, in ms", delays.percentile(99), 250.0);

    ready(&statuses, 1..=DAEMONS)?;
    let snapshots = step("Taking snapshots", || snapshots::measure(&node, "bench-1"))?;
    println!("Snapshots, with no process spawned: {snapshots}");
    targets.at_most("a snapshot's p99, in ms", snapshots.percentile(99), 50.0);
    let poller = step("Polling", || baselines::poller(&node))?;
    let file = nodevouch_lab::target_directory().join("detection.svg");
    let series = [("nodevouch", &delays), ("two bare writes", &floor), ("a 10 s poller", &poller)];
    plot::distributions(&file, "From the SIGKILL of a daemon to its verdict", series)?;
    println!("A poller, every 10 s: {poller}\nThe plot: {}", file.display());
    targets.met()
}
