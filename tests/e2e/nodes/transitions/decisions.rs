//! Decisions that follow from what an action would really do on the nodes.

use anyhow::Result;
use nodevouch_lab::{Nodes, Statuses, shell::eventually};
use serde_json::json;

use super::*;

pub const ALL: [(&str, Test<Nodes>); 5] = tests![
    every_action_that_disturbs_a_sensitive_daemon_needs_an_approval,
    a_user_who_may_operate_one_daemon_cannot_stop_its_declared_dependent,
    restarting_containerd_interrupts_work_only_if_its_unit_would_kill_the_shims,
    a_unit_outside_the_executors_allowlist_is_rejected_before_any_approval,
    a_node_without_an_executor_is_rejected_before_any_approval,
];

fn every_action_that_disturbs_a_sensitive_daemon_needs_an_approval(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    let propose = |words: &str| people.admin.nodevouch(&format!("propose {words} --node n1"));
    lab.cluster.apply(policy(json!({"maxTier": "Tested"})))?;
    let service = Service::start(lab, statuses, "lab-dear", "")?;
    propose("apply-change lab-dear --set Nice=3 --soak 0s --wait")?;

    for sensitivity in ["Security", "UserData", "External"] {
        service.declare(json!({"sensitivity": [sensitivity]}))?;
        let asks = |action: &str| {
            let shown = propose(&format!("{action} lab-dear --dry-run"))?;
            holds!(shown.contains("AskFirst") && shown.contains(&format!(" {sensitivity}: ")), "{action}: {shown}")
        };
        eventually(|| asks("restart"))?;
        ["switch-generation --generation 0", "rollback", "stop"].into_iter().try_for_each(asks)?;
    }
    Ok(())
}

fn a_user_who_may_operate_one_daemon_cannot_stop_its_declared_dependent(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    let mine = Service::start(lab, statuses, "lab-mine", "")?;
    let theirs = Service::start(lab, statuses, "lab-theirs", "[Unit]\nRequires=lab-mine.service")?;
    let rules = json!([{"apiGroups": ["nodevouch.dev"], "resources": ["daemonidentities"], "resourceNames": ["lab-mine"], "verbs": ["operate"]}]);
    cluster.apply(list([
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "nodevouch-mine"}, "rules": rules}),
        binding("mine", &["outsider"]),
        policy(json!({"maxTier": "Runtime"})),
    ]))?;
    mine.shows("n1", |unit| !unit.dependents.is_empty())?;

    let said = refusal(people.outsider.nodevouch("propose stop lab-mine --node n1"));
    assert!(said.contains("lacks the verb operate on DaemonIdentity/lab-theirs"), "{said}");
    // A reload does not reach the dependent.
    people.outsider.nodevouch("propose reload lab-mine --node n1 --name reload --soak 0s")?;
    phase(cluster, "reload", "Succeeded/Proven")?;
    holds!(theirs.count("stop")? == [0, 0])
}

fn restarting_containerd_interrupts_work_only_if_its_unit_would_kill_the_shims(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    lab.node(1).write_unit("containerd.service.d/kill.conf", "[Service]\nKillMode=mixed\n")?;
    lab.cluster.apply(example("containerd.yaml")?)?;
    statuses.wait(&identity_key("containerd"), |seen| status(seen).nodes.is_some_and(|nodes| nodes.verified == 2))?;
    let dry_run = |node| people.proposer.nodevouch(&format!("propose restart containerd --node {node} --dry-run"));
    let [mixed, stock] = [dry_run("n1")?, dry_run("n2")?];
    assert!(mixed.contains(" DataInterruption: ") && stock.contains("disruption Brief;"), "{mixed}\n{stock}");
    // Otherwise the next restart of containerd would take the lab's pods with it.
    lab.node(1).run("rm /etc/systemd/system/containerd.service.d/kill.conf; systemctl daemon-reload")?;
    eventually(|| holds!(dry_run("n1")?.contains("disruption Brief;")))
}

fn a_unit_outside_the_executors_allowlist_is_rejected_before_any_approval(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    Service::start(lab, statuses, "unlisted", "")?;
    let said = refusal(people.proposer.nodevouch("propose restart unlisted --dry-run"));
    assert!(said.contains("UnitNotAllowed: on n1, unlisted.service is not in executor.allowedUnits"), "{said}");
    people.proposer.apply(proposal("p", "unlisted", json!({})))?;
    assert!(refusal(people.approver.nodevouch("approve p --yes")).contains("already ended"));
    Ok(())
}

fn a_node_without_an_executor_is_rejected_before_any_approval(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    Service::start(lab, statuses, "lab-alone", "")?;
    let only_n1 = json!({"spec": {"template": {"spec": {"nodeSelector": {"kubernetes.io/hostname": "n1"}}}}});
    cluster.run(&format!("patch daemonset nodevouch-executor --patch {only_n1}"))?;
    cluster.run("rollout status daemonset/nodevouch-executor --timeout 1m")?;

    let dry_run = |words: &str| people.proposer.nodevouch(&format!("propose restart lab-alone --dry-run {words}"));
    let said = refusal(dry_run(""));
    assert!(said.contains("NoExecutor: on n2, there is no executor"), "{said}");
    assert!(dry_run("--node n1")?.contains("AskFirst"));
    cluster.run("rollout undo daemonset/nodevouch-executor").map(drop)
}
