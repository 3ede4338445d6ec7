//! Receipts' files under the real systemd.

use std::{collections::BTreeMap, fs, time::Instant};

use anyhow::Result;
use nodevouch_api::Grade;
use nodevouch_evidence::receipt::Receipt;
use nodevouch_lab::{
    Nodes, Statuses, build,
    node::Node,
    shell::{Run, eventually},
};
use serde_json::{Value, json};

use super::{only_on, reported, verified};
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Nodes>); 9] = tests![
    the_example_daemon_proves_its_start_under_the_hardened_profile,
    a_slow_start_fails_its_budget_until_a_quicker_restart,
    each_fault_of_a_receipt_or_its_unit_gets_its_reason,
    hooks_prove_the_start_and_the_stop_of_unmodified_daemons,
    a_clean_stop_of_a_run_without_a_receipt_does_not_prove_the_stop_of_an_earlier_run,
    a_changed_unit_fails_its_pin_until_it_is_pinned_again_and_restarted,
    a_replaced_executable_fails_its_pin_until_it_is_restarted_and_pinned,
    a_writer_killed_at_any_system_call_leaves_the_old_receipt_or_the_new_one,
    a_thousand_starts_leave_one_file,
];

fn example_unit() -> Result<String> {
    example("maild/maild.service")
}

/// Installs, starts and declares the example daemon on both nodes. On n2 it has these extra settings.
fn start_maild(lab: &Nodes, statuses: &Statuses, settings_on_n2: &str) -> Result<()> {
    let maild = fs::read(build::debug_binary().with_file_name("examples/maild"))?;
    for node in lab.all() {
        node.install_binary()?;
        node.command("install -D -m 755 /dev/stdin /opt/maild/maild")?.feed(&maild)?;
        node.write_unit("maild.service", &example_unit()?)?;
        node.run("mkdir /etc/maild; nodevouch keygen /etc/maild/health.key; chown mail /etc/maild/health.key")?;
    }
    lab.node(2).write_unit("maild.service.d/test.conf", &format!("[Service]\n{settings_on_n2}\n"))?;
    lab.all().try_for_each(|node| node.run("systemctl enable --now maild").map(drop))?;
    lab.cluster.run("apply --filename examples/maild/receipt.yaml")?;
    verified(statuses, "maild")
}

fn the_example_daemon_proves_its_start_under_the_hardened_profile(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let key = receipt_key("maild");
    let node = lab.node(2);
    start_maild(lab, statuses, "ExecStartPre=sleep 2\nRestart=no")?;
    let details =
        status(&statuses.wait(&key, |seen| status(seen).nodes.unwrap().verified == 2 && is_hashed(seen))?).details;
    let versions = json!(details.versions);
    let slowest = details.slowest_start.unwrap();
    let sum = node.run("sha256sum /opt/maild/maild")?;
    let expected = json!([{"version": "1.0.0", "sha256": sum[..64], "nodes": 2}]);
    assert_eq!((details.grade, versions), (Some(Grade::DaemonAuthored), expected));
    assert!(slowest.node == "n2" && slowest.start_to_active_ms >= 2000, "{slowest:?}");
    node.run("cd /proc/$(systemctl show --value --property MainPID maild)/root/proc; test -e 1 -a ! -e sys")?;

    let verify = "nodevouch receipt verify /var/lib/maild/active.json --unit maild --user mail";
    assert!(node.run(verify)?.contains("main process"));
    Ok(())
}

fn a_slow_start_fails_its_budget_until_a_quicker_restart(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let key = receipt_key("maild");
    start_maild(lab, statuses, "ExecStartPre=sleep 2\nRestart=no")?;

    let budget = |budget: Value| {
        lab.cluster.run(&format!("patch {key} --type merge --patch {}", json!({"spec": {"budget": budget}})))
    };
    for (blown, reason) in
        [(json!({"startToActive": "1999ms"}), "Start"), (json!({"startToActive": null, "bootToActive": "1s"}), "Boot")]
    {
        budget(blown)?;
        statuses.until(&key, &format!("False/{reason}BudgetExceeded"))?;
    }
    lab.all().try_for_each(|node| {
        node.run(
            "rm -rf /etc/systemd/system/maild.service.d/test.conf; systemctl daemon-reload; systemctl restart maild",
        )
        .map(drop)
    })?;
    verified(statuses, "maild")
}

