//! The operator: the real fleet, contact and status rules, wired as its engine wires them.

use std::{num::NonZeroU32, sync::LazyLock, time::Duration};

use jiff::Timestamp;
use nodevouch_api::{DeclarationStatus, Key, Kind, NodeReportSpec};
use nodevouch_rules::{
    Moment,
    election::LEASE_DURATION,
    fleet::{Contact, Fleet, Hold, NodeFacts, Owned, ReportFacts},
    plan::{Declaration, Plan, report_spec, spec_digest},
};
use serde_json::{Value, json};

use crate::{
    Dice, NODES, Sabotage,
    cluster::{Cluster, Object},
};

pub static KEY: LazyLock<Key> = LazyLock::new(|| Key::new(Kind::DaemonIdentity, "d"));
pub static SPEC: LazyLock<NodeReportSpec> =
    LazyLock::new(|| report_spec(&Plan::compile(&[(KEY.clone(), declaration())].into()).whatever_its_labels(""), 2));

fn declaration() -> Declaration {
    Declaration::read(KEY.kind, "uid", &json!({"unit": "d", "user": "root"}))
}

pub struct Operator {
    fleet: Fleet,
    contact: Contact,
    whole: bool,
    started_at: u64,
    /// Frozen or dead until then.
    wakes_at: u64,
    /// Nobody has led since then. Until then it may be another replica, which writes no status.
    pub leaderless_at: u64,
    /// It only reads that Lease until then.
    pub leads_at: u64,
    leader_version: u64,
    probes_at: u64,
    stored: Option<DeclarationStatus>,
}

impl Operator {
    pub fn new(now: u64) -> Self {
        let mut fleet = Fleet::new(NonZeroU32::new(50).unwrap());
        fleet.set_declaration(KEY.clone(), Some(declaration()));
        for node in 0..NODES {
            fleet.set_node(&node.to_string(), Some((NodeFacts::default(), Duration::MAX)), Moment::default());
        }
        Self {
            fleet,
            contact: Contact::default(),
            whole: false,
            started_at: now,
            wakes_at: 0,
            leaderless_at: 0,
            leads_at: 0,
            leader_version: 0,
            probes_at: 0,
            stored: None,
        }
    }

    /// Gives the status, if it has written one.
    pub fn step(
        &mut self,
        cluster: &mut Cluster,
        dice: &mut Dice,
        sabotage: Option<Sabotage>,
        now: u64,
    ) -> Option<Value> {
        if dice.every(100) {
            if dice.random.u8(..3) == 0 {
                *self = Self { stored: self.stored.take(), ..Self::new(now) };
            }
            self.wakes_at = now + dice.random.u64(..50_000);
            (self.leaderless_at, self.leads_at) = (now, self.wakes_at);
            // Its place in the watch history may be gone by then.
            if dice.random.u8(..3) == 0 {
                self.lose_watches();
            }
            if dice.random.u8(..3) > 0 {
                let away = self.wakes_at - now;
                self.leaderless_at += dice.random.u64(..=away / 2) + if dice.random.u8(..4) == 0 { away } else { 0 };
                self.leads_at = self.wakes_at.max(self.leaderless_at) + LEASE_DURATION.as_millis() as u64;
            }
        }
        if now < self.leaderless_at && now.is_multiple_of(1000) && cluster.is_up(now) {
            self.renew(cluster, now);
        }
        if now < self.wakes_at {
            return None;
        }
        let moment = Moment(Duration::from_millis(now - self.started_at));
        if !cluster.is_up(now) || cluster.breaks_watches(dice, now) || self.contact.watch_is_dead() {
            self.lose_watches();
            return None;
        }
        let listed = !std::mem::replace(&mut self.whole, true);
        let mut events = if listed { cluster.list() } else { Vec::new() };
        let seen_at = (sabotage == Some(Sabotage::ListsAreRenewals)).then_some(moment);
        events.drain(..).for_each(|(node, object)| self.take(node, object, seen_at, moment));
        if now >= self.probes_at {
            self.probes_at = now + 1000;
            let leads = now >= self.leads_at;
            if leads {
                self.renew(cluster, now);
            }
            match leads || sabotage == Some(Sabotage::AnyVersionIsYoung) {
                true => self.contact.renewed(self.leader_version.to_string(), moment),
                false => self.contact.probed(self.leader_version.to_string(), moment),
            }
            self.confirm(moment);
        }
        for (node, object) in cluster.watch(now) {
            let seen_at = matches!(object, Object::Lease(_)).then(|| self.contact.heard(moment)).flatten();
            self.take(node, object, seen_at, moment);
        }
        self.contact.holds(moment).then_some(())?;
        self.fleet.advance(moment);
        (now >= self.leads_at).then_some(())?;
        let wall = Timestamp::from_millisecond(now as i64).unwrap();
        let status = self.fleet.summary(&KEY)?.update(self.stored.as_ref(), 1, wall)?;
        let status = json!(self.stored.insert(status));
        (sabotage != Some(Sabotage::ReadyIsNotRevoked) || status["conditions"][0]["status"] == "True").then_some(status)
    }

    fn confirm(&mut self, now: Moment) {
        self.contact.confirm(now).into_iter().for_each(|gap| self.fleet.excuse(gap));
    }

    fn lose_watches(&mut self) {
        self.contact.lose();
        self.whole = false;
    }

    fn renew(&mut self, cluster: &mut Cluster, now: u64) {
        self.leader_version = now;
        cluster.store(NODES, Object::Leader(now));
    }

    fn take(&mut self, node: usize, object: Object, seen_at: Option<Moment>, now: Moment) {
        let (name, owned) = (node.to_string(), Owned { uid: String::new(), node_uid: Some(String::new()) });
        match object {
            Object::Boot(boot) => {
                self.fleet.set_node(
                    &name,
                    Some((NodeFacts { boot_id: Some(boot), ..Default::default() }, Duration::MAX)),
                    now,
                );
            }
            Object::Report(status) => {
                let (spec, renew_interval_seconds) = (Some(spec_digest(&SPEC)), Some(2));
                self.fleet.set_report(
                    &name,
                    Some(ReportFacts { object: owned, spec, renew_interval_seconds, status: Some(status) }),
                );
            }
            Object::Lease(beat) => self.fleet.set_lease(&name, Some((owned, Hold::Held(beat))), seen_at),
            Object::Leader(version) => {
                self.contact.watched(version.to_string(), now);
                self.confirm(now);
            }
        }
    }
}
