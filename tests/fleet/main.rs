//! `cargo lab bench fleet`: the real API server and operator, under the real reporting and executing code on simulated
//! hosts.

mod commands;
mod floor;
mod rollout;
mod swarm;
mod trials;

use std::{
    fs,
    path::PathBuf,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use nodevouch_evidence::SigningKey;
use nodevouch_lab::{
    Local, Statuses,
    bench::{Cost, Targets, Times},
    fixtures::{KINDS, declarations, key, list},
    shell::step,
};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use serde_json::Value;

use crate::{
    swarm::{LABEL, Swarm, node_name},
    trials::{DAEMONS, Fleet, until},
};

const TRIALS: usize = 100;
/// A rollout's bytes for each node may be this much higher in a larger fleet, and still count as linear.
const LINEAR_MARGIN: f64 = 1.1;

/// The figures of one fleet that must grow no faster than its nodes.
#[derive(Clone, Copy)]
struct Scaling {
    nodes: usize,
    /// The peak memory of any operator, in MiB.
    memory: f64,
    rollout_bytes: f64,
}

#[derive(Parser)]
struct Args {
    /// The lab's own program
    program: PathBuf,
    /// The nodevouch binary
    binary: PathBuf,
    /// The sizes of fleet to measure
    nodes: Vec<usize>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let mut targets = Targets::default();
    // Each node has two connections, so allow as many open files as possible.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let mut previous: Option<Scaling> = None;
    for nodes in args.nodes {
        println!("{nodes} nodes, with {DAEMONS} daemons each");
        let found = measure(&Local::start(&args.program, &args.binary)?, nodes, &mut targets)?;
        if let Some(smaller) = previous.filter(|previous| previous.nodes < nodes) {
            let linear = nodes as f64 / smaller.nodes as f64;
            targets.at_most("the growth of the operator's memory", found.memory / smaller.memory, linear);
            let growth = found.rollout_bytes / smaller.rollout_bytes;
            targets.at_most("the growth of a rollout's bytes", growth, linear * LINEAR_MARGIN);
        }
        previous = Some(found);
    }
    targets.met()
}

/// Runs every measurement on a fleet of this size.
fn measure(lab: &Local, nodes: usize, targets: &mut Targets) -> Result<Scaling> {
    let cluster = &lab.cluster;
    let public_key = SigningKey::from_seed(&[1; 32]).public().to_string();
    let all: Vec<_> = (1..=DAEMONS).flat_map(|daemon| declarations(daemon, &public_key, LABEL)).collect();
    let (identities, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|object| object["kind"] == KINDS[0]);
    lab.install("--set executor.enabled=true,executor.allowedUnits={bench@*}")?;
    cluster.state.process("operator")?.end(Signal::TERM)?;
    let swarm = step("Making the Nodes", || Swarm::new(cluster, nodes))?;
    let floor = step("Writing as a bare client", || floor::measure(&swarm, &identities))?;
    step("Starting the operators and the reporters", || {
        std::thread::scope(|scope| {
            let operators = ["operator", "standby"].map(|name| scope.spawn(|| lab.start_operator(name)));
            swarm.start_reporters()?;
            until(|| swarm.all_have_renewed())?;
            operators
                .into_iter()
                .try_for_each(|started| started.join().ok().context("starting an operator has panicked")?.map(drop))
        })
    })?;
    let leader_name = cluster.leader()?;
    let leader = cluster.state.process(&leader_name)?;
    let standby = cluster.state.process(if leader_name == "operator" { "standby" } else { "operator" })?;
    let statuses = Statuses::watch(cluster)?;
    let fleet = Fleet::new(swarm, statuses, nodes);

    let declare = |objects: Vec<Value>, kinds: &[&str]| {
        let began = Instant::now();
        cluster.apply(list(objects))?;
        until(|| fleet.is_ready(kinds)).map(|()| began)
    };
    let began = step("Declaring the identities", || declare(identities, &KINDS[..1]))?;
    let took = fleet.time_to_ready(&KINDS[..1], began)?;
    println!("{DAEMONS} declarations to Ready: {took:.1?}; a bare client: {floor:.1?}");
    targets.at_most("declaring, as a multiple of the floor", took.div_duration_f64(floor), 1.5);
    step("Declaring the receipts and bindings", || declare(others, &KINDS))?;

    let report = cluster.run(&format!("get --raw /apis/nodevouch.dev/v1alpha1/nodereports/{}", node_name(0)))?;
    let interval = serde_json::from_str::<Value>(&report)?["spec"]["renewIntervalSeconds"]
        .as_u64()
        .context("the NodeReport has no renewal interval")?;
    let audit = || fs::read_to_string(cluster.state.path("audit.log"));
    let writes = || audit().map(|log| log.lines().count());
    // At least 30 s, and a whole number of renewal intervals.
    let span = Duration::from_secs(interval * 30u64.div_ceil(interval));
    let before = writes()?;
    let began = Instant::now();
    let [steady] = step("Measuring the steady state", || Cost::over([leader], span))?;
    let rate = writes()?.checked_sub(before).context("the audit log was rotated")? as f64 / span.as_secs_f64();
    ensure!(fleet.flips_since(began)? == 0, "verdicts flipped with nothing changing");
    println!("Operator: {steady}\nWrites: {rate:.1} a second\nA NodeReport: {} bytes", report.len());

    targets.at_most("writes a second", rate, 60.0);
    targets.at_most("a NodeReport, in kB", report.len() as f64 / 1000.0, 32.0);
    commands::measure(lab, &fleet.swarm, targets)?;

    let quiet: Times = step("Breaking daemons", || (0..TRIALS).map(|number| fleet.trial(number)).collect())?;
    let began = Instant::now();
    cluster.run(r#"patch daemonidentity bench-1 --type merge --patch {"spec":{"uid":65534}}"#)?;
    fleet.statuses.until(&key(KINDS[0], 1), "Unknown")?;
    let busy =
        step("Breaking daemons during an edit", || fleet.trials_while(|| !fleet.ready_is(&key(KINDS[0], 1), "True")))?;
    println!("The edit took {:.1?}", began.elapsed());
    println!("A failure to status: {quiet}\nWhile an edit rolls out: {busy}");
    targets.at_most("a failure's p99, in ms", quiet.percentile(99), 1000.0);
    targets.at_most("the same during an edit", busy.percentile(99), 1000.0);

    until(|| fleet.is_ready(&KINDS))?;
    let rollout_bytes = rollout::measure(lab, &fleet, targets)?;

    until(|| fleet.is_ready(&KINDS))?;
    let [of_leader] = Cost::over([leader], Duration::ZERO)?.map(|cost| cost.peak_mebibytes);
    let began = Instant::now();
    leader.end(Signal::KILL)?;
    let took = step("Failing over", || fleet.trial(0))?;
    // By the end of this, every Lease has had to be renewed under the new leader.
    let restarted = step("Starting the old leader again, over full reports", || {
        let restarted = lab.start_operator(&leader_name)?;
        sleep((began + took + span + span / 4).saturating_duration_since(Instant::now()));
        Ok(restarted)
    })?;
    let flips = fleet.flips_since(began)?;
    ensure!(fleet.is_ready(&KINDS), "the new leader does not keep the statuses Ready");
    println!("From the leader's SIGKILL to the next failure in status: {took:.1?}; verdicts flipped: {flips}");
    targets.at_most("failover, in seconds", took.as_secs_f64(), 15.0);
    targets.at_most("the count of flips", flips as f64, 0.0);
    let [of_standby, of_restarted] = Cost::over([standby, restarted], Duration::ZERO)?.map(|cost| cost.peak_mebibytes);
    println!(
        "Peak MiB: {of_leader:.1} of the leader, {of_standby:.1} of its successor, {of_restarted:.1} after a restart"
    );
    let memory = of_leader.max(of_standby).max(of_restarted);
    let throttled = audit()?.matches("\"code\":429").count();
    targets.at_most("an operator's memory, in MiB", memory, 256.0);
    println!("Writes that were refused with 429: {throttled}");
    Ok(Scaling { nodes, memory, rollout_bytes })
}
