//! Runs the reporters' and the operator's decisions under seeded faults. An oracle that knows which daemons are up
//! checks every status.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod cluster;
mod node;
mod operator;
mod oracle;

use fastrand::Rng;

use self::{cluster::Cluster, node::Node, operator::Operator, oracle::Oracle};

/// The length of one step. All times are in milliseconds.
const STEP: u64 = 25;
const NODES: usize = 3;
/// By the end of each round, everything must be Ready again.
const ROUND: u64 = 500_000;
/// There are no faults for this long at the end of each round.
const RECOVERY: u64 = 90_000;

/// A rule that is broken on purpose, to show that the oracle notices.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sabotage {
    /// Renewals go on while a newer report cannot be delivered.
    StuckReportsAreRenewed,
    /// A Lease that comes in a list is taken for a renewal.
    ListsAreRenewals,
    /// The version that a dead leader left in its Lease is taken for a new one.
    AnyVersionIsRecent,
    /// A reporter that wakes from a freeze does not look at its daemon again.
    FreezesHideDeaths,
    /// The operator leaves a Ready that no longer holds to expire.
    ReadyIsNotRevoked,
}

/// The seeded source of faults.
struct Faults {
    random: Rng,
    enabled: bool,
}

impl Faults {
    /// Returns true about once in that many seconds, while faults are enabled.
    fn every(&mut self, seconds: u64) -> bool {
        self.enabled && self.random.u64(..seconds * 1000 / STEP) == 0
    }
}

/// Returns how often Ready was written as True, or else what the oracle found.
fn simulate(seed: u64, steps: u64, sabotage: Option<Sabotage>) -> Result<u32, String> {
    let mut faults = Faults { random: Rng::with_seed(seed), enabled: true };
    let mut cluster = Cluster::default();
    let mut oracle = Oracle::default();
    let mut nodes: [_; NODES] = std::array::from_fn(Node::new);
    let mut operator = Operator::new(0);
    for now in (1..=steps).map(|step| step * STEP) {
        faults.enabled = now % ROUND < ROUND - RECOVERY;
        // The last renewals of a node that dies just after the leader are the hardest to date.
        if (operator.leaderless_at..operator.leaderless_at + 5000).contains(&now) && faults.every(5) {
            nodes[0].lose_power(now + faults.random.u64(30_000..60_000));
        }
        nodes.iter_mut().for_each(|node| node.step(&mut cluster, &mut faults, sabotage, now));
        cluster.step(&mut faults, now);
        let written = operator.step(&mut cluster, &mut faults, sabotage, now);
        let disturbed_until = cluster.disturbed_until().max(operator.leads_at);
        oracle.check(nodes.each_ref().map(|node| node.daemon_up), written, disturbed_until, now)?;
        if now % ROUND == ROUND - STEP {
            oracle.expect_ready(now)?;
        }
    }
    Ok(oracle.ready_writes)
}

#[test]
fn through_a_million_steps_nothing_is_ready_past_its_bound_and_everything_recovers() {
    for seed in 0..5 {
        let ready_writes = simulate(seed, 200_000, None).unwrap_or_else(|found| panic!("seed {seed}: {found}"));
        assert!(ready_writes > 50, "seed {seed} was Ready only {ready_writes} times");
    }
}

#[test]
fn the_oracle_notices_a_broken_rule() {
    use Sabotage::*;
    for sabotage in [StuckReportsAreRenewed, ListsAreRenewals, AnyVersionIsRecent, FreezesHideDeaths, ReadyIsNotRevoked]
    {
        let mut found = (0..5).filter_map(|seed| simulate(seed, 200_000, Some(sabotage)).err());
        assert!(found.any(|found| found.contains("has been down")), "{sabotage:?}");
    }
}
