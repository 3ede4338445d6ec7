//! The [`Controller`]: the whole operator as one state machine. The binary and the simulations drive the same object.

use std::{
    collections::{BTreeSet, VecDeque},
    num::NonZeroU32,
    time::Duration,
};

use nodevouch_api::{AuditEvent, DeclarationKey, Kind};
use nodevouch_model::{Clocks, Moment};

use crate::{
    audit::{self, AuditTrail},
    audit_checkpoint::Trouble,
    audit_line::AuditLine,
    election::{Eligibility, POLL},
    event::{Event, Notice, Resource},
    gate::{GateLimits, GateReconciler, Gates},
    index::{Changes, Index},
    node_objects::NodeObjectReconciler,
    queue::WriteQueue,
    reboot_condition,
    rollout::{Repairs, RolloutObject, Rollouts},
    rollout_writes::RolloutReconciler,
    status::StatusReconciler,
    watch_health::WatchHealth,
    write::{Request, Write, WriteKey, WriteResult},
};

/// A new replica is warm after one renewal interval plus this margin. By then it has seen every live node renew.
const WARM_UP_SLACK: Duration = Duration::from_millis(500);

/// How long a new replica waits for the policy before it gives verdicts without it. The policy decides whether a stop
/// counts as an override.
const POLICY_WAIT: Duration = Duration::from_secs(5);

/// The operator's settings.
pub struct Config {
    /// The most Lease renewals that the whole fleet may make.
    pub renewals_per_second: NonZeroU32,
    pub gate: GateLimits,
    /// The operator's own user name, by which it knows its repair proposals.
    pub operator: String,
}

/// Every replica runs a controller, so that a standby is warm when it takes over. Only the leader's controller
/// returns writes.
///
/// Drive it in a loop:
///
/// 1. Pass each event to [`Self::handle`], and then [`Event::Tick`].
/// 2. Act on every notice of [`Self::poll_notice`], and only then start every write of [`Self::poll_write`]. A write
///    may record that an audit line has been printed.
/// 3. Wait for the next event, or until [`Self::poll_timeout`].
#[derive(Debug)]
pub struct Controller {
    unsynced: BTreeSet<Resource>,
    watch_health: WatchHealth,
    first_healthy: Option<Moment>,
    warm: bool,
    leads_until: Option<Moment>,

    index: Index,
    statuses: StatusReconciler,
    gate: GateReconciler,
    node_objects: NodeObjectReconciler,
    rollouts: RolloutReconciler,
    audit: AuditTrail,

    pub(crate) queue: WriteQueue,
    notices: VecDeque<Notice>,
    /// The last event was a tick of a leader with healthy watches, so writes may be taken from the queue.
    may_write: bool,
    last_tick: Moment,
    next_tick: Moment,
}

/// The controller's state, for metrics.
pub struct View<'a> {
    pub index: &'a Index,
    pub gates: &'a Gates,
    pub rollouts: &'a Rollouts,
    pub repairs: &'a Repairs,
    /// The watches that hold up rollouts and repairs.
    pub unsynced: &'a BTreeSet<Resource>,
}

impl Controller {
    pub fn new(config: Config) -> Self {
        Self {
            unsynced: Resource::all().collect(),
            watch_health: WatchHealth::default(),
            first_healthy: None,
            warm: false,
            leads_until: None,
            index: Index::new(config.renewals_per_second),
            statuses: StatusReconciler::default(),
            gate: GateReconciler::new(config.gate),
            node_objects: NodeObjectReconciler::default(),
            rollouts: RolloutReconciler::new(config.operator),
            audit: AuditTrail::default(),
            queue: WriteQueue::default(),
            notices: VecDeque::new(),
            may_write: false,
            last_tick: Moment::default(),
            next_tick: Moment::default(),
        }
    }

