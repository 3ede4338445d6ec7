//! Takes away what only an operator would, once there is none: taints, conditions and finalizers.

use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client, ResourceExt, api::DynamicObject, core::ApiResource};
use nodevouch_api::TransitionProposal;
use nodevouch_cluster::{Error, each};
use nodevouch_control::{objects::NodeGateState, write::NodePatch};

use crate::{
    names::FINALIZER,
    watches::node_facts,
    writes::{node, rollout},
};

const ROUNDS: usize = 10;

/// Gives how many Nodes had something of ours, and how many still have after several tries. One Node that
/// refuses does not keep the others from their release.
pub async fn release(client: Client) -> Result<(usize, usize), Error> {
    let (mut found, mut left, mut refused) = (None, Vec::new(), Ok(()));
    for _ in 0..ROUNDS {
        left.clear();
        refused = Ok(());
        each(&Api::<Node>::all(client.clone()), |object| {
            let (name, (facts, _)) = (object.name_any(), node_facts(object));
            left.extend((facts.cordoned || facts.gate != NodeGateState::default()).then_some((name, facts)));
        })
        .await?;
        found.get_or_insert(left.len());
        if left.is_empty() {
            break;
        }
        for (name, facts) in &left {
            let order = NodePatch {
                node: name.clone(),
                boot_id: facts.boot_id.clone(),
                from: facts.gate.clone(),
                to: NodeGateState::default(),
            };
            refused = refused.and(unless_raced(node::apply_gate_patch(client.clone(), &order).await.map(drop)));
            if facts.cordoned {
                refused = refused.and(unless_raced(node::cordon(client.clone(), name, false).await));
            }
        }
    }
    let (proposals, mut has_finalizer) =
        (Api::<DynamicObject>::all_with(client.clone(), &ApiResource::erase::<TransitionProposal>(&())), Vec::new());
    let is_guarded = |proposal: &DynamicObject| proposal.finalizers().iter().any(|it| it == FINALIZER);
    // The CRDs may have gone with the chart.
    unless_raced(
        each(&proposals, |proposal| has_finalizer.extend(is_guarded(&proposal).then(|| proposal.name_any()))).await,
    )?;
    for proposal in has_finalizer {
        refused = refused.and(unless_raced(rollout::set_finalizer(client.clone(), &proposal, None, false).await));
    }
    refused.map(|()| (found.unwrap_or_default(), left.len()))
}

fn unless_raced(result: Result<(), Error>) -> Result<(), Error> {
    result.or_else(|error| if error.is_race() { Ok(()) } else { Err(error) })
}
