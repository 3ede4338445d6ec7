//! Daemons that go down with no one on record.

use std::process::Command;

use anyhow::Result;
use nodevouch_lab::{Nodes, Statuses, build, shell::Run};
use rustix::process::Signal;
use serde_json::json;

use super::*;

pub const ALL: [(&str, Test<Nodes>); 3] = tests![
    a_daemon_that_died_comes_back_under_the_policy,
    nothing_is_restarted_that_a_restart_cannot_cure,
    a_stop_that_the_policy_accepts_stays_until_it_is_lifted,
];

fn repairs(lab: &Nodes) -> Result<Vec<String>> {
    let names = lab.cluster.run("get proposals --output jsonpath={.items[*].metadata.name}")?;
    Ok(names.split_whitespace().filter(|name| name.starts_with("repair-")).map(Into::into).collect())
}

fn a_daemon_that_died_comes_back_under_the_policy(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let (cluster, service) = (&lab.cluster, Service::start(lab, statuses, "lab-mortal", "")?);
    service.declare(json!({"repair": true}))?;
    cluster.apply(identity(
        "sshd",
        json!({"unit": "sshd", "user": "root", "sensitivity": ["Security"], "repair": true}),
    ))?;
    statuses.wait(&identity_key("sshd"), |seen| seen.object["status"]["nodes"]["verified"] == 2)?;
    lab.node(1).run("systemctl kill --signal KILL lab-mortal")?;
    phase(cluster, "repair-lab-mortal-n1-1", "AwaitingApproval")?;
    assert_eq!(service.count("start")?, [0, 0]);

    cluster.apply(policy(json!({"maxTier": "Runtime", "maxUnavailable": 2, "unattributedStops": "Accept"})))?;
    lab.node(2).run("systemctl stop ssh")?;
    for name in ["repair-lab-mortal-n1-1", "repair-sshd-n2-1"] {
        assert!(phase(cluster, name, "Succeeded/Proven")?.approvals.is_empty());
    }
    statuses.until(&identity_key("sshd"), "True")?;
    assert_eq!((service.count("start")?, repairs(lab)?.len()), ([1, 0], 2));
    assert_eq!(audited(lab, "Fault", "sshd")?[0]["node"], "n2");
    let warnings = "get events --namespace default --field-selector reason=Fault,type=Warning,involvedObject.name=sshd --output name";
    holds!(!cluster.run(warnings)?.is_empty())
}

