//! Which approvals count, and for how long.

use anyhow::Result;
use nodevouch_api::ObservedApproval;
use nodevouch_lab::{Cluster, Nodes, Statuses, shell::Run};
use serde_json::json;

use super::*;

pub const ALL: [(&str, Test<Nodes>); 7] = tests![
    an_approval_does_not_count_for_a_new_proposal_of_the_same_name,
    an_approval_that_does_not_count_is_listed_with_its_reason_and_starts_nothing,
    an_approval_that_expires_during_a_pause_starts_nothing,
    a_denial_ends_a_proposal_for_good,
    a_started_rollout_asks_again_for_a_daemon_that_was_deleted_and_made_again,
    a_started_rollout_asks_again_once_it_has_stalled_for_an_approvals_lifetime,
    a_half_begun_change_on_a_node_does_not_void_an_approval,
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

fn an_approval_does_not_count_for_a_new_proposal_of_the_same_name(lab: &Nodes, statuses: &Statuses) -> Result<()> {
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
    assert!(refusal(people.proposer.nodevouch("approve p --yes")).contains("would not count"));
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

/// Has a restart of `lab-kept` approved as `p`, and pauses it once one node has succeeded.
fn pause_after_one_node<'a>(lab: &'a Nodes, statuses: &Statuses, people: &People) -> Result<Service<'a>> {
    let service = Service::start_with_blocking_stop(lab, statuses, "lab-kept")?;
    approved(people, proposal("p", "lab-kept", json!({})))?;
    service.await_first_stop()?;
    people.proposer.nodevouch("pause p")?;
    service.finish_stops()?;
    progress(&lab.cluster, "p", |status| status.nodes.succeeded.len() == 1).map(|_| service)
}

/// Resumes `p`, and checks that it goes on to the other node only with a new approval.
fn assert_asks_again(lab: &Nodes, people: &People, service: &Service) -> Result<()> {
    people.proposer.nodevouch("resume p")?;
    phase(&lab.cluster, "p", "AwaitingApproval")?;
    assert_eq!(service.total("stop")?, 1);
    people.approver.nodevouch("approve p --yes")?;
    phase(&lab.cluster, "p", "Succeeded/Proven").map(drop)
}

fn a_started_rollout_asks_again_for_a_daemon_that_was_deleted_and_made_again(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    let service = pause_after_one_node(lab, statuses, &people)?;
    lab.cluster.run("delete daemonidentity lab-kept")?;
    service.declare(json!({}))?;
    lab.cluster.run("wait daemonidentity/lab-kept --for condition=Ready")?;
    assert_asks_again(lab, &people, &service)
}

fn a_started_rollout_asks_again_once_it_has_stalled_for_an_approvals_lifetime(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    let service = pause_after_one_node(lab, statuses, &people)?;
    lab.cluster.apply(policy(json!({"approvalLifetime": "8s"})))?;
    std::thread::sleep(Duration::from_secs(10));
    assert_asks_again(lab, &people, &service)
}

fn a_half_begun_change_on_a_node_does_not_void_an_approval(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    let n1 = lab.node(1);
    let service = Service::start(lab, statuses, "lab-kept", "")?;
    service.declare(json!({"conformance": "Hardened"}))?;
    statuses.wait(&identity_key("lab-kept"), |seen| status(seen).nodes.is_some_and(|nodes| nodes.failed == 2))?;
    cluster.apply(policy(json!({"maxTier": "Tested"})))?;
    people.admin.nodevouch("propose apply-change lab-kept --set Nice=3 --node n2 --soak 0s --wait")?;
    let began = lab.node(2).run(&format!(r#"sed '/"event":{{"began"/q' {JOURNAL}"#))? + "\n";

    cluster.apply(policy(json!({"paused": true})))?;
    people.admin.nodevouch("propose apply-change lab-kept --set Nice=3 --node n1 --soak 0s --name p")?;
    people.approver.nodevouch("approve p --yes")?;
    let digest = phase(cluster, "p", "Running/Paused")?.digest;
    // A real journal stays like this for milliseconds, between a change's first entry and its drop-in. The executor has
    // read its journal already, so only the reporter sees this one.
    n1.command(&format!("cat > {JOURNAL}"))?.feed(began.as_bytes())?;
    service.shows("n1", |unit| unit.generations.as_ref().is_some_and(|generations| generations.edited))?;
    cluster.apply(policy(json!({})))?;
    let status = progress(cluster, "p", |status| status.reason != Some(nodevouch_api::TransitionReason::Paused))?;
    assert_eq!(status.digest, digest, "{status:#?}");

    n1.run(&format!("rm {JOURNAL}"))?;
    phase(cluster, "p", "Succeeded/Proven").map(drop)
}
