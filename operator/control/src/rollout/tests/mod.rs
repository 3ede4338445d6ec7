//! A simulated cluster for the rollouts' tests: a store that checks versions, and an executor for each node.

mod budgets;
mod chaos;
mod drains;
mod hosts;
mod loads;
mod node_sets;
mod proofs;
mod proposals;
mod reboots;
mod repairs;
mod replica;
mod several;
mod stops;
mod templates;
mod unattended;
mod watches;

use std::collections::BTreeMap;

use nodevouch_api::{TransitionReason::*, *};
use nodevouch_model::{
    action::Capability,
    testing::{Change, at, merged, wall},
    whole_seconds,
};
use serde_json::{Value, json};

use self::hosts::{Host, Hosts};
use super::*;
use crate::audit_line::AuditLine;
use crate::{
    decision::{Policy, approval::Approval},
    objects::Cordon,
    rollout_writes,
    write::WriteResult,
};

const OPERATOR: &str = "system:serviceaccount:ns:nodevouch-operator";

/// A policy under which a restart needs no approval, and any number of nodes may be in transition.
fn no_approval_policy() -> Value {
    json!({"maxTier": "Runtime", "maxUnavailable": "100%"})
}

struct World {
    store: Rollouts,
    repairs: Repairs,
    hosts: Hosts,
    /// The capabilities that users lack. They have all others.
    revoked: Vec<(&'static str, Capability)>,
    /// The users who have no capability on any daemon but `d`.
    revoked_on_others: Vec<&'static str>,
    /// Every eviction that has been asked for, by the pod's name.
    evictions: Vec<String>,
    audit: Vec<AuditLine>,
    /// Every status that has been written, as it was stored.
    statuses: Vec<ProposalStatus>,
    versions: u64,
    seconds: f64,
}

impl World {
    fn new(nodes: usize, policy: Value) -> Self {
        let hosts = Hosts::new(nodes);
        let mut world = Self {
            store: Rollouts::new(OPERATOR.into()),
            repairs: Repairs::default(),
            hosts,
            revoked: Vec::new(),
            revoked_on_others: Vec::new(),
            evictions: Vec::new(),
            audit: Vec::new(),
            statuses: Vec::new(),
            versions: 0,
            seconds: 100.0,
        };
        world.set_policy(policy);
        (1..=nodes).for_each(|number| world.set_executor(&format!("n{number}"), Some("*")));
        world
    }

    /// Gives a node an executor's pod that may act on the units which match `pattern`. `None` takes the pod away.
    fn set_executor(&mut self, node: &str, pattern: Option<&str>) {
        self.store.executors.set(node.into(), pattern.map(|pattern| hosts::executor(node, pattern)));
    }

    fn set_policy(&mut self, spec: Value) {
        self.store.policy = TransitionPolicySpec::parse(&spec).and_then(Policy::new);
    }

    /// Returns a new resource version.
    fn version(&mut self) -> String {
        self.versions += 1;
        self.versions.to_string()
    }

    fn now(&self) -> Now {
        Now { wall: wall(0) + at(self.seconds).0, moment: at(self.seconds), healthy_since: at(0.0) }
    }

    fn host(&mut self, name: &str) -> &mut Host {
        self.hosts.by_name.get_mut(name).unwrap()
    }

    /// Proposes, as alice, to restart `d`. `changes` are merged into that spec.
    fn propose(&mut self, name: &str, changes: Value) {
        let spec = json!({"daemon": "d", "action": "Restart", "author": {"name": "alice"}, "notAfter": wall(80_000).to_string()});
        let version = self.version();
        let proposal = Proposal {
            name: name.to_owned(),
            uid: format!("{name}.{version}"),
            version,
            generation: 1,
            created: self.now().wall,
            deleting: false,
            has_finalizer: false,
            spec: TransitionProposalSpec::parse(&merged(spec, changes)),
            status: ProposalStatus::default(),
        };
        self.store.proposals.insert(name.to_owned(), proposal);
    }

    fn edit(&mut self, name: &str, change: impl FnOnce(&mut TransitionProposalSpec)) {
        let version = self.version();
        let proposal = self.store.proposals.get_mut(name).unwrap();
        change(proposal.spec.as_mut().unwrap());
        proposal.version = version;
        proposal.generation += 1;
    }

    /// Approves or denies the proposal `p`.
    fn answer(&mut self, who: &str, decision: ApprovalDecision) {
        self.answer_to("p", who, decision);
    }

