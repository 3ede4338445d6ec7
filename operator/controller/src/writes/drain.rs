//! Evicts a node's pods.

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{EvictParams, ListParams},
};
use nodevouch_cluster::{Error, within};

use super::params::WRITE_TIMEOUT;

/// Asks once for the eviction of each pod. Returns a description of a pod that is still in the way, or `None` if the
/// node is drained. Nothing is evicted while the node has a pod with no owner.
pub(super) async fn evict(client: Client, node: &str) -> Result<Option<String>, Error> {
    let unfinished =
        ListParams::default().fields(&format!("spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed"));
    let pods = within(WRITE_TIMEOUT, Api::<Pod>::all(client.clone()).list_metadata(&unfinished)).await?;
    if let Some(unowned) = pods.iter().find(|pod| pod.owner_references().is_empty()) {
        let namespace = unowned.namespace().unwrap_or_default();
        let name = unowned.name_any();
        return Ok(Some(format!("pod {namespace}/{name} has no owner to make it again; delete it yourself")));
    }
    let mut blocker = None;
    for pod in pods {
        // A DaemonSet's pod would come straight back, and so would a static pod, which its Node owns.
        if pod.owner_references().iter().any(|owner| matches!(&*owner.kind, "DaemonSet" | "Node")) {
            continue;
        }
        let namespace = pod.namespace().unwrap_or_default();
        let name = pod.name_any();
        blocker.get_or_insert_with(|| format!("pod {namespace}/{name} has not ended"));
        if pod.metadata.deletion_timestamp.is_some() {
            continue;
        }
        let api = Api::<Pod>::namespaced(client.clone(), &namespace);
        if let Err(error) = within(WRITE_TIMEOUT, api.evict(&name, &EvictParams::default())).await {
            blocker = Some(format!("pod {namespace}/{name} cannot be evicted: {error}"));
        }
    }
    Ok(blocker)
}
