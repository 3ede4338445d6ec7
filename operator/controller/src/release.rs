//! Cleans up after an uninstall. Removes the taints, annotations, conditions and finalizers that only the operator
//! would otherwise remove.

use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client, ResourceExt, api::DynamicObject, core::ApiResource};
use nodevouch_api::TransitionProposal;
use nodevouch_cluster::{Error, each};
use nodevouch_control::{
    objects::{NodeFacts, NodeGateState},
    write::NodePatch,
};

use crate::{
    names::FINALIZER,
    watches::node_facts,
    writes::{node, rollout},
};

/// How often the Nodes are listed and patched, because a patch can lose a race.
const ROUNDS: usize = 10;

/// Returns how many Nodes had something of ours, and how many still had in the last round.
///
/// An object whose patch is refused does not keep the others from being released. The error is returned at the end.
pub async fn release(client: Client) -> Result<(usize, usize), Error> {
    let mut found = None;
    let mut left = Vec::new();
    // The first error of the last round, or else of the proposals.
    let mut result = Ok(());
    for _ in 0..ROUNDS {
        result = Ok(());
        left = nodes_to_release(&client).await?;
        found.get_or_insert(left.len());
        if left.is_empty() {
            break;
        }
        for (name, facts) in &left {
            let patch = NodePatch {
                node: name.clone(),
                boot_id: facts.boot_id.clone(),
                from: facts.gate.clone(),
                to: NodeGateState::default(),
            };
            result = result.and(ignore_race(node::apply_gate_patch(client.clone(), &patch).await.map(drop)));
            if facts.cordoned {
                result = result.and(ignore_race(node::cordon(client.clone(), name, false).await));
            }
        }
    }
    for proposal in proposals_with_finalizer(&client).await? {
        result = result.and(ignore_race(rollout::set_finalizer(client.clone(), &proposal, None, false).await));
    }
    result.map(|()| (found.unwrap_or_default(), left.len()))
}

async fn nodes_to_release(client: &Client) -> Result<Vec<(String, NodeFacts)>, Error> {
    let mut nodes = Vec::new();
    each(&Api::<Node>::all(client.clone()), |node| {
        let name = node.name_any();
        let (facts, _) = node_facts(node);
        if facts.cordoned || facts.gate != NodeGateState::default() {
            nodes.push((name, facts));
        }
    })
    .await?;
    Ok(nodes)
}

async fn proposals_with_finalizer(client: &Client) -> Result<Vec<String>, Error> {
    let proposals = Api::<DynamicObject>::all_with(client.clone(), &ApiResource::erase::<TransitionProposal>(&()));
    let mut names = Vec::new();
    let listed = each(&proposals, |proposal| {
        if proposal.finalizers().iter().any(|finalizer| finalizer == FINALIZER) {
            names.push(proposal.name_any());
        }
    });
    // The CRDs may have gone with the chart, which gives a 404.
    ignore_race(listed.await)?;
    Ok(names)
}

fn ignore_race(result: Result<(), Error>) -> Result<(), Error> {
    result.or_else(|error| if error.is_race() { Ok(()) } else { Err(error) })
}