    fn answer_to(&mut self, proposal: &str, who: &str, decision: ApprovalDecision) {
        let digest = self.store.proposals[proposal].status.digest.as_ref().unwrap();
        let spec = json!({"proposal": proposal, "digest": digest, "decision": decision, "author": {"name": who}});
        let name = self.version();
        let created = self.now().wall;
        self.store
            .approvals
            .insert(name.clone(), Approval { name, created, spec: TransitionApprovalSpec::parse(&spec).unwrap() });
    }

    /// The status of the proposal `p`.
    fn status(&self) -> &ProposalStatus {
        &self.store.proposals["p"].status
    }

    /// Applies an effect as the API server would. What the call finds out goes into the store too.
    fn apply(&mut self, effect: Effect) -> WriteResult {
        let key = rollout_writes::key_of(&effect);
        let result = self.call(effect);
        let now = self.now().moment;
        rollout_writes::record(&mut self.store, key, result.clone(), now);
        result
    }

    fn call(&mut self, effect: Effect) -> WriteResult {
        let next = self.version();
        let store = &mut self.store;
        match effect {
            Effect::ReviewAccess(review) => {
                let is_revoked = self.revoked.contains(&(&review.user.name, review.capability))
                    || (review.declaration.name != "d" && self.revoked_on_others.contains(&&*review.user.name));
                return WriteResult::Reviewed { allowed: !is_revoked };
            }
            Effect::ReadPolicyAndApprovals => {
                return WriteResult::PolicyAndApprovals(store.policy_and_approvals().into());
            }
            Effect::Propose { proposal, spec } if !store.proposals.contains_key(&proposal) => {
                let mut changes = merged(json!(spec), json!({"author": {"name": OPERATOR}}));
                changes["daemon"] = json!(spec.daemon);
                self.propose(&proposal, changes);
            }
            Effect::DeleteProposal { proposal, version } => {
                store.proposals.retain(|name, stored| *name != proposal || stored.version != version)
            }
            Effect::Pause { proposal, version } => {
                if store.proposals.get(&proposal).is_some_and(|stored| stored.version == version) {
                    self.edit(&proposal, |spec| spec.paused = true);
                }
            }
            Effect::ListPods { node, requested, .. } => {
                let pods = self.hosts.by_name.get(&node).map(|host| host.pods.clone()).unwrap_or_default();
                return WriteResult::Pods(PodList { requested, pods });
            }
            Effect::Evict { pod, .. } => {
                self.evictions.push(pod.name.clone());
                if self.hosts.protected_pods.contains(&&*pod.name) {
                    return WriteResult::FailedWith("the disruption budget b needs it".into());
                }
                self.hosts.by_name.values_mut().for_each(|host| host.pods.retain(|other| other.id != pod));
            }
            Effect::CreateCanary { transition, node } => {
                store.canaries.insert(transition, self.hosts.by_name[&node].canary.clone());
            }
            Effect::DeleteCanary { transition } => drop(store.canaries.remove(&transition)),
            Effect::FindEmptyDirPods { nodes, waited_for, .. } => {
                let pods = nodes.iter().flat_map(|node| &self.hosts.by_name[node].pods);
                let losing = pods.filter(|pod| pod.would_lose_data(waited_for.as_ref()));
                let names: Vec<_> = losing.map(|pod| pod.id.to_string()).collect();
                return WriteResult::EmptyDirPods(EmptyDirPods { count: names.len() as u32, names });
            }
            Effect::Status { proposal, version, status } => {
                if let Some(stored) = store.proposals.get(&proposal).filter(|stored| stored.version == version) {
                    self.statuses.push(*status.clone());
                    let written = Proposal { status: *status, version: next, ..stored.clone() };
                    store.set(RolloutObject::Proposal(proposal.clone(), Some(written.into())));
                    let lines = store.audit_lines(&store.proposals[&proposal]);
                    self.audit.extend(lines);
                }
            }
            Effect::CreateNodeSet { name, spec, .. } => store.set(RolloutObject::NodeSet(name, Some(spec.into()))),
            Effect::SetFinalizer { proposal, version, has_finalizer } => {
                if let Some(stored) = store.proposals.get_mut(&proposal).filter(|stored| stored.version == version) {
                    stored.has_finalizer = has_finalizer;
                    stored.version = next;
                }
            }
            Effect::Slots { version, slots } if store.slots.as_ref().map(|(_, stored)| stored) == version.as_ref() => {
                store.slots = Some((slots, next));
            }
            Effect::Transition { node, node_uid, version, spec }
                if store.transitions.get(&node).map(|stored| &stored.version) == version.as_ref() =>
            {
                let current = store.transitions.remove(&node).and_then(|before| before.current);
                let last_acted = self.hosts.by_name.get(&node).and_then(|host| host.last_acted);
                let stored = Transition { version: next, node_uid: Some(node_uid), spec: *spec, current, last_acted };
                store.transitions.insert(node, stored);
            }
            Effect::DeleteTransition { node, version } => {
                store.transitions.retain(|name, stored| *name != node || stored.version != version)
            }
            Effect::Cordon { node, to } => {
                if let Some(host) = self.hosts.by_name.get_mut(&node) {
                    host.facts.cordoned = to != Cordon::Lifted;
                    host.facts.fully_cordoned = to == Cordon::Full;
                }
            }
            Effect::Slots { .. } | Effect::Transition { .. } | Effect::Propose { .. } => {}
        }
        WriteResult::Accepted
    }

