//! Probes of real daemons, and of whatever else listens on their ports.

use std::fs;

use nodevouch_lab::shell::eventually;
use rustix::process::Signal;

use super::{super::on_both, *};
use crate::people::People;

pub const ALL: [(&str, Test<Nodes>); 7] = tests![
    a_probe_fails_while_its_daemon_does_not_answer,
    a_probe_goes_only_to_a_socket_that_the_daemon_or_systemd_holds,
    discovered_containerd_fails_without_its_cri_plugin,
    a_hung_kubelet_fails_its_discovered_declaration_while_its_node_is_ready,
    a_kubelet_is_probed_on_the_port_that_it_has_been_given,
    only_the_helper_holds_the_runtimes_socket_and_it_has_no_capability,
    a_probe_that_is_aimed_at_sshd_never_connects,
];

/// The fields of an identity with one probe, which is made each second.
fn probed(action: Value) -> Value {
    json!({"probes": [merged(action, json!({"periodSeconds": 1, "timeoutSeconds": 1}))]})
}

fn http(port: u16) -> Value {
    probed(json!({"httpGet": {"port": port, "path": "/healthz"}}))
}

/// A command that serves `/run/www` on this address.
fn httpd(address: &str) -> String {
    format!("/bin/busybox httpd -f -h /run/www -p {address}")
}

fn a_probe_fails_while_its_daemon_does_not_answer(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    node.run("mkdir -p /run/www/directory /run/www/cgi-bin; echo secret > /run/www/healthz")?;
    write(
        &node.path("/run/www/cgi-bin/endless")?,
        0o755,
        "#!/bin/sh\necho Content-Type: text/plain; echo; exec yes\n",
    )?;
    write(&node.path("/run/www/cgi-bin/silent")?, 0o755, "#!/bin/sh\nexec sleep 3\n")?;
    start(lab, &[("web", &format!("ExecStart={}", httpd("8001")))])?;
    let of_web = |name, action| on_n1(name, merged(probed(action), json!({"unit": "web"})));
    let get = |path: &str| json!({"httpGet": {"port": 8001, "path": path}});
    lab.cluster.apply(list([
        on_n1("web", merged(http(8001), json!({"gate": "Continuous"}))),
        of_web("tcp", json!({"tcpSocket": {"port": 8001}})),
        of_web("endless", get("/cgi-bin/endless")),
        of_web("silent", get("/cgi-bin/silent")),
        of_web("redirects", get("/directory")),
        of_web("closed", json!({"tcpSocket": {"port": 8002}})),
    ]))?;
    let began = all_ready(statuses, &["web", "tcp"])?;
    all_ready(statuses, &["endless"])?;
    assert!(fails(statuses, "silent", "ProbeFailed")?.contains("no answer in 1s"));
    assert!(fails(statuses, "redirects", "ProbeFailed")?.contains("redirects are not followed"));
    assert!(fails(statuses, "closed", "ProbeFailed")?.contains("no such socket"));
    let checked = check_on_n1(lab)?;
    assert_eq!([&checked["web"], &checked["silent"]], ["Running", "ProbeFailed"]);

    node.run("mv /run/www/healthz /run/www/away")?;
    assert!(fails(statuses, "web", "ProbeFailed")?.contains("httpGet :8001/healthz: it answers 404"));
    let taints = || lab.cluster.run("get node n1 --output jsonpath={.spec.taints}");
    eventually(|| holds!(taints()?.contains("nodevouch.dev")))?;
    assert_all_stayed_true(statuses, &["tcp"], began);

    // A new process is not verified before it has answered.
    let restarted = Instant::now();
    node.run("systemctl restart web")?;
    statuses.until(&identity_key("web"), "Unknown/AwaitingProbe")?;
    assert_never_true(statuses, &identity_key("web"), restarted);
    node.run("mv /run/www/away /run/www/healthz")?;
    all_ready(statuses, &["web"])?;
    assert!(!lab.cluster.run("get nodereports,daemonidentities --output json")?.contains("secret"));
    Ok(())
}

