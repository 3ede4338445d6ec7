//! One step of one proposal: take in its nodes' outcomes, review it, move its transitions along, and start more nodes.

use std::{mem, time::Duration};

use nodevouch_api::{
    Cause, Drain, Intent, MAX_LISTED, NodeFailure, Phase, ProposalStatus, ScheduledTransition, Stage, Step,
    TransitionProposalSpec as Spec, TransitionReason::*,
};
use nodevouch_model::{action::Capability, whole_seconds};

use super::{
    Effect, Nodes, Now, Proposal, Rollouts, Transition,
    allocator::SlotAllocator,
    audit, conclusion,
    drain::{self, DrainStep},
    need::{self, Need, Work},
    review::{NodeReadiness, Reviewer, Stop, awaiting_evidence},
    topology::TopologyBudget,
    transition::{self, TransitionState},
};
use crate::decision::manifest_digest;

/// A node that has refused an intent gets the next one no sooner than this, so that its report can say why.
const RETRY_DELAY: Duration = Duration::from_secs(2);

/// Works out the effects and the new status of one proposal that has not ended.
pub(super) struct ProposalReconciler<'a, N> {
    rollouts: &'a Rollouts,
    /// The proposal as it is stored.
    proposal: &'a Proposal,
    nodes: &'a N,
    now: Now,
    /// The proposal's status as it is to be written.
    status: ProposalStatus,
    reviewer: Reviewer<'a, N>,
}

impl<'a, N: Nodes> ProposalReconciler<'a, N> {
    pub(super) fn new(rollouts: &'a Rollouts, proposal: &'a Proposal, nodes: &'a N, now: Now) -> Self {
        let reviewer = Reviewer::new(rollouts, proposal, nodes, now);
        Self { rollouts, proposal, nodes, now, status: proposal.status.clone(), reviewer }
    }

    /// Makes the step, and adds its calls to `effects`.
    pub(super) fn advance(mut self, allocator: &mut SlotAllocator, effects: &mut Vec<Effect>) {
        let withdrawable = self.collect_results(allocator, effects);
        let reserved = allocator.reserved_for(&self.proposal.uid);
        let mut review = match self.status.halt.clone() {
            Some(halt) => Err(Stop::Halt(halt)),
            None => self.reviewer.review(&mut self.status),
        };
        for scheduled in &withdrawable {
            let effect = match &review {
                Ok(spec) if reserved.contains(scheduled) => self.advance_node(spec, scheduled),
                Err(Stop::AwaitingAccess) => None,
                Ok(_) | Err(Stop::Wait(..) | Stop::Halt(_)) => self.withdraw(scheduled, transition::not_continued()),
            };
            effects.extend(effect);
        }
        let mut waiting_for = None;
        match review {
            // The decision and its approvals must be stored, and so be in the audit trail, before any node is taken.
            Ok(spec) if self.proposal.status.phase == Phase::Running && !self.has_new_digest() => {
                waiting_for = self.schedule_nodes(spec, &reserved, allocator, effects);
                // A node has turned out worse than what was decided on.
                if self.has_new_digest() {
                    review = self.reviewer.review(&mut self.status);
                }
            }
            Err(Stop::AwaitingAccess) => {
                for scheduled in reserved.iter().filter(|scheduled| self.is_only_reserved(scheduled)) {
                    allocator.keep(scheduled, false);
                }
            }
            Ok(_) | Err(Stop::Wait(..) | Stop::Halt(_)) => {}
        }
        effects.extend(self.reviewer.access.due().cloned().map(Effect::ReviewAccess));
        let progress = match review {
            Ok(_) => Some((Phase::Running, waiting_for.unwrap_or_else(|| self.rolling_out()))),
            Err(Stop::Wait(phase, cause)) => Some((phase, cause)),
            Err(Stop::Halt(cause)) => {
                self.status.halt = Some(cause.clone());
                Some((self.status.phase, cause))
            }
            // The approvals have not been counted again, and a new digest must never be stored beside the old ones.
            Err(Stop::AwaitingAccess) if self.has_new_digest() => return,
            Err(Stop::AwaitingAccess) => None,
        };
        conclusion::conclude(&mut self.status, progress, self.proposal.generation, self.now.wall);
        effects.extend(self.into_status_write());
    }

