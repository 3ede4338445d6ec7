//! A simulated cluster: a store that checks versions, an executor for each node, and operators with views of their own.

mod chaos;
mod courses;
mod repairs;
mod replica;

use nodevouch_api::{TransitionReason::*, *};
use nodevouch_model::{
    action::Capability,
    testing::{Change, at, merged, wall},
    whole_seconds,
};
use serde_json::{Value, json};

use super::{audit::AuditLine, *};
use crate::{objects::NodeFacts, write::WriteResult};

const OPERATOR: &str = "system:serviceaccount:ns:nodevouch-operator";

#[derive(Clone)]
struct Host {
    facts: NodeFacts,
    unit: UnitEvidence,
    reason: Reason,
    /// Its binding's, and whether that has ever been heard.
    health: Option<(Reason, bool)>,
    blind: bool,
    watched: Coverage,
    heartbeat: Option<Timestamp>,
    /// What its executor ends with, or nothing if it has none.
    outcome: Option<Step>,
    /// The proposals that it has acted for.
    acts: Vec<String>,
}

#[derive(Clone)]
struct Hosts(BTreeMap<String, Host>, DaemonIdentitySpec);

impl Host {
    fn reasons(&self) -> Vec<Reason> {
        [self.reason].into_iter().chain(self.health.map(|(reason, _)| reason)).collect()
    }

    fn run(&self) -> DaemonRun {
        DaemonRun { invocation_id: Some(self.acts.len().to_string()), ..Default::default() }
    }
}

impl Nodes for Hosts {
    fn all(&self) -> impl Iterator<Item = (&str, &NodeFacts)> {
        self.0.iter().map(|(name, host)| (&**name, &host.facts))
    }

    fn node(&self, name: &str) -> Option<&NodeFacts> {
        self.0.get(name).map(|host| &host.facts)
    }

    fn daemon(&self, name: &str) -> Option<Daemon<'_>> {
        (name == "d").then(|| Daemon { spec: &self.1, unit: Some("d.service".into()), nodes: self.0.len() })
    }

    fn repaired(&self) -> Vec<&str> {
        self.1.repairs().then_some("d").into_iter().collect()
    }

    fn registry(&self, _: &str) -> Option<Registry<'_>> {
        None
    }

    fn troubled(&self, _: &str) -> BTreeMap<&str, Reason> {
        let seen = self.0.iter().filter(|(_, host)| !host.blind);
        seen.filter_map(|(name, host)| {
            Some((&**name, host.reasons().into_iter().find(|it| it.is_down_or_unhealthy())?))
        })
        .collect()
    }

    fn see(&self, node: &str, _: &str) -> Seen<DaemonView<'_>> {
        match self.0.get(node) {
            None => Seen::NotSelected,
            Some(host) if host.blind => Seen::NoEvidence,
            Some(host) => Seen::Visible(DaemonView {
                unit: &host.unit,
                run: host.run(),
                reasons: host.reasons(),
                unverified: host.reasons().into_iter().filter(|it| it.verdict() != Verdict::Verified).collect(),
                watched: host.watched,
                lapsed: host.health.is_some_and(|(_, heard)| heard),
                declared: vec![("d.service".into(), &self.1)],
            }),
        }
    }

    fn see_registry(&self, _: &str, _: &str) -> Seen<bool> {
        Seen::NotSelected
    }
}

struct World {
    store: Rollouts,
    repairs: Repairs,
    hosts: Hosts,
    revoked: Vec<(&'static str, Capability)>,
    blocking_pod: Option<String>,
    audit: Vec<AuditLine>,
    versions: u64,
    seconds: f64,
}

impl World {
    fn new(nodes: usize, policy: Value) -> Self {
        let host = |number: usize| Host {
            facts: NodeFacts {
                uid: number.to_string(),
                labels: [("zone".into(), (number % 2).to_string())].into(),
                ..Default::default()
            },
            unit: UnitEvidence { name: "d.service".into(), state: UnitState::Running, ..Default::default() },
            reason: Reason::Running,
            health: None,
            blind: false,
            watched: Coverage { receipt: true, health: true, ..Default::default() },
            heartbeat: None,
            outcome: Some(Step::Succeeded),
            acts: Vec::new(),
        };
        let spec = serde_json::from_value(json!({"sensitivity": ["Routine"]})).unwrap();
        let hosts = Hosts((1..=nodes).map(|number| (format!("n{number}"), host(number))).collect(), spec);
        let (repairs, revoked, blocking_pod, audit) = Default::default();
        let store = Rollouts { operator: OPERATOR.into(), ..Default::default() };
        let mut world = Self { store, repairs, hosts, revoked, blocking_pod, audit, versions: 0, seconds: 100.0 };
        world.set_policy(policy);
        world
    }

