//! The [`Index`] itself: every node's state, and every declaration's aggregate.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    num::NonZeroU32,
    sync::Arc,
    time::Duration,
};

use nodevouch_api::{CheckResult, DeclarationKey, Kind, NodeReportStatus, Outcome, Reason};
use nodevouch_model::{
    Moment,
    plan::{Declaration, Declarations, Plan},
};

use super::{
    aggregate::Aggregate,
    changes::KeyChange,
    contact::Contact,
    details,
    interner::Interner,
    node_state::{NodeObjectOp, NodeState, PendingOp},
    renew_interval::RenewInterval,
    shared_keys::SharedKeys,
    summary::{NodeVerdict, Summary},
};
use crate::{
    objects::{LeaseState, NodeFacts, OwnedObject, ReportFacts, ReporterPod},
    watch_health::Outage,
};

/// The cluster's objects, and the verdicts that follow from them.
#[derive(Debug)]
pub struct Index {
    renewals_per_second: NonZeroU32,
    interval: RenewInterval,
    declarations: Declarations,
    accepts_stops: bool,
    /// The compiled declarations. `None` if they have changed since.
    plan: Option<Plan>,
    nodes: BTreeMap<Arc<str>, NodeState>,
    /// By the pod's name.
    reporter_pods: BTreeMap<String, ReporterPod>,
    interner: Interner,
    shared_keys: SharedKeys,
    /// The nodes that the next [`Self::advance`] must evaluate.
    pub(crate) dirty: BTreeSet<Arc<str>>,
    /// When each node must be evaluated again, if none of its objects changes before.
    deadlines: BTreeSet<(Moment, Arc<str>)>,
    aggregates: BTreeMap<DeclarationKey, Aggregate>,
    /// A Node object has changed since the last [`Self::advance`].
    a_node_changed: bool,
    /// When the index was first advanced, or the last outage ended.
    watching_since: Option<Moment>,
    changes: Changes,
}

/// What [`Index::advance`] has found.
#[derive(Debug, Default)]
pub struct Changes {
    /// The plan is a new one. Every node is then in `nodes`.
    pub replanned: bool,
    /// The nodes that were evaluated, including those that are gone.
    pub nodes: BTreeSet<Arc<str>>,
    pub keys: Vec<KeyChange>,
}

/// Taking objects in. For each, `None` means that it is gone.
impl Index {
    pub fn new(renewals_per_second: NonZeroU32) -> Self {
        Self {
            renewals_per_second,
            interval: RenewInterval::new(0, renewals_per_second),
            declarations: Declarations::new(),
            accepts_stops: false,
            plan: None,
            nodes: BTreeMap::new(),
            reporter_pods: BTreeMap::new(),
            interner: Interner::default(),
            dirty: BTreeSet::new(),
            deadlines: BTreeSet::new(),
            aggregates: BTreeMap::new(),
            a_node_changed: false,
            watching_since: None,
            shared_keys: SharedKeys::default(),
            changes: Changes::default(),
        }
    }

