//! The reporters' and the operator's rules under seeded faults, before an oracle that knows the truth.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod cluster;
mod node;
mod operator;
mod oracle;

use fastrand::Rng;

use self::{cluster::Cluster, node::Node, operator::Operator, oracle::Oracle};

/// All times are in milliseconds.
const STEP: u64 = 25;
const NODES: usize = 3;
/// Faults stop for the end of each round, by when everything must be Ready again.
const ROUND: u64 = 500_000;
const CALM: u64 = 90_000;

/// A rule that is broken on purpose, to show that the oracle notices.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sabotage {
    /// Renewals go on while a newer report cannot be delivered.
    StuckReportsAreRenewed,
    /// A Lease that comes in a list is taken for a renewal.
    ListsAreRenewals,
    /// The version that a dead leader left in its Lease is taken for a new one.
    AnyVersionIsYoung,
    /// A reporter that wakes from a freeze does not look at its daemon again.
    FreezesHideDeaths,
    /// The operator leaves a Ready that no longer holds to expire.
    ReadyIsNotRevoked,
}

/// About once in that many seconds, while there are faults.
struct Dice {
    random: Rng,
    faulty: bool,
}

impl Dice {
    fn every(&mut self, seconds: u64) -> bool {
        self.faulty && self.random.u64(..seconds * 1000 / STEP) == 0
    }
}

/// Gives how often Ready was written as True, or else what the oracle found.
fn simulate(seed: u64, steps: u64, sabotage: Option<Sabotage>) -> Result<u32, String> {
    let mut dice = Dice { random: Rng::with_seed(seed), faulty: true };
    let (mut cluster, mut oracle) = (Cluster::default(), Oracle::default());
    let (mut nodes, mut operator): ([_; NODES], _) = (std::array::from_fn(Node::new), Operator::new(0));
    for now in (1..=steps).map(|step| step * STEP) {
        dice.faulty = now % ROUND < ROUND - CALM;
        // The last renewals of a node that dies just after the leader are the hardest to date.
        if (operator.leaderless_at..operator.leaderless_at + 5000).contains(&now) && dice.every(5) {
            nodes[0].lose_power(now + dice.random.u64(30_000..60_000));
        }
        nodes.iter_mut().for_each(|node| node.step(&mut cluster, &mut dice, sabotage, now));
        cluster.step(&mut dice, now);
        let written = operator.step(&mut cluster, &mut dice, sabotage, now);
        let disturbed_until = cluster.disturbed_until().max(operator.leads_at);
        oracle.check(nodes.each_ref().map(|node| node.daemon_up), written, disturbed_until, now)?;
        if now % ROUND == ROUND - STEP {
            oracle.expect_ready(now)?;
        }
    }
    Ok(oracle.greens)
}

#[test]
fn through_a_million_steps_nothing_is_ready_past_its_bound_and_everything_recovers() {
    for seed in 0..5 {
        let greens = simulate(seed, 200_000, None).unwrap_or_else(|found| panic!("seed {seed}: {found}"));
        assert!(greens > 50, "seed {seed} was Ready only {greens} times");
    }
}

#[test]
fn the_oracle_notices_a_broken_rule() {
    use Sabotage::*;
    for sabotage in [StuckReportsAreRenewed, ListsAreRenewals, AnyVersionIsYoung, FreezesHideDeaths, ReadyIsNotRevoked]
    {
        let mut found = (0..5).filter_map(|seed| simulate(seed, 200_000, Some(sabotage)).err());
        assert!(found.any(|found| found.contains("has been down")), "{sabotage:?}");
    }
}
