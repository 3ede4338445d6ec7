//! Old evidence never makes a declaration Ready. In each test the daemon is down while the stored report still calls it
//! verified.

use std::time::Instant;

use anyhow::Result;
use nodevouch_lab::{
    Nodes, Statuses,
    shell::{Run, eventually, write},
    state::Process,
};
use rustix::process::Signal;
use serde_json::json;

use super::{examples, only_on, operators_settle, scale_operator, verified};
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Nodes>); 11] = tests![
    a_frozen_reporter_is_unknown_within_seven_seconds,
    a_killed_reporter_is_unknown_within_seven_seconds,
    a_frozen_reporter_is_unknown_in_time_though_the_leader_is_killed_with_it,
    a_new_operator_never_believes_a_reporter_that_froze_before_it_started,
    a_new_operator_never_believes_a_reporter_that_was_killed_before_it_started,
    an_edited_declaration_needs_new_evidence_and_the_others_stay_ready,
    a_harmless_edit_or_a_recreated_declaration_waits_for_the_nodes_own_report,
    an_object_applied_while_no_operator_runs_is_not_current,
    a_deleted_node_leaves_nothing_and_is_verified_again_when_it_registers,
    a_recreated_node_does_not_inherit_the_old_nodes_report,
    a_rebooted_node_needs_evidence_from_its_new_boot,
];

const SSHD: &str = "DaemonIdentity/sshd";

/// n2's reporter, silenced in one of two ways, with sshd stopped behind its back.
struct Silenced<'a> {
    lab: &'a Nodes,
    reporter: Process,
    signal: Signal,
    at: Instant,
}

fn silence(lab: &Nodes, signal: Signal) -> Result<Silenced<'_>> {
    let node = lab.node(2);
    let reporter = lab.node(2).reporter()?;
    if signal == Signal::KILL {
        // Otherwise the kubelet would replace the reporter, and tell the operator that its pod is unready.
        node.run("systemctl stop kubelet")?;
    }
    reporter.signal(signal)?;
    let at = Instant::now();
    node.run("systemctl stop ssh")?;
    Ok(Silenced { lab, reporter, signal, at })
}

impl Silenced<'_> {
    /// Checks that sshd's declarations turn Unknown within the bound. Gives the moment at which both had.
    fn unknown_in_time(&self, statuses: &Statuses) -> Result<Instant> {
        let seen = [SSHD, "StartupReceipt/sshd"].map(|key| blames(statuses, key, "Unknown", "n2").map(|seen| seen.at));
        let last = seen.into_iter().collect::<Result<Vec<_>>>()?.into_iter().max().unwrap();
        assert!(last - self.at <= SILENCE_BOUND, "it took {:?}", last - self.at);
        Ok(last)
    }

    /// Brings the reporter back, checks that its first report says that sshd is down, and starts sshd.
    fn end(self, statuses: &Statuses, never_true_since: Instant) -> Result<()> {
        let node = self.lab.node(2);
        if self.signal == Signal::KILL {
            node.run("systemctl start kubelet").map(drop)?
        } else {
            self.reporter.signal(Signal::CONT)?
        }
        blames(statuses, SSHD, "False/UnitInactive", "n2")?;
        assert_never_true(statuses, SSHD, never_true_since);
        node.run("systemctl start ssh")?;
        verified(statuses, "sshd")
    }
}

fn a_frozen_reporter_is_unknown_within_seven_seconds(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    examples(lab, statuses)?;
    // Silence takes longest to notice just after a renewal.
    await_renewals(&lab.cluster, "n2", 1)?;
    let silenced = silence(lab, Signal::STOP)?;
    let unknown = silenced.unknown_in_time(statuses)?;
    statuses.until(SSHD, "Unknown/ReporterSilent")?;
    silenced.end(statuses, unknown)
}

fn a_killed_reporter_is_unknown_within_seven_seconds(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    examples(lab, statuses)?;
    let silenced = silence(lab, Signal::KILL)?;
    let unknown = silenced.unknown_in_time(statuses)?;
    silenced.end(statuses, unknown)
}

