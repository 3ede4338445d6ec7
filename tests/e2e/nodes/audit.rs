//! What an auditor gets: the reports, and an audit trail with no gap.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use nodevouch_lab::{Nodes, Statuses, shell::eventually};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    examples, on_n1, operators, scale_operator, start,
    transitions::{Service, audited},
};
use crate::{Test, people::*, support::*};

pub const ALL: [(&str, Test<Nodes>); 5] = tests![
    a_proposals_report_has_its_people_their_reasons_and_each_nodes_digests,
    the_fleets_report_has_what_is_wrong_stale_undeclared_or_excepted_as_text,
    a_loosening_is_an_event_and_an_audit_line_and_a_tightening_is_neither,
    no_audit_line_is_lost_though_the_operator_is_killed_at_every_step,
    what_happens_while_no_operator_runs_is_audited_afterwards,
];

fn a_proposals_report_has_its_people_their_reasons_and_each_nodes_digests(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    let viewer = people.with_role("viewer")?;
    for node in lab.all() {
        node.write_unit("lab-patched.service", "[Service]\nExecStart=/opt/patched inf\n")?;
        node.run("cp /bin/sleep /opt/patched; systemctl start lab-patched")?;
    }
    cluster.apply(list([
        identity("lab-patched", json!({"unit": "lab-patched", "user": "root"})),
        receipt("lab-patched", "/opt/patched"),
    ]))?;
    statuses
        .wait(&receipt_key("lab-patched"), |seen| is_hashed(seen) && seen.object["status"]["nodes"]["verified"] == 2)?;
    let digest = || lab.node(1).run("sha256sum /opt/patched | cut -c -64");
    let old = digest()?;
    lab.all().try_for_each(|node| node.run("cd /opt; cp patched new; echo >> new; mv new patched").map(drop))?;
    statuses.wait(&receipt_key("lab-patched"), |seen| seen.object["status"]["nodes"]["failed"] == 2)?;

    people.proposer.nodevouch("propose restart lab-patched --name patch --soak 1s --reason CHG-4711")?;
    let said = refusal(people.proposer.nodevouch("approve patch --yes"));
    assert!(
        said.contains("would not count") && cluster.run("get transitionapprovals --output name")?.is_empty(),
        "{said}"
    );
    people.approver.nodevouch("approve patch --yes --reason <b>seen</b>")?;
    phase(cluster, "patch", "Succeeded")?;
    let new = digest()?;
    let report = eventually(|| {
        let report: Value = serde_json::from_str(&viewer.nodevouch("report patch")?)?;
        let digests =
            |node: usize| ["before", "after"].map(|when| &report["nodes"][node]["transitions"][0][when]["executable"]);
        holds!((0..2).all(|node| digests(node) == [&old, &new]), "{report:#}").map(|()| report.clone())
    })?;
    let approval = &report["approvals"][0];
    assert_eq!(
        [&report["proposer"], &report["spec"]["reason"], &approval["author"], &approval["reason"]],
        ["proposer", "CHG-4711", "approver", "<b>seen</b>"]
    );
    let transition = &report["nodes"][0]["transitions"][0];
    assert!(
        transition["began"].is_string() && transition["began"].as_str() <= transition["time"].as_str(),
        "{transition}"
    );
    assert!(report["decision"]["rules"][0]["rule"].is_string() && report["notProven"][0].is_string(), "{report:#}");
    assert!(viewer.nodevouch("report patch -o html")?.contains("&lt;b&gt;seen"));
    assert!(audited(lab, "NodeSucceeded", "lab-patched")?.iter().all(|line| line["proposalReason"] == "CHG-4711"));
    Ok(())
}

fn the_fleets_report_has_what_is_wrong_stale_undeclared_or_excepted_as_text(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    let viewer = people.with_role("viewer")?;
    let hostile = "<script>alert(1)</script>";
    start(lab, &[("lab-excepted", "ExecStart=/bin/sleep inf")])?;
    let deviations = json!([{"directive": "PrivateTmp", "reason": hostile}]);
    cluster.apply(on_n1("lab-excepted", json!({"conformance": "Hardened", "deviations": deviations})))?;
    examples(lab, statuses)?;
    Service::start(lab, statuses, "lab-held", "")?;
    people.admin.nodevouch("propose stop lab-held --node n1 --until explicit --name hold --soak 1s")?;
    people.approver.nodevouch("approve hold --yes")?;
    lab.node(2).run("systemctl stop ssh; cd /usr/bin; cp prometheus-node-exporter new; echo >> new; mv new prometheus-node-exporter")?;
    eventually(|| {
        let report: Value = serde_json::from_str(&viewer.nodevouch("report")?)?;
        let has = |list: &Value, field, name: &str, nodes: Value| {
            list.as_array().unwrap().iter().any(|one| one[field] == name && one["nodes"] == nodes)
        };
        let found = [
            has(&report["problems"], "daemon", "sshd", json!(["n2"])),
            has(&report["stale"], "daemon", "node-exporter", json!(["n2"])),
            has(&report["overrides"], "daemon", "lab-held", json!(["n1"])),
            has(&report["coverage"]["undeclaredServices"], "name", "kubelet.service", json!(["n1", "n2"])),
            report["deviations"][0]["reason"] == hostile && report["verdict"] == "Failed",
        ];
        holds!(found == [true; 5], "{found:?} {report:#}")
    })?;
    let page = viewer.nodevouch("report -o html")?;
    assert!(
        page.contains("&lt;script&gt;alert(1)")
            && !page.contains("<script")
            && page.contains("What this does not prove")
    );
    Ok(())
}