fn a_probe_goes_only_to_a_socket_that_the_daemon_or_systemd_holds(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    node.run("mkdir /run/www; touch /run/www/healthz")?;
    let by_child = |port| format!("KillMode=process\nExecStart=sh -c '{} & exec sleep inf'", httpd(port));
    node.write_unit("activated.socket", "[Socket]\nListenStream=127.0.0.1:8004\n")?;
    node.write_unit("activated.service", "[Service]\nExecStart=/lib/systemd/systemd-socket-proxyd 127.0.0.1:8001\n")?;
    node.run("systemctl start activated.socket")?;
    start(
        lab,
        &[
            ("by-child", &by_child("8001")),
            ("leftover", &by_child("8002")),
            ("by-address", &format!("ExecStart={}", httpd("127.0.0.9:8003"))),
        ],
    )?;
    let healthy = [("by-child", 8001), ("by-address", 8003), ("activated", 8004)];
    lab.cluster
        .apply(list(healthy.iter().chain(&[("leftover", 8002)]).map(|(name, port)| on_n1(name, http(*port)))))?;
    let healthy = healthy.map(|(name, _)| name);
    let began = all_ready(statuses, &healthy)?;
    all_ready(statuses, &["leftover"])?;

    // The first run's server stays in the unit's cgroup and keeps the port, so the second run's cannot have it.
    node.run("systemctl restart leftover; busybox wget -q -O /dev/null http://127.0.0.1:8002/healthz")?;
    fails(statuses, "leftover", "PortNotOwned")?;
    node.run("systemctl kill --signal KILL leftover; systemctl restart leftover")?;
    all_ready(statuses, &["leftover"])?;
    assert_all_stayed_true(statuses, &healthy, began);
    Ok(())
}

fn a_probe_that_is_aimed_at_sshd_never_connects(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let connections = || lab.node(1).run("journalctl --quiet --unit ssh | grep -c 'Connection closed' || true");
    let before = connections()?;
    start(lab, &[("other", "ExecStart=sleep inf")])?;
    lab.cluster.apply(list([on_n1("other", probed(json!({"tcpSocket": {"port": 22}}))), on_n1("ssh", json!({}))]))?;
    fails(statuses, "other", "PortNotOwned")?;
    all_ready(statuses, &["ssh"])?;
    assert_eq!(connections()?, before);

    // sshd does log a probe of its own.
    lab.cluster.apply(on_n1("ssh", probed(json!({"tcpSocket": {"port": 22}}))))?;
    eventually(|| holds!(connections()? != before))
}

fn a_kubelet_is_probed_on_the_port_that_it_has_been_given(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    node.run(
        "mkdir -p /run/www /opt/lab; touch /run/www/healthz; cp /bin/dash /opt/lab/kubelet
        echo 'healthzPort: 8004' > /opt/lab/kubelet.yaml",
    )?;
    let kubelet = |port, options| format!("ExecStart=/opt/lab/kubelet -c '{}; true' kubelet {options}", httpd(port));
    let by_flag = kubelet("8003", "--config /opt/lab/kubelet.yaml --healthz-port=8003");
    start(lab, &[("by-flag", &by_flag), ("by-file", &kubelet("8004", "--config /opt/lab/kubelet.yaml"))])?;
    declare(lab, &["by-flag", "by-file"])?;
    all_ready(statuses, &["by-flag", "by-file"])?;
    node.run("rm /run/www/healthz")?;
    assert!(fails(statuses, "by-flag", "ProbeFailed")?.contains(":8003/healthz"));
    holds!(fails(statuses, "by-file", "ProbeFailed")?.contains(":8004/healthz"))
}

/// Applies what `discover` prints, and waits until containerd and the kubelet are verified.
fn apply_discovered(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    eventually(|| {
        let found = people.admin.nodevouch("discover --node n1")?;
        holds!(!found.contains("# "), "{found}")?;
        lab.cluster.apply(found)
    })?;
    ["containerd", "kubelet"].iter().try_for_each(|name| on_both(statuses, &identity_key(name)))
}

