//! The node gate: which Nodes have the taint, and what their condition says.
//!
//! A Node that has the taint keeps it for as long as a gated daemon is unproven. To put it on one that is in service takes
//! more: a failure, a reboot, or a doubt that has outlasted the grace; and room under the cap. What must outlive an
//! operator is on the Node itself.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use nodevouch_api::{Gate, MaxUnverified, Outcome, Reason, Verdict};
use serde::{Deserialize, Serialize};

use crate::{Moment, fleet::NodeFacts, status::Vote};

/// A taint that has been asked for counts against the cap for this long, in case the watch is behind.
const RESERVATION: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How long a daemon may be Unknown on a Node that is in service.
    pub grace: Duration,
    /// Of the Nodes that any gate selects and that have been in service, and again of those that each one does.
    pub cap: MaxUnverified,
}

/// What a Node has of the gate.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks {
    pub tainted: bool,
    pub record: Option<Record>,
    pub condition: Option<Outcome>,
}

/// As it is stored in the Node's annotation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    pub version: u32,
    pub boot_id: Option<String>,
    /// The daemons with `gate: Startup` that have been verified in that boot.
    pub proven: BTreeSet<String>,
    /// The taint was put on the Node while it was in service.
    pub imposed: bool,
}

/// One gated daemon on one Node.
#[derive(Clone, Debug, PartialEq)]
pub struct Gated {
    pub daemon: String,
    pub mode: Gate,
    pub state: State,
}

// Ordered from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Failed(Reason),
    Unknown(Reason),
    /// One of its declarations is broken, which says nothing of the node. It keeps a taint, and imposes none.
    Unprovable(Reason),
    /// The operator has yet to hear the node, through no fault of the node's.
    Unheard,
    /// No cause to take a Node out of service, and no proof either: a worse finding may lie behind it.
    AwaitsRestart(Reason),
    Passed,
}

impl From<&Vote> for State {
    fn from(vote: &Vote) -> Self {
        let reason = match vote {
            Vote::Verified => return Self::Passed,
            Vote::Excused => return Self::Unheard,
            Vote::Joining => Reason::NodesJoining,
            Vote::Unverified(outcome) => outcome.reason,
        };
        match reason {
            Reason::ExecutableReplaced | Reason::RestartRequired => Self::AwaitsRestart(reason),
            Reason::AwaitingRenewal => Self::Unheard,
            _ if reason.verdict() == Verdict::Failed => Self::Failed(reason),
            _ => Self::Unknown(reason),
        }
    }
}

/// The write that brings one Node in line.
#[derive(Clone, Debug, PartialEq)]
pub struct Order {
    pub node: String,
    /// It holds only for this boot.
    pub boot_id: Option<String>,
    pub from: Marks,
    pub to: Marks,
}

#[derive(Debug, Default)]
pub struct Gates {
    /// The Nodes that are gated, or have a mark.
    nodes: BTreeMap<String, Entry>,
    /// Those that may need a write, now or by time alone.
    unsettled: BTreeSet<String>,
    /// For each daemon, how many Nodes only the cap keeps it from tainting.
    spared: BTreeMap<String, usize>,
}

#[derive(Debug, Default)]
struct Entry {
    marks: Marks,
    boot_id: Option<String>,
    bypassed: bool,
    /// Each with the start of its doubt.
    gated: Vec<(Gated, Option<Moment>)>,
    reserved_until: Moment,
}

/// How many Nodes are gated, and how many of those have had the taint imposed: in all under `None`, and by daemon.
type Census<'a> = BTreeMap<Option<&'a str>, (u32, u32)>;

