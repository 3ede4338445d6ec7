//! One step of one proposal: take in the outcomes, review it, move its turns along, and ask for more nodes.

use std::time::Duration;

use nodevouch_api::{
    Cause, Drain, Intent, MAX_LISTED, NodeFailure, Phase, ProposalStatus, ScheduledTransition, Stage, Step,
    TransitionProposalSpec as Spec, TransitionReason::*,
};
use nodevouch_model::{action::Capability, whole_seconds};

use super::{
    Effect, Nodes, Now, Proposal, Rollouts, Transition,
    access::AccessChecks,
    audit, conclusion,
    need::{self, Need, Work},
    review::{NodeReadiness, Stop, awaiting},
    slots::SlotAllocator,
    topology::TopologyBudget,
    transition::{self, ACCEPTANCE, TransitionState},
};
use crate::decision::manifest_digest;

/// Before a node that has turned its intent down gets the next, so that its report can say why.
const REST: Duration = Duration::from_secs(2);

pub(super) struct ProposalReconciler<'a, N> {
    pub(super) world: &'a Rollouts,
    pub(super) proposal: &'a Proposal,
    pub(super) nodes: &'a N,
    pub(super) now: Now,
    /// As it is to be written.
    pub(super) status: ProposalStatus,
    pub(super) inquiry: AccessChecks<'a>,
}

impl<'a, N: Nodes> ProposalReconciler<'a, N> {
    pub(super) fn new(world: &'a Rollouts, proposal: &'a Proposal, nodes: &'a N, now: Now) -> Self {
        let inquiry = AccessChecks::new(&world.answers, now.moment);
        Self { world, proposal, nodes, now, status: proposal.status.clone(), inquiry }
    }

    pub(super) fn advance(mut self, ledger: &mut SlotAllocator, effects: &mut Vec<Effect>) {
        let open = self.collect_results(ledger, effects);
        let slots = ledger.of(&self.proposal.uid);
        let mut reviewed = match self.status.halt.clone() {
            Some(halt) => Err(Stop::Halt(halt)),
            None => self.review(),
        };
        for turn in &open {
            effects.extend(match &reviewed {
                Err(Stop::Asking) => None,
                Ok(spec) if slots.contains(turn) => self.advance_node(spec, turn),
                _ => self.withdraw(turn, Held.because("the proposal does not go on with this node")),
            });
        }
        let mut waiting = None;
        match reviewed {
            // The audit trail has the approval before any node is taken.
            Ok(spec)
                if self.proposal.status.phase == Phase::Running
                    && self.proposal.status.digest == self.status.digest =>
            {
                waiting = self.schedule_nodes(spec, &slots, ledger, effects);
                if self.proposal.status.digest != self.status.digest {
                    reviewed = self.review();
                }
            }
            Err(Stop::Asking) => {
                slots.iter().filter(|turn| self.is_unstarted(turn)).for_each(|turn| ledger.tend(turn, false))
            }
            _ => {}
        }
        effects.extend(self.inquiry.open().cloned().map(Effect::Ask));
        let standing = match reviewed {
            Ok(_) => Some((Phase::Running, waiting.unwrap_or_else(|| self.rolling_out()))),
            Err(Stop::Wait(phase, cause)) => Some((phase, cause)),
            Err(Stop::Halt(cause)) => Some((self.status.phase, self.status.halt.insert(cause).clone())),
            // A new digest must never stand beside the approvals of the last.
            Err(Stop::Asking) if self.status.digest != self.proposal.status.digest => return,
            Err(Stop::Asking) => None,
        };
        let Self { mut status, proposal, world, nodes, now, .. } = self;
        conclusion::conclude(&mut status, standing, proposal.generation, now.wall);
        if status != proposal.status {
            let audit = audit::between(proposal, &status, world, nodes, now.wall);
            let (proposal, version) = (proposal.name.clone(), proposal.version.clone());
            effects.push(Effect::Status { proposal, version, status: status.into(), audit });
        }
    }

