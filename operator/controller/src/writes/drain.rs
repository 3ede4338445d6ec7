//! Evicts a node's pods.

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{EvictParams, ListParams},
};
use nodevouch_cluster::{Error, within};

use super::params::WRITE_TIMEOUT;

/// Asks once for each pod. Says what is still in the way, if anything is.
pub(super) async fn evict(client: Client, node: &str) -> Result<Option<String>, Error> {
    let unfinished =
        ListParams::default().fields(&format!("spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed"));
    let pods = within(WRITE_TIMEOUT, Api::<Pod>::all(client.clone()).list_metadata(&unfinished)).await?;
    if let Some(lone) = pods.iter().find(|pod| pod.owner_references().is_empty()) {
        let (namespace, name) = (lone.namespace().unwrap_or_default(), lone.name_any());
        return Ok(Some(format!("pod {namespace}/{name} has no owner to make it again; delete it yourself")));
    }
    let mut left = None;
    for pod in pods {
        // A static pod is its Node's. Both kinds would come straight back.
        if pod.owner_references().iter().any(|owner| matches!(&*owner.kind, "DaemonSet" | "Node")) {
            continue;
        }
        let (namespace, name) = (pod.namespace().unwrap_or_default(), pod.name_any());
        left.get_or_insert_with(|| format!("pod {namespace}/{name} has not ended"));
        if pod.metadata.deletion_timestamp.is_none()
            && let Err(error) = within(
                WRITE_TIMEOUT,
                Api::<Pod>::namespaced(client.clone(), &namespace).evict(&name, &EvictParams::default()),
            )
            .await
        {
            left = Some(format!("pod {namespace}/{name} cannot be evicted: {error}"));
        }
    }
    Ok(left)
}
