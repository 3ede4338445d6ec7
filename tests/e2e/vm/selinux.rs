//! Debian's SELinux policy.

use nodevouch_api::Phase;

use super::{
    reboots::{approve_reboot, await_end, count_boots, reboots},
    transitions::prove,
    *,
};
use crate::people::policy;

pub const ALL: [(&str, Test<Vm>); 1] =
    tests![a_denial_names_the_modules_and_with_them_a_change_and_a_reboot_are_carried_out];

/// Installing a module takes minutes under emulation, so one test has the states before and after.
fn a_denial_names_the_modules_and_with_them_a_change_and_a_reboot_are_carried_out(
    lab: &Vm,
    statuses: &Statuses,
) -> Result<()> {
    assert_eq!(lab.run("cat /sys/fs/selinux/enforce")?, "1");
    eventually(|| {
        let said = nodevouch(lab, "doctor").unwrap_or_else(|error| format!("{error:#}"));
        holds!(said.contains("n1: AccessDenied") && said.contains("config/selinux"), "{said}")
    })?;
    write_service(lab, "lab-labelled", "ExecStart=/usr/bin/sleep inf")?;
    lab.run("systemctl start lab-labelled")?;
    declare(lab, "lab-labelled", json!({}))?;
    statuses.until(&identity_key("lab-labelled"), "Unknown/AccessDenied")?;

    lab.install_selinux_modules(&["reporter", "executor"])?;
    lab.cluster.run("apply --filename examples/sshd.yaml")?;
    both(statuses, "lab-labelled", "True")?;
    both(statuses, "sshd", "True")?;
    eventually(|| nodevouch(lab, "doctor"))?;
    lab.cluster.apply(policy(json!({"maxTier": "Tested"})))?;
    prove(lab, "nice", "lab-labelled", json!({"action": "ApplyChange", "change": {"Nice": 3}}))?;
    assert_eq!(lab.run("systemctl show --value --property Nice lab-labelled")?, "3");

    lab.run("systemctl enable lab-labelled")?;
    count_boots(lab, statuses)?;
    approve_reboot(lab, "reboot", "")?;
    let status = await_end(lab, "reboot")?;
    holds!((status.phase, reboots(lab)?) == (Phase::Succeeded, 1), "{status:#?}")
}