    fn set_policy(&mut self, spec: Value) {
        self.store.policy = TransitionPolicySpec::parse(&spec).and_then(Policy::new);
    }

    fn version(&mut self) -> String {
        self.versions += 1;
        self.versions.to_string()
    }

    fn now(&self) -> Now {
        Now { wall: wall(0) + at(self.seconds).0, moment: at(self.seconds), in_contact: at(0.0) }
    }

    fn host(&mut self, name: &str) -> &mut Host {
        self.hosts.0.get_mut(name).unwrap()
    }

    fn propose(&mut self, name: &str, changes: Value) {
        let spec = json!({"daemon": "d", "action": "Restart", "author": {"name": "alice"}, "notAfter": wall(80_000).to_string()});
        let (version, created, spec) =
            (self.version(), self.now().wall, TransitionProposalSpec::parse(&merged(spec, changes)));
        let (name, uid, status) = (name.to_owned(), format!("{name}.{version}"), ProposalStatus::default());
        let proposal = Proposal {
            name: name.clone(),
            uid,
            version,
            generation: 1,
            created,
            deleting: false,
            has_finalizer: false,
            spec,
            status,
        };
        self.store.proposals.insert(name, proposal);
    }

    fn edit(&mut self, name: &str, change: impl FnOnce(&mut TransitionProposalSpec)) {
        let version = self.version();
        let proposal = self.store.proposals.get_mut(name).unwrap();
        change(proposal.spec.as_mut().unwrap());
        (proposal.version, proposal.generation) = (version, proposal.generation + 1);
    }

    fn answer(&mut self, who: &str, decision: ApprovalDecision) {
        self.answer_to("p", who, decision);
    }

    fn answer_to(&mut self, proposal: &str, who: &str, decision: ApprovalDecision) {
        let digest = self.store.proposals[proposal].status.digest.as_ref().unwrap();
        let spec = json!({"proposal": proposal, "digest": digest, "decision": decision, "author": {"name": who}});
        let (name, created) = (self.version(), self.now().wall);
        self.store
            .approvals
            .insert(name.clone(), Approval { name, created, spec: TransitionApprovalSpec::parse(&spec).unwrap() });
    }

    fn status(&self) -> &ProposalStatus {
        &self.store.proposals["p"].status
    }

    /// As the API server would. What is learnt goes into the store.
    fn apply(&mut self, effect: Effect) -> WriteResult {
        let (next, now) = (self.version(), self.now().moment);
        let store = &mut self.store;
        match effect {
            Effect::Ask(question) => {
                let allowed = !self.revoked.contains(&(&question.who.name, question.capability));
                store.answers.record(question, allowed, now);
                return WriteResult::Reviewed { allowed };
            }
            Effect::Propose { proposal, spec } if !store.proposals.contains_key(&proposal) => {
                self.propose(&proposal, merged(json!(spec), json!({"author": {"name": OPERATOR}})));
            }
            Effect::DeleteProposal { proposal, version } => {
                store.proposals.retain(|name, it| (name, &it.version) != (&proposal, &version))
            }
            Effect::Evict { node, turn } => drop(store.evictions.insert(node, (turn, self.blocking_pod.clone()))),
            Effect::Heartbeat { node } => {
                store.heartbeats.extend(self.hosts.0[&node].heartbeat.map(|time| (node, time)))
            }
            Effect::Status { proposal, version, status, audit } => {
                if let Some(stored) = store.proposals.get_mut(&proposal).filter(|stored| stored.version == version) {
                    (stored.status, stored.version) = (*status, next);
                    self.audit.extend(audit);
                }
            }
            Effect::SetFinalizer { proposal, version, has_finalizer } => {
                if let Some(stored) = store.proposals.get_mut(&proposal).filter(|stored| stored.version == version) {
                    (stored.has_finalizer, stored.version) = (has_finalizer, next);
                }
            }
            Effect::Slots { version, slots } if store.slots.as_ref().map(|(_, stored)| stored) == version.as_ref() => {
                store.slots = Some((slots, next));
            }
            Effect::Transition { node, node_uid, version, spec }
                if store.transitions.get(&node).map(|it| &it.version) == version.as_ref() =>
            {
                let current = store.transitions.remove(&node).and_then(|before| before.current);
                store
                    .transitions
                    .insert(node, Transition { version: next, node_uid: Some(node_uid), spec: *spec, current });
            }
            Effect::DeleteTransition { node, version } => {
                store.transitions.retain(|name, it| (name, &it.version) != (&node, &version))
            }
            Effect::Cordon { node, cordoned } => {
                self.hosts.0.get_mut(&node).into_iter().for_each(|host| host.facts.cordoned = cordoned)
            }
            Effect::Slots { .. } | Effect::Transition { .. } | Effect::Propose { .. } => {}
        }
        WriteResult::Accepted
    }

