//! `cargo lab bench fleet`: the real API server and operator, under the real reporting code on simulated hosts.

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
/// Between the starts of two trials during an edit.
const PACE: Duration = Duration::from_millis(500);
/// It only decides how long a failure takes.
const PATIENCE: Duration = Duration::from_secs(1200);

#[derive(Parser)]
struct Args {
    /// The lab's own program
    program: PathBuf,
    /// The product's
    binary: PathBuf,
    nodes: Vec<usize>,
}

fn main() -> Result<()> {
    let (args, mut targets, files) = (Args::parse(), Targets::default(), getrlimit(Resource::Nofile));
    // Each node has two connections.
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let mut smaller: Option<(usize, f64)> = None;
    for nodes in args.nodes {
        println!("{nodes} nodes, with {DAEMONS} daemons each");
        let memory = measure(&Local::start(&args.program, &args.binary)?, nodes, &mut targets)?;
        if let Some((fewer, less)) = smaller.replace((nodes, memory)).filter(|(fewer, _)| *fewer < nodes) {
            targets.at_most("the growth of the operator's memory", memory / less, nodes as f64 / fewer as f64);
        }
    }
    targets.met()
}

struct Fleet {
    swarm: Swarm,
    statuses: Statuses,
    nodes: usize,
    /// A daemon is in one trial at a time.
    on_trial: [Mutex<()>; DAEMONS as usize],
    /// Why a trial has failed. It has left its daemon broken, so no later one would mean anything.
    spoiled: OnceLock<String>,
}

/// Gives the most memory that an operator has had.
fn measure(lab: &Local, nodes: usize, targets: &mut Targets) -> Result<f64> {
    let (cluster, public_key) = (&lab.cluster, SigningKey::from_seed(&[1; 32]).public().to_string());
    let all: Vec<_> = (1..=DAEMONS).flat_map(|daemon| declarations(daemon, &public_key, LABEL)).collect();
    let (identities, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|object| object["kind"] == KINDS[0]);
    cluster.state.process("operator")?.end(Signal::TERM)?;
    let swarm = step("Making the Nodes", || Swarm::new(cluster, nodes))?;
    let floor = step("Writing as a bare client", || floor::measure(&swarm, &identities))?;
    step("Starting the operators and the reporters", || {
        std::thread::scope(|scope| {
            let operators = ["operator", "standby"].map(|name| scope.spawn(|| lab.start_operator(name)));
            swarm.start_reporters().and_then(|()| until(|| swarm.all_have_renewed()))?;
            operators.into_iter().try_for_each(|started| started.join().ok().context("it has panicked")?.map(drop))
        })
    })?;
    let first = cluster.leader()?;
    let leader = cluster.state.process(&first)?;
    let standby = cluster.state.process(if first == "operator" { "standby" } else { "operator" })?;
    let statuses = Statuses::watch(cluster)?;
    let fleet = Fleet { swarm, statuses, nodes, on_trial: Default::default(), spoiled: OnceLock::new() };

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
    let (span, before) = (Duration::from_secs(interval * 30u64.div_ceil(interval)), writes()?);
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
        step("Breaking daemons during an edit", || fleet.trials_while(|| !fleet.says(&key(KINDS[0], 1), "True")))?;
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
        let restarted = lab.start_operator(&first)?;
        sleep((began + took + span + span / 4).saturating_duration_since(Instant::now()));
        Ok(restarted)
    })?;
    let flips = fleet.flips_since(began)?;
    ensure!(fleet.is_ready(&KINDS), "the new leader does not keep the statuses up");
    println!("From the leader's SIGKILL to the next failure in status: {took:.1?}; verdicts flipped: {flips}");
    targets.at_most("failover, in seconds", took.as_secs_f64(), 15.0);
    targets.at_most("the count of flips", flips as f64, 0.0);
    let [of_heir, of_restarted] = Cost::over([standby, restarted], Duration::ZERO)?.map(|cost| cost.peak_mebibytes);
    println!("Peak MiB: {of_leader:.1} of the leader, {of_heir:.1} of its heir, {of_restarted:.1} after a restart");
    let (memory, throttled) = (of_leader.max(of_heir).max(of_restarted), audit()?.matches("\"code\":429").count());
    targets.at_most("an operator's memory, in MiB", memory, 256.0);
    println!("Writes that were refused with 429: {throttled}");
    Ok(memory)
}

impl Fleet {
    fn says(&self, key: &str, ready: &str) -> bool {
        self.statuses.latest(key).is_some_and(|seen| seen.ready().starts_with(ready))
    }

    fn is_ready(&self, kinds: &[&str]) -> bool {
        let is_proven = |seen: Seen| {
            let whole = seen.object["status"]["nodes"]["verified"] == self.nodes;
            seen.ready().starts_with("True") && whole && seen.is_valid()
        };
        let mut keys = (1..=DAEMONS).flat_map(|daemon| kinds.iter().map(move |kind| key(kind, daemon)));
        keys.all(|key| self.statuses.latest(&key).is_some_and(is_proven))
    }

    /// Of the daemons that neither the edit nor the first trial touches.
    fn flips_since(&self, then: Instant) -> Result<usize> {
        let keys = (3..=DAEMONS).flat_map(|daemon| KINDS.map(|kind| key(kind, daemon)));
        let seen = keys.map(|key| self.statuses.since(&key, then)).collect::<Result<Vec<_>>>()?.concat();
        Ok(seen.iter().filter(|seen| !seen.ready().starts_with("True")).count())
    }

    /// At an even pace, so that a slow stretch has as many trials as a quick one.
    fn trials_while(&self, goes_on: impl Fn() -> bool) -> Result<Times> {
        std::thread::scope(|scope| {
            let start = |number| (scope.spawn(move || self.trial(number)), sleep(PACE)).0;
            let trials: Vec<_> = (0..).take_while(|_| goes_on() && self.spoiled.get().is_none()).map(start).collect();
            trials.into_iter().map(|trial| trial.join().ok().context("it has panicked")?).collect()
        })
    }

    /// Breaks a daemon other than the first on some node, and mends it. Gives how long the status took to turn.
    fn trial(&self, number: usize) -> Result<Duration> {
        let (node, daemon) = (number * 7919 % self.nodes, number as u32 % (DAEMONS - 1) + 2);
        let _alone = self.on_trial[daemon as usize - 1].lock();
        if let Some(error) = self.spoiled.get() {
            bail!("{error}");
        }
        self.break_and_mend(node, daemon).inspect_err(|error| drop(self.spoiled.set(format!("{error:#}"))))
    }

    fn break_and_mend(&self, node: usize, daemon: u32) -> Result<Duration> {
        let (key, began) = (key(KINDS[0], daemon), self.swarm.set_broken(node, daemon, true));
        let seen = self.statuses.until(&key, "False")?;
        ensure!(seen.at > began, "{key} was still False from its last trial");
        self.swarm.set_broken(node, daemon, false);
        self.statuses.until(&key, "True").map(|_| seen.at - began)
    }
}

fn until(holds: impl Fn() -> bool) -> Result<()> {
    within(PATIENCE, || holds().then_some(()).context("the fleet has not settled"))
}
