//! What takes a boot of the guest.

use nodevouch_api::GATE_TAINT;

use super::{transitions::prove, *};

pub const ALL: [(&str, Test<Vm>); 2] = tests![
    a_soft_reboot_gates_the_node_again_and_ends_an_override_until_the_next_boot,
    daemons_are_verified_and_restarted_over_dbus_broker,
];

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

    lab.soft_reboot()?;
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
    assert_eq!(lab.run("busctl list --no-legend --unique | grep -c 'nodevouch *nobody'")?, "1");
    let began = Instant::now();
    lab.run("systemctl daemon-reexec")?;
    await_renewals(&lab.cluster, "n1", 6)?;
    assert_stayed_true(statuses, &identity_key("lab-brokered"), began);
    prove(lab, "restart", "lab-brokered", json!({}))
}