fn each_fault_of_a_receipt_or_its_unit_gets_its_reason(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let key = receipt_key("maild");
    let node = lab.node(2);
    start_maild(lab, statuses, "Restart=no")?;
    let active = "/var/lib/maild/active.json";
    for (fault, reason, cure) in [
        (format!("chown root {active}"), "ReceiptWrongOwner", format!("chown mail {active}")),
        (format!("ln {active} /var/lib/link"), "ReceiptHardLinked", "rm /var/lib/link".into()),
        ("chown nobody /var/lib/maild".into(), "ReceiptDirectoryUntrusted", "chown mail /var/lib/maild".into()),
        (format!("mv {active} /var/lib/maild/aside"), "ReceiptMissing", format!("mv /var/lib/maild/aside {active}")),
        ("systemctl disable maild".into(), "UnitNotEnabled", "systemctl enable maild".into()),
        ("systemctl stop maild".into(), "StoppedGracefully", "systemctl start maild".into()),
        ("systemctl kill --signal KILL maild".into(), "StopUnproven", "systemctl start maild".into()),
    ] {
        let began = Instant::now();
        node.run(&fault)?;
        blames(statuses, &key, &format!("False/{reason}"), "n2")?;
        let contrary = if reason == "StopUnproven" { "False/StoppedGracefully" } else { "False/StopUnproven" };
        assert!(!readies(statuses, &key, began).contains(&contrary.into()));
        node.run(&cure)?;
        verified(statuses, "maild")?;
    }
    Ok(())
}

/// Starts and declares a service on n1 whose receipts are written by hooks. `options` go to the start's hook.
fn start_hooked(lab: &Nodes, name: &str, service: &str, options: &str) -> Result<()> {
    let node = lab.node(1);
    node.install_binary()?;
    let path = format!("/var/lib/{name}/active.json");
    let hook = "/usr/local/bin/nodevouch receipt write --daemon %N";
    let hooks = format!("ExecStartPost={hook} --pid $MAINPID {options} {path}\nExecStopPost={hook} --stopped {path}");
    let unit =
        format!("[Service]\nUser=nobody\nStateDirectory=%N\nEnvironment=NODEVOUCH_BOOT_ID=%b\n{service}\n{hooks}\n");
    node.write_unit(&format!("{name}.service"), &unit)?;
    node.run(&format!("systemctl start {name} || {{ journalctl --unit {name}; false; }}"))?;
    let user = if name == "dynamic-user" { name } else { "nobody" };
    let mut receipt = receipt(name, "/bin/sleep");
    receipt["spec"]["path"] = json!(path);
    lab.cluster.apply(list([identity(name, only_on("n1", name, user)), receipt]))?;
    Ok(())
}

/// A service that systemd stops with SIGKILL, and counts as having stopped cleanly.
const BRUTAL: &str = "KillSignal=KILL\nSuccessExitStatus=KILL\nExecStart=sleep inf";

