//! The repair of daemons that go down without a proposal.

use std::process::Command;

use anyhow::Result;
use nodevouch_lab::{Nodes, Statuses, build, shell::Run};
use rustix::process::Signal;
use serde_json::json;

use super::*;

pub const ALL: [(&str, Test<Nodes>); 9] = tests![
    a_killed_daemon_is_repaired_once_the_policy_allows_it,
    a_stopped_security_unit_is_a_fault_and_is_repaired_even_if_the_policy_accepts_stops,
    a_daemon_that_is_still_starting_is_not_repaired,
    a_daemon_that_is_down_everywhere_is_not_repaired,
    a_daemon_whose_reporter_has_fallen_silent_is_not_repaired,
    a_daemon_that_is_silent_because_the_wrong_key_is_bound_is_not_repaired,
    a_daemon_that_falls_silent_under_its_bound_key_is_repaired,
    a_daemon_that_restarts_with_an_unbound_key_is_silent_but_has_not_lapsed,
    a_stop_that_the_policy_accepts_stays_until_it_is_lifted,
];

/// The names of the proposals that repair has made.
fn repairs(lab: &Nodes) -> Result<Vec<String>> {
    let names = lab.cluster.run("get proposals --output jsonpath={.items[*].metadata.name}")?;
    Ok(names.split_whitespace().filter(|name| name.starts_with("repair-")).map(Into::into).collect())
}

fn a_killed_daemon_is_repaired_once_the_policy_allows_it(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let service = Service::start(lab, statuses, "lab-mortal", "")?;
    service.declare(json!({"repair": true}))?;
    lab.node(1).run("systemctl kill --signal KILL lab-mortal")?;
    phase(cluster, "repair-lab-mortal-n1-1", "AwaitingApproval")?;
    assert_eq!(service.count("start")?, [0, 0]);

    cluster.apply(policy(json!({"maxTier": "Runtime", "maxUnavailable": 2, "unattributedStops": "Accept"})))?;
    assert!(phase(cluster, "repair-lab-mortal-n1-1", "Succeeded/Proven")?.approvals.is_empty());
    assert_eq!((service.count("start")?, repairs(lab)?.len()), ([1, 0], 1));
    Ok(())
}

fn a_stopped_security_unit_is_a_fault_and_is_repaired_even_if_the_policy_accepts_stops(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    cluster.apply(policy(json!({"maxTier": "Runtime", "maxUnavailable": 2, "unattributedStops": "Accept"})))?;
    cluster.apply(identity(
        "sshd",
        json!({"unit": "sshd", "user": "root", "sensitivity": ["Security"], "repair": true}),
    ))?;
    statuses.wait(&identity_key("sshd"), |seen| seen.object["status"]["nodes"]["verified"] == 2)?;
    lab.node(2).run("systemctl stop ssh")?;
    assert!(phase(cluster, "repair-sshd-n2-1", "Succeeded/Proven")?.approvals.is_empty());
    statuses.until(&identity_key("sshd"), "True")?;
    assert_eq!(repairs(lab)?.len(), 1);
    assert_eq!(audited(lab, "Fault", "sshd")?[0]["node"], "n2");
    let warnings = "get events --namespace default --field-selector reason=Fault,type=Warning,involvedObject.name=sshd --output name";
    holds!(!cluster.run(warnings)?.is_empty())
}

/// Starts a service with repair on, under a policy that needs no approval for it. `more` is added to its unit file.
fn repairable<'a>(lab: &'a Nodes, statuses: &Statuses, name: &'a str, more: &str) -> Result<Service<'a>> {
    let service = Service::start(lab, statuses, name, more)?;
    service.declare(json!({"repair": true}))?;
    lab.cluster.apply(policy(json!({"maxTier": "Runtime", "maxUnavailable": 2})))?;
    Ok(service)
}

/// Waits for longer than the 10 s after which any repair would have been proposed, and checks that none was.
fn no_repair_follows(lab: &Nodes) -> Result<()> {
    await_renewals(&lab.cluster, "n1", 7)?;
    assert_eq!(repairs(lab)?, [""; 0]);
    Ok(())
}

fn a_daemon_that_is_still_starting_is_not_repaired(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let hangs = "ExecStartPre=/bin/sh -c 'test ! -e /run/%N.hangs || sleep inf'\nTimeoutStartSec=infinity";
    let stuck = repairable(lab, statuses, "lab-stuck", hangs)?;
    lab.node(1).run("touch /run/lab-stuck.hangs; systemctl restart --no-block lab-stuck")?;
    no_repair_follows(lab)?;
    assert_eq!(stuck.count("start")?, [1, 0]);
    Ok(())
}

fn a_daemon_that_is_down_everywhere_is_not_repaired(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let everywhere = repairable(lab, statuses, "lab-everywhere", "")?;
    lab.all().try_for_each(|node| node.run("systemctl kill --signal KILL lab-everywhere").map(drop))?;
    audited(lab, "RepairSuspended", "lab-everywhere")?;
    await_renewals(&lab.cluster, "n1", 3)?;
    assert_eq!((everywhere.count("start")?, repairs(lab)?), ([0, 0], vec![]));
    Ok(())
}

