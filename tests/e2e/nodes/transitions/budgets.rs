//! How many nodes rollouts take at once, and when they give a slot back.

use anyhow::Result;
use nodevouch_lab::{Nodes, Statuses, build::is_long, shell::eventually};
use serde_json::json;

use super::*;

pub const ALL: [(&str, Test<Nodes>); 6] = tests![
    a_dead_node_uses_up_the_budget_and_the_status_says_how_to_go_on,
    a_daemon_that_is_down_is_revived_before_the_last_working_one_is_restarted,
    a_joining_node_does_not_use_up_the_budget,
    a_restart_waits_while_it_would_take_down_the_last_copy_of_a_dependent,
    a_slot_is_held_until_init_has_ended_a_job_that_timed_out,
    many_proposals_keep_to_the_budget_and_share_no_node,
];

fn a_dead_node_uses_up_the_budget_and_the_status_says_how_to_go_on(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    let service = Service::start(lab, statuses, "lab-last", "")?;
    cluster.apply(policy(json!({"paused": true})))?;
    approved(&people, proposal("p", "lab-last", json!({})))?;
    people.proposer.apply(proposal(
        "advised",
        "lab-last",
        json!({"nodeName": "n2", "rollout": {"maxUnavailable": 2, "soak": "0s"}}),
    ))?;
    phase(cluster, "advised", "AwaitingApproval")?;
    lab.node(1).power_off()?;
    blames(statuses, &identity_key("lab-last"), "Unknown", "n1")?;
    cluster.apply(policy(json!({})))?;

    let message = phase(cluster, "p", "Running/NodesUnavailable")?.message;
    assert!(message.starts_with("waiting for n1 (") && message.contains("--max-unavailable 2"), "{message}");
    assert!(service.times(2, "stop")?.is_empty());
    people.proposer.nodevouch("cancel p")?;
    // The API server may still send its call of the webhook to n1.
    eventually(|| people.approver.nodevouch("approve advised --yes"))?;
    phase(cluster, "advised", "Succeeded/Proven")?;
    lab.node(1).boot()
}

fn a_daemon_that_is_down_is_revived_before_the_last_working_one_is_restarted(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let service = Service::start(lab, statuses, "lab-last", "")?;
    lab.node(2).run("systemctl stop lab-last")?;
    statuses.until(&identity_key("lab-last"), "False/UnitInactive")?;
    approved(&People::of(&lab.cluster)?, proposal("p", "lab-last", json!({})))?;
    phase(&lab.cluster, "p", "Succeeded/Proven")?;
    holds!(service.times(2, "start")?[0] < service.times(1, "stop")?[0])
}

fn a_joining_node_does_not_use_up_the_budget(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    Service::start(lab, statuses, "lab-last", "")?;
    people.proposer.apply(proposal("p", "lab-last", json!({})))?;
    phase(cluster, "p", "AwaitingApproval")?;
    // This Node has no label that a DaemonSet selects, so no pod is left behind.
    cluster.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n9"}}))?;
    statuses.wait(&identity_key("lab-last"), |seen| status(seen).nodes.is_some_and(|nodes| nodes.joining == 1))?;
    people.approver.nodevouch("approve p --yes")?;
    phase(cluster, "p", "Succeeded/Proven")?;
    cluster.run("delete node n9").map(drop)
}

fn a_restart_waits_while_it_would_take_down_the_last_copy_of_a_dependent(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let service = Service::start(lab, statuses, "lab-base", "")?;
    Service::start(lab, statuses, "lab-last", "[Unit]\nRequires=lab-base.service")?;
    lab.node(1).run("systemctl stop lab-last")?;
    statuses.until(&identity_key("lab-last"), "False/UnitInactive")?;
    service.shows("n2", |unit| !unit.dependents.is_empty())?;
    approved(&People::of(&lab.cluster)?, proposal("p", "lab-base", json!({"nodeName": "n2"})))?;
    phase(&lab.cluster, "p", "Running/NodesUnavailable")?;
    lab.node(1).run("systemctl start lab-last")?;
    phase(&lab.cluster, "p", "Succeeded/Proven").map(drop)
}

fn a_slot_is_held_until_init_has_ended_a_job_that_timed_out(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    let slow = Service::start(
        lab,
        statuses,
        "lab-slow",
        "ExecStop=/bin/sh -c 'until test -e /run/%N.go; do sleep 0.2; done'",
    )?;
    // Another daemon, so that only the policy's budget keeps the two proposals apart.
    let other = Service::start(lab, statuses, "lab-other", "")?;
    approved(&people, proposal("slow", "lab-slow", json!({"nodeName": "n1", "rollout": {"timeout": "4s"}})))?;
    phase(cluster, "slow", "Failed/NotProven")?;

    approved(&people, proposal("other", "lab-other", json!({"nodeName": "n2"})))?;
    progress(cluster, "other", |status| status.message.starts_with("n1 keeps its slot"))?;
    lab.all().try_for_each(|node| node.run("touch /run/lab-slow.go").map(drop))?;
    phase(cluster, "other", "Succeeded/Proven")?;
    assert!(slow.times(1, "start")?[0] < other.times(2, "stop")?[0]);
    nothing_is_held(cluster)
}

fn many_proposals_keep_to_the_budget_and_share_no_node(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let service = Service::start(
        lab,
        statuses,
        "lab-busy",
        "ExecReload=/bin/sh -c 'echo done $$(date +%%s.%%N) >> /run/%N.log'",
    )?;
    let reload = |n| {
        proposal(
            &format!("p{n}"),
            "lab-busy",
            json!({"action": "Reload", "nodeName": format!("n{}", 1 + n % 2), "rollout": {"soak": "0s"}}),
        )
    };
    let many = if is_long() { 100 } else { 20 };
    people.proposer.kubectl("create --filename -", list((0..many).map(reload)))?;
    let all = |phase: &str| {
        let count = || {
            cluster
                .run("get proposals --output jsonpath={.items[*].status.phase}")
                .map(|all| all.matches(phase).count())
        };
        // Each batch of 20 gets a timeout of its own.
        (20..=many).step_by(20).try_for_each(|least| {
            eventually(|| {
                std::thread::sleep(Duration::from_millis(300));
                holds!(count()? >= least, "{} are {phase}", count()?)
            })
        })
    };
    all("AwaitingApproval")?;
    let proposals = cluster.get("proposals")?;
    let approvals = proposals["items"].as_array().unwrap().iter().map(|item| {
        let name = item["metadata"]["name"].as_str().unwrap();
        approval(name, name, &item["status"]["digest"].as_str().map(Into::into))
    });
    cluster.apply(policy(json!({"paused": true})))?;
    people.approver.kubectl("create --filename -", list(approvals))?;
    cluster.apply(policy(json!({})))?;
    all("Succeeded")?;
    // The budget is one node, so no two reloads may overlap anywhere.
    let spans = |node| -> Result<Vec<_>> {
        Ok(service.times(node, "reload")?.into_iter().zip(service.times(node, "done")?).collect())
    };
    let mut spans = [spans(1)?, spans(2)?].concat();
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    assert!(service.count("reload")? == [many / 2; 2] && spans.windows(2).all(|pair| pair[0].1 < pair[1].0));
    nothing_is_held(cluster)
}
