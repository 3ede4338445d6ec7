//! The cluster's part of a baseline: which objects exist, and the part of each that a test could depend on.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::{Result, ensure};
use nodevouch_api::{ALLOW_DELETE_ANNOTATION, API_VERSION, REBOOT_CONDITION};
use nodevouch_lab::{
    Cluster, DECLARATIONS,
    shell::{Run, within},
};
use serde_json::{Map, Value, json};

const TRANSITION_RESOURCES: &str = "transitionproposals,transitionapprovals,transitionpolicies";

/// The other resources that the chart or a test creates. Namespaced ones are listed in the chart's namespace.
const OTHER_RESOURCES: &str = "nodetransitions,nodereports,proposalnodesets,nodes,pods,deployments,daemonsets,jobs,\
    poddisruptionbudgets,services,serviceaccounts,configmaps,secrets,leases,\
    roles,rolebindings,clusterroles,clusterrolebindings,\
    validatingadmissionpolicies,validatingadmissionpolicybindings,validatingwebhookconfigurations,\
    mutatingwebhookconfigurations,customresourcedefinitions";

/// Leaves out Kubernetes' own roles, and the Secrets in which Helm keeps the history of the nodevouch release.
const SELECTOR: &str = "!kubernetes.io/bootstrapping,name!=nodevouch";

/// The objects of a cluster, by [`key`].
#[derive(Debug)]
pub struct Objects(BTreeMap<String, Object>);

#[derive(Debug)]
struct Object {
    kind: String,
    name: String,
    summary: Value,
}

/// Deletes the declarations, the policy, the approvals and the proposals, and waits until the proposals have gone.
pub fn delete_nodevouch_objects(cluster: &Cluster, timeout: Duration) -> Result<()> {
    let delete =
        || cluster.run(&format!("delete {},{TRANSITION_RESOURCES} --all --wait=false", DECLARATIONS.join(",")));
    // Each kubectl costs a tenth of a second in every test, so the rare steps are taken only when they are needed.
    let had_proposals = match delete() {
        Ok(deleted) => deleted.contains("transitionproposal"),
        Err(_) => {
            cluster.run(&format!("annotate identityregistries --all --overwrite {ALLOW_DELETE_ANNOTATION}=true"))?;
            true
        }
    };
    if had_proposals {
        within(timeout, || {
            let left = delete()?;
            holds!(!left.contains("transitionproposal"), "these have not gone: {left}")
        })?;
    }
    Ok(())
}

/// Deletes the Events about nodevouch's own kinds. Those about Nodes stay, because the operator updates them in place.
pub fn delete_events(cluster: &Cluster) -> Result<()> {
    let selector = format!("fieldSelector=involvedObject.apiVersion={API_VERSION}");
    cluster.run(&format!("delete --raw /api/v1/namespaces/default/events?{selector}")).map(drop)
}

impl Objects {
    pub fn list(cluster: &Cluster) -> Result<Self> {
        let declarations = DECLARATIONS.join(",");
        let list =
            cluster.get(&format!("{declarations},{TRANSITION_RESOURCES},{OTHER_RESOURCES} --selector {SELECTOR}"))?;
        let mut objects = BTreeMap::new();
        for item in items(&list["items"]) {
            let mut key = key(item);
            while objects.contains_key(&key) {
                key += ", and another";
            }
            let object =
                Object { kind: text(&item["kind"]), name: text(&item["metadata"]["name"]), summary: summary(item) };
            objects.insert(key, object);
        }
        Ok(Self(objects))
    }

    /// Whether every pod is ready, and every Node is ready and has no taint.
    pub fn are_ready(&self) -> bool {
        self.0.values().all(|object| match &*object.kind {
            "Pod" => object.summary["ready"] == true,
            "Node" => object.summary["ready"] == true && object.summary["taints"].is_null(),
            _ => true,
        })
    }

    /// Deletes the objects that the baseline lacks, and puts back the labels, annotations and taints of its Nodes.
    ///
    /// The deleted objects are taken off this list, which saves listing the cluster again.
    pub fn remove_additions(&mut self, baseline: &Self, cluster: &Cluster) -> Result<()> {
        let mut added = Vec::new();
        for (key, object) in &self.0 {
            match baseline.0.get(key) {
                None => added.push(format!("{}/{}", object.kind, object.name)),
                Some(original) if object.kind == "Node" && object.summary != original.summary => {
                    restore_node(cluster, object, original)?;
                }
                Some(_) => {}
            }
        }
        if !added.is_empty() {
            cluster.kubectl("delete --ignore-not-found --timeout 10s").args(added).read()?;
        }
        self.0.retain(|key, _| baseline.0.contains_key(key));
        Ok(())
    }

