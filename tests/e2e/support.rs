//! Manifests, waits and assertions that the tests of both tiers share.

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::Result;
use nodevouch_api::{
    ConditionStatus, ConditionType, DeclarationStatus, GATE_CONDITION, GATE_TAINT, MAX_PROBLEMS, Reason, Verdict,
};
use nodevouch_lab::{
    Cluster, Seen, Statuses,
    shell::{Run, eventually},
};
pub use nodevouch_lab::{
    LEADER_LEASE,
    fixtures::{list, object},
};
use serde::Deserialize;
use serde_json::{Value, json};

/// The longest that a node may stay verified after its reporter has fallen silent.
pub const SILENCE_BOUND: Duration = Duration::from_secs(7);

pub fn identity(name: &str, spec: Value) -> Value {
    object("DaemonIdentity", name, spec)
}

pub fn receipt(name: &str, executable: &str) -> Value {
    object("StartupReceipt", name, json!({"daemon": name, "executable": {"path": executable}}))
}

/// `object`, with its top-level fields replaced by those of `changes`.
pub fn merged(mut object: Value, changes: Value) -> Value {
    object.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    object
}

pub fn identity_key(name: &str) -> String {
    format!("DaemonIdentity/{name}")
}

pub fn receipt_key(name: &str) -> String {
    format!("StartupReceipt/{name}")
}

pub fn binding_key(name: &str) -> String {
    format!("TrustBinding/{name}")
}

pub const REGISTRY_KEY: &str = "IdentityRegistry/acme";

pub fn example(path: &str) -> Result<String> {
    Ok(fs::read_to_string(nodevouch_lab::repository().join("examples").join(path))?)
}

pub fn example_registry() -> Result<Value> {
    Ok(serde_yaml::from_str(&example("registry/registry.yaml")?)?)
}

pub fn status(seen: &Seen) -> DeclarationStatus {
    DeclarationStatus::deserialize(&seen.object["status"]).unwrap()
}

/// Whether every verified node has reported its executable's digest, which comes in a later report than the verdict.
pub fn is_hashed(seen: &Seen) -> bool {
    let DeclarationStatus { nodes, details, .. } = status(seen);
    let hashed = details.versions.iter().filter(|version| version.sha256.is_some()).map(|version| version.nodes);
    hashed.sum::<u32>() >= nodes.unwrap_or_default().verified.max(1)
}

/// Waits until both the identity and the receipt called `name` have this Ready condition. Gives the identity.
pub fn both(statuses: &Statuses, name: &str, ready: &str) -> Result<Seen> {
    statuses.until(&receipt_key(name), ready)?;
    statuses.until(&identity_key(name), ready)
}

/// Waits until `key` has this Ready condition, and lists `node` as its only problem.
pub fn blames(statuses: &Statuses, key: &str, ready: &str, node: &str) -> Result<Seen> {
    let only = |seen: &Seen| status(seen).problems.iter().map(|problem| &problem.node).eq([node]);
    let seen = statuses
        .wait(key, |seen| seen.ready().starts_with(ready) && only(seen))
        .map_err(|error| error.context(ready.to_owned()))?;
    let status = status(&seen);
    assert!(status.ready().unwrap().message.contains(&format!("on {node}: {}", status.problems[0].message)));
    Ok(seen)
}

/// Each Ready condition that `key` has had since that moment, without consecutive repeats.
pub fn readies(statuses: &Statuses, key: &str, since: Instant) -> Vec<String> {
    let seen = statuses.since(key, since).unwrap().into_iter();
    let mut readies: Vec<_> = seen.map(|seen| seen.ready()).filter(|ready| !ready.is_empty()).collect();
    readies.dedup();
    readies
}

#[track_caller]
pub fn assert_never_true(statuses: &Statuses, key: &str, since: Instant) {
    let readies = readies(statuses, key, since);
    assert!(!readies.iter().any(|ready| ready.starts_with("True")), "{key} was {readies:?}");
}

#[track_caller]
pub fn assert_never_false(statuses: &Statuses, key: &str, since: Instant) {
    let readies = readies(statuses, key, since);
    assert!(!readies.iter().any(|ready| ready.starts_with("False")), "{key} was {readies:?}");
}

#[track_caller]
pub fn assert_stayed_true(statuses: &Statuses, key: &str, since: Instant) {
    let readies = readies(statuses, key, since);
    assert!(readies.iter().all(|ready| ready.starts_with("True")), "{key} was {readies:?}");
}

/// Waits until a Lease has been renewed `count` times, which is how the product measures time.
pub fn await_renewals(cluster: &Cluster, lease: &str, count: usize) -> Result<()> {
    let renewed = || cluster.run(&format!("get lease {lease} --output jsonpath={{.spec.renewTime}}"));
    (0..count).try_for_each(|_| {
        let before = renewed()?;
        eventually(|| holds!(renewed()? != before, "{lease} is not being renewed"))
    })
}

/// What the gate has written on a Node: its condition as `False/UnitInactive`, followed by ` tainted` if the
/// Node has the gate's taint.
pub fn gate_of(cluster: &Cluster, node: &str) -> Result<String> {
    let node = cluster.get(&format!("node {node}"))?;
    let find = |list: &Value, field, wanted: &str| list.as_array()?.iter().find(|item| item[field] == wanted).cloned();
    let condition = find(&node["status"]["conditions"], "type", GATE_CONDITION).unwrap_or_default();
    let [status, reason] = ["status", "reason"].map(|field| condition[field].as_str().unwrap_or_default());
    let taint = find(&node["spec"]["taints"], "key", GATE_TAINT).map_or("", |_| " tainted");
    Ok(format!("{status}/{reason}{taint}"))
}