fn nothing_is_restarted_that_a_restart_cannot_cure(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let (cluster, n1, n2) = (&lab.cluster, lab.node(1), lab.node(2));
    let hangs = "ExecStartPre=/bin/sh -c 'test ! -e /run/%N.hangs || sleep inf'\nTimeoutStartSec=infinity";
    let [stuck, everywhere, keyed, unseen] =
        [("lab-stuck", hangs), ("lab-everywhere", ""), ("lab-keyed", ""), ("lab-unseen", "")]
            .map(|(name, more)| Service::start(lab, statuses, name, more));
    let (stuck, everywhere, keyed, unseen) = (stuck?, everywhere?, keyed?, unseen?);
    [&stuck, &everywhere, &unseen].into_iter().try_for_each(|service| service.declare(json!({"repair": true})))?;
    // On one node, so that only its being a wrong key keeps it from a restart.
    keyed.declare(json!({"repair": true, "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": "n1"}}}))?;
    cluster.apply(policy(json!({"maxTier": "Runtime", "maxUnavailable": 2})))?;

    let bound = |file: &str| {
        let made = Command::new(build::debug_binary())
            .words("keygen --daemon lab-keyed --contract c")
            .arg(cluster.state.path(file))
            .read()?;
        let mut binding: Value = serde_yaml::from_str(&made)?;
        binding["spec"]["maxSilence"] = json!("2s");
        anyhow::Ok(binding)
    };
    cluster.apply(bound("right.key")?)?;
    n1.install_binary()?;
    n1.command("install -m 600 /dev/stdin /run/lab-keyed.key")?
        .feed(&std::fs::read(cluster.state.path("right.key"))?)?;
    let publish = "nodevouch health publish --key /run/%N.key --daemon %N --contract c --runtime %N-n1 --every 500ms";
    let speaks = format!("[Service]\nExecStartPost=/bin/sh -c '{publish} & echo $$! > /run/%N.pid'\n");
    n1.write_unit("lab-keyed.service.d/health.conf", &speaks)?;
    n1.run("systemctl restart lab-keyed; : > /run/lab-keyed.log")?;
    statuses.until(&binding_key("lab-keyed"), "True")?;
    cluster.apply(bound("wrong.key")?)?;
    statuses.until(&binding_key("lab-keyed"), "False/HealthSilent")?;

    n1.run("touch /run/lab-stuck.hangs; systemctl restart --no-block lab-stuck")?;
    lab.all().try_for_each(|node| node.run("systemctl kill --signal KILL lab-everywhere").map(drop))?;
    audited(lab, "RepairSuspended", "lab-everywhere")?;
    await_renewals(cluster, "n1", 3)?;
    assert_eq!((everywhere.count("start")?, repairs(lab)?), ([0, 0], vec![]));
    cluster.run("delete daemonidentity lab-everywhere")?;
    // Its last word is that the daemon is down, and that is too old to act on by the time that the wait is over.
    n2.run("systemctl stop lab-unseen")?;
    statuses.until(&identity_key("lab-unseen"), "False")?;
    n2.reporter()?.signal(Signal::STOP)?;
    let waited = await_renewals(cluster, "n1", 7).and_then(|()| repairs(lab));
    n2.run("systemctl start lab-unseen")?;
    n2.reporter()?.signal(Signal::CONT)?;
    assert_eq!(waited?, [""; 0]);
    assert_eq!([stuck.count("start")?, keyed.count("start")?, unseen.count("start")?], [[1, 0], [0, 0], [0, 1]]);

    // Under the right key again, silence is a reason.
    let public = std::fs::read_to_string(cluster.state.path("right.key.pub"))?;
    cluster
        .kubectl("patch trustbinding lab-keyed --type merge --patch")
        .arg(json!({"spec": {"publicKey": public}}).to_string())
        .read()?;
    statuses.until(&binding_key("lab-keyed"), "True")?;
    n1.run("kill -STOP $(cat /run/lab-keyed.pid)")?;
    eventually(|| holds!(keyed.count("start")? == [1, 0]))?;
    phase(cluster, "repair-lab-keyed-n1-1", "Succeeded/Proven")?;

    // It comes back from an upgrade with a key that is not bound.
    n1.command("install -m 600 /dev/stdin /run/lab-keyed.key")?
        .feed(&std::fs::read(cluster.state.path("wrong.key"))?)?;
    n1.run("systemctl restart lab-keyed")?;
    statuses.until(&binding_key("lab-keyed"), "False/HealthSilent")?;
    let report = cluster.get("nodereport n1")?.to_string();
    holds!(report.contains("HealthSilent") && !report.contains("lapsed"), "{report}")
}

fn a_stop_that_the_policy_accepts_stays_until_it_is_lifted(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let (cluster, people, n1, key) = (&lab.cluster, People::of(&lab.cluster)?, lab.node(1), identity_key("lab-paused"));
    let service = Service::start(lab, statuses, "lab-paused", "")?;
    service.declare(json!({"repair": true}))?;
    cluster.apply(policy(json!({"maxTier": "Runtime", "unattributedStops": "Accept"})))?;
    eventually(|| holds!(cluster.get("nodereport n1")?["spec"]["acceptedStops"] == json!(["lab-paused"])))?;
    n1.run("systemctl stop lab-paused")?;
    assert!(status(&blames(statuses, &key, "Unknown/Overridden", "n1")?).problems[0].message.contains("inferred"));
    assert_eq!(audited(lab, "OverrideInferred", "lab-paused")?[0]["proposer"], "unattributed");
    let instance = || cluster.get("nodereport n1").map(|report| report["status"]["instance"].clone());
    let before = instance()?;
    n1.reporter()?.end(Signal::KILL)?;
    eventually(|| holds!(instance()? != before))?;
    service.shows("n1", |unit| unit.override_.is_some() && !unit.has_explicit_override())?;
    await_renewals(cluster, "n1", 2)?;
    assert!(repairs(lab)?.is_empty());
    people.proposer.nodevouch("propose lift-override lab-paused --wait")?;
    service.verified(statuses)?;
    assert_eq!((service.count("start")?, repairs(lab)?), ([1, 0], vec!["repair-lab-paused-n1-1".into()]));
    phase(cluster, "repair-lab-paused-n1-1", "Succeeded/Proven").map(drop)
}
