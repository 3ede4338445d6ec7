//! One step of all rollouts together.

use super::{Effect, Nodes, Now, Rollouts, allocator::SlotAllocator, conclusion, proposal::ProposalReconciler};

impl Rollouts {
    /// Returns the calls that the proposals need now.
    pub fn step(&self, nodes: &impl Nodes, now: Now) -> Vec<Effect> {
        let mut allocator = SlotAllocator::new(self, nodes);
        let mut effects = Vec::new();
        // Repairs get slots first, and then the proposals that have begun, so that few are half done at any time.
        let mut proposals: Vec<_> = self.proposals.values().collect();
        proposals.sort_by_key(|proposal| {
            (!self.is_repair(proposal), proposal.status.started_at.is_none(), proposal.created)
        });
        for proposal in proposals {
            if !proposal.status.phase.is_final() {
                ProposalReconciler::new(self, proposal, nodes, now).advance(&mut allocator, &mut effects);
            } else if proposal.status.observed_generation != proposal.generation {
                effects.push(conclusion::observe_generation(proposal));
            } else if proposal.has_finalizer {
                effects.push(Effect::SetFinalizer {
                    proposal: proposal.name.clone(),
                    version: proposal.version.clone(),
                    has_finalizer: false,
                });
            }
        }
        allocator.finish(self, nodes, now, &mut effects);
        effects
    }
}
