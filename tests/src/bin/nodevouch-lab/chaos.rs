//! `cargo lab chaos`.

use std::time::Duration;

use anyhow::{Result, ensure};
use nodevouch_lab::{
    Nodes, Statuses, build,
    chaos::{self, Component, Fault, Outcome, Plan, oracle},
    package,
};

#[derive(clap::Args)]
pub struct Args {
    /// How long to run. Every fault is injected at least once, except that a token takes 11 minutes to expire
    #[arg(long, default_value = "30")]
    minutes: u32,
    /// Decides the order and the timing of the faults [default: a new one]
    #[arg(long)]
    seed: Option<u64>,
    /// Only break rules on purpose, which must fail
    #[arg(long, conflicts_with = "minutes")]
    sabotage: bool,
    /// Leave the lab up afterwards, until `cargo lab down`
    #[arg(long)]
    keep: bool,
}

pub fn run(args: &Args) -> Result<()> {
    Nodes::require_root()?;
    let (faults, minutes) = if args.sabotage { (vec![Fault::Sabotage], 0) } else { (Fault::all(), args.minutes) };
    let seed = args.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    let plan = Plan {
        seed,
        faults,
        duration: Duration::from_secs(60) * minutes,
        slack: 0.0,
        binary: build::release_binary()?,
    };
    println!("Seed {seed}");
    let lab = Nodes::start(&std::env::current_exe()?, 2, &package::image()?)?;
    if args.keep {
        lab.cluster.state.keep()?;
        let name = lab.cluster.state.name();
        println!("The lab {name} stays up until `cargo lab down {name}`");
    }
    let Outcome { record, rounds, injected } = chaos::run(&lab, &Statuses::watch(&lab.cluster)?, &plan)?;
    let succeeded = record.proposals.iter().filter(|proposal| proposal.succeeded).count();
    println!("{rounds} rounds, with these faults: {injected:?}");
    println!("{} outages, against {} versions of a status", record.outages.len(), record.statuses.len());
    let tainted = record.nodes.iter().filter(|state| state.tainted).count();
    println!("{} versions of a Node, of which {tainted} were tainted", record.nodes.len());
    println!(
        "{} proposals, of which {succeeded} succeeded; {} restarts",
        record.proposals.len(),
        record.restarts.len()
    );
    println!(
        "{} drains, with {} requests to evict; {} changes",
        record.drains.len(),
        record.evictions.len(),
        record.changes.len()
    );
    for ((name, resource), [early, late]) in oracle::peaks(&record) {
        println!("{name}: at most {early} {resource:?} in its first half, and {late} in its second");
    }
    let violations = oracle::violations(&record, plan.slack);
    ensure!(violations.is_empty(), "the oracle has found violations:\n{}", violations.join("\n"));
    let missing = plan.faults.iter().find(|fault| !injected.contains_key(fault));
    ensure!(missing.is_none() || minutes < 30, "{missing:?} was never injected");
    ensure!(!record.without_operator.is_empty() || minutes < 30, "the watchdog was never judged; use another seed");
    for component in Component::ALL.map(|component| format!("{component:?}")) {
        let judged = oracle::peaks(&record).any(|((name, _), _)| name.starts_with(&component));
        ensure!(judged || minutes < 30, "no {component} has lived long enough to show a leak");
    }
    println!("The oracle has found no violation");
    Ok(())
}
