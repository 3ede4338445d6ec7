//! One step of all rollouts together.

use std::mem;

use nodevouch_api::{AuditEvent, Circumstance, Step};

use super::{
    Canary, Effect, Nodes, Now, Proposal, Rollouts,
    allocator::SlotAllocator,
    conclusion,
    memory::TransitionMemory,
    proposal::ProposalReconciler,
    reboot,
    soak::{self, OnRestart, Sample, Soak},
    transition::CurrentTransition,
    unattributed,
};
use crate::audit_line::AuditLine;

impl Rollouts {
    /// Returns the calls that the proposals need now.
    pub fn step(&mut self, nodes: &impl Nodes, now: Now) -> Vec<Effect> {
        self.update_memory(nodes, now);
        let mut allocator = SlotAllocator::new(self, nodes);
        let mut effects = Vec::new();
        // What brings a daemon back gets slots first, and then the proposals that have begun, so that few are half
        // done.
        let mut proposals: Vec<_> = self.proposals.values().collect();
        proposals.sort_by_key(|proposal| {
            let revives =
                self.is_repair(proposal) || proposal.status.circumstances.contains(&Circumstance::ApprovedWithStop);
            (!revives, proposal.status.started_at.is_none(), proposal.created)
        });
        for proposal in proposals {
            if !proposal.status.phase.is_final() {
                ProposalReconciler::new(self, proposal, nodes, now).advance(&mut allocator, &mut effects);
            } else if let Some(write) = conclusion::tidy(proposal) {
                effects.push(write);
            } else if proposal.has_finalizer {
                effects.push(Effect::SetFinalizer {
                    proposal: proposal.name.clone(),
                    version: proposal.version.clone(),
                    has_finalizer: false,
                });
            }
        }
        allocator.finish(self, nodes, now, &mut effects);
        for id in self.canaries.keys().filter(|id| !self.memory.contains_key(*id)) {
            effects.push(Effect::DeleteCanary { transition: id.clone() });
        }
        effects
    }

    /// Works out which daemons are being restarted on many nodes by something else. Returns the audit lines for that.
    pub fn count_unattributed_restarts(&mut self, nodes: &impl Nodes, now: Now) -> Vec<AuditLine> {
        let ignored = self.policy.as_ref().map_or(&[][..], |policy| &policy.spec.ignore_restarts_of);
        let new = self.unattributed.count(|daemon| ignored.iter().any(|name| **name == *daemon), nodes, now.moment);
        let line = |(daemon, restarted): (String, usize)| {
            let message = unattributed::describe(&daemon, restarted);
            AuditLine::of_daemon(AuditEvent::UnattributedRestarts, &daemon, None, &message, now.wall)
        };
        new.into_iter().map(line).collect()
    }

    /// Returns what a running node shows for the operator's own soak. `None` if it has no such soak now.
    fn sample(
        &self,
        proposal: &Proposal,
        node: &str,
        step: Option<Step>,
        nodes: &impl Nodes,
    ) -> Option<(Sample, OnRestart)> {
        let spec = proposal.spec.as_ref().ok()?;
        let checks = self.transitions.get(node)?.spec.checks.as_ref()?;
        if let Some(before) = checks.reboot.as_ref().filter(|_| step == Some(Step::Succeeded)) {
            return Some((reboot::sample(before, nodes, node), OnRestart::StartOver));
        }
        let done = proposal.status.nodes.instances_done.get(node).filter(|_| checks.together)?;
        Some((soak::sample_units(spec, done, nodes, node), OnRestart::Fail))
    }

    /// Notes when things were first seen for each running transition, and forgets what has ended.
    fn update_memory(&mut self, nodes: &impl Nodes, now: Now) {
        let mut before = mem::take(&mut self.memory);
        let unfinished = || self.proposals.values().filter(|proposal| !proposal.status.phase.is_final());
        self.empty_dir_pods.retain(|uid, _| unfinished().any(|proposal| proposal.uid == *uid));
        for proposal in unfinished() {
            let waited_for = proposal.spec.as_ref().ok().and_then(|spec| spec.rollout.wait_for_pods.as_ref());
            for scheduled in &proposal.status.nodes.running {
                let id = CurrentTransition::of(proposal, scheduled).id;
                let mut memory = before.remove(&id).unwrap_or_else(|| TransitionMemory::new(now.moment));
                let is_cordoned = nodes.node(&scheduled.node).is_some_and(|facts| facts.fully_cordoned);
                memory.cordoned_since = is_cordoned.then(|| memory.cordoned_since.unwrap_or(now.moment));
                let step = self.transitions.get(&scheduled.node).and_then(|stored| stored.current.as_ref());
                let step = step.filter(|record| record.id == id).map(|record| record.step);
                let mut pods = memory.last_pods().into_iter().flat_map(|list| &list.pods);
                if pods.any(|pod| pod.is_waited_for(waited_for)) {
                    memory.drain_began = now.moment;
                }
                if step == Some(Step::Succeeded) {
                    memory.succeeded_at.get_or_insert(now.moment);
                }
                let sample = self.sample(proposal, &scheduled.node, step, nodes);
                let earlier = memory.soak.take();
                memory.soak = sample.map(|(sample, on_restart)| Soak::next(earlier, sample, on_restart, now.moment));
                if let Some(Canary::Failed { message, .. }) = self.canaries.get(&id) {
                    memory.canary_failure = Some(message.clone());
                }
                self.memory.insert(id, memory);
            }
        }
    }
}
