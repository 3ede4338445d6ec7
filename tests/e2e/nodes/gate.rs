//! The node gate, with the real scheduler.

use anyhow::{Result, ensure};
use nodevouch_api::{BYPASS_ANNOTATION, GATE_CONDITION, GATE_TAINT};
use nodevouch_lab::{
    Nodes, Statuses,
    build::is_long,
    shell::{PATIENCE, Run, eventually, within},
};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    only_on, operators, operators_settle,
    transitions::{Service, approved, audited},
    verified,
};
use crate::{Test, people::*, support::*};

pub const ALL: [(&str, Test<Nodes>); 14] = tests![
    a_node_that_shuts_down_is_tainted_before_it_is_gone,
    a_node_that_is_lost_is_tainted_before_it_is_back,
    an_approved_stop_waits_for_the_taint,
    deleting_the_namespace_leaves_statuses_unknown_and_doctor_names_the_taints,
    a_node_that_registers_with_the_taint_gets_no_pod_until_its_daemon_is_proven,
    a_daemon_proven_in_this_boot_does_not_hold_its_node_again,
    a_rebooted_node_gets_no_pod_until_its_daemon_is_proven_again,
    replacing_the_reporters_taints_nothing,
    killing_the_operators_taints_nothing,
    an_outage_of_the_api_server_taints_nothing,
    a_replaced_executable_taints_nothing,
    a_mistyped_declaration_taints_no_more_nodes_than_the_cap,
    upgrading_and_rolling_back_the_chart_keeps_a_node_held,
    an_uninstall_releases_every_node_and_a_new_install_holds_it_again,
];

/// Waits until exactly these Nodes have the taint, and gives each one's condition.
fn await_taints(lab: &Nodes, wanted: &[&str]) -> Result<Vec<String>> {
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

/// Waits until exactly these Nodes have the taint, and n1 and n2 have these statuses of the gate's condition.
fn await_gates(lab: &Nodes, wanted: &[&str], conditions: [&str; 2]) -> Result<()> {
    eventually(|| {
        await_taints(lab, wanted).and_then(|found| holds!(found == conditions, "the conditions are {found:?}"))
    })
}

/// The versions of the `NodeHeld` Events, which change whenever the gate taints a Node.
fn node_held_events(lab: &Nodes) -> Result<String> {
    lab.cluster.run("get events.events.k8s.io --namespace default --field-selector reason=NodeHeld --output jsonpath={.items[*].metadata.resourceVersion}")
}

/// Declares the unit `gpu` on n2 with a Startup gate, and does not start it.
fn declare_gpu(lab: &Nodes) -> Result<String> {
    lab.node(2).write_unit("gpu.service", "[Service]\nExecStart=/bin/sleep inf\n")?;
    lab.cluster.apply(identity("gpu", merged(only_on("n2", "gpu", "root"), json!({"gate": "Startup"}))))
}

/// Checks that a new pod for n2 is not scheduled until `gpu` is started there, and is scheduled then.
fn pod_waits_for_gpu(lab: &Nodes, name: &str) -> Result<()> {
    let cluster = &lab.cluster;
    let n2 = lab.node(2);
    let spec = json!({"nodeSelector": {"kubernetes.io/hostname": "n2"}, "terminationGracePeriodSeconds": 0, "containers": [{"name": "c", "image": "localhost/pause:1"}]});
    cluster.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}))?;
    n2.wait_until_ready()?;
    await_gates(lab, &["n2"], ["", "False"])?;
    await_renewals(cluster, "n2", 2)?;
    assert_eq!(cluster.get(&format!("pod {name}"))?["spec"].get("nodeName"), None);
    n2.run("systemctl start gpu")?;
    cluster.run(&format!("wait pod/{name} --for condition=Ready --timeout 60s"))?;
    await_gates(lab, &[], ["", "True"])?;
    cluster.run(&format!("delete pod {name}")).map(drop)
}

