//! What an approver sees of the files that a restart would load.

use anyhow::Result;
use nodevouch_api::DecisionRule;
use nodevouch_lab::{Nodes, Statuses};
use serde_json::json;

use super::fails;
use crate::{
    Test,
    nodes::{examples, transitions::Service},
    people::*,
    support::*,
};

pub const ALL: [(&str, Test<Nodes>); 2] = tests![
    a_syntax_error_that_waits_in_config_toml_is_in_front_of_the_approver,
    a_restart_that_loads_a_change_is_braked_and_asks_again_after_a_later_edit,
];

fn a_syntax_error_that_waits_in_config_toml_is_in_front_of_the_approver(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    examples(lab, statuses)?;
    lab.node(1).run("echo '[plugins.hunter2' >> /etc/containerd/config.toml")?;
    fails(statuses, "containerd", "FileChanged", "syntax error in line 9")?;
    people.proposer.apply(proposal("p", "containerd", json!({})))?;
    let decision = phase(&lab.cluster, "p", "AwaitingApproval")?.decision.unwrap();
    assert!(decision.rules.iter().any(|fired| fired.rule == DecisionRule::SyntaxError));

    // With no terminal to answer from, the command shows the proposal and approves nothing.
    let shown = refusal(people.approver.nodevouch("approve p"));
    eprintln!("{shown}");
    for words in
        ["Config /etc/containerd/config.toml: changed", "SYNTAX ERROR in line 9", "on n1, not proven on any node"]
    {
        assert!(shown.contains(words), "{shown}");
    }
    assert!(!lab.cluster.run("get nodevouch --output json")?.contains("hunter2"));
    Ok(())
}

fn a_restart_that_loads_a_change_is_braked_and_asks_again_after_a_later_edit(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    let service = Service::start(lab, statuses, "lab-loads", "")?;
    let set_nice = |node: u8, nice: u8| {
        let path = "/etc/systemd/system/lab-loads.service.d/nice.conf";
        lab.node(node).run(&format!("printf '[Service]\\nNice={nice}' | install -D -m 644 /dev/stdin {path}"))
    };
    set_nice(1, 1)?;
    set_nice(2, 1)?;
    lab.node(2).run("systemctl daemon-reload; systemctl restart lab-loads")?;
    let first = service.shows("n1", |unit| unit.pending.is_some())?.pending.unwrap();
    service.shows("n2", |unit| {
        unit.loaded.as_ref().is_some_and(|loaded| loaded.includes(first.fingerprints.as_ref().unwrap()))
    })?;
    blames(statuses, &identity_key("lab-loads"), "False/FileChanged", "n1")?;

    cluster.apply(policy(json!({"deploymentBrake": true})))?;
    people.proposer.apply(proposal("p", "lab-loads", json!({"nodeName": "n1"})))?;
    let asked = phase(cluster, "p", "AwaitingApproval")?;
    assert!(asked.loads[0].files[0].path.ends_with("nice.conf"));
    assert_eq!(asked.loads[0].proven_on.as_deref(), Some("n2"));
    people.approver.nodevouch("approve p --yes")?;
    phase(cluster, "p", "Running/Braked")?;

    set_nice(1, 2)?;
    let asked_again = phase(cluster, "p", "AwaitingApproval")?;
    assert!(asked_again.digest != asked.digest && asked_again.loads[0].proven_on.is_none());
    cluster.apply(policy(json!({})))?;
    assert_eq!(service.count("start")?, [0, 1]);
    people.approver.nodevouch("approve p --yes")?;
    phase(cluster, "p", "Succeeded/Proven")?;
    // No one has run a daemon-reload on n1, so the executor must have.
    assert_eq!(lab.node(1).run("ps -o nice= $(systemctl show -P MainPID lab-loads)")?.trim(), "2");
    Ok(())
}
