//! A daemon's unit, environment files, scripts and declared files.

use std::time::Instant;

use anyhow::Result;
use nodevouch_lab::{
    Nodes, Statuses,
    fixtures::list,
    shell::{eventually, write},
};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{all_verified, declare, declare_as_discovered, fails, receipt_with};
use crate::{
    Test,
    nodes::{examples, on_n1, start},
    people::People,
    support::*,
};

pub const ALL: [(&str, Test<Nodes>); 7] = tests![
    a_reload_counts_only_if_it_was_the_daemons_own_and_the_file_parses,
    an_edit_of_the_unit_its_environment_or_its_script_fails_a_receipt_that_declares_none_of_them,
    content_decides_and_not_dates_even_across_a_restart_of_the_reporter,
    discovered_configuration_must_be_what_the_daemon_started_with_or_last_reloaded,
    a_pinned_file_must_have_its_digest_and_a_file_that_may_have_changed_unseen_is_stale,
    no_object_has_the_digest_of_a_private_file_or_a_secret_argument,
    inventory_shows_the_node_whose_configuration_is_the_odd_one_out,
];

const SLEEPS: &str = "import time\ntime.sleep(1e6)\n";

fn an_edit_of_the_unit_its_environment_or_its_script_fails_a_receipt_that_declares_none_of_them(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    node.run("mkdir /opt/app; echo A=1 > /etc/default/env; echo 'sleep' > /opt/app/child.pl")?;
    write(&node.path("/opt/app/main.py")?, 0o644, SLEEPS)?;
    write(&node.path("/opt/app/run")?, 0o755, format!("#!/usr/bin/env python3\n{SLEEPS}"))?;
    start(
        lab,
        &[
            ("env", "EnvironmentFile=/etc/default/env\nExecStart=/bin/sleep inf"),
            ("optional", "EnvironmentFile=-/etc/default/optional\nExecStart=/bin/sleep inf"),
            ("unit", "ExecStart=/bin/sleep inf"),
            ("python", "WorkingDirectory=/opt/app\nExecStart=/usr/bin/python3 -u main.py"),
            ("shebang", "ExecStart=/opt/app/run"),
            ("module", "WorkingDirectory=/opt/app\nExecStart=/usr/bin/python3 -B -m main"),
            ("child", "ExecStart=/bin/sh -c 'perl /opt/app/child.pl; true'"),
        ],
    )?;
    let changes = [
        ("env", "/etc/default/env has changed"),
        ("optional", "/etc/default/optional was added"),
        ("unit", "unit.service.d/more.conf was added"),
        ("python", "/opt/app/main.py has changed"),
        ("shebang", "/opt/app/run has changed"),
        ("module", "/opt/app/main.py has changed"),
        // On a busy machine the child starts late, and the reporter may first see its script after the edit.
        ("child", "/opt/app/child.pl"),
    ];
    let names = changes.map(|(name, _)| name);
    declare(lab, statuses, &names)?;
    let began = Instant::now();
    node.run(
        "echo A=2 > /etc/default/env; echo A=2 > /etc/default/optional
        mkdir /etc/systemd/system/unit.service.d; printf '[Service]\\nNice=1' > /etc/systemd/system/unit.service.d/more.conf
        cd /opt/app; for script in main.py run child.pl; do cp -p $script new; echo >> new; mv new $script; done",
    )?;
    changes.iter().try_for_each(|(name, words)| fails(statuses, name, "FileChanged", words))?;
    eprintln!("the changed files were seen after {:.1?}", began.elapsed());

    // Without a daemon-reload, the new process still has the old unit.
    node.run(&format!("systemctl restart {}", names.join(" ")))?;
    all_verified(statuses, &["env", "optional", "python", "shebang", "module", "child"])?;
    fails(statuses, "unit", "FileChanged", "run systemctl daemon-reload")?;
    node.run("systemctl daemon-reload")?;
    fails(statuses, "unit", "FileChanged", "; restart it")?;
    node.run("systemctl restart unit")?;
    all_verified(statuses, &["unit"])?;
    node.run("rm /etc/systemd/system/unit.service.d/more.conf")?;
    fails(statuses, "unit", "FileChanged", "more.conf was removed")
}

