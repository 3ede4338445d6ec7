//! `cargo lab bench fleet`: the real API server and operator, under the real reporting code on simulated hosts.
//!
//! A trial breaks one daemon on one node, times how long its status takes to show that, and mends it.

mod floor;
mod swarm;

use std::{
    fs,
    path::PathBuf,
    sync::{Mutex, OnceLock},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use nodevouch_evidence::SigningKey;
use nodevouch_lab::{
    Local, Seen, Statuses,
    bench::{Cost, Targets, Times},
    fixtures::{KINDS, declarations, key, list},
    shell::{step, within},
};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use serde_json::Value;

use crate::swarm::{LABEL, Swarm, node_name};

const DAEMONS: u32 = 20;
const TRIALS: usize = 100;
/// The time between the starts of two trials during an edit.
const TRIAL_INTERVAL: Duration = Duration::from_millis(500);
/// How long to wait for the fleet to settle. It affects no measurement, only how soon a stuck run fails.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(1200);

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
    // The size of the previous fleet, and the operator's memory with it.
    let mut previous: Option<(usize, f64)> = None;
    for nodes in args.nodes {
        println!("{nodes} nodes, with {DAEMONS} daemons each");
        let memory = measure(&Local::start(&args.program, &args.binary)?, nodes, &mut targets)?;
        if let Some((previous_nodes, previous_memory)) = previous
            && previous_nodes < nodes
        {
            targets.at_most(
                "the growth of the operator's memory",
                memory / previous_memory,
                nodes as f64 / previous_nodes as f64,
            );
        }
        previous = Some((nodes, memory));
    }
    targets.met()
}

struct Fleet {
    swarm: Swarm,
    statuses: Statuses,
    nodes: usize,
    /// One lock for each daemon, so that it is in one trial at a time.
    trial_locks: [Mutex<()>; DAEMONS as usize],
    /// The error of the first trial that failed. That trial has left its daemon broken, so no later one is run.
    trial_error: OnceLock<String>,
}

