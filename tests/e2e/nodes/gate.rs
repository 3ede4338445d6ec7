//! The node gate, with the real scheduler.

use anyhow::Result;
use nodevouch_api::{BYPASS_ANNOTATION, GATE_CONDITION, GATE_TAINT};
use nodevouch_lab::{
    Nodes, Statuses,
    build::is_long,
    shell::{Run, eventually},
};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{only_on, operators_settle, transitions::audited, verified};
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Nodes>); 3] = tests![
    a_node_gets_no_pod_until_its_daemon_is_proven_in_each_boot,
    our_own_troubles_taint_nothing_and_a_mistake_stops_at_the_cap,
    the_chart_is_upgraded_rolled_back_and_uninstalled_and_leaves_no_taint,
];

/// Waits until exactly these Nodes have the taint, and gives each one's condition.
fn tainted(lab: &Nodes, wanted: &[&str]) -> Result<Vec<String>> {
    eventually(|| {
        let nodes = lab.cluster.get("nodes")?["items"].as_array().unwrap().clone();
        let has = |node: &&Value| {
            node["spec"]["taints"].as_array().into_iter().flatten().any(|taint| taint["key"] == GATE_TAINT)
        };
        let found: Vec<_> = nodes.iter().filter(has).map(|node| node["metadata"]["name"].as_str().unwrap()).collect();
        let condition = |node: &Value| {
            let ours = node["status"]["conditions"].as_array().unwrap().iter().find(|it| it["type"] == GATE_CONDITION);
            ours.map(|it| it["status"].as_str().unwrap().to_owned()).unwrap_or_default()
        };
        holds!(found == wanted, "{found:?} have the taint").map(|()| nodes.iter().map(condition).collect())
    })
}

fn shows(lab: &Nodes, wanted: &[&str], conditions: [&str; 2]) -> Result<()> {
    eventually(|| tainted(lab, wanted).and_then(|found| holds!(found == conditions, "the conditions are {found:?}")))
}

fn holds_so_far(lab: &Nodes) -> Result<String> {
    lab.cluster.run("get events.events.k8s.io --namespace default --field-selector reason=NodeHeld --output jsonpath={.items[*].metadata.resourceVersion}")
}

fn a_node_gets_no_pod_until_its_daemon_is_proven_in_each_boot(lab: &Nodes, _: &Statuses) -> Result<()> {
    let (cluster, n2) = (&lab.cluster, lab.node(2));
    n2.write_unit("gpu.service", "[Service]\nExecStart=/bin/sleep inf\n")?;
    cluster.apply(identity("gpu", merged(only_on("n2", "gpu", "root"), json!({"gate": "Startup"}))))?;
    let config = n2.run("cat /etc/kubernetes/kubelet.json")?;
    let theirs = json!({"key": "example.com/theirs", "value": "kept", "effect": "PreferNoSchedule"});
    let registering = merged(
        serde_json::from_str(&config)?,
        json!({"registerWithTaints": [{"key": GATE_TAINT, "effect": "NoSchedule"}, theirs]}),
    );
    let configure = |text: &str| n2.command("cat > /etc/kubernetes/kubelet.json; sync -f /etc")?.feed(text.as_bytes());
    let is_kept_off = |name: &str| {
        let spec = json!({"nodeSelector": {"kubernetes.io/hostname": "n2"}, "terminationGracePeriodSeconds": 0, "containers": [{"name": "c", "image": "localhost/pause:1"}]});
        cluster.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}))?;
        n2.wait_until_ready()?;
        shows(lab, &["n2"], ["", "False"])?;
        await_renewals(cluster, "n2", 2)?;
        assert_eq!(cluster.get(&format!("pod {name}"))?["spec"].get("nodeName"), None);
        n2.run("systemctl start gpu")?;
        cluster.run(&format!("wait pod/{name} --for condition=Ready --timeout 60s"))?;
        shows(lab, &[], ["", "True"])?;
        cluster.run(&format!("delete pod {name}"))
    };
    configure(&registering.to_string())?;
    cluster.run("delete node n2")?;
    n2.run("systemctl restart kubelet")?;
    is_kept_off("newborn")?;

    // Once proven in this boot, it is not held again, and a taint that is put back is lifted.
    n2.run("systemctl stop gpu")?;
    shows(lab, &[], ["", "False"])?;
    cluster.run(&format!("taint node n2 {GATE_TAINT}:NoSchedule"))?;
    tainted(lab, &[])?;
    configure(&config)?;
    n2.power_off().and_then(|()| n2.boot())?;
    tainted(lab, &["n2"])?;
    is_kept_off("rebooted")?;
    assert_eq!(cluster.get("node n2")?["spec"]["taints"], json!([theirs]));
    cluster.run("taint node n2 example.com/theirs-")?;
    operators_settle(lab, 2)
}

