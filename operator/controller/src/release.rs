//! Cleans up after an uninstall. Removes the taints, annotations, conditions and finalizers that only the operator
//! would otherwise remove, and turns every status Unknown.

use std::time::Duration;

use k8s_openapi::api::{
    core::v1::Node,
    rbac::v1::{ClusterRole, ClusterRoleBinding},
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, Patch, PatchParams},
};
use nodevouch_api::TransitionProposal;
use nodevouch_cluster::{Error, each, within};
use nodevouch_control::{
    objects::{Cordon, NodeFacts, NodeGateState},
    write::NodePatch,
};
use serde_json::json;

use crate::{
    expire,
    gate_taint::GateTaint,
    names::FINALIZER,
    watches::{node_facts, untyped},
    writes::{node, rollout},
};

/// How often the Nodes are listed and patched, because a patch can lose a race.
const ROUNDS: usize = 10;
const TIMEOUT: Duration = Duration::from_secs(30);

/// Returns how many Nodes had something of ours, and how many still had in the last round.
///
/// An object whose patch is refused does not keep the others from being released. The error is returned at the end.
pub async fn release(client: Client, taint: &GateTaint) -> Result<(usize, usize), Error> {
    let mut found = None;
    let mut left = Vec::new();
    // The first error of the last round, or else of the statuses or the proposals.
    let mut result = Ok(());
    for _ in 0..ROUNDS {
        result = Ok(());
        left = nodes_to_release(&client, taint).await?;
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
            result = result.and(Error::ignore_race(
                node::apply_gate_patch(client.clone(), &patch, taint, &false.into()).await.map(drop),
            ));
            if facts.reboot.is_some() {
                result = result.and(Error::ignore_race(
                    node::set_reboot_condition(&Api::all(client.clone()), name, None, None).await,
                ));
            }
            if facts.cordoned {
                result = result.and(Error::ignore_race(node::cordon(client.clone(), name, Cordon::Lifted).await));
            }
        }
    }
    result = result.and(expire::all_statuses(&client).await);
    for proposal in proposals_with_finalizer(&client).await? {
        result = result.and(Error::ignore_race(rollout::set_finalizer(client.clone(), &proposal, None, false).await));
    }
    result.map(|()| (found.unwrap_or_default(), left.len()))
}

/// Deletes the ClusterRole and the ClusterRoleBinding that have this name.
///
/// They may be what allows the caller to do so, and deleting either would end that. So the binding is made to belong to
/// the role, and the garbage collector deletes it.
pub async fn delete_role(client: Client, name: &str) -> Result<(), Error> {
    let roles = Api::<ClusterRole>::all(client.clone());
    let role = within(TIMEOUT, roles.get(name)).await?;
    let owned = Patch::Merge(json!({"metadata": {"ownerReferences": [role.owner_ref(&())]}}));
    within(TIMEOUT, Api::<ClusterRoleBinding>::all(client).patch(name, &PatchParams::default(), &owned)).await?;
    within(TIMEOUT, roles.delete(name, &DeleteParams::background())).await.map(drop)
}

async fn nodes_to_release(client: &Client, taint: &GateTaint) -> Result<Vec<(String, NodeFacts)>, Error> {
    let mut nodes = Vec::new();
    each(&Api::<Node>::all(client.clone()), |node| {
        let name = node.name_any();
        let (facts, _) = node_facts(node, taint);
        if facts.cordoned || facts.reboot.is_some() || facts.gate != NodeGateState::default() {
            nodes.push((name, facts));
        }
    })
    .await?;
    Ok(nodes)
}

async fn proposals_with_finalizer(client: &Client) -> Result<Vec<String>, Error> {
    let proposals = untyped::<TransitionProposal>(client.clone());
    let mut names = Vec::new();
    let listed = each(&proposals, |proposal| {
        if proposal.finalizers().iter().any(|finalizer| finalizer == FINALIZER) {
            names.push(proposal.name_any());
        }
    });
    // The CRDs may have gone with the chart, which gives a 404.
    Error::ignore_race(listed.await)?;
    Ok(names)
}