fn discovered_containerd_fails_without_its_cri_plugin(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    apply_discovered(lab, statuses)?;
    lab.cluster.apply(on_n1("unprobed", json!({"unit": "containerd", "probes": []})))?;
    lab.node(1).run(r#"sed -i '1a disabled_plugins = ["io.containerd.grpc.v1.cri"]' /etc/containerd/config.toml"#)?;
    lab.node(1).run("systemctl restart containerd")?;
    assert!(fails(statuses, "containerd", "ProbeFailed")?.contains("does not serve the CRI"));
    let failed = Instant::now();
    // Without the CRI the Node soon stops being Ready. A daemon that passes then shows that only in the NodeReport.
    reported(lab, "n1", "DaemonIdentity", &[("unprobed", "Running")])?;

    // containerd need not serve the CRI if another runtime does. That one must listen where a kubelet would look for
    // it, and must have a client.
    let listen = |name: &str, path: &str| {
        lab.node(1).write_unit(&format!("{name}.service"), "[Service]\nExecStart=sleep inf\n")?;
        lab.node(1).write_unit(&format!("{name}.socket"), &format!("[Socket]\nListenStream={path}\n"))?;
        lab.node(1).run(&format!("systemctl start {name}.socket"))
    };
    let connect = |path: &str| lab.node(1).run(&format!("systemd-run --property StandardOutput=file:{path} sleep inf"));
    for (name, path) in
        [("of-docker", "/run/docker/containerd/containerd.sock"), ("of-a-user", "/run/user-made/crio.sock")]
    {
        listen(name, path)?;
        connect(path)?;
    }
    listen("crio", "/run/crio/crio.sock")?;
    await_renewals(&lab.cluster, "n1", 4)?;
    fails(statuses, "containerd", "ProbeFailed")?;
    assert_never_true(statuses, &identity_key("containerd"), failed);
    connect("/run/crio/crio.sock")?;
    reported(lab, "n1", "DaemonIdentity", &[("containerd", "Running")])?;
    lab.node(1).run("systemctl stop of-docker.socket of-a-user.socket crio.socket").map(drop)
}

fn a_hung_kubelet_fails_its_discovered_declaration_while_its_node_is_ready(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    apply_discovered(lab, statuses)?;
    // One kubelet runs on and accepts no connection. The other does not run at all.
    let deafen = "strace -f -o /dev/null -e trace=accept4 -e inject=accept4:error=EAGAIN";
    lab.node(1)
        .run(&format!("systemd-run --unit deafen {deafen} -p $(systemctl show --value --property MainPID kubelet)"))?;
    lab.node(2).run("systemctl kill --kill-whom main --signal STOP kubelet")?;
    statuses.wait(&identity_key("kubelet"), |seen| {
        status(seen).problems.iter().map(|problem| problem.reason.to_string()).eq(["ProbeFailed", "ProcessStopped"])
    })?;
    lab.cluster.run("wait nodes --all --for condition=Ready --timeout 0")?;

    lab.node(1).run("systemctl stop deafen")?;
    lab.node(2).run("systemctl kill --kill-whom main --signal CONT kubelet")?;
    on_both(statuses, &identity_key("kubelet"))
}

fn only_the_helper_holds_the_runtimes_socket_and_it_has_no_capability(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let helper = node.nodevouch("helper")?[0];
    let status = procfs::process::Process::new(helper.pid)?.status()?;
    assert_eq!((status.euid, status.capeff, status.capprm, status.nonewprivs), (0, 0, 0, Some(1)));
    assert!(fs::read_to_string(format!("/proc/{}/status", helper.pid))?.contains("Seccomp_filters:\t2"));

    lab.cluster.apply(on_n1("containerd", probed(json!({"cri": {}}))))?;
    all_ready(statuses, &["containerd"])?;
    // With the helper stopped, the reporter has no other way to ask.
    helper.signal(Signal::STOP)?;
    statuses.until(&identity_key("containerd"), "Unknown")?;
    helper.signal(Signal::CONT)?;
    all_ready(statuses, &["containerd"])?;

    // The reporter cannot start another helper, so both are started again.
    let reporter = node.reporter()?;
    helper.end(Signal::KILL)?;
    eventually(|| holds!(node.reporter()?.pid != reporter.pid))?;
    eventually(|| holds!(node.nodevouch("helper")?.len() == 1))?;
    all_ready(statuses, &["containerd"]).map(drop)
}
