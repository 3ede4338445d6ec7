//! The daemons of the benchmarks on real nodes. Each is hardened, publishes its own health, and answers an HTTP probe.

use std::{fs, ops::RangeInclusive, time::Instant};

use anyhow::{Context, Result};
use nodevouch_lab::{
    Nodes, Statuses,
    fixtures::{KINDS, declarations, install_daemons, key, list},
    node::Node,
    repository,
    shell::step,
};
use rustix::process::Signal;
use serde_json::json;

pub const DAEMONS: u32 = 20;
/// A daemon listens on this port plus its number.
const FIRST_PORT: u32 = 20_000;
const CONFIGURATION: &str = "/etc/bench.conf";

/// Starts the daemons up to this number on the node, and declares them with every check.
pub fn declare(node: &Node, lab: &Nodes, statuses: &Statuses, count: u32) -> Result<()> {
    step(&format!("Declaring {count} daemons"), || {
        node.run(&format!("test -e {CONFIGURATION} || echo 'level = 1' > {CONFIGURATION}"))?;
        if node.run("test -e /etc/systemd/system/bench@.service.d").is_err() {
            node.write_unit("bench@.service.d/bench.conf", &drop_in()?)?;
        }
        let public_key = install_daemons(std::slice::from_ref(node), count)?;
        let with_every_check = |daemon| {
            let [mut identity, mut receipt, binding] =
                declarations(daemon, &public_key, ("kubernetes.io/hostname", &node.name()));
            identity["spec"]["probes"] = json!([{"httpGet": {"port": FIRST_PORT + daemon, "path": "/bench.conf"}}]);
            identity["spec"]["conformance"] = "Hardened".into();
            receipt["spec"]["files"] = json!([{"path": CONFIGURATION}]);
            [identity, receipt, binding]
        };
        lab.cluster.apply(list((1..=count).flat_map(with_every_check)))?;
        ready(statuses, 1..=count)
    })
}

/// The hardening of the example daemon, and a web server that stays in the unit.
fn drop_in() -> Result<String> {
    let example = fs::read_to_string(repository().join("examples/maild/maild.service"))?;
    let hardening = example.split("\n\n").find(|block| block.starts_with("ProtectSystem="));
    Ok(format!(
        "[Service]\n{}\nRestrictAddressFamilies=AF_INET\n\
         ExecStartPost=/bin/sh -c 'exec busybox httpd -h /etc -p 127.0.0.1:$$(({FIRST_PORT} + %i))'\n",
        hardening.context("the example has no hardening")?
    ))
}

/// Waits until every declaration of these daemons is Ready.
pub fn ready(statuses: &Statuses, daemons: RangeInclusive<u32>) -> Result<()> {
    daemons
        .flat_map(|daemon| KINDS.map(|kind| key(kind, daemon)))
        .try_for_each(|key| statuses.until(&key, "True").map(drop))
}

/// Kills a daemon, and gives the moment of the signal.
pub fn kill(node: &Node, daemon: u32) -> Result<Instant> {
    let victim =
        node.processes(|line| line.contains(&format!("bench-{daemon}")))?.pop().context("it is not running")?;
    let began = Instant::now();
    victim.signal(Signal::KILL)?;
    Ok(began)
}
