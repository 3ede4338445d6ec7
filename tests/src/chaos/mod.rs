//! Faults on real nodes. In each `round` two are struck, a daemon is harmed while they last, and all must then recover.
//! Proposals are carried out throughout, in `work`. The `oracle` judges the record afterwards.

mod admin;
mod change;
mod clock;
mod daemon;
mod drain;
mod fault;
mod observe;
pub mod oracle;
mod round;
mod work;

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
    admin::Admin,
    daemon::Harm,
    fault::Kit,
    oracle::Record,
    round::{Round, Stage},
    work::Breach,
};
use crate::{NAMESPACE, Nodes, Statuses, shell::step};

/// The least time between two kills of the daemon. More frequent kills would add up to crash loops.
const KILL_REST: Duration = Duration::from_secs(200);
/// Every operator is lost in this many rounds, at the start of a run. Their successors then live long enough to show a leak.
const ROUNDS_WITHOUT_OPERATOR: usize = 2;

pub struct Plan {
    pub seed: u64,
    /// The faults. Each is struck once, in pairs that follow from the seed, and then again for as long as there is time.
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
    /// How often each fault was struck.
    pub struck: BTreeMap<Fault, u32>,
}

/// Runs a plan on a lab of two nodes. Fails if the product does not recover.
pub fn run(lab: &Nodes, statuses: &Statuses, plan: &Plan) -> Result<Outcome> {
    daemon::install(lab)?;
    change::prepare(lab)?;
    let breaches = if plan.faults.contains(&Fault::Sabotage) { &Breach::ALL[..] } else { &[] };
    let daemons: Vec<_> =
        work::DAEMONS.into_iter().chain([drain::DAEMON]).chain(breaches.iter().map(|breach| breach.daemon())).collect();
    work::prepare(lab, &daemons)?;
    let kit = Kit::new(lab, &plan.faults)?;
    let stage = Stage { lab, statuses, admin: Admin::new(lab, &plan.binary)?, kit, slack: plan.slack };
    stage.await_recovery()?;

    let began = clock::now();
    let nodes = Statuses::watch_collections(&lab.cluster, ["/api/v1/nodes".into()])?;
    let pods = Statuses::watch_collections(&lab.cluster, [format!("/api/v1/namespaces/{NAMESPACE}/pods")])?;
    let calm = &AtomicBool::new(false);
    let mut outcome = thread::scope(|scope| {
        let workers = work::DAEMONS.map(|daemon| scope.spawn(move || work::keep_restarting(lab, daemon, calm)));
        let played = play_rounds(&stage, plan);
        calm.store(true, Ordering::Relaxed);
        let grants = workers.map(|worker| worker.join().map_err(|_| anyhow!("a worker has panicked"))?);
        let mut outcome = played?;
        for grants in grants {
            outcome.record.grants.extend(grants?);
        }
        anyhow::Ok(outcome)
    })?;
    let record = &mut outcome.record;
    for breach in breaches {
        record.grants.push(breach.commit(lab)?);
    }
    record.restarts = work::restarts(lab, &daemons)?;
    record.claims = observe::claims(statuses);
    record.claims.retain(|claim| claim.span.to > began);
    record.nodes = observe::node_states(&nodes);
    record.evictions = observe::evictions(lab, &pods)?;
    for node in lab.all() {
        node.run(&format!("systemctl stop {} {}", daemon::UNIT, daemons.join(" ")))?;
    }
    Ok(outcome)
}

fn play_rounds(stage: &Stage, plan: &Plan) -> Result<Outcome> {
    let began = Instant::now();
    let mut outcome = Outcome { record: Record::default(), rounds: 0, struck: BTreeMap::new() };
    let mut random = Rng::with_seed(plan.seed);
    let mut unstruck = Vec::new();
    let mut last_kill: Option<Instant> = None;
    loop {
        let is_possible = |fault: &Fault| {
            stage.kit.allows(*fault) && (*fault != Fault::LoseOperators || outcome.rounds < ROUNDS_WITHOUT_OPERATOR)
        };
        let possible: Vec<_> = plan.faults.iter().copied().filter(is_possible).collect();
        if began.elapsed() > plan.duration && possible.iter().all(|fault| outcome.struck.contains_key(fault)) {
            return Ok(outcome);
        }
        let faults = next_pair(&mut unstruck, &possible, &mut random);
        let may_kill = last_kill.is_none_or(|at| at.elapsed() > KILL_REST);
        let harm = random.choice(Harm::ALL).filter(|harm| *harm != Harm::Kill || may_kill).unwrap_or(Harm::Stop);
        let victims = if random.u8(..4) == 0 { vec![1, 2] } else { vec![random.u8(1..=2)] };
        let drains = random.u8(..3) == 0 && faults.iter().all(|fault| fault.goes_with_a_drain());
        let mut round = Round { number: outcome.rounds, faults, harm, victims, drains, random: random.fork() };
        step(&round.to_string(), || round.play(stage, &mut outcome.record))?;
        observe::sample_usage(stage.lab, &mut outcome.record)?;
        if harm == Harm::Kill {
            last_kill = Some(Instant::now());
        }
        outcome.rounds += 1;
        for fault in round.faults {
            *outcome.struck.entry(fault).or_default() += 1;
        }
    }
}

/// Chooses a fault, and a second that can be in force with it. `unstruck` has those that this pass over all faults has yet
/// to strike, and they are preferred.
fn next_pair(unstruck: &mut Vec<Fault>, possible: &[Fault], random: &mut Rng) -> Vec<Fault> {
    let mut shuffled = possible.to_vec();
    random.shuffle(&mut shuffled);
    unstruck.retain(|fault| possible.contains(fault));
    if unstruck.is_empty() {
        unstruck.clone_from(&shuffled);
    }
    let first = possible.iter().find(|fault| **fault == Fault::LoseOperators).or(unstruck.first());
    let second = unstruck.iter().chain(&shuffled).find(|other| first.is_some_and(|first| first.goes_with(**other)));
    let mut pair: Vec<_> = first.into_iter().chain(second).copied().collect();
    unstruck.retain(|fault| !pair.contains(fault));
    pair.sort_by_key(|fault| fault.rank());
    pair
}
