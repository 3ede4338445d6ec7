//! Reboots by proposal.

use nodevouch_api::{Phase, ProposalStatus};
use rustix::process::Signal;
use serde::Deserialize;

use super::*;
use crate::people::*;

pub const ALL: [(&str, Test<Vm>); 4] = tests![
    a_node_with_another_build_of_its_kernel_is_drained_rebooted_and_proven,
    a_daemon_that_does_not_start_after_the_reboot_fails_it_and_is_named,
    the_node_reboots_once_though_the_operator_is_killed_at_each_step,
    the_node_reboots_at_most_once_though_the_executor_is_killed_at_each_step,
];

/// Starts, enables and declares `lab-booted`, which writes down each boot.
pub(super) fn count_boots(lab: &Vm, statuses: &Statuses) -> Result<()> {
    shorten_shutdowns(lab)?;
    let note = "ExecStartPre=/bin/sh -c 'cat /proc/sys/kernel/random/boot_id >> /var/lib/lab-boots'";
    lab.run("rm -f /var/lib/lab-boots")?;
    sleeper(lab, statuses, "lab-booted", note)?;
    lab.run("systemctl enable lab-booted; touch /run/reboot-required")?;
    await_reboot_condition(&lab.cluster, "n1", "True").map(drop)
}

pub(super) fn reboots(lab: &Vm) -> Result<usize> {
    Ok(lab.until("sort -u /var/lib/lab-boots")?.lines().count() - 1)
}

/// Runs a pod that a drain evicts.
fn start_workload(lab: &Vm) -> Result<()> {
    let account = lab.cluster.get("serviceaccount default")?;
    let owner =
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "name": "default", "uid": account["metadata"]["uid"]});
    let metadata = json!({"name": "workload", "labels": {"lab": ""}, "ownerReferences": [owner]});
    let spec = json!({"terminationGracePeriodSeconds": 1, "containers": [{"name": "c", "image": "localhost/pause:1"}]});
    lab.cluster.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))?;
    within(BOOT_PATIENCE, || lab.cluster.run("wait pod/workload --for condition=Ready")).map(drop)
}

/// Has a reboot proposed and approved. Gives what the approver is shown.
pub(super) fn approve_reboot(lab: &Vm, name: &str, flags: &str) -> Result<String> {
    let People { admin, approver, .. } = People::of(&lab.cluster)?;
    let shown = admin.nodevouch(&format!("propose reboot --if-required --name {name} --soak 5s {flags}"))?;
    approver.nodevouch(&format!("approve {name} --yes")).map(|_| shown)
}

fn status_of(lab: &Vm, name: &str) -> Result<ProposalStatus> {
    Ok(ProposalStatus::deserialize(&lab.cluster.get(&format!("proposal {name}"))?["status"])?)
}

pub(super) fn await_end(lab: &Vm, name: &str) -> Result<ProposalStatus> {
    within(2 * BOOT_PATIENCE, || {
        status_of(lab, name).and_then(|status| holds!(status.phase.is_final(), "{status:#?}").map(|()| status))
    })
}

fn a_node_with_another_build_of_its_kernel_is_drained_rebooted_and_proven(lab: &Vm, statuses: &Statuses) -> Result<()> {
    let install = |image: &[u8]| lab.command("cat > /boot/new; mv /boot/new /boot/vmlinuz-$(uname -r)")?.feed(image);
    let running = lab.kernel()?;
    install(&running)?;
    // A package of headers makes a directory of modules, and is no kernel.
    lab.run("mkdir -p /lib/modules/99.0.0-1-amd64/build")?;
    count_boots(lab, statuses)?;
    assert_eq!(await_reboot_condition(&lab.cluster, "n1", "True")?, "True/SentinelFile: /run/reboot-required exists");
    lab.run("touch /lib/modules/99.0.0-1-amd64/modules.builtin")?;
    await_reboot_condition(&lab.cluster, "n1", "True/NewerKernel: kernel 99.0.0-1-amd64 is installed")?;
    lab.run("rm -r /lib/modules/99.*")?;
    let mut rebuilt = running.clone();
    let build_number = running.windows(6).position(|bytes| bytes == b"#1 SMP").unwrap() + 1;
    rebuilt[build_number] = b'2';
    install(&rebuilt)?;
    await_reboot_condition(&lab.cluster, "n1", "True/NewerKernel: another build")?;
    // The guest always boots the same kernel, so that one is installed again as it shuts down.
    lab.command("cat > /boot/running")?.feed(&running)?;
    write_service(
        lab,
        "lab-firmware",
        "ExecStart=/usr/bin/sleep inf\nExecStop=/bin/sh -c 'mv /boot/running /boot/vmlinuz-%v'",
    )?;
    lab.run("systemctl start lab-firmware")?;
    start_workload(lab)?;

    let began = Instant::now();
    let shown = approve_reboot(lab, "p", "")?;
    assert!(shown.contains("drain Evict") && !shown.contains("Warning"), "{shown}");
    // Until this proposal takes the node, the NodeTransition may still be that of an earlier test.
    let uid = lab.cluster.run("get proposal p --output jsonpath={.metadata.uid}")?;
    within(BOOT_PATIENCE, || {
        let transition = lab.cluster.run("get nodetransition n1 --output jsonpath={.spec.stage}/{.spec.id}")?;
        holds!(transition.starts_with(&format!("Act/{uid}")), "{transition}")
    })?;
    assert_eq!(lab.cluster.run("get pod workload --ignore-not-found")?, "");
    let status = await_end(lab, "p")?;
    eprintln!("{shown}\nThe reboot was proven after {:.0?}\n{}", began.elapsed(), nodevouch(lab, "history")?);
    assert_eq!((status.phase, reboots(lab)?), (Phase::Succeeded, 1), "{status:#?}");
    await_reboot_condition(&lab.cluster, "n1", "False/UpToDate")?;
    nothing_is_held(&lab.cluster)
}

