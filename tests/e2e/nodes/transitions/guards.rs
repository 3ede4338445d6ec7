//! The guards that keep a transition from running when it should not.

use anyhow::Result;
use nodevouch_api::ObservedApproval;
use nodevouch_lab::{Cluster, Nodes, Statuses};
use serde_json::json;

use super::*;

pub const ALL: [(&str, Test<Nodes>); 10] = tests![
    an_approval_of_a_deleted_proposal_does_not_count_for_its_namesake,
    an_approval_that_does_not_count_is_listed_with_its_reason_and_starts_nothing,
    an_approval_that_expires_during_a_pause_starts_nothing,
    a_denial_ends_a_proposal_for_good,
    a_core_unit_is_refused_even_if_it_is_declared_routine,
    a_proposer_without_the_capability_is_refused,
    the_executor_refuses_a_unit_outside_its_allowlist,
    a_rollout_stops_when_its_proposer_loses_the_capability,
    a_manifest_that_a_node_has_carried_out_is_not_carried_out_again,
    only_the_operator_writes_an_intent_and_only_the_executor_its_outcome,
];

/// Waits until the proposal `p` lists the approval `name` as ignored, for a reason that contains `why`.
fn ignored(cluster: &Cluster, name: &str, why: &str) -> Result<()> {
    let is_it = |seen: &ObservedApproval| seen.name == name && seen.ignored.as_ref().is_some_and(|it| it.contains(why));
    progress(cluster, "p", |status| status.approvals.iter().any(is_it)).map(drop)
}

/// Proposes a restart of `lab-kept` as `p`, and gives it one of the two approvals that it needs. Gives its digest.
fn half_approved(cluster: &Cluster, people: &People) -> Result<Option<String>> {
    cluster.apply(policy(json!({"approvals": 2})))?;
    people.proposer.apply(proposal("p", "lab-kept", json!({})))?;
    let digest = phase(cluster, "p", "AwaitingApproval")?.digest;
    people.approver.nodevouch("approve p --yes")?;
    Ok(digest)
}

fn an_approval_of_a_deleted_proposal_does_not_count_for_its_namesake(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let service = Service::start(lab, statuses, "lab-kept", "")?;
    let manifest = proposal("p", "lab-kept", json!({}));
    cluster.apply(policy(json!({"approvals": 2})))?;
    people.proposer.apply(&manifest)?;
    let earlier = phase(cluster, "p", "AwaitingApproval")?.digest;
    people.second.apply(approval("remade", "p", &earlier))?;
    cluster.run("delete proposal p")?;
    half_approved(cluster, &people)?;
    ignored(cluster, "remade", "another digest")?;
    phase(cluster, "p", "AwaitingApproval")?;
    holds!(service.count("stop")? == [0, 0])
}

fn an_approval_that_does_not_count_is_listed_with_its_reason_and_starts_nothing(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let service = Service::start(lab, statuses, "lab-kept", "")?;
    let digest = half_approved(cluster, &people)?;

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
        ignored(cluster, manifest["metadata"]["name"].as_str().unwrap(), why)?;
    }
    assert!(refusal(people.proposer.nodevouch("approve p --yes")).contains("does not count"));
    phase(cluster, "p", "AwaitingApproval")?;

    holds!(service.count("stop")? == [0, 0])
}

fn an_approval_that_expires_during_a_pause_starts_nothing(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let service = Service::start(lab, statuses, "lab-kept", "")?;
    let digest = half_approved(cluster, &people)?;

    cluster.apply(policy(json!({"approvals": 2, "paused": true})))?;
    people.second.apply(approval("late", "p", &digest))?;
    phase(cluster, "p", "Running/Paused")?;
    cluster.apply(policy(json!({"approvals": 2, "paused": true, "approvalLifetime": "1s"})))?;
    ignored(cluster, "late", "expired")?;
    cluster.apply(policy(json!({"approvals": 2, "approvalLifetime": "1s"})))?;
    await_renewals(cluster, "n1", 1)?;
    holds!(service.count("stop")? == [0, 0])
}

fn a_denial_ends_a_proposal_for_good(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let service = Service::start(lab, statuses, "lab-kept", "")?;
    half_approved(cluster, &people)?;

    people.second.nodevouch("deny p")?;
    phase(cluster, "p", "Rejected/Denied")?;
    assert!(refusal(people.approver.nodevouch("approve p --yes")).contains("already ended"));
    holds!(service.count("stop")? == [0, 0])
}

fn a_core_unit_is_refused_even_if_it_is_declared_routine(lab: &Nodes, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;

    cluster.apply(identity("bus", json!({"unit": "dbus", "user": "messagebus", "sensitivity": ["Routine"]})))?;
    assert!(refusal(people.admin.nodevouch("propose restart bus")).contains("Rejected: Core"));
    Ok(())
}

fn a_proposer_without_the_capability_is_refused(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    Service::start(lab, statuses, "lab-once", "")?;
    assert!(refusal(people.outsider.nodevouch("propose restart lab-once")).contains("Rejected: NoCapability"));
    Ok(())
}

fn the_executor_refuses_a_unit_outside_its_allowlist(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let unlisted = Service::start(lab, statuses, "unlisted", "")?;
    approved(&people, proposal("unlisted", "unlisted", json!({"rollout": {"drain": "Evict"}})))?;
    phase(cluster, "unlisted", "Failed/UnitNotAllowed")?;
    assert_eq!(unlisted.count("stop")?, [0, 0]);

    nothing_is_held(cluster)
}

fn a_rollout_stops_when_its_proposer_loses_the_capability(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let service = Service::start(lab, statuses, "lab-once", "")?;

    let manifest = proposal("once", "lab-once", json!({"rollout": {"soak": "2s"}}));
    approved(&people, manifest.clone())?;
    eventually(|| holds!(service.count("start")? == [1, 0]))?;
    cluster.apply(binding("proposer", &[]))?;
    assert_eq!(json!(phase(cluster, "once", "Failed/Forbidden")?.nodes.succeeded), json!(["n1"]));
    assert_eq!(service.count("start")?, [1, 0]);
    nothing_is_held(cluster)
}

fn a_manifest_that_a_node_has_carried_out_is_not_carried_out_again(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let service = Service::start(lab, statuses, "lab-once", "")?;
    let manifest = proposal("once", "lab-once", json!({"nodeName": "n1"}));
    approved(&people, manifest.clone())?;
    phase(cluster, "once", "Succeeded")?;
    people.proposer.apply(&manifest)?;
    cluster.run("delete proposal once")?;
    approved(&people, manifest)?;
    phase(cluster, "once", "Failed/AlreadyCarriedOut")?;

    assert_eq!(service.count("start")?, [1, 0]);
    nothing_is_held(cluster)
}

fn only_the_operator_writes_an_intent_and_only_the_executor_its_outcome(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    // A refused transition gives n1 an intent to copy, and an outcome that someone might want to change.
    let service = Service::start(lab, statuses, "unlisted", "")?;
    approved(&people, proposal("refused", "unlisted", json!({"nodeName": "n1"})))?;
    phase(cluster, "refused", "Failed/UnitNotAllowed")?;

    let mut spec = cluster.get("nodetransition n1")?["spec"].clone();
    spec["id"] = json!("forged");
    spec["intent"]["manifest"] = json!("forged");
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
    assert_eq!(service.count("start")?, [0, 0]);
    nothing_is_held(cluster)
}
