//! Declarations that cover a node's instances of a template, or that do not apply to every node.

use nodevouch_lab::shell::eventually;
use rustix::process::Signal;

use super::*;

pub const ALL: [(&str, Test<Nodes>); 2] = tests![
    a_template_covers_its_enabled_and_running_instances_and_names_the_one_that_fails,
    a_daemon_is_not_expected_until_its_condition_holds_and_then_even_if_it_stops_holding,
];

fn a_template_covers_its_enabled_and_running_instances_and_names_the_one_that_fails(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    node.write_unit("osd@.service", "[Service]\nExecStart=sleep inf\n[Install]\nWantedBy=multi-user.target\n")?;
    lab.cluster.apply(list([on_n1("osd", json!({"unit": "osd@.service"})), receipt("osd", "/bin/sleep")]))?;
    fails(statuses, "osd", "NoInstances")?;

    node.run("systemctl enable --now osd@1 osd@2; systemctl start osd@3")?;
    both(statuses, "osd", "True")?;
    let instances = || lab.cluster.run("get nodereport n1 --output jsonpath={.status.checks[0].instances[*].name}");
    eventually(|| holds!(instances()? == "osd@1.service osd@2.service osd@3.service"))?;

    // An instance that is not enabled may be stopped, but not fail.
    node.run("systemctl kill --signal KILL osd@3")?;
    assert!(fails(statuses, "osd", "UnitFailed")?.contains("osd@3.service"));
    node.run("systemctl reset-failed")?;
    both(statuses, "osd", "True")?;

    node.run("systemctl stop osd@2")?;
    assert!(fails(statuses, "osd", "UnitInactive")?.contains("osd@2.service"));
    assert_eq!(check_on_n1(lab)?["osd"], "UnitInactive");
    node.run("systemctl disable osd@2")?;
    both(statuses, "osd", "True")?;
    node.run("systemctl disable --now osd@1")?;
    fails(statuses, "osd", "NoInstances").map(drop)
}

fn a_daemon_is_not_expected_until_its_condition_holds_and_then_even_if_it_stops_holding(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    let only_if = |name, condition| {
        identity(name, json!({"unit": "fabric", "user": "root", "onlyIf": condition, "gate": "Continuous"}))
    };
    lab.cluster.apply(list([
        only_if("by-path", json!({"pathExists": "/run/switch"})),
        only_if("by-unit", json!({"unitInstalled": true})),
        receipt("by-path", "/bin/sleep"),
    ]))?;
    let counts = |key: &str, ready: &str, expected: [u32; 3]| {
        statuses.wait(key, |seen| {
            let nodes = status(seen).nodes.unwrap_or_default();
            seen.ready() == ready && [nodes.verified, nodes.failed, nodes.not_applicable] == expected
        })
    };
    let keys = [identity_key("by-path"), identity_key("by-unit"), receipt_key("by-path")];
    keys.iter().try_for_each(|key| counts(key, "False/NoNodesSelected", [0, 0, 2]).map(drop))?;

    start(lab, &[("fabric", "ExecStart=sleep inf")])?;
    node.run("touch /run/switch")?;
    keys.iter().try_for_each(|key| counts(key, "True/Verified", [1, 0, 1]).map(drop))?;
    eventually(|| holds!(!lab.cluster.run("get nodes --output jsonpath={..taints}")?.contains("nodevouch.dev")))?;

    // The device vanishes, the daemon with it, and the reporter is replaced.
    node.run("rm /run/switch /etc/systemd/system/fabric.service; systemctl stop fabric; systemctl daemon-reload")?;
    keys.iter().try_for_each(|key| counts(key, "False/UnitNotFound", [0, 1, 1]).map(drop))?;
    let instance = || lab.cluster.run("get nodereport n1 --output jsonpath={.status.instance}");
    let before = instance()?;
    node.reporter()?.end(Signal::KILL)?;
    eventually(|| holds!(instance()? != before))?;
    reported(lab, "n1", "DaemonIdentity", &[("by-path", "UnitNotFound"), ("by-unit", "UnitNotFound")])?;

    // A path is still expected after a reboot, until the NodeReport is deleted. A unit may have been uninstalled.
    node.run("sync -f /etc")?;
    node.power_off()?;
    node.boot()?;
    reported(lab, "n1", "DaemonIdentity", &[("by-path", "UnitNotFound"), ("by-unit", "NotApplicable")])?;
    lab.cluster.run("delete nodereport n1")?;
    counts(&keys[0], "False/NoNodesSelected", [0, 0, 2])?;
    node.run("touch /run/switch")?;
    counts(&keys[0], "False/UnitNotFound", [0, 1, 1])?;

    // A new condition starts afresh.
    lab.cluster.apply(only_if("by-path", json!({"pathExists": "/run/other"})))?;
    counts(&keys[0], "False/NoNodesSelected", [0, 0, 2]).map(drop)
}
