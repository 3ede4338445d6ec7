//! A node that runs OpenRC. Each test reboots n2 into it.

use std::time::Instant;

use anyhow::Result;
use nodevouch_api::Grade;
use nodevouch_lab::{
    Nodes, Statuses,
    node::{Init, Node},
    shell::Run,
};
use serde_json::json;

use super::{only_on, reported, transitions::approved, verified};
use crate::{Test, people::*, support::*};

pub const ALL: [(&str, Test<Nodes>); 3] = tests![
    a_receipt_does_not_outlive_a_reboot_and_is_written_again_under_openrc,
    each_kind_of_service_gets_its_reason_when_it_starts_and_when_it_dies,
    with_openrc_enabled_each_action_runs_outside_the_executors_pod,
];

fn write_script(node: &Node, name: &str, body: &str) -> Result<()> {
    let install = format!("install -m 755 /dev/stdin /etc/init.d/{name}");
    node.command(&install)?.feed(format!("#!/sbin/openrc-run\n{body}\n").as_bytes()).map(drop)
}

/// Reboots n2 into OpenRC, and waits until containerd is verified there.
fn boot_openrc(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    lab.cluster.run("apply --filename examples/containerd.yaml")?;
    verified(statuses, "containerd")?;
    let node = lab.node(2);
    node.power_off()?;
    statuses.until(&identity_key("containerd"), "Unknown")?;
    node.boot_with(Init::Openrc)?;
    verified(statuses, "containerd")
}

const SLEEPS: &str = "command=/bin/sleep\ncommand_args=inf\ncommand_user=nobody";
const SUPERVISED: &str = "supervisor=supervise-daemon\nrespawn_delay=1";

fn a_receipt_does_not_outlive_a_reboot_and_is_written_again_under_openrc(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(2);
    let key = receipt_key("hooked");
    let path = "/var/lib/hooked/active.json";
    let hook = format!("/usr/local/bin/nodevouch receipt write --daemon hooked {path}");
    node.install_binary()?;
    node.run(&format!("install -d -o nobody /var/lib/hooked; {hook} --pid $$"))?;
    let hooks = format!(
        "start_post() {{\n  [ -e /run/forget ] && return\n  ewaitfile 5 /run/openrc/options/hooked/child_pid\n  \
         {hook} --pid $(service_get_value child_pid)\n}}\nstop_pre() {{ pid=$(service_get_value child_pid); }}\n\
         stop_post() {{ {hook} --stopped --signal SIGTERM --pid $pid; }}"
    );
    boot_openrc(lab, statuses)?;
    write_script(&node, "hooked", &format!("{SLEEPS}\n{SUPERVISED}\n{hooks}"))?;
    let began = Instant::now();
    let script = node.run("sha256sum /etc/init.d/hooked | cut -c -64")?;
    let spec = json!({"daemon": "hooked", "path": path, "executable": {"path": "/bin/sleep"}, "requireEnabled": true, "unitSha256": script});
    lab.cluster.apply(list([
        identity("hooked", only_on("n2", "hooked", "nobody")),
        object("StartupReceipt", "hooked", spec),
    ]))?;
    for (act, ready) in [
        ("true", "False/UnitInactive"),
        ("touch /run/forget; rc-service hooked start", "False/ReceiptFromOtherBoot"),
        ("rm /run/forget; rc-service hooked restart", "False/UnitNotEnabled"),
    ] {
        node.run(act)?;
        statuses.until(&key, ready)?;
    }
    assert_never_true(statuses, &key, began);
    node.run("rc-update add hooked default")?;
    assert_eq!(status(&statuses.until(&key, "True")?).details.grade, Some(Grade::HookAuthored));
    for (act, ready) in [
        ("rc-service hooked stop", "False/StoppedGracefully"),
        ("rc-service hooked start", "True"),
        // supervise-daemon brings it back, and runs no hook.
        ("kill -KILL $(cat /run/openrc/options/hooked/child_pid)", "False/ReceiptProcessGone"),
        ("rc-service hooked stop", "False/StopUnproven"),
    ] {
        node.run(act)?;
        statuses.until(&key, ready)?;
    }
    Ok(())
}

