//! Libraries that an upgrade replaces, and the mappings that only look like it.

use std::{collections::BTreeSet, time::Instant};

use anyhow::Result;
use nodevouch_lab::{
    Nodes, Statuses,
    fixtures::list,
    shell::{eventually, write},
};
use serde_json::Value;

use super::{all_verified, declare, discovered, fails, reported};
use crate::{
    Test,
    nodes::{examples, start, verified},
    people::People,
    support::*,
};

pub const ALL: [(&str, Test<Nodes>); 6] = tests![
    a_library_that_is_replaced_under_sshd_fails_its_receipt_until_a_restart,
    after_a_dpkg_upgrade_every_declared_service_that_needrestart_names_is_stale,
    a_library_counts_in_any_process_that_a_restart_would_replace_however_it_was_replaced,
    a_library_that_is_too_large_to_hash_is_stale_once_it_is_written_to,
    a_large_library_that_was_written_to_is_unknown_until_it_is_hashed,
    temporary_code_and_the_processes_that_outlive_a_restart_change_no_verdict,
];

/// A glob for the directory of the system's libraries.
const SYSTEM: &str = "/usr/lib/*-linux-gnu";

fn a_library_that_is_replaced_under_sshd_fails_its_receipt_until_a_restart(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    examples(lab, statuses)?;
    let began = Instant::now();
    node.run(&format!("cd {SYSTEM}; cp libcrypto.so.3 new; mv new libcrypto.so.3"))?;
    fails(statuses, "sshd", "LibraryReplaced", "/libcrypto.so.3 was replaced")?;
    eprintln!("a replaced library was seen after {:.1?}", began.elapsed());
    let viewer = People::of(&lab.cluster)?.approver;
    assert!(refusal(viewer.nodevouch("status")).contains('↻'));
    node.run("systemctl restart ssh")?;
    verified(statuses, "sshd")?;
    assert_stayed_true(statuses, &receipt_key("containerd"), began);
    // PID 1 has the library loaded too, so a table of reboots may follow.
    assert_eq!(
        viewer.nodevouch("inventory")?.lines().next(),
        Some("Every declared daemon that is up runs what is on disk.")
    );
    Ok(())
}

/// Starts and declares a service that has loaded `/opt/NAME/libown.so`, which is padded to `size`.
fn with_own_library(lab: &Nodes, statuses: &Statuses, name: &str, size: &str) -> Result<Instant> {
    let library = format!("/opt/{name}/libown.so");
    lab.node(1).run(&format!("install -D {SYSTEM}/libz.so.1 {library}; truncate --size {size} {library}"))?;
    start(lab, &[(name, &format!("Environment=LD_PRELOAD={library}\nExecStart=/bin/sleep inf"))])?;
    declare(lab, statuses, &[name])
}

/// A command that writes one byte into the padding of a library, and keeps its size.
fn overwrite(name: &str) -> String {
    format!("printf x | dd of=/opt/{name}/libown.so bs=1M seek=1 conv=notrunc status=none")
}

fn a_library_that_is_too_large_to_hash_is_stale_once_it_is_written_to(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    // The reporter reads no file of more than 4 GiB.
    let began = with_own_library(lab, statuses, "huge", "5G")?;
    node.run("cd /opt/huge; chmod 644 libown.so; ln libown.so second-name")?;
    await_renewals(&lab.cluster, "n1", 1)?;
    assert_stayed_true(statuses, &receipt_key("huge"), began);
    node.run(&overwrite("huge"))?;
    fails(statuses, "huge", "LibraryReplaced", "/opt/huge/libown.so")
}

fn a_large_library_that_was_written_to_is_unknown_until_it_is_hashed(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let key = receipt_key("large");
    with_own_library(lab, statuses, "large", "2G")?;
    // The report has the fingerprints of a daemon's code once all of it is hashed.
    let fingerprints = || lab.cluster.run("get nodereport n1 --output jsonpath={..unit.loaded}");
    eventually(|| holds!(!fingerprints()?.is_empty(), "the library is still being hashed"))?;
    node.run("touch /opt/large/libown.so")?;
    statuses.until(&key, "Unknown/Hashing")?;
    statuses.until(&key, "True")?;
    node.run(&overwrite("large"))?;
    statuses.until(&key, "Unknown/Hashing")?;
    fails(statuses, "large", "LibraryReplaced", "/opt/large/libown.so")
}

