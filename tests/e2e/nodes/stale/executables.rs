//! Executables that are reached through a link or a launcher, and failures that an upgrade must not hide.

use anyhow::Result;
use nodevouch_lab::{
    Nodes, Statuses,
    fixtures::list,
    shell::{eventually, write},
};
use serde_json::json;

use super::{all_verified, declare_as_discovered, fails, receipt_with, reported};
use crate::{
    Test,
    nodes::{on_n1, start},
    people::{People, phase},
    support::*,
};

pub const ALL: [(&str, Test<Nodes>); 2] = tests![
    a_discovered_daemon_is_stale_once_its_link_or_launcher_changes_and_verified_after_a_restart,
    a_banned_digest_is_not_hidden_by_a_replaced_executable,
];

/// Like k3s, this unpacks a program into a directory that is named after its own digest, and executes that. `more` runs
/// in between.
fn launcher(name: &str, more: &str) -> String {
    format!(
        "#!/bin/sh\nversion=/var/lib/{name}/data/$(sha256sum < $0 | cut -c -64)\n\
         test -d $version || install -D /bin/sleep $version/bin/{name}\n{more}\nexec $version/bin/{name} inf\n"
    )
}

fn a_discovered_daemon_is_stale_once_its_link_or_launcher_changes_and_verified_after_a_restart(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    node.run(
        "for top in /opt/x /snap/y; do
            install -D /bin/sleep $top/1/d; install -D /bin/sleep $top/2/d; echo >> $top/2/d; ln -s 1 $top/current
        done",
    )?;
    // Like the real one, this looks the revision up and executes the program by its versioned path.
    write(&node.path("/usr/bin/snap")?, 0o755, "#!/bin/sh\nexec $(readlink -f /snap/y/current)/d inf\n")?;
    write(&node.path("/usr/local/bin/k3")?, 0o755, launcher("k3", "ln -sfn $version /var/lib/k3/data/current"))?;
    write(&node.path("/usr/local/bin/unpacks")?, 0o755, launcher("unpacks", ""))?;
    start(
        lab,
        &[
            ("linked", "ExecStart=/opt/x/current/d inf"),
            ("snapped", "ExecStart=/usr/bin/snap run y"),
            ("k3", "ExecStart=/usr/local/bin/k3"),
            ("unpacks", "ExecStart=/usr/local/bin/unpacks"),
        ],
    )?;
    let names = ["linked", "snapped", "k3", "unpacks"];
    let specs = declare_as_discovered(lab, statuses, names)?;
    assert_eq!(
        json!(specs.each_ref().map(|spec| &spec["executable"]["path"])),
        json!(["/opt/x/current/d", "/snap/y/current/d", "/var/lib/k3/data/current/bin/k3", null])
    );
    assert!(specs.iter().all(|spec| spec["requireEnabled"].is_null()));
    // A receipt that names no executable follows the same links.
    let bare = [("linked-bare", "linked"), ("snapped-bare", "snapped")];
    lab.cluster.apply(list(bare.map(|(name, daemon)| receipt_with(name, json!({"daemon": daemon})))))?;
    let all = [&names[..], &bare.map(|(name, _)| name)].concat();
    let began = all_verified(statuses, &all)?;

    node.run("ln -sfn 2 /opt/x/current; ln -sfn 2 /snap/y/current; cd /usr/local/bin; sed -i '$a # 2' k3 unpacks")?;
    all.iter().try_for_each(|name| fails(statuses, name, "ExecutableReplaced", "restart it"))?;
    node.run(&format!("systemctl restart {}", names.join(" ")))?;
    all_verified(statuses, &all)?;
    for name in all {
        let readies = readies(statuses, &receipt_key(name), began);
        assert!(!readies.iter().any(|ready| ready.contains("WrongExecutable")), "{name} was {readies:?}");
    }
    Ok(())
}

fn a_banned_digest_is_not_hidden_by_a_replaced_executable(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let people = People::of(&lab.cluster)?;
    let pin = || {
        let digest = node.run("sha256sum < /opt/banned | cut -c -64")?;
        lab.cluster
            .apply(receipt_with("lab-banned", json!({"executable": {"path": "/opt/banned", "sha256": [digest]}})))
    };
    let condition_is = |wanted: &str| {
        let get = r#"get node n1 --output jsonpath={.status.conditions[?(@.type=="DaemonsVerified")].reason}"#;
        eventually(|| holds!(lab.cluster.run(get)? == wanted, "the condition should be {wanted}"))
    };
    node.run("cp /bin/sleep /opt/banned")?;
    start(lab, &[("lab-banned", "ExecStart=/opt/banned inf")])?;
    lab.cluster.apply(on_n1("lab-banned", json!({"gate": "Continuous"})))?;
    pin()?;
    all_verified(statuses, &["lab-banned"])?;
    node.run("cd /opt; cp banned new; echo >> new; mv new banned")?;
    fails(statuses, "lab-banned", "ExecutableReplaced", "/opt/banned")?;
    condition_is("Verified")?;

    pin()?;
    fails(statuses, "lab-banned", "WrongDigest", "/opt/banned")?;
    assert_eq!(reported(lab, "lab-banned")?["otherFailures"][0]["reason"], "ExecutableReplaced");
    condition_is("WrongDigest")?;
    people.proposer.nodevouch("propose restart lab-banned --only-if-reason WrongDigest --name gravest")?;
    assert_eq!(phase(&lab.cluster, "gravest", "AwaitingApproval")?.nodes.pending.len(), 1);
    people
        .proposer
        .nodevouch("propose restart lab-banned --only-if-reason ExecutableReplaced --soak 1s --name lesser")?;
    phase(&lab.cluster, "lesser", "AwaitingApproval")?;
    people.approver.nodevouch("approve lesser --yes")?;
    phase(&lab.cluster, "lesser", "Succeeded/Proven")?;
    condition_is("Verified")
}
