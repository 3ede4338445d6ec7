//! What managed clusters and autoscalers need.

use std::process::Command;

use anyhow::Result;
use nodevouch_api::{GATE_TAINT, GATE_TAINT_VALUE};
use nodevouch_lab::{
    Nodes, Statuses, build,
    shell::{Run, eventually},
    tools::OLDEST,
};
use serde_json::{Value, json};

use crate::{
    Test,
    nodes::{
        only_on,
        transitions::{Service, approved},
    },
    people::*,
    support::*,
};

pub const ALL: [(&str, Test<Nodes>); 3] = tests![
    virtual_nodes_get_no_pod_no_verdict_no_taint_and_no_transition,
    a_change_of_the_taints_key_moves_the_taint_and_leaves_others_alone,
    kubernetes_1_30_with_helm_3_installs_gates_admits_and_rolls_out,
];

fn taints(lab: &Nodes, node: &str) -> Result<Vec<Value>> {
    Ok(lab.cluster.get(&format!("node {node}"))?["spec"]["taints"].as_array().cloned().unwrap_or_default())
}

fn virtual_nodes_get_no_pod_no_verdict_no_taint_and_no_transition(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    // Their names sort first, so `discover` would ask them. One has a taint that an earlier release has set.
    for (name, label, value) in
        [("fargate", "eks.amazonaws.com/compute-type", "fargate"), ("aci", "type", "virtual-kubelet")]
    {
        let metadata = json!({"name": name, "labels": {"kubernetes.io/os": "linux", label: value}});
        let spec = json!({"taints": [{"key": GATE_TAINT, "effect": "NoSchedule"}]});
        cluster.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec}))?;
    }
    let service = Service::start(lab, statuses, "lab-real", "")?;
    service.declare(json!({"gate": "Continuous"}))?;
    let seen = statuses.wait(&identity_key("lab-real"), |seen| {
        seen.ready().starts_with("True") && seen.object["spec"]["gate"].is_string()
    })?;
    assert_eq!(seen.object["status"]["nodes"]["selected"], 2);
    for node in ["fargate", "aci"] {
        eventually(|| holds!(taints(lab, node)?.iter().all(|taint| taint["key"] != GATE_TAINT)))?;
    }
    assert_eq!(cluster.run("get daemonsets --output jsonpath={..desiredNumberScheduled}")?, "2 2");
    assert!(people.admin.nodevouch("discover")?.contains("unit: lab-real.service"));
    assert!(!people.admin.nodevouch("status")?.contains("fargate"));
    eventually(|| people.admin.nodevouch("doctor"))?;
    approved(&people, proposal("p", "lab-real", json!({})))?;
    phase(cluster, "p", "Succeeded")?;
    cluster.run("delete nodes fargate aci").map(drop)
}

fn a_change_of_the_taints_key_moves_the_taint_and_leaves_others_alone(lab: &Nodes, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let theirs = json!({"key": "example.com/theirs", "value": "nodevouch", "effect": "PreferNoSchedule"});
    let has = |ours: Option<Value>| {
        let expected: Vec<_> = [theirs.clone()].into_iter().chain(ours).collect();
        eventually(|| taints(lab, "n2").and_then(|found| holds!(found == expected, "{found:?}")))
    };
    cluster.run("taint node n2 example.com/theirs=nodevouch:PreferNoSchedule")?;
    lab.node(2).write_unit("gpu.service", "[Service]\nExecStart=/bin/sleep inf\n")?;
    cluster.apply(identity("gpu", merged(only_on("n2", "gpu", "root"), json!({"gate": "Startup"}))))?;
    has(Some(json!({"key": GATE_TAINT, "effect": "NoSchedule"})))?;
    for key in ["startup-taint.cluster-autoscaler.kubernetes.io/nodevouch", "example.com/unverified"] {
        lab.install(&format!("--force-conflicts --set gate.taintKey={key}"))?;
        has(Some(json!({"key": key, "value": GATE_TAINT_VALUE, "effect": "NoSchedule"})))?;
    }
    let said =
        People::of(cluster)?.admin.nodevouch("status --output json").unwrap_or_else(|error| format!("{error:#}"));
    assert!(said.replace([' ', '\n'], "").contains(r#""taintedNodes":["n2"]"#), "{said}");
    lab.node(2).run("systemctl start gpu")?;
    has(None)
}

/// Runs a sample of the other tests again, in a process whose labs have the oldest tools.
fn kubernetes_1_30_with_helm_3_installs_gates_admits_and_rolls_out(_: &Nodes, _: &Statuses) -> Result<()> {
    for sample in [
        "local::registry::",
        "local::stamp::",
        "nodes::privileges::a_nodes_token",
        "virtual_nodes_get",
        "an_uninstall_releases",
    ] {
        let mut tests = Command::new(std::env::current_exe()?);
        // Some of the samples are long tests, which would otherwise be ignored.
        tests.env(OLDEST, "1").env(build::TEST_LONG, "1");
        let said = tests.args(["--test-threads", "1", sample]).read()?;
        assert!(said.contains("test result: ok.") && !said.contains("ok. 0 passed"), "{said}");
    }
    Ok(())
}
