//! Every kind of unit, against the real systemd.

use std::time::Instant;

use anyhow::Result;
use nodevouch_lab::{Nodes, Statuses, shell::write};

use super::{only_on, reported};
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Nodes>); 5] = tests![
    each_kind_of_stock_unit_gets_its_reason,
    each_kind_of_service_gets_its_reason_when_it_starts_and_when_it_ends,
    a_socket_activated_service_stays_ready_as_it_wakes_and_sleeps,
    a_receipt_needs_a_main_process_that_this_activation_started,
    a_new_drop_in_directory_that_others_can_write_fails_the_receipt,
];

const FORKS: &str = "Type=forking\nGuessMainPID=no\nUser=nobody\nExecStart=sh -c 'sleep inf & sleep inf &'";

/// Services of each kind: the name, the settings, the user to declare, and the reason once it has been started.
fn services() -> [(&'static str, String, &'static str, &'static str); 16] {
    [
        ("once", "Type=oneshot\nExecStart=true", "root", "Completed"),
        ("remains", "Type=oneshot\nRemainAfterExit=yes\nUser=nobody\nExecStart=true", "nobody", "Completed"),
        ("once-other", "Type=oneshot\nRemainAfterExit=yes\nExecStart=true", "nobody", "WrongUser"),
        ("once-fails", "Type=oneshot\nExecStart=false", "root", "UnitFailed"),
        (
            "once-excused",
            "Type=oneshot\nSuccessExitStatus=1\nExecStart=false\nExecStart=-sh -c 'exit 2'",
            "root",
            "Completed",
        ),
        ("post-fails", "Type=oneshot\nExecStart=true\nExecStartPost=false", "root", "UnitFailed"),
        ("stuck", "Type=notify\nExecStart=sleep inf\n[Unit]\nRequires=stuck.socket", "root", "Starting"),
        ("forks", FORKS, "nobody", "Running"),
        ("forks-other", FORKS, "root", "WrongUser"),
        ("sysv", &format!("{FORKS}\nRemainAfterExit=yes"), "nobody", "Running"),
        ("dynamic", "DynamicUser=yes\nExecStart=sleep inf", "dynamic", "Running"),
        ("drops", "ExecStart=sh -c 'sleep 2; exec setpriv --reuid nobody sleep inf'", "nobody", "Running"),
        ("slow", "Type=notify\nExecStart=sleep inf", "root", "Starting"),
        ("skipped", "ExecStart=sleep inf\n[Unit]\nConditionPathExists=/nowhere", "root", "UnitInactive"),
        ("invalid", "Type=simple", "root", "UnitInvalid"),
        ("typo", "ExecStart=sleep inf", "nobdy", "AccountMissing"),
    ]
    .map(|(name, settings, user, reason)| (name, settings.to_owned(), user, reason))
}

/// Declares and starts [`services`] on n1, and waits until each has its reason.
fn start_services(lab: &Nodes) -> Result<()> {
    let node = lab.node(1);
    let cases = services();
    let names = cases.each_ref().map(|(name, ..)| format!("{name}.service")).join(" ");
    for (name, service, ..) in &cases {
        let file = node.path(&format!("/etc/systemd/system/{name}.service"))?;
        write(&file, 0o644, format!("[Service]\n{service}\n"))?;
    }
    node.write_unit("stuck.socket", "[Socket]\nListenFIFO=/run/stuck\n")?;
    // systemd forgets a finished unit that nothing refers to.
    node.write_unit("kinds.target", &format!("[Unit]\nDefaultDependencies=no\nWants={names}\n"))?;
    lab.cluster.apply(list(cases.iter().map(|(name, _, user, _)| identity(name, only_on("n1", name, user)))))?;
    reported(lab, "n1", "DaemonIdentity", &[("once", "UnitInactive")])?;
    node.run("systemctl start kinds.target")?;
    reported(lab, "n1", "DaemonIdentity", &cases.map(|(name, _, _, reason)| (name, reason)))
}

fn each_kind_of_stock_unit_gets_its_reason(lab: &Nodes, _: &Statuses) -> Result<()> {
    let stock = [
        ("timer", "systemd-tmpfiles-clean.timer", "Active"),
        ("socket", "dbus.socket", "Active"),
        ("mount", "-.mount", "Active"),
        ("target", "basic.target", "Active"),
        ("path", "systemd-ask-password-console.path", "Active"),
        ("slice", "system.slice", "Active"),
        ("scope", "init.scope", "Active"),
        ("masked", "systemd-sysctl", "UnitMasked"),
        ("absent", "0-no-such@unit", "UnitNotFound"),
    ];
    lab.cluster.apply(list(stock.map(|(name, unit, _)| identity(name, only_on("n1", unit, "root")))))?;
    reported(lab, "n1", "DaemonIdentity", &stock.map(|(name, _, reason)| (name, reason)))
}

fn each_kind_of_service_gets_its_reason_when_it_starts_and_when_it_ends(lab: &Nodes, _: &Statuses) -> Result<()> {
    let node = lab.node(1);
    start_services(lab)?;

    node.run("systemctl reset-failed")?;
    reported(lab, "n1", "DaemonIdentity", &[("once-fails", "UnitInactive"), ("post-fails", "UnitInactive")])?;

    // systemd goes on calling sysv active, because it has RemainAfterExit.
    node.run("systemctl stop remains; systemctl kill --signal KILL forks sysv")?;
    reported(
        lab,
        "n1",
        "DaemonIdentity",
        &[("remains", "UnitInactive"), ("forks", "UnitInactive"), ("sysv", "ProcessExited")],
    )?;
    assert_eq!(node.run("systemctl is-active sysv")?, "active");
    Ok(())
}

fn a_socket_activated_service_stays_ready_as_it_wakes_and_sleeps(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let key = identity_key("idler");
    node.write_unit("idler.socket", "[Socket]\nListenFIFO=/run/idler\n")?;
    node.write_unit(
        "idler.service",
        "[Service]\nUser=nobody\nStandardInput=socket\nStandardOutput=null\nExecStart=sh -c 'read line; sleep 3'\n",
    )?;
    node.run("systemctl start idler.socket")?;
    lab.cluster.apply(identity("idler", only_on("n1", "idler", "nobody")))?;
    let idle = statuses.until(&key, "True")?;
    reported(lab, "n1", "DaemonIdentity", &[("idler", "Listening")])?;
    node.run("echo > /run/idler")?;
    reported(lab, "n1", "DaemonIdentity", &[("idler", "Running")])?;
    reported(lab, "n1", "DaemonIdentity", &[("idler", "Listening")])?;
    assert_stayed_true(statuses, &key, idle.at);
    node.run("systemctl stop idler.socket")?;
    statuses.until(&key, "False/UnitInactive").map(drop)
}

const SANDBOXED: &str = "User=root\nPrivateTmp=yes\nProtectSystem=strict\nProtectProc=invisible\nExecStart=sleep inf";

fn a_receipt_needs_a_main_process_that_this_activation_started(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let began = Instant::now();
    node.run("systemd-run --unit stranger sleep inf; sleep 0.2; systemctl show --value --property MainPID stranger > /run/stranger.pid")?;
    let cases = [
        (
            "daemonizes",
            "Type=forking\nPIDFile=/run/d.pid\nExecStart=sh -c 'sleep inf & echo $! > /run/d.pid; sleep 0.5'",
            "Started",
        ),
        ("sandboxed", SANDBOXED, "Started"),
        ("adopts", "Type=forking\nPIDFile=/run/stranger.pid\nExecStart=true", "StartTimeMismatch"),
        ("wrapped", "ExecStart=sh -c 'sleep inf; true'", "WrongExecutable"),
        ("finished", "Type=oneshot\nRemainAfterExit=yes\nExecStart=sleep 0", "NoMainProcess"),
    ];
    for (name, service, _) in cases {
        node.write_unit(&format!("{name}.service"), &format!("[Service]\n{service}\n"))?;
        lab.cluster.apply(list([identity(name, only_on("n1", name, "root")), receipt(name, "/bin/sleep")]))?;
        node.run(&format!("systemctl start {name}"))?;
    }
    reported(lab, "n1", "StartupReceipt", &cases.map(|(name, _, reason)| (name, reason)))?;
    cases[2..].iter().for_each(|(name, ..)| assert_never_true(statuses, &receipt_key(name), began));
    Ok(())
}

fn a_new_drop_in_directory_that_others_can_write_fails_the_receipt(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    node.write_unit("sandboxed.service", &format!("[Service]\n{SANDBOXED}\n"))?;
    node.run("systemctl start sandboxed")?;
    lab.cluster
        .apply(list([identity("sandboxed", only_on("n1", "sandboxed", "root")), receipt("sandboxed", "/bin/sleep")]))?;
    statuses.until(&receipt_key("sandboxed"), "True")?;
    node.run("install -d -m 1777 /etc/systemd/system/sandboxed.service.d")?;
    statuses.until(&receipt_key("sandboxed"), "False/UnitFileUntrusted").map(drop)
}
