//! Notices when something else restarts one daemon on many nodes, as unattended upgrades do. A rollout would add to
//! that disruption without being able to count it, so it waits.

use std::{collections::BTreeMap, time::Duration};

use nodevouch_model::Moment;

use super::{Daemon, Nodes};

/// How long a restart counts.
pub(crate) const WINDOW: Duration = Duration::from_secs(600);
/// Restarts are widespread once they have reached this share of the daemon's nodes, within the two bounds below.
const PERCENT: usize = 10;
const FEWEST_NODES: usize = 3;
const MOST_NODES: usize = 50;

/// The recent restarts that no transition explains. Every replica records them, so a failover loses none.
#[derive(Debug, Default)]
pub struct UnattributedRestarts {
    /// When each daemon was last restarted on each node.
    restarts: BTreeMap<String, BTreeMap<String, Moment>>,
    widespread: BTreeMap<String, usize>,
}

impl UnattributedRestarts {
    /// The daemons that have been restarted on many nodes, each with the number of those.
    pub fn widespread(&self) -> &BTreeMap<String, usize> {
        &self.widespread
    }

    /// Takes in a restart that no transition explains.
    pub(crate) fn record(&mut self, daemon: String, node: &str, now: Moment) {
        self.restarts.entry(daemon).or_default().insert(node.into(), now);
    }

    fn forget_old(&mut self, now: Moment) {
        self.restarts.values_mut().for_each(|nodes| nodes.retain(|_, at| now.since(*at) < WINDOW));
        self.restarts.retain(|_, nodes| !nodes.is_empty());
    }

    /// Brings [`Self::widespread`] up to date. Returns the entries that are new in it.
    pub(super) fn count(
        &mut self,
        is_ignored: impl Fn(&str) -> bool,
        nodes: &impl Nodes,
        now: Moment,
    ) -> Vec<(String, usize)> {
        self.forget_old(now);
        let is_widespread = |(name, restarted): &(&String, usize)| {
            let threshold = |daemon: Daemon| (daemon.nodes * PERCENT / 100).clamp(FEWEST_NODES, MOST_NODES);
            !is_ignored(name) && nodes.daemon(name).map(threshold).is_some_and(|threshold| *restarted >= threshold)
        };
        let counts = self.restarts.iter().map(|(name, restarted)| (name, restarted.len()));
        let widespread = counts.filter(is_widespread).map(|(name, restarted)| (name.clone(), restarted)).collect();
        let before = std::mem::replace(&mut self.widespread, widespread);
        self.widespread.clone().into_iter().filter(|(name, _)| !before.contains_key(name)).collect()
    }
}

pub(super) fn describe(daemon: &str, nodes: usize) -> String {
    format!(
        "{daemon} has been restarted outside nodevouch on {nodes} nodes within {} minutes, so rollouts of it wait; see \
         what restarts it, or add it to the policy's ignoreRestartsOf",
        WINDOW.as_secs() / 60
    )
}