/// Runs every measurement on a fleet of this size. Returns the peak memory of any operator, in MiB.
fn measure(lab: &Local, nodes: usize, targets: &mut Targets) -> Result<f64> {
    let cluster = &lab.cluster;
    let public_key = SigningKey::from_seed(&[1; 32]).public().to_string();
    let all: Vec<_> = (1..=DAEMONS).flat_map(|daemon| declarations(daemon, &public_key, LABEL)).collect();
    let (identities, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|object| object["kind"] == KINDS[0]);
    cluster.state.process("operator")?.end(Signal::TERM)?;
    let swarm = step("Making the Nodes", || Swarm::new(cluster, nodes))?;
    let floor = step("Writing as a bare client", || floor::measure(&swarm, &identities))?;
    step("Starting the operators and the reporters", || {
        std::thread::scope(|scope| {
            let operators = ["operator", "standby"].map(|name| scope.spawn(|| lab.start_operator(name)));
            swarm.start_reporters()?;
            until(|| swarm.all_have_renewed())?;
            operators.into_iter().try_for_each(|started| started.join().ok().context("it has panicked")?.map(drop))
        })
    })?;
    let leader_name = cluster.leader()?;
    let leader = cluster.state.process(&leader_name)?;
    let standby = cluster.state.process(if leader_name == "operator" { "standby" } else { "operator" })?;
    let statuses = Statuses::watch(cluster)?;
    let fleet = Fleet { swarm, statuses, nodes, trial_locks: Default::default(), trial_error: OnceLock::new() };

    let declare = |objects: Vec<Value>, kinds: &[&str]| {
        let began = Instant::now();
        cluster.apply(list(objects))?;
        until(|| fleet.is_ready(kinds)).map(|()| began.elapsed())
    };
    let took = step("Declaring the identities", || declare(identities, &KINDS[..1]))?;
    println!("{DAEMONS} declarations to Ready: {took:.1?}; a bare client: {floor:.1?}");
    targets.at_most("declaring, as a multiple of the floor", took.div_duration_f64(floor), 1.5);
    step("Declaring the receipts and bindings", || declare(others, &KINDS))?;

    let report = cluster.run(&format!("get --raw /apis/nodevouch.dev/v1alpha1/nodereports/{}", node_name(0)))?;
    let interval =
        serde_json::from_str::<Value>(&report)?["spec"]["renewIntervalSeconds"].as_u64().context("no interval")?;
    let audit = || fs::read_to_string(cluster.state.path("audit.log"));
    let writes = || audit().map(|log| log.lines().count());
    // At least 30 s, and a whole number of renewal intervals.
    let span = Duration::from_secs(interval * 30u64.div_ceil(interval));
    let before = writes()?;
    let began = Instant::now();
    let [steady] = step("Leaving it alone", || Cost::over([leader], span))?;
    let rate = writes()?.checked_sub(before).context("the audit log was rotated")? as f64 / span.as_secs_f64();
    ensure!(fleet.flips_since(began)? == 0, "verdicts flipped with nothing changing");
    println!("Operator: {steady}\nWrites: {rate:.1} a second\nA NodeReport: {} bytes", report.len());

    targets.at_most("writes a second", rate, 60.0);
    targets.at_most("a NodeReport, in kB", report.len() as f64 / 1000.0, 24.0);

    let calm: Times = step("Breaking daemons", || (0..TRIALS).map(|number| fleet.trial(number)).collect())?;
    let began = Instant::now();
    cluster.run(r#"patch daemonidentity bench-1 --type merge --patch {"spec":{"uid":65534}}"#)?;
    fleet.statuses.until(&key(KINDS[0], 1), "Unknown")?;
    let busy =
        step("Breaking daemons during an edit", || fleet.trials_while(|| !fleet.ready_is(&key(KINDS[0], 1), "True")))?;
    println!("The edit took {:.1?}", began.elapsed());
    println!("A failure to status: {calm}\nWhile an edit rolls out: {busy}");
    targets.at_most("a failure's p99, in ms", calm.percentile(99), 1000.0);
    targets.at_most("the same during an edit", busy.percentile(99), 1000.0);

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
    ensure!(fleet.is_ready(&KINDS), "the new leader does not keep the statuses up");
    println!("From the leader's SIGKILL to the next failure in status: {took:.1?}; verdicts flipped: {flips}");
    targets.at_most("failover, in seconds", took.as_secs_f64(), 15.0);
    targets.at_most("the count of flips", flips as f64, 0.0);
    let [of_standby, of_restarted] = Cost::over([standby, restarted], Duration::ZERO)?.map(|cost| cost.peak_mebibytes);
    println!("Peak MiB: {of_leader:.1} of the leader, {of_standby:.1} of its heir, {of_restarted:.1} after a restart");
    let memory = of_leader.max(of_standby).max(of_restarted);
    let throttled = audit()?.matches("\"code\":429").count();
    targets.at_most("an operator's memory, in MiB", memory, 256.0);
    println!("Writes that were refused with 429: {throttled}");
    Ok(memory)
}

impl Fleet {
    /// Whether the Ready condition of the declaration `key` has the status `ready`.
    fn ready_is(&self, key: &str, ready: &str) -> bool {
        self.statuses.latest(key).is_some_and(|seen| seen.ready().starts_with(ready))
    }

    /// Whether every declaration of these kinds is Ready, and verified on every node.
    fn is_ready(&self, kinds: &[&str]) -> bool {
        let is_verified = |seen: Seen| {
            let on_every_node = seen.object["status"]["nodes"]["verified"] == self.nodes;
            seen.ready().starts_with("True") && on_every_node && seen.is_valid()
        };
        let mut keys = (1..=DAEMONS).flat_map(|daemon| kinds.iter().map(move |kind| key(kind, daemon)));
        keys.all(|key| self.statuses.latest(&key).is_some_and(is_verified))
    }

    /// Counts the statuses since `then` that were not Ready, among the daemons that neither the edit nor trial 0
    /// touches.
    fn flips_since(&self, then: Instant) -> Result<usize> {
        let keys = (3..=DAEMONS).flat_map(|daemon| KINDS.map(|kind| key(kind, daemon)));
        let seen = keys.map(|key| self.statuses.since(&key, then)).collect::<Result<Vec<_>>>()?.concat();
        Ok(seen.iter().filter(|seen| !seen.ready().starts_with("True")).count())
    }

    /// Starts trials for as long as `goes_on`, at an even pace, so that
    /// a slow stretch has as many trials as a quick one.
    fn trials_while(&self, goes_on: impl Fn() -> bool) -> Result<Times> {
        std::thread::scope(|scope| {
            let mut trials = Vec::new();
            while goes_on() && self.trial_error.get().is_none() {
                let number = trials.len();
                trials.push(scope.spawn(move || self.trial(number)));
                sleep(TRIAL_INTERVAL);
            }
            trials.into_iter().map(|trial| trial.join().ok().context("it has panicked")?).collect()
        })
    }

    /// Breaks a daemon other than the first on some node, and mends it. Returns how long Ready took to turn False.
    fn trial(&self, number: usize) -> Result<Duration> {
        // A large prime spreads consecutive trials over the fleet.
        let node = number * 7919 % self.nodes;
        let daemon = number as u32 % (DAEMONS - 1) + 2;
        let _lock = self.trial_locks[daemon as usize - 1].lock();
        if let Some(error) = self.trial_error.get() {
            bail!("{error}");
        }
        self.break_and_mend(node, daemon).inspect_err(|error| {
            let _ = self.trial_error.set(format!("{error:#}"));
        })
    }

    fn break_and_mend(&self, node: usize, daemon: u32) -> Result<Duration> {
        let key = key(KINDS[0], daemon);
        let began = self.swarm.set_broken(node, daemon, true);
        let seen = self.statuses.until(&key, "False")?;
        ensure!(seen.at > began, "{key} was still False from its last trial");
        self.swarm.set_broken(node, daemon, false);
        self.statuses.until(&key, "True")?;
        Ok(seen.at - began)
    }
}

fn until(holds: impl Fn() -> bool) -> Result<()> {
    within(SETTLE_TIMEOUT, || {
        ensure!(holds(), "the fleet has not settled");
        Ok(())
    })
}
