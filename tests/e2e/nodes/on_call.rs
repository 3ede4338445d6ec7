//! What `why` and `status` tell someone who has just been paged.

use anyhow::Result;
use nodevouch_lab::{Nodes, Statuses, shell::eventually};
use serde_json::json;

use super::{examples, fails_with, on_both, on_n1, start, transitions::Service, words};
use crate::{Test, people::*, support::*};

pub const ALL: [(&str, Test<Nodes>); 5] = tests![
    why_says_how_a_daemon_has_ended_and_whether_systemd_has_given_up,
    why_and_status_mention_a_rollout_and_a_repair_that_awaits_approval,
    why_names_the_file_that_has_changed_under_a_daemon_that_is_down,
    status_takes_a_daemon_and_a_selector,
    with_the_kubelet_and_the_runtime_down_why_is_short_and_logs_still_answers,
];

fn why_says_how_a_daemon_has_ended_and_whether_systemd_has_given_up(lab: &Nodes, _: &Statuses) -> Result<()> {
    let viewer = People::of(&lab.cluster)?.with_role("viewer")?;
    let services = [
        ("lab-exits", "ExecStart=/bin/sh -c 'exit 78'\nRestart=always\nRestartSec=10ms\n[Unit]\nStartLimitBurst=3"),
        ("lab-killed", "ExecStart=/bin/sleep inf"),
        ("lab-waits", "ExecStart=/bin/sh -c 'exit 3'\nRestart=always\nRestartSec=1h"),
    ];
    start(lab, &services)?;
    lab.node(1).run("systemctl kill --signal KILL lab-killed")?;
    lab.cluster.apply(list(services.map(|(name, _)| on_n1(name, json!({})))))?;
    for (daemon, exit, restarts) in [
        ("lab-exits", "exit status 78", "3; the init system has given up"),
        ("lab-killed", "killed by SIGKILL", "0; the init system does not restart it"),
        ("lab-waits", "exit status 3", "the init system will restart it"),
    ] {
        let log = format!("Log nodevouch logs n1 {daemon}");
        fails_with(&viewer, &format!("why n1 {daemon}"), &[&format!("Last exit {exit}"), restarts, &log])?;
    }
    Ok(())
}

fn why_and_status_mention_a_rollout_and_a_repair_that_awaits_approval(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    let viewer = people.with_role("viewer")?;
    Service::start(lab, statuses, "lab-rolled", "")?;
    let service = Service::start(lab, statuses, "lab-mended", "")?;
    service.declare(json!({"repair": true, "sensitivity": ["External"]}))?;
    service.verified(statuses)?;
    super::transitions::approved(
        &people,
        proposal("slow", "lab-rolled", json!({"rollout": {"soak": "1s", "timeout": "30s", "pauseAfter": 1}})),
    )?;
    phase(cluster, "slow", "Running/Paused")?;
    lab.node(2).run("systemctl kill --signal KILL lab-mended")?;
    for command in ["status", "why n2"] {
        let said = fails_with(
            &viewer,
            command,
            &["Rollout slow (Restart lab-rolled, 1/2 nodes) is Running", "is AwaitingApproval"],
        )?;
        assert!(words(&said).iter().any(|line| line.starts_with("Repair ") && line.contains("lab-mended")), "{said}");
    }
    assert!(!eventually(|| viewer.nodevouch("why n1 lab-mended"))?.contains("Repair"));
    let running = cluster.run("get proposals --field-selector status.phase=Running --output name")?;
    assert_eq!(running, "transitionproposal.nodevouch.dev/slow");
    Ok(())
}

fn why_names_the_file_that_has_changed_under_a_daemon_that_is_down(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let viewer = People::of(&lab.cluster)?.with_role("viewer")?;
    examples(lab, statuses)?;
    let node = lab.node(1);
    node.run("echo 'PermitRootLogon no' >>/etc/ssh/sshd_config; ! systemctl restart ssh")?;
    let said =
        fails_with(&viewer, "why n1 sshd", &["255 in ExecStartPre=", "On disk Config /etc/ssh/sshd_config: changed"]);
    node.run("sed -i /PermitRootLogon/d /etc/ssh/sshd_config; systemctl reset-failed ssh; systemctl restart ssh")?;
    said.map(drop)
}

fn status_takes_a_daemon_and_a_selector(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let viewer = People::of(&lab.cluster)?.with_role("viewer")?;
    examples(lab, statuses)?;
    lab.node(2).run("systemctl stop ssh")?;
    assert!(!fails_with(&viewer, "status sshd", &["sshd 1/2 ✔ ✘"])?.contains("containerd"));
    assert_eq!(words(&viewer.nodevouch("status containerd")?), ["DAEMON VERIFIED n1 n2", "containerd 2/2 ✔ ✔"]);
    assert_eq!(
        words(&viewer.nodevouch("status sshd -l kubernetes.io/hostname!=n2")?),
        ["DAEMON VERIFIED n1", "sshd 1/1 ✔"]
    );
    fails_with(&viewer, "status -l kubernetes.io/hostname=n2", &["sshd 0/1 ✘"])?;
    fails_with(&viewer, "status shd", &["no daemon shd is declared"])?;
    fails_with(&viewer, "status -l no=such", &["no=such"]).map(drop)
}

fn with_the_kubelet_and_the_runtime_down_why_is_short_and_logs_still_answers(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let reader = People::of(cluster)?.with_role("log-reader")?;
    cluster.apply(list([
        identity("kubelet", json!({"unit": "kubelet", "user": "root"})),
        object("StartupReceipt", "kubelet", json!({"daemon": "kubelet"})),
    ]))?;
    examples(lab, statuses)?;
    on_both(statuses, &receipt_key("kubelet"))?;
    lab.node(2).run("systemctl stop kubelet")?;
    cluster.run("wait node/n2 --for condition=Ready=Unknown --timeout 2m")?;
    let said =
        fails_with(&reader, "why n2", &["3 daemons on n2: Unknown/NodeNotReady", "Same for StartupReceipt/kubelet"])?;
    assert!(
        said.lines().take(2).any(|line| line.contains("DaemonIdentity/kubelet on n2: Failed/UnitInactive")),
        "{said}"
    );
    assert!(said.lines().count() <= 20, "{said}");
    lab.node(2).run("systemctl stop containerd")?;
    for daemon in ["kubelet", "containerd"] {
        assert!(reader.nodevouch(&format!("logs n2 {daemon} -n 5"))?.contains(&format!("Stopped {daemon}.service")));
    }
    lab.node(2).run("systemctl start containerd kubelet")?;
    cluster.run("wait node/n2 --for condition=Ready --timeout 1m").map(drop)
}