fn a_frozen_reporter_is_unknown_in_time_though_the_leader_is_killed_with_it(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    examples(lab, statuses)?;
    operators_settle(lab, 2)?;
    let pod = format!("POD_NAME={}\0", lab.cluster.leader()?);
    let operators = super::operators(lab)?;
    let leads = |process: &&Process| {
        std::fs::read_to_string(format!("/proc/{}/environ", process.pid)).is_ok_and(|all| all.contains(&pod))
    };
    let leading = operators.iter().find(leads).unwrap();
    // The kubelet restarts the leader, but that cannot take the Lease sooner than the warm standby does.
    leading.signal(Signal::KILL)?;
    let silenced = silence(lab, Signal::STOP)?;
    let unknown = silenced.unknown_in_time(statuses)?;
    silenced.end(statuses, unknown)?;
    operators_settle(lab, 2)
}

fn a_new_operator_never_believes_a_reporter_that_froze_before_it_started(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    restart_operator_while_silenced(lab, statuses, Signal::STOP)
}

fn a_new_operator_never_believes_a_reporter_that_was_killed_before_it_started(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    restart_operator_while_silenced(lab, statuses, Signal::KILL)
}

/// Silences n2's reporter with `signal` while no operator runs, and checks what the next operator says of n2.
fn restart_operator_while_silenced(lab: &Nodes, statuses: &Statuses, signal: Signal) -> Result<()> {
    examples(lab, statuses)?;
    let pin_operator_to = |hostname| {
        let patch = json!({"spec": {"template": {"spec": {"nodeSelector": {"kubernetes.io/hostname": hostname}}}}});
        lab.cluster.run(&format!("patch deployment nodevouch-operator --field-manager helm --patch {patch}"))
    };

    scale_operator(lab, 0)?;
    pin_operator_to(json!("n1"))?;
    let silenced = silence(lab, signal)?;
    let restarted = silenced.at;
    scale_operator(lab, 1)?;
    blames(statuses, SSHD, "Unknown", "n2")?;
    // The operator's very first status must say so, with no grace period before it.
    assert_eq!(readies(statuses, SSHD, restarted)[0], "Unknown/AwaitingRenewal");
    silenced.end(statuses, restarted)?;

    pin_operator_to(json!(null))?;
    scale_operator(lab, 2)?;
    lab.cluster.run("rollout status deployment nodevouch-operator")?;
    operators_settle(lab, 2)
}

fn an_edited_declaration_needs_new_evidence_and_the_others_stay_ready(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    examples(lab, statuses)?;
    let edit = |user| lab.cluster.apply(identity("sshd", json!({"unit": "sshd.service", "user": user})));
    let began = Instant::now();
    edit("nobody")?;
    both(statuses, "sshd", "False/WrongUser")?;
    assert_eq!(readies(statuses, SSHD, began).first().unwrap(), "Unknown/AwaitingEvidence");
    assert_never_true(statuses, SSHD, began);
    assert_stayed_true(statuses, &identity_key("containerd"), began);
    edit("root")?;
    verified(statuses, "sshd")
}

fn a_harmless_edit_or_a_recreated_declaration_waits_for_the_nodes_own_report(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    examples(lab, statuses)?;
    let edit = |user| lab.cluster.apply(identity("sshd", json!({"unit": "sshd.service", "user": user})));
    let silenced = silence(lab, Signal::STOP)?;
    let edited = Instant::now();
    lab.cluster.apply(identity("sshd", json!({"unit": "sshd.service", "user": "root", "uid": 0})))?;
    blames(statuses, "StartupReceipt/sshd", "Unknown", "n2")?;
    lab.cluster.run("delete daemonidentity sshd")?;
    edit("root")?;
    statuses.wait(SSHD, |seen| seen.object["metadata"]["generation"] == 1 && !seen.ready().is_empty())?;
    silenced.end(statuses, edited)
}

