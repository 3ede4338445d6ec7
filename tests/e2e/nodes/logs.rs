//! `nodevouch logs`, and who may see what it prints.

use anyhow::Result;
use nodevouch_api::LogRequest;
use nodevouch_lab::{Nodes, Statuses, shell::eventually};
use serde_json::{Value, json};

use super::{
    on_n1, start,
    transitions::{audited, logs},
};
use crate::{Test, people::*, support::*};

pub const ALL: [(&str, Test<Nodes>); 3] = tests![
    a_log_is_printed_as_text_and_audited_and_no_object_has_it,
    a_log_needs_the_verb_logs_on_its_own_daemon,
    a_log_reader_can_neither_pose_as_someone_else_nor_change_what_a_node_checks,
];

/// Starts and declares two daemons on n1. The first logs a secret and an escape sequence.
fn two_daemons(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let script = r"echo first; echo password=hunter2; printf '\033[2Jwiped\n'; exec sleep inf";
    nodevouch_lab::shell::write(&lab.node(1).path("/opt/talk")?, 0o644, script)?;
    start(
        lab,
        &[
            ("lab-talker", "ExecStart=/bin/sh /opt/talk"),
            ("lab-other", "ExecStart=/bin/sh -c 'echo unrelated; exec sleep inf'"),
        ],
    )?;
    lab.cluster.apply(list(["lab-talker", "lab-other"].map(|name| on_n1(name, json!({})))))?;
    ["lab-talker", "lab-other"].iter().try_for_each(|name| statuses.until(&identity_key(name), "True").map(drop))
}

fn a_log_is_printed_as_text_and_audited_and_no_object_has_it(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let reader = People::of(cluster)?.with_role("log-reader")?;
    two_daemons(lab, statuses)?;
    let printed = eventually(|| {
        reader.nodevouch("logs n1 lab-talker").and_then(|log| holds!(log.contains("wiped"), "{log}").map(|()| log))
    })?;
    // `nodevouch logs` removes its request at once, and the answer goes with it. So the test makes a request of its
    // own, to see what is stored.
    let key = nodevouch_evidence::SigningKey::generate()?.public().to_string();
    let request = LogRequest { daemon: "lab-talker".into(), user: "only-log-reader".into(), lines: 100, key };
    let annotate = |annotations: Value| {
        reader.kubectl(
            &format!("patch nodereport n1 --type merge --patch {}", json!({"metadata": {"annotations": annotations}})),
            "",
        )
    };
    annotate(json!(request.annotations()))?;
    eventually(|| holds!(cluster.get("nodereport n1")?["status"]["logs"]["key"] == request.key))?;
    let stored = cluster.run("get nodevouch,events --all-namespaces --output json")?;
    annotate(LogRequest::ANNOTATIONS.into_iter().map(|name| (name, Value::Null)).collect())?;
    assert!(printed.contains("password=hunter2") && printed.contains("Started lab-talker.service"), "{printed}");
    assert!(!printed.contains('\x1b') && !printed.contains("unrelated"), "{printed}");
    assert!(stored.contains("\"sealed\"") && !stored.contains("hunter2"));
    assert_eq!(reader.nodevouch("logs n1 lab-talker -n 1")?.lines().count(), 1);

    let line = &audited(lab, "LogsRead", "lab-talker")?[0];
    assert_eq!([&line["proposer"], &line["node"]], ["only-log-reader", "n1"]);
    assert!(!(logs(lab, "operator", None)? + &logs(lab, "reporter", None)?).contains("hunter2"));
    assert!(
        refusal(reader.nodevouch("logs n2 lab-talker"))
            .contains("no DaemonIdentity lab-talker is checked on this node")
    );
    assert!(refusal(reader.nodevouch("logs n9 lab-talker")).contains("there is no Node n9"));
    Ok(())
}

fn a_log_needs_the_verb_logs_on_its_own_daemon(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    two_daemons(lab, statuses)?;
    for role in ["viewer", "admin"] {
        let said = refusal(people.with_role(role)?.nodevouch("logs n1 lab-talker"));
        assert!(said.contains("the ClusterRole nodevouch-log-reader"), "{said}");
    }
    let rules = json!([
        {"apiGroups": ["nodevouch.dev"], "resources": ["nodereports"], "verbs": ["get", "patch"]},
        {"apiGroups": ["nodevouch.dev"], "resources": ["daemonidentities"], "resourceNames": ["lab-other"], "verbs": ["logs"]},
    ]);
    cluster.apply(json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "nodevouch-team"}, "rules": rules}))?;
    let team = people.with_role("team")?;
    eventually(|| holds!(team.nodevouch("logs n1 lab-other")?.contains("unrelated")))?;
    assert!(
        refusal(team.nodevouch("logs n1 lab-talker")).contains("needs the verb logs on the DaemonIdentity lab-talker")
    );
    Ok(())
}

fn a_log_reader_can_neither_pose_as_someone_else_nor_change_what_a_node_checks(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    let reader = people.with_role("log-reader")?;
    two_daemons(lab, statuses)?;
    let patch =
        |kind: &str, patch| refusal(reader.kubectl(&format!("patch nodereport n1 --type {kind} --patch {patch}"), ""));
    let annotations = json!({"nodevouch.dev/logs-key": "k", "nodevouch.dev/logs-daemon": "lab-talker", "nodevouch.dev/logs-user": "bob"});
    assert!(patch("merge", json!({"metadata": {"annotations": annotations}})).contains("must name the caller"));
    assert!(
        patch("json", json!([{"op": "remove", "path": "/spec/identities/0"}]))
            .contains("only a NodeReport's annotations")
    );

    reader.nodevouch("logs n1 lab-talker")?;
    let forged = people.admin.kubectl(r#"patch nodehistory n1 --type merge --patch {"spec":{"entries":[]}}"#, "");
    assert!(refusal(forged).contains("only the reporter of nodevouch"));
    Ok(())
}
