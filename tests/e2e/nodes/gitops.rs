//! Argo CD's Lua and Flux's CEL, on statuses that the lab has really had.

use std::time::Duration;

use anyhow::{Context, Result};
use nodevouch_api::API_VERSION;
use nodevouch_lab::{
    Cluster, Nodes, Statuses, repository,
    shell::{Run, eventually},
    tools::lua,
};
use serde_json::{Value, json};

use super::{
    examples,
    transitions::{Service, approved},
};
use crate::{Test, people::*, support::*};

pub const ALL: [(&str, Test<Nodes>); 3] = tests![
    argo_cd_and_flux_read_each_declaration_and_report_as_it_is,
    argo_cd_and_flux_read_each_object_of_a_transition_as_it_is,
    argo_cd_and_flux_do_not_trust_a_missing_outdated_or_expired_status,
];

fn config(path: &str) -> Result<Value> {
    Ok(serde_yaml::from_slice(&std::fs::read(repository().join("config").join(path))?)?)
}

fn as_lua(value: &Value) -> String {
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("[==[{text}]==]"),
        Value::Array(items) => format!("{{{}}}", items.iter().map(as_lua).collect::<Vec<_>>().join(",")),
        Value::Object(fields) => format!(
            "{{{}}}",
            fields.iter().map(|(name, value)| format!("[ [==[{name}]==] ]={},", as_lua(value))).collect::<String>()
        ),
        other => other.to_string(),
    }
}

/// The health that our Lua script gives an object.
///
/// The script gets only what Argo CD would give it: no `string`, and `os` only through `require`.
fn argo_cd(object: &Value, now: jiff::Timestamp) -> Result<String> {
    let customizations: Value =
        serde_yaml::from_str(config("argocd/health.yaml")?["data"]["resource.customizations"].as_str().unwrap())?;
    let program = format!(
        "local safe = {{date = function(format) return os.date(format, {}) end}}
        local given = {{obj = {}, ipairs = ipairs, pairs = pairs, table = table, require = function(name) return ({{os = safe}})[name] end}}
        local health = setfenv(assert(loadstring({})), given)()
        print(health.status, assert(health.message) and '')",
        now.as_second(), as_lua(object), as_lua(&customizations["nodevouch.dev/*"]["health.lua"]),
    );
    lua()?.arg("-").feed(program.as_bytes())
}

/// Has the API server evaluate our health checks for Flux, since both embed cel-go.
///
/// An admission policy admits a `Probe` only if the expressions, tried in Flux's order, give its `expected` field.
fn install_flux(cluster: &Cluster) -> Result<()> {
    let names = json!({"kind": "Probe", "plural": "probes"});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
    let spec = json!({"group": "lab.invalid", "scope": "Cluster", "names": names, "versions": [version]});
    cluster.apply(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "probes.lab.invalid"}, "spec": spec}))?;
    let validation = |check: &Value| {
        let [in_progress, failed, current] =
            ["inProgress", "failed", "current"].map(|name| check[name].as_str().unwrap_or("false"));
        let result =
            format!("({in_progress}) ? 'InProgress' : ({failed}) ? 'Failed' : ({current}) ? 'Current' : 'InProgress'");
        let bound = ["metadata", "spec", "status"]
            .iter()
            .fold(result, |inner, name| format!("[object.of.?{name}.orValue(dyn({{}}))].map({name}, {inner})[0]"));
        assert_eq!(check["apiVersion"], API_VERSION);
        json!({"expression": format!("object.of.kind != {} || ({bound}) == object.expected", check["kind"]), "message": "it is otherwise"})
    };
    let validations: Vec<_> =
        config("flux/health.yaml")?["healthCheckExprs"].as_array().unwrap().iter().map(validation).collect();
    assert_eq!(validations.len(), nodevouch_api::crds().len());
    let rules = json!([{"apiGroups": ["lab.invalid"], "apiVersions": ["*"], "resources": ["probes"], "operations": ["CREATE"]}]);
    cluster.apply(denial("flux", rules, json!(validations))).map(drop)
}

fn flux_says(cluster: &Cluster, object: &Value, expected: &str) -> Result<String> {
    let probe = json!({"apiVersion": "lab.invalid/v1", "kind": "Probe", "metadata": {"name": "p"}, "of": object, "expected": expected});
    cluster.kubectl("create --dry-run=server --filename -").feed(probe.to_string().as_bytes())
}