impl Gates {
    /// `facts` is absent for a Node that is gone or terminating.
    pub(crate) fn observe(&mut self, node: &str, facts: Option<&NodeFacts>, gated: Vec<Gated>, now: Moment) {
        let before = self.nodes.remove(node).unwrap_or_default();
        let Some(facts) = facts.filter(|facts| !gated.is_empty() || facts.gate != Marks::default()) else { return };
        let since = |new: &Gated| {
            let old = before.gated.iter().find(|(old, _)| old.daemon == new.daemon).and_then(|(_, since)| *since);
            matches!(new.state, State::Unknown(_)).then(|| old.unwrap_or(now))
        };
        let entry = Entry {
            marks: facts.gate.clone(),
            boot_id: facts.boot_id.clone(),
            bypassed: facts.bypassed,
            gated: gated.iter().map(|one| (one.clone(), since(one))).collect(),
            reserved_until: if facts.gate.tainted { Moment::default() } else { before.reserved_until },
        };
        self.nodes.insert(node.into(), entry);
        self.unsettled.insert(node.into());
    }

    /// The operator has yet to write this Node's Lease or NodeReport, which `explains` some doubts. In a large fleet its
    /// turn can come later than the grace.
    pub(crate) fn excuse_unasked(&mut self, node: &str, explains: impl Fn(Reason) -> bool) {
        let gated = self.nodes.get_mut(node).into_iter().flat_map(|entry| &mut entry.gated);
        gated
            .filter(|(one, _)| matches!(one.state, State::Unknown(reason) if explains(reason)))
            .for_each(|(_, since)| *since = None);
    }

    /// The operator was cut off until `now`, so every grace begins again.
    pub(crate) fn excuse(&mut self, now: Moment) {
        let gated = self.nodes.values_mut().flat_map(|entry| &mut entry.gated);
        gated.filter_map(|(_, since)| since.as_mut()).for_each(|since| *since = now);
    }

    /// At most `most` writes, those of taints first, for the Nodes that are `idle`. Each must then be tried.
    pub fn orders(&mut self, limits: Limits, (most, idle): (usize, impl Fn(&str) -> bool), now: Moment) -> Vec<Order> {
        let (mut orders, mut census, mut spared, mut settled) = (Vec::new(), None, BTreeMap::new(), Vec::new());
        for node in &self.unsettled {
            let Some(entry) = self.nodes.get(node) else {
                settled.push(node.clone());
                continue;
            };
            let holders = entry.holders(limits.grace, now);
            let mut tainted = !holders.is_empty();
            if tainted && !entry.marks.tainted && entry.reserved_until <= now {
                let census = census.get_or_insert_with(|| self.census(now));
                let has_room = |of| census.get(&of).is_some_and(|(all, taken)| *taken < limits.cap.of(*all).max(1));
                tainted = has_room(None) && holders.iter().any(|daemon| has_room(Some(daemon)));
                match tainted {
                    true => entry.pools().for_each(|pool| census.entry(pool).or_default().1 += 1),
                    false => holders.iter().for_each(|daemon| *spared.entry(daemon.to_string()).or_default() += 1),
                }
            }
            let to = entry.wanted(tainted, !tainted && !holders.is_empty());
            if to != entry.marks && idle(node) {
                orders.push(Order {
                    node: node.clone(),
                    boot_id: entry.boot_id.clone(),
                    from: entry.marks.clone(),
                    to,
                });
            } else if to == entry.marks && entry.gated.iter().all(|(one, _)| one.state == State::Passed) {
                settled.push(node.clone());
            }
        }
        self.spared = spared;
        for node in settled {
            self.unsettled.remove(&node);
        }
        orders.sort_by_key(|order| order.from.tainted == order.to.tainted);
        orders.truncate(most);
        for order in orders.iter().filter(|order| order.to.tainted && !order.from.tainted) {
            self.nodes.get_mut(&order.node).into_iter().for_each(|entry| entry.reserved_until = now + RESERVATION);
        }
        orders
    }

    fn census(&self, now: Moment) -> Census<'_> {
        let mut census = Census::new();
        // New Nodes that are held would otherwise raise the cap until it covered all the old ones.
        for entry in self.nodes.values().filter(|entry| entry.is_imposed() || !entry.marks.tainted) {
            let taken = entry.is_imposed() || now < entry.reserved_until;
            for pool in entry.pools() {
                let (all, imposed) = census.entry(pool).or_default();
                (*all, *imposed) = (*all + 1, *imposed + u32::from(taken));
            }
        }
        census
    }

    /// As of the last [`Self::orders`].
    pub fn spared(&self) -> &BTreeMap<String, usize> {
        &self.spared
    }

    /// How many Nodes have the taint since they registered, and how many have had it imposed.
    pub fn tainted(&self) -> (usize, usize) {
        let imposed = self.nodes.values().filter(|entry| entry.is_imposed()).count();
        (self.nodes.values().filter(|entry| entry.marks.tainted).count() - imposed, imposed)
    }
}

