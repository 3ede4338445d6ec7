//! Daemons that someone has stopped on purpose.

use std::time::Instant;

use anyhow::Result;
use jiff::Timestamp;
use nodevouch_api::ApproverClass;
use nodevouch_lab::{Nodes, Statuses};
use rustix::process::Signal;
use serde_json::json;

use super::{super::operators_settle, *};

pub const ALL: [(&str, Test<Nodes>); 7] = tests![
    an_override_outlasts_every_component_and_the_nodes_objects,
    only_its_holder_may_change_an_override,
    an_override_ends_at_its_time_and_the_daemon_is_then_repaired,
    an_administrator_can_lift_a_leave_alone_override_without_a_stop,
    a_stop_of_sshd_waits_for_an_administrator_even_if_it_is_declared_routine,
    a_stop_by_a_service_account_needs_an_approval,
    a_socket_that_revives_a_stopped_unit_violates_the_override,
];

/// Runs `nodevouch propose WORDS` for n1, and waits for the proposal to end.
fn propose(who: &Person, words: &str) -> Result<String> {
    who.nodevouch(&format!("propose {words} --node n1 --soak 1s --wait"))
}

/// Waits until `key` blames n1 for the proposer's override of `lab-idle`.
fn overridden(statuses: &Statuses, key: &str) -> Result<()> {
    let seen = blames(statuses, key, "Unknown/Overridden", "n1")?;
    holds!(status(&seen).problems[0].message.contains("proposer has overridden lab-idle.service as Stopped"))
}

/// The service `lab-idle`, which has repair on, and `lab-follows`, which requires it.
struct Idle<'a> {
    people: People<'a>,
    service: Service<'a>,
    dependent: Service<'a>,
}

impl<'a> Idle<'a> {
    /// Starts both services, under a policy that needs no approval for an override. `second` may propose too.
    fn start(lab: &'a Nodes, statuses: &Statuses) -> Result<Self> {
        let people = People::of(&lab.cluster)?;
        let service = Service::start(lab, statuses, "lab-idle", "")?;
        let dependent = Service::start(lab, statuses, "lab-follows", "[Unit]\nRequires=lab-idle.service")?;
        service.declare(json!({"repair": true}))?;
        lab.cluster.apply(list([
            policy(json!({"maxTier": "Runtime"})),
            receipt("lab-idle", "/bin/sleep"),
            binding("proposer", &["proposer", "second"]),
        ]))?;
        both(statuses, "lab-idle", "True")?;
        Ok(Self { people, service, dependent })
    }

    /// Has the proposer stop `lab-idle` on n1 until the override is lifted, and waits until every status says so.
    fn stop(&self, statuses: &Statuses) -> Result<()> {
        propose(&self.people.proposer, "set-override lab-idle --desired stopped --until Explicit")?;
        let keys = [identity_key("lab-idle"), receipt_key("lab-idle"), identity_key("lab-follows")];
        keys.iter().try_for_each(|key| overridden(statuses, key))
    }
}

fn an_override_outlasts_every_component_and_the_nodes_objects(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let n1 = lab.node(1);
    let key = identity_key("lab-idle");
    let idle = Idle::start(lab, statuses)?;
    let began = Instant::now();
    idle.stop(statuses)?;

    let processes = [
        n1.nodevouch("executor")?,
        n1.nodevouch("reporter")?,
        n1.nodevouch("operator")?,
        lab.node(2).nodevouch("operator")?,
    ];
    processes.concat().into_iter().try_for_each(|process| process.end(Signal::KILL))?;
    cluster.run("delete nodereport/n1 nodetransition/n1")?;
    operators_settle(lab, 2)?;
    idle.service.shows("n1", |unit| unit.has_explicit_override())?;
    overridden(statuses, &key)?;
    assert_never_false(statuses, &key, began);
    // The new components still know who holds the override, and have not repaired the daemon.
    assert!(refusal(propose(&idle.people.second, "start lab-idle")).contains("proposer has overridden"));
    assert!(idle.service.count("start")? == [0, 0] && !cluster.run("get proposals --output name")?.contains("repair"));
    Ok(())
}

