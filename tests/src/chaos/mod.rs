//! Chaos testing on real nodes. Each `round` injects two faults, breaks a daemon while they are active, and waits for
//! everything to recover. Meanwhile, `restarts` keeps proposals running. The `oracle` checks the record afterwards.

mod admin;
mod change;
mod clock;
mod daemon;
mod drain;
mod environment;
mod fault;
mod observe;
pub mod oracle;
mod restarts;
mod round;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use fastrand::Rng;

pub use self::fault::{Component, Fault};
use self::{
    admin::Admin, daemon::DaemonFault, environment::Environment, fault::ExpiringToken, oracle::Record,
    restarts::BrokenRule, round::Round,
};
use crate::{NAMESPACE, Nodes, Statuses, shell::step};

/// The least time between two kills of the daemon. More frequent kills would add up to crash loops.
const KILL_INTERVAL: Duration = Duration::from_secs(200);
/// Every operator is lost in this many rounds, at the start of a run. Their successors then live long enough to show a leak.
const ROUNDS_WITHOUT_OPERATOR: usize = 2;

pub struct Plan {
    pub seed: u64,
    /// The faults, which are injected in pairs that the seed chooses. Each is injected at least once, and then again
    /// until `duration` is over.
    pub faults: Vec<Fault>,
    pub duration: Duration,
    /// Seconds that are added to the bound of detection, on a machine that has other work.
    pub slack: f64,
    /// The `nodevouch` command.
    pub binary: PathBuf,
}

pub struct Outcome {
    pub record: Record,
    pub rounds: usize,
    /// How often each fault was injected.
    pub injected: BTreeMap<Fault, u32>,
}

/// Runs a plan on a lab of two nodes. Fails if the product does not recover.
pub fn run(lab: &Nodes, statuses: &Statuses, plan: &Plan) -> Result<Outcome> {
    daemon::install(lab)?;
    change::prepare(lab)?;
    let broken_rules = if plan.faults.contains(&Fault::Sabotage) { &BrokenRule::ALL[..] } else { &[] };
    let daemons: Vec<_> = restarts::DAEMONS
        .into_iter()
        .chain([drain::DAEMON])
        .chain(broken_rules.iter().map(|rule| rule.daemon()))
        .collect();
    restarts::prepare(lab, &daemons)?;
    if plan.faults.contains(&Fault::FillDisk) {
        fault::mount_small_state_disk(lab)?;
    }
    let token = ExpiringToken::issue(lab)?;
    let environment = Environment { lab, statuses, admin: Admin::new(lab, &plan.binary)?, token, slack: plan.slack };
    environment.await_recovery()?;

    let began = clock::now();
    let nodes = Statuses::watch_collections(&lab.cluster, ["/api/v1/nodes".into()])?;
    let pods = Statuses::watch_collections(&lab.cluster, [format!("/api/v1/namespaces/{NAMESPACE}/pods")])?;
    let faults_ended = &AtomicBool::new(false);
    let mut outcome = thread::scope(|scope| {
        let workers =
            restarts::DAEMONS.map(|daemon| scope.spawn(move || restarts::keep_restarting(lab, daemon, faults_ended)));
        let result = run_rounds(&environment, plan);
        faults_ended.store(true, Ordering::Relaxed);
        let by_worker = workers.map(|worker| worker.join().map_err(|_| anyhow!("a worker has panicked"))?);
        let mut outcome = result?;
        for proposals in by_worker {
            outcome.record.proposals.extend(proposals?);
        }
        anyhow::Ok(outcome)
    })?;
    let record = &mut outcome.record;
    for rule in broken_rules {
        record.proposals.push(rule.run(lab)?);
    }
    record.restarts = restarts::read_logs(lab, &daemons)?;
    record.statuses = observe::status_versions(statuses);
    record.statuses.retain(|version| version.span.to > began);
    record.nodes = observe::node_versions(&nodes);
    record.evictions = observe::evictions(lab, &pods)?;
    for node in lab.all() {
        node.run(&format!("systemctl stop {} {}", daemon::UNIT, daemons.join(" ")))?;
    }
    Ok(outcome)
}

fn run_rounds(environment: &Environment, plan: &Plan) -> Result<Outcome> {
    let began = Instant::now();
    let mut outcome = Outcome { record: Record::default(), rounds: 0, injected: BTreeMap::new() };
    let mut random = Rng::with_seed(plan.seed);
    let mut pending = Vec::new();
    let mut last_kill: Option<Instant> = None;
    loop {
        let is_possible = |fault: &Fault| {
            (*fault != Fault::ExpireToken || environment.token.has_expired())
                && (*fault != Fault::LoseOperators || outcome.rounds < ROUNDS_WITHOUT_OPERATOR)
        };
        let possible: Vec<_> = plan.faults.iter().copied().filter(is_possible).collect();
        if began.elapsed() > plan.duration && possible.iter().all(|fault| outcome.injected.contains_key(fault)) {
            return Ok(outcome);
        }
        let faults = next_pair(&mut pending, &possible, &mut random);
        let may_kill = last_kill.is_none_or(|at| at.elapsed() > KILL_INTERVAL);
        let daemon_fault = random
            .choice(DaemonFault::ALL)
            .filter(|daemon_fault| *daemon_fault != DaemonFault::Kill || may_kill)
            .unwrap_or(DaemonFault::Stop);
        let victims = if random.u8(..4) == 0 { vec![1, 2] } else { vec![random.u8(1..=2)] };
        let drains = random.u8(..3) == 0 && faults.iter().all(|fault| fault.is_compatible_with_a_drain());
        let mut round = Round { number: outcome.rounds, faults, daemon_fault, victims, drains, random: random.fork() };
        step(&round.to_string(), || round.run(environment, &mut outcome.record))?;
        observe::sample_usage(environment.lab, &mut outcome.record)?;
        if daemon_fault == DaemonFault::Kill {
            last_kill = Some(Instant::now());
        }
        outcome.rounds += 1;
        for fault in round.faults {
            *outcome.injected.entry(fault).or_default() += 1;
        }
    }
}

/// Chooses a fault, and a second that can be active with it. It prefers those in `pending`, which this pass over all
/// faults has not injected yet.
fn next_pair(pending: &mut Vec<Fault>, possible: &[Fault], random: &mut Rng) -> Vec<Fault> {
    let mut shuffled = possible.to_vec();
    random.shuffle(&mut shuffled);
    pending.retain(|fault| possible.contains(fault));
    if pending.is_empty() {
        pending.clone_from(&shuffled);
    }
    let first = possible.iter().find(|fault| **fault == Fault::LoseOperators).or(pending.first());
    let second =
        pending.iter().chain(&shuffled).find(|other| first.is_some_and(|first| first.is_compatible_with(**other)));
    let mut pair: Vec<_> = first.into_iter().chain(second).copied().collect();
    pending.retain(|fault| !pair.contains(fault));
    pair.sort_by_key(|fault| fault.injection_order());
    pair
}