    /// Takes in one event.
    pub fn handle(&mut self, event: Event, clocks: Clocks) {
        let now = clocks.now;
        self.may_write = false;
        self.rollouts.drop_effects();
        match event {
            Event::Watch { resource, synced } => self.set_synced(resource, synced, now),
            Event::Declaration(key, object) => {
                let (declaration, stored) = object.map(|object| *object).unzip();
                self.statuses.set(key.clone(), stored);
                if self.index.set_declaration(key, declaration) {
                    self.node_objects.declaration_edited(now);
                    self.audit.specs_changed = true;
                }
                self.rollouts.mark_dirty();
            }
            Event::Node(name, node) => {
                self.index.set_node(&name, node, now);
                self.rollouts.mark_dirty();
            }
            Event::Report(name, report) => {
                self.index.set_report(&name, report.map(|report| *report));
                self.rollouts.mark_dirty();
            }
            Event::Lease { node, lease, listed } => {
                let seen_at = self.watch_health.node_lease_delivered(now).filter(|_| !listed);
                self.index.set_lease(&node, lease, seen_at);
            }
            Event::ReporterPod(name, pod) => self.index.set_reporter_pod(name, pod, now),
            Event::Rollout(object) => self.set_rollout_object(object, now),
            Event::History(node, history) => {
                let since = clocks.timestamp().saturating_sub(crate::rollout::unattributed::WINDOW).unwrap_or_default();
                for daemon in self.audit.histories.set(&node, history, since) {
                    self.rollouts.rollouts.unattributed.record(daemon, &node, now);
                }
            }
            Event::AuditCheckpoint(stored) => self.audit.set_stored(stored),
            Event::LeaderLease { version, vacant } => {
                if let Some(version) = version {
                    self.watch_health.leader_lease_delivered(version, now);
                }
                if vacant {
                    self.notices.push_back(Notice::LeaderLeaseVacant);
                }
                self.check_watch_health(now);
            }
            Event::Probed { version, began, renewed } => {
                if renewed {
                    self.watch_health.probe_wrote(version, began);
                } else {
                    self.watch_health.probe_read(version, began);
                }
                self.check_watch_health(now);
            }
            Event::Leadership { until } => {
                self.leads_until = until;
                if !self.leads(now) {
                    self.audit.stand_by(now);
                }
            }
            Event::Written { key, result } => self.finish_write(key, result, now),
            Event::Tick => self.tick(clocks),
        }
    }

    /// The next write to start. There are writes only right after an [`Event::Tick`].
    ///
    /// Read the clock anew for each call: the tick may have taken so long that the leadership has run out.
    pub fn poll_write(&mut self, clocks: Clocks) -> Option<Write> {
        if !self.may_write || !self.leads(clocks.now) {
            return None;
        }
        while let Some(key) = self.queue.next(self.node_objects.paused_until().is_some(), clocks.now) {
            match self.start_write(&key, clocks) {
                Some(request) => return Some(Write { retries: self.queue.start(&key), key, request }),
                None => self.queue.remove(&key),
            }
        }
        None
    }

    /// The next notice to act on.
    pub fn poll_notice(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    /// When to send the next [`Event::Tick`], if no other event comes before.
    pub fn poll_timeout(&self) -> Moment {
        self.queue.deadline(self.last_tick).map_or(self.next_tick, |deadline| deadline.min(self.next_tick))
    }

    /// How this replica should stand in the election.
    pub fn eligibility(&self) -> Eligibility {
        match (self.can_give_verdicts(), self.warm) {
            (false, _) => Eligibility::Unsynced,
            (true, false) => Eligibility::Cold,
            (true, true) => Eligibility::Warm,
        }
    }

    /// Whether this replica has had the time to see every live node renew.
    pub fn is_warm(&self) -> bool {
        self.warm
    }

    /// The state right after a tick. Absent unless this replica leads and its watches are healthy.
    pub fn view(&self) -> Option<View<'_>> {
        self.may_write.then(|| View {
            index: &self.index,
            gates: self.gate.gates(),
            rollouts: &self.rollouts.rollouts,
            repairs: &self.rollouts.repairs,
            unsynced: &self.unsynced,
        })
    }

    fn leads(&self, now: Moment) -> bool {
        self.leads_until.is_some_and(|until| now < until)
    }

    /// Whether every watch that verdicts depend on is synced.
    fn can_give_verdicts(&self) -> bool {
        !self.unsynced.iter().any(|resource| resource.is_needed_for_verdicts())
    }