/// Waits until [`gate_of`] gives `wanted`.
pub fn await_gate(cluster: &Cluster, node: &str, wanted: &str) -> Result<()> {
    eventually(|| gate_of(cluster, node).and_then(|found| holds!(found == wanted, "{node} is {found}, not {wanted}")))
}

/// Changes fields of a DaemonIdentity's spec.
pub fn edit_identity(cluster: &Cluster, name: &str, spec: Value) -> Result<()> {
    cluster.run(&format!("patch daemonidentity {name} --type merge --patch {}", json!({"spec": spec}))).map(drop)
}

/// Sets the verbs of the rule for `resource` in one of the chart's ClusterRoles.
pub fn allow_only(cluster: &Cluster, role: &str, resource: &str, verbs: &[&str]) -> Result<()> {
    let rules = cluster.get(&format!("clusterrole {role}"))?["rules"].take();
    let has_resource = |rule: &Value| rule["resources"].as_array().unwrap().contains(&json!(resource));
    let index = rules.as_array().unwrap().iter().position(has_resource).unwrap();
    let patch = json!([{"op": "replace", "path": format!("/rules/{index}/verbs"), "value": verbs}]);
    cluster.run(&format!("patch clusterrole {role} --field-manager helm --type json --patch {patch}")).map(drop)
}

/// The exit status and the output of a command that must have failed.
#[track_caller]
pub fn refusal(result: Result<String>) -> String {
    format!("{:#}", result.unwrap_err()).split_once("ended with").unwrap().1.to_owned()
}

/// Asserts that a status agrees with itself. The harness checks this of every status that any test sees.
pub fn assert_coherent(seen: &Seen) {
    let status = status(seen);
    let context = format!("{:#}", seen.object);
    let Some(ready) = status.ready() else { return assert_eq!(status.observed_generation, -1, "{context}") };
    let Some(nodes) = status.nodes else { return assert_eq!(ready.reason, Reason::StatusExpired, "{context}") };
    let unverified = nodes.failed + nodes.unknown;
    assert_eq!(nodes.selected, nodes.verified + unverified + nodes.joining + nodes.not_applicable, "{context}");
    assert_eq!(status.reasons.iter().map(|count| count.nodes).sum::<u32>(), unverified, "{context}");
    assert_eq!(status.problems.len(), MAX_PROBLEMS.min(unverified as usize), "{context}");
    assert!(
        status.problems.iter().all(|problem| problem.verdict != Verdict::Verified && !problem.message.is_empty()),
        "{context}"
    );
    assert!(status.valid_until.is_some() && ready.status == ready.reason.verdict().into(), "{context}");
    assert!(
        status.conditions.iter().all(|condition| condition.observed_generation == status.observed_generation),
        "{context}"
    );
    let abnormal = [ConditionType::Reconciling, ConditionType::Stalled]
        .iter()
        .filter_map(|type_| status.condition(*type_))
        .count();
    assert_eq!(abnormal, usize::from(ready.status != ConditionStatus::True), "{context}");
    if !seen.ready().is_empty() && ready.status == ConditionStatus::True {
        let spec = &seen.object["spec"];
        assert!(nodes.verified > 0 || spec["allowEmpty"] == true, "{context}");
        assert!(unverified == 0 || spec.get("maxUnverified").is_some(), "{context}");
    }
}

/// Saves the lab's logs and objects, and the `history` of its statuses, in `directory`.
pub fn save_logs(cluster: &Cluster, directory: &Path, history: &str) -> Result<()> {
    fs::create_dir_all(directory)?;
    fs::write(directory.join("statuses.log"), history)?;
    for entry in fs::read_dir(&cluster.state.directory)?.flatten() {
        if entry.path().extension().is_some_and(|extension| extension == "log") {
            fs::copy(entry.path(), directory.join(entry.file_name()))?;
        }
    }
    for (file, words) in [
        ("objects.yaml", "get nodevouch,nodes,leases,pods,events --output yaml"),
        ("pods.log", "logs --selector app.kubernetes.io/name=nodevouch --prefix --tail 200 --ignore-errors"),
    ] {
        let said = cluster.kubectl(words).words("--request-timeout 5s").read();
        fs::write(directory.join(file), said.unwrap_or_else(|error| error.to_string()))?;
    }
    Ok(())
}

/// An admission policy, and its binding, that refuse what `rules` match unless it passes `validations`.
pub fn denial(name: &str, rules: Value, validations: Value) -> Value {
    let admission = |kind, spec| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let policy = json!({"matchConstraints": {"resourceRules": rules}, "validations": validations});
    list([
        admission("ValidatingAdmissionPolicy", policy),
        admission("ValidatingAdmissionPolicyBinding", json!({"policyName": name, "validationActions": ["Deny"]})),
    ])
}

/// Waits until a Node's `RebootRequired` condition starts with `wanted`, written as `Status/Reason: message`.
pub fn await_reboot_condition(cluster: &Cluster, node: &str, wanted: &str) -> Result<String> {
    eventually(|| {
        let node = cluster.get(&format!("node {node}"))?;
        let mut conditions = node["status"]["conditions"].as_array().into_iter().flatten();
        let found =
            conditions.find(|condition| condition["type"] == nodevouch_api::REBOOT_CONDITION).unwrap_or(&Value::Null);
        let [status, reason, message] =
            ["status", "reason", "message"].map(|field| found[field].as_str().unwrap_or_default());
        let shown = format!("{status}/{reason}: {message}");
        holds!(shown.starts_with(wanted), "it is {shown}").map(|()| shown)
    })
}