fn a_daemon_that_does_not_start_after_the_reboot_fails_it_and_is_named(lab: &Vm, statuses: &Statuses) -> Result<()> {
    count_boots(lab, statuses)?;
    sleeper(lab, statuses, "lab-forgotten", "")?;
    let shown = approve_reboot(lab, "p", "--timeout 4m")?;
    assert!(shown.contains("NotEnabled") && shown.contains("may not come back: lab-forgotten\n"), "{shown}");
    let status = await_end(lab, "p")?;
    eprintln!("{}", status.message);
    assert!(
        status.message.starts_with("on n1: after the reboot, DaemonIdentity/lab-forgotten is UnitInactive"),
        "{status:#?}"
    );
    assert_eq!((status.phase, reboots(lab)?), (Phase::Failed, 1));
    nothing_is_held(&lab.cluster)
}

/// Calls `strike` at each step of the proposal `p` that can be seen, until that has ended. Gives those steps.
fn at_each_step(lab: &Vm, strike: impl Fn() -> Result<()>) -> Result<Vec<String>> {
    let read = |kind, fields| lab.cluster.run(&format!("get {kind} n1 --ignore-not-found --output jsonpath={fields}"));
    let mut steps = Vec::new();
    within(3 * BOOT_PATIENCE, || {
        let transition = read("nodetransition", "{.spec.stage}/{.status.current.step}/{.spec.result.reason}")?;
        let node = read("node", "cordoned={.spec.unschedulable},boot={.status.nodeInfo.bootID}")?;
        let step = format!("{transition} {node}");
        if !steps.contains(&step) {
            strike()?;
            steps.push(step);
        }
        holds!(status_of(lab, "p")?.phase.is_final(), "{steps:#?}")
    })?;
    eprintln!("Killed at {steps:#?}");
    Ok(steps)
}

fn the_node_reboots_once_though_the_operator_is_killed_at_each_step(lab: &Vm, statuses: &Statuses) -> Result<()> {
    count_boots(lab, statuses)?;
    start_workload(lab)?;
    approve_reboot(lab, "p", "")?;
    let steps = at_each_step(lab, || {
        lab.cluster.state.process("operator")?.end(Signal::KILL)?;
        lab.start_operator()
    })?;
    for step in ["Prepare/", "Act/Proving", "Act/Succeeded/ cordoned=true"] {
        assert!(steps.iter().any(|seen| seen.starts_with(step)), "{steps:#?}");
    }
    let status = await_end(lab, "p")?;
    assert_eq!((status.phase, reboots(lab)?), (Phase::Succeeded, 1), "{status:#?}");
    nothing_is_held(&lab.cluster)
}

/// Each step is held open by something real: the drain by a pod that it waits for, the request by a stopped logind, and
/// the shutdown by an inhibitor lock such as the kubelet takes.
fn the_node_reboots_at_most_once_though_the_executor_is_killed_at_each_step(
    lab: &Vm,
    statuses: &Statuses,
) -> Result<()> {
    let kill = || lab.until("kill -KILL $(pgrep --full '^[^ ]*nodevouch-node executor')");
    let await_step = |name: &str, step: &str| {
        let wanted = format!("{name}/{step}");
        let current = "get nodetransition n1 --output jsonpath={.status.current.proposal}/{.status.current.step}";
        within(BOOT_PATIENCE, || holds!(lab.cluster.run(current)? == wanted))
    };
    let signal_logind = |signal: &str| lab.run(&format!("systemctl kill --signal {signal} systemd-logind"));
    count_boots(lab, statuses)?;
    lab.run(
        "printf '[Login]\\nInhibitDelayMaxSec=10min' | install -D /dev/stdin /run/systemd/logind.conf.d/lab.conf
        systemctl restart systemd-logind",
    )?;

    // Between the journal and the request. logind cannot tell who has asked once the executor is gone, and refuses.
    signal_logind("STOP")?;
    approve_reboot(lab, "unanswered", "")?;
    lab.until(r#"tail -1 /var/lib/nodevouch/executor/private/journal.jsonl | grep '"began".*"unanswered"'"#)?;
    kill()?;
    signal_logind("CONT")?;
    let status = await_end(lab, "unanswered")?;
    assert_eq!((status.reason.unwrap().to_string(), reboots(lab)?), ("Interrupted".into(), 0), "{status:#?}");

    start_workload(lab)?;
    lab.run("systemd-run --unit lab-inhibitor systemd-inhibit --what shutdown --mode delay sleep inf")?;
    lab.until("systemd-inhibit --list | grep sleep.inf")?;
    approve_reboot(lab, "p", "--wait-for-pods lab=")?;
    await_step("p", "Prepared")?;
    kill()?;
    lab.cluster.run("delete pod workload")?;
    await_step("p", "Proving")?;
    kill()?;
    lab.until("busybox wget -q -O /dev/null http://127.0.0.1:19472/livez")?;
    assert_eq!(reboots(lab)?, 0);
    lab.run("systemctl stop --no-block lab-inhibitor")?;
    lab.until("test $(sort -u /var/lib/lab-boots | wc -l) = 2")?;
    kill()?;
    await_step("p", "Succeeded")?;
    kill()?;
    let status = await_end(lab, "p")?;
    assert_eq!((status.phase, reboots(lab)?), (Phase::Succeeded, 1), "{status:#?}");
    nothing_is_held(&lab.cluster)
}