    /// Returns whether the declaration differs from the one that the index had.
    pub fn set_declaration(&mut self, key: DeclarationKey, declaration: Option<Declaration>) -> bool {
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

    /// Sets whether the TransitionPolicy has `unattributedStops: Accept`.
    pub fn set_accepts_stops(&mut self, accepts: bool) {
        if self.accepts_stops != accepts {
            self.accepts_stops = accepts;
            self.plan = None;
        }
    }

    /// Sets a Node, which comes with its age at `now`.
    pub fn set_node(&mut self, name: &str, node: Option<(NodeFacts, Duration)>, now: Moment) {
        self.a_node_changed |= self.update(name, |state| state.set_node(node, now));
    }

    /// Sets a node's NodeReport.
    pub fn set_report(&mut self, name: &str, mut report: Option<ReportFacts>) {
        if let Some(status) = report.as_mut().and_then(|report| report.status.as_mut()) {
            self.interner.share(&mut status.checks);
            self.interner.share_services(&mut status.undeclared_services);
        }
        self.update(name, |state| {
            state.set_report(report);
            true
        });
    }

    /// Sets a node's Lease. `seen_at` is `None` if the change may be of any age, as in a list. It is then no renewal.
    pub fn set_lease(&mut self, name: &str, lease: Option<(OwnedObject, LeaseState)>, seen_at: Option<Moment>) {
        self.update(name, |state| {
            state.set_lease(lease, seen_at);
            true
        });
    }

    /// Sets a reporter's pod. A node's reporter is unready if it has pods and none of them is ready. With no pod it
    /// counts as ready, because it may run outside one, but it must renew once more after its last pod has gone.
    pub fn set_reporter_pod(&mut self, name: String, pod: Option<ReporterPod>, now: Moment) {
        let before = self.reporter_pods.remove(&name);
        let Some(node) = pod.as_ref().or(before.as_ref()).map(|pod| pod.node.clone()) else { return };
        let this_pod_is_ready = pod.as_ref().is_some_and(|pod| pod.ready);
        if let Some(pod) = pod {
            self.reporter_pods.insert(name, pod);
        }
        let mut pods = self.reporter_pods.values().filter(|pod| pod.node == node).peekable();
        let has_no_pod = pods.peek().is_none();
        let unready = !this_pod_is_ready && pods.all(|pod| !pod.ready);
        self.set_reporter_unready(&node, unready, now);
        if has_no_pod {
            self.set_reporter_unready(&node, false, now);
        }
    }

    pub(crate) fn set_reporter_unready(&mut self, name: &str, unready: bool, now: Moment) {
        self.update(name, |state| state.set_reporter_unready(unready, now));
    }

    /// Gives every node back the time in which the operator could not have seen it renew.
    ///
    /// This must not mark the nodes dirty. In a large fleet, evaluating them all can take long enough to count as the
    /// next outage.
    pub fn extend_for_outage(&mut self, outage: Outage) {
        self.watching_since = Some(outage.to);
        self.nodes.values_mut().for_each(|state| state.extend_for_outage(outage));
    }

    /// Applies `change` to a node's state, and marks the node dirty if it returns true. Returns what `change` returned.
    fn update(&mut self, name: &str, change: impl FnOnce(&mut NodeState) -> bool) -> bool {
        let entry = self.nodes.entry(name.into());
        let name = entry.key().clone();
        let state = entry.or_default();
        let deadline = state.deadline();
        let changed = change(state);
        if changed || state.is_empty() {
            if let Some(at) = deadline {
                self.deadlines.remove(&(at, name.clone()));
            }
            self.dirty.insert(name);
        }
        changed
    }
}

/// Evaluating them.
impl Index {
    /// Brings every verdict and summary up to date. Call it only while the watches that verdicts need are synced.
    pub fn advance(&mut self, now: Moment) {
        let plan = self.refresh_plan();
        let due = self.deadlines.iter().take_while(|(at, _)| *at <= now);
        self.dirty.extend(due.map(|(_, name)| name.clone()));
        // Evaluating one node can make another dirty.
        while let Some(name) = self.dirty.pop_first() {
            self.evaluate(&name, &plan, now);
            self.changes.nodes.insert(name);
        }
        self.summarize(&plan, now);
        self.plan = Some(plan);
    }

    /// Takes the plan out of the index, compiled anew if it must be. Marks every node dirty if the specs may differ.
    fn refresh_plan(&mut self) -> Plan {
        let compiled = self.plan.is_none();
        let mut plan = self.plan.take().unwrap_or_else(|| Plan::compile(&self.declarations));
        if compiled && self.accepts_stops {
            plan.accept_stops(&self.declarations);
        }
        let a_node_changed = mem::take(&mut self.a_node_changed);
        if !a_node_changed && !compiled {
            return plan;
        }
        let labels = self.nodes.iter().filter_map(|(name, state)| Some((&**name, state.labels()?)));
        let replanned = plan.update_nodes(labels) || compiled;
        if replanned {
            let mut before = mem::take(&mut self.aggregates);
            for (key, _) in plan.entries() {
                let mut aggregate = before.remove(key).unwrap_or_default();
                aggregate.summary = None;
                self.aggregates.insert(key.clone(), aggregate);
            }
            self.changes.replanned = true;
        }
        let interval = RenewInterval::new(self.nodes().count(), self.renewals_per_second);
        if replanned || interval != self.interval {
            self.interval = interval;
            self.dirty.extend(self.nodes.keys().cloned());
        }
        plan
    }