    fn set_rollout_object(&mut self, object: RolloutObject, now: Moment) {
        let rollouts = &self.rollouts.rollouts;
        if let RolloutObject::Proposal(name, new) = &object
            && let Some(old) = rollouts.proposals.get(name)
            && new.as_ref().is_none_or(|new| new.uid != old.uid)
        {
            self.audit.proposal_deleted(old, rollouts, now);
        }
        self.audit.specs_changed |= matches!(object, RolloutObject::Policy(_));
        self.rollouts.set(object);
    }

    fn set_synced(&mut self, resource: Resource, synced: bool, now: Moment) {
        self.audit.specs_changed |= resource == Resource::Policy;
        if synced {
            self.unsynced.remove(&resource);
        } else {
            self.unsynced.insert(resource);
        }
        if resource.is_needed_for_verdicts() {
            self.watch_health.set_synced(self.can_give_verdicts());
        } else if synced {
            self.rollouts.outage_ended(now);
        }
    }

    fn check_watch_health(&mut self, now: Moment) {
        if !self.can_give_verdicts() {
            return;
        }
        if let Some(outage) = self.watch_health.confirm(now) {
            self.index.extend_for_outage(outage);
            self.gate.outage_ended(now);
            self.rollouts.outage_ended(now);
            self.notices.push_back(Notice::OutageEnded(outage.to.since(outage.from)));
        }
        if self.watch_health.watch_is_dead() {
            self.watch_health.mark_lost();
            self.notices.push_back(Notice::RelistEverything);
        }
    }

    fn tick(&mut self, clocks: Clocks) {
        let now = clocks.now;
        self.last_tick = now;
        self.next_tick = now + POLL;
        // With unhealthy watches we know nothing new, and write nothing. Each `validUntil` then runs out, as it must.
        if !self.watch_health.is_healthy(now) {
            return;
        }
        let first_healthy = *self.first_healthy.get_or_insert(now);
        if self.unsynced.contains(&Resource::Policy) && now < first_healthy + POLICY_WAIT {
            return;
        }
        let changes = self.advance_index(now);
        for (daemon, failing) in self.gate.observe(&self.index, &changes, now) {
            let declaration = self.statuses.stored_state(&DeclarationKey::new(Kind::DaemonIdentity, &daemon));
            // Replicas must agree on the line's id. For a declaration that is deleted, they have only the minute to go
            // by.
            let occasion = (&failing, declaration.ok_or(clocks.wall / 60_000));
            self.audit.keep(audit::gate_lifted(&daemon, &failing, clocks).on_occasion(occasion), now);
        }
        self.wake_at(self.index.deadline());
        if !self.warm {
            self.warm = now >= first_healthy + self.index.longest_interval() + WARM_UP_SLACK;
        }
        if self.leads(now) {
            if !self.unsynced.contains(&Resource::AuditCheckpoint) {
                self.audit.lead(clocks);
            }
            self.announce_keys(changes);
            let troubles = self.queue_writes(clocks);
            self.print_audit_trail(troubles, clocks);
            self.may_write = true;
        }
    }

    /// Brings the verdicts up to date, and queues the writes of the changed nodes' objects. A standby does this too.
    fn advance_index(&mut self, now: Moment) -> Changes {
        let accepts_stops = self.rollouts.rollouts.policy.as_ref().is_ok_and(|policy| policy.spec.accepts_stops());
        self.index.set_accepts_stops(accepts_stops);
        self.index.advance(now);
        let changes = self.index.take_changes();
        self.node_objects.reconcile(changes.nodes.iter().map(|name| &**name), &self.index, &mut self.queue, now);
        reboot_condition::reconcile(changes.nodes.iter().map(|name| &**name), &self.index, &mut self.queue);
        changes
    }

