//! Creates and deletes the canary pod, which shows whether a node can start pods. It only prints our version.
//!
//! The chart's admission policy `nodevouch-canary` refuses any other pod from the operator, so change both together.

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, api::DeleteParams};
use nodevouch_cluster::within;
use serde_json::json;

use super::params::{WRITE_TIMEOUT, posting};
use crate::names::{APP_NAME, CANARY_COMPONENT, CANARY_PREFIX, COMPONENT};

/// The settings of canary pods.
#[derive(Debug)]
pub struct CanaryOptions {
    /// Our own image, which every node with a reporter has. Without it, no transition that needs a canary is proven.
    pub image: Option<String>,
    pub pull_secrets: Vec<String>,
}

/// Creates the canary pod of a transition, unless it exists. An error is a message for the proposal's status.
pub(super) async fn create(
    client: Client,
    options: &CanaryOptions,
    transition: &str,
    node: &str,
) -> Result<(), String> {
    let image = options.image.as_ref().ok_or("the operator has no --canary-image")?;
    let pod = json!({
        "metadata": {
            "name": format!("{CANARY_PREFIX}{transition}"),
            // The admission policy would refuse a pod to which a service mesh has added its sidecar.
            "labels": {APP_NAME.0: APP_NAME.1, COMPONENT: CANARY_COMPONENT, "sidecar.istio.io/inject": "false"},
            "annotations": {"linkerd.io/inject": "disabled"},
        },
        "spec": {
            // The pod has no priority, so that it never displaces another.
            "nodeName": node,
            "tolerations": [{"operator": "Exists"}],
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "imagePullSecrets": options.pull_secrets.iter().map(|name| json!({"name": name})).collect::<Vec<_>>(),
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": CANARY_COMPONENT,
                "image": image,
                "imagePullPolicy": "IfNotPresent",
                "args": ["--version"],
                "resources": {"requests": {"cpu": "0", "memory": "0"}, "limits": {"memory": "96Mi"}},
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                },
            }],
        },
    });
    let pod: Pod = serde_json::from_value(pod).map_err(|error| error.to_string())?;
    match within(WRITE_TIMEOUT, Api::default_namespaced(client).create(&posting(), &pod)).await {
        Err(error) if error.code() != Some(409) => Err(format!("the operator cannot create it: {error}")),
        Ok(_) | Err(_) => Ok(()),
    }
}

/// Deletes the pod without waiting for the kubelet, which may be what is broken.
pub(super) async fn delete(client: Client, transition: &str) -> Result<(), nodevouch_cluster::Error> {
    let name = format!("{CANARY_PREFIX}{transition}");
    let at_once = DeleteParams::default().grace_period(0);
    within(WRITE_TIMEOUT, Api::<Pod>::default_namespaced(client).delete(&name, &at_once)).await.map(drop)
}
