//! The operator's one loop: take in what has changed, let the rules decide, start the writes that follow.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use kube::Client;
use nodevouch_api::{Key, Kind};
use nodevouch_cluster::Probes;
use nodevouch_rules::{
    Moment,
    election::{Fitness, POLL},
    fleet::{Contact, Fleet},
    rollout::audit,
};
use tokio::sync::mpsc;

use crate::{
    Clock, Options,
    chores::Chores,
    election::Election,
    events::Events,
    gate::Gate,
    metrics,
    statuses::Statuses,
    transitions::Transitions,
    watches::{ReporterPod, Update, Watches},
    webhook::Webhook,
};

/// Past one renewal interval, by which a new replica has seen every live node renew.
const WARM_SLACK: Duration = Duration::from_millis(500);

pub(crate) struct Engine {
    clock: Clock,
    watches: Watches,
    contact: Contact,
    first_contact: Option<Moment>,
    warm: bool,
    fleet: Fleet,
    reporter_pods: BTreeMap<String, ReporterPod>,
    statuses: Statuses,
    chores: Chores,
    gate: Gate,
    transitions: Transitions,
    events: Events,
    probes: Probes,
}

impl Engine {
    pub(crate) fn new(
        client: &Client,
        Options { pod_name, renewals_per_second, gate, .. }: Options,
        inbox: mpsc::Sender<Update>,
        probes: Probes,
        clock: Clock,
    ) -> Self {
        let events = Events::new(client.clone(), pod_name);
        Self {
            clock,
            watches: Watches::start(client, inbox),
            contact: Contact::default(),
            first_contact: None,
            warm: false,
            fleet: Fleet::new(renewals_per_second),
            reporter_pods: BTreeMap::new(),
            statuses: Statuses::new(client.clone(), events.clone()),
            transitions: Transitions::new(client.clone(), events.clone()),
            gate: Gate::new(client.clone(), events.clone(), gate),
            events,
            chores: Chores::new(client.clone()),
            probes,
        }
    }

    pub(crate) async fn run(
        mut self,
        mut inbox: mpsc::Receiver<Update>,
        election: &Election,
        webhook: Option<&Webhook>,
    ) {
        let mut updates = Vec::new();
        loop {
            let (clock, next) = (self.clock, self.turn(election));
            if self.warm && webhook.is_none_or(Webhook::is_serving) {
                self.probes.ready();
            }
            tokio::select! {
                _ = inbox.recv_many(&mut updates, 1024) => {}
                misled = self.statuses.finished(clock) => if misled {
                    self.watches.restart_declarations();
                },
                () = self.chores.finished(clock) => {}
                () = self.gate.finished(clock) => {}
                () = self.transitions.finished(clock) => {}
                () = clock.sleep_until(next) => {}
            }
            updates.drain(..).for_each(|update| self.take(update, election));
        }
    }

    fn take(&mut self, update: Update, election: &Election) {
        let now = self.clock.now();
        if matches!(update, Update::Node(..) | Update::Report(..) | Update::Declaration(..)) {
            self.transitions.stir();
        }
        match update {
            Update::Transitions(update) => self.transitions.take(*update),
            Update::Scrape(reply) => {
                let stands = election.leads(now) && self.contact.holds(now);
                if stands {
                    self.fleet.advance(now);
                }
                let _ = reply.send(metrics::render(stands.then_some((&self.fleet, &self.transitions))));
            }
            Update::Whole(index, whole) => {
                self.watches.set_whole(index, whole);
                election.set_fitness(self.fitness());
                self.contact.set_whole(self.watches.whole());
            }
            Update::Declaration(key, object) => {
                let (declaration, stored) = object.map(|object| *object).unzip();
                self.statuses.set(key.clone(), stored);
                if self.fleet.set_declaration(key, declaration) {
                    self.chores.coalesce(now);
                }
            }
            Update::Node(name, node) => self.fleet.set_node(&name, node, now),
            Update::Report(name, report) => self.fleet.set_report(&name, report),
            Update::Lease { node, lease, listed } => {
                self.fleet.set_lease(&node, lease, self.contact.heard(now).filter(|_| !listed));
            }
            Update::ReporterPod(name, pod) => self.take_pod(name, pod, now),
            Update::Leader { version, vacant } => {
                version.into_iter().for_each(|version| self.contact.watched(version, now));
                if vacant {
                    election.nudge();
                }
                self.confirm_contact(now);
            }
            Update::Probed { version, began, renewed } => {
                if renewed {
                    self.contact.renewed(version, began)
                } else {
                    self.contact.probed(version, began)
                }
                self.confirm_contact(now);
            }
        }
    }

