//! Writes the authenticated caller into a new proposal or approval, as its author. The chart's admission policy checks
//! the same fields.

use kube::{
    api::DynamicObject,
    core::admission::{AdmissionRequest, AdmissionResponse},
};
use nodevouch_api::{AGENT_EXTRA, Author};
use serde_json::json;

const POD_UID: &str = "authentication.kubernetes.io/pod-uid";
const CREDENTIAL_ID: &str = "authentication.kubernetes.io/credential-id";

/// Admits the request, with a patch that sets `spec.author`.
pub(super) fn review(request: &AdmissionRequest<DynamicObject>) -> AdmissionResponse {
    let user = &request.user_info;
    let response = AdmissionResponse::from(request);
    let extra = |key: &str| user.extra.as_ref()?.get(key).map(|values| values.first().cloned().unwrap_or_default());
    let author = Author {
        name: user.username.clone().unwrap_or_default(),
        groups: user.groups.clone().unwrap_or_default(),
        instance: extra(POD_UID).or_else(|| extra(CREDENTIAL_ID)),
        agent: extra(AGENT_EXTRA),
    };
    // An object with no spec is left to the schema, which refuses it with a better message.
    if !request.object.as_ref().is_some_and(|object| object.data["spec"].is_object()) {
        return response;
    }
    let patch = serde_json::from_value(json!([{"op": "add", "path": "/spec/author", "value": author}])).ok();
    patch
        .and_then(|patch| response.clone().with_patch(patch).ok())
        .unwrap_or_else(|| response.deny("cannot write the author"))
}
