//! Argo CD's Lua and Flux's CEL, on statuses that the lab has really had.

use anyhow::Result;
use nodevouch_api::API_VERSION;
use nodevouch_lab::{
    Cluster, Nodes, Statuses, repository,
    shell::{Run, eventually},
    tools::lua,
};
use serde_json::{Value, json};

use super::{examples, transitions::approved};
use crate::{Test, people::*, support::*};

pub const ALL: [(&str, Test<Nodes>); 1] = tests![argo_cd_and_flux_read_every_kind_as_it_is];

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

/// With only what Argo CD gives a script: no `string`, and `os` only through `require`.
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

/// Flux embeds cel-go, and so does the API server: a policy admits a probe only if the expressions, in Flux's order, give its `expected`.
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

fn argo_cd_and_flux_read_every_kind_as_it_is(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let (cluster, people, mut cases) = (&lab.cluster, People::of(&lab.cluster)?, Vec::new());
    install_flux(cluster)?;
    examples(lab, statuses)?;
    let mut capture = |what: &str, argo: &'static str, flux: &'static str| {
        cluster.get(what).map(|object| cases.push((object, argo, flux)))
    };
    capture("daemonidentity sshd", "Healthy", "Current")?;
    capture("startupreceipt sshd", "Healthy", "Current")?;
    capture("nodereport n1", "Healthy", "Current")?;
    let binding = |name, runtime| {
        object(
            "TrustBinding",
            name,
            json!({"daemon": "containerd", "healthContract": name, "sourceRuntime": runtime, "publicKey": nodevouch_evidence::SigningKey::from_seed(&[1; 32]).public().to_string()}),
        )
    };
    cluster.apply(list([
        example_registry()?,
        binding("unheard", "c-{node}"),
        binding("shared", "c"),
        policy(json!({})),
    ]))?;
    for (key, ready, argo, flux) in [
        (REGISTRY_KEY, "False", "Degraded", "InProgress"),
        ("TrustBinding/unheard", "Unknown/AwaitingHealth", "Progressing", "InProgress"),
        ("TrustBinding/shared", "False/RuntimeNotPerNode", "Degraded", "Failed"),
    ] {
        statuses.until(key, ready)?;
        capture(key, argo, flux)?;
    }
    capture("nodereport n1", "Degraded", "Failed")?;
    people.proposer.apply(proposal("p", "sshd", json!({"nodeName": "n1"})))?;
    phase(cluster, "p", "AwaitingApproval")?;
    capture("proposal p", "Suspended", "InProgress")?;
    people.approver.apply(approval("a", "p", &phase(cluster, "p", "AwaitingApproval")?.digest))?;
    phase(cluster, "p", "Succeeded")?;
    for what in ["proposal p", "approval a", "transitionpolicy default", "nodetransition n1"] {
        capture(what, "Healthy", "Current")?;
    }
    approved(&people, proposal("unlisted", "node-exporter", json!({"nodeName": "n1"})))?;
    phase(cluster, "unlisted", "Failed")?;
    capture("proposal unlisted", "Degraded", "Failed")?;
    capture("nodetransition n1", "Degraded", "Failed")?;
    let (now, unseen) = (
        jiff::Timestamp::now(),
        statuses.all().into_iter().find(|seen| seen.key == identity_key("sshd")).unwrap().object,
    );
    let mut edited = cases[0].0.clone();
    edited["metadata"]["generation"] = json!(2);
    cases.extend([unseen, edited].map(|object| (object, "Progressing", "InProgress")));

    eventually(|| {
        holds!(
            flux_says(cluster, &cases[0].0, "Failed").is_err_and(|said| said.to_string().contains("it is otherwise"))
        )
    })?;
    for (object, argo, flux) in &cases {
        let written = object["status"]["validUntil"]
            .as_str()
            .map_or(now, |until| until.parse::<jiff::Timestamp>().unwrap() - std::time::Duration::from_secs(1));
        assert_eq!(argo_cd(object, written)?, *argo, "{object:#}");
        flux_says(cluster, object, flux).map_err(|error| error.context(format!("{object:#}")))?;
    }
    assert_eq!(argo_cd(&cases[0].0, now + std::time::Duration::from_secs(61))?, "Unknown");
    cluster
        .run("delete validatingadmissionpolicy/flux validatingadmissionpolicybinding/flux crd/probes.lab.invalid")
        .map(drop)
}