fn our_own_troubles_taint_nothing_and_a_mistake_stops_at_the_cap(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let (cluster, before) = (&lab.cluster, holds_so_far(lab)?);
    let gated = |unit: &str, mode: &str| json!({"unit": unit, "user": "root", "gate": mode});
    cluster.apply(list([
        identity("containerd", gated("containerd", "Continuous")),
        receipt("containerd", "/usr/bin/containerd"),
        identity("sshd", gated("ssh", "Startup")),
    ]))?;
    let is_calm = || {
        operators_settle(lab, 2)?;
        await_renewals(cluster, "n1", 1)?;
        verified(statuses, "containerd")?;
        shows(lab, &[], ["True", "True"])
    };
    is_calm()?;
    cluster.run("delete pods --selector app.kubernetes.io/component=reporter")?;
    is_calm()?;
    lab.all()
        .map(|node| node.nodevouch("operator"))
        .collect::<Result<Vec<_>>>()?
        .concat()
        .into_iter()
        .try_for_each(|it| it.end(Signal::KILL))?;
    is_calm()?;
    cluster.state.process("kube-apiserver")?.end(Signal::KILL)?;
    // The outage itself is what is tested.
    std::thread::sleep(std::time::Duration::from_secs(if is_long() { 60 } else { 10 }));
    cluster.start_api_server()?;
    is_calm()?;
    lab.node(1).run("cd /usr/bin; cp containerd new; mv new containerd")?;
    statuses.until(&receipt_key("containerd"), "False/ExecutableReplaced")?;
    await_renewals(cluster, "n1", 1)?;
    assert_eq!(holds_so_far(lab)?, before);
    lab.node(1).run("systemctl restart containerd")?;
    is_calm()?;

    cluster.run("label nodes --all pool=gpu")?;
    let mistyped = merged(gated("contianerd", "Continuous"), json!({"nodeSelector": {"matchLabels": {"pool": "gpu"}}}));
    cluster.apply(identity("mistyped", mistyped))?;
    audited(lab, "GateCapped", "mistyped")?;
    let held = eventually(|| {
        cluster
            .run("get nodes --output jsonpath={.items[?(@.spec.taints)].metadata.name}")
            .and_then(|held| holds!(held.len() == 2).map(|()| held))
    })?;
    let other = if held == "n1" { "n2" } else { "n1" };
    shows(lab, &[&held], ["False", "False"])?;
    eventually(|| holds!(holds_so_far(lab)? != before))?;
    cluster.run(&format!("annotate node {held} {BYPASS_ANNOTATION}=true"))?;
    shows(lab, &[other], ["False", "False"])?;
    cluster.run(&format!("label node {other} pool-"))?;
    tainted(lab, &[])?;
    cluster.run(&format!("annotate node {held} {BYPASS_ANNOTATION}-"))?;
    tainted(lab, &[&held])?;
    cluster.run("delete daemonidentities --all")?;
    shows(lab, &[], ["", ""])?;
    cluster.run(&format!("label node {held} pool-")).map(drop)
}

fn the_chart_is_upgraded_rolled_back_and_uninstalled_and_leaves_no_taint(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    cluster.apply(example("containerd.yaml")?)?;
    cluster.apply(identity("absent", merged(only_on("n2", "absent", "root"), json!({"gate": "Continuous"}))))?;
    shows(lab, &["n2"], ["", "False"])?;
    let grace = || {
        cluster
            .run("get deployment nodevouch-operator --output jsonpath={..args}")
            .map(|args| args.contains("--gate-grace=7m"))
    };
    lab.install("--set gate.grace=7m")?;
    assert!(grace()?);
    cluster.helm("rollback nodevouch --wait --timeout 3m").read()?;
    assert!(!grace()?);
    verified(statuses, "containerd")?;
    shows(lab, &["n2"], ["", "False"])?;

    cluster.helm("uninstall nodevouch --wait --timeout 3m").read()?;
    assert_eq!(tainted(lab, &[])?, ["", ""]);
    assert!(!cluster.get("nodes")?.to_string().contains("nodevouch.dev/"));
    assert_eq!(cluster.run("get daemonidentities --output name")?.lines().count(), 2);
    eventually(|| {
        holds!(!cluster.run("get pods,jobs,serviceaccounts,clusterroles --output name")?.contains("nodevouch-re"))
    })?;
    lab.install("")?;
    shows(lab, &["n2"], ["", "False"])?;
    cluster.run("delete daemonidentity absent")?;
    shows(lab, &[], ["", ""])
}
