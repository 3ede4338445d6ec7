//! Writes the status of a declaration, and of a NodeHistory.

use kube::{
    Api, Client,
    api::{DynamicObject, Patch},
    core::PartialObjectMeta,
};
use nodevouch_api::{DeclarationKey, DeclarationStatus, NodeHistory};
use nodevouch_cluster::{Error, json_patch, within};
use nodevouch_control::objects::StoredDeclaration;
use serde_json::json;

use super::params::{WRITE_TIMEOUT, patching};

/// Replaces a declaration's status.
///
/// The write names the resource version that it was decided from, so a deposed leader cannot overwrite its successor.
///
/// The write also tests that the spec is the one that was judged. For some seconds after a CRD is upgraded, an open
/// watch still drops the new fields, and a verdict on the rest of a spec must not pass for one on all of it.
pub(crate) async fn replace(
    client: Client,
    key: &DeclarationKey,
    stored: &StoredDeclaration,
    status: &DeclarationStatus,
) -> Result<(), Error> {
    let patch = json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": stored.version},
        {"op": "test", "path": "/spec", "value": stored.spec},
        {"op": "add", "path": "/status", "value": status},
    ]);
    let api = Api::<DynamicObject>::all_with(client, &key.kind.resource());
    within(WRITE_TIMEOUT, api.patch_status(&key.name, &patching(), &json_patch(patch)?)).await.map(drop)
}

/// Records that a node's history has had its audit lines, up to the entry with this serial.
pub(super) async fn set_audited(client: Client, node: &str, serial: u64) -> Result<(), Error> {
    let patch = Patch::Merge(json!({"status": {"audited": serial}}));
    let api = Api::<PartialObjectMeta<NodeHistory>>::all(client);
    within(WRITE_TIMEOUT, api.patch_status(node, &patching(), &patch)).await.map(drop)
}