    /// One step of a node's executor.
    fn execute(&mut self, node: &str) {
        let version = self.version();
        let time = whole_seconds(self.now().wall);
        let Some(host) = self.hosts.by_name.get_mut(node) else { return };
        let Some(transition) = self.store.transitions.get_mut(node) else { return };
        let Some(outcome) = host.outcome else { return };
        let Some(Intent { proposal, daemon, action, unit, proposer, approvers, .. }) = transition.spec.intent.clone()
        else {
            return;
        };
        let step = match (transition.spec.stage, transition.record().map(|record| record.step)) {
            (Stage::Prepare | Stage::Act, None) if outcome == Step::Refused => outcome,
            (Stage::Prepare, None) => Step::Prepared,
            (Stage::Act, None | Some(Step::Prepared)) => Step::Acting,
            (Stage::Act, Some(Step::Acting)) => {
                host.acts.push(proposal.clone());
                for (instance, reason) in host.instances.iter_mut().filter(|(instance, _)| instance.name == unit) {
                    instance.state = UnitState::Running;
                    *reason = Reason::Running;
                }
                host.act_on_more(transition.spec.intent.as_ref().unwrap());
                host.acted_on.push(unit);
                host.last_acted = Some(time.0);
                (host.after_action)(host);
                host.reason = Reason::Running;
                if outcome == Step::Succeeded {
                    host.unit.state = UnitState::Running;
                    host.unit.ending = None;
                    host.health = None;
                } else if host.unit.state.is_down() {
                    host.reason = Reason::UnitFailed;
                }
                Step::Proving
            }
            (_, Some(Step::Proving)) => outcome,
            _ => return,
        };
        let id = transition.spec.id.clone();
        let cause = ActionFailed.because("it broke");
        let run = Some(host.run_of(&daemon));
        transition.current = Some(TransitionRecord {
            id,
            proposal,
            daemon,
            action,
            proposer,
            proposal_reason: None,
            approvers,
            step,
            cause,
            time,
            run,
        });
        transition.version = version;
    }

    /// Moves the clock on, and then steps the operator and every executor once.
    fn tick(&mut self, seconds: f64) {
        self.seconds += seconds;
        let now = self.now();
        let (mut effects, lines) = self.repairs.step(&self.store, &self.hosts, now);
        effects.extend(self.store.step_unattended(&self.hosts, now));
        self.audit.extend(lines.into_iter().chain(self.store.count_unattributed_restarts(&self.hosts, now)));
        for effect in effects.into_iter().chain(self.store.step(&self.hosts, now)) {
            self.apply(effect);
        }
        self.hosts.by_name.clone().keys().for_each(|node| self.execute(node));
    }

    /// The nodes whose executors are acting or proving.
    fn in_progress(&self) -> Vec<&str> {
        let acting = |transition: &Transition| {
            transition.spec.stage == Stage::Act
                && transition.record().is_some_and(|record| record.step.is_in_progress())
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

    fn run_for(&mut self, seconds: u32) {
        (0..seconds * 2).for_each(|_| self.tick(0.5));
    }

    fn each_host(&mut self, change: impl Fn(&mut Host)) {
        self.hosts.by_name.values_mut().for_each(change);
    }

    /// The names of the rules that have fired for a proposal, warnings last.
    fn rules(&self, proposal: &str) -> String {
        let decision = self.store.proposals[proposal].status.decision.as_ref().unwrap();
        decision
            .rules
            .iter()
            .chain(&decision.warnings)
            .map(|fired| fired.rule.to_string())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Runs for 15 s. Returns the phase and the reason of `p`, and one digit for how often each node has been acted on.
    #[track_caller]
    fn settled(&mut self) -> String {
        (0..150).for_each(|_| self.tick(0.1));
        let status = self.status();
        let acts = self.hosts.by_name.values().map(|host| host.acts.len().to_string());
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
            store.proposals.values().all(|proposal| !proposal.has_finalizer)
                && store.transitions.values().all(|transition| !transition.is_live())
        );
        assert!(self.hosts.all().all(|(_, facts)| !facts.cordoned) && store.canaries.is_empty());
    }
}
