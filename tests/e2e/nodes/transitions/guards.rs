//! Each way to get something done that should not be.

use anyhow::Result;
use nodevouch_lab::{Nodes, Statuses};
use serde_json::json;

use super::*;

pub const ALL: [(&str, Test<Nodes>); 2] =
    tests![no_worthless_approval_starts_anything, nothing_is_done_outside_what_is_allowed];

fn no_worthless_approval_starts_anything(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let (cluster, people) = (&lab.cluster, People::of(&lab.cluster)?);
    let (service, manifest) = (Service::start(lab, statuses, "lab-kept", "")?, proposal("p", "lab-kept", json!({})));
    cluster.apply(policy(json!({"approvals": 2})))?;
    people.proposer.apply(&manifest)?;
    let earlier = phase(cluster, "p", "AwaitingApproval")?.digest;
    people.second.apply(approval("remade", "p", &earlier))?;
    cluster.run("delete proposal p")?;
    people.proposer.apply(&manifest)?;
    let digest = phase(cluster, "p", "AwaitingApproval")?.digest;
    people.approver.nodevouch("approve p --yes")?;

    let ignored = |name: &str, why: &str| {
        let is_it = |seen: &nodevouch_api::ObservedApproval| {
            seen.name == name && seen.ignored.as_ref().is_some_and(|it| it.contains(why))
        };
        progress(cluster, "p", |status| status.approvals.iter().any(is_it)).map(drop)
    };
    ignored("remade", "another digest")?;
    let mut forged = approval("forged", "p", &digest);
    forged["spec"]["author"] = json!({"name": "second", "groups": ["people"]});
    for (who, manifest, why) in [
        (&people.proposer, approval("own", "p", &digest), "their own"),
        (&people.proposer, forged, "their own"),
        (&people.outsider, approval("verbless", "p", &digest), "lacks the verb approve"),
        (&people.agent_of("second")?, approval("agent", "p", &digest), "an agent"),
        (&people.bot()?, approval("bot", "p", &digest), "service account"),
        (&people.approver, approval("twice", "p", &digest), "already approved"),
        (&people.second, approval("other", "p", &Some(format!("sha256-{}", "0".repeat(64)))), "another digest"),
    ] {
        who.apply(&manifest)?;
        ignored(manifest["metadata"]["name"].as_str().unwrap(), why)?;
    }
    assert!(refusal(people.proposer.nodevouch("approve p --yes")).contains("does not count"));
    phase(cluster, "p", "AwaitingApproval")?;

    cluster.apply(policy(json!({"approvals": 2, "paused": true})))?;
    people.second.apply(approval("late", "p", &digest))?;
    phase(cluster, "p", "Running/Paused")?;
    cluster.apply(policy(json!({"approvals": 2, "paused": true, "approvalLifetime": "1s"})))?;
    ignored("late", "expired")?;
    cluster.apply(policy(json!({"approvals": 2, "approvalLifetime": "1s"})))?;
    await_renewals(cluster, "n1", 1)?;
    people.second.nodevouch("deny p")?;
    phase(cluster, "p", "Rejected/Denied")?;
    assert!(refusal(people.approver.nodevouch("approve p --yes")).contains("already ended"));
    holds!(service.count("stop")? == [0, 0])
}

fn nothing_is_done_outside_what_is_allowed(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let (cluster, people) = (&lab.cluster, People::of(&lab.cluster)?);
    let (service, unlisted) =
        (Service::start(lab, statuses, "lab-once", "")?, Service::start(lab, statuses, "unlisted", "")?);
    cluster.apply(identity("bus", json!({"unit": "dbus", "user": "messagebus", "sensitivity": ["Routine"]})))?;
    assert!(refusal(people.admin.nodevouch("propose restart bus")).contains("Rejected: Core"));
    assert!(refusal(people.outsider.nodevouch("propose restart lab-once")).contains("Rejected: NoCapability"));
    approved(&people, proposal("unlisted", "unlisted", json!({"rollout": {"drain": "Evict"}})))?;
    phase(cluster, "unlisted", "Failed/UnitNotAllowed")?;
    assert_eq!(unlisted.count("stop")?, [0, 0]);

    let manifest = proposal("once", "lab-once", json!({"rollout": {"soak": "2s"}}));
    approved(&people, manifest.clone())?;
    eventually(|| holds!(service.count("start")? == [1, 0]))?;
    cluster.apply(binding("proposer", &[]))?;
    assert_eq!(json!(phase(cluster, "once", "Failed/Forbidden")?.nodes.succeeded), json!(["n1"]));
    People::of(cluster)?;
    people.proposer.apply(&manifest)?;
    cluster.run("delete proposal once")?;
    approved(&people, manifest)?;
    phase(cluster, "once", "Failed/AlreadyCarriedOut")?;

    // Neither the cluster's administrator nor a node may give a node an intent, or speak for another's executor.
    let mut spec = cluster.get("nodetransition n1")?["spec"].clone();
    (spec["id"], spec["intent"]["manifest"]) = (json!("forged"), json!("forged"));
    let executor = cluster.token("n1-executor", "executor", "--bound-object-kind Node --bound-object-name n1")?;
    let as_executor =
        |words: String| nodevouch_lab::shell::Run::read(cluster.kubectl(&words).env("KUBECONFIG", &executor));
    let patch = |what: &str, patch| format!("patch nodetransition {what} --type merge --patch {patch}");
    for node in ["n1", "n9"] {
        assert!(refusal(cluster.apply(object("NodeTransition", node, spec.clone()))).contains("only the operator"));
    }
    assert!(refusal(as_executor(patch("n1", json!({"spec": {"id": "forged"}})))).contains("Forbidden"));
    let outcome = json!({"status": {"current": {"step": "Succeeded"}}});
    assert!(refusal(cluster.run(&patch("n1 --subresource status", outcome))).contains("only the executor"));
    assert_eq!(service.count("start")?, [1, 0]);
    nothing_is_held(cluster)
}
