//! Daemons that someone has stopped on purpose.

use std::time::Instant;

use anyhow::Result;
use jiff::Timestamp;
use nodevouch_api::ApproverClass;
use nodevouch_lab::{Nodes, Statuses};
use rustix::process::Signal;
use serde_json::json;

use super::{super::operators_settle, *};

pub const ALL: [(&str, Test<Nodes>); 2] = tests![
    an_override_outlasts_every_component_is_its_holders_and_ends_when_it_says,
    a_stop_of_sshd_is_held_and_a_socket_that_revives_a_unit_is_reported,
];

fn an_override_outlasts_every_component_is_its_holders_and_ends_when_it_says(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let (cluster, people, n1, key) = (&lab.cluster, People::of(&lab.cluster)?, lab.node(1), identity_key("lab-idle"));
    let service = Service::start(lab, statuses, "lab-idle", "")?;
    let dependent = Service::start(lab, statuses, "lab-follows", "[Unit]\nRequires=lab-idle.service")?;
    service.declare(json!({"repair": true}))?;
    cluster.apply(list([
        policy(json!({"maxTier": "Runtime"})),
        receipt("lab-idle", "/bin/sleep"),
        binding("proposer", &["proposer", "second"]),
    ]))?;
    both(statuses, "lab-idle", "True")?;
    let propose = |who: &Person, words: &str| who.nodevouch(&format!("propose {words} --node n1 --soak 1s --wait"));
    let overridden = |key: &str| {
        let seen = blames(statuses, key, "Unknown/Overridden", "n1")?;
        holds!(status(&seen).problems[0].message.contains("proposer has overridden lab-idle.service as Stopped"))
    };
    let began = Instant::now();
    propose(&people.proposer, "set-override lab-idle --desired stopped --until Explicit")?;
    [&key, &receipt_key("lab-idle"), &identity_key("lab-follows")].into_iter().try_for_each(|key| overridden(key))?;

    let processes = [
        n1.nodevouch("executor")?,
        n1.nodevouch("reporter")?,
        n1.nodevouch("operator")?,
        lab.node(2).nodevouch("operator")?,
    ];
    processes.concat().into_iter().try_for_each(|process| process.end(Signal::KILL))?;
    cluster.run("delete nodereport/n1 nodetransition/n1")?;
    operators_settle(lab, 2)?;
    service.shows("n1", |unit| unit.has_explicit_override())?;
    overridden(&key)?;
    for words in [
        "set-override lab-idle --desired leave-alone",
        "stop lab-idle",
        "lift-override lab-idle",
        "start lab-idle",
        "start lab-follows",
    ] {
        assert!(refusal(propose(&people.second, words)).contains("proposer has overridden"), "{words}");
    }
    assert!(refusal(propose(&people.admin, "stop lab-idle")).contains("proposer has overridden"));
    assert!(
        !readies(statuses, &key, began).iter().any(|ready| ready.starts_with("False")),
        "{:?}",
        readies(statuses, &key, began)
    );

    let end = Timestamp::now() + std::time::Duration::from_secs(6);
    propose(&people.proposer, &format!("set-override lab-idle --desired stopped --until {end}"))?;
    statuses.until(&key, "False/UnitInactive")?;
    assert!(Timestamp::now() >= end && Timestamp::now().duration_since(end).as_secs() < 3);
    assert!(service.count("start")? == [0, 0] && !cluster.run("get proposals --output name")?.contains("repair"));
    // With no override, it is repaired, and what its stop took down comes back with it.
    dependent.verified(statuses)?;
    assert_eq!([service.count("start")?, dependent.count("start")?], [[1, 0]; 2]);
    phase(cluster, "repair-lab-idle-n1-1", "Succeeded/Proven")?;

    propose(&people.proposer, "set-override lab-idle --desired leave-alone")?;
    statuses.until(&key, "Unknown/Overridden")?;
    propose(&people.admin, "lift-override lab-idle")?;
    both(statuses, "lab-idle", "True")?;
    holds!(service.count("stop")? == [1, 0])
}

fn a_stop_of_sshd_is_held_and_a_socket_that_revives_a_unit_is_reported(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let (cluster, people, n1, key) = (&lab.cluster, People::of(&lab.cluster)?, lab.node(1), identity_key("lab-woken"));
    cluster.apply(list([
        policy(json!({"maxTier": "Tested"})),
        identity("sshd", json!({"unit": "sshd", "user": "root", "sensitivity": ["Routine"]})),
    ]))?;
    let (began, _) = (
        statuses.until(&identity_key("sshd"), "True")?.at,
        people.proposer.nodevouch("propose stop sshd --name stop")?,
    );
    assert_eq!(phase(cluster, "stop", "AwaitingApproval")?.decision.unwrap().class, Some(ApproverClass::Administrator));
    assert!(refusal(people.approver.nodevouch("approve stop --yes")).contains("lacks the verb administer"));

    n1.write_unit("lab-woken.socket", "[Socket]\nListenFIFO=/run/lab-woken.fifo\n")?;
    n1.write_unit("lab-woken.service", "[Service]\nExecStart=/bin/sleep inf\n")?;
    n1.run("systemctl start lab-woken.socket")?;
    let service = Service::start(lab, statuses, "lab-woken", "")?;
    assert!(people.bot()?.nodevouch("propose stop lab-woken --dry-run")?.contains("Automation"));
    people.proposer.nodevouch("propose stop lab-woken --node n1 --soak 1s --wait")?;
    blames(statuses, &key, "Unknown/Overridden", "n1")?;
    n1.run("echo > /run/lab-woken.fifo")?;
    assert!(status(&blames(statuses, &key, "False/OverrideViolated", "n1")?).problems[0].message.contains("socket"));
    n1.run("systemctl stop lab-woken.socket")?;
    people.proposer.nodevouch("propose lift-override lab-woken --wait")?;
    service.verified(statuses)?;

    phase(cluster, "stop", "AwaitingApproval")?;
    assert_stayed_true(statuses, &identity_key("sshd"), began);
    Ok(())
}