/// Packs each installed package again under a higher version, and has dpkg upgrade to it.
const UPGRADE: &str = r#"for package in libssl3 libexpat1; do
    mkdir -p /tmp/$package/DEBIAN
    dpkg --listfiles $package | grep /lib/ | tar -c --no-recursion -T - 2> /dev/null | tar -x -C /tmp/$package
    dpkg --status $package | sed '/^Status:/d; /^Version:/s/$/+1/' > /tmp/$package/DEBIAN/control
    dpkg-deb --build -Znone /tmp/$package /tmp/$package.deb
    dpkg -i /tmp/$package.deb
    rm -r /tmp/$package /tmp/$package.deb
done"#;

fn after_a_dpkg_upgrade_every_declared_service_that_needrestart_names_is_stale(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    write(&node.path("/opt/app.py")?, 0o644, "import time\ntime.sleep(1e6)\n")?;
    start(lab, &[("app", "ExecStart=/usr/bin/python3 /opt/app.py")])?;
    let declarations = discovered(lab, &["app", "ssh", "dbus", "containerd"])?;
    let receipts = declarations.iter().filter(|one| one["kind"] == "StartupReceipt");
    let names: Vec<_> = receipts.map(|one| one["metadata"]["name"].as_str().unwrap()).collect();
    lab.cluster.apply(list(declarations.clone()))?;
    all_verified(statuses, &names)?;

    node.run(UPGRADE)?;
    let said = node.run("needrestart -b -l")?;
    let services = said.lines().filter_map(|line| line.strip_prefix("NEEDRESTART-SVC: "));
    let named: BTreeSet<_> = services.map(|service| service.trim_end_matches(".service")).collect();
    let (declared, others): (BTreeSet<_>, BTreeSet<_>) = named.into_iter().partition(|name| names.contains(name));
    eprintln!("needrestart names {declared:?}, and besides {others:?}");
    assert!(["app", "dbus", "ssh"].iter().all(|name| declared.contains(name)), "{said}");
    let viewer = People::of(&lab.cluster)?.approver;
    eventually(|| {
        let inventory: Value = serde_json::from_str(&viewer.nodevouch("inventory -o json")?)?;
        let rows = inventory["stale"].as_array().unwrap();
        let stale: BTreeSet<_> = rows.iter().map(|row| row["daemon"].as_str().unwrap()).collect();
        holds!(stale == declared && rows.iter().all(|row| row["reason"] == "LibraryReplaced"), "{inventory:#}")
    })?;
    declared.iter().try_for_each(|name| fails(statuses, name, "LibraryReplaced", ".so."))?;
    eprintln!("{}\n{}", viewer.nodevouch("inventory")?, refusal(viewer.nodevouch("status")));
    Ok(())
}

fn a_library_counts_in_any_process_that_a_restart_would_replace_however_it_was_replaced(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    let names = ["worker", "removed", "relinked", "aside", "child"];
    node.run(&format!(
        "for name in {}; do mkdir /opt/$name; cd /opt/$name; cp {SYSTEM}/libz.so.1 libz.so.1.1; ln -s libz.so.1.1 libz.so.1; done
        cp /bin/sleep /opt/child/sleep",
        names.join(" ")
    ))?;
    let preloading = |name| format!("Environment=LD_PRELOAD=/opt/{name}/libz.so.1\nExecStart=/bin/sleep inf");
    start(
        lab,
        &[
            ("worker", "KillMode=process\nExecStart=/bin/sh -c 'LD_PRELOAD=/opt/worker/libz.so.1 sleep inf; true'"),
            ("removed", &preloading("removed")),
            ("relinked", &preloading("relinked")),
            ("aside", &preloading("aside")),
            ("child", "ExecStart=/bin/sh -c '/opt/child/sleep inf; true'"),
        ],
    )?;
    declare(lab, statuses, &names)?;
    node.run(
        "cd /opt/worker; cp libz.so.1.1 new; mv new libz.so.1.1
        cd /opt/removed; cp libz.so.1.1 libz.so.1.2; ln -sf libz.so.1.2 libz.so.1; rm libz.so.1.1
        cd /opt/relinked; cp libz.so.1.1 libz.so.1.2; ln -sf libz.so.1.2 libz.so.1
        cd /opt/aside; mv libz.so.1.1 old; cp old libz.so.1.1
        cd /opt/child; cp sleep new; mv new sleep",
    )?;
    for name in &names[..4] {
        fails(statuses, name, "LibraryReplaced", &format!("/opt/{name}/libz.so.1"))?;
    }
    fails(statuses, "child", "ExecutableReplaced", "/opt/child/sleep")?;
    node.run(&format!(
        "pkill -f '^sleep inf$' --parent $(systemctl show -P MainPID worker); systemctl restart {}",
        names.join(" ")
    ))?;
    all_verified(statuses, &names).map(drop)
}

