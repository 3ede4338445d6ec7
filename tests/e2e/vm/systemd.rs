//! What systemd 257 does that systemd 252 does not.

use nodevouch_api::Directive;
use nodevouch_model::conformance;
use strum::VariantArray;

use super::*;

pub const ALL: [(&str, Test<Vm>); 3] = tests![
    a_start_that_systemd_executor_is_slow_to_set_up_fails_nothing,
    enabling_another_unit_with_no_reload_changes_no_verdict_and_hides_no_edit,
    the_stricter_hardening_values_conform,
];

fn a_start_that_systemd_executor_is_slow_to_set_up_fails_nothing(lab: &Vm, statuses: &Statuses) -> Result<()> {
    // systemd-executor opens the pipe while it is still root, and waits there for a reader.
    write_service(lab, "lab-slow", "User=nobody\nStandardOutput=append:/run/lab-slow\nExecStart=/usr/bin/sleep inf")?;
    lab.run("rm -f /run/lab-slow; mkfifo /run/lab-slow; systemctl start lab-slow; sleep 2")?;
    let began = Instant::now();
    declare(lab, "lab-slow", json!({"user": "nobody"}))?;
    statuses.until(&identity_key("lab-slow"), "Unknown/Starting")?;
    lab.run(": < /run/lab-slow")?;
    both(statuses, "lab-slow", "True")?;
    assert_never_false(statuses, &receipt_key("lab-slow"), began);
    Ok(())
}

fn enabling_another_unit_with_no_reload_changes_no_verdict_and_hides_no_edit(
    lab: &Vm,
    statuses: &Statuses,
) -> Result<()> {
    for name in ["lab-kept", "lab-edited"] {
        write_service(lab, name, "ExecStart=/usr/bin/sleep inf")?;
    }
    lab.run("systemctl start lab-kept lab-edited; systemctl --no-reload enable ssh.socket")?;
    assert_eq!(lab.run("systemctl show --value --property NeedDaemonReload lab-kept")?, "yes");
    let began = Instant::now();
    declare(lab, "lab-kept", json!({}))?;
    both(statuses, "lab-kept", "True")?;

    lab.run("echo '# edited' >> /etc/systemd/system/lab-edited.service; systemctl restart lab-edited")?;
    declare(lab, "lab-edited", json!({}))?;
    statuses.until(&receipt_key("lab-edited"), "False/FileChanged")?;
    assert_never_false(statuses, &receipt_key("lab-kept"), began);
    Ok(())
}

fn the_stricter_hardening_values_conform(lab: &Vm, statuses: &Statuses) -> Result<()> {
    let canonical = |directive: &Directive| format!("{directive}={}\n", conformance::canonical(*directive));
    let hardened: String = Directive::VARIANTS.iter().map(canonical).collect();
    let stricter = "ProtectHome=tmpfs\nPrivateTmp=disconnected\nProtectControlGroups=strict";
    write_service(lab, "lab-strict", &format!("ExecStart=/usr/bin/sleep inf\nUser=nobody\n{hardened}{stricter}"))?;
    lab.run("systemctl start lab-strict")?;
    let began = Instant::now();
    declare(lab, "lab-strict", json!({"user": "nobody", "conformance": "Hardened"}))?;
    both(statuses, "lab-strict", "True")?;
    lab.run("systemctl --no-reload enable ssh.socket; systemctl restart lab-strict")?;
    await_renewals(&lab.cluster, "n1", 6)?;
    both(statuses, "lab-strict", "True")?;
    let readies = readies(statuses, &identity_key("lab-strict"), began);
    assert!(
        !readies.iter().any(|ready| ready.ends_with("/RestartRequired") || ready.ends_with("/WrongUser")),
        "{readies:?}"
    );
    Ok(())
}