/// Checks what Argo CD and Flux make of an object, at a moment when its status is still valid. Needs [`install_flux`].
fn assert_read_as(cluster: &Cluster, object: &Value, argo: &str, flux: &str) -> Result<()> {
    let written = match object["status"]["validUntil"].as_str() {
        Some(until) => until.parse::<jiff::Timestamp>()? - Duration::from_secs(1),
        None => jiff::Timestamp::now(),
    };
    assert_eq!(argo_cd(object, written)?, argo, "{object:#}");
    flux_says(cluster, object, flux).map(drop).with_context(|| format!("{object:#}"))
}

/// Installs Flux's checks and the examples. Gives a function that calls [`assert_read_as`] on a stored object.
fn prepare<'a>(lab: &'a Nodes, statuses: &Statuses) -> Result<impl Fn(&str, &str, &str) -> Result<()> + 'a> {
    let cluster = &lab.cluster;
    install_flux(cluster)?;
    examples(lab, statuses)?;
    // The policy is in force once it refuses a wrong answer.
    let healthy = cluster.get("daemonidentity sshd")?;
    eventually(|| {
        holds!(flux_says(cluster, &healthy, "Failed").is_err_and(|said| said.to_string().contains("it is otherwise")))
    })?;
    Ok(|what: &str, argo: &str, flux: &str| assert_read_as(cluster, &cluster.get(what)?, argo, flux))
}

fn argo_cd_and_flux_read_each_declaration_and_report_as_it_is(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let is_read_as = prepare(lab, statuses)?;
    is_read_as("daemonidentity sshd", "Healthy", "Current")?;
    is_read_as("startupreceipt sshd", "Healthy", "Current")?;
    is_read_as("nodereport n1", "Unknown", "InProgress")?;
    lab.node(1).run("echo >> /etc/ssh/sshd_config")?;
    statuses.until(&receipt_key("sshd"), "False/FileChanged")?;
    is_read_as("startupreceipt sshd", "Progressing", "InProgress")?;
    let binding = |name, runtime| {
        object(
            "TrustBinding",
            name,
            json!({"daemon": "containerd", "healthContract": name, "sourceRuntime": runtime, "publicKey": nodevouch_evidence::SigningKey::from_seed(&[1; 32]).public().to_string()}),
        )
    };
    cluster.apply(list([example_registry()?, binding("unheard", "c-{node}"), binding("shared", "c")]))?;
    for (key, ready, argo, flux) in [
        (REGISTRY_KEY, "False", "Degraded", "InProgress"),
        ("TrustBinding/unheard", "Unknown/AwaitingHealth", "Progressing", "InProgress"),
        ("TrustBinding/shared", "False/RuntimeNotPerNode", "Degraded", "Failed"),
    ] {
        statuses.until(key, ready)?;
        is_read_as(key, argo, flux)?;
    }
    Ok(())
}

fn argo_cd_and_flux_read_each_object_of_a_transition_as_it_is(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let is_read_as = prepare(lab, statuses)?;
    cluster.apply(policy(json!({})))?;
    people.proposer.apply(proposal("p", "sshd", json!({"nodeName": "n1"})))?;
    phase(cluster, "p", "AwaitingApproval")?;
    is_read_as("proposal p", "Suspended", "InProgress")?;
    people.approver.apply(approval("a", "p", &phase(cluster, "p", "AwaitingApproval")?.digest))?;
    phase(cluster, "p", "Succeeded")?;
    for what in ["proposal p", "approval a", "transitionpolicy default", "nodetransition n1"] {
        is_read_as(what, "Healthy", "Current")?;
    }
    Service::start(lab, statuses, "lab-broken", "ExecReload=/bin/false")?;
    approved(&people, proposal("broken", "lab-broken", json!({"action": "Reload", "nodeName": "n1"})))?;
    phase(cluster, "broken", "Failed")?;
    is_read_as("proposal broken", "Degraded", "Failed")?;
    is_read_as("nodetransition n1", "Degraded", "Failed")?;
    Ok(())
}

fn argo_cd_and_flux_do_not_trust_a_missing_outdated_or_expired_status(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let _ = prepare(lab, statuses)?;
    let healthy = cluster.get("daemonidentity sshd")?;
    let unseen = statuses.all().into_iter().find(|seen| seen.key == identity_key("sshd")).unwrap().object;
    let mut edited = healthy.clone();
    edited["metadata"]["generation"] = json!(2);
    for object in [unseen, edited] {
        assert_read_as(cluster, &object, "Progressing", "InProgress")?;
    }
    assert_eq!(argo_cd(&healthy, jiff::Timestamp::now() + Duration::from_secs(61))?, "Unknown");
    Ok(())
}