fn content_decides_and_not_dates_even_across_a_restart_of_the_reporter(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let key = receipt_key("env");
    node.run("echo A=1 > /etc/default/env")?;
    start(lab, &[("env", "EnvironmentFile=/etc/default/env\nExecStart=/bin/sleep inf")])?;
    let began = declare(lab, statuses, &["env"])?;
    node.run(
        "touch /etc/systemd/system/env.service; systemctl set-property env TasksMax=99
        : > /etc/default/env; sleep 0.1; echo A=1 > /etc/default/env",
    )?;
    await_renewals(&lab.cluster, "n1", 2)?;
    assert_stayed_true(statuses, &key, began);
    // systemd takes the touch for a change that it has not loaded.
    node.run("systemctl restart env")?;
    await_renewals(&lab.cluster, "n1", 1)?;
    all_verified(statuses, &["env"])?;

    let reporter = node.reporter()?;
    reporter.signal(Signal::STOP)?;
    node.run("echo A=2 > /etc/default/env")?;
    reporter.end(Signal::KILL)?;
    fails(statuses, "env", "FileChanged", "/etc/default/env has changed")?;
    node.run("echo A=1 > /etc/default/env")?;
    all_verified(statuses, &["env"]).map(drop)
}

fn discovered_configuration_must_be_what_the_daemon_started_with_or_last_reloaded(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    let [containerd, ssh, kubelet] = declare_as_discovered(lab, statuses, ["containerd", "ssh", "kubelet"])?;
    assert!(containerd["files"].as_array().unwrap().contains(&json!({"path": "/etc/containerd/config.toml"})));
    assert_eq!(ssh["files"], json!([{"path": "/etc/ssh/sshd_config"}, {"path": "/etc/ssh/sshd_config.d/*.conf"}]));
    assert_eq!(kubelet["files"], json!([{"path": "/etc/kubernetes/kubelet.json"}]));
    assert_eq!([&ssh["requireEnabled"], &kubelet["requireEnabled"]], [true; 2]);

    node.run("echo '# more' | tee -a /etc/containerd/config.toml /etc/ssh/sshd_config")?;
    fails(statuses, "containerd", "FileChanged", "/etc/containerd/config.toml has changed")?;
    fails(statuses, "ssh", "FileChanged", "reload or restart it")?;
    node.run("systemctl reload ssh")?;
    all_verified(statuses, &["ssh"])?;

    // sshd's reload tests the configuration first, and fails. A reload of systemd does not reload sshd either.
    node.run("echo Nonsense > /etc/ssh/sshd_config.d/new.conf")?;
    fails(statuses, "ssh", "FileChanged", "/etc/ssh/sshd_config.d/new.conf was added")?;
    let began = Instant::now();
    assert!(node.run("systemctl reload ssh").is_err());
    node.run("systemctl daemon-reload; systemctl daemon-reexec")?;
    await_renewals(&lab.cluster, "n1", 2)?;
    assert_never_true(statuses, &receipt_key("ssh"), began);
    assert_never_true(statuses, &receipt_key("containerd"), began);
    node.run("rm /etc/ssh/sshd_config.d/new.conf")?;
    all_verified(statuses, &["ssh"]).map(drop)
}

fn a_reload_counts_only_if_it_was_the_daemons_own_and_the_file_parses(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let name = "systemd-logind";
    // systemd records a change of state for a D-Bus service whenever it has looked up the service's name again.
    node.write_unit("systemd-logind.service.d/dbus.conf", "[Service]\nType=dbus\nExecReload=/bin/true\n")?;
    node.run("echo '{}' > /etc/d.json; systemctl restart systemd-logind")?;
    lab.cluster
        .apply(list([on_n1(name, json!({})), receipt_with(name, json!({"files": [{"path": "/etc/d.json"}]}))]))?;
    all_verified(statuses, &[name])?;
    node.run("echo '[]' > /etc/d.json")?;
    fails(statuses, name, "FileChanged", "/etc/d.json has changed")?;
    let began = Instant::now();
    for script in ["systemctl daemon-reload", "echo '[' > /etc/d.json; systemctl reload systemd-logind"] {
        node.run(script)?;
        await_renewals(&lab.cluster, "n1", 2)?;
    }
    assert_never_true(statuses, &receipt_key(name), began);
    fails(statuses, name, "FileChanged", "syntax error")?;
    node.run("echo '[1]' > /etc/d.json; systemctl reload systemd-logind")?;
    all_verified(statuses, &[name]).map(drop)
}

