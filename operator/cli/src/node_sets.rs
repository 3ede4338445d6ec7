//! Reads the nodes of a large rollout, whose status only refers to them.

use anyhow::{Context, Result, ensure};
use kube::{Api, Client};
use nodevouch_api::{ProposalNodeSet, TransitionProposal};
use nodevouch_cluster::within;

use crate::cluster::TIMEOUT;

/// Fills in the lists of the proposal's nodes, if its status is compact.
pub async fn expand(client: &Client, proposal: &mut TransitionProposal) -> Result<()> {
    let Some(status) = &mut proposal.status else { return Ok(()) };
    let Some(compact) = &status.nodes.compact else { return Ok(()) };
    let set = within(TIMEOUT, Api::<ProposalNodeSet>::all(client.clone()).get(&compact.node_set)).await;
    status.expand(&set.context("cannot read the ProposalNodeSet that names the proposal's nodes")?.spec);
    ensure!(status.nodes.compact.is_none(), "the proposal and its ProposalNodeSet differ in their number of nodes");
    Ok(())
}
