//! A trial breaks one daemon on one node, times how long its status takes to show that, and repairs it.

use std::{
    sync::{Mutex, OnceLock},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use nodevouch_lab::{
    Seen, Statuses,
    bench::Times,
    fixtures::{KINDS, key},
    shell::within,
};

use crate::swarm::Swarm;

pub const DAEMONS: u32 = 20;
/// The time between the starts of two trials during an edit or a rollout.
const TRIAL_INTERVAL: Duration = Duration::from_millis(500);
/// How long to wait for the fleet to settle. It affects no measurement, only how soon a stuck run fails.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(1200);

/// The simulated nodes, and the statuses of their declarations.
pub struct Fleet {
    pub swarm: Swarm,
    pub statuses: Statuses,
    pub nodes: usize,
    /// One lock for each daemon, so that it is in one trial at a time.
    trial_locks: [Mutex<()>; DAEMONS as usize],
    /// The error of the first trial that failed. That trial has left its daemon broken, so no later one is run.
    trial_error: OnceLock<String>,
}

impl Fleet {
    pub fn new(swarm: Swarm, statuses: Statuses, nodes: usize) -> Self {
        Self { swarm, statuses, nodes, trial_locks: Default::default(), trial_error: OnceLock::new() }
    }

    /// Whether the Ready condition of the declaration `key` has the status `ready`.
    pub fn ready_is(&self, key: &str, ready: &str) -> bool {
        self.statuses.latest(key).is_some_and(|seen| seen.ready().starts_with(ready))
    }

    /// Whether every declaration of these kinds is Ready, and verified on every node.
    pub fn is_ready(&self, kinds: &[&str]) -> bool {
        keys(kinds).all(|key| self.statuses.latest(&key).is_some_and(|seen| self.is_verified(&seen) && seen.is_valid()))
    }

    /// How long after `began` the last of the declarations of these kinds was first verified on every node.
    pub fn time_to_ready(&self, kinds: &[&str], began: Instant) -> Result<Duration> {
        let mut longest = Duration::ZERO;
        for key in keys(kinds) {
            let ready = self.statuses.since(&key, began)?.into_iter().find(|seen| self.is_verified(seen));
            longest = longest.max(ready.with_context(|| format!("{key} has not been verified"))?.at - began);
        }
        Ok(longest)
    }

    fn is_verified(&self, seen: &Seen) -> bool {
        seen.ready().starts_with("True") && seen.object["status"]["nodes"]["verified"] == self.nodes
    }

    /// Counts the statuses since `then` that were not Ready. It leaves out daemon 1, which the benchmark edits and restarts,
    /// and daemon 2, which trial 0 breaks.
    pub fn flips_since(&self, then: Instant) -> Result<usize> {
        let keys = (3..=DAEMONS).flat_map(|daemon| KINDS.map(|kind| key(kind, daemon)));
        let seen = keys.map(|key| self.statuses.since(&key, then)).collect::<Result<Vec<_>>>()?.concat();
        Ok(seen.iter().filter(|seen| !seen.ready().starts_with("True")).count())
    }

    /// Starts trials for as long as `goes_on` holds. The pace is even, so that a slow stretch has as many trials as a
    /// quick one.
    pub fn trials_while(&self, goes_on: impl Fn() -> bool) -> Result<Times> {
        std::thread::scope(|scope| {
            let mut trials = Vec::new();
            while goes_on() && self.trial_error.get().is_none() {
                let number = trials.len();
                trials.push(scope.spawn(move || self.trial(number)));
                sleep(TRIAL_INTERVAL);
            }
            trials.into_iter().map(|trial| trial.join().ok().context("a trial has panicked")?).collect()
        })
    }

    /// Breaks a daemon other than the first on some node, and repairs it. Returns how long Ready took to turn False.
    pub fn trial(&self, number: usize) -> Result<Duration> {
        // A large prime spreads consecutive trials over the fleet.
        let node = number * 7919 % self.nodes;
        let daemon = number as u32 % (DAEMONS - 1) + 2;
        let _lock = self.trial_locks[daemon as usize - 1].lock();
        if let Some(error) = self.trial_error.get() {
            bail!("{error}");
        }
        self.break_and_repair(node, daemon).inspect_err(|error| {
            let _ = self.trial_error.set(format!("{error:#}"));
        })
    }

    fn break_and_repair(&self, node: usize, daemon: u32) -> Result<Duration> {
        let key = key(KINDS[0], daemon);
        let began = self.swarm.set_broken(node, daemon, true);
        let seen = self.statuses.until(&key, "False")?;
        ensure!(seen.at > began, "{key} was still False from its last trial");
        self.swarm.set_broken(node, daemon, false);
        self.statuses.until(&key, "True")?;
        Ok(seen.at - began)
    }
}

/// The keys of every daemon's declarations of these kinds.
fn keys(kinds: &[&str]) -> impl Iterator<Item = String> {
    (1..=DAEMONS).flat_map(|daemon| kinds.iter().map(move |kind| key(kind, daemon)))
}

pub fn until(holds: impl Fn() -> bool) -> Result<()> {
    within(SETTLE_TIMEOUT, || {
        ensure!(holds(), "the fleet has not settled");
        Ok(())
    })
}