fn each_kind_of_service_gets_its_reason_when_it_starts_and_when_it_dies(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    boot_openrc(lab, statuses)?;
    let node = lab.node(2);
    let background = format!("{SLEEPS}\ncommand_background=yes\npidfile=/run/elsewhere-$RC_SVCNAME");
    let impostor = format!("{SLEEPS}\n{SUPERVISED}\nPATH=/opt/impostor:$PATH");
    node.run("install -D /sbin/supervise-daemon /opt/impostor/supervise-daemon")?;
    let cases = [
        ("supervised", &*format!("{SLEEPS}\n{SUPERVISED}"), "nobody", "Running", "Started"),
        ("other-user", &format!("{SLEEPS}\n{SUPERVISED}"), "root", "WrongUser", "WrongUser"),
        ("background", &background, "nobody", "Running", "SupervisorUntrusted"),
        ("impostor", &impostor, "nobody", "Running", "SupervisorUntrusted"),
        ("one-shot", "start() { true; }", "root", "ProcessUnknown", "ProcessUnknown"),
        (
            "loops",
            &format!("command=/bin/sleep\ncommand_args=0.2\n{SUPERVISED}\nrespawn_max=0"),
            "root",
            "CrashLooping",
            "CrashLooping",
        ),
    ];
    for (name, script, ..) in cases {
        write_script(&node, name, script)?;
    }
    // Start sshd as a boot would. Debian's rc-service runs a SysV script without telling OpenRC.
    node.run("openrc-run /etc/init.d/ssh start")?;
    node.run(&format!(
        "for service in {}; do rc-service $service start; done",
        cases.map(|(name, ..)| name).join(" ")
    ))?;
    let declared =
        cases.map(|(name, _, user, ..)| [identity(name, only_on("n2", name, user)), receipt(name, "/bin/sleep")]);
    let stock = [("sshd", "sshd.service"), ("absent", "absent")]
        .map(|(name, unit)| identity(name, only_on("n2", unit, "root")));
    lab.cluster.apply(list(declared.into_iter().flatten().chain(stock)))?;
    reported(lab, "n2", "DaemonIdentity", &cases.map(|(name, _, _, reason, _)| (name, reason)))?;
    reported(lab, "n2", "StartupReceipt", &cases.map(|(name, .., reason)| (name, reason)))?;
    reported(lab, "n2", "DaemonIdentity", &[("sshd", "Running"), ("absent", "UnitNotFound")])?;

    // OpenRC goes on calling all three started.
    node.run("kill -KILL $(cat /run/sshd.pid /run/elsewhere-background /run/supervise-supervised.pid)")?;
    reported(lab, "n2", "DaemonIdentity", &[("sshd", "ProcessExited"), ("background", "ProcessExited")])?;
    reported(lab, "n2", "StartupReceipt", &[("supervised", "SupervisorUntrusted")])?;
    node.run("test -L /run/openrc/started/background").map(drop)
}

fn with_openrc_enabled_each_action_runs_outside_the_executors_pod(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    boot_openrc(lab, statuses)?;
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let node = lab.node(2);
    let reloads = "extra_started_commands=reload\nreload() { touch /run/reloaded; }";
    write_script(&node, "lab-rc", &format!("{SLEEPS}\ncommand_background=yes\npidfile=/run/lab-rc.pid\n{reloads}"))?;
    write_script(&node, "lab-needs", &format!("{SLEEPS}\n{SUPERVISED}\ndepend() {{ need lab-rc; }}"))?;
    node.run("rc-update -u; rc-service lab-needs start")?;
    cluster.apply(identity("lab-rc", only_on("n2", "lab-rc", "nobody")))?;
    let key = identity_key("lab-rc");
    let pid = || node.run("cat /run/lab-rc.pid");
    let carry_out = |name: &str, daemon: &str, action: &str, end: &str| {
        approved(&people, proposal(name, daemon, json!({"action": action, "nodeName": "n2"})))?;
        phase(cluster, name, end)
    };
    statuses.until(&key, "True")?;
    people.proposer.apply(proposal("unprivileged", "lab-rc", json!({"nodeName": "n2"})))?;
    assert!(phase(cluster, "unprivileged", "Rejected")?.message.contains("set executor.openrc"));
    lab.install("--set executor.openrc=true,executor.maxUnavailable=2")?;

    let first = pid()?;
    let units = carry_out("restart", "lab-rc", "Restart", "Succeeded")?.facts.unwrap().units;
    assert_eq!(json!(units), json!(["lab-needs.service", "lab-rc.service"]));
    let second = pid()?;
    let setting = |pid: &str| {
        node.run(&format!("cd /proc/{pid}; readlink ns/*; cat cgroup oom_score_adj; grep -E 'Seccomp|NoNew' status"))
    };
    assert!(first != second && setting(&second)? == setting("1")?, "{}", setting(&second)?);
    carry_out("reload", "lab-rc", "Reload", "Succeeded")?;
    assert_eq!(pid()?, second);
    node.run(&format!("rm /run/reloaded; kill -KILL {second}"))?;
    statuses.until(&key, "False")?;
    carry_out("start", "lab-rc", "Start", "Succeeded")?;
    assert!(refusal(people.admin.nodevouch("propose apply-change lab-rc --set Nice=1")).contains("as under OpenRC"));
    carry_out("stop", "lab-rc", "Stop", "Succeeded")?;
    statuses.until(&key, "Unknown/Overridden")?;
    carry_out("lift", "lab-rc", "LiftOverride", "Succeeded")?;
    assert!(node.run("rc-service lab-needs status").is_err());
    carry_out("again", "lab-rc", "Start", "Succeeded")?;
    node.run("rc-service lab-needs status")?;
    carry_out("runtime", "containerd", "Restart", "Succeeded")?;
    nothing_is_held(cluster)
}
