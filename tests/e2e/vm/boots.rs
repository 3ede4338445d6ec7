//! What takes a boot of the guest.

use std::time::Duration;

use nodevouch_api::GATE_TAINT;

use super::{transitions::prove, *};

pub const ALL: [(&str, Test<Vm>); 4] = tests![
    a_waiting_pod_is_not_bound_before_the_daemon_is_proven_in_ten_reboots,
    a_waiting_pod_is_not_bound_before_the_daemon_is_proven_in_ten_soft_reboots,
    a_soft_reboot_gates_the_node_again_and_ends_an_override_until_the_next_boot,
    daemons_are_verified_and_restarted_over_dbus_broker,
];

/// Boots the node ten times by `boot`, which must make the call that it is given while the node is down.
fn pod_waits_through_ten(
    lab: &Vm,
    statuses: &Statuses,
    boot: impl Fn(&dyn Fn() -> Result<()>) -> Result<()>,
) -> Result<()> {
    let cluster = &lab.cluster;
    let spec = json!({"terminationGracePeriodSeconds": 0, "containers": [{"name": "c", "image": "localhost/pause:1"}]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "waiting", "labels": {"lab": ""}}, "spec": spec});
    let bound_to = || cluster.run("get pod waiting --output jsonpath={.spec.nodeName}");
    shorten_shutdowns(lab)?;
    // The service is not enabled, so it is down after each boot.
    sleeper(lab, statuses, "lab-gated", "")?;
    declare(lab, "lab-gated", json!({"gate": "Startup"}))?;
    for round in 1..=10 {
        await_gate(cluster, "n1", "True/Verified")?;
        boot(&|| {
            // Logins stop at the very start of a shutdown, and Kubernetes takes the Node for Ready for 40 s more.
            std::thread::sleep(Duration::from_secs(15));
            cluster.apply(&pod).map(drop)
        })?;
        await_gate(cluster, "n1", "False/UnitInactive tainted")?;
        assert_eq!(bound_to()?, "", "in round {round}");
        lab.run("systemctl start lab-gated")?;
        eventually(|| holds!(bound_to()? == "n1"))?;
        cluster.run("delete pod waiting")?;
        eprintln!("The pod has waited through boot {round}");
    }
    Ok(())
}

fn a_waiting_pod_is_not_bound_before_the_daemon_is_proven_in_ten_reboots(lab: &Vm, statuses: &Statuses) -> Result<()> {
    pod_waits_through_ten(lab, statuses, |while_down| lab.reboot_with(while_down))
}

fn a_waiting_pod_is_not_bound_before_the_daemon_is_proven_in_ten_soft_reboots(
    lab: &Vm,
    statuses: &Statuses,
) -> Result<()> {
    pod_waits_through_ten(lab, statuses, |while_down| lab.soft_reboot_with(while_down))
}

fn a_soft_reboot_gates_the_node_again_and_ends_an_override_until_the_next_boot(
    lab: &Vm,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let is_tainted =
        || cluster.run("get node n1 --output jsonpath={.spec.taints}").map(|taints| taints.contains(GATE_TAINT));
    // Neither service is enabled, so both are down after a boot.
    sleeper(lab, statuses, "lab-gated", "")?;
    declare(lab, "lab-gated", json!({"gate": "Startup"}))?;
    sleeper(lab, statuses, "lab-held", "")?;
    prove(lab, "hold", "lab-held", json!({"action": "Stop"}))?;
    statuses.until(&identity_key("lab-held"), "Unknown/Overridden")?;
    assert!(!is_tainted()?);

    lab.soft_reboot_with(|| Ok(()))?;
    statuses.until(&identity_key("lab-held"), "False/UnitInactive")?;
    eventually(|| holds!(is_tainted()?))?;
    lab.run("systemctl start lab-gated")?;
    verified_in(lab, statuses, "lab-gated", |report| report["softReboots"].as_u64() > Some(0))?;
    eventually(|| holds!(!is_tainted()?))
}

fn daemons_are_verified_and_restarted_over_dbus_broker(lab: &Vm, statuses: &Statuses) -> Result<()> {
    lab.run("systemctl enable dbus-broker")?;
    lab.reboot()?;
    assert_eq!(lab.run("systemctl show --value --property Id dbus")?, "dbus-broker.service");
    sleeper(lab, statuses, "lab-brokered", "")?;
    assert_eq!(lab.run("busctl list --no-legend --unique | grep -c 'nodevouch-node *nobody'")?, "1");
    let began = Instant::now();
    lab.run("systemctl daemon-reexec")?;
    await_renewals(&lab.cluster, "n1", 6)?;
    assert_stayed_true(statuses, &identity_key("lab-brokered"), began);
    prove(lab, "restart", "lab-brokered", json!({}))
}
