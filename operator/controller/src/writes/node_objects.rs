//! Creates, updates and deletes a node's NodeReport and Lease.

use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api, Client,
    api::{DeleteParams, Patch, Preconditions},
};
use nodevouch_api::NodeReport;
use nodevouch_cluster::{Error, within};
use nodevouch_control::index::NodeObjectOp;
use serde_json::json;

use super::params::{WRITE_TIMEOUT, owned_by_node, patching, posting};

pub(super) async fn perform(client: Client, node: &str, op: NodeObjectOp) -> Result<(), Error> {
    let reports = Api::<NodeReport>::all(client.clone());
    let leases = Api::<Lease>::default_namespaced(client);
    let only_uid =
        |uid| DeleteParams::default().preconditions(Preconditions { uid: Some(uid), resource_version: None });
    let call = async {
        match op {
            NodeObjectOp::CreateLease { node_uid } => {
                let lease = Lease { metadata: owned_by_node(node, node_uid, "reporter"), spec: None };
                leases.create(&posting(), &lease).await.map(drop)
            }
            NodeObjectOp::CreateReport { node_uid, spec } => {
                let report = NodeReport { metadata: owned_by_node(node, node_uid, "reporter"), spec, status: None };
                reports.create(&posting(), &report).await.map(drop)
            }
            NodeObjectOp::UpdateReport { spec } => {
                reports.patch_metadata(node, &patching(), &Patch::Merge(json!({"spec": spec}))).await.map(drop)
            }
            NodeObjectOp::DeleteLease { uid } => leases.delete(node, &only_uid(uid)).await.map(drop),
            NodeObjectOp::DeleteReport { uid } => reports.delete(node, &only_uid(uid)).await.map(drop),
        }
    };
    within(WRITE_TIMEOUT, call).await
}
