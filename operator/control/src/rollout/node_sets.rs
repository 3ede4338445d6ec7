//! Stores a large rollout's status in its compact form, and expands it again. The rest of a step sees whole lists,
//! unless the ProposalNodeSet is missing. `review` then starts no node, and `conclusion` gives no success.

use nodevouch_api::{Phase, ProposalNodeSetSpec, ProposalStatus};

use super::{Effect, Proposal, Rollouts};

/// The status of a rollout over at most this many nodes always lists them.
const MAX_ALWAYS_LISTED: usize = 100;

/// The name of the set for the proposal's decision in `status`. A proposal's nodes never change, and their UIDs change
/// only together with its digest.
fn set_name(proposal: &Proposal, status: &ProposalStatus) -> Option<String> {
    let digest = status.digest.as_ref().filter(|_| status.uids.is_some())?;
    Some(format!("{}-{}", proposal.uid, digest.get(digest.len().checked_sub(12)?..)?))
}

/// Whether the status is about to be written for one node after another. People read the lists at the other times:
/// before they approve or resume, and after the end.
fn is_worth_compacting(proposal: &Proposal, status: &ProposalStatus) -> bool {
    status.phase == Phase::Running
        && status.nodes.compact.is_none()
        && status.nodes.len() > MAX_ALWAYS_LISTED
        && proposal.spec.as_ref().is_ok_and(|spec| !spec.paused)
        && !proposal.deleting
}

impl Rollouts {
    /// Returns the write that creates the proposal's set, if it needs one that does not exist.
    pub(super) fn missing_node_set(&self, proposal: &Proposal) -> Option<Effect> {
        let name = set_name(proposal, &proposal.status).filter(|name| !self.node_sets.contains_key(name))?;
        is_worth_compacting(proposal, &proposal.status).then(|| Effect::CreateNodeSet {
            name,
            proposal: proposal.name.clone(),
            proposal_uid: proposal.uid.clone(),
            spec: ProposalNodeSetSpec::of(&proposal.status),
        })
    }

    /// Compacts the proposal's new `status` where that is worth it, but only once its set is stored.
    pub(super) fn compact(&self, proposal: &Proposal, status: &mut ProposalStatus) {
        if is_worth_compacting(proposal, status)
            && let Some(name) = set_name(proposal, status)
            && let Some(set) = self.node_sets.get(&name)
        {
            status.compact(name, set);
        }
    }

    /// Expands the status of a proposal that a watch has delivered. If its set is missing, the nodes are taken from the
    /// proposal's previous version, provided that has the same decision. Otherwise the status stays compact.
    pub(super) fn expand(&self, proposal: &mut Proposal) {
        let Some(name) = proposal.status.nodes.compact.as_ref().map(|compact| &compact.node_set) else { return };
        if let Some(set) = self.node_sets.get(name) {
            proposal.status.expand(set);
        } else if let Some(previous) = self.proposals.get(&proposal.name)
            && previous.status.nodes.compact.is_none()
            && set_name(previous, &previous.status).as_ref() == Some(name)
        {
            proposal.status.expand(&ProposalNodeSetSpec::of(&previous.status));
        }
    }

    /// Takes in a set, and expands the status that was waiting for it.
    pub(super) fn add_node_set(&mut self, name: String, set: ProposalNodeSetSpec) {
        for Proposal { status, .. } in self.proposals.values_mut() {
            if status.nodes.compact.as_ref().is_some_and(|compact| compact.node_set == name) {
                status.expand(&set);
            }
        }
        self.node_sets.insert(name, set);
    }
}
