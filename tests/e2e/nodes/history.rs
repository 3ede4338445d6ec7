//! `nodevouch history`, and what it outlives.

use anyhow::Result;
use nodevouch_lab::{
    Nodes, Statuses,
    shell::{Run, eventually},
};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::transitions::{Service, approved};
use crate::{Test, people::*, support::*};

pub const ALL: [(&str, Test<Nodes>); 4] = tests![
    the_timeline_has_each_kind_of_event_and_outlives_the_reporter_and_the_objects,
    a_refusal_stays_in_the_timeline_after_later_transitions,
    the_timeline_has_a_reboot_and_outlives_a_reinstall,
    history_refuses_a_node_or_a_daemon_that_it_does_not_know,
];

/// Waits until `history` with these options lists `wanted` in this order, among other entries. An entry is written as
/// `Event/Reason`.
fn lists(viewer: &Person, options: &str, wanted: &[&str]) -> Result<Vec<Value>> {
    eventually(|| {
        let entries: Vec<Value> = serde_json::from_str(&viewer.nodevouch(&format!("history -o json {options}"))?)?;
        let shown =
            |entry: &Value| ["event", "reason"].map(|field| entry[field].as_str().unwrap_or_default()).join("/");
        let mut found = entries.iter().map(shown);
        holds!(wanted.iter().all(|wanted| found.any(|found| found.starts_with(wanted))), "{entries:#?}")?;
        Ok(entries)
    })
}

fn the_timeline_has_each_kind_of_event_and_outlives_the_reporter_and_the_objects(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    let viewer = people.with_role("viewer")?;
    let service = Service::start(lab, statuses, "lab-storied", "")?;
    service.declare(json!({"gate": "Continuous", "gateAfter": "1s"}))?;
    await_gate(cluster, "n2", "True/Verified")?;
    let options = "--node n2 --daemon lab-storied --since 10m";

    lab.node(2).run("systemctl kill --signal KILL lab-storied")?;
    lists(&viewer, options, &["Failed/UnitFailed", "Tainted"])?;
    let restart = json!({"nodeName": "n2", "reason": "CHG-4711"});
    approved(&people, proposal("revive", "lab-storied", restart))?;
    phase(cluster, "revive", "Succeeded")?;
    lists(&viewer, options, &["Tainted", "Untainted"])?;
    lab.node(2).run("systemctl restart lab-storied")?;
    let whole = ["Failed/UnitFailed", "Recovered", "Transition/Proven", "ProcessChanged"];
    let before = lists(&viewer, options, &whole)?;
    assert!(
        viewer
            .nodevouch(&format!("history {options}"))?
            .contains("revive by proposer, approved by approver (CHG-4711)")
    );

    cluster.run("delete transitionproposal/revive nodetransition/n2 nodehistory/n2")?;
    lab.node(2).reporter()?.end(Signal::KILL)?;
    assert_eq!(lists(&viewer, options, &whole)?, before);
    assert_eq!(lists(&viewer, "--node n2 --since 2999-01-01T00:00:00Z", &[])?, [Value::Null; 0]);
    assert_eq!(lists(&viewer, "--daemon lab-storied --event transition", &[])?.len(), 1);
    Ok(())
}

fn a_refusal_stays_in_the_timeline_after_later_transitions(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    Service::start(lab, statuses, "lab-twice", "")?;
    // The executor refuses a manifest that it has carried out before.
    for (name, end) in [("once", "Succeeded"), ("once", "Failed/AlreadyCarriedOut"), ("later", "Succeeded")] {
        approved(&people, proposal(name, "lab-twice", json!({"nodeName": "n1"})))?;
        phase(cluster, name, end)?;
        cluster.run(&format!("delete proposal {name}"))?;
    }
    cluster.run("delete nodetransition n1")?;
    let wanted = ["Transition/Proven", "Transition/AlreadyCarriedOut", "Transition/Proven"];
    lists(&people.admin, "--daemon lab-twice", &wanted).map(drop)
}

fn the_timeline_has_a_reboot_and_outlives_a_reinstall(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let admin = People::of(cluster)?.admin;
    // These nodes share the machine's kernel, so each of their boots has that kernel's time.
    let boots = || lists(&admin, "--node n2 --event booted", &[]).map(|boots| boots.len());
    let before = boots()?;
    Service::start(lab, statuses, "lab-mortal", "")?;
    lab.node(2).power_off()?;
    lab.node(2).boot()?;
    lists(&admin, "--daemon lab-mortal", &["Failed/UnitInactive"])?;
    assert_eq!(boots()?, before + 1);

    cluster.helm("uninstall nodevouch --wait").read()?;
    cluster.run("delete crd nodehistories.nodevouch.dev nodereports.nodevouch.dev")?;
    lab.install("")?;
    lists(&admin, "--daemon lab-mortal", &["Failed/UnitInactive"])?;
    holds!(boots()? == before + 1)
}

fn history_refuses_a_node_or_a_daemon_that_it_does_not_know(lab: &Nodes, _: &Statuses) -> Result<()> {
    let viewer = People::of(&lab.cluster)?.with_role("viewer")?;
    assert!(refusal(viewer.nodevouch("history --node n9")).contains("there is no Node n9"));
    assert!(refusal(viewer.nodevouch("history --daemon never")).contains("no daemon never is declared"));
    assert!(refusal(viewer.nodevouch("history --since yesterday")).contains("must be a duration"));
    Ok(())
}
