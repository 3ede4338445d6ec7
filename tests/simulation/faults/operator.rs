//! The operator: the real [`Controller`], with a simulated election and simulated watches.

use std::{num::NonZeroU32, sync::LazyLock, time::Duration};

use nodevouch_api::{CountOrPercent, DeclarationKey, DeclarationStatus, Kind, NodeReportSpec};
use nodevouch_control::{
    Config, Controller, Event, Notice, Resource,
    election::{LEASE_DURATION, RENEW_DEADLINE},
    gate::GateLimits,
    objects::{LeaseState, NodeFacts, OwnedObject, ReportFacts, SpecFacts, StoredDeclaration},
    write::{Request, WriteResult},
};
use nodevouch_model::{
    Clocks, Moment,
    plan::{Declaration, Plan, report_spec},
};
use serde_json::{Value, json};

use super::{
    Faults, NODES, Sabotage,
    cluster::{Cluster, Object},
};

pub static KEY: LazyLock<DeclarationKey> = LazyLock::new(|| DeclarationKey::new(Kind::DaemonIdentity, "d"));
pub static SPEC: LazyLock<NodeReportSpec> = LazyLock::new(|| {
    report_spec(&Plan::compile(&[(KEY.clone(), declaration())].into()).selecting_ignoring_labels(""), 2)
});

fn declaration() -> Declaration {
    Declaration::read(KEY.kind, "uid", &json!({"unit": "d", "user": "root"}))
}

pub struct Operator {
    controller: Controller,
    clocks: Clocks,
    synced: bool,
    started_at: u64,
    /// The operator is frozen or dead until then.
    wakes_at: u64,
    /// When the leader's Lease stops being renewed. Until then another replica may lead, which writes no status.
    pub leaderless_at: u64,
    /// Until then this replica only reads the leader's Lease.
    pub leads_at: u64,
    leader_version: u64,
    probes_at: u64,
    stored: Option<DeclarationStatus>,
}

impl Operator {
    pub fn new(now: u64) -> Self {
        let gate = GateLimits { grace: Duration::MAX, cap: CountOrPercent::Count(1) };
        let config = Config { renewals_per_second: NonZeroU32::new(50).unwrap(), gate, operator: String::new() };
        let mut operator = Self {
            controller: Controller::new(config),
            clocks: Clocks { now: Moment::default(), wall: now },
            synced: false,
            started_at: now,
            wakes_at: 0,
            leaderless_at: 0,
            leads_at: 0,
            leader_version: 0,
            probes_at: 0,
            stored: None,
        };
        for node in 0..NODES {
            operator.send(Event::Node(node.to_string(), Some((NodeFacts::default(), Duration::MAX))));
        }
        operator
    }

    /// Runs one step. Returns the status, if the operator has written one.
    pub fn step(
        &mut self,
        cluster: &mut Cluster,
        faults: &mut Faults,
        sabotage: Option<Sabotage>,
        now: u64,
    ) -> Option<Value> {
        if faults.every(100) {
            self.inject_faults(faults, now);
        }
        if now < self.leaderless_at && now.is_multiple_of(1000) && cluster.is_up(now) {
            self.renew(cluster, now);
        }
        if now < self.wakes_at {
            return None;
        }
        self.clocks = Clocks { now: Moment(Duration::from_millis(now - self.started_at)), wall: now };
        let must_relist = std::iter::from_fn(|| self.controller.poll_notice())
            .any(|notice| matches!(notice, Notice::RelistEverything));
        if !cluster.is_up(now) || cluster.breaks_watches(faults, now) || must_relist {
            self.set_synced(false);
            return None;
        }
        let mut delivered = Vec::new();
        if !self.synced {
            for (node, object) in cluster.list() {
                match object {
                    Object::Lease(_) if sabotage == Some(Sabotage::ListsAreRenewals) => delivered.push((node, object)),
                    _ => self.deliver(node, object, true),
                }
            }
            self.show_declaration();
            self.set_synced(true);
            // The sabotage passes the listed Leases off as events of a healthy watch.
            if !delivered.is_empty() {
                self.send(Event::Probed { version: "listed".into(), began: self.clocks.now, renewed: true });
                self.send(Event::LeaderLease { version: Some("listed".into()), vacant: false });
            }
        }
        if now >= self.probes_at {
            self.probes_at = now + 1000;
            self.run_election(cluster, sabotage, now);
        }
        for (node, object) in delivered.into_iter().chain(cluster.watch(now)) {
            self.deliver(node, object, false);
        }
        self.send(Event::Tick);
        let status = self.write()?;
        let is_lost = sabotage == Some(Sabotage::ReadyIsNotRevoked) && status["conditions"][0]["status"] != "True";
        if is_lost { None } else { Some(status) }
    }

