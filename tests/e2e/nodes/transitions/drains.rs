//! Cordons and evictions before a transition.

use std::{thread::sleep, time::Duration};

use anyhow::Result;
use nodevouch_api::{CORDON_ANNOTATION, TRANSITION_TAINT};
use nodevouch_lab::{Nodes, Statuses, shell::eventually};
use serde_json::{Value, json};

use super::{super::operators_settle, *};

pub const ALL: [(&str, Test<Nodes>); 7] = tests![
    nothing_is_evicted_after_a_cancel,
    nothing_is_evicted_by_an_operator_that_has_lost_its_leadership,
    a_drain_that_times_out_names_the_disruption_budget_and_evicts_no_more,
    deleting_a_proposal_whose_drain_is_blocked_lifts_its_cordon,
    a_drain_cordons_for_real_so_that_another_operator_can_lift_its_budget,
    a_cordon_that_was_already_there_stays,
    a_drain_waits_for_chosen_pods_and_shows_whose_data_it_would_lose,
];

/// Runs the pod, with an owner so that a drain may evict it.
pub(super) fn start_owned(lab: &Nodes, mut pod: Value) -> Result<()> {
    let owner = lab.cluster.get("serviceaccount default")?;
    pod["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "v1", "kind": "ServiceAccount", "name": "default", "uid": owner["metadata"]["uid"]}]);
    lab.cluster.apply(&pod)?;
    lab.cluster.run(&format!("wait pod/{} --for condition=Ready", pod["metadata"]["name"].as_str().unwrap())).map(drop)
}

/// Has a drain of n1 and a restart of `lab-drained` approved as `p`. The disruption budget `quorum` keeps the pod
/// `guarded` on n1.
fn begin_blocked_drain<'a>(lab: &'a Nodes, statuses: &Statuses, timeout: &str) -> Result<Service<'a>> {
    let service = Service::start(lab, statuses, "lab-drained", "")?;
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}});
    let budget =
        json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "quorum"}, "spec": spec});
    lab.cluster.apply(budget)?;
    start_owned(lab, pod("guarded", "n1"))?;
    let rollout = json!({"drain": "Evict", "soak": "0s", "timeout": timeout});
    approved(&People::of(&lab.cluster)?, proposal("p", "lab-drained", json!({"nodeName": "n1", "rollout": rollout})))?;
    Ok(service)
}

/// Waits until the API server has refused to evict `guarded`.
fn await_refused_eviction(lab: &Nodes) -> Result<()> {
    eventually(|| {
        let audit = std::fs::read_to_string(lab.cluster.state.path("audit.log"))?;
        holds!(audit.lines().any(|line| line.contains("guarded/eviction") && line.contains(":429")))
    })
}

/// Deletes the disruption budget, and checks that `guarded` is left alone.
fn assert_no_late_eviction(lab: &Nodes) -> Result<()> {
    lab.cluster.run("delete poddisruptionbudget quorum")?;
    // A client that retries by itself waits for the 10 s that the API server asks for.
    sleep(Duration::from_secs(12));
    holds!(lab.cluster.get("pod guarded")?["metadata"]["deletionTimestamp"].is_null(), "it has been evicted")
}

fn nothing_is_evicted_after_a_cancel(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    begin_blocked_drain(lab, statuses, "5m")?;
    await_refused_eviction(lab)?;
    People::of(&lab.cluster)?.proposer.nodevouch("cancel p")?;
    phase(&lab.cluster, "p", "Cancelled")?;
    assert_no_late_eviction(lab)
}

fn nothing_is_evicted_by_an_operator_that_has_lost_its_leadership(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    begin_blocked_drain(lab, statuses, "5m")?;
    await_refused_eviction(lab)?;
    let hold_lease = || {
        let spec = json!({"holderIdentity": "another", "renewTime": format!("{:.6}", jiff::Timestamp::now())});
        lab.cluster.run(&format!("patch lease {LEADER_LEASE} --type merge --patch {}", json!({"spec": spec})))?;
        sleep(Duration::from_millis(500));
        anyhow::Ok(())
    };
    // The leader notices at its next renewal.
    (0..6).try_for_each(|_| hold_lease())?;
    std::thread::scope(|scope| {
        let check = scope.spawn(|| assert_no_late_eviction(lab));
        while !check.is_finished() {
            hold_lease()?;
        }
        check.join().unwrap()
    })
}