fn a_daemon_whose_reporter_has_fallen_silent_is_not_repaired(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let n2 = lab.node(2);
    let unseen = repairable(lab, statuses, "lab-unseen", "")?;
    // The reporter's last report says that the daemon is down. That is too old to act on by the time a repair is due.
    n2.run("systemctl stop lab-unseen")?;
    statuses.until(&identity_key("lab-unseen"), "False")?;
    n2.reporter()?.signal(Signal::STOP)?;
    no_repair_follows(lab)?;
    n2.run("systemctl start lab-unseen")?;
    n2.reporter()?.signal(Signal::CONT)?;
    assert_eq!(unseen.count("start")?, [0, 1]);
    Ok(())
}

/// Makes a key in the lab's `file`, and gives a binding of `lab-keyed` to it.
fn new_binding(lab: &Nodes, file: &str) -> Result<Value> {
    let mut keygen = Command::new(build::debug_binary());
    let made = keygen.words("keygen --daemon lab-keyed --contract c").arg(lab.cluster.state.path(file)).read()?;
    let mut binding: Value = serde_yaml::from_str(&made)?;
    binding["spec"]["maxSilence"] = json!("2s");
    Ok(binding)
}

/// Gives `lab-keyed` on n1 the key in the lab's `file`, from its next start.
fn install_key(lab: &Nodes, file: &str) -> Result<String> {
    let key = std::fs::read(lab.cluster.state.path(file))?;
    lab.node(1).command("install -m 600 /dev/stdin /run/lab-keyed.key")?.feed(&key)
}

/// Starts `lab-keyed` with repair on and a publisher under `right.key`, and waits until its binding is Ready.
///
/// It is declared on n1 only, so that repair is not suspended for a daemon that is unwell everywhere.
fn start_keyed<'a>(lab: &'a Nodes, statuses: &Statuses) -> Result<Service<'a>> {
    let n1 = lab.node(1);
    let keyed = repairable(lab, statuses, "lab-keyed", "")?;
    keyed.declare(json!({"repair": true, "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": "n1"}}}))?;
    n1.install_binary()?;
    lab.cluster.apply(new_binding(lab, "right.key")?)?;
    install_key(lab, "right.key")?;
    let publish = "nodevouch health publish --key /run/%N.key --daemon %N --contract c --runtime %N-n1 --every 500ms";
    let speaks = format!("[Service]\nExecStartPost=/bin/sh -c '{publish} & echo $$! > /run/%N.pid'\n");
    n1.write_unit("lab-keyed.service.d/health.conf", &speaks)?;
    n1.run("systemctl restart lab-keyed; : > /run/lab-keyed.log")?;
    statuses.until(&binding_key("lab-keyed"), "True")?;
    Ok(keyed)
}

fn a_daemon_that_is_silent_because_the_wrong_key_is_bound_is_not_repaired(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let keyed = start_keyed(lab, statuses)?;
    cluster.apply(new_binding(lab, "wrong.key")?)?;
    statuses.until(&binding_key("lab-keyed"), "False/HealthSilent")?;
    no_repair_follows(lab)?;
    assert_eq!(keyed.count("start")?, [0, 0]);

    let public = std::fs::read_to_string(cluster.state.path("right.key.pub"))?;
    cluster
        .kubectl("patch trustbinding lab-keyed --type merge --patch")
        .arg(json!({"spec": {"publicKey": public}}).to_string())
        .read()?;
    statuses.until(&binding_key("lab-keyed"), "True")?;
    Ok(())
}

fn a_daemon_that_falls_silent_under_its_bound_key_is_repaired(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let n1 = lab.node(1);
    let keyed = start_keyed(lab, statuses)?;
    n1.run("kill -STOP $(cat /run/lab-keyed.pid)")?;
    eventually(|| holds!(keyed.count("start")? == [1, 0]))?;
    phase(cluster, "repair-lab-keyed-n1-1", "Succeeded/Proven")?;
    Ok(())
}

fn a_daemon_that_restarts_with_an_unbound_key_is_silent_but_has_not_lapsed(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let n1 = lab.node(1);
    start_keyed(lab, statuses)?;
    new_binding(lab, "wrong.key")?;
    install_key(lab, "wrong.key")?;
    n1.run("systemctl restart lab-keyed")?;
    statuses.until(&binding_key("lab-keyed"), "False/HealthSilent")?;
    let report = cluster.get("nodereport n1")?.to_string();
    holds!(report.contains("HealthSilent") && !report.contains("lapsed"), "{report}")
}

fn a_stop_that_the_policy_accepts_stays_until_it_is_lifted(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let n1 = lab.node(1);
    let key = identity_key("lab-paused");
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