fn a_loosening_is_an_event_and_an_audit_line_and_a_tightening_is_neither(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let service = Service::start(lab, statuses, "lab-loose", "")?;
    for changes in [json!({"gate": "Audit"}), json!({"gate": "None"})] {
        service.declare(changes)?;
        service.verified(statuses)?;
    }
    let lines = audited(lab, "Loosened", "lab-loose")?;
    assert_eq!((lines.len(), &lines[0]["message"]), (1, &json!("spec.gate goes from Audit to None")));
    cluster.apply(policy(json!({"serviceAccountsMayApprove": true})))?;
    eventually(|| {
        let events = cluster
            .run("get events --namespace default --field-selector reason=Loosened --output jsonpath={..message}")?;
        holds!(events.contains("spec.gate") && events.contains("serviceAccountsMayApprove"), "{events}")
    })
}

/// The audit lines of every operator that has run in this test, from the kubelets' own files.
fn all_audit_lines(lab: &Nodes) -> Result<Vec<Value>> {
    let logs = lab.all().map(|node| {
        node.run("cat /run/lab-audit 2> /dev/null; cat /var/log/pods/*operator*/*/*.log 2> /dev/null || true")
    });
    let logs = logs.collect::<Result<Vec<_>>>()?.join("\n");
    Ok(logs.lines().filter_map(|line| serde_json::from_str(line.splitn(4, ' ').nth(3)?).ok()).collect())
}

fn no_audit_line_is_lost_though_the_operator_is_killed_at_every_step(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    Service::start(lab, statuses, "lab-audited", "")?;
    // The kubelet keeps only the log of a pod's last dead container.
    let kill_operators = || -> Result<()> {
        eventually(|| operators(lab).and_then(|all| holds!(!all.is_empty())))?;
        operators(lab)?.into_iter().try_for_each(|operator| operator.end(Signal::KILL))?;
        lab.all().try_for_each(|node| {
            node.run("sleep 0.2; cat /var/log/pods/*operator*/*/*.log >> /run/lab-audit || true").map(drop)
        })?;
        // New pods start at once, where the kubelet would back off.
        cluster.run("delete pods --selector app.kubernetes.io/component=operator --wait=false").map(drop)
    };
    people.proposer.apply(proposal("p", "lab-audited", json!({})))?;
    phase(cluster, "p", "AwaitingApproval")?;
    kill_operators()?;
    eventually(|| people.approver.nodevouch("approve p --yes"))?;
    for done in 0..=2 {
        progress(cluster, "p", |status| status.started_at.is_some() && status.nodes.succeeded.len() >= done)?;
        kill_operators()?;
    }
    let expected =
        ["Approved", "Decided", "Finished", "NodeStarted n1", "NodeStarted n2", "NodeSucceeded n1", "NodeSucceeded n2"];
    super::operators_settle(lab, 2)?;
    eventually(|| {
        let mut ids = BTreeMap::<_, BTreeSet<_>>::new();
        for line in all_audit_lines(lab)?.iter().filter(|line| line["proposal"] == "p") {
            let step = ["event", "node"].map(|field| line[field].as_str().unwrap_or_default()).join(" ");
            ids.entry(step.trim().to_owned()).or_default().insert(line["id"].to_string());
        }
        let distinct: BTreeSet<_> = ids.values().flatten().collect();
        holds!(ids.keys().eq(expected) && distinct.len() == expected.len(), "{ids:#?}")
    })
}

fn what_happens_while_no_operator_runs_is_audited_afterwards(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let service = Service::start(lab, statuses, "lab-unwatched", "")?;
    service.declare(json!({"gate": "Audit"}))?;
    eventually(|| holds!(cluster.get("configmap nodevouch-audit")?.to_string().contains("Audit")))?;
    scale_operator(lab, 0)?;
    lab.node(1).run("systemctl restart lab-unwatched")?;
    service.declare(json!({}))?;
    scale_operator(lab, 2)?;
    audited(lab, "Loosened", "lab-unwatched")?;
    audited(lab, "ProcessChanged", "lab-unwatched").map(drop)
}