    fn transition(&self, node: &str) -> Option<&'a Transition> {
        self.world.transitions.get(node)
    }

    /// Files the turns that have ended, and gives those that can still be taken back.
    fn collect_results(&mut self, ledger: &mut SlotAllocator, effects: &mut Vec<Effect>) -> Vec<ScheduledTransition> {
        let drains = self.proposal.spec.as_ref().is_ok_and(|spec| spec.rollout.drain() != Drain::None);
        let mut open = Vec::new();
        for turn in std::mem::take(&mut self.status.nodes.running) {
            // Until the stored status has its end, so that no other proposal comes before the record of a failure.
            ledger.tend(&turn, drains);
            let (transition, lists) = (self.transition(&turn.node), &mut self.status.nodes);
            let standing = transition::standing(&turn, self.world, self.nodes, self.now);
            if !matches!(standing, TransitionState::Open | TransitionState::Untouched) {
                self.status.started_at.get_or_insert(whole_seconds(self.now.wall));
            }
            match standing {
                TransitionState::AwaitingKubelet => {
                    effects.push(Effect::Heartbeat { node: turn.node.clone() });
                    lists.running.push(turn);
                }
                TransitionState::Succeeded => drop(lists.succeeded.insert(turn.node)),
                TransitionState::Untouched => drop(lists.pending.insert(turn.node)),
                TransitionState::Failed(mut cause) => {
                    if lists.failed.is_empty() {
                        self.status.halt = Some(cause.reason.because(format!("on {}: {}", turn.node, cause.message)));
                    } else if lists.failed.len() >= MAX_LISTED {
                        cause.message.clear();
                    }
                    lists.failed.push(NodeFailure { node: turn.node, cause });
                }
                TransitionState::UnderWay => {
                    effects.extend(
                        transition.and_then(|it| transition::wind_down(&turn.node, it, Held.because(""), self.now)),
                    );
                    lists.running.push(turn);
                }
                TransitionState::Open => {
                    open.push(turn.clone());
                    lists.running.push(turn);
                }
            }
        }
        open
    }

    fn withdraw(&self, turn: &ScheduledTransition, cause: Cause) -> Option<Effect> {
        match self.transition(&turn.node) {
            Some(own) if own.spec.serial == turn.serial => transition::wind_down(&turn.node, own, cause, self.now),
            before => transition::withdrawal(&self.proposal.uid, turn, before, cause),
        }
    }

    /// The next write for a turn on which the executor has not begun.
    fn advance_node(&mut self, spec: &Spec, turn: &ScheduledTransition) -> Option<Effect> {
        let NodeReadiness::Fit(work) = self.fitness(spec, &turn.node) else {
            return self.withdraw(turn, Held.because("the node is no longer as it was decided on"));
        };
        let (before, drain) = (self.transition(&turn.node), spec.rollout.drain());
        let own = before.filter(|before| before.spec.serial == turn.serial);
        let stage = match own.map(|own| (own, own.spec.stage, own.record())) {
            None if drain == Drain::None => Stage::Act,
            None => Stage::Prepare,
            Some((_, Stage::Prepare, Some(record))) if record.step == Step::Prepared => {
                if let Some(effect) = self.drain(spec, turn) {
                    return effect;
                }
                Stage::Act
            }
            Some((own, _, record)) => {
                self.now.is_overdue(own.spec.intent.as_ref()?.expires_at.0, Duration::ZERO).then_some(())?;
                let silent = || ExecutorSilent.because("no executor took it up; set executor.enabled, and see its pod");
                let waiting = record.filter(|record| record.step == Step::Waiting);
                return self.withdraw(turn, waiting.map_or_else(silent, |record| record.cause.clone()));
            }
        };
        self.inquiry.is_fresh().then_some(())?;
        let intent = self.intent(spec, *work)?;
        transition::write(&self.proposal.uid, turn, before, (stage, Some(intent), None))
    }

    /// Nothing, once the node is drained.
    fn drain(&self, spec: &Spec, turn: &ScheduledTransition) -> Option<Option<Effect>> {
        let (node, id) = (turn.node.clone(), transition::id(&self.proposal.uid, turn));
        let evicted = self.world.evictions.get(&node).filter(|(of, _)| *of == id).map(|(_, left)| left.as_deref());
        let (effect, obstacle) = match (self.nodes.node(&node).is_some_and(|facts| facts.cordoned), evicted) {
            (false, _) => {
                (Effect::Cordon { node, cordoned: true }, "the Node cannot be tainted; see the operator's log")
            }
            (true, _) if spec.rollout.drain() != Drain::Evict => return None,
            (true, Some(None)) => return None,
            (true, left) => (Effect::Evict { node, turn: id }, left.flatten().unwrap_or("its pods cannot be listed")),
        };
        Some(match self.now.is_overdue(turn.since.0, spec.rollout.timeout()) {
            true => self.withdraw(turn, DrainBlocked.because(obstacle)),
            false => Some(effect),
        })
    }

    fn intent(&mut self, spec: &Spec, work: Work) -> Option<Intent> {
        let (timeout, author) = (spec.rollout.timeout(), spec.author.as_ref()?);
        Some(Intent {
            proposal: self.proposal.name.clone(),
            manifest: manifest_digest(&self.proposal.name, spec),
            daemon: spec.subject().name,
            action: spec.action,
            unit: work.unit,
            affected: work.affected,
            assumes: work.assumes,
            override_: spec.requested_override(),
            change: work.change,
            provisioning: work.provisioning,
            only_if_reason: spec.only_if_reason.clone(),
            timeout_millis: timeout.as_millis() as u64,
            soak_millis: spec.rollout.soak().as_millis() as u64,
            expires_at: whole_seconds(self.now.wall + timeout.min(ACCEPTANCE) + Duration::from_secs(1)),
            proposer: author.label(),
            approvers: self.status.approvers(),
            user: author.name.clone(),
            administrator: self.may(spec, "", author, Capability::Administer)?,
        })
    }

    /// It has its slot, and no more.
    fn is_unstarted(&self, turn: &ScheduledTransition) -> bool {
        self.proposal.status.nodes.pending.contains(&turn.node)
            && self.nodes.node(&turn.node).is_some_and(|facts| facts.uid == turn.node_uid)
            && self.transition(&turn.node).is_none_or(|transition| transition.spec.serial < turn.serial)
    }

    /// Starts the nodes that have a slot, and claims slots for more. Says what it waits for, if no node is running.
    fn schedule_nodes(
        &mut self,
        spec: &Spec,
        slots: &[ScheduledTransition],
        ledger: &mut SlotAllocator,
        effects: &mut Vec<Effect>,
    ) -> Option<Cause> {
        if !self.proposal.has_finalizer {
            let (proposal, version) = (self.proposal.name.clone(), self.proposal.version.clone());
            effects.push(Effect::SetFinalizer { proposal, version, has_finalizer: true });
            return None;
        }
        let mut room = TopologyBudget::new(spec, &self.status, self.nodes);
        for turn in slots {
            if self.is_unstarted(turn)
                && matches!(self.fitness(spec, &turn.node), NodeReadiness::Fit(_))
                && room.take(&turn.node)
            {
                ledger.tend(turn, false);
                if self.inquiry.is_fresh() {
                    self.status.nodes.pending.remove(&turn.node);
                    self.status.nodes.running.push(turn.clone());
                }
            }
        }
        let (mut waiting, mut skipped) = (None, Vec::new());
        // Those that are down already have the least to lose, and show soonest whether it helps.
        let (pending, troubled) = (&self.status.nodes.pending, self.troubled(spec));
        // An overridden node halts the rollout, so it comes after every other.
        let is_overridden =
            |node: &String| matches!(need::of(spec, self.nodes, node), Need::Work(work) if work.overridden);
        let others_are_left = !self.status.nodes.running.is_empty() || !pending.iter().all(is_overridden);
        let first = troubled.keys().filter_map(|node| pending.get(*node));
        let in_order = first.chain(pending.iter().filter(|node| !troubled.contains_key(node.as_str())));
        for node in in_order.filter(|node| slots.iter().all(|turn| turn.node != **node)) {
            if !ledger.has_room() || !ledger.is_free(node) {
                waiting.get_or_insert_with(|| {
                    AwaitingSlot.because("other proposals have the policy's budget, or its nodes")
                });
                continue;
            }
            if !room.has(node) || skipped.len() == MAX_LISTED {
                continue;
            }
            let last = self.transition(node);
            match (self.fitness(spec, node), self.nodes.node(node)) {
                (NodeReadiness::Needless, _) => skipped.push(node.clone()),
                (NodeReadiness::NoEvidence, _) | (_, None) => drop(waiting.get_or_insert_with(|| awaiting(node))),
                (NodeReadiness::Braked, _) => {
                    waiting = Some(Braked.because("the policy's deploymentBrake holds what would deploy"))
                }
                (NodeReadiness::Exceeds, _) => {
                    self.ask_again(spec);
                    return None;
                }
                (NodeReadiness::Fit(work), _) if work.overridden && others_are_left => {}
                (NodeReadiness::Fit(_), _) if last.is_some_and(|last| self.is_resting(spec, last)) => {}
                (NodeReadiness::Fit(_), Some(facts)) => {
                    room.take(node);
                    ledger.claim(
                        &self.proposal.uid,
                        (node, &facts.uid),
                        last.map_or(0, |last| last.spec.serial),
                        self.now,
                    );
                }
            }
        }
        for node in skipped {
            self.status.nodes.pending.remove(&node);
            self.status.nodes.skipped.insert(node);
        }
        waiting.filter(|_| room.is_unused())
    }

    fn is_resting(&self, spec: &Spec, last: &Transition) -> bool {
        let issued =
            last.spec.intent.as_ref().map(|intent| intent.expires_at.0 - spec.rollout.timeout().min(ACCEPTANCE));
        last.spec.id.starts_with(&self.proposal.uid) && issued.is_some_and(|issued| self.now.wall < issued + REST)
    }

    fn rolling_out(&self) -> Cause {
        let running: Vec<_> = self.status.nodes.running.iter().take(8).map(|turn| &*turn.node).collect();
        RollingOut.because(if running.is_empty() {
            "taking the next node".into()
        } else {
            format!("on {}", running.join(", "))
        })
    }
}