fn only_its_holder_may_change_an_override(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let key = identity_key("lab-idle");
    let idle = Idle::start(lab, statuses)?;
    let people = &idle.people;
    let began = Instant::now();
    idle.stop(statuses)?;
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
    assert_never_false(statuses, &key, began);
    Ok(())
}

fn an_override_ends_at_its_time_and_the_daemon_is_then_repaired(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let key = identity_key("lab-idle");
    let idle = Idle::start(lab, statuses)?;
    idle.stop(statuses)?;
    let Idle { people, service, dependent } = idle;
    let end = Timestamp::now() + Duration::from_secs(6);
    propose(&people.proposer, &format!("set-override lab-idle --desired stopped --until {end}"))?;
    statuses.until(&key, "False/UnitInactive")?;
    assert!(Timestamp::now() >= end && Timestamp::now().duration_since(end).as_secs() < 3);
    assert!(service.count("start")? == [0, 0] && !cluster.run("get proposals --output name")?.contains("repair"));
    // The repair also starts the dependent, which went down with the daemon.
    dependent.verified(statuses)?;
    assert_eq!([service.count("start")?, dependent.count("start")?], [[1, 0]; 2]);
    phase(cluster, "repair-lab-idle-n1-1", "Succeeded/Proven")?;

    holds!(service.count("stop")? == [1, 0])
}

fn an_administrator_can_lift_a_leave_alone_override_without_a_stop(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let key = identity_key("lab-idle");
    let Idle { people, service, .. } = Idle::start(lab, statuses)?;
    propose(&people.proposer, "set-override lab-idle --desired leave-alone")?;
    statuses.until(&key, "Unknown/Overridden")?;
    propose(&people.admin, "lift-override lab-idle")?;
    both(statuses, "lab-idle", "True")?;
    holds!(service.count("stop")? == [0, 0])
}

fn a_stop_of_sshd_waits_for_an_administrator_even_if_it_is_declared_routine(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    cluster.apply(list([
        policy(json!({"maxTier": "Tested"})),
        identity("sshd", json!({"unit": "sshd", "user": "root", "sensitivity": ["Routine"]})),
    ]))?;
    let began = statuses.until(&identity_key("sshd"), "True")?.at;
    people.proposer.nodevouch("propose stop sshd --name stop")?;
    assert_eq!(phase(cluster, "stop", "AwaitingApproval")?.decision.unwrap().class, Some(ApproverClass::Administrator));
    assert!(refusal(people.approver.nodevouch("approve stop --yes")).contains("lacks the verb administer"));

    await_renewals(cluster, "n1", 2)?;
    phase(cluster, "stop", "AwaitingApproval")?;
    assert_stayed_true(statuses, &identity_key("sshd"), began);
    Ok(())
}

fn a_stop_by_a_service_account_needs_an_approval(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    cluster.apply(policy(json!({"maxTier": "Tested"})))?;
    Service::start(lab, statuses, "lab-woken", "")?;
    assert!(people.bot()?.nodevouch("propose stop lab-woken --dry-run")?.contains("Automation"));
    Ok(())
}

fn a_socket_that_revives_a_stopped_unit_violates_the_override(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let n1 = lab.node(1);
    let key = identity_key("lab-woken");
    cluster.apply(policy(json!({"maxTier": "Tested"})))?;
    n1.write_unit("lab-woken.socket", "[Socket]\nListenFIFO=/run/lab-woken.fifo\n")?;
    n1.write_unit("lab-woken.service", "[Service]\nExecStart=/bin/sleep inf\n")?;
    n1.run("systemctl start lab-woken.socket")?;
    let service = Service::start(lab, statuses, "lab-woken", "")?;

    people.proposer.nodevouch("propose stop lab-woken --node n1 --soak 1s --wait")?;
    blames(statuses, &key, "Unknown/Overridden", "n1")?;
    n1.run("echo > /run/lab-woken.fifo")?;
    assert!(status(&blames(statuses, &key, "False/OverrideViolated", "n1")?).problems[0].message.contains("socket"));
    n1.run("systemctl stop lab-woken.socket")?;
    people.proposer.nodevouch("propose lift-override lab-woken --wait")?;
    service.verified(statuses)
}
