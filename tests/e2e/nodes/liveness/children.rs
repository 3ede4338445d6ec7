//! Supervisors, and the children that they must keep running.

use nodevouch_lab::shell::eventually;

use super::*;

pub const ALL: [(&str, Test<Nodes>); 3] = tests![
    a_distributions_child_is_required_once_it_has_been_seen,
    a_supervisor_fails_while_its_child_is_missing_stopped_or_looping,
    discover_lists_a_supervisors_long_lived_children_and_no_shim_or_login,
];

/// Puts copies of `sleep` in `/run/bin` under these names.
fn install(lab: &Nodes, names: &str) -> Result<()> {
    lab.node(1).run(&format!("mkdir -p /run/bin; for name in {names}; do cp /bin/sleep /run/bin/$name; done")).map(drop)
}

fn with_child(name: &str, path: &str) -> Value {
    on_n1(name, json!({"children": [{"executable": path}]}))
}

fn a_supervisor_fails_while_its_child_is_missing_stopped_or_looping(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    install(lab, "dies stops loops upgraded moved")?;
    let once = "ExecStart=sh -c '/run/bin/%N inf & exec sleep inf'";
    let moved = "ExecStart=sh -c '/run/current/moved inf & exec sleep inf'";
    node.run("mkdir /run/v2; cp /bin/sleep /run/v2/moved; ln -s bin /run/current")?;
    let loops = "ExecStart=sh -c 'while :; do /run/bin/loops 2; done'";
    // This unit runs the same program as the child of `dies`, and must not be taken for that child.
    let namesake = "ExecStart=/run/bin/dies inf";
    start(
        lab,
        &[
            ("dies", once),
            ("stops", once),
            ("upgraded", once),
            ("moved", moved),
            ("loops", loops),
            ("namesake", namesake),
        ],
    )?;
    node.run("ln -s upgraded /run/bin/link")?;
    lab.cluster.apply(list([
        with_child("dies", "/run/bin/dies"),
        with_child("stops", "/run/bin/stops"),
        with_child("loops", "/run/bin/loops"),
        with_child("moved", "/run/current/moved"),
        with_child("upgraded", "/run/bin/link"),
    ]))?;
    let began = all_ready(statuses, &["dies", "stops", "upgraded", "moved"])?;

    // Two children are upgraded, in place and through a link, and the first also leaves its cgroup as a kubelet may.
    node.run(
        "child() { pgrep --parent $(systemctl show --value --property MainPID $1); }
        kill -KILL $(child dies); kill -STOP $(child stops)
        cp /bin/sleep /run/bin/new; mv /run/bin/new /run/bin/upgraded
        ln -sfn v2 /run/current
        busctl call org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager \\
            StartTransientUnit 'ssa(sv)a(sa(sv))' left.scope fail 1 PIDs au 1 $(child upgraded) 0",
    )?;
    assert!(fails(statuses, "dies", "ChildMissing")?.starts_with("/run/bin/dies is not running in dies.service"));
    fails(statuses, "stops", "ProcessStopped")?;
    eventually(|| holds!(fails(statuses, "loops", "ChildMissing")?.contains("keeps dying")))?;
    // `nodevouch check` has never seen the child run, so it first gives the child time to start.
    eventually(|| holds!(check_on_n1(lab)?["dies"] == "ChildMissing"))?;
    // The child that was upgraded in place is stale, and is not missing.
    fails(statuses, "upgraded", "ExecutableReplaced")?;
    assert_all_stayed_true(statuses, &["moved"], began);
    node.run("systemctl restart dies; systemctl stop left.scope")?;
    all_ready(statuses, &["dies"]).map(drop)
}

fn discover_lists_a_supervisors_long_lived_children_and_no_shim_or_login(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    install(lab, "worker helper passing containerd-shim-runc-v2")?;
    lab.node(1).run("for name in rke2 login unknown; do cp /bin/dash /run/bin/$name; done")?;
    let guests = r#"/run/bin/containerd-shim-runc-v2 inf & /run/bin/login -c "/run/bin/helper inf; true" &"#;
    start(
        lab,
        &[
            ("shell", "ExecStart=sh -c '/run/bin/worker inf & while :; do /run/bin/passing 3; done'"),
            ("rke2", &format!("ExecStart=/run/bin/rke2 -c '/run/bin/worker inf & {guests} wait'")),
            ("unknown", "ExecStart=/run/bin/unknown -c '/run/bin/worker inf & wait'"),
        ],
    )?;
    let found = eventually(|| {
        let found = lab.node(1).run("sleep 2; nodevouch discover --local")?;
        holds!(found.matches("/run/bin/worker").count() >= 2, "{found}").map(|()| found)
    })?;
    lab.cluster.apply(found)?;
    let children = |name| {
        lab.cluster.run(&format!("get daemonidentity {name} --output jsonpath={{.spec.children[*].executable}}"))
    };
    for (name, expected) in
        [("shell", "/run/bin/worker"), ("rke2", "/run/bin/worker"), ("unknown", ""), ("containerd", ""), ("ssh", "")]
    {
        assert_eq!(children(name)?, expected, "{name}");
    }
    statuses.until(&identity_key("containerd"), "True")?;
    reported(lab, "n1", "DaemonIdentity", &[("shell", "Running"), ("rke2", "Running")])
}

/// The supervisor runs no kubelet, as on a node that is only a server. Its containerd is only a copy of `sleep`, so
/// the identity turns the probes off.
fn a_distributions_child_is_required_once_it_has_been_seen(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    node.run("install -D /bin/dash /run/bin/k0s; for name in containerd kubelet; do install -D /bin/sleep /var/lib/k0s/bin/$name; done")?;
    install(lab, "worker")?;
    let supervisor = "ExecStart=/run/bin/k0s -c '/run/bin/worker inf & /var/lib/k0s/bin/containerd inf & wait'";
    start(lab, &[("k0s", supervisor), ("with-child", supervisor)])?;
    lab.cluster.apply(list([
        on_n1("k0s", json!({"probes": []})),
        on_n1("with-child", json!({"probes": [], "children": [{"executable": "/run/bin/worker"}]})),
    ]))?;
    all_ready(statuses, &["k0s", "with-child"])?;
    await_renewals(&lab.cluster, "n1", 2)?;
    for name in ["k0s", "with-child"] {
        node.run(&format!("pkill -KILL --parent $(systemctl show --value --property MainPID {name}) containerd"))?;
        assert!(fails(statuses, name, "ChildMissing")?.starts_with("/var/lib/k0s/bin/containerd is not running"));
    }
    Ok(())
}
