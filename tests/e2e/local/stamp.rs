//! The stamp that records a proposal's author, and what the API server itself refuses of transitions.

use std::process::Command;

use anyhow::Result;
use nodevouch_lab::{
    Local, Statuses,
    shell::{Run, eventually},
};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{Test, people::*, support::*};

pub const ALL: [(&str, Test<Local>); 7] = tests![
    applying_a_proposal_again_as_someone_else_keeps_its_author_and_shows_no_drift,
    an_agent_or_a_service_account_is_stamped_as_what_it_is,
    an_edit_of_a_proposals_author_or_intent_is_refused,
    an_administrator_cannot_write_a_proposals_status,
    with_the_operator_down_a_proposal_can_be_cancelled_but_not_created,
    with_the_webhook_removed_a_false_author_is_still_refused,
    the_api_server_and_the_lint_refuse_the_same_transitions,
];

/// A proposal's author, without the sealed part, which differs each time.
fn author(lab: &Local, proposal: &str) -> Result<Value> {
    let mut author = lab.cluster.get(&format!("proposal {proposal}"))?["spec"]["author"].take();
    author.as_object_mut().unwrap().remove("sealed");
    Ok(author)
}

fn applying_a_proposal_again_as_someone_else_keeps_its_author_and_shows_no_drift(
    lab: &Local,
    _: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    for (name, mode) in [("client", ""), ("server", "--server-side")] {
        let manifest = proposal(name, "later", json!({}));
        people.proposer.kubectl(&format!("apply {mode} --filename -"), &manifest)?;
        phase(cluster, name, "Pending/DaemonNotFound")?;
        // By someone else, as after a change of the GitOps controller's account.
        assert_eq!(people.admin.kubectl(&format!("diff {mode} --filename -"), &manifest)?, "");
        people.admin.kubectl(&format!("apply {mode} --filename -"), &manifest)?;
        assert_eq!(author(lab, name)?, json!({"name": "proposer", "groups": ["people", "system:authenticated"]}));
        assert_eq!(cluster.get(&format!("proposal {name}"))?["metadata"]["generation"], 1);
    }
    Ok(())
}

fn an_agent_or_a_service_account_is_stamped_as_what_it_is(lab: &Local, _: &Statuses) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    people.agent_of("proposer")?.apply(proposal(
        "agent",
        "later",
        json!({"author": {"name": "admin", "groups": ["system:masters"]}}),
    ))?;
    assert_eq!(
        author(lab, "agent")?,
        json!({"name": "proposer", "groups": ["system:authenticated"], "agent": "helper"})
    );
    people.bot()?.apply(proposal("bot", "later", json!({})))?;
    assert!(
        author(lab, "bot")?["name"] == BOT && author(lab, "bot")?["instance"].as_str().unwrap().starts_with("JTI=")
    );
    Ok(())
}

fn an_edit_of_a_proposals_author_or_intent_is_refused(lab: &Local, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    People::of(cluster)?.proposer.apply(proposal("client", "later", json!({})))?;
    for change in [
        json!({"author": {"name": "admin"}}),
        json!({"author": null}),
        json!({"action": "Reload"}),
        json!({"nodeName": "a"}),
    ] {
        let said =
            refusal(cluster.run(&format!("patch proposal client --type merge --patch {}", json!({"spec": change}))));
        assert!(said.contains("only paused and cancelled"), "{said}");
    }
    Ok(())
}

