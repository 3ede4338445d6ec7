//! The benchmarks. The fleet benchmark links the product's reporter, and so is a target of its own.

use std::{
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use nodevouch_lab::{
    Nodes, Statuses,
    bench::{Cost, Targets, Times},
    build,
    fixtures::{KINDS, declarations, install_daemons, key, list},
    node::Node,
    package,
    shell::{Run, step},
};
use rustix::process::Signal;

use crate::{baselines, plot, snapshots};

pub const DAEMONS: u32 = 20;
/// How many kills go between two rests. A third death would be a crash loop, unless the daemon has stayed up
/// for [`REST`] before it.
const BATCH: u32 = 2 * DAEMONS;
const REST: Duration = Duration::from_secs(121);

#[derive(clap::Subcommand)]
pub enum Bench {
    /// The rate at which signed statements are admitted
    Admission,
    /// On real nodes: how soon a death is in status, what a reporter costs, and how long a snapshot takes
    Nodes {
        /// How many daemons to kill, one after another
        #[arg(long, default_value = "100", value_parser = clap::value_parser!(u32).range(1..))]
        trials: u32,
    },
    /// The real API server and operator, under the real reporting code on simulated hosts
    Fleet {
        #[arg(default_values = ["500", "5000"])]
        nodes: Vec<u32>,
    },
}

/// Runs one benchmark, or all three if none is named.
pub fn run(bench: Option<Bench>) -> Result<()> {
    let all = || vec![Bench::Admission, Bench::Nodes { trials: 100 }, Bench::Fleet { nodes: vec![500, 5000] }];
    let results = bench.map_or_else(all, |one| vec![one]).into_iter().map(|bench| match bench {
        Bench::Admission => build::cargo("bench --locked --package nodevouch-verify --bench admission").show(),
        Bench::Nodes { trials } => on_nodes(trials),
        Bench::Fleet { nodes } => {
            let binary = build::release_binary()?;
            // With the product's package, so that both are built with the same features.
            build::release("build --package nodevouch --package nodevouch-lab --example fleet")?.show()?;
            let mut fleet = std::process::Command::new(binary.with_file_name("examples/fleet"));
            fleet.arg(std::env::current_exe()?).arg(binary).args(nodes.iter().map(u32::to_string)).show()
        }
    });
    results.fold(Ok(()), Result::and)
}

fn on_nodes(trials: u32) -> Result<()> {
    Nodes::require_root()?;
    let lab = Nodes::start(&std::env::current_exe()?, 2, &package::image()?)?;
    let statuses = Statuses::watch(&lab.cluster)?;
    let node = lab.node(2);
    let mut targets = Targets::default();
    declare(&node, &lab, &statuses, 1..=DAEMONS)?;

    let mut delays = Vec::new();
    for batch in Vec::from_iter(0..trials).chunks(BATCH as usize) {
        let trial = |number: &u32| {
            let daemon = number % DAEMONS + 1;
            let began = kill(&node, daemon)?;
            let delay = statuses.until(&key(KINDS[0], daemon), "False")?.at - began;
            node.run(&format!("systemctl restart bench@{daemon}"))?;
            ready(&statuses, daemon..=daemon).map(|()| delay)
        };
        delays.extend(step("Killing daemons", || batch.iter().map(trial).collect::<Result<Vec<_>>>())?);
        if delays.len() < trials as usize {
            std::thread::sleep(REST);
        }
    }
    let delays = Times::from_iter(delays);
    let floor = step("Writing bare statuses", || baselines::floor(&lab, &statuses, trials))?;
    println!("SIGKILL to status: {delays}\nTwo bare writes, seen through a watch: {floor}");
    targets.at_most("the median from SIGKILL to status, in ms", delays.percentile(50), 50.0);
    targets.at_most("its p99", delays.percentile(99), 250.0);

    let (cost, executor) = at_rest(&node, &statuses, DAEMONS, REST)?;
    let size = lab.cluster.run("get --raw /apis/nodevouch.dev/v1alpha1/nodereports/n2")?.len();
    println!("Reporter with {DAEMONS} daemons: {cost}\nIts NodeReport: {size} bytes\nThe executor: {executor}");
    targets.at_most("the reporter's memory, in MiB", cost.peak_mebibytes, 16.0);
    targets.at_most("its percentage of a core", cost.percent_of_core, 0.5);
    targets.at_most("a NodeReport, in kB", size as f64 / 1000.0, 24.0);

    let snapshots = step("Taking snapshots", || snapshots::measure(&node, "bench-1"))?;
    println!("Snapshots, with no process spawned: {snapshots}");
    targets.at_most("a snapshot's p99, in ms", snapshots.percentile(99), 50.0);
    let poller = step("Polling", || baselines::poller(&node))?;
    let file = nodevouch_lab::target_directory().join("detection.svg");
    let series = [("nodevouch", &delays), ("two bare writes", &floor), ("a 10 s poller", &poller)];
    plot::distributions(&file, "From the SIGKILL of a daemon to its verdict", series)?;
    println!("A poller, every 10 s: {poller}\nThe plot: {}", file.display());

    declare(&node, &lab, &statuses, 1..=10 * DAEMONS)?;
    let (many, _) = at_rest(&node, &statuses, 10 * DAEMONS, Duration::from_secs(30))?;
    println!("Reporter with {} daemons: {many}", 10 * DAEMONS);
    targets.met()
}

/// What the node's reporter and executor cost while every daemon stays verified.
fn at_rest(node: &Node, statuses: &Statuses, daemons: u32, span: Duration) -> Result<(Cost, Cost)> {
    step("Leaving the node alone", || {
        // Young processes are looked at more often.
        std::thread::sleep(Duration::from_secs(20));
        ready(statuses, 1..=daemons)?;
        let began = Instant::now();
        let executor = node.nodevouch("executor")?.pop().context("it has no executor")?;
        let [reporter, executor] = Cost::over([node.reporter()?, executor], span)?;
        let flips = statuses.all().iter().filter(|seen| seen.at > began && !seen.ready().starts_with("True")).count();
        ensure!(flips == 0, "{flips} statuses were not Ready meanwhile");
        Ok((reporter, executor))
    })
}

/// Starts and declares daemons on the one node. Each is a publisher of its own health.
fn declare(node: &Node, lab: &Nodes, statuses: &Statuses, daemons: RangeInclusive<u32>) -> Result<()> {
    step(&format!("Declaring {} daemons", daemons.end()), || {
        let public_key = install_daemons(std::slice::from_ref(node), *daemons.end())?;
        let all = daemons
            .clone()
            .flat_map(|daemon| declarations(daemon, &public_key, ("kubernetes.io/hostname", &node.name())));
        lab.cluster.apply(list(all))?;
        ready(statuses, daemons)
    })
}

fn ready(statuses: &Statuses, daemons: RangeInclusive<u32>) -> Result<()> {
    daemons
        .flat_map(|daemon| KINDS.map(|kind| key(kind, daemon)))
        .try_for_each(|key| statuses.until(&key, "True").map(drop))
}

/// Kills a daemon, and gives the moment of the signal.
pub fn kill(node: &Node, daemon: u32) -> Result<Instant> {
    let victim =
        node.processes(|line| line.contains(&format!("bench-{daemon}")))?.pop().context("it is not running")?;
    let began = Instant::now();
    victim.signal(Signal::KILL)?;
    Ok(began)
}