    /// Returns the write of the new status. `None` if that is the same as the stored one.
    fn into_status_write(self) -> Option<Effect> {
        if self.status == self.proposal.status {
            return None;
        }
        let audit = audit::of_status_change(self.proposal, &self.status, self.rollouts, self.nodes, self.now.wall);
        Some(Effect::Status {
            proposal: self.proposal.name.clone(),
            version: self.proposal.version.clone(),
            status: self.status.into(),
            audit,
        })
    }

    /// Whether this step has made a new decision, which is not stored yet.
    fn has_new_digest(&self) -> bool {
        self.status.digest != self.proposal.status.digest
    }

    /// The node's NodeTransition, whichever proposal it is for.
    fn stored_transition(&self, node: &str) -> Option<&'a Transition> {
        self.rollouts.transitions.get(node)
    }

    /// Moves each running node whose transition has ended to the list for its outcome. Returns the transitions that can
    /// still be withdrawn.
    fn collect_results(
        &mut self,
        allocator: &mut SlotAllocator,
        effects: &mut Vec<Effect>,
    ) -> Vec<ScheduledTransition> {
        let drains = self.proposal.spec.as_ref().is_ok_and(|spec| spec.rollout.drain() != Drain::None);
        let mut withdrawable = Vec::new();
        for scheduled in mem::take(&mut self.status.nodes.running) {
            // The slot is kept until the stored status has the outcome, so that no other proposal gets it before a
            // failure is on record.
            allocator.keep(&scheduled, drains);
            let state = transition::state(&scheduled, self.rollouts, self.nodes, self.now);
            if state.starts_the_rollout() {
                self.status.started_at.get_or_insert(whole_seconds(self.now.wall));
            }
            match state {
                TransitionState::Withdrawable => {
                    withdrawable.push(scheduled.clone());
                    self.status.nodes.running.push(scheduled);
                }
                TransitionState::InProgress => {
                    // This writes only if the executor's outcome is overdue, and then gives a cause of its own.
                    if let Some(stored) = self.stored_transition(&scheduled.node) {
                        effects.extend(transition::withdraw(&scheduled.node, stored, Held.because(""), self.now));
                    }
                    self.status.nodes.running.push(scheduled);
                }
                TransitionState::AwaitingKubelet => {
                    effects.push(Effect::ReadKubeletLease { node: scheduled.node.clone() });
                    self.status.nodes.running.push(scheduled);
                }
                TransitionState::Succeeded => {
                    self.status.nodes.succeeded.insert(scheduled.node);
                }
                TransitionState::Untouched => {
                    self.status.nodes.pending.insert(scheduled.node);
                }
                TransitionState::Failed(cause) => self.record_failure(scheduled.node, cause),
            }
        }
        withdrawable
    }

    /// The first failure halts the proposal. Failures past [`MAX_LISTED`] lose their message, to bound the status.
    fn record_failure(&mut self, node: String, mut cause: Cause) {
        let failed = &mut self.status.nodes.failed;
        if failed.is_empty() {
            self.status.halt = Some(cause.reason.because(format!("on {node}: {}", cause.message)));
        } else if failed.len() >= MAX_LISTED {
            cause.message.clear();
        }
        failed.push(NodeFailure { node, cause });
    }

    /// Returns the write that withdraws a transition, whether or not its intent has been written.
    fn withdraw(&self, scheduled: &ScheduledTransition, cause: Cause) -> Option<Effect> {
        match self.stored_transition(&scheduled.node) {
            Some(own) if own.spec.serial == scheduled.serial => {
                transition::withdraw(&scheduled.node, own, cause, self.now)
            }
            other => transition::write_withdrawal(&self.proposal.uid, scheduled, other, cause),
        }
    }

    /// Returns the next call for a transition on which the executor has not begun to act.
    ///
    /// Without a drain, the intent is written with the stage `Act`. With one it is written with `Prepare`, and moves to
    /// `Act` once the executor has answered `Prepared` and the node is drained.
    fn advance_node(&mut self, spec: &Spec, scheduled: &ScheduledTransition) -> Option<Effect> {
        let NodeReadiness::Ready(work) = self.readiness(spec, &scheduled.node) else {
            return self.withdraw(scheduled, Held.because("the node is no longer as it was decided on"));
        };
        let stored = self.stored_transition(&scheduled.node);
        let stage = match stored.filter(|stored| stored.spec.serial == scheduled.serial) {
            None if spec.rollout.drain() == Drain::None => Stage::Act,
            None => Stage::Prepare,
            Some(own) if is_prepared(own) => {
                let id = transition::id(&self.proposal.uid, scheduled);
                match drain::next_step(spec, id, scheduled, self.rollouts, self.nodes, self.now) {
                    DrainStep::Done => Stage::Act,
                    DrainStep::Next(effect) => return Some(effect),
                    DrainStep::TimedOut(cause) => return self.withdraw(scheduled, cause),
                }
            }
            Some(own) => return self.withdraw_if_expired(scheduled, own),
        };
        if !self.reviewer.access.require_fresh() {
            return None;
        }
        let intent = self.intent(spec, *work)?;
        transition::write_intent(&self.proposal.uid, scheduled, stored, stage, intent)
    }

    /// Withdraws an intent that the executor has not taken up in time. `None` while it still may.
    fn withdraw_if_expired(&self, scheduled: &ScheduledTransition, own: &Transition) -> Option<Effect> {
        let intent = own.spec.intent.as_ref()?;
        if !self.now.is_overdue(intent.expires_at.0, Duration::ZERO) {
            return None;
        }
        let cause = match own.record() {
            Some(record) if record.step == Step::Waiting => record.cause.clone(),
            _ => ExecutorSilent.because("no executor took it up; set executor.enabled, and see its pod"),
        };
        self.withdraw(scheduled, cause)
    }

    /// Returns the intent for one node. `None` if it is not known yet whether the proposer is an administrator.
    fn intent(&mut self, spec: &Spec, work: Work) -> Option<Intent> {
        let author = spec.author.as_ref()?;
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
            timeout_millis: spec.rollout.timeout().as_millis() as u64,
            soak_millis: spec.rollout.soak().as_millis() as u64,
            // The extra second makes up for the rounding.
            expires_at: whole_seconds(self.now.wall + transition::time_to_accept(spec) + Duration::from_secs(1)),
            proposer: author.label(),
            approvers: self.status.approvers(),
            user: author.name.clone(),
            administrator: self.reviewer.proposer_may(spec, author, Capability::Administer)?,
        })
    }

    fn readiness(&self, spec: &Spec, node: &str) -> NodeReadiness {
        self.reviewer.readiness(spec, &self.status, node)
    }

    /// Whether the node has a reserved slot, but its transition has not started.
    fn is_only_reserved(&self, scheduled: &ScheduledTransition) -> bool {
        self.proposal.status.nodes.pending.contains(&scheduled.node)
            && self.nodes.node(&scheduled.node).is_some_and(|facts| facts.uid == scheduled.node_uid)
            && self.stored_transition(&scheduled.node).is_none_or(|stored| stored.spec.serial < scheduled.serial)
    }

    /// Starts the nodes that have a slot, and reserves slots for more. If no node is running or about to, returns what
    /// the proposal is waiting for.
    fn schedule_nodes(
        &mut self,
        spec: &Spec,
        reserved: &[ScheduledTransition],
        allocator: &mut SlotAllocator,
        effects: &mut Vec<Effect>,
    ) -> Option<Cause> {
        // The finalizer comes first, so that a deleted proposal stays until its transitions have ended.
        if !self.proposal.has_finalizer {
            effects.push(Effect::SetFinalizer {
                proposal: self.proposal.name.clone(),
                version: self.proposal.version.clone(),
                has_finalizer: true,
            });
            return None;
        }
        let mut topology = TopologyBudget::new(spec, &self.status, self.nodes);
        self.start_reserved_nodes(spec, reserved, &mut topology, allocator);
        let waiting_for = self.reserve_slots(spec, reserved, &mut topology, allocator);
        waiting_for.filter(|_| topology.is_unused())
    }

    /// Lists as running each node that has a slot and is still ready. Its intent follows once that status is stored.
    fn start_reserved_nodes(
        &mut self,
        spec: &Spec,
        reserved: &[ScheduledTransition],
        topology: &mut TopologyBudget<N>,
        allocator: &mut SlotAllocator,
    ) {
        for scheduled in reserved {
            let may_start = self.is_only_reserved(scheduled)
                && matches!(self.readiness(spec, &scheduled.node), NodeReadiness::Ready(_))
                && topology.has_room(&scheduled.node);
            if !may_start {
                continue;
            }
            topology.take(&scheduled.node);
            allocator.keep(scheduled, false);
            if self.reviewer.access.require_fresh() {
                self.status.nodes.pending.remove(&scheduled.node);
                self.status.nodes.running.push(scheduled.clone());
            }
        }
    }

    /// Reserves a slot for each pending node that is ready, within both budgets, and skips the nodes that need nothing.
    /// Returns what holds up the others.
    fn reserve_slots(
        &mut self,
        spec: &Spec,
        reserved: &[ScheduledTransition],
        topology: &mut TopologyBudget<N>,
        allocator: &mut SlotAllocator,
    ) -> Option<Cause> {
        let pending = &self.status.nodes.pending;
        // Nodes whose daemon is down already go first. They have the least to lose, and show soonest whether it helps.
        let unhealthy = self.reviewer.unhealthy_nodes(spec);
        let first = unhealthy.keys().filter_map(|node| pending.get(*node));
        let rest = pending.iter().filter(|node| !unhealthy.contains_key(node.as_str()));
        // An overridden node halts the rollout, so it comes after every other.
        let is_overridden =
            |node: &String| matches!(need::of(spec, self.nodes, node), Need::Work(work) if work.overridden);
        let others_are_left = !self.status.nodes.running.is_empty() || !pending.iter().all(is_overridden);

        let mut waiting_for = None;
        let mut skipped = Vec::new();
        for node in first.chain(rest) {
            if reserved.iter().any(|scheduled| scheduled.node == *node) {
                continue;
            }
            if !allocator.can_reserve(node) {
                waiting_for.get_or_insert_with(|| {
                    AwaitingSlot.because("other proposals have the policy's budget, or its nodes")
                });
                continue;
            }
            // Each skipped node costs an audit line and an Event, so one step skips only so many.
            if !topology.has_room(node) || skipped.len() == MAX_LISTED {
                continue;
            }
            let last = self.stored_transition(node);
            match (self.readiness(spec, node), self.nodes.node(node)) {
                (NodeReadiness::NothingToDo, _) => skipped.push(node.clone()),
                (NodeReadiness::NoEvidence, _) | (_, None) => {
                    waiting_for.get_or_insert_with(|| awaiting_evidence(node));
                }
                (NodeReadiness::Braked, _) => {
                    waiting_for = Some(Braked.because("the policy's deploymentBrake holds what would deploy"));
                }
                (NodeReadiness::NeedsNewDecision, _) => {
                    self.reviewer.update_facts(spec, &mut self.status);
                    return None;
                }
                (NodeReadiness::Ready(work), _) if work.overridden && others_are_left => {}
                (NodeReadiness::Ready(_), _) if last.is_some_and(|last| self.is_too_soon_after(spec, last)) => {}
                (NodeReadiness::Ready(_), Some(facts)) => {
                    topology.take(node);
                    let last_serial = last.map_or(0, |last| last.spec.serial);
                    allocator.reserve(&self.proposal.uid, node, &facts.uid, last_serial, self.now);
                }
            }
        }
        for node in skipped {
            self.status.nodes.pending.remove(&node);
            self.status.nodes.skipped.insert(node);
        }
        waiting_for
    }

    /// Whether `last` is this proposal's own transition, and its intent is younger than [`RETRY_DELAY`].
    fn is_too_soon_after(&self, spec: &Spec, last: &Transition) -> bool {
        let issued = last.spec.intent.as_ref().map(|intent| intent.expires_at.0 - transition::time_to_accept(spec));
        last.spec.id.starts_with(&self.proposal.uid)
            && issued.is_some_and(|issued| self.now.wall < issued + RETRY_DELAY)
    }

    /// The cause that a proposal shows while nothing holds it up.
    fn rolling_out(&self) -> Cause {
        let running: Vec<_> = self.status.nodes.running.iter().take(8).map(|scheduled| &*scheduled.node).collect();
        RollingOut.because(if running.is_empty() {
            "taking the next node".into()
        } else {
            format!("on {}", running.join(", "))
        })
    }
}

/// Whether the executor has accepted an intent at the stage `Prepare`, and waits for the drain.
fn is_prepared(transition: &Transition) -> bool {
    transition.spec.stage == Stage::Prepare && transition.record().is_some_and(|record| record.step == Step::Prepared)
}