fn a_drain_that_times_out_names_the_disruption_budget_and_evicts_no_more(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let service = begin_blocked_drain(lab, statuses, "8s")?;
    let message = phase(&lab.cluster, "p", "Failed/DrainBlocked")?.message;
    assert!(
        message.contains("/guarded cannot be evicted") && message.contains("disruption budget quorum"),
        "{message}"
    );
    assert_eq!(service.count("stop")?, [0, 0]);
    assert_no_late_eviction(lab)
}

fn deleting_a_proposal_whose_drain_is_blocked_lifts_its_cordon(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let service = begin_blocked_drain(lab, statuses, "5m")?;
    await_refused_eviction(lab)?;
    assert!(cluster.run("get node n1 --output jsonpath={.spec.taints}")?.contains(TRANSITION_TAINT));
    cluster.run("delete proposal p")?;
    nothing_is_held(cluster)?;
    assert_eq!((service.count("start")?, cordon(lab, "n1")?), ([0, 0], (false, false)));
    Ok(())
}

/// Whether a Node is unschedulable, and whether it has the annotation that says nodevouch cordoned it.
fn cordon(lab: &Nodes, node: &str) -> Result<(bool, bool)> {
    let node = lab.cluster.get(&format!("node {node}"))?;
    Ok((node["spec"]["unschedulable"] == true, node["metadata"]["annotations"][CORDON_ANNOTATION].is_string()))
}

fn a_drain_cordons_for_real_so_that_another_operator_can_lift_its_budget(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let service = begin_blocked_drain(lab, statuses, "5m")?;
    await_refused_eviction(lab)?;
    assert_eq!(cordon(lab, "n1")?, (true, true));
    // This is what Longhorn and CloudNativePG do for an unschedulable Node.
    cluster.run("delete poddisruptionbudget quorum")?;
    // The operator's own pod on n1 is evicted too, so the other replica may finish the proposal.
    phase(cluster, "p", "Succeeded/Proven")?;
    assert!(service.count("start")? == [1, 0] && cluster.run("get pod guarded").is_err());
    nothing_is_held(cluster)?;
    assert_eq!(cordon(lab, "n1")?, (false, false));
    operators_settle(lab, 2)
}

fn a_cordon_that_was_already_there_stays(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    Service::start(lab, statuses, "lab-drained", "")?;
    cluster.run("cordon n2")?;
    let rollout = json!({"drain": "Cordon", "soak": "0s"});
    approved(&People::of(cluster)?, proposal("p", "lab-drained", json!({"rollout": rollout})))?;
    phase(cluster, "p", "Succeeded/Proven")?;
    nothing_is_held(cluster)?;
    assert_eq!([cordon(lab, "n1")?, cordon(lab, "n2")?], [(false, false), (true, false)]);
    Ok(())
}

fn a_drain_waits_for_chosen_pods_and_shows_whose_data_it_would_lose(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    let service = Service::start(lab, statuses, "lab-drained", "")?;
    let [mut training, cache] = ["training", "cache"].map(|name| {
        let mut pod = pod(name, "n1");
        pod["spec"]["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
        pod
    });
    training["spec"]["restartPolicy"] = json!("Never");
    let until_done = "until test -e /dev/shm/done; do /busybox sleep 0.2; done";
    training["spec"]["containers"][0]["command"] = json!(["/busybox", "sh", "-c", until_done]);
    [training, cache].into_iter().try_for_each(|pod| start_owned(lab, pod))?;

    people.proposer.nodevouch(
        "propose restart lab-drained --name p --node n1 --soak 0s --drain evict --wait-for-pods app=training",
    )?;
    let shown = people.approver.nodevouch("approve p --yes")?;
    assert!(shown.contains("the drain would delete: nodevouch-system/cache\n"), "{shown}");
    progress(cluster, "p", |status| status.message.contains("waiting for pod nodevouch-system/training to finish"))?;
    await_renewals(cluster, "n1", 1)?;
    assert!(cordon(lab, "n1")?.0 && service.count("stop")? == [0, 0] && cluster.run("get pod cache").is_ok());

    // The container may end before it has answered.
    drop(cluster.run("exec training -- /busybox touch /dev/shm/done"));
    phase(cluster, "p", "Succeeded/Proven")?;
    assert!(cluster.run("get pod cache").is_err() && cluster.get("pod training")?["status"]["phase"] == "Succeeded");
    operators_settle(lab, 2)
}