fn an_administrator_cannot_write_a_proposals_status(lab: &Local, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    People::of(cluster)?.proposer.apply(proposal("client", "later", json!({})))?;
    let forged = cluster
        .run(r#"patch proposal client --subresource status --type merge --patch {"status":{"phase":"Running"}}"#);
    assert!(refusal(forged).contains("only the operator"));
    Ok(())
}

fn with_the_operator_down_a_proposal_can_be_cancelled_but_not_created(lab: &Local, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let proposer = People::of(&lab.cluster)?.proposer;
    proposer.apply(proposal("early", "later", json!({})))?;
    cluster.state.process("operator")?.end(Signal::TERM)?;
    assert!(refusal(proposer.apply(proposal("late", "later", json!({})))).contains("failed calling webhook"));
    ["pause", "resume", "cancel"].iter().try_for_each(|verb| proposer.nodevouch(&format!("{verb} early")).map(drop))?;
    assert!(
        refusal(cluster.run(r#"patch proposal early --type merge --patch {"spec":{"cancelled":false}}"#))
            .contains("taken back")
    );

    lab.start_operator("operator")?;
    phase(cluster, "early", "Cancelled").map(drop)
}

fn with_the_webhook_removed_a_false_author_is_still_refused(lab: &Local, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let proposer = People::of(&lab.cluster)?.proposer;
    proposer.apply(proposal("early", "later", json!({})))?;
    cluster.state.process("operator")?.end(Signal::TERM)?;
    let configuration =
        cluster.run("get mutatingwebhookconfiguration nodevouch --output yaml --show-managed-fields")?;
    cluster.run("delete mutatingwebhookconfiguration nodevouch")?;
    let groups = ["people", "system:authenticated"];
    let digest = Some(format!("sha256-{}", "0".repeat(64)));
    for author in [
        json!(null),
        json!({"name": "admin", "groups": groups}),
        json!({"name": "proposer", "groups": ["system:masters"]}),
    ] {
        for mut manifest in [proposal("late", "later", json!({})), approval("late", "early", &digest)] {
            manifest["spec"]["author"] = author.clone();
            eventually(|| holds!(refusal(proposer.apply(&manifest)).contains("must be the caller")))?;
        }
    }
    proposer.apply(proposal("late", "later", json!({"author": {"name": "proposer", "groups": groups}})))?;
    cluster.kubectl("create --filename -").feed(configuration.as_bytes()).map(drop)
}

fn the_api_server_and_the_lint_refuse_the_same_transitions(lab: &Local, _: &Statuses) -> Result<()> {
    let both = |manifest: &Value| {
        let bytes = manifest.to_string().into_bytes();
        [
            lab.cluster.kubectl("create --dry-run=server --filename -").feed(&bytes),
            Command::new(&lab.binary).words("lint -f -").feed(&bytes),
        ]
    };
    let window = |zone: &str, start: &str| {
        policy(json!({"windows": [{"days": ["Sat"], "start": start, "end": "05:00", "timeZone": zone}]}))
    };
    for (manifest, field) in [
        (proposal("p", "d", json!({"action": "Reboot"})), "action"),
        (proposal("p", "d", json!({"onlyIfReason": ["ExecutableReplace"]})), "onlyIfReason"),
        (proposal("p", "d", json!({"nodeName": "a", "nodeSelector": {}})), "nodeSelector"),
        (proposal("p", "d", json!({"rollout": {"timeout": "0s"}})), "timeout"),
        (proposal("p", "d", json!({"rollout": {"soak": "25h"}})), "soak"),
        (proposal("p", "d", json!({"rollout": {"sok": "1s"}})), "sok"),
        (proposal("p", "d", json!({"rollout": {"pauseAfter": 0}})), "pauseAfter"),
        (proposal("p", "d", json!({"rollout": {"waitForPods": {"matchLabels": {"a b": "c"}}}})), "waitForPods"),
        (proposal("p", "d", json!({"notAfter": "tomorrow"})), "notAfter"),
        (proposal("p", "d", json!({"action": "SetOverride"})), "override"),
        (proposal("p", "d", json!({"action": "Stop", "override": {"desired": "Stopped"}})), "override"),
        (
            proposal("p", "d", json!({"action": "SetOverride", "override": {"desired": "Stopped", "until": "soon"}})),
            "until",
        ),
        (proposal("p", "d", json!({"action": "ApplyChange", "change": {}})), "change"),
        (proposal("p", "d", json!({"change": {"Nice": 1}})), "change"),
        (proposal("p", "d", json!({"action": "SwitchGeneration"})), "generation"),
        (proposal("p", "d", json!({"action": "Provision", "registry": "r"})), "daemon"),
        (identity("d", json!({"init": "None", "pidFile": "/run/d.pid", "user": "root", "repair": true})), "repair"),
        (approval("a", "p", &Some("short".into())), "digest"),
        (policy(json!({"approvals": 0})), "approvals"),
        (object("TransitionPolicy", "other", json!({})), "default"),
        (window("Europe/Nowhere", "02:00"), "timeZone"),
        (window("UTC", "2am"), "start"),
    ] {
        both(&manifest).into_iter().map(refusal).for_each(|said| assert!(said.contains(field), "{manifest}: {said}"));
    }
    let printed = Command::new(&lab.binary)
        .words("propose restart d --soak 1m --max-unavailable 5% -l a=b --start-within 1h -o yaml")
        .read()?;
    for manifest in [
        window("Europe/Berlin", "02:00"),
        serde_yaml::from_str(&printed)?,
        serde_yaml::from_str(&example("transitions/restart-containerd.yaml")?)?,
    ] {
        both(&manifest).into_iter().try_for_each(|accepted| accepted.map(drop))?;
    }
    Ok(())
}
