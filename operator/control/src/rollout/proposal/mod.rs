//! One step of one proposal: take in its nodes' outcomes, review it, move its transitions along, and start more nodes.

mod prepare;
mod results;
mod schedule;

use std::{collections::BTreeMap, time::Duration};

use nodevouch_api::{
    Cause, Phase, ProposalStatus, ScheduledTransition, TransitionProposalSpec as Spec, TransitionReason::*,
};
use nodevouch_model::whole_seconds;

use super::{
    Effect, Nodes, Now, Proposal, Rollouts, Transition,
    allocator::SlotAllocator,
    audit, conclusion,
    review::{NodeReadiness, Reviewer, Stop},
    running::RunningTransition,
    topology::{BudgetVerdict, TopologyBudget},
    transition::{self, CurrentTransition},
};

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
    /// What holds up the drain or the proof of each running node, where that is worth showing.
    obstacles: BTreeMap<String, String>,
}

impl<'a, N: Nodes> ProposalReconciler<'a, N> {
    pub(super) fn new(rollouts: &'a Rollouts, proposal: &'a Proposal, nodes: &'a N, now: Now) -> Self {
        let reviewer = Reviewer::new(rollouts, proposal, nodes, now);
        Self { rollouts, proposal, nodes, now, status: proposal.status.clone(), reviewer, obstacles: BTreeMap::new() }
    }

    /// Makes the step, and adds its calls to `effects`.
    pub(super) fn advance(mut self, allocator: &mut SlotAllocator, effects: &mut Vec<Effect>) {
        effects.extend(self.rollouts.missing_node_set(self.proposal));
        let withdrawable = self.collect_results(allocator, effects);
        if withdrawable.len() == self.status.nodes.running.len() {
            self.expire_approvals_if_stalled();
        }
        let reserved = allocator.reserved_for(&self.proposal.uid);
        let mut review = match self.status.halt.clone() {
            Some(halt) => Err(Stop::Halt(halt)),
            None => self.reviewer.review(&mut self.status),
        };
        let counts_all_nodes = self.rollouts.follows_upgrade(self.proposal);
        let mut topology =
            review.as_ref().ok().map(|spec| TopologyBudget::new(spec, &self.status, self.nodes, counts_all_nodes));
        for scheduled in &withdrawable {
            // The daemon may have gone down elsewhere while this node was being drained.
            let has_room =
                topology.as_ref().is_some_and(|topology| topology.room_for(&scheduled.node) == BudgetVerdict::Free);
            let effect = match &review {
                Ok(spec) if has_room && reserved.contains(scheduled) => self.advance_node(spec, scheduled, effects),
                Err(Stop::AwaitingAccess) => None,
                Ok(_) | Err(Stop::Wait(..) | Stop::Halt(_)) => self.withdraw(scheduled, transition::not_continued()),
            };
            effects.extend(effect);
        }
        let mut waiting_for = None;
        match review {
            // The decision and its approvals must be stored, and so be in the audit trail, before any node is taken.
            Ok(spec) if self.proposal.status.phase == Phase::Running && !self.has_new_digest() => {
                if let Some(topology) = &mut topology {
                    waiting_for = self.schedule_nodes(spec, &reserved, topology, allocator, effects);
                }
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
        effects.append(&mut self.reviewer.effects);
        effects.extend(self.reviewer.access.due().into_iter().map(Effect::from));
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
    fn into_status_write(mut self) -> Option<Effect> {
        if self.status == self.proposal.status {
            return None;
        }
        self.status.last_change = audit::status_change(self.proposal, &self.status, self.now.wall);
        self.rollouts.compact(self.proposal, &mut self.status);
        Some(Effect::Status {
            proposal: self.proposal.name.clone(),
            version: self.proposal.version.clone(),
            status: self.status.into(),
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

    /// Returns the running transition, for its drain or its proof.
    fn running<'s>(&self, scheduled: &'s ScheduledTransition) -> Option<RunningTransition<'s>>
    where
        'a: 's,
    {
        let id = CurrentTransition::of(self.proposal, scheduled).id;
        let memory = self.rollouts.memory.get(&id)?;
        Some(RunningTransition {
            id,
            node: &scheduled.node,
            spec: self.proposal.spec.as_ref().ok()?,
            memory,
            last_operator: self.rollouts.last_operator_on(&scheduled.node),
            now: self.now,
        })
    }

    /// Notes what holds up a running node, if anything that is worth showing does.
    fn note_obstacle(&mut self, node: &str, obstacle: Option<String>) {
        self.obstacles.extend(obstacle.map(|obstacle| (node.into(), obstacle)));
    }

    /// Forgets that the rollout has started, if it has made no progress for the lifetime of an approval. Its approvals
    /// are then judged by their present age, so they expire. Call this only while no executor is at work for it.
    fn expire_approvals_if_stalled(&mut self) {
        let Ok(policy) = &self.rollouts.policy else { return };
        let Some(started) = &self.status.started_at else { return };
        // A status that release 0.1.0 has written does not say when a node last succeeded.
        if !self.status.nodes.succeeded.is_empty() {
            self.status.progressed_at.get_or_insert(whole_seconds(self.now.wall));
        }
        let progressed = self.status.progressed_at.as_ref().map_or(started.0, |time| time.0.max(started.0));
        // The extra second makes up for the rounding.
        if progressed + policy.approval_lifetime() + Duration::from_secs(1) < self.now.wall {
            self.status.started_at = None;
        }
    }

    /// Returns the write that withdraws a transition, whether or not its intent has been written.
    fn withdraw(&self, scheduled: &ScheduledTransition, cause: Cause) -> Option<Effect> {
        let current = CurrentTransition::of(self.proposal, scheduled);
        match self.stored_transition(&scheduled.node) {
            Some(own) if current.is_in(own) => transition::withdraw(&scheduled.node, own, cause, self.now),
            other => transition::write_withdrawal(&current, other, cause),
        }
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

    /// The cause that a proposal shows while nothing holds it up.
    fn rolling_out(&self) -> Cause {
        let describe = |node: &String| match self.obstacles.get(node) {
            Some(obstacle) => format!("{node} ({obstacle})"),
            None => node.clone(),
        };
        let running: Vec<_> =
            self.status.nodes.running.iter().take(8).map(|scheduled| describe(&scheduled.node)).collect();
        RollingOut.because(if running.is_empty() {
            "taking the next node".into()
        } else {
            format!("on {}", running.join(", "))
        })
    }
}
