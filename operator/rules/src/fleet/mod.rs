//! The operator's model of the cluster. Objects go in as they change; [`Fleet::advance`] looks again at only the nodes
//! that changed or whose time is up; a summary for each declaration and a chore for each untidy node come out.

mod changes;
mod common;
mod contact;
mod liveness;
mod member;
mod pace;
mod sight;
mod tally;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::{Discriminant, discriminant},
    num::NonZeroU32,
    sync::Arc,
    time::Duration,
};

pub use changes::{KeyChange, ProcessChange};
pub use contact::{Contact, Gap};
pub use liveness::{Beat, Hold};
pub use member::{Chore, JOINING, NodeFacts, Owned, ReportFacts};
use nodevouch_api::{Key, Kind, Reason};
pub use pace::interval;

use self::{common::Common, member::Member, pace::Pace, tally::Tally};
use crate::{
    Moment,
    gate::Gates,
    plan::{Declaration, Declarations, GatedDaemon, Plan},
    status::Summary,
};

type Name = Arc<str>;

#[derive(Debug)]
pub struct Fleet {
    renewals_per_second: NonZeroU32,
    pace: Pace,
    declarations: Declarations,
    accepts_stops: bool,
    /// Absent when the declarations have changed since it was compiled.
    plan: Option<Plan>,
    gated: Vec<GatedDaemon>,
    pub gates: Gates,
    members: BTreeMap<Name, Member>,
    common: Common,
    changed: BTreeSet<Name>,
    unequipped: BTreeSet<Name>,
    outdated: BTreeSet<Name>,
    /// When each node must be looked at again, if nothing of it changes before.
    deadlines: BTreeSet<(Moment, Name)>,
    tallies: BTreeMap<Key, Tally>,
    /// A Node has changed since the plan last surveyed them.
    unsurveyed: bool,
    key_changes: Vec<KeyChange>,
    process_changes: Vec<ProcessChange>,
}

impl Fleet {
    pub fn new(renewals_per_second: NonZeroU32) -> Self {
        Self {
            renewals_per_second,
            pace: Pace::new(0, renewals_per_second),
            declarations: Declarations::new(),
            accepts_stops: false,
            plan: None,
            gated: Vec::new(),
            gates: Gates::default(),
            members: BTreeMap::new(),
            common: Common::default(),
            changed: BTreeSet::new(),
            unequipped: BTreeSet::new(),
            outdated: BTreeSet::new(),
            deadlines: BTreeSet::new(),
            tallies: BTreeMap::new(),
            unsurveyed: false,
            key_changes: Vec::new(),
            process_changes: Vec::new(),
        }
    }

    /// Says whether that changed anything.
    pub fn set_declaration(&mut self, key: Key, declaration: Option<Declaration>) -> bool {
        if self.declarations.get(&key) == declaration.as_ref() {
            return false;
        }
        match declaration {
            Some(declaration) => self.declarations.insert(key, declaration),
            None => self.declarations.remove(&key),
        };
        self.plan = None;
        true
    }

    /// Whether the policy has `unattributedStops: Accept`.
    pub fn set_accepts_stops(&mut self, accepts: bool) {
        self.plan.take_if(|_| self.accepts_stops != accepts);
        self.accepts_stops = accepts;
    }

    /// The Node comes with its age.
    pub fn set_node(&mut self, name: &str, node: Option<(NodeFacts, Duration)>, now: Moment) {
        self.unsurveyed |= self.change(name, |member| member.set_node(node, now));
    }

    pub fn set_report(&mut self, name: &str, mut report: Option<ReportFacts>) {
        report
            .iter_mut()
            .flat_map(|report| &mut report.status)
            .for_each(|status| self.common.share(&mut status.checks));
        self.change(name, |member| {
            member.set_report(report);
            true
        });
    }

    /// `seen_at` is absent when the change may be of any age, as in a list.
    pub fn set_lease(&mut self, name: &str, lease: Option<(Owned, Hold)>, seen_at: Option<Moment>) {
        self.change(name, |member| {
            member.set_lease(lease, seen_at);
            true
        });
    }

    pub fn set_reporter_unready(&mut self, name: &str, unready: bool, now: Moment) {
        self.change(name, |member| member.set_reporter_unready(unready, now));
    }

    fn change(&mut self, name: &str, change: impl FnOnce(&mut Member) -> bool) -> bool {
        let entry = self.members.entry(name.into());
        let name = entry.key().clone();
        let member = entry.or_default();
        let (deadline, changed) = (member.deadline(), change(member));
        if changed || member.is_empty() {
            deadline.map(|at| self.deadlines.remove(&(at, name.clone())));
            self.changed.insert(name);
        }
        changed
    }

    /// The operator was cut off, and the nodes are not to blame for that time.
    ///
    /// This must not have every node looked at again. In a large fleet that can take long enough to be the next gap.
    pub fn excuse(&mut self, gap: Gap) {
        self.members.values_mut().for_each(|member| member.excuse(gap));
        self.gates.excuse(gap.to);
    }