    /// Brings one node's verdicts, pending write and deadline up to date. Forgets the node if it has no objects left.
    fn evaluate(&mut self, name: &Arc<str>, plan: &Plan, now: Moment) {
        let Some(state) = self.nodes.get_mut(name) else { return };
        if let Some(at) = state.deadline() {
            self.deadlines.remove(&(at, name.clone()));
        }
        let watching_since = *self.watching_since.get_or_insert(now);
        let mut results: BTreeMap<_, _> = state.evaluate(name, plan, watching_since, now).into_iter().collect();
        self.dirty.extend(self.shared_keys.set(name, state.owned_status(), plan));
        for (binding, other) in self.shared_keys.on(name) {
            let message = format!(
                "{other} has the same key and runtime, so its statements would count here; give each node \
                           its own key, or put {{node}} in spec.sourceRuntime"
            );
            if let Some((verdict @ (NodeVerdict::Verified | NodeVerdict::ExtendedByOutage), _)) =
                results.get_mut(binding)
            {
                *verdict = Outcome::new(Reason::RuntimeNotPerNode, message).into();
            }
        }
        for (key, aggregate) in &mut self.aggregates {
            aggregate.set(name, results.remove(key));
        }
        let is_declared =
            |binding: &str| self.declarations.contains_key(&DeclarationKey::new(Kind::TrustBinding, binding));
        let (status, tracker) = state.report_and_tracker();
        self.changes.keys.extend(tracker.key_changes(name, status, is_declared));
        state.pending_op = state.needed_op(name, plan, self.interval);
        if state.is_empty() {
            self.nodes.remove(name);
        } else if let Some(at) = state.deadline() {
            self.deadlines.insert((at, name.clone()));
        }
    }

    fn summarize(&mut self, plan: &Plan, now: Moment) {
        // A purge is counted like a declaration of its own, and shown in its registry's status.
        let mut purges = BTreeMap::<_, Vec<_>>::new();
        for (aggregate, (_, target)) in self.aggregates.values_mut().zip(plan.entries()) {
            let summary = aggregate.summarize(&target, now);
            if let Some((registry, status)) = target.ok().and_then(|target| details::purge_status(target, summary)) {
                purges.entry(DeclarationKey::new(Kind::IdentityRegistry, registry)).or_default().push(status);
            }
        }
        for (registry, purge) in purges {
            if let Some(summary) = self.aggregates.get_mut(&registry).and_then(|aggregate| aggregate.summary.as_mut()) {
                summary.details.purge = purge;
            }
        }
    }

    /// Returns what has been found since the last call.
    pub fn take_changes(&mut self) -> Changes {
        mem::take(&mut self.changes)
    }

    /// When to advance if nothing happens before.
    pub fn deadline(&self) -> Option<Moment> {
        self.deadlines.first().map(|(at, _)| *at)
    }
}

/// Reading the result, as of the last [`Index::advance`].
impl Index {
    pub fn declarations(&self) -> &Declarations {
        &self.declarations
    }

    /// The compiled declarations. `None` if they have changed since the last advance.
    pub fn plan(&self) -> Option<&Plan> {
        self.plan.as_ref()
    }

    /// A declaration's summary. `None` if the declarations have changed since the last advance.
    pub fn summary(&self, key: &DeclarationKey) -> Option<&Summary> {
        self.plan.as_ref().and(self.aggregates.get(key)?.summary.as_ref())
    }