/// Maps code in each of the ways that leave a deleted file in /proc/PID/maps, with no upgrade.
const MAPS_TEMPORARY_CODE: &str = r#"
import ctypes, glob, mmap, os, shutil, time
library = glob.glob("/usr/lib/*-linux-gnu/libz.so.1")[0]
kept = []
def map_code(descriptor, flags=mmap.MAP_PRIVATE):
    kept.append(mmap.mmap(descriptor, 4096, flags, mmap.PROT_READ | mmap.PROT_EXEC))
memory = os.memfd_create("libjit.so")
os.ftruncate(memory, 4096)
map_code(memory)
map_code(-1, mmap.MAP_SHARED)
map_code(os.open("/dev/zero", os.O_RDONLY))
libc = ctypes.CDLL(None)
segment = libc.shmget(0, 4096, 0o1700)
libc.shmat(segment, None, 0o100000)
libc.shmctl(segment, 0, None)
for path in ["/tmp/libnative.so", "/opt/work/jna8214305913347.tmp", "/opt/work/libnetty8214305913347.so", "/opt/work/ffiA1b2C3"]:
    shutil.copy(library, path)
    ctypes.CDLL(path)
    os.remove(path)
ctypes.CDLL("/opt/work/libkept.so.1")
time.sleep(1e6)
"#;

fn temporary_code_and_the_processes_that_outlive_a_restart_change_no_verdict(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    write(&node.path("/opt/jit.py")?, 0o644, MAPS_TEMPORARY_CODE)?;
    node.run(&format!(
        "mkdir /opt/work /opt/guests; cp {SYSTEM}/libz.so.1 /opt/work/libkept.so.1; cd /opt/guests
        cp {SYSTEM}/libz.so.1 .; cp /bin/sleep containerd-shim-runc-v2; cp /bin/sleep login; cp /bin/dash sshd"
    ))?;
    let preload = "LD_PRELOAD=/opt/guests/libz.so.1";
    let guests = format!(
        "{preload} /opt/guests/containerd-shim-runc-v2 inf & {preload} /opt/guests/login inf & \
         unshare --pid --mount --fork env {preload} sleep inf & wait"
    );
    start(
        lab,
        &[
            ("jit", "ExecStart=/usr/bin/python3 /opt/jit.py"),
            ("runtime", &format!("ExecStart=/bin/sh -c '{guests}'")),
            ("logins", &format!("ExecStart=/opt/guests/sshd -c '{preload} sleep inf & wait'")),
        ],
    )?;
    let names = ["jit", "runtime", "logins"];
    eventually(|| {
        let deleted = node.run("grep -c 'x. .*(deleted)$' /proc/$(systemctl show -P MainPID jit)/maps")?;
        holds!(deleted.parse::<u32>()? >= 7, "only {deleted} mappings are deleted")
    })?;
    let began = declare(lab, statuses, &names)?;
    // The node's root is an overlay, on which a touch copies the interpreter's library up to another device.
    node.run(&format!(
        "touch /opt/work/libkept.so.1 {SYSTEM}/libffi.so.8; cd /opt/guests; cp libz.so.1 new; mv new libz.so.1"
    ))?;
    for (name, shown) in [("runtime", 2), ("logins", 1)] {
        eventually(|| holds!(reported(lab, name)?["evidence"]["staleProcesses"] == shown, "{}", reported(lab, name)?))?;
    }
    await_renewals(&lab.cluster, "n1", 1)?;
    for name in names {
        assert_stayed_true(statuses, &receipt_key(name), began);
    }
    Ok(())
}