/// A taint that is not ours, which the gate must leave alone.
fn foreign_taint() -> Value {
    json!({"key": "example.com/theirs", "value": "kept", "effect": "PreferNoSchedule"})
}

/// Declares `gpu`, starts it, and waits until the gate has seen it verified in this boot.
fn prove_gpu(lab: &Nodes) -> Result<()> {
    declare_gpu(lab)?;
    lab.node(2).run("systemctl start gpu")?;
    await_gates(lab, &[], ["", "True"])
}

fn a_node_that_registers_with_the_taint_gets_no_pod_until_its_daemon_is_proven(
    lab: &Nodes,
    _: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let n2 = lab.node(2);
    declare_gpu(lab)?;
    let config = n2.run("cat /etc/kubernetes/kubelet.json")?;
    let theirs = foreign_taint();
    let registering = merged(
        serde_json::from_str(&config)?,
        json!({"registerWithTaints": [{"key": GATE_TAINT, "effect": "NoSchedule"}, theirs]}),
    );
    let configure = |text: &str| n2.command("cat > /etc/kubernetes/kubelet.json; sync -f /etc")?.feed(text.as_bytes());
    configure(&registering.to_string())?;
    cluster.run("delete node n2")?;
    n2.run("systemctl restart kubelet")?;
    pod_waits_for_gpu(lab, "newborn")?;
    assert_eq!(cluster.get("node n2")?["spec"]["taints"], json!([theirs]));
    Ok(())
}

fn a_daemon_proven_in_this_boot_does_not_hold_its_node_again(lab: &Nodes, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let n2 = lab.node(2);
    prove_gpu(lab)?;
    n2.run("systemctl stop gpu")?;
    await_gates(lab, &[], ["", "False"])?;
    cluster.run(&format!("taint node n2 {GATE_TAINT}:NoSchedule"))?;
    await_taints(lab, &[])?;
    Ok(())
}

fn a_rebooted_node_gets_no_pod_until_its_daemon_is_proven_again(lab: &Nodes, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let n2 = lab.node(2);
    let theirs = foreign_taint();
    prove_gpu(lab)?;
    cluster.run("taint node n2 example.com/theirs=kept:PreferNoSchedule")?;
    n2.run("sync -f /etc")?;
    n2.power_off()?;
    n2.boot()?;
    await_taints(lab, &["n2"])?;
    pod_waits_for_gpu(lab, "rebooted")?;
    assert_eq!(cluster.get("node n2")?["spec"]["taints"], json!([theirs]));

    operators_settle(lab, 2)
}

fn a_node_that_shuts_down_is_tainted_before_it_is_gone(lab: &Nodes, _: &Statuses) -> Result<()> {
    let n2 = lab.node(2);
    prove_gpu(lab)?;
    // This unit keeps the node in its shutdown, as a slow one does.
    n2.write_unit("slow.service", "[Service]\nExecStart=/bin/sleep inf\nExecStop=/bin/sleep 80\n")?;
    n2.run("systemctl start slow; sync -f /etc; systemd-run --on-active 1s --timer-property AccuracySec=1ms systemctl poweroff")?;
    await_gate(&lab.cluster, "n2", "Unknown/NodeShuttingDown tainted")?;
    n2.power_off()?;
    n2.boot()?;
    pod_waits_for_gpu(lab, "shut-down")?;
    operators_settle(lab, 2)
}

fn a_node_that_is_lost_is_tainted_before_it_is_back(lab: &Nodes, _: &Statuses) -> Result<()> {
    let n2 = lab.node(2);
    prove_gpu(lab)?;
    n2.run("sync -f /etc")?;
    n2.power_off()?;
    // If the leader was on n2, its successor may give the nodes two minutes to be heard.
    within(3 * PATIENCE, || holds!(gate_of(&lab.cluster, "n2")? == "Unknown/ReporterSilent tainted"))?;
    n2.boot()?;
    pod_waits_for_gpu(lab, "lost")?;
    operators_settle(lab, 2)
}