fn hooks_prove_the_start_and_the_stop_of_unmodified_daemons(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let example = example_unit()?;
    let hardened = example.split("\n\n").find(|part| part.contains("ProcSubset=pid\n")).unwrap();
    let forks = "Type=forking\nRuntimeDirectory=%N\nPIDFile=/run/%N/pid\nExecStart=sh -c 'sleep inf & echo $! > /run/%N/pid; sleep 0.3'";
    let cases = [
        ("hardened", &*format!("{hardened}\nExecStart=sleep inf"), "", "Started"),
        ("forking", forks, "", "Started"),
        ("dynamic-user", "User=dynamic-user\nDynamicUser=yes\nExecStart=sleep inf", "", "Started"),
        ("execs-late", "ExecStart=sh -c 'sleep 0.5; exec sleep inf'", "--executable /bin/sleep", "Started"),
        ("execs-unseen", "ExecStart=sh -c 'sleep 3; exec sleep inf'", "", "WrongExecutable"),
        (
            "stubborn",
            "TimeoutStopSec=1\nExecStart=env --ignore-signal=TERM sleep inf",
            "--executable /bin/sleep",
            "Started",
        ),
        ("brutal", BRUTAL, "", "Started"),
    ];
    for (name, service, options, _) in cases {
        start_hooked(lab, name, service, options)?;
    }
    reported(lab, "n1", "StartupReceipt", &cases.map(|(name, _, _, reason)| (name, reason)))?;
    assert_eq!(status(&statuses.until(&receipt_key("hardened"), "True")?).details.grade, Some(Grade::HookAuthored));
    node.run(&format!("systemctl stop {}", cases.map(|(name, ..)| name).join(" ")))?;
    let stop = |name| (name, if ["stubborn", "brutal"].contains(&name) { "StopUnproven" } else { "StoppedGracefully" });
    reported(lab, "n1", "StartupReceipt", &cases.map(|(name, ..)| stop(name)))?;
    assert!(node.run("cat /var/lib/hardened/stopped.json")?.contains(r#""signal":"SIGTERM""#));
    Ok(())
}

fn a_clean_stop_of_a_run_without_a_receipt_does_not_prove_the_stop_of_an_earlier_run(
    lab: &Nodes,
    _: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    start_hooked(lab, "brutal", BRUTAL, "")?;
    node.run("systemctl stop brutal")?;
    reported(lab, "n1", "StartupReceipt", &[("brutal", "StopUnproven")])?;
    // The next run writes no receipt and stops cleanly. Its stop hook must write nothing, and must not fail.
    node.write_unit("brutal.service.d/gentle.conf", "[Service]\nKillSignal=TERM\nExecStartPost=\n")?;
    node.run("systemctl start brutal; systemctl stop brutal; test ! -e /var/lib/brutal/stopped.json")?;
    assert_eq!(node.run("systemctl show --value --property Result brutal")?, "success");
    Ok(())
}

const PINNED_UNIT: &str = "/etc/systemd/system/pinned.service";

/// The SHA-256 of these files of n1, joined together.
fn sum(lab: &Nodes, files: &str) -> Result<String> {
    lab.node(1).run(&format!("cat {files} | sha256sum | cut -c -64"))
}

/// Applies the receipt `pinned`, with the digest of its unit and those that its executable may have.
fn pin(lab: &Nodes, unit: String, executables: &[&String]) -> Result<String> {
    let executable = json!({"path": "/opt/current/pinned", "sha256": executables});
    let spec = json!({"daemon": "pinned", "executable": executable, "unitSha256": unit});
    lab.cluster.apply(object("StartupReceipt", "pinned", spec))
}

/// Starts a service with two child processes on n1, and pins its unit and its executable. Gives the latter's digest.
fn start_pinned(lab: &Nodes, statuses: &Statuses) -> Result<String> {
    let node = lab.node(1);
    node.run("install -D /bin/dash '/opt/v 1/pinned'; ln -s '/opt/v 1' /opt/current")?;
    let command = "/opt/current/pinned -c '(sleep inf; true) & (sleep inf; true) & wait'";
    node.write_unit("pinned.service", &format!("[Service]\nKillMode=process\nExecStart={command}\n"))?;
    node.run("systemctl start pinned")?;
    let digest = sum(lab, "/bin/dash")?;
    lab.cluster.apply(identity("pinned", only_on("n1", "pinned", "root")))?;
    pin(lab, sum(lab, PINNED_UNIT)?, &[&digest])?;
    assert_eq!(status(&statuses.until(&receipt_key("pinned"), "True")?).details.grade, Some(Grade::InitObserved));
    Ok(digest)
}

fn a_changed_unit_fails_its_pin_until_it_is_pinned_again_and_restarted(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let key = receipt_key("pinned");
    let unit = PINNED_UNIT;
    let old = start_pinned(lab, statuses)?;

    node.write_unit("pinned.service.d/more.conf", "[Service]\nNice=1\n")?;
    statuses.until(&key, "False/WrongUnitDigest")?;
    let both_files = sum(lab, &format!("{unit} {unit}.d/more.conf"))?;
    pin(lab, both_files, &[&old])?;
    statuses.until(&key, "False/RestartRequired")?;

    node.run("systemctl restart pinned")?;
    statuses.until(&key, "True")?;
    node.run(&format!("mv {unit}.d /opt/aside; systemctl daemon-reload"))?;
    statuses.until(&key, "False/WrongUnitDigest")?;
    pin(lab, sum(lab, unit)?, &[&old])?;
    statuses.until(&key, "False/RestartRequired")?;
    node.run(&format!(
        "mv /opt/aside {unit}.d; systemctl daemon-reload; systemctl kill pinned; systemctl restart pinned"
    ))?;
    statuses.until(&key, "False/WrongUnitDigest")?;
    Ok(())
}

fn a_replaced_executable_fails_its_pin_until_it_is_restarted_and_pinned(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    let key = receipt_key("pinned");
    let old = start_pinned(lab, statuses)?;
    node.run("cp /bin/dash /opt/next; echo >> /opt/next; mv /opt/next /opt/current/pinned")?;
    let new = sum(lab, "/opt/current/pinned")?;
    let evidence = |expected: Value| {
        eventually(|| {
            let found = lab.cluster.get("nodereport n1")?["status"]["checks"][1]["evidence"].take();
            holds!(
                json!(["executableSha256", "onDiskSha256", "staleProcesses"].map(|field| &found[field])) == expected,
                "{found}"
            )
        })
    };
    statuses.until(&key, "False/ExecutableReplaced")?;
    evidence(json!([old, new, 2]))?;
    // The service's children outlive the restart, as containerd's shims do.
    node.run("systemctl restart pinned")?;
    statuses.until(&key, "False/WrongDigest")?;
    pin(lab, sum(lab, PINNED_UNIT)?, &[&old, &new])?;
    statuses.until(&key, "True")?;
    evidence(json!([new, null, 2]))?;
    Ok(())
}

/// A shell command that writes a receipt with this version. The PID must follow it.
fn write_receipt(version: &str) -> String {
    format!("nodevouch receipt write --daemon d --version {version} /run/killed/active.json --pid")
}

/// The version in the receipt that [`write_receipt`] writes.
fn written_version(node: &Node) -> Result<String> {
    match Receipt::parse(&fs::read(node.path("/run/killed/active.json")?)?)?.event {
        nodevouch_evidence::receipt::Event::Started { version, .. } => Ok(version),
        event => anyhow::bail!("{event:?}"),
    }
}

fn a_writer_killed_at_any_system_call_leaves_the_old_receipt_or_the_new_one(lab: &Nodes, _: &Statuses) -> Result<()> {
    let node = lab.node(1);
    node.install_binary()?;
    let trace =
        node.run(&format!("mkdir /run/killed; strace -qq -o /run/trace {} $$; cat /run/trace", write_receipt("old")))?;
    let (mut made, mut endings) = (BTreeMap::<_, u32>::new(), BTreeMap::<_, u32>::new());
    let calls = trace.lines().map(|line| {
        let call = line.split('(').next().unwrap();
        (line, call, *made.entry(call).and_modify(|count| *count += 1).or_insert(1))
    });
    for (line, call, nth) in calls.skip_while(|(line, ..)| !line.contains("\"/run/killed\"")) {
        let kill = format!("strace -qq -o /dev/null -e inject={call}:signal=KILL:when={nth}");
        assert_eq!(node.run(&format!("{kill} {} $$ || echo $?", write_receipt("new")))?, "137", "{line}");
        *endings.entry(written_version(&node)?).or_default() += 1;
        node.run(&format!("{} $$", write_receipt("old")))?;
        assert_eq!(written_version(&node)?, "old");
    }
    assert!(endings.len() == 2 && endings["old"] > 8 && endings["new"] > 2, "{endings:?}");

    assert_eq!(node.run("ls -A /run/killed")?, "active.json");
    Ok(())
}

fn a_thousand_starts_leave_one_file(lab: &Nodes, _: &Statuses) -> Result<()> {
    let node = lab.node(1);
    node.install_binary()?;
    node.run("mkdir /run/killed")?;
    let restarts =
        format!("for n in $(seq 1000); do sleep inf & {} $!; kill $!; done; ls -A /run/killed", write_receipt("$n"));
    assert_eq!([node.run(&restarts)?, written_version(&node)?], ["active.json", "1000"]);
    Ok(())
}
