//! The guards that keep a transition from running when it should not.

use anyhow::Result;
use nodevouch_lab::{NAMESPACE, Nodes, Statuses, shell::Run};
use serde_json::json;

use super::{super::operators, *};

pub const ALL: [(&str, Test<Nodes>); 6] = tests![
    a_core_unit_is_refused_even_if_it_is_declared_routine,
    a_proposer_without_the_capability_is_refused,
    the_executor_refuses_a_unit_outside_its_allowlist_whatever_the_operator_says,
    a_rollout_stops_when_its_proposer_loses_the_capability,
    a_manifest_that_a_node_has_carried_out_is_not_carried_out_again,
    only_the_operator_writes_an_intent_and_only_the_executor_its_outcome,
];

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

/// Restarts `lab-once` on n1, which gives that node an intent and an outcome. Gives the NodeTransition's spec.
fn carried_out_on_n1(lab: &Nodes) -> Result<Value> {
    approved(&People::of(&lab.cluster)?, proposal("once", "lab-once", json!({"nodeName": "n1"})))?;
    phase(&lab.cluster, "once", "Succeeded")?;
    Ok(lab.cluster.get("nodetransition n1")?["spec"].take())
}

fn the_executor_refuses_a_unit_outside_its_allowlist_whatever_the_operator_says(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    Service::start(lab, statuses, "lab-once", "")?;
    let unlisted = Service::start(lab, statuses, "unlisted", "")?;
    carried_out_on_n1(lab)?;

    // The real operators would withdraw an intent that they do not know.
    let operators = operators(lab)?;
    operators.iter().try_for_each(|operator| operator.signal(Signal::STOP))?;
    let intent = json!({"daemon": "unlisted", "unit": "unlisted.service", "manifest": "other", "expiresAt": "2999-01-01T00:00:00Z"});
    let operator = format!("system:serviceaccount:{NAMESPACE}:nodevouch-operator");
    let mut stored = cluster.get("nodetransition n1")?;
    let intent = merged(stored["spec"]["intent"].take(), intent);
    stored["spec"] = json!({"id": "other", "serial": 1000, "stage": "Act", "intent": intent});
    cluster.kubectl(&format!("replace --as {operator} --filename -")).feed(stored.to_string().as_bytes())?;
    cluster.run("wait nodetransition/n1 --for jsonpath={.status.current.reason}=UnitNotAllowed")?;
    operators.iter().try_for_each(|operator| operator.signal(Signal::CONT))?;
    holds!(unlisted.count("stop")? == [0, 0])
}

fn a_rollout_stops_when_its_proposer_loses_the_capability(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let service = Service::start_with_blocking_stop(lab, statuses, "lab-once")?;

    approved(&people, proposal("once", "lab-once", json!({"rollout": {"soak": "2s"}})))?;
    let first = lab.node(service.await_first_stop()?).name();
    cluster.apply(binding("proposer", &[]))?;
    service.finish_stops()?;
    assert_eq!(json!(phase(cluster, "once", "Failed/Forbidden")?.nodes.succeeded), json!([first]));
    assert_eq!(service.total("start")?, 1);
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
    let service = Service::start(lab, statuses, "lab-once", "")?;
    let mut spec = carried_out_on_n1(lab)?;
    spec["id"] = json!("forged");
    spec["intent"]["manifest"] = json!("forged");
    let executor = cluster.token("n1-executor", "executor", "--bound-object-kind Node --bound-object-name n1")?;
    let as_executor = |words: String| cluster.kubectl(&words).env("KUBECONFIG", &executor).read();
    let patch = |what: &str, patch| format!("patch nodetransition {what} --type merge --patch {patch}");
    for node in ["n1", "n9"] {
        assert!(refusal(cluster.apply(object("NodeTransition", node, spec.clone()))).contains("only the operator"));
    }
    assert!(refusal(as_executor(patch("n1", json!({"spec": {"id": "forged"}})))).contains("Forbidden"));
    let outcome = json!({"status": {"current": {"step": "Failed"}}});
    assert!(refusal(cluster.run(&patch("n1 --subresource status", outcome))).contains("only the executor"));
    assert_eq!(service.count("start")?, [1, 0]);
    nothing_is_held(cluster)
}