    /// One step of a node's executor.
    fn execute(&mut self, node: &str) {
        let (version, time) = (self.version(), whole_seconds(self.now().wall));
        let (Some(host), Some(transition)) = (self.hosts.0.get_mut(node), self.store.transitions.get_mut(node)) else {
            return;
        };
        let (Some(outcome), Some(Intent { proposal, daemon, action, proposer, approvers, .. })) =
            (host.outcome, transition.spec.intent.clone())
        else {
            return;
        };
        let step = match (transition.spec.stage, transition.record().map(|record| record.step)) {
            (Stage::Prepare | Stage::Act, None) if outcome == Step::Refused => outcome,
            (Stage::Prepare, None) => Step::Prepared,
            (Stage::Act, None | Some(Step::Prepared)) => Step::Acting,
            (Stage::Act, Some(Step::Acting)) => {
                host.acts.push(proposal.clone());
                host.reason = Reason::Running;
                if outcome == Step::Succeeded {
                    (host.unit.state, host.unit.ending, host.health) = (UnitState::Running, None, None);
                } else if host.unit.state.is_down() {
                    host.reason = Reason::UnitFailed;
                }
                Step::Proving
            }
            (_, Some(Step::Proving)) => outcome,
            _ => return,
        };
        let (id, cause, run) = (transition.spec.id.clone(), ActionFailed.because("it broke"), Some(host.run()));
        transition.current =
            Some(TransitionRecord { id, proposal, daemon, action, proposer, approvers, step, cause, time, run });
        transition.version = version;
    }

    fn tick(&mut self, seconds: f64) {
        self.seconds += seconds;
        let now = self.now();
        let (effects, alarms) = self.repairs.step(&self.store, &self.hosts, now);
        self.audit.extend(alarms);
        effects.into_iter().chain(self.store.step(&self.hosts, now)).for_each(|effect| drop(self.apply(effect)));
        self.hosts.0.clone().keys().for_each(|node| self.execute(node));
    }

    fn under_way(&self) -> Vec<&str> {
        let acting = |transition: &Transition| {
            transition.spec.stage == Stage::Act && transition.record().is_some_and(|it| it.step.is_in_progress())
        };
        self.store.transitions.iter().filter(|(_, transition)| acting(transition)).map(|(node, _)| &**node).collect()
    }

    fn until(&mut self, holds: impl Fn(&Self) -> bool) {
        for _ in 0..2000 {
            if holds(self) {
                return;
            }
            self.tick(0.1);
        }
        panic!("{:#?}", self.store);
    }

    /// Runs for a while, and gives the phase, the reason, and how often each node has been acted on.
    #[track_caller]
    fn settled(&mut self) -> String {
        (0..150).for_each(|_| self.tick(0.1));
        let (status, acts) = (self.status(), self.hosts.0.values().map(|host| host.acts.len().to_string()));
        if status.phase.is_final() {
            self.assert_nothing_is_left();
            assert_eq!(status.conditions[0].status == ConditionStatus::True, status.phase == Phase::Succeeded);
        }
        format!("{}/{} {}", status.phase, status.reason.unwrap(), acts.collect::<String>())
    }

    #[track_caller]
    fn assert_nothing_is_left(&self) {
        let store = &self.store;
        assert!(store.slots.as_ref().is_none_or(|(slots, _)| slots.held.is_empty()), "{store:#?}");
        assert!(
            store.proposals.values().all(|it| !it.has_finalizer) && store.transitions.values().all(|it| !it.is_live())
        );
        assert!(self.hosts.all().all(|(_, facts)| !facts.cordoned));
    }
}