fn an_approved_stop_waits_for_the_taint(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    let service = Service::start(lab, statuses, "lab-needed", "")?;
    service.declare(json!({"gate": "Continuous", "gateAfter": "1h"}))?;
    await_gates(lab, &[], ["True", "True"])?;
    let rules = json!([{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["nodes"], "operations": ["UPDATE"]}]);
    cluster.apply(denial("no-taints", rules, json!([{"expression": "!has(object.spec.taints)"}])))?;
    eventually(|| holds!(cluster.run("taint node n1 a=b:NoSchedule --dry-run=server").is_err()))?;
    let only_n1 = json!({"matchLabels": {"kubernetes.io/hostname": "n1"}});
    approved(&people, proposal("p", "lab-needed", json!({"action": "Stop", "nodeSelector": only_n1})))?;
    progress(cluster, "p", |status| status.message.contains("waiting for the gate to taint the Node"))?;
    assert_eq!(service.count("stop")?, [0, 0]);
    cluster.run("delete validatingadmissionpolicybinding no-taints")?;
    phase(cluster, "p", "Succeeded")?;
    assert_eq!(service.count("stop")?, [1, 0]);
    await_gate(cluster, "n1", "Unknown/Overridden tainted")?;
    assert_eq!(gate_of(cluster, "n2")?, "True/Verified");
    Ok(())
}

/// The spec of an identity with this gate.
fn gated(unit: &str, mode: &str) -> Value {
    json!({"unit": unit, "user": "root", "gate": mode})
}

/// Waits until the operators are ready, containerd is verified, and no Node has the taint.
fn await_all_clear(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    operators_settle(lab, 2)?;
    await_renewals(&lab.cluster, "n1", 1)?;
    verified(statuses, "containerd")?;
    await_gates(lab, &[], ["True", "True"])
}

/// Gates both nodes on two healthy daemons.
fn gate_both_nodes(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    lab.cluster.apply(list([
        identity("containerd", gated("containerd", "Continuous")),
        receipt("containerd", "/usr/bin/containerd"),
        identity("sshd", gated("ssh", "Startup")),
    ]))?;
    await_all_clear(lab, statuses)
}

/// Gates both nodes, and checks that `trouble` taints neither, even for a moment.
fn taints_nothing(lab: &Nodes, statuses: &Statuses, trouble: impl FnOnce() -> Result<()>) -> Result<()> {
    let before = node_held_events(lab)?;
    gate_both_nodes(lab, statuses)?;
    trouble()?;
    await_all_clear(lab, statuses)?;
    assert_eq!(node_held_events(lab)?, before);
    Ok(())
}

fn replacing_the_reporters_taints_nothing(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    taints_nothing(lab, statuses, || {
        lab.cluster.run("delete pods --selector app.kubernetes.io/component=reporter").map(drop)
    })
}

fn killing_the_operators_taints_nothing(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    taints_nothing(lab, statuses, || operators(lab)?.into_iter().try_for_each(|operator| operator.end(Signal::KILL)))
}

fn an_outage_of_the_api_server_taints_nothing(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    taints_nothing(lab, statuses, || {
        lab.cluster.state.process("kube-apiserver")?.end(Signal::KILL)?;
        // This sleep is the outage.
        std::thread::sleep(std::time::Duration::from_secs(if is_long() { 60 } else { 10 }));
        lab.cluster.start_api_server()
    })
}

fn a_replaced_executable_taints_nothing(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let before = node_held_events(lab)?;
    gate_both_nodes(lab, statuses)?;
    lab.node(1).run("cd /usr/bin; cp containerd new; mv new containerd")?;
    statuses.until(&receipt_key("containerd"), "False/ExecutableReplaced")?;
    await_renewals(&lab.cluster, "n1", 1)?;
    assert_eq!(node_held_events(lab)?, before);
    lab.node(1).run("systemctl restart containerd")?;
    await_all_clear(lab, statuses)
}