    /// Whether the chart's Deployment or DaemonSets have changed, as they do with other Helm values.
    pub fn workloads_differ(&self, baseline: &Self) -> bool {
        let mut workloads =
            baseline.0.iter().filter(|(_, object)| ["Deployment", "DaemonSet"].contains(&&*object.kind));
        workloads.any(|(key, original)| self.summary(key) != Some(&original.summary))
    }

    /// Fails, naming each object, if any differs from the baseline.
    pub fn verify(&self, baseline: &Self) -> Result<()> {
        let keys: BTreeSet<_> = self.0.keys().chain(baseline.0.keys()).collect();
        let mut differences = Vec::new();
        for key in keys {
            match (baseline.summary(key), self.summary(key)) {
                (None, _) => differences.push(format!("{key} is new")),
                (_, None) => differences.push(format!("{key} is missing")),
                (Some(before), Some(after)) if before != after => {
                    differences.push(format!(
                        "{key} has changed from {:.500} to {:.500}",
                        before.to_string(),
                        after.to_string()
                    ));
                }
                _ => {}
            }
        }
        ensure!(differences.is_empty(), "{}", differences.join("; "));
        Ok(())
    }

    fn summary(&self, key: &str) -> Option<&Value> {
        self.0.get(key).map(|object| &object.summary)
    }
}

fn restore_node(cluster: &Cluster, node: &Object, original: &Object) -> Result<()> {
    let merge_patch = |field: &str| {
        let current = node.summary[field].as_object().into_iter().flatten();
        let mut patch: Map<_, _> = current.map(|(name, _)| (name.clone(), Value::Null)).collect();
        patch.extend(original.summary[field].as_object().cloned().unwrap_or_default());
        patch
    };
    let patch = json!({
        "metadata": {"labels": merge_patch("labels"), "annotations": merge_patch("annotations")},
        "spec": {"taints": original.summary["taints"], "unschedulable": original.summary["unschedulable"]},
    });
    cluster.kubectl(&format!("patch node {} --type merge --patch", node.name)).arg(patch.to_string()).read().map(drop)
}

/// Identifies an object. The chart's pods get new names when they are replaced, so they go by component and node.
fn key(object: &Value) -> String {
    let kind = text(&object["kind"]);
    match object["metadata"]["labels"]["app.kubernetes.io/component"].as_str() {
        Some("watchdog") if kind == "Pod" => "the watchdog pod".into(),
        Some(component) if kind == "Pod" => format!("the {component} pod on {}", text(&object["spec"]["nodeName"])),
        _ => format!("{kind}/{}", text(&object["metadata"]["name"])),
    }
}

/// The part of an object that must be as in the baseline. It leaves out what changes with time alone.
fn summary(object: &Value) -> Value {
    let metadata = &object["metadata"];
    let spec = &object["spec"];
    let conditions = || items(&object["status"]["conditions"]);
    let ready = conditions().any(|condition| condition["type"] == "Ready" && condition["status"] == "True");
    match &*text(&object["kind"]) {
        "Node" => json!({
            "ready": ready,
            "labels": metadata["labels"],
            "annotations": metadata["annotations"],
            "taints": spec["taints"],
            "unschedulable": spec["unschedulable"],
            "conditions": conditions().map(|condition| text(&condition["type"])).filter(|type_| *type_ != REBOOT_CONDITION).collect::<BTreeSet<_>>(),
        }),
        "Pod" => json!({"ready": ready && metadata["deletionTimestamp"].is_null()}),
        "Deployment" | "DaemonSet" => json!([spec["replicas"], spec["template"]["spec"]]),
        "NodeReport" => json!({"spec": spec, "checks": items(&object["status"]["checks"]).count()}),
        "ConfigMap" if metadata["name"] == "nodevouch-slots" => {
            let slots: Value = serde_json::from_str(&text(&object["data"]["slots.json"])).unwrap_or_default();
            json!({"held": slots["held"].as_object().map_or(0, Map::len)})
        }
        // The audit trail's checkpoint changes with every declaration.
        "ConfigMap" if metadata["name"] == "nodevouch-audit" => Value::Null,
        // Leases are renewed, and the certificate in the webhook's Secret is rotated.
        "Lease" | "Secret" => Value::Null,
        "Service" => json!([spec["ports"], spec["selector"]]),
        "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration" => {
            let without_certificate = |webhook: &Value| {
                let mut webhook = webhook.clone();
                webhook["clientConfig"]["caBundle"] = json!(webhook["clientConfig"]["caBundle"].is_string());
                webhook
            };
            items(&object["webhooks"]).map(without_certificate).collect()
        }

        _ => json!([spec, object["rules"], object["subjects"], object["roleRef"], object["data"]]),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
