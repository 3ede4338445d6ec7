//! Takes in how each running node's transition has ended, and makes the operator's own checks of a success.

use std::mem;

use nodevouch_api::{Cause, MAX_LISTED, NodeCause, ScheduledTransition, TransitionReason::*, UnitName};
use nodevouch_model::{action::HostOp, whole_seconds};

use super::ProposalReconciler;
use crate::objects::Cordon;
use crate::rollout::{
    Effect, Nodes,
    allocator::SlotAllocator,
    need,
    proof::{self, ExecutorSuccess},
    running::Progress,
    transition::{self, CurrentTransition, TransitionState},
    work::Need,
};

impl<N: Nodes> ProposalReconciler<'_, N> {
    /// Moves each running node whose transition has ended to the list for its outcome. Returns the transitions that can
    /// still be withdrawn.
    pub(super) fn collect_results(
        &mut self,
        allocator: &mut SlotAllocator,
        effects: &mut Vec<Effect>,
    ) -> Vec<ScheduledTransition> {
        let drains = self.proposal.spec.as_ref().is_ok_and(|spec| spec.cordons());
        let mut withdrawable = Vec::new();
        for scheduled in mem::take(&mut self.status.nodes.running) {
            // The slot is kept until the stored status has the outcome, so that no other proposal gets it before a
            // failure is on record.
            allocator.keep(&scheduled, drains);
            let current = CurrentTransition::of(self.proposal, &scheduled);
            let state = transition::state(&current, self.rollouts, self.nodes);
            if state.starts_the_rollout() {
                self.status.started_at.get_or_insert(whole_seconds(self.now.wall));
            }
            let has_done_all = matches!(state, TransitionState::Withdrawable) && self.has_done_all_daemons(&current);
            // However the proposal leaves a node, what it has done there is proven first.
            let is_leaving = has_done_all || matches!(state, TransitionState::Untouched);
            if is_leaving && current.pending_joint_checks(self.stored_transition(&scheduled.node)).is_some() {
                let result = self.prove_together(&scheduled, effects);
                effects.extend(result);
                self.status.nodes.running.push(scheduled);
                continue;
            }
            match state {
                TransitionState::Withdrawable if has_done_all => self.finish_node(scheduled.node),
                TransitionState::Withdrawable => {
                    withdrawable.push(scheduled.clone());
                    self.status.nodes.running.push(scheduled);
                }
                TransitionState::InProgress => {
                    // This writes only if the executor's outcome is overdue, and then gives a cause of its own.
                    if let Some(stored) = self.stored_transition(&scheduled.node) {
                        effects.extend(transition::withdraw(&scheduled.node, stored, Held.because(""), self.now));
                    }
                    effects.extend(self.let_operator_return(&scheduled.node));
                    self.status.nodes.running.push(scheduled);
                }
                TransitionState::Checking => {
                    let result = self.check_success(&scheduled, effects);
                    effects.extend(result);
                    self.status.nodes.running.push(scheduled);
                }
                TransitionState::Outdated => self.status.nodes.running.push(scheduled),
                TransitionState::Succeeded(cause) => self.record_success(scheduled, cause),
                TransitionState::Untouched => {
                    self.status.nodes.pending.insert(scheduled.node);
                }
                TransitionState::Failed(cause) => self.record_failure(scheduled.node, cause),
            }
        }
        withdrawable
    }

    /// If the last operator is going down with its node's reboot, returns the write that lets a new operator pod be
    /// scheduled there. Kubernetes may delete the old pod meanwhile, and nothing would then uncordon the node.
    fn let_operator_return(&self, node: &str) -> Option<Effect> {
        let reboots = self.proposal.spec.as_ref().is_ok_and(|spec| HostOp::from(spec) == HostOp::Reboot);
        let is_needed =
            reboots && self.nodes.node(node)?.fully_cordoned && self.rollouts.last_operator_on(node).is_some();
        is_needed.then(|| Effect::Cordon { node: node.into(), to: Cordon::TaintOnly })
    }

    /// Makes the operator's own checks of the executor's success. Returns the write of their result, once they have
    /// one.
    fn check_success(&mut self, scheduled: &ScheduledTransition, effects: &mut Vec<Effect>) -> Option<Effect> {
        let stored = self.stored_transition(&scheduled.node)?;
        let Some(running) = self.running(scheduled) else {
            return transition::write_result(
                &scheduled.node,
                stored,
                Unconfirmed.because("the proposal cannot be read"),
            );
        };
        let success = ExecutorSuccess {
            intent: stored.spec.intent.as_ref()?,
            record: stored.record()?,
            checks: stored.spec.checks.as_ref(),
            canary: self.rollouts.canaries.get(&running.id),
        };
        let result = match proof::advance(&running, &success, self.nodes, effects) {
            Progress::Done(()) => Proven.because("the operator's own checks have passed"),
            Progress::Failed(cause) => cause,
            Progress::Waiting(obstacle) => {
                self.note_obstacle(&scheduled.node, obstacle);
                return None;
            }
        };
        transition::write_result(&scheduled.node, stored, result)
    }

    /// Whether the proposal has several daemons, has done some on the node, and has none left to do there.
    fn has_done_all_daemons(&self, current: &CurrentTransition) -> bool {
        let node = &current.scheduled.node;
        let Some(spec) = self.proposal.spec.as_ref().ok().filter(|spec| spec.has_several_daemons()) else {
            return false;
        };
        self.proposal.status.nodes.instances_done.contains_key(node)
            && self.stored_transition(node).is_none_or(|stored| !current.is_in(stored))
            && matches!(self.reviewer.need(spec, node), Need::Nothing)
    }

    /// Checks the daemons that have been done on the node together. Returns the write of the result, once there is one.
    fn prove_together(&mut self, scheduled: &ScheduledTransition, effects: &mut Vec<Effect>) -> Option<Effect> {
        let node = &scheduled.node;
        let stored = self.stored_transition(node)?;
        match proof::advance_together(&self.running(scheduled)?, stored.spec.checks.as_ref()?, effects) {
            Progress::Done(()) => transition::write_proven_together(node, stored),
            Progress::Failed(cause) => transition::write_result(node, stored, cause),
            Progress::Waiting(obstacle) => {
                self.note_obstacle(node, obstacle);
                None
            }
        }
    }

    /// A node that has more units to do, or to prove together, stays in transition with its slot and its cordon.
    fn record_success(&mut self, scheduled: ScheduledTransition, cause: Cause) {
        self.status.progressed_at = Some(whole_seconds(self.now.wall));
        if self.record_units(&scheduled.node) {
            self.status.nodes.running.push(scheduled);
            return;
        }
        let notes = &mut self.status.nodes.notes;
        if cause.reason == JournalSetAside && notes.len() < MAX_LISTED {
            notes.push(NodeCause { node: scheduled.node.clone(), cause });
        }
        self.finish_node(scheduled.node);
    }

    /// Lists the node as succeeded.
    pub(super) fn finish_node(&mut self, node: String) {
        let nodes = &mut self.status.nodes;
        if let Ok(spec) = &self.proposal.spec
            && (spec.has_several_daemons() || HostOp::from(spec) == HostOp::Reboot)
        {
            for (daemon, unhealthy) in need::unhealthy_by_daemon(spec, self.nodes) {
                if unhealthy.contains_key(&*node) {
                    nodes.already_failing.entry(node.clone()).or_default().insert(daemon.into());
                }
            }
        }
        nodes.instances_done.remove(&node);
        nodes.succeeded.insert(node);
    }

    /// If the unit that has just been proven on the node is one of several, records it as done. Returns whether the
    /// node has more to do.
    fn record_units(&mut self, node: &str) -> bool {
        let intent = self.stored_transition(node).and_then(|stored| stored.spec.intent.as_ref());
        let Some((intent, spec)) = intent.zip(self.proposal.spec.as_ref().ok()) else { return false };
        if spec.has_several_daemons() {
            // A daemon that the action has taken along needs no action of its own.
            let own_units =
                spec.daemon_names().flat_map(|daemon| self.nodes.units(node, daemon)).map(|unit| &unit.name);
            let done = own_units.filter(|unit| intent.affected.contains(unit)).chain([&intent.unit]);
            self.status.nodes.instances_done.entry(node.into()).or_default().extend(done.cloned());
            return true;
        }
        // The decision's facts name the template, and not its instances.
        let template = UnitName::template_of(&intent.unit);
        if !template.zip(self.status.facts.as_ref()).is_some_and(|(template, facts)| facts.units.contains(&template)) {
            return false;
        }
        let done = self.status.nodes.instances_done.entry(node.into()).or_default();
        done.insert(intent.unit.clone());
        !matches!(need::of(spec, self.nodes, node, None, Some(done)), Need::Nothing)
    }

    /// The first failure halts the proposal. Failures past [`MAX_LISTED`] lose their message, to bound the status.
    fn record_failure(&mut self, node: String, mut cause: Cause) {
        let failed = &mut self.status.nodes.failed;
        if failed.is_empty() {
            self.status.halt = Some(cause.reason.because(format!("on {node}: {}", cause.message)));
        } else if failed.len() >= MAX_LISTED {
            cause.message.clear();
        }
        failed.push(NodeCause { node, cause });
    }
}
