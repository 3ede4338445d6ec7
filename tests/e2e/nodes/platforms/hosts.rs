//! Healthy hosts that look broken at first sight.

use std::time::Instant;

use anyhow::Result;
use nodevouch_lab::{
    Nodes, Statuses,
    shell::{Run, write},
};
use rustix::process::Signal;
use serde_json::json;

use crate::{
    Test,
    nodes::{on_n1, reported, start, verified},
    people::People,
    support::*,
};

pub const ALL: [(&str, Test<Nodes>); 5] = tests![
    a_slow_reload_of_systemd_changes_no_verdict_and_hides_no_death,
    a_process_that_systemd_is_slow_to_set_up_is_starting,
    an_sshd_that_only_has_its_socket_is_verified_by_its_files_until_someone_connects,
    a_unit_in_a_read_only_store_is_trusted_and_one_in_a_writable_store_is_not,
    a_hardening_value_that_this_systemd_ignores_does_not_conform,
];

fn a_slow_reload_of_systemd_changes_no_verdict_and_hides_no_death(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    start(lab, &[("steady", "ExecStart=sleep inf"), ("doomed", "ExecStart=sleep 7777")])?;
    lab.cluster.apply(list(["steady", "doomed"].map(|name| on_n1(name, json!({})))))?;
    ["steady", "doomed"].iter().try_for_each(|name| statuses.until(&identity_key(name), "True").map(drop))?;
    // systemd answers nothing while it waits for a generator.
    let generator = "#!/bin/sh\ntouch /run/reloading\nwhile test -e /run/reloading; do sleep 0.2; done\n";
    write(&node.path("/run/systemd/system-generators/slow")?, 0o755, generator)?;

    let began = Instant::now();
    let mut reload = node.command("systemctl daemon-reload")?;
    std::thread::scope(|scope| {
        scope.spawn(|| reload.read());
        let observe = || {
            node.run("until test -e /run/reloading; do sleep 0.1; done")?;
            await_renewals(&lab.cluster, "n1", 7)?;
            node.processes(|line| line == ["sleep", "7777"])?[0].end(Signal::KILL)?;
            statuses.until(&identity_key("doomed"), "False/ProcessExited")
        };
        let observed = observe();
        node.run("rm /run/systemd/system-generators/slow /run/reloading").and(observed)
    })?;
    assert_stayed_true(statuses, &identity_key("steady"), began);
    statuses.until(&identity_key("doomed"), "False/UnitFailed").map(drop)
}

fn a_process_that_systemd_is_slow_to_set_up_is_starting(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    // systemd opens the pipe while the process is still root, and waits there for a reader.
    node.run("mkfifo /run/pipe")?;
    start(lab, &[("slow", "User=nobody\nStandardOutput=append:/run/pipe\nExecStart=sleep inf")])?;
    node.run("sleep 1")?;
    let began = Instant::now();
    lab.cluster.apply(on_n1("slow", json!({"user": "nobody"})))?;
    statuses.until(&identity_key("slow"), "Unknown/Starting")?;
    node.run(": < /run/pipe")?;
    statuses.until(&identity_key("slow"), "True")?;
    assert_never_false(statuses, &identity_key("slow"), began);
    Ok(())
}

fn an_sshd_that_only_has_its_socket_is_verified_by_its_files_until_someone_connects(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    let cluster = &lab.cluster;
    node.run("systemctl disable --now ssh; systemctl enable --now ssh.socket")?;
    cluster.run("apply --filename examples/sshd.yaml")?;
    verified(statuses, "sshd")?;
    // n2's sshd runs, and one declaration must fit both.
    let manifests = People::of(cluster)?.admin.nodevouch("discover --node n1")?;
    let of_ssh: Vec<_> = manifests.split("---\n").filter(|document| document.contains("name: ssh\n")).collect();
    assert!(
        of_ssh.concat().contains("requireEnabled: true") && of_ssh.concat().contains("path: /usr/sbin/sshd"),
        "{manifests}"
    );
    cluster.apply(of_ssh.join("---\n"))?;
    verified(statuses, "ssh")?;

    let pinned = |name, executable| object("StartupReceipt", name, json!({"daemon": "ssh", "executable": executable}));
    let digest = node.run("sha256sum /usr/sbin/sshd | cut -c -64")?;
    cluster.apply(list([
        pinned("other-file", json!({"path": "/bin/sleep"})),
        pinned("other-build", json!({"sha256": ["0".repeat(64)]})),
        pinned("this-build", json!({"sha256": [digest]})),
    ]))?;
    let expected = [("other-file", "WrongExecutable"), ("other-build", "WrongDigest"), ("this-build", "Listening")];
    reported(lab, "n1", "StartupReceipt", &expected)?;

    node.write_unit("ssh.service.d/other.conf", "[Service]\nExecStart=\nExecStart=/bin/sh -c /opt/other\n")?;
    reported(lab, "n1", "StartupReceipt", &[("ssh", "Starting"), ("this-build", "Starting")])?;
    node.run("rm -r /etc/systemd/system/ssh.service.d; systemctl daemon-reload")?;
    ["ssh", "sshd"].iter().try_for_each(|name| verified(statuses, name))?;

    let began = Instant::now();
    assert!(node.run("echo | busybox nc 127.0.0.1 22")?.starts_with("SSH-2.0"));
    reported(lab, "n1", "StartupReceipt", &[("ssh", "Started"), ("sshd", "Started")])?;
    ["ssh", "sshd"].iter().for_each(|name| assert_stayed_true(statuses, &receipt_key(name), began));
    node.run("systemctl disable --now ssh.socket; systemctl enable --now ssh").map(drop)
}

fn a_unit_in_a_read_only_store_is_trusted_and_one_in_a_writable_store_is_not(lab: &Nodes, _: &Statuses) -> Result<()> {
    let node = lab.node(1);
    node.run(
        r"for name in sealed open; do
            install -d -m 1775 -g 30000 /run/$name; printf '[Service]\nExecStart=/bin/sleep inf\n' > /run/$name/$name.service
            ln -s /run/$name/$name.service /run/systemd/system/
        done
        mount --bind -o ro /run/sealed /run/sealed; systemctl daemon-reload; systemctl start sealed open",
    )?;
    let declare = |name| [on_n1(name, json!({})), receipt(name, "/bin/sleep")];
    lab.cluster.apply(list(["sealed", "open"].into_iter().flat_map(declare)))?;
    reported(lab, "n1", "StartupReceipt", &[("sealed", "Started"), ("open", "UnitFileUntrusted")])?;
    node.run("umount /run/sealed").map(drop)
}

fn a_hardening_value_that_this_systemd_ignores_does_not_conform(lab: &Nodes, _: &Statuses) -> Result<()> {
    let settings = "ExecStart=sleep inf\nProtectHome=tmpfs\nPrivateTmp=disconnected\nProtectControlGroups=strict";
    start(lab, &[("strict", settings)])?;
    lab.cluster.apply(on_n1("strict", json!({"conformance": "Hardened"})))?;
    reported(lab, "n1", "DaemonIdentity", &[("strict", "UnitNotHardened")])?;
    let findings = lab.cluster.run("get nodereport n1 --output jsonpath={..conformance.findings}")?;
    let is_finding = ["ProtectHome", "PrivateTmp", "ProtectControlGroups"].map(|name| findings.contains(name));
    holds!(is_finding == [false, true, true], "{findings}")
}