    /// Returns the audit lines of the troubles that have begun.
    fn queue_writes(&mut self, clocks: Clocks) -> Vec<AuditLine> {
        let mut troubles = Vec::new();
        let next_status = self.statuses.reconcile(&self.index, &mut self.queue, clocks);
        self.wake_at(next_status);
        let rollouts = &mut self.rollouts.rollouts;
        rollouts.awaiting_taint = self.gate.set_stops(rollouts.stops(), clocks.now);
        for daemon in self.gate.reconcile(&mut self.queue, clocks.now) {
            let message = "its gate has reached the cap, so some Nodes that it would taint stay in service";
            troubles.push(AuditLine::of_daemon(AuditEvent::GateCapped, &daemon, None, message, clocks.timestamp()));
        }
        self.wake_at(self.gate.deadline());
        self.wake_at(self.node_objects.paused_until());
        // Rollouts wait while a write that removes `Ready: True` is pending. Its completion triggers a tick.
        if !self.queue.is_revoking() && self.unsynced.is_empty() {
            troubles.extend(self.rollouts.reconcile(&self.index, &mut self.queue, clocks));
            self.wake_at(Some(self.rollouts.deadline()));
        }
        troubles
    }

    /// Adds a notice for each changed node key.
    fn announce_keys(&mut self, changes: Changes) {
        for change in changes.keys {
            if let Some(uid) = self.statuses.uid(&DeclarationKey::new(Kind::TrustBinding, &change.binding)) {
                self.notices.push_back(Notice::KeyChanged { binding_uid: uid.into(), change });
            }
        }
    }

    /// Adds a notice for each audit line that has not been printed, those of the new `troubles` included.
    fn print_audit_trail(&mut self, troubles: Vec<AuditLine>, clocks: Clocks) {
        let RolloutReconciler { rollouts, repairs, .. } = &self.rollouts;
        let lasts = |Trouble { event, daemon, node }: &Trouble| match (event, node) {
            (_, Some(node)) => repairs.has_incident(daemon, node),
            (AuditEvent::GateCapped, _) => self.gate.gates().over_cap().contains_key(daemon),
            (AuditEvent::RepairSuspended, _) => repairs.suspended().any(|name| name == daemon),
            _ => rollouts.unattributed.widespread().contains_key(daemon),
        };
        self.audit.end_troubles(lasts, clocks.now);
        let troubles: Vec<_> = troubles.into_iter().filter_map(|line| self.audit.trouble_began(line)).collect();
        let knows_policy = !self.unsynced.contains(&Resource::Policy);
        let lines = self.audit.reconcile(&self.index, rollouts, knows_policy, &mut self.queue, clocks);
        for mut line in lines.into_iter().chain(troubles) {
            line.provider_id = line.node.as_ref().and_then(|node| self.index.node(node)?.provider_id.clone());
            let of_declaration = || Some(self.statuses.uid(&line.object.parse().ok()?)?.to_owned());
            let uid = line.proposal_uid.clone().or_else(of_declaration);
            self.notices.push_back(Notice::Audit { line: line.into(), uid });
        }
    }

    fn wake_at(&mut self, deadline: Option<Moment>) {
        self.next_tick = deadline.map_or(self.next_tick, |deadline| deadline.min(self.next_tick));
    }

    /// Asks the key's owner for the write that it needs now.
    fn start_write(&mut self, key: &WriteKey, clocks: Clocks) -> Option<Request> {
        match key {
            WriteKey::Status(declaration) => self.statuses.start_write(declaration, &self.index, clocks),
            WriteKey::Gate(node) => self.gate.start_write(node, &self.index, clocks.now),
            WriteKey::RebootCondition(node) => reboot_condition::needed_write(node, &self.index),
            WriteKey::NodeObjects(node) => {
                Some(Request::NodeObject { node: node.clone(), op: self.index.object_op(node)? })
            }
            WriteKey::Rollout(key) => self.rollouts.start_write(key).map(Request::Rollout),
            WriteKey::Audit(key) => self.audit.start_write(key),
        }
    }

    fn finish_write(&mut self, key: WriteKey, result: WriteResult, now: Moment) {
        self.queue.finish(&key, result.is_accepted(), now);
        match key {
            WriteKey::Status(declaration) => {
                if self.statuses.finish_write(&declaration, &result, now) {
                    self.notices.push_back(Notice::RelistDeclarations);
                }
            }
            WriteKey::Gate(_) | WriteKey::RebootCondition(_) | WriteKey::NodeObjects(_) | WriteKey::Audit(_) => {}
            WriteKey::Rollout(key) => {
                if self.rollouts.finish_write(key, result, &mut self.queue, now) {
                    self.notices.push_back(Notice::RelistPolicyAndApprovals);
                }
            }
        }
    }
}
