//! Tier 3: one Debian 13 node under QEMU. It is short of CPU, so no test here asserts how long something takes.

mod boots;
mod daemons;
mod reboots;
mod selinux;
mod systemd;
mod transitions;

use std::time::Instant;

use anyhow::Result;
use nodevouch_lab::{
    Statuses, Vm, build,
    shell::{Run, eventually, within},
    vm::{BOOT_PATIENCE, SecurityModule},
};
use serde_json::{Value, json};

use crate::{Test, restore::objects, support::*};

/// A test, with its name and the security module of its guest.
type VmTest = (&'static str, SecurityModule, Test<Vm>);

/// The test that every run has.
pub const SHORT: VmTest = {
    let [(name, test)] = tests![a_modern_node_is_verified_with_the_defaults_before_and_after_a_reboot];
    (name, SecurityModule::Apparmor, test)
};

/// The tests that only a long run has.
pub fn long() -> Vec<VmTest> {
    let under = |module| move |(name, test)| (name, module, test);
    let under_apparmor = [&daemons::ALL[..], &systemd::ALL, &transitions::ALL, &boots::ALL, &reboots::ALL].concat();
    let under_selinux = selinux::ALL.map(under(SecurityModule::Selinux));
    under_apparmor.into_iter().map(under(SecurityModule::Apparmor)).chain(under_selinux).collect()
}

/// Removes the declarations, the pods and the `lab-*` units that a test has made, and puts sshd back as it was.
pub fn restore(lab: &Vm) -> Result<()> {
    objects::delete_nodevouch_objects(&lab.cluster, BOOT_PATIENCE)?;
    lab.cluster.run("delete pods --selector lab")?;
    lab.run(
        "systemctl stop 'lab-*' ssh.socket; rm -rf /etc/systemd/system/lab-* /etc/systemd/system/*.wants/lab-*
        systemctl disable --no-reload ssh.socket; systemctl enable ssh; systemctl reset-failed; systemctl start ssh",
    )
    .map(drop)
}

/// Runs `nodevouch WORDS` as the cluster's administrator.
fn nodevouch(lab: &Vm, words: &str) -> Result<String> {
    lab.cluster.run_as("admin", &build::debug_binary(), words)
}

/// Writes the service `name` with these settings, and has systemd load it.
fn write_service(lab: &Vm, name: &str, settings: &str) -> Result<()> {
    let script = format!("cat > /etc/systemd/system/{name}.service; systemctl daemon-reload");
    let unit = format!("[Service]\n{settings}\n[Install]\nWantedBy=multi-user.target\n");
    lab.command(&script)?.feed(unit.as_bytes()).map(drop)
}

/// A sandbox's pause process ignores SIGTERM, so each shutdown would otherwise wait 90 s for it.
fn shorten_shutdowns(lab: &Vm) -> Result<()> {
    let settings =
        "printf '[Manager]\\nDefaultTimeoutStopSec=10s' | install -D /dev/stdin /etc/systemd/system.conf.d/lab.conf";
    lab.run(&format!("{settings}; systemctl daemon-reload")).map(drop)
}

/// Declares the service `name`, which runs `sleep` as root, with these fields of its identity changed.
fn declare(lab: &Vm, name: &str, changes: Value) -> Result<()> {
    let spec = merged(json!({"unit": name, "user": "root", "sensitivity": ["Routine"]}), changes);
    lab.cluster.apply(list([identity(name, spec), receipt(name, "/usr/bin/sleep")])).map(drop)
}

/// Starts and declares a service that only sleeps, and waits until it is verified. `more` is added to its settings.
fn sleeper(lab: &Vm, statuses: &Statuses, name: &str, more: &str) -> Result<()> {
    write_service(lab, name, &format!("ExecStart=/usr/bin/sleep inf\n{more}"))?;
    lab.run(&format!("systemctl start {name}"))?;
    declare(lab, name, json!({}))?;
    both(statuses, name, "True").map(drop)
}

/// Waits until the status of n1's NodeReport passes `holds`, and then until `name` is verified. It lets n1 renew its
/// Lease in between, so that a verdict from before that report does not count.
fn verified_in(lab: &Vm, statuses: &Statuses, name: &str, holds: impl Fn(&Value) -> bool) -> Result<()> {
    within(BOOT_PATIENCE, || holds!(holds(&lab.cluster.get("nodereport n1")?["status"])))?;
    await_renewals(&lab.cluster, "n1", 2)?;
    both(statuses, name, "True").map(drop)
}

fn a_modern_node_is_verified_with_the_defaults_before_and_after_a_reboot(lab: &Vm, statuses: &Statuses) -> Result<()> {
    let system = lab.run(
        "stat --file-system --format %T /sys/fs/cgroup; systemctl --version | head -1 | cut -d ' ' -f 2
        cat /sys/module/apparmor/parameters/enabled",
    )?;
    assert_eq!(system, "cgroup2fs\n257\nY");
    lab.cluster.run("apply --filename examples/sshd.yaml")?;
    both(statuses, "sshd", "True")?;
    eventually(|| nodevouch(lab, "doctor"))?;
    lab.run("systemctl freeze ssh")?;
    statuses.until(&identity_key("sshd"), "False/ProcessFrozen")?;
    lab.run("systemctl thaw ssh")?;
    both(statuses, "sshd", "True")?;

    let began = Instant::now();
    lab.reboot()?;
    let boot_id = lab.run("cat /proc/sys/kernel/random/boot_id")?;
    verified_in(lab, statuses, "sshd", |report| report["bootId"] == boot_id)?;
    let readies = readies(statuses, &receipt_key("sshd"), began);
    assert!(readies.iter().any(|ready| ready.starts_with("Unknown")), "it was {readies:?} during the reboot");
    Ok(())
}
