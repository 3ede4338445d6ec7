//! Daemons on a node with cgroup v2 and a clock of its own.

use super::*;

pub const ALL: [(&str, Test<Vm>); 6] = tests![
    what_discover_prints_is_verified,
    a_killed_daemon_and_a_replaced_library_are_noticed,
    why_and_logs_name_an_oom_kill,
    an_sshd_that_only_has_its_socket_is_verified_before_and_after_a_connection,
    signed_health_outlasts_a_step_of_the_clock_either_way,
    the_reporter_keeps_renewing_while_pods_use_all_the_cpu,
];

fn what_discover_prints_is_verified(lab: &Vm, _: &Statuses) -> Result<()> {
    let manifests = eventually(|| nodevouch(lab, "discover"))?;
    assert!(["containerd", "kubelet", "ssh"].iter().all(|unit| manifests.contains(&format!("unit: {unit}.service"))));
    assert!(!manifests.starts_with('#'), "{manifests}");
    lab.cluster.apply(manifests)?;
    within(BOOT_PATIENCE / 4, || nodevouch(lab, "status")).map(drop)
}

fn a_killed_daemon_and_a_replaced_library_are_noticed(lab: &Vm, statuses: &Statuses) -> Result<()> {
    lab.run("cp /usr/lib/x86_64-linux-gnu/libz.so.1 /opt/libz.so.1")?;
    sleeper(lab, statuses, "lab-victim", "Environment=LD_PRELOAD=/opt/libz.so.1")?;
    lab.run("cat /opt/libz.so.1 /etc/hostname > /opt/new; mv /opt/new /opt/libz.so.1")?;
    statuses.until(&receipt_key("lab-victim"), "False/LibraryReplaced")?;
    lab.run("systemctl kill --signal KILL lab-victim")?;
    statuses.until(&identity_key("lab-victim"), "False/UnitFailed")?;
    lab.run("systemctl restart lab-victim")?;
    both(statuses, "lab-victim", "True").map(drop)
}

fn why_and_logs_name_an_oom_kill(lab: &Vm, statuses: &Statuses) -> Result<()> {
    write_service(lab, "lab-greedy", "ExecStart=/usr/bin/tail /dev/zero\nMemoryMax=16M\nMemorySwapMax=0")?;
    lab.run("systemctl start lab-greedy")?;
    lab.cluster.apply(identity("lab-greedy", json!({"unit": "lab-greedy", "user": "root"})))?;
    statuses.until(&identity_key("lab-greedy"), "False/UnitFailed")?;
    let said = refusal(nodevouch(lab, "why n1 lab-greedy"));
    assert!(said.contains("killed by SIGKILL, out of memory"), "{said}");
    holds!(nodevouch(lab, "logs n1 lab-greedy")?.contains("oom-kill"))
}

fn an_sshd_that_only_has_its_socket_is_verified_before_and_after_a_connection(
    lab: &Vm,
    statuses: &Statuses,
) -> Result<()> {
    lab.run("systemctl disable --now ssh; systemctl enable --now ssh.socket")?;
    lab.cluster.run("apply --filename examples/sshd.yaml")?;
    both(statuses, "sshd", "True")?;
    let began = Instant::now();
    assert!(lab.run("echo | busybox nc 127.0.0.1 22")?.starts_with("SSH-2.0"));
    eventually(|| {
        holds!(lab.cluster.run("get nodereport n1 --output jsonpath={..checks[*].reason}")? == "Running Started")
    })?;
    assert_never_false(statuses, &receipt_key("sshd"), began);
    Ok(())
}

fn signed_health_outlasts_a_step_of_the_clock_either_way(lab: &Vm, statuses: &Statuses) -> Result<()> {
    let key = binding_key("containerd");
    lab.cluster.run("apply --filename examples/containerd.yaml --filename examples/health/containerd.yaml")?;
    // Under emulation, the example's own check can take longer than its timeout.
    let unit =
        example("health/containerd-health.service")?.replace("ctr --namespace k8s.io containers list --quiet", "true");
    let install = "cp /proc/$(pgrep -of '^/usr/local/bin/nodevouch-node reporter')/root/usr/local/bin/nodevouch /usr/local/bin/nodevouch
        cat > /etc/systemd/system/lab-health.service; systemctl daemon-reload; systemctl start lab-health";
    lab.command(install)?.feed(unit.as_bytes())?;
    statuses.until(&key, "True")?;
    for step in ["+10 minutes", "-10 minutes"] {
        let began = Instant::now();
        lab.run(&format!("date --set '{step}'"))?;
        // This is longer than the binding's maxSilence.
        await_renewals(&lab.cluster, "n1", 18)?;
        statuses.until(&key, "True")?;
        assert_never_false(statuses, &key, began);
    }
    lab.run("systemctl stop lab-health")?;
    statuses.until(&key, "False").map(drop)
}

fn the_reporter_keeps_renewing_while_pods_use_all_the_cpu(lab: &Vm, statuses: &Statuses) -> Result<()> {
    sleeper(lab, statuses, "lab-quiet", "")?;
    let spin = ["/busybox", "sh", "-c", "while :; do :; done"];
    let container =
        json!({"name": "c", "image": "localhost/pause:1", "command": spin, "resources": {"requests": {"cpu": "800m"}}});
    let spec = json!({"nodeName": "n1", "terminationGracePeriodSeconds": 0, "containers": [container]});
    lab.cluster.apply(
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "busy", "labels": {"lab": ""}}, "spec": spec}),
    )?;
    lab.cluster.run("wait pod/busy --for condition=Ready --timeout 3m")?;
    let began = Instant::now();
    await_renewals(&lab.cluster, "n1", 30)?;
    assert_stayed_true(statuses, &identity_key("lab-quiet"), began);
    Ok(())
}
