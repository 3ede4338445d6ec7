//! What a node must still be able to do after a transition: keep its pods Ready, and start a new one.

use std::collections::BTreeSet;

use anyhow::Result;
use nodevouch_lab::{NAMESPACE, Nodes, Statuses, shell::Run};
use serde_json::{Value, json};

use super::{super::verified, *};

pub const ALL: [(&str, Test<Nodes>); 5] = tests![
    a_restart_that_leaves_containerd_without_cri_fails_on_the_first_node,
    a_change_that_breaks_pod_networking_fails_and_its_generation_stays_unproven,
    a_pod_that_is_left_with_a_stale_socket_halts_the_rollout_and_is_named,
    pods_that_were_crashing_or_being_deleted_do_not_halt_the_rollout,
    the_operator_may_create_no_pod_but_a_harmless_canary,
];

/// Declares containerd, and has its restart approved, with no soak. `changes` are added to the proposal.
fn restart_containerd(lab: &Nodes, statuses: &Statuses, changes: Value) -> Result<()> {
    // The probe is removed, so that only the pods show what the restart has broken.
    lab.cluster.apply(example("containerd.yaml")?)?;
    lab.cluster.run(r#"patch daemonidentity containerd --type merge --patch {"spec":{"probes":[]}}"#)?;
    // The receipt names no real file, so that containerd is verified although a test has edited its configuration.
    lab.cluster.run(r#"patch startupreceipt containerd --type merge --patch {"spec":{"files":[{"path":"/none"}]}}"#)?;
    verified(statuses, "containerd")?;
    let spec = merged(json!({"rollout": {"soak": "0s", "timeout": "30s"}}), changes);
    approved(&People::of(&lab.cluster)?, proposal("p", "containerd", spec))
}

fn containerd_invocations(lab: &Nodes) -> Result<BTreeSet<String>> {
    lab.all().map(|node| node.run("systemctl show containerd --value -p InvocationID")).collect()
}

fn a_restart_that_leaves_containerd_without_cri_fails_on_the_first_node(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let before = containerd_invocations(lab)?;
    for node in lab.all() {
        node.run(r#"sed -i '1a disabled_plugins = ["io.containerd.grpc.v1.cri"]' /etc/containerd/config.toml"#)?;
    }
    restart_containerd(lab, statuses, json!({}))?;
    let status = phase(&lab.cluster, "p", "Failed/NodeCannotStartPods")?;
    let node = &status.nodes.failed[0].node;
    assert!(status.message.starts_with(&format!("on {node}: a new pod has not started")), "{}", status.message);
    assert_eq!(containerd_invocations(lab)?.difference(&before).count(), 1);
    Ok(())
}

fn a_change_that_breaks_pod_networking_fails_and_its_generation_stays_unproven(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    let service =
        Service::start(lab, statuses, "lab-net", "ExecStop=/bin/sed -i s/ptp/missing/ /etc/cni/net.d/lab.conflist")?;
    service.declare(json!({"disruption": ["ConnectivityLoss"]}))?;
    people.admin.apply(change("p", "lab-net", json!({"Nice": 3})))?;
    people.approver.nodevouch("approve p --yes")?;
    assert!(phase(&lab.cluster, "p", "Failed/NodeCannotStartPods")?.message.ends_with("propose Rollback"));
    let node = lab.node(service.await_first_stop()?).name();
    service.shows(&node, |unit| unit.generations.as_ref().is_some_and(|generations| !generations.kept[0].proven))?;
    eventually(|| holds!(people.admin.nodevouch("history --daemon lab-net")?.contains("NodeCannotStartPods")))?;
    holds!(service.total("stop")? == 1)
}

/// A pod on n1 that mounts containerd's socket as a file, and is Ready until that socket has been replaced.
fn socket_user(name: &str) -> Value {
    let mut pod = pod(name, "n1");
    pod["spec"]["volumes"] = json!([{"name": "socket", "hostPath": {"path": "/run/containerd/containerd.sock"}}]);
    let is_linked = ["/busybox", "sh", "-c", "test $(/busybox stat -c %h /socket) = 1"];
    let container = &mut pod["spec"]["containers"][0];
    container["volumeMounts"] = json!([{"name": "socket", "mountPath": "/socket"}]);
    container["readinessProbe"] =
        json!({"exec": {"command": is_linked}, "periodSeconds": 2, "timeoutSeconds": 2, "failureThreshold": 2});
    pod
}

fn a_pod_that_is_left_with_a_stale_socket_halts_the_rollout_and_is_named(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let before = containerd_invocations(lab)?;
    let mut pod = socket_user("agent");
    pod["spec"]["nodeName"].take();
    let template = json!({"metadata": {"labels": {"app": "agent"}}, "spec": pod["spec"]});
    let spec = json!({"selector": {"matchLabels": {"app": "agent"}}, "template": template});
    cluster
        .apply(json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"}, "spec": spec}))?;
    cluster.run("wait daemonset/agent --for jsonpath={.status.numberReady}=2 --timeout 1m")?;

    restart_containerd(lab, statuses, json!({}))?;
    let status = phase(cluster, "p", "Failed/PodsRegressed")?;
    let node = &status.nodes.failed[0].node;
    let pod =
        cluster.run(&format!("get pods --selector app=agent --field-selector spec.nodeName={node} --output name"))?;
    assert!(status.message.ends_with(&pod.replace("pod", &format!("pod {NAMESPACE}"))), "{}", status.message);
    assert_eq!(containerd_invocations(lab)?.difference(&before).count(), 1);
    assert_eq!(cluster.get("daemonset agent")?["status"]["numberReady"], 1);
    nothing_is_held(cluster)
}

fn pods_that_were_crashing_or_being_deleted_do_not_halt_the_rollout(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let mut crashing = socket_user("crashing");
    let crash_once = "test -e /dev/shm/ran && exec /busybox sleep inf; : > /dev/shm/ran; false";
    crashing["spec"]["containers"][0]["command"] = json!(["/busybox", "sh", "-c", crash_once]);
    cluster.apply(list([crashing, socket_user("deleted")]))?;
    cluster.run("wait pod/deleted pod/crashing --for condition=Ready --timeout 1m")?;
    cluster.run("wait pod/crashing --for jsonpath={.status.containerStatuses[0].restartCount}=1")?;
    cluster.run("wait pod/crashing --for condition=Ready")?;
    cluster.run("delete pod deleted --grace-period 600 --wait=false")?;

    restart_containerd(lab, statuses, json!({"nodeName": "n1"}))?;
    phase(cluster, "p", "Succeeded/Proven")?;
    cluster.run("wait pod/crashing pod/deleted --for condition=Ready=false")?;
    cluster.run("delete pod deleted --grace-period 0 --force").map(drop)
}

fn the_operator_may_create_no_pod_but_a_harmless_canary(lab: &Nodes, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let as_operator = format!("--dry-run=server --as system:serviceaccount:{NAMESPACE}:nodevouch-operator");
    let create =
        |pod: &Value| cluster.kubectl(&format!("create {as_operator} --filename -")).feed(pod.to_string().as_bytes());
    let unprivileged = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    let canary = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "nodevouch-canary-x", "labels": {"app.kubernetes.io/component": "canary"}},
        "spec": {
            "automountServiceAccountToken": false,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{"name": "c", "image": "localhost/nodevouch:dev", "args": ["--version"], "securityContext": unprivileged}],
        },
    });
    create(&canary)?;
    let secret =
        json!([{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "nodevouch-author-key", "key": "key"}}}]);
    for (parent, field, value) in [
        ("/metadata", "name", json!("other")),
        ("/metadata", "labels", json!({"app.kubernetes.io/component": "operator"})),
        ("/spec", "automountServiceAccountToken", json!(true)),
        ("/spec", "serviceAccountName", json!("nodevouch-executor")),
        ("/spec", "volumes", json!([{"name": "host", "hostPath": {"path": "/"}}])),
        ("/spec", "hostPID", json!(true)),
        ("/spec", "hostNetwork", json!(true)),
        ("/spec", "priorityClassName", json!("system-node-critical")),
        ("/spec", "initContainers", json!([{"name": "first", "image": "localhost/pause:1"}])),
        ("/spec/securityContext", "runAsNonRoot", json!(false)),
        ("/spec/containers/0", "image", json!("localhost/pause:1")),
        ("/spec/containers/0", "args", json!(["executor"])),
        ("/spec/containers/0", "env", secret),
        ("/spec/containers/0", "securityContext", json!({"privileged": true})),
        ("/spec/containers/0/securityContext/capabilities", "add", json!(["SYS_ADMIN"])),
    ] {
        let mut pod = canary.clone();
        pod.pointer_mut(parent).unwrap()[field] = value;
        let said = refusal(create(&pod));
        assert!(said.contains("ValidatingAdmissionPolicy 'nodevouch-canary'"), "{field}: {said}");
    }
    let reporters = cluster.run("get pods --selector app.kubernetes.io/component=reporter --output name")?;
    assert!(refusal(cluster.run(&format!("delete {reporters} {as_operator}"))).contains("only canary pods"));
    Ok(())
}