    fn fitness(&self) -> Fitness {
        match (self.watches.whole(), self.warm) {
            (false, _) => Fitness::Unfit,
            (true, false) => Fitness::Cold,
            (true, true) => Fitness::Warm,
        }
    }

    /// A node's reporter is unready if it has pods and none of them is ready. With no pod, it may run some other way.
    fn take_pod(&mut self, name: String, pod: Option<ReporterPod>, now: Moment) {
        let before = self.reporter_pods.remove(&name);
        let node = pod.as_ref().or(before.as_ref()).map(|pod| pod.node.clone());
        let known_ready = pod.as_ref().is_some_and(|pod| pod.ready);
        self.reporter_pods.extend(pod.map(|pod| (name, pod)));
        if let Some(node) = node {
            let best = || self.reporter_pods.values().filter(|pod| pod.node == node).map(|pod| pod.ready).max();
            let unready = !known_ready && best() == Some(false);
            self.fleet.set_reporter_unready(&node, unready, now);
        }
    }

    fn confirm_contact(&mut self, now: Moment) {
        if !self.watches.whole() {
            return;
        }
        if let Some(gap) = self.contact.confirm(now) {
            tracing::info!(seconds = gap.to.since(gap.from).as_secs(), "in contact with the cluster again");
            self.fleet.excuse(gap);
            self.transitions.in_contact = Some(now);
        }
        if self.contact.watch_is_dead() {
            self.contact.lose();
            self.watches.restart();
        }
    }

    /// Gives the time of the next turn, if nothing happens before.
    fn turn(&mut self, election: &Election) -> Moment {
        let now = self.clock.now();
        self.probes.turned();
        // While cut off we know nothing new, and write nothing: validUntil then runs out, as it should.
        if !self.contact.holds(now) {
            return now + POLL;
        }
        self.fleet.set_accepts_stops(self.transitions.accepts_stops());
        self.fleet.advance(now);
        if !self.warm && now >= *self.first_contact.get_or_insert(now) + self.fleet.longest_interval() + WARM_SLACK {
            self.warm = true;
            election.set_fitness(self.fitness());
        }
        let (mut deadlines, key_changes) = (vec![self.fleet.deadline()], self.fleet.take_key_changes());
        let mut process_changes = self.fleet.take_process_changes();
        process_changes.retain(|change| !self.transitions.explains(change));
        if election.leads(self.clock.now()) {
            let unattributed =
                process_changes.iter().map(|change| audit::unattributed(change, &self.fleet, Timestamp::now()));
            for line in unattributed.chain(self.transitions.alarms.drain(..)) {
                let daemon = Key::new(Kind::DaemonIdentity, line.daemon.as_deref().unwrap_or_default());
                self.events.audit(&line, self.statuses.uid(&daemon).unwrap_or_default());
            }
            deadlines.push(self.statuses.write(&self.fleet, now));
            key_changes.iter().for_each(|change| self.statuses.announce(change));
            deadlines.push(self.gate.write(&mut self.fleet, &mut self.transitions.alarms, now));
            // Bad news goes ahead of new work for the nodes.
            if !self.statuses.revoking() {
                deadlines.push(self.chores.write(&self.fleet, now));
                deadlines.push(Some(self.transitions.write(&self.fleet, now)));
            }
        }
        deadlines.into_iter().flatten().fold(now + POLL, Moment::min)
    }
}