impl Entry {
    fn enforced(&self) -> impl Iterator<Item = &(Gated, Option<Moment>)> {
        self.gated.iter().filter(|(one, _)| one.mode != Gate::Audit)
    }

    fn pools(&self) -> impl Iterator<Item = Option<&str>> {
        self.enforced().map(|(one, _)| Some(&*one.daemon)).chain(self.enforced().next().map(|_| None))
    }

    fn is_imposed(&self) -> bool {
        self.marks.tainted && self.marks.record.as_ref().is_some_and(|record| record.imposed)
    }

    fn has_rebooted(&self) -> bool {
        self.marks.record.as_ref().is_some_and(|record| record.boot_id.is_some() && record.boot_id != self.boot_id)
    }

    fn was_proven(&self, one: &Gated) -> bool {
        let recorded = self.marks.record.as_ref().is_some_and(|record| record.proven.contains(&one.daemon));
        one.mode == Gate::Startup && recorded && !self.has_rebooted()
    }

    fn is_held_by(&self, one: &Gated) -> bool {
        match one.state {
            _ if one.mode == Gate::Audit || self.bypassed || self.was_proven(one) => false,
            State::Passed => false,
            State::Failed(_) => true,
            State::Unprovable(_) => self.marks.tainted,
            _ => self.marks.tainted || self.has_rebooted(),
        }
    }

    /// The daemons that ask for the taint.
    fn holders(&self, grace: Duration, now: Moment) -> Vec<&str> {
        let holds = |(one, since): &&(Gated, Option<Moment>)| {
            let lapsed = since.is_some_and(|since| since + grace <= now);
            self.is_held_by(one) || (lapsed && !self.bypassed && !self.was_proven(one))
        };
        self.enforced().filter(holds).map(|(one, _)| &*one.daemon).collect()
    }

    /// A Node that is `spared` keeps the record of its last boot, and so its claim to the taint.
    fn wanted(&self, tainted: bool, spared: bool) -> Marks {
        let proven = |one: &&Gated| self.was_proven(one) || (one.mode == Gate::Startup && one.state == State::Passed);
        let record = self.enforced().next().map(|_| Record {
            version: 1,
            boot_id: self.boot_id.clone(),
            proven: self.enforced().map(|(one, _)| one).filter(proven).map(|one| one.daemon.clone()).collect(),
            imposed: tainted && (self.is_imposed() || !self.marks.tainted),
        });
        let record = if spared && self.has_rebooted() { self.marks.record.clone() } else { record };
        Marks { tainted, record, condition: self.condition() }
    }

    fn condition(&self) -> Option<Outcome> {
        let states = self.gated.iter().map(|(one, _)| match one.state {
            State::AwaitsRestart(reason) if self.is_held_by(one) => (State::Failed(reason), &one.daemon),
            state => (state, &one.daemon),
        });
        let unproven = states.clone().filter_map(|(state, daemon)| match state {
            State::Failed(reason) | State::Unknown(reason) | State::Unprovable(reason) => {
                Some(format!("{daemon} is {reason}"))
            }
            State::Unheard | State::AwaitsRestart(_) | State::Passed => None,
        });
        Some(match states.min()?.0 {
            State::Failed(reason) | State::Unknown(reason) | State::Unprovable(reason) => {
                Outcome::new(reason, format!("{}; see nodevouch why", unproven.collect::<Vec<_>>().join(", ")))
            }
            // A cold start must not cost two writes of every Node.
            State::Unheard => return self.marks.condition.clone().filter(|_| !self.has_rebooted()),
            State::AwaitsRestart(_) | State::Passed => {
                Outcome::new(Reason::Verified, "every gated daemon is verified, or only awaits a restart")
            }
        })
    }
}
