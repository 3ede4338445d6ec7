//! `cargo lab bench reporter`: what the reporter's pod costs while every daemon stays verified.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nodevouch_lab::{
    Nodes, Statuses,
    bench::{Cost, Targets},
    fixtures::{list, object},
    node::Node,
    package,
    shell::step,
};
use serde_json::json;

use super::daemons::{DAEMONS, declare};

/// The daemons of `examples/`. With the kubelet and D-Bus, they are the five that a plain node has.
const EXAMPLES: [&str; 3] = ["containerd", "sshd", "node-exporter"];
/// A young process is looked at more often, so nothing is measured for this long after a change.
const SETTLING: Duration = Duration::from_secs(20);
const LONG: Duration = Duration::from_secs(120);
const SHORT: Duration = Duration::from_secs(30);

pub fn measure() -> Result<()> {
    Nodes::require_root()?;
    let lab = Nodes::boot(&std::env::current_exe()?, 2, &[&package::image()?])?;
    // Any other pod of nodevouch would share the program's pages with the reporter, and so make it look smaller.
    let alone = r"--set executor.enabled=false,operator.nodeSelector.kubernetes\.io/hostname=n1";
    step("Installing the chart", || lab.install(alone))?;
    let statuses = Statuses::watch(&lab.cluster)?;
    let node = lab.node(2);
    ensure!(node.nodevouch("watchdog")?.is_empty(), "the watchdog runs beside the reporter");
    let mut targets = Targets::default();
    println!("The reporter's pod, with nothing declared: {}", at_rest(&node, &statuses, SHORT)?);

    declare_usual_daemons(&lab, &statuses)?;
    let usual = at_rest(&node, &statuses, LONG)?;
    println!("With five daemons and the default probes: {usual}");
    targets.at_most("its memory with five daemons, in MiB", usual.proportional_mebibytes, 14.0);
    targets.at_most("its percentage of a core with five daemons", usual.percent_of_core, 0.25);
    lab.cluster.run("delete daemonidentities,startupreceipts --all")?;

    declare(&node, &lab, &statuses, DAEMONS)?;
    let some = at_rest(&node, &statuses, LONG)?;
    let size = lab.cluster.run("get --raw /apis/nodevouch.dev/v1alpha1/nodereports/n2")?.len();
    println!("With {DAEMONS} daemons and every check: {some}\nIts NodeReport: {size} bytes");
    targets.at_most("its memory with every check, in MiB", some.proportional_mebibytes, 18.0);
    targets.at_most("its percentage of a core with every check", some.percent_of_core, 1.0);
    targets.at_most("a NodeReport, in kB", size as f64 / 1000.0, 32.0);

    declare(&node, &lab, &statuses, 10 * DAEMONS)?;
    let many = at_rest(&node, &statuses, SHORT)?;
    println!("With {} daemons and every check: {many}", 10 * DAEMONS);
    targets.at_most("the growth of its memory", many.proportional_mebibytes / some.proportional_mebibytes, 10.0);
    targets.at_most("the growth of its CPU", many.percent_of_core / some.percent_of_core, 10.0);
    targets.met()
}

fn declare_usual_daemons(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let others = [("kubelet", "root"), ("dbus", "messagebus")];
    let identity = |(unit, user)| object("DaemonIdentity", unit, json!({"unit": unit, "user": user}));
    lab.cluster.apply(list(others.map(identity)))?;
    for example in EXAMPLES {
        lab.cluster.run(&format!("apply --filename examples/{example}.yaml"))?;
        statuses.until(&format!("StartupReceipt/{example}"), "True")?;
    }
    let mut names = EXAMPLES.into_iter().chain(others.map(|(name, _)| name));
    names.try_for_each(|name| statuses.until(&format!("DaemonIdentity/{name}"), "True").map(drop))
}

/// The cost of the reporter and its helper together. Fails if a status is not Ready meanwhile.
fn at_rest(node: &Node, statuses: &Statuses, span: Duration) -> Result<Cost> {
    step("Leaving the node alone", || {
        std::thread::sleep(SETTLING);
        let began = Instant::now();
        let helper = node.nodevouch("helper")?.pop().context("the reporter has no helper")?;
        let [reporter, helper] = Cost::over([node.reporter()?, helper], span)?;
        let flips = statuses.all().iter().filter(|seen| seen.at > began && !seen.ready().starts_with("True")).count();
        ensure!(flips == 0, "{flips} statuses were not Ready meanwhile");
        Ok(reporter + helper)
    })
}