    /// Brings summaries and chores up to date. Call it only while every cache is whole.
    pub fn advance(&mut self, now: Moment) {
        let nodes = || self.members.values().filter(|member| member.is_node()).count();
        let pace = if self.unsurveyed { Pace::new(nodes(), self.renewals_per_second) } else { self.pace };
        let compiled = self.plan.is_none();
        let plan = self.plan.get_or_insert_with(|| Plan::compile(&self.declarations));
        if compiled && self.accepts_stops {
            plan.accept_stops(&self.declarations);
        }
        let nodes = self.members.iter().filter_map(|(name, member)| Some((&**name, member.labels()?)));
        let survey = std::mem::take(&mut self.unsurveyed) || compiled;
        let replanned = (survey && plan.survey(nodes)) || compiled;
        if replanned {
            let mut before = std::mem::take(&mut self.tallies);
            self.tallies =
                plan.entries().map(|(key, _)| (key.clone(), before.remove(key).unwrap_or_default())).collect();
            self.tallies.values_mut().for_each(|tally| tally.summary = None);
            self.gated = plan.gates(&self.declarations);
        }
        if std::mem::replace(&mut self.pace, pace) != pace || replanned {
            self.changed.extend(self.members.keys().cloned());
        }
        self.changed.extend(self.deadlines.iter().take_while(|(at, _)| *at <= now).map(|(_, name)| name.clone()));

        for name in std::mem::take(&mut self.changed) {
            let Some(member) = self.members.get_mut(&name) else { continue };
            member.deadline().map(|at| self.deadlines.remove(&(at, name.clone())));
            let mut votes: BTreeMap<_, _> = member.votes(&name, plan, now).into_iter().collect();
            self.deadlines.extend(member.deadline().filter(|_| !member.is_empty()).map(|at| (at, name.clone())));
            let facts = member.facts().filter(|facts| !facts.terminating);
            let on =
                |daemon: &GatedDaemon| daemon.on(&name, &facts?.labels, |key| votes.get(key).map(|(vote, _)| vote));
            self.gates.observe(&name, facts, self.gated.iter().filter_map(on).collect(), now);
            self.tallies.iter_mut().for_each(|(key, tally)| tally.cast(&name, votes.remove(key)));
            let declared = |binding: &str| self.declarations.contains_key(&Key::new(Kind::TrustBinding, binding));
            let (status, known) = member.news();
            self.key_changes.extend(known.key_changes(&name, status, declared));
            self.process_changes.extend(known.process_changes(&name, status));
            self.unequipped.remove(&name);
            self.outdated.remove(&name);
            let chore = member.chore(&name, plan, pace);
            member.chore_kind = chore.as_ref().map(discriminant);
            match chore {
                Some(Chore::UpdateReport { .. }) => {
                    self.gates.excuse_unasked(&name, |reason| reason == Reason::AwaitingEvidence);
                    self.outdated.insert(name.clone());
                }
                Some(_) => {
                    self.gates.excuse_unasked(&name, |_| true);
                    self.unequipped.insert(name.clone());
                }
                None => {}
            }
            if member.is_empty() {
                self.members.remove(&name);
            }
        }
        let mut purges = BTreeMap::<_, Vec<_>>::new();
        for (tally, (_, target)) in self.tallies.values_mut().zip(plan.entries()) {
            let summary = tally.count(&target, now);
            if let Some((registry, status)) = target.ok().and_then(|target| target.purge_status(summary)) {
                purges.entry(Key::new(Kind::IdentityRegistry, registry)).or_default().push(status);
            }
        }
        for (registry, purge) in purges {
            if let Some(summary) = self.tallies.get_mut(&registry).and_then(|tally| tally.summary.as_mut()) {
                summary.details.purge = purge;
            }
        }
    }

    /// Those that [`Self::advance`] has found since the last call.
    pub fn take_key_changes(&mut self) -> Vec<KeyChange> {
        std::mem::take(&mut self.key_changes)
    }

    /// The same for daemons' processes.
    pub fn take_process_changes(&mut self) -> Vec<ProcessChange> {
        std::mem::take(&mut self.process_changes)
    }

    /// When to advance if nothing happens before.
    pub fn deadline(&self) -> Option<Moment> {
        self.deadlines.first().map(|(at, _)| *at)
    }

    /// The longest that a healthy node takes to renew.
    pub fn longest_interval(&self) -> Duration {
        self.members.values().map(Member::interval).max().unwrap_or_default()
    }

    /// As of the last [`Self::advance`]; nothing, if the declarations have changed since.
    pub fn summary(&self, key: &Key) -> Option<&Summary> {
        self.plan.as_ref().and(self.tallies.get(key)?.summary.as_ref())
    }

    pub fn summaries(&self) -> impl Iterator<Item = (&Key, &Summary)> {
        self.declarations.keys().filter_map(|key| Some((key, self.summary(key)?)))
    }

    /// The nodes that have an object to be made or deleted.
    pub fn unequipped(&self) -> impl Iterator<Item = &str> {
        self.unequipped.iter().map(|name| &**name)
    }

    /// Those whose only chore is a new spec, in order of name.
    pub fn outdated(&self) -> impl Iterator<Item = &str> {
        self.outdated.iter().map(|name| &**name)
    }

    /// Far cheaper than [`Self::chore`], which may build a spec.
    pub fn chore_kind(&self, node: &str) -> Option<Discriminant<Chore>> {
        self.members.get(node)?.chore_kind
    }

    /// Its reporter is live, and has yet to answer its present declarations.
    pub fn owes_answer(&self, node: &str) -> bool {
        self.members.get(node).is_some_and(|member| member.owes_answer)
    }

    pub fn chore(&self, node: &str) -> Option<Chore> {
        let member = self.members.get(node).filter(|member| member.chore_kind.is_some())?;
        member.chore(node, self.plan.as_ref()?, self.pace)
    }
}
