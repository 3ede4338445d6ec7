//! What a reporter's token and process cannot do.

use std::{fs, path::PathBuf};

use anyhow::Result;
use nodevouch_lab::{
    NAMESPACE, Nodes, Statuses,
    shell::{Run, eventually},
};
use serde_json::json;

use super::examples;
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Nodes>); 4] = tests![
    a_nodes_token_writes_only_its_own_report_and_lease,
    the_admission_policy_confines_a_nodes_token_even_if_rbac_allows_everything,
    the_reporter_runs_as_nobody_with_two_capabilities_and_a_seccomp_filter,
    the_reporters_privileges_cannot_restart_or_kill_a_unit,
];

fn a_nodes_token_writes_only_its_own_report_and_lease(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    examples(lab, statuses)?;
    assert_tokens_are_confined(lab)
}

fn the_admission_policy_confines_a_nodes_token_even_if_rbac_allows_everything(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    examples(lab, statuses)?;
    lab.cluster.run(&format!(
        "create clusterrolebinding generous --clusterrole cluster-admin --serviceaccount {NAMESPACE}:nodevouch-reporter"
    ))?;
    let own = token_of_n1(lab)?;
    eventually(|| lab.cluster.kubectl("get nodes").env("KUBECONFIG", &own).read())?;
    assert_tokens_are_confined(lab)?;
    lab.cluster.run("delete clusterrolebinding generous")?;
    eventually(|| holds!(lab.cluster.kubectl("get nodes").env("KUBECONFIG", &own).read().is_err()))
}

/// A kubeconfig with the token that is mounted in n1's reporter.
fn token_of_n1(lab: &Nodes) -> Result<PathBuf> {
    let mounted =
        format!("/proc/{}/root/var/run/secrets/kubernetes.io/serviceaccount/token", lab.node(1).reporter()?.pid);
    lab.cluster.with_token("of-n1", &fs::read_to_string(mounted)?)
}

/// Checks that n1's reporter can write its own report and Lease and nothing else, and that an unbound token cannot.
fn assert_tokens_are_confined(lab: &Nodes) -> Result<()> {
    let cluster = &lab.cluster;
    let own = token_of_n1(lab)?;
    let unbound = cluster.token("unbound", "reporter", "")?;
    let attempt = |token: &_, words: &str| cluster.kubectl(words).env::<_, &PathBuf>("KUBECONFIG", token).read();
    // kubectl patch would read the object first, which a reporter may not. This sends the patch and nothing else.
    let patch = |token: &_, path: &str, object: serde_json::Value| {
        let (kind, name) = path.split_once('/').unwrap();
        let group = if kind == "Lease" { "coordination.k8s.io/v1" } else { nodevouch_api::API_VERSION };
        let (name, subresource) =
            name.split_once('/').map_or((name, String::new()), |(name, sub)| (name, format!("--subresource {sub}")));
        let mut object = object;
        object["apiVersion"] = json!(group);
        object["kind"] = json!(kind);
        object["metadata"]["name"] = json!(name);
        let mut apply = cluster.kubectl(&format!(
            "apply --server-side --force-conflicts --validate=false --dry-run=server {subresource} --filename -"
        ));
        apply.env::<_, &PathBuf>("KUBECONFIG", token).feed(object.to_string().as_bytes())
    };
    let report = json!({"status": {"instance": "x", "sequence": 1}});
    let renewal = json!({"spec": {"holderIdentity": "x"}});

    patch(&own, "NodeReport/n1/status", report.clone())?;
    patch(&own, "Lease/n1", renewal.clone())?;
    for (token, path, object, says) in [
        (&own, "NodeReport/n2/status", report.clone(), "only the objects of its own node"),
        (&own, "Lease/n2", renewal.clone(), "only the objects of its own node"),
        (&own, &format!("Lease/{LEADER_LEASE}"), renewal.clone(), "only the objects of its own node"),
        (&own, "Lease/n1", json!({"metadata": {"finalizers": ["example.com/x"]}}), "may not change"),
        (&unbound, "NodeReport/n1/status", report.clone(), "must be bound"),
        (&own, "NodeReport/n1", json!({"spec": {"renewIntervalSeconds": 3600}}), "orbidden"),
        (&own, "NodeReport/n2", json!({"spec": {"renewIntervalSeconds": 3600}}), "orbidden"),
        (&own, "DaemonIdentity/sshd", json!({"spec": {"maxUnverified": 9}}), "orbidden"),
        (&own, "DaemonIdentity/sshd/status", json!({"status": {"observedGeneration": 9}}), "orbidden"),
        (&own, "StartupReceipt/sshd", json!({"spec": {"allowEmpty": true}}), "orbidden"),
    ] {
        let said = refusal(patch(token, path, object));
        assert!(said.contains(says), "{path}: {said}");
    }
    for object in ["nodereport/n1", "lease/n1", "daemonidentity/sshd"] {
        assert!(refusal(attempt(&own, &format!("delete {object}"))).contains("orbidden"), "{object}");
    }
    Ok(())
}

fn the_reporter_runs_as_nobody_with_two_capabilities_and_a_seccomp_filter(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    examples(lab, statuses)?;
    let node = lab.node(1);
    let reporter = procfs::process::Process::new(node.reporter()?.pid)?;
    for thread in reporter.tasks()?.flatten().filter_map(|thread| thread.status().ok()) {
        assert_eq!([thread.ruid, thread.euid, thread.suid, thread.rgid, thread.egid, thread.sgid], [65534; 6]);
        // DAC_READ_SEARCH and SYS_PTRACE.
        assert_eq!([thread.capeff, thread.capprm], [1 << 2 | 1 << 19; 2]);
        assert_eq!((thread.groups.len(), thread.nonewprivs), (0, Some(1)));
    }
    let status = fs::read_to_string(format!("/proc/{}/status", reporter.pid))?;
    assert!(status.contains("Seccomp_filters:\t2"), "its own filter is not on top of the runtime's: {status}");

    let on_the_bus = node.run("busctl list --no-legend --unique | awk '$3 == \"nodevouch-node\" {print $4}'")?;
    assert_eq!(on_the_bus, "nobody");
    Ok(())
}

fn the_reporters_privileges_cannot_restart_or_kill_a_unit(lab: &Nodes, _: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let main_pid = || node.run("systemctl show --value --property MainPID ssh");
    let before = main_pid()?;
    let capabilities = "+sys_ptrace,+dac_read_search";
    let restart = "busctl call org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager RestartUnit ss ssh.service replace";
    let as_the_reporter = format!(
        "setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps {capabilities} --ambient-caps {capabilities}"
    );
    assert!(refusal(node.run(&format!("{as_the_reporter} {restart}"))).contains("Access denied"));
    assert!(refusal(node.run(&format!("{as_the_reporter} kill {before}"))).contains("not permitted"));
    assert_eq!(main_pid()?, before);

    // Root with no capability can restart the unit, which is why the reporter must give up the user too.
    node.run(&format!("setpriv --bounding-set -all --inh-caps -all {restart}"))?;
    eventually(|| holds!(![&*before, "0"].contains(&&*main_pid()?)))
}
