//! What every write has in common.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::api::{PatchParams, PostParams};

use crate::names::{COMPONENT, FIELD_MANAGER, MANAGED_BY};

pub(crate) const WRITE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) fn patching() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() }
}

pub(crate) fn posting() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() }
}

/// The metadata of an object that belongs to a Node. Its owner reference has it collected even while no operator runs.
pub(super) fn owned_by_node(node: &str, uid: String, component: &str) -> ObjectMeta {
    let owner =
        OwnerReference { api_version: "v1".into(), kind: "Node".into(), name: node.into(), uid, ..Default::default() };
    ObjectMeta {
        name: Some(node.into()),
        labels: Some([MANAGED_BY, (COMPONENT, component)].map(|(key, value)| (key.into(), value.into())).into()),
        owner_references: Some(vec![owner]),
        ..Default::default()
    }
}
