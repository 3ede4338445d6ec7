//! What nothing checks, and what a change of the manifests would have each node check.

use anyhow::Result;
use nodevouch_lab::{
    Nodes, Statuses,
    shell::{Run, eventually},
};
use serde_json::{Value, json};

use super::{examples, fails_with, on_n1, only_on, start, words};
use crate::{Test, people::*, support::*};

pub const ALL: [(&str, Test<Nodes>); 3] = tests![
    coverage_lists_a_service_until_it_is_declared_or_ignored,
    coverage_status_and_doctor_name_a_pool_that_nothing_selects,
    plan_says_which_nodes_would_gain_or_lose_a_declaration_or_a_gate,
];

fn coverage_lists_a_service_until_it_is_declared_or_ignored(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let viewer = People::of(cluster)?.with_role("viewer")?;
    start(
        lab,
        &[
            ("lab-stray", "ExecStart=/bin/sleep inf"),
            ("lab-done", "Type=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true"),
        ],
    )?;
    lab.node(1).run("systemd-run --unit lab-passing sleep inf")?;
    examples(lab, statuses)?;
    let said = fails_with(&viewer, "coverage", &["kubelet.service 2 n1, n2", "lab-stray.service 1 n1"])?;
    // The examples declare ssh.service by its alias.
    assert!(["ssh", "containerd", "lab-done", "lab-passing"].iter().all(|unit| !said.contains(unit)), "{said}");
    viewer.nodevouch("coverage --ignore kubelet,dbus,systemd-*,lab-*")?;
    viewer.nodevouch("coverage --ignore kubelet,dbus,systemd-* -l kubernetes.io/hostname=n2")?;
    cluster.apply(on_n1("lab-stray", json!({})))?;
    eventually(|| viewer.nodevouch("coverage --ignore kubelet,dbus,systemd-*")).map(drop)
}

fn coverage_status_and_doctor_name_a_pool_that_nothing_selects(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let admin = People::of(cluster)?.admin;
    cluster.run("label node n2 pool=gpu")?;
    cluster.apply(on_n1("containerd", json!({})))?;
    statuses.until(&identity_key("containerd"), "True")?;
    fails_with(&admin, "coverage --ignore *", &["gpu 1 n2"])?;
    fails_with(&admin, "doctor", &["Coverage", "n2"])?;
    fails_with(&admin, "status", &["Nothing is checked on n2"])?;
    assert!(admin.nodevouch("report")?.contains("\n  \"verdict\": \"Unknown\""));
    cluster.run("label node n2 nodevouch.dev/coverage=ignore")?;
    eventually(|| admin.nodevouch("coverage --ignore *"))?;
    eventually(|| admin.nodevouch("status"))?;
    eventually(|| admin.nodevouch("doctor")).map(drop)
}

fn plan_says_which_nodes_would_gain_or_lose_a_declaration_or_a_gate(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let viewer = People::of(cluster)?.with_role("viewer")?;
    let everywhere = |unit, gate| json!({"unit": unit, "user": "root", "gate": gate});
    let live =
        list([identity("runtime", everywhere("containerd", "Audit")), identity("sshd", everywhere("ssh", "None"))]);
    cluster.apply(&live)?;
    statuses.until(&identity_key("sshd"), "True")?;
    let plan = |options: &str, manifests: &Value| {
        viewer.command(&format!("plan -f - {options}")).feed(manifests.to_string().as_bytes())
    };
    assert_eq!(plan("", &live)?, "No node would gain or lose a declaration or a gate.");

    let narrowed = merged(only_on("n1", "containerd", "root"), json!({"gate": "Continuous"}));
    let wanted = list([
        identity("runtime", narrowed),
        identity("typo", only_on("n9", "kubelet", "root")),
        identity("kubelet", only_on("n1", "kubelet", "root")),
    ]);
    let printed = words(&plan("", &wanted)?);
    for line in [
        "DaemonIdentity/kubelet + gain it 1 n1",
        "DaemonIdentity/runtime - lose it 1 n2",
        "DaemonIdentity/runtime + gain its gate Continuous 1 n1",
        "DaemonIdentity/runtime - lose its gate Audit 2 n1, n2",
        "DaemonIdentity/sshd - lose it 2 n1, n2",
        "Loosened DaemonIdentity/sshd: it is removed",
        "Warning DaemonIdentity/typo would select no node",
        "Warning no daemon would be checked on n2 any more",
    ] {
        assert!(printed.iter().any(|printed| printed == line), "{line}: {printed:#?}");
    }
    let changed: Value =
        serde_json::from_str(&plan("--keep-others -o json", &identity("sshd", json!({"unit": "ssh", "uid": 0})))?)?;
    assert_eq!(
        changed["changes"],
        json!([{"change": "VerifiesAgain", "declaration": "DaemonIdentity/sshd", "nodes": ["n1", "n2"]}])
    );
    lab.node(2).run("systemctl stop ssh")?;
    statuses.until(&identity_key("sshd"), "False")?;
    assert!(
        plan("--keep-others", &identity("sshd", everywhere("ssh", "Continuous")))?
            .contains("sshd is not verified on n2 now")
    );
    assert!(!plan("--keep-others", &wanted)?.contains("sshd"));
    Ok(())
}
