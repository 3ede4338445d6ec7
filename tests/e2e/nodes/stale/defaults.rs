//! What is found with nothing but a DaemonIdentity.

use rustix::process::Signal;

use super::*;
use crate::nodes::{only_on, start};

pub const ALL: [(&str, Test<Nodes>); 4] = tests![
    a_removed_file_and_an_overwritten_library_stay_found_across_a_restart_of_the_reporter,
    an_identity_alone_finds_a_library_overwritten_in_place_and_a_well_known_daemons_configuration,
    code_below_run_and_a_script_in_a_root_directory_are_compared,
    discover_does_not_overwrite_the_identity_of_another_pool,
];

fn an_identity_alone_finds_a_library_overwritten_in_place_and_a_well_known_daemons_configuration(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    node.run(
        "mkdir -p /opt/lab; cd /opt/lab; cp /bin/dash auditd; cp /bin/dash other; echo 1 | tee known.conf > other.conf
        mkdir many; (cd many; touch $(seq 300))
        for name in patched touched bound; do cp -L /usr/lib/*/libz.so.1 lib$name.so; done
        mkdir /opt/own; cp libbound.so /opt/own",
    )?;
    let preloads = |name| format!("Environment=LD_PRELOAD=/opt/lab/lib{name}.so\nExecStart=sleep inf");
    let reads =
        |program, file| format!("ExecStart=/opt/lab/{program} -c 'sleep inf; true' name --config /opt/lab/{file}");
    let services = [
        ("patched", preloads("patched")),
        ("touched", preloads("touched")),
        // As in a snap, its library is another file than the host has at that path.
        ("bound", format!("BindReadOnlyPaths=/opt/own:/opt/lab\n{}", preloads("bound"))),
        ("known", reads("auditd", "known.conf")),
        // Its configuration has more files than can be compared.
        ("large", reads("auditd", "many")),
        // A daemon that is not well known may read its file again by itself.
        ("other", reads("other", "other.conf")),
    ];
    start(lab, &services.each_ref().map(|(name, settings)| (*name, &**settings)))?;
    lab.cluster.apply(list(services.iter().map(|(name, _)| on_n1(name, json!({})))))?;
    services.iter().try_for_each(|(name, _)| statuses.until(&identity_key(name), "True").map(drop))?;
    await_renewals(&lab.cluster, "n1", 1)?;
    let began = Instant::now();
    node.run("cd /opt/lab; (cat libbound.so; echo) > new; mv new libbound.so")?;
    // A library that grows keeps the pages that its process has mapped.
    node.run("cd /opt/lab; touch libtouched.so; echo 2 > other.conf; echo 2 > known.conf; echo >> libpatched.so")?;
    statuses.until(&identity_key("patched"), "False/LibraryReplaced")?;
    statuses.until(&identity_key("known"), "False/FileChanged")?;
    // A stale daemon with no StartupReceipt does not keep a new Node tainted either.
    edit_identity(&lab.cluster, "patched", json!({"gate": "Continuous"}))?;
    await_gate(&lab.cluster, "n1", "True/Verified")?;
    lab.cluster.run("taint node n1 nodevouch.dev/unverified:NoSchedule")?;
    await_gate(&lab.cluster, "n1", "True/Verified")?;
    node.run("systemctl restart patched known")?;
    ["patched", "known"].iter().try_for_each(|name| statuses.until(&identity_key(name), "True").map(drop))?;
    for name in ["touched", "bound", "large", "other"] {
        assert_stayed_true(statuses, &identity_key(name), began);
    }
    Ok(())
}

fn a_removed_file_and_an_overwritten_library_stay_found_across_a_restart_of_the_reporter(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    node.run(
        "mkdir -p /opt/lab; cd /opt/lab; cp /bin/dash auditd; echo 1 | tee named.conf > /tmp/once.conf
        echo 'sleep inf; true' > relative.sh; cp -L /usr/lib/*/libz.so.1 libpatched.so",
    )?;
    let reads = |file| format!("ExecStart=/opt/lab/auditd -c 'sleep inf; true' name --config {file}");
    let services = [
        ("named", reads("/opt/lab/named.conf")),
        ("temporary", reads("/tmp/once.conf")),
        ("relative", "ExecStart=/bin/sh -c 'cd /opt/lab; exec sh relative.sh'".into()),
        ("patched", "Environment=LD_PRELOAD=/opt/lab/libpatched.so\nExecStart=sleep inf".into()),
    ];
    start(lab, &services.each_ref().map(|(name, settings)| (*name, &**settings)))?;
    lab.cluster.apply(list(services.iter().map(|(name, _)| on_n1(name, json!({})))))?;
    services.iter().try_for_each(|(name, _)| statuses.until(&identity_key(name), "True").map(drop))?;
    await_renewals(&lab.cluster, "n1", 1)?;
    let reporter = node.reporter()?;
    reporter.signal(Signal::STOP)?;
    node.run("cd /opt/lab; mv named.conf saved; rm relative.sh /tmp/once.conf; echo >> libpatched.so")?;
    reporter.end(Signal::KILL)?;
    statuses.until(&identity_key("named"), "False/FileChanged")?;
    statuses.until(&identity_key("relative"), "False/FileChanged")?;
    statuses.until(&identity_key("patched"), "False/LibraryReplaced")?;
    statuses.until(&identity_key("temporary"), "True")?;
    node.run("cp /opt/lab/saved /opt/lab/named.conf")?;
    statuses.until(&identity_key("named"), "True").map(drop)
}

fn code_below_run_and_a_script_in_a_root_directory_are_compared(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    node.run(
        "mkdir -p /run/lab /opt/root/bin; mount -t tmpfs none /run/lab; cp /bin/busybox /opt/root/bin/sh
        for name in driver unpacked; do cp -L /usr/lib/*/libz.so.1 /run/lab/lib$name.so; done
        for library in $(ldd /bin/busybox | grep -o '/[^ ]*'); do cp --parents -L $library /opt/root; done
        mkfifo /opt/root/idle; echo 'read line < /idle' > /opt/root/d.sh",
    )?;
    let preloads = |name| format!("Environment=LD_PRELOAD=/run/lab/lib{name}.so\nExecStart=sleep inf");
    let rooted = "RootDirectory=/opt/root\nExecStart=/bin/sh /d.sh";
    start(lab, &[("driver", &preloads("driver")), ("unpacked", &preloads("unpacked")), ("rooted", rooted)])?;
    let names = ["driver", "unpacked", "rooted"];
    lab.cluster.apply(list(names.map(|name| on_n1(name, json!({})))))?;
    names.iter().try_for_each(|name| statuses.until(&identity_key(name), "True").map(drop))?;
    await_renewals(&lab.cluster, "n1", 1)?;
    let began = Instant::now();
    node.run("cd /run/lab; rm libunpacked.so; cp libdriver.so new; mv new libdriver.so; echo : >> /opt/root/d.sh")?;
    statuses.until(&identity_key("driver"), "False/LibraryReplaced")?;
    statuses.until(&identity_key("rooted"), "False/FileChanged")?;
    assert_stayed_true(statuses, &identity_key("unpacked"), began);
    node.run("umount --lazy /run/lab").map(drop)
}

fn discover_does_not_overwrite_the_identity_of_another_pool(lab: &Nodes, _: &Statuses) -> Result<()> {
    lab.cluster.apply(list([identity("ssh", only_on("n2", "ssh", "root")), on_n1("containerd", json!({}))]))?;
    let found = discovered(lab, &["ssh-2", "containerd"])?;
    assert!(found.iter().all(|one| one["metadata"]["name"] != "ssh"));
    Ok(())
}