fn a_mistyped_declaration_taints_no_more_nodes_than_the_cap(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let before = node_held_events(lab)?;
    gate_both_nodes(lab, statuses)?;
    cluster.run("label nodes --all pool=gpu")?;
    let mistyped = merged(gated("contianerd", "Continuous"), json!({"nodeSelector": {"matchLabels": {"pool": "gpu"}}}));
    cluster.apply(identity("mistyped", mistyped))?;
    audited(lab, "GateCapped", "mistyped")?;
    let held = eventually(|| {
        let held = cluster.run("get nodes --output jsonpath={.items[?(@.spec.taints)].metadata.name}")?;
        ensure!(held.len() == 2, "expected one tainted Node, found {held:?}");
        Ok(held)
    })?;
    let other = if held == "n1" { "n2" } else { "n1" };
    await_gates(lab, &[&held], ["False", "False"])?;
    eventually(|| holds!(node_held_events(lab)? != before))?;
    cluster.run(&format!("annotate node {held} {BYPASS_ANNOTATION}=true"))?;
    await_gates(lab, &[other], ["False", "False"])?;
    cluster.run(&format!("label node {other} pool-"))?;
    await_taints(lab, &[])?;
    cluster.run(&format!("annotate node {held} {BYPASS_ANNOTATION}-"))?;
    await_taints(lab, &[&held])?;
    cluster.run("delete daemonidentities --all")?;
    await_gates(lab, &[], ["", ""])
}

/// Declares containerd, and gates n2 on a daemon that it lacks. Waits until n2 has the taint.
fn hold_n2(lab: &Nodes) -> Result<()> {
    lab.cluster.apply(example("containerd.yaml")?)?;
    lab.cluster.apply(identity("absent", merged(only_on("n2", "absent", "root"), json!({"gate": "Continuous"}))))?;
    await_gates(lab, &["n2"], ["", "False"])
}

fn upgrading_and_rolling_back_the_chart_keeps_a_node_held(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    hold_n2(lab)?;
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
    await_gates(lab, &["n2"], ["", "False"])?;
    Ok(())
}

fn an_uninstall_releases_every_node_and_a_new_install_holds_it_again(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    hold_n2(lab)?;
    cluster.helm("uninstall nodevouch --wait --timeout 3m").read()?;
    assert_eq!(await_taints(lab, &[])?, ["", ""]);
    both(statuses, "containerd", "Unknown/StatusExpired")?;
    // The history of taints is meant to outlive a reinstall.
    assert!(
        !cluster
            .get("nodes")?
            .to_string()
            .replace(nodevouch_api::TAINT_HISTORY_ANNOTATION, "")
            .contains("nodevouch.dev/")
    );
    assert_eq!(cluster.run("get daemonidentities --output name")?.lines().count(), 2);
    eventually(|| {
        holds!(
            !cluster
                .run("get pods,jobs,serviceaccounts,clusterroles,clusterrolebindings --output name")?
                .contains("nodevouch-re")
        )
    })?;
    lab.install("")?;
    await_gates(lab, &["n2"], ["", "False"])?;
    cluster.run("delete daemonidentity absent")?;
    await_gates(lab, &[], ["", ""])
}

fn deleting_the_namespace_leaves_statuses_unknown_and_doctor_names_the_taints(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let admin = People::of(&lab.cluster)?.admin;
    hold_n2(lab)?;
    lab.cluster.run("delete namespace nodevouch-system --timeout 2m")?;
    both(statuses, "containerd", "Unknown/StatusExpired")?;
    assert_eq!(gate_of(&lab.cluster, "n2")?, "Unknown/StatusExpired tainted");
    let said = refusal(admin.nodevouch("doctor"));
    assert!(said.contains("keeps pods off n2") && said.contains("run nodevouch release"), "{said}");
    admin.nodevouch("release")?;
    await_gates(lab, &[], ["", ""])
}