    /// Freezes or restarts the operator, which perhaps loses its watches or its leadership meanwhile.
    fn inject_faults(&mut self, faults: &mut Faults, now: u64) {
        if faults.random.u8(..3) == 0 {
            *self = Self { stored: self.stored.take(), ..Self::new(now) };
        }
        self.wakes_at = now + faults.random.u64(..50_000);
        self.leaderless_at = now;
        self.leads_at = self.wakes_at;
        // The operator's place in the watch history may be gone by then.
        if faults.random.u8(..3) == 0 {
            self.set_synced(false);
        }
        if faults.random.u8(..3) > 0 {
            let away = self.wakes_at - now;
            self.leaderless_at += faults.random.u64(..=away / 2) + if faults.random.u8(..4) == 0 { away } else { 0 };
            self.leads_at = self.wakes_at.max(self.leaderless_at) + LEASE_DURATION.as_millis() as u64;
        }
    }

    fn run_election(&mut self, cluster: &mut Cluster, sabotage: Option<Sabotage>, now: u64) {
        let leads = now >= self.leads_at;
        if leads {
            self.renew(cluster, now);
        }
        let renewed = leads || sabotage == Some(Sabotage::AnyVersionIsRecent);
        self.send(Event::Leadership { until: leads.then(|| self.clocks.now + RENEW_DEADLINE) });
        self.send(Event::Probed { version: self.leader_version.to_string(), began: self.clocks.now, renewed });
    }

    /// Stores the status, if the controller writes one. Only the reporters make the nodes' objects here.
    fn write(&mut self) -> Option<Value> {
        let mut written = None;
        for write in Vec::from_iter(std::iter::from_fn(|| self.controller.poll_write(self.clocks))) {
            self.send(Event::Written { key: write.key, result: WriteResult::Accepted });
            if let Request::Status { status, .. } = write.request {
                written = Some(json!(self.stored.insert(*status)));
                self.show_declaration();
            }
        }
        written
    }

    fn send(&mut self, event: Event) {
        self.controller.handle(event, self.clocks);
    }

    fn set_synced(&mut self, synced: bool) {
        self.synced = synced;
        Resource::all().for_each(|resource| self.send(Event::Watch { resource, synced }));
    }

    /// Delivers the declaration with its stored status.
    fn show_declaration(&mut self) {
        let version = self.clocks.wall.to_string();
        let stored = StoredDeclaration {
            uid: String::new(),
            version,
            generation: 1,
            spec: Value::Null,
            status: self.stored.clone(),
        };
        self.send(Event::Declaration(KEY.clone(), Some((declaration(), stored).into())));
    }

    fn renew(&mut self, cluster: &mut Cluster, now: u64) {
        self.leader_version = now;
        cluster.store(NODES, Object::Leader(now));
    }

    fn deliver(&mut self, node: usize, object: Object, listed: bool) {
        let node = node.to_string();
        let owned = OwnedObject { uid: String::new(), node_uid: Some(String::new()) };
        self.send(match object {
            Object::Boot(boot) => {
                Event::Node(node, Some((NodeFacts { boot_id: Some(boot), ..Default::default() }, Duration::MAX)))
            }
            Object::Report(status) => {
                let spec = Some(SpecFacts::of(&SPEC));
                Event::Report(node, Some(ReportFacts { object: owned, spec, status: Some(*status) }.into()))
            }
            Object::Lease(heartbeat) => {
                Event::Lease { node, lease: Some((owned, LeaseState::Held(heartbeat))), listed }
            }
            Object::Leader(version) => Event::LeaderLease { version: Some(version.to_string()), vacant: false },
        });
    }
}