/// Helm's `--wait` uses kstatus, so this is how any tool built on kstatus reads the object.
fn an_object_applied_while_no_operator_runs_is_not_current(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let chart = lab.cluster.state.path("declarations");
    write(&chart.join("Chart.yaml"), 0o644, "{apiVersion: v2, name: declarations, version: 1.0.0}")?;
    let install = |user: &str, timeout: &str| {
        write(
            &chart.join("templates/sshd.yaml"),
            0o644,
            identity("sshd", json!({"unit": "ssh", "user": user})).to_string(),
        )?;
        lab.cluster.helm(&format!("upgrade --install declarations --wait --timeout {timeout}")).arg(&chart).read()
    };
    scale_operator(lab, 0)?;
    assert!(refusal(install("root", "3s")).contains("InProgress"));
    assert_eq!(lab.cluster.get("daemonidentity sshd")?["status"], json!({"observedGeneration": -1}));
    scale_operator(lab, 2)?;
    install("root", "2m")?;
    assert_eq!(statuses.all().last().unwrap().ready(), "True/Verified");
    assert!(refusal(install("nobody", "3s")).contains("InProgress"));
    lab.cluster.helm("uninstall declarations").read().map(drop)
}

/// Declares sshd on n2 only, and waits until it is Ready.
fn declare_sshd_on_n2(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    lab.cluster.apply(list([identity("sshd", only_on("n2", "ssh", "root")), receipt("sshd", "/usr/sbin/sshd")]))?;
    both(statuses, "sshd", "True").map(drop)
}

/// The UIDs of n2's NodeReport and Lease.
fn uids_of_n2(lab: &Nodes) -> Result<String> {
    lab.cluster.run("get nodereport/n2 lease/n2 --ignore-not-found --output jsonpath={..metadata.uid}")
}

/// Has the kubelet of n2 create its Node again.
fn register_n2(lab: &Nodes) -> Result<()> {
    lab.node(2).run("systemctl restart kubelet")?;
    lab.node(2).wait_until_ready()
}

fn a_deleted_node_leaves_nothing_and_is_verified_again_when_it_registers(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    declare_sshd_on_n2(lab, statuses)?;
    cluster.run("delete node n2")?;
    eventually(|| holds!(uids_of_n2(lab)?.is_empty()))?;
    both(statuses, "sshd", "False/NoNodesSelected")?;
    register_n2(lab)?;
    both(statuses, "sshd", "True")?;
    Ok(())
}

fn a_recreated_node_does_not_inherit_the_old_nodes_report(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let node = lab.node(2);
    declare_sshd_on_n2(lab, statuses)?;
    // With the operators and the garbage collector frozen, the old Node's report and Lease outlive it.
    let collector = cluster.state.process("kube-controller-manager")?;
    let old = uids_of_n2(lab)?;
    let operators = super::operators(lab)?;
    operators.iter().chain([&collector]).try_for_each(|process| process.signal(Signal::STOP))?;
    let silenced = silence(lab, Signal::STOP)?;
    cluster.run("delete node n2")?;
    register_n2(lab)?;
    assert_eq!(uids_of_n2(lab)?, old);
    let woken = Instant::now();
    operators.iter().try_for_each(|process| process.signal(Signal::CONT))?;
    statuses.until(SSHD, "Unknown/NodesJoining")?;
    eventually(|| holds!(uids_of_n2(lab)?.split_whitespace().filter(|uid| !old.contains(uid)).count() == 2))?;
    collector.signal(Signal::CONT)?;
    silenced.reporter.signal(Signal::CONT)?;
    statuses.until(SSHD, "False/UnitInactive")?;
    assert_never_true(statuses, SSHD, woken);
    node.run("systemctl start ssh")?;
    both(statuses, "sshd", "True").map(drop)
}

fn a_rebooted_node_needs_evidence_from_its_new_boot(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    examples(lab, statuses)?;
    let node = lab.node(2);
    let boot = || lab.cluster.run("get nodereport n2 --output jsonpath={.status.bootId}");
    let before = boot()?;
    node.run("touch /etc/ssh/sshd_not_to_be_run; sync -f /etc")?;
    node.power_off()?;
    node.boot()?;
    let doubted = statuses.wait(SSHD, |seen| !seen.ready().starts_with("True"))?;
    blames(statuses, SSHD, "False/UnitInactive", "n2")?;
    assert_never_true(statuses, SSHD, doubted.at);
    assert_ne!(boot()?, before);
    assert_eq!(boot()?, node.run("cat /proc/sys/kernel/random/boot_id")?);
    verified(statuses, "containerd")?;
    node.run("rm /etc/ssh/sshd_not_to_be_run; systemctl start ssh")?;
    verified(statuses, "sshd")
}
