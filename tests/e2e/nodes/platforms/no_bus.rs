//! A node with systemd and no D-Bus, as in kind.

use std::time::Instant;

use anyhow::Result;
use nodevouch_lab::{Nodes, Statuses, shell::eventually};
use rustix::process::Signal;
use serde_json::json;

use crate::{
    Test,
    nodes::{
        on_n1, start,
        transitions::{Service, approved},
    },
    people::*,
    support::*,
};

pub const ALL: [(&str, Test<Nodes>); 3] = tests![
    a_unit_with_no_process_is_unknown_while_systemd_cannot_be_reached,
    a_node_with_no_bus_is_verified_discovered_and_restarted,
    doctor_names_a_node_whose_systemd_cannot_be_asked_before_anything_is_declared,
];

fn a_node_with_no_bus_is_verified_discovered_and_restarted(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(2);
    let people = People::of(&lab.cluster)?;
    node.run("systemctl mask --runtime --now dbus.socket dbus.service; rm -f /run/dbus/system_bus_socket")?;
    let service = Service::start(lab, statuses, "lab-plain", "")?;
    assert!(people.admin.nodevouch("discover --node n2")?.contains("unit: lab-plain.service"));

    // Only the helper is connected to systemd's socket.
    let peers = "for peer in $(ss -xH src /run/systemd/private | awk '{print $NF}'); do
        ss -xpH | awk -v peer=$peer '$6 == peer' | grep -o 'pid=[0-9]*' | cut -d = -f 2 | xargs -r ps -o args= -p; done";
    assert_eq!(node.run(peers)?, "/usr/local/bin/nodevouch-node helper --in-container");

    let began = Instant::now();
    node.run("systemctl daemon-reexec")?;
    await_renewals(&lab.cluster, "n2", 2)?;
    assert_stayed_true(statuses, &identity_key("lab-plain"), began);
    approved(&people, proposal("p", "lab-plain", json!({})))?;
    phase(&lab.cluster, "p", "Succeeded")?;
    assert_eq!(service.count("start")?, [1, 1]);
    node.run("systemctl unmask --runtime dbus.socket dbus.service; systemctl start dbus.socket dbus")?;
    // The reporter goes back to the bus when it next loses its connection.
    node.run("systemctl daemon-reexec").map(drop)
}

fn doctor_names_a_node_whose_systemd_cannot_be_asked_before_anything_is_declared(
    lab: &Nodes,
    _: &Statuses,
) -> Result<()> {
    let node = lab.node(2);
    let admin = People::of(&lab.cluster)?.admin;
    node.run("systemctl stop dbus.socket dbus; mv /run/systemd/private /run/systemd/hidden")?;
    node.reporter()?.end(Signal::KILL)?;
    eventually(|| {
        let said = admin.nodevouch("doctor").unwrap_or_else(|error| format!("{error:#}"));
        holds!(said.contains("n2: InitUnavailable: cannot ask systemd") && said.contains("start dbus"), "{said}")
    })?;
    node.run("mv /run/systemd/hidden /run/systemd/private; systemctl start dbus.socket dbus; systemctl daemon-reexec")?;
    eventually(|| admin.nodevouch("doctor")).map(drop)
}

/// systemd runs, so it could stop the oneshot unseen. The end of a process would show in `/proc`.
fn a_unit_with_no_process_is_unknown_while_systemd_cannot_be_reached(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    start(
        lab,
        &[
            ("lab-done", "Type=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true"),
            ("lab-up", "ExecStart=/bin/sleep inf"),
        ],
    )?;
    lab.cluster.apply(list(["lab-done", "lab-up"].map(|name| on_n1(name, json!({})))))?;
    statuses.until(&identity_key("lab-done"), "True")?;
    let running = statuses.until(&identity_key("lab-up"), "True")?;
    let helper = node.nodevouch("helper")?[0];
    helper.signal(Signal::STOP)?;
    node.run("systemctl stop dbus.socket dbus")?;
    statuses.until(&identity_key("lab-done"), "Unknown/InitUnavailable")?;
    assert_stayed_true(statuses, &identity_key("lab-up"), running.at);
    helper.signal(Signal::CONT)?;
    node.run("systemctl start dbus.socket dbus; systemctl daemon-reexec")?;
    statuses.until(&identity_key("lab-done"), "True").map(drop)
}
