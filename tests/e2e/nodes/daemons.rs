//! Unmodified Debian daemons, broken and mended.

use std::time::Instant;

use anyhow::Result;
use nodevouch_lab::{
    Nodes, Statuses,
    shell::{Run, eventually},
};

use super::{examples, only_on, verified};
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Nodes>); 11] = tests![
    kubectl_get_shows_the_verdict_and_the_counts,
    a_stopped_daemon_is_false_on_its_node_until_it_is_started,
    a_kill_shows_even_though_systemd_restarts_the_daemon_at_once,
    a_killed_daemon_is_false_until_it_is_started,
    a_daemon_run_as_another_user_is_false,
    a_replaced_binary_fails_the_receipt_until_a_restart,
    a_receipt_that_names_another_executable_is_false,
    a_unit_file_that_others_can_write_fails_the_receipt,
    a_crash_loop_stays_false_until_the_daemon_stays_up,
    check_gives_the_reporters_verdicts_on_the_node,
    check_without_root_verifies_identities_but_not_probes_or_receipts,
];

const EXPORTER: &str = "prometheus-node-exporter";

fn kubectl_get_shows_the_verdict_and_the_counts(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    examples(lab, statuses)?;
    let table = lab.cluster.run("get daemonidentity sshd")?;
    let words: Vec<_> =
        table.lines().map(|line| line.split_whitespace().take(9).collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(
        words,
        ["NAME UNIT USER READY REASON NODES VERIFIED FAILED UNKNOWN", "sshd sshd.service root True Verified 2 2 0 0"]
    );
    Ok(())
}

fn a_stopped_daemon_is_false_on_its_node_until_it_is_started(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    examples(lab, statuses)?;

    for (name, unit, node) in [
        ("node-exporter", EXPORTER, lab.node(1)),
        ("sshd", "ssh", lab.node(2)),
        ("containerd", "containerd", lab.node(2)),
    ] {
        node.run(&format!("systemctl stop {unit}"))?;
        for key in [identity_key(name), receipt_key(name)] {
            blames(statuses, &key, "False/UnitInactive", &node.name())?;
        }
        node.run(&format!("systemctl start {unit}"))?;
        verified(statuses, name)?;
    }
    Ok(())
}

fn a_kill_shows_even_though_systemd_restarts_the_daemon_at_once(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    examples(lab, statuses)?;
    let node = lab.node(1);
    let began = Instant::now();
    // systemd restarts the exporter within 100 ms.
    node.run(&format!("kill -KILL $(systemctl show --value --property MainPID {EXPORTER})"))?;
    for key in [identity_key("node-exporter"), receipt_key("node-exporter")] {
        let died = eventually(|| {
            let died = statuses
                .all()
                .into_iter()
                .find(|seen| seen.key == key && seen.at > began && !seen.ready().starts_with("True"));
            died.ok_or_else(|| anyhow::anyhow!("{key} has stayed True"))
        })?;
        assert_eq!((&*died.ready(), &*status(&died).problems[0].node), ("False/ProcessExited", "n1"));
    }
    verified(statuses, "node-exporter")?;
    assert_stayed_true(statuses, &identity_key("sshd"), began);
    Ok(())
}

fn a_killed_daemon_is_false_until_it_is_started(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    examples(lab, statuses)?;
    let node = lab.node(1);
    node.write_unit("ssh.service.d/test.conf", "[Service]\nRestart=no\n")?;
    node.run("systemctl kill --signal KILL ssh")?;
    let failed = blames(statuses, &identity_key("sshd"), "False/UnitFailed", "n1")?;
    assert!(status(&failed).problems[0].message.contains("ssh.service has failed (signal)"));
    node.run("rm -r /etc/systemd/system/ssh.service.d; systemctl daemon-reload; systemctl start ssh")?;
    verified(statuses, "sshd")
}

fn a_daemon_run_as_another_user_is_false(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    examples(lab, statuses)?;
    let node = lab.node(2);
    let key = identity_key("node-exporter");
    node.write_unit(&format!("{EXPORTER}.service.d/test.conf"), "[Service]\nUser=nobody\n")?;
    node.run(&format!("systemctl restart {EXPORTER}"))?;
    let wrong = blames(statuses, &key, "False/WrongUser", "n2")?;
    assert!(status(&wrong).problems[0].message.contains("runs as user nobody (65534), expected prometheus"));
    blames(statuses, &receipt_key("node-exporter"), "False/WrongUser", "n2")?;

    // The unit file is right again, but the running process still has the wrong user.
    node.run(&format!("rm -r /etc/systemd/system/{EXPORTER}.service.d; systemctl daemon-reload"))?;
    await_renewals(&lab.cluster, "n2", 1)?;
    assert_never_true(statuses, &key, wrong.at);
    node.run(&format!("systemctl restart {EXPORTER}"))?;
    verified(statuses, "node-exporter")
}

fn a_replaced_binary_fails_the_receipt_until_a_restart(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    examples(lab, statuses)?;
    for (name, unit, path, node) in [
        ("sshd", "ssh", "/usr/sbin/sshd", lab.node(1)),
        ("containerd", "containerd", "/usr/bin/containerd", lab.node(2)),
    ] {
        let began = Instant::now();
        node.run(&format!("cp -p {path} {path}.new; mv {path}.new {path}"))?;
        blames(statuses, &receipt_key(name), "False/ExecutableReplaced", &node.name())?;
        assert_stayed_true(statuses, &identity_key(name), began);
        node.run(&format!("systemctl restart {unit}"))?;
        verified(statuses, name)?;
    }
    Ok(())
}

fn a_receipt_that_names_another_executable_is_false(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    examples(lab, statuses)?;

    lab.cluster.apply(receipt("sshd", "/usr/bin/ssh"))?;
    statuses.until(&receipt_key("sshd"), "False/WrongExecutable").map(drop)
}

fn a_unit_file_that_others_can_write_fails_the_receipt(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    examples(lab, statuses)?;
    let drop_ins = "/etc/systemd/system/containerd.service.d";
    for (name, spoil, mend) in [
        (
            "sshd",
            "chmod o+w /lib/systemd/system/ssh.service".to_owned(),
            "chmod o-w /lib/systemd/system/ssh.service".to_owned(),
        ),
        ("containerd", format!("chown nobody {drop_ins}"), format!("chown root {drop_ins}")),
    ] {
        lab.node(1).run(&spoil)?;
        blames(statuses, &receipt_key(name), "False/UnitFileUntrusted", "n1")?;
        lab.node(1).run(&mend)?;
        verified(statuses, name)?;
    }
    Ok(())
}

fn a_crash_loop_stays_false_until_the_daemon_stays_up(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let key = identity_key("flaky");
    let script = "test -e /run/mended && exec sleep inf; sleep 2; exit 1";
    node.write_unit(
        "flaky.service",
        &format!(
            "[Unit]\nStartLimitIntervalSec=0\n[Service]\nRestart=always\nRestartSec=0\nExecStart=sh -c '{script}'\n"
        ),
    )?;
    lab.cluster.apply(identity("flaky", only_on("n1", "flaky", "root")))?;
    node.run("systemctl start flaky")?;
    let looping = blames(statuses, &key, "False/CrashLooping", "n1")?;
    // The report's sequence number, and its count of restarts, which is rounded down to a power of two in a loop.
    let reported = || {
        let fields = lab.cluster.run("get nodereport n1 --output jsonpath={.status.sequence},{..unit.restarts}")?;
        let (sequence, restarts) = fields.split_once(',').unwrap();
        anyhow::Ok((sequence.parse::<u32>()?, restarts.parse::<u32>()?.ilog2()))
    };
    let (first_sequence, first_power) = reported()?;
    eventually(|| holds!(node.run("systemctl show --value --property NRestarts flaky")?.parse::<u32>()? >= 7))?;
    assert_eq!(readies(statuses, &key, looping.at), ["False/CrashLooping"]);
    let (sequence, power) = reported()?;
    // One more write is allowed, because on a busy machine the report can change once more after the loop is found.
    assert!(sequence - first_sequence <= power - first_power + 1, "each crash cost a write");
    node.run("touch /run/mended")?;
    statuses.until(&key, "True").map(drop)
}

/// Runs `nodevouch check` of the examples on n2. `prefix` goes before it in the shell.
fn check_examples(lab: &Nodes, prefix: &str) -> Result<String> {
    let node = lab.node(2);
    node.install_binary()?;
    let manifests = lab.cluster.run("create --dry-run=client --output yaml --filename examples")?;
    node.command(&format!("{prefix} nodevouch check -f -"))?.feed(manifests.as_bytes())
}

fn check_gives_the_reporters_verdicts_on_the_node(lab: &Nodes, _: &Statuses) -> Result<()> {
    assert_eq!(check_examples(lab, "systemctl restart ssh;")?.matches("Verified").count(), 6);

    let stopped = refusal(check_examples(lab, "systemctl stop ssh;"));
    assert!(stopped.starts_with(" exit status: 1") && stopped.matches("UnitInactive").count() == 2, "{stopped}");
    Ok(())
}

fn check_without_root_verifies_identities_but_not_probes_or_receipts(lab: &Nodes, _: &Statuses) -> Result<()> {
    let unprivileged = refusal(check_examples(lab, "setpriv --reuid nobody"));
    assert!(
        unprivileged.matches("Running").count() == 2 && unprivileged.matches("AccessDenied").count() == 4,
        "{unprivileged}"
    );
    Ok(())
}
