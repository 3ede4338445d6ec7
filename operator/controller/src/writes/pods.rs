//! Lists and evicts the pods of the nodes that a rollout acts on.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client,
    api::{DeleteParams, EvictParams, ListParams, Preconditions},
};
use nodevouch_api::{EmptyDirPods, LabelSelector, MAX_LISTED};
use nodevouch_cluster::{Error, each_matching, within};
use nodevouch_control::rollout::{PodFacts, PodId};

use super::params::WRITE_TIMEOUT;
use crate::pods;

fn on_node(node: &str) -> ListParams {
    ListParams::default().fields(&format!("spec.nodeName={node}"))
}

pub(super) async fn list(client: Client, node: &str) -> Result<Vec<PodFacts>, Error> {
    let found = within(WRITE_TIMEOUT * 2, Api::<Pod>::all(client.clone()).list(&on_node(node))).await?;
    Ok(found.iter().map(|pod| pods::facts(pod, client.default_namespace())).collect())
}

/// Asks once for the eviction of the pod. A later pod of the same name, as a StatefulSet makes, is never evicted.
pub(super) async fn evict(client: Client, pod: &PodId) -> Result<(), String> {
    let same_pod = Preconditions { uid: Some(pod.uid.clone()), resource_version: None };
    let params =
        EvictParams { delete_options: Some(DeleteParams::default().preconditions(same_pod)), ..Default::default() };
    match within(WRITE_TIMEOUT, Api::<Pod>::namespaced(client, &pod.namespace).evict(&pod.name, &params)).await {
        Ok(_) => Ok(()),
        Err(error) if error.code() == Some(404) => Ok(()),
        // The causes name the disruption budget.
        Err(error) if !error.causes().is_empty() => Err(error.causes().join("; ")),
        Err(error) => Err(error.to_string()),
    }
}

pub(super) async fn with_empty_dir(
    client: Client,
    nodes: &BTreeSet<String>,
    waited_for: Option<&LabelSelector>,
) -> Result<EmptyDirPods, Error> {
    let params = nodes.first().filter(|_| nodes.len() == 1).map_or_else(ListParams::default, |node| on_node(node));
    let mut found = EmptyDirPods::default();
    each_matching(&Api::<Pod>::all(client.clone()), params, |pod| {
        let is_on_node =
            pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref()).is_some_and(|node| nodes.contains(node));
        let pod = pods::facts(&pod, client.default_namespace());
        if is_on_node && pod.would_lose_data(waited_for) {
            found.count += 1;
            if found.names.len() < MAX_LISTED {
                found.names.push(pod.id.to_string());
            }
        }
    })
    .await?;
    Ok(found)
}