    pub fn summaries(&self) -> impl Iterator<Item = (&DeclarationKey, &Summary)> {
        self.declarations.keys().filter_map(|key| Some((key, self.summary(key)?)))
    }

    /// A node's verdict for a declaration. `None` if the declaration does not select the node.
    pub fn verdict(&self, key: &DeclarationKey, node: &str) -> Option<&NodeVerdict> {
        self.aggregates.get(key)?.results.get(node).map(|(verdict, _)| verdict)
    }

    /// The verdict of each node that the declaration selects.
    pub fn verdicts<'a>(&'a self, key: &DeclarationKey) -> impl Iterator<Item = (&'a str, &'a NodeVerdict)> + use<'a> {
        let results = self.aggregates.get(key).into_iter().flat_map(|aggregate| &aggregate.results);
        results.map(|(node, (verdict, _))| (&**node, verdict))
    }

    /// How many nodes the declaration selects.
    pub fn selected(&self, key: &DeclarationKey) -> usize {
        self.aggregates.get(key).map_or(0, |aggregate| aggregate.results.len())
    }

    /// Whether any DaemonIdentity selects the node.
    pub fn is_selected(&self, node: &str) -> bool {
        self.aggregates
            .iter()
            .any(|(key, aggregate)| key.kind == Kind::DaemonIdentity && aggregate.results.contains_key(node))
    }

    pub fn nodes(&self) -> impl Iterator<Item = (&str, &NodeFacts)> {
        self.nodes.iter().filter_map(|(name, state)| Some((&**name, state.facts()?)))
    }

    pub fn node(&self, name: &str) -> Option<&NodeFacts> {
        self.nodes.get(name)?.facts()
    }

    /// How many soft reboots the node has reported in the Node's present boot.
    pub fn soft_reboots(&self, node: &str) -> Option<u32> {
        self.nodes.get(node)?.soft_reboots()
    }

    /// What is known of whether the node is up.
    pub fn contact(&self, node: &str) -> Contact {
        self.nodes.get(node).map(|state| state.contact).unwrap_or_default()
    }

    /// The check results in the node's report. `None` unless that report is fresh.
    pub fn fresh_checks(&self, node: &str) -> Option<&[CheckResult]> {
        Some(&self.fresh_status(node)?.checks)
    }

    /// The status of the node's report. `None` unless that report is fresh.
    pub fn fresh_status(&self, node: &str) -> Option<&NodeReportStatus> {
        self.nodes.get(node)?.fresh_status()
    }

    /// Whether the Node is new, and has yet to be Ready and to report.
    pub fn is_joining(&self, node: &str) -> bool {
        self.nodes.get(node).is_some_and(NodeState::is_joining)
    }

    /// Whether only the operator's own start or outage keeps the node's report from being fresh.
    pub fn awaits_renewal(&self, node: &str) -> bool {
        self.nodes.get(node).is_some_and(|state| state.awaits_renewal)
    }

    /// The longest that a healthy node takes to renew its Lease.
    pub fn longest_interval(&self) -> Duration {
        self.nodes.values().map(NodeState::interval).max().unwrap_or_default()
    }

    /// Whether the node's reporter is alive, and has not reported on the present declarations yet.
    pub fn awaiting_report(&self, node: &str) -> bool {
        self.nodes.get(node).is_some_and(|state| state.awaiting_report)
    }

    /// Which write the node's NodeReport or Lease needs next. This is far cheaper than [`Self::object_op`].
    pub fn pending_op(&self, node: &str) -> Option<PendingOp> {
        self.nodes.get(node)?.pending_op
    }

    /// The write that [`Self::pending_op`] names, with its content.
    pub fn object_op(&self, node: &str) -> Option<NodeObjectOp> {
        let state = self.nodes.get(node).filter(|state| state.pending_op.is_some())?;
        state.object_op(node, self.plan.as_ref()?, self.interval)
    }

    /// Whether nothing at all is kept for any node.
    #[cfg(test)]
    pub(crate) fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.deadlines.is_empty()
    }
}