fn a_pinned_file_must_have_its_digest_and_a_file_that_may_have_changed_unseen_is_stale(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    node.run("mkdir -p /etc/d/sub /etc/late /etc/gone; cd /etc; echo 1 | tee d/a d/sub/b late/a gone/a gone/b")?;
    start(lab, &[("pinned", "ExecStart=/bin/sleep inf")])?;
    node.run("sleep 0.2; touch /etc/late/a; rm /etc/gone/b")?;
    let of_file = node.run("sha256sum < /etc/d/a | cut -c -64")?;
    let of_directory = node.run("find /etc/d -type f | LC_ALL=C sort | xargs sha256sum | sha256sum | cut -c -64")?;
    let declaring = |name, file: Value| receipt_with(name, json!({"daemon": "pinned", "files": [file]}));
    lab.cluster.apply(list([
        on_n1("pinned", json!({})),
        declaring("file", json!({"path": "/etc/d/a", "sha256": of_file})),
        declaring("directory", json!({"path": "/etc/d", "sha256": of_directory})),
        declaring("late", json!({"path": "/etc/late/a"})),
        declaring("gone", json!({"path": "/etc/gone/*"})),
    ]))?;
    all_verified(statuses, &["file", "directory"])?;
    fails(statuses, "late", "FileChanged", "/etc/late/a may have changed")?;
    fails(statuses, "gone", "FileChanged", "may have been removed from /etc/gone")?;
    assert!(refusal(lab.cluster.apply(declaring("deep", json!({"path": "/etc/**/a"})))).contains("only wildcards"));

    node.run("echo 2 > /etc/d/a; systemctl restart pinned")?;
    fails(statuses, "file", "WrongFileDigest", &node.run("sha256sum < /etc/d/a | cut -c -64")?)?;
    fails(statuses, "directory", "WrongFileDigest", "/etc/d has SHA-256")?;
    all_verified(statuses, &["late", "gone"])?;
    node.run("echo 1 > /etc/d/a")?;
    fails(statuses, "file", "FileChanged", "/etc/d/a has changed")
}

fn no_object_has_the_digest_of_a_private_file_or_a_secret_argument(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let unit = "/etc/systemd/system/lab-private.service";
    node.run(
        "mkdir -m 700 /etc/closed; echo 1 > /etc/closed/open; echo PIN=1 > /etc/private.env; chmod 600 /etc/private.env
        install -m 700 /bin/dash /opt/private; echo secret >> /opt/private",
    )?;
    let command = "/opt/private -c 'sleep inf; true' --token=hunter2";
    start(lab, &[("lab-private", &format!("EnvironmentFile=/etc/private.env\nExecStart={command}"))])?;
    node.run(&format!("chmod 600 {unit}; systemctl restart lab-private"))?;
    let argv = json!(["/opt/private", "-c", "*", "--token=*"]);
    let wrong = "0".repeat(64);
    let files = json!([{"path": "/etc/closed/open", "sha256": wrong}, {"path": "/etc/private.env", "sha256": wrong}]);
    let pinned =
        json!({"daemon": "lab-private", "unitSha256": wrong, "executable": {"sha256": [wrong]}, "files": files});
    let declarations = [receipt_with("lab-private", json!({"argv": argv})), receipt_with("pinned", pinned)];
    lab.cluster.apply(list([on_n1("lab-private", json!({}))].into_iter().chain(declarations)))?;
    all_verified(statuses, &["lab-private"])?;
    let digests = || node.run(&format!("sha256sum {unit} /opt/private /etc/private.env /etc/closed/open | cut -c -8"));
    let before = digests()?;
    node.run("echo PIN=2 > /etc/private.env; echo 2 > /etc/closed/open")?;
    fails(statuses, "lab-private", "FileChanged", "/etc/private.env has changed")?;
    People::of(&lab.cluster)?.proposer.nodevouch("propose restart lab-private --name private")?;

    let objects = eventually(|| {
        let objects = lab.cluster.run("get nodevouch --output json")?;
        let words = ["WrongUnitDigest", "WrongDigest", "WrongFileDigest", "\"nodeCount\""];
        anyhow::ensure!(words.iter().all(|word| objects.contains(word)), "{objects}");
        Ok(objects)
    })?;
    for secret in before.lines().chain(digests()?.lines()).chain(["hunter2"]) {
        assert!(!objects.contains(secret), "{secret} is in {objects}");
    }
    Ok(())
}

fn inventory_shows_the_node_whose_configuration_is_the_odd_one_out(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let viewer = People::of(&lab.cluster)?.approver;
    examples(lab, statuses)?;
    let groups = |wanted: usize| {
        eventually(|| {
            let groups: Vec<Value> = serde_json::from_str(&viewer.nodevouch("inventory sshd -o json")?)?;
            let is_settled = |group: &Value| group["reason"].is_null() && group["running"].is_string();
            anyhow::ensure!(groups.len() == wanted && groups.iter().all(is_settled), "{groups:?}");
            Ok(groups)
        })
    };
    groups(1)?;
    lab.node(2).run("echo 'MaxAuthTries 99' >> /etc/ssh/sshd_config; systemctl restart ssh")?;
    let [one, other] = &groups(2)?[..] else { unreachable!() };
    assert!(one["unit"].is_string() && one["unit"] == other["unit"] && one["config"] != other["config"]);
    eprintln!("{}", viewer.nodevouch("inventory sshd")?);
    Ok(())
}
