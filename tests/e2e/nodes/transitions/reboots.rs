//! Whether a node requires a reboot, and reboots of two nodes. The virtual machine has the reboots of a real kernel.

use std::time::Instant;

use nodevouch_lab::shell::{PATIENCE, within};

use super::{drains::start_owned, *};

pub const ALL: [(&str, Test<Nodes>); 4] = tests![
    the_only_node_that_may_run_the_operator_is_rebooted_though_its_pods_are_deleted_meanwhile,
    a_newer_kernel_a_sentinel_or_stale_core_code_requires_a_reboot_and_changes_no_verdict,
    both_nodes_are_rebooted_in_turn_with_the_leader_on_one_and_someones_cordon_stays,
    a_node_that_does_not_come_back_halts_the_rollout_and_keeps_its_slot,
];

fn a_newer_kernel_a_sentinel_or_stale_core_code_requires_a_reboot_and_changes_no_verdict(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    let viewer = People::of(&lab.cluster)?.approver;
    let service = Service::start(lab, statuses, "lab-bystander", "")?;
    let began = Instant::now();
    let shows = |wanted| await_reboot_condition(&lab.cluster, "n1", wanted);
    shows("False/UpToDate")?;

    // Neither an older kernel nor another flavour of the running one requires a reboot. In a container, newer modules
    // do not either, because they are its host's.
    node.run(
        "mkdir -p /boot /lib/modules/99.0.0-1-amd64; touch /lib/modules/99.0.0-1-amd64/modules.builtin
        touch /boot/vmlinuz-2.6.32-5-amd64 /boot/vmlinuz-$(uname -r)+debug /run/reboot-required",
    )?;
    assert_eq!(shows("True")?, "True/SentinelFile: /run/reboot-required exists");
    node.run("touch /boot/vmlinuz-99.0.0-1-amd64")?;
    shows("True/NewerKernel: kernel 99.0.0-1-amd64 is installed")?;
    let status = viewer.nodevouch("status")?;
    assert!(status.contains("A reboot is required on n1;"), "{status}");
    let inventory = viewer.nodevouch("inventory")?;
    assert!(inventory.contains("NewerKernel") && inventory.contains("/run/reboot-required exists"), "{inventory}");
    let pods = lab.cluster.get("pods --selector app.kubernetes.io/component=operator")?;
    let scrape = |pod: &Value| {
        let own_node = lab.all().find(|node| pod["spec"]["nodeName"] == node.name()).unwrap();
        own_node.run(&format!("busybox wget -q -O - http://{}:8080/metrics", pod["status"]["podIP"].as_str().unwrap()))
    };
    let metrics = pods["items"].as_array().unwrap().iter().map(scrape).collect::<Result<String>>()?;
    assert!(metrics.contains(r#"nodevouch_reboot_required_nodes{reason="NewerKernel"} 1"#), "{metrics}");

    node.run(
        "rm -r /boot/vmlinuz-* /lib/modules/99.* /run/reboot-required
        cd /usr/lib/*-linux-gnu/systemd; library=$(echo libsystemd-shared-*); cp $library new; mv new $library",
    )?;
    let stale = shows("True/StaleCoreUnit: PID 1 runs an old")?;
    assert!(stale.contains("systemd-journald.service runs an old"), "{stale}");
    node.run("systemctl daemon-reexec; systemctl restart systemd-journald")?;
    shows("False/UpToDate")?;
    await_reboot_condition(&lab.cluster, "n2", "False/UpToDate")?;
    assert_stayed_true(statuses, &identity_key(service.name), began);
    Ok(())
}

/// Has each node require a reboot, and start `lab-booted` at boot. A node of this lab has no firmware, so its shutdown
/// ends by making a file.
fn require_reboots<'a>(lab: &'a Nodes, statuses: &Statuses) -> Result<Service<'a>> {
    let service = Service::start(lab, statuses, "lab-booted", "[Install]\nWantedBy=multi-user.target")?;
    for node in lab.all() {
        node.run(
            "systemctl enable lab-booted; touch /run/reboot-required
            printf '[Unit]\\nDefaultDependencies=no\\nRequires=shutdown.target\\nAfter=shutdown.target\\n[Service]\\nExecStart=touch /run/lab-is-down\\n' \\
                > /run/systemd/system/systemd-reboot.service
            systemctl daemon-reload",
        )?;
        await_reboot_condition(&lab.cluster, &node.name(), "True")?;
    }
    service.shows("n2", |unit| !unit.not_enabled).map(|_| service)
}

fn await_shutdown(node: &Node) -> Result<()> {
    eventually(|| node.run("test -e /run/lab-is-down"))?;
    node.power_off()
}

fn both_nodes_are_rebooted_in_turn_with_the_leader_on_one_and_someones_cordon_stays(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let People { admin, proposer, approver, .. } = People::of(cluster)?;
    let service = require_reboots(lab, statuses)?;
    start_owned(lab, pod("workload", "n1"))?;
    cluster.run("cordon n2")?;
    assert!(refusal(proposer.nodevouch("propose reboot --dry-run")).contains("lacks the verb administer"));
    admin.nodevouch("propose reboot --if-required --name p --soak 2s")?;
    approver.nodevouch("approve p --yes")?;
    for node in lab.all() {
        await_shutdown(&node)?;
        assert_eq!(cluster.run("get pod workload --ignore-not-found")?, "");
        node.boot()?;
        within(3 * PATIENCE, || {
            let succeeded = cluster.run("get proposal p --output jsonpath={.status.nodes.succeeded}")?;
            holds!(succeeded.contains(&node.name()), "{}", cluster.run("get proposal p --output wide")?)
        })?;
    }
    phase(cluster, "p", "Succeeded/Proven")?;
    nothing_is_held(cluster)?;
    assert_eq!(service.count("start")?, [1, 1]);
    assert_eq!(cluster.run("get nodes --field-selector spec.unschedulable=true --output name")?, "node/n2");
    await_reboot_condition(cluster, "n2", "False/UpToDate").map(drop)
}

fn the_only_node_that_may_run_the_operator_is_rebooted_though_its_pods_are_deleted_meanwhile(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    const OPERATORS: &str = "pods --selector app.kubernetes.io/component=operator";
    let cluster = &lab.cluster;
    let People { admin, approver, .. } = People::of(cluster)?;
    cluster.run("taint node n2 node-role.kubernetes.io/control-plane:NoSchedule")?;
    cluster.run(&format!("delete {OPERATORS} --field-selector spec.nodeName=n2"))?;
    cluster.run("rollout status deployment/nodevouch-operator")?;
    require_reboots(lab, statuses)?;
    eventually(|| admin.nodevouch("propose reboot --node n1 --name p --soak 2s"))?;
    approver.nodevouch("approve p --yes")?;
    await_shutdown(&lab.node(1))?;
    // Kubernetes does this after five minutes, and a graceful node shutdown has the same effect.
    cluster.run(&format!("delete {OPERATORS} --force"))?;
    lab.node(1).boot()?;
    within(3 * PATIENCE, || phase(cluster, "p", "Succeeded/Proven"))?;
    nothing_is_held(cluster)
}

fn a_node_that_does_not_come_back_halts_the_rollout_and_keeps_its_slot(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let People { admin, approver, .. } = People::of(cluster)?;
    require_reboots(lab, statuses)?;
    admin.nodevouch("propose reboot --name p --timeout 40s")?;
    approver.nodevouch("approve p --yes")?;
    await_shutdown(&lab.node(1))?;
    within(3 * PATIENCE, || phase(cluster, "p", "Failed/NodeDidNotReturn"))?;
    assert!(cluster.run("get configmap nodevouch-slots --output jsonpath={.data.*}")?.contains(r#""held":{"n1""#));
    lab.node(2).run("test -e /run/reboot-required -a ! -e /run/lab-is-down")?;
    lab.node(1).boot()?;
    nothing_is_held(cluster)?;
    // The operator has not proven the reboot, so the node's history must not say so.
    eventually(|| holds!(admin.nodevouch("history --node n1")?.contains("NodeDidNotReturn")))
}
