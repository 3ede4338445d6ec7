//! A real [`Controller`] that sees the simulated cluster through watches which the test delivers one at a time.

use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};

use nodevouch_api::{CountOrPercent, Kind};
use nodevouch_model::{
    plan::{Plan, identity_digest, report_spec},
    testing::{at, clocks, declare, wall},
};
use serde_json::json;

use super::{Hosts, OPERATOR, hosts::executor};
use crate::{
    Config, Controller, Event, Notice, Resource,
    gate::GateLimits,
    objects::{Heartbeat, LeaseState, OwnedObject, ReportFacts, SpecFacts, StoredDeclaration},
    rollout::{Effect, RolloutObject, Rollouts},
    write::{Request, WriteKey, WriteResult},
};

/// A replica of the operator that always takes itself for the leader.
pub(super) struct Replica {
    controller: Controller,
    now: f64,
    /// The digest of the identity that every node is asked to check.
    identity_digest: String,
    /// Every node's whole spec.
    spec: SpecFacts,
    /// Which nodes' reporters were alive when the hosts were last delivered.
    alive: Vec<(String, OwnedObject)>,
    has_listed: bool,
    pub(super) notices: Vec<Notice>,
}

impl Replica {
    pub(super) fn new(now: f64) -> Self {
        let gate = GateLimits { grace: Duration::MAX, cap: CountOrPercent::Count(1) };
        let controller =
            Controller::new(Config { renewals_per_second: NonZeroU32::MAX, gate, operator: OPERATOR.into() });
        let (key, declaration) =
            declare(Kind::DaemonIdentity, "d", json!({"unit": "d", "user": "root", "sensitivity": ["Routine"]}));
        let spec =
            report_spec(&Plan::compile(&[(key.clone(), declaration.clone())].into()).selecting_ignoring_labels(""), 2);
        let mut replica = Self {
            controller,
            now,
            identity_digest: identity_digest(&spec.identities[0]),
            spec: SpecFacts::of(&spec),
            alive: Vec::new(),
            has_listed: false,
            notices: Vec::new(),
        };
        let stored = StoredDeclaration {
            uid: String::new(),
            version: String::new(),
            generation: 1,
            spec: json!({}),
            status: None,
        };
        replica.send(Event::Declaration(key, Some((declaration, stored).into())));
        replica.send(Event::Leadership { until: Some(at(1e6)) });
        replica
    }

    pub(super) fn send(&mut self, event: Event) {
        self.controller.handle(event, clocks(self.now));
    }

    pub(super) fn set_time(&mut self, now: f64) {
        self.now = now;
    }

    pub(super) fn has_listed(&self) -> bool {
        self.has_listed
    }

    /// Delivers everything but the approvals, and marks every watch as synced.
    pub(super) fn list(&mut self, store: &Rollouts, hosts: &Hosts) {
        self.see_proposals(store);
        self.see_transitions(store);
        self.see_slots_and_policy(store);
        self.see_hosts(hosts);
        Resource::all().for_each(|resource| self.send(Event::Watch { resource, synced: true }));
        self.has_listed = true;
    }

    /// Delivers every object of one kind. No object is deleted in this simulation.
    fn see<T: Clone>(&mut self, all: &BTreeMap<String, T>, object: fn(String, Option<Box<T>>) -> RolloutObject) {
        all.iter().for_each(|(name, one)| self.send(Event::Rollout(object(name.clone(), Some(one.clone().into())))));
    }

    pub(super) fn see_approvals(&mut self, store: &Rollouts) {
        self.see(&store.approvals, RolloutObject::Approval);
    }

    pub(super) fn see_proposals(&mut self, store: &Rollouts) {
        self.see(&store.proposals, RolloutObject::Proposal);
    }

    pub(super) fn see_transitions(&mut self, store: &Rollouts) {
        self.see(&store.transitions, RolloutObject::Transition);
    }

    pub(super) fn see_slots_and_policy(&mut self, store: &Rollouts) {
        self.send(Event::Rollout(RolloutObject::Slots(store.slots.clone())));
        self.send(Event::Rollout(RolloutObject::Policy(store.policy.clone().into())));
    }

    /// Delivers each host as a Node, a NodeReport, an executor and a Lease. The reporter of a silent host has shut down.
    pub(super) fn see_hosts(&mut self, hosts: &Hosts) {
        self.alive.clear();
        for (name, host) in &hosts.by_name {
            let object = OwnedObject { uid: name.clone(), node_uid: Some(host.facts.uid.clone()) };
            let unit = nodevouch_api::UnitEvidence { invocation_id: host.run().invocation_id, ..host.unit.clone() };
            let check = json!({"kind": "DaemonIdentity", "name": "d", "digest": self.identity_digest, "unit": unit,
                "verdict": host.reason.verdict(), "reason": host.reason, "since": wall(0).to_string()});
            let status =
                serde_json::from_value(json!({"instance": "a", "sequence": 1, "bootId": "boot", "checks": [check]}))
                    .ok();
            let report = ReportFacts { object: object.clone(), spec: Some(self.spec.clone()), status };
            self.send(Event::Node(name.clone(), Some((host.facts.clone(), Duration::MAX))));
            self.send(Event::Report(name.clone(), Some(report.into())));
            self.send(Event::Rollout(RolloutObject::Executor(name.clone(), Some(executor(name, "*")))));
            if host.is_silent {
                self.send(Event::Lease {
                    node: name.clone(),
                    lease: Some((object, LeaseState::Released)),
                    listed: false,
                });
            } else {
                self.alive.push((name.clone(), object));
            }
        }
    }

    /// Renews the Leases and ticks. Returns the rollouts' effects, each of which must be [`Self::finish`]ed.
    pub(super) fn step(&mut self) -> Vec<(WriteKey, Effect)> {
        let version = self.now.to_string();
        self.send(Event::Probed { version: version.clone(), began: at(self.now), renewed: true });
        self.send(Event::LeaderLease { version: Some(version), vacant: false });
        for (node, object) in self.alive.clone() {
            let heartbeat = Heartbeat { instance: "a".into(), sequence: 1, stamp: (self.now * 1000.0) as i64 };
            self.send(Event::Lease { node, lease: Some((object, LeaseState::Held(heartbeat))), listed: false });
        }
        self.send(Event::Tick);
        let writes = Vec::from_iter(std::iter::from_fn(|| self.controller.poll_write(clocks(self.now))));
        self.notices.extend(std::iter::from_fn(|| self.controller.poll_notice()));
        let mut effects = Vec::new();
        for write in writes {
            match write.request {
                Request::Rollout(effect) => effects.push((write.key, effect)),
                _ => self.finish(write.key, WriteResult::Accepted),
            }
        }
        effects
    }

    pub(super) fn finish(&mut self, key: WriteKey, result: WriteResult) {
        self.send(Event::Written { key, result });
    }
}
