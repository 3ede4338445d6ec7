//! Writes the authenticated caller into a new proposal or approval, as its author. The chart's admission policy checks
//! the same fields, except for the sealed ones.

use kube::{
    Client,
    api::DynamicObject,
    core::admission::{AdmissionRequest, AdmissionResponse},
};
use nodevouch_api::{AGENT_EXTRA, Author};
use serde_json::json;

use crate::seal::{Credentials, Key};

const POD_UID: &str = "authentication.kubernetes.io/pod-uid";
const CREDENTIAL_ID: &str = "authentication.kubernetes.io/credential-id";

/// Admits the request, with a patch that sets `spec.author`.
pub(super) async fn review(client: Client, request: &AdmissionRequest<DynamicObject>) -> AdmissionResponse {
    let user = &request.user_info;
    let response = AdmissionResponse::from(request);
    let extra = |key: &str| user.extra.as_ref()?.get(key).map(|values| values.first().cloned().unwrap_or_default());
    let mut author = Author {
        name: user.username.clone().unwrap_or_default(),
        groups: user.groups.clone().unwrap_or_default(),
        instance: extra(POD_UID).or_else(|| extra(CREDENTIAL_ID)),
        agent: extra(AGENT_EXTRA),
        sealed: None,
    };
    // An object with no spec is left to the schema, which refuses it with a better message.
    let Some(spec) = request.object.as_ref().map(|object| &object.data["spec"]).filter(|spec| spec.is_object()) else {
        return response;
    };
    if spec["paused"] == false && !spec["rollout"]["pauseAfter"].is_null() {
        return response.deny(
            "leave out paused: false beside rollout.pauseAfter, or applying the manifest again would end the pause",
        );
    }
    let credentials = Credentials { uid: user.uid.clone(), extra: user.extra.clone() };
    if credentials != Credentials::default() {
        match seal(client, &author.name, &credentials).await {
            Ok(sealed) => author.sealed = Some(sealed),
            Err(why) => return response.deny(format!("cannot record the caller's uid and extra: {why}")),
        }
    }
    let patch = serde_json::from_value(json!([{"op": "add", "path": "/spec/author", "value": author}])).ok();
    patch
        .and_then(|patch| response.clone().with_patch(patch).ok())
        .unwrap_or_else(|| response.deny("cannot write the author"))
}

async fn seal(client: Client, user: &str, credentials: &Credentials) -> Result<String, String> {
    let key = Key::load(client).await.map_err(|error| error.to_string())?;
    let sealed = key.seal(user, credentials).ok_or("the operator has no usable key")?;
    if sealed.len() > Author::MAX_SEALED {
        return Err(format!("they take more than {} bytes once they are encrypted", Author::MAX_SEALED));
    }
    Ok(sealed)
}
