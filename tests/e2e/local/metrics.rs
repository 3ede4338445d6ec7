//! The operator's metrics, and the alerts and the dashboard that are made from them.

use anyhow::Result;
use nodevouch_lab::{
    LOCAL_NODE, Local, Statuses, free_ports, repository,
    shell::{Run, eventually, write},
    tools::prometheus,
};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::proven;
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Local>); 6] = tests![
    a_daemon_that_something_else_restarts_on_three_nodes_raises_an_alert,
    the_alert_rules_pass_their_unit_tests,
    a_tolerated_failure_pages_and_a_stale_daemon_or_a_cordoned_node_does_not,
    a_declaration_that_no_node_checks_and_a_pool_that_nothing_selects_are_in_the_metrics,
    every_panel_of_the_dashboard_has_data_from_a_real_prometheus,
    a_dead_daemon_raises_an_alert_until_its_declarations_are_deleted,
];

fn the_alert_rules_pass_their_unit_tests(_: &Local, _: &Statuses) -> Result<()> {
    prometheus("promtool")?
        .current_dir(repository().join("config/prometheus"))
        .words("test rules alerts.test.yaml")
        .read()
        .map(drop)
}

/// Starts a Prometheus that scrapes the operator and has the project's alert rules. Gives a function that queries it.
fn start_prometheus(lab: &Local) -> Result<impl Fn(&str) -> Result<Vec<Value>>> {
    let cluster = &lab.cluster;
    let config = repository().join("config");
    let [port] = free_ports()?;
    let targets = [format!("127.0.0.1:{}", lab.metrics_port)];
    let settings = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": [config.join("prometheus/alerts.yaml")],
        "scrape_configs": [{"job_name": "operator", "static_configs": [{"targets": targets}]}],
    });
    write(&cluster.state.path("prometheus.json"), 0o644, settings.to_string())?;
    let flags = format!("--config.file prometheus.json --storage.tsdb.path tsdb --web.listen-address 127.0.0.1:{port}");
    cluster.state.spawn("prometheus", prometheus("prometheus")?.words(&flags))?;
    Ok(move |expression: &str| -> Result<Vec<Value>> {
        let mut ask = prometheus("promtool")?;
        Ok(serde_json::from_str(
            &ask.words(&format!("query instant -o json http://127.0.0.1:{port}")).arg(expression).read()?,
        )?)
    })
}

/// Declares the daemons `well` and `doomed`, and kills `doomed`.
fn one_well_and_one_dead(lab: &Local, statuses: &Statuses) -> Result<()> {
    proven(lab, statuses, "well")?;
    let (_, doomed) = proven(lab, statuses, "doomed")?;
    doomed.end(Signal::KILL)
}

fn every_panel_of_the_dashboard_has_data_from_a_real_prometheus(lab: &Local, statuses: &Statuses) -> Result<()> {
    let query = start_prometheus(lab)?;
    one_well_and_one_dead(lab, statuses)?;
    let dashboard: Value = serde_json::from_slice(&std::fs::read(repository().join("config/grafana/dashboard.json"))?)?;
    let panels = dashboard["panels"].as_array().unwrap();
    assert!(panels.len() >= 10);
    for expression in panels
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap())
        .map(|target| target["expr"].as_str().unwrap().replace("$pool", ".*"))
    {
        eventually(|| holds!(!query(&expression)?.is_empty(), "{expression} has no data"))?;
    }
    Ok(())
}

fn a_dead_daemon_raises_an_alert_until_its_declarations_are_deleted(lab: &Local, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let query = start_prometheus(lab)?;
    one_well_and_one_dead(lab, statuses)?;
    eventually(|| {
        holds!(query(r#"ALERTS{alertname="NodevouchDaemonFailed", daemon="doomed", node="local"}"#)?.len() == 1)
    })?;
    assert_eq!(query(r#"ALERTS{severity="critical", alertname!="NodevouchNoLeader"}"#)?.len(), 1);
    assert_eq!(query(r#"nodevouch_failing_node{state="Failed", reason=~"ProcessExited|PidFileStale"}"#)?.len(), 1);
    cluster.run("delete daemonidentity/doomed startupreceipt/doomed")?;
    eventually(|| {
        holds!(
            query(r#"{__name__=~"nodevouch_.*", name="doomed"} or {__name__=~"nodevouch_.*", daemon="doomed"}"#)?
                .is_empty()
        )
    })?;
    assert_eq!(query(r#"nodevouch_declaration_nodes{name="well", verdict="Verified"} == 1"#)?.len(), 2);
    both(statuses, "well", "True").map(drop)
}

fn a_tolerated_failure_pages_and_a_stale_daemon_or_a_cordoned_node_does_not(
    lab: &Local,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let query = start_prometheus(lab)?;
    let (stand_in, daemon) = proven(lab, statuses, "patient")?;
    let labels = &cluster.get(&format!("node {LOCAL_NODE}"))?["metadata"]["labels"];
    cluster.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "second", "labels": labels}}))?;
    lab.start_reporter("second", "second")?;
    let pages = |count: usize| {
        eventually(|| query(r#"ALERTS{severity="critical"}"#).and_then(|all| holds!(all.len() == count, "{all:?}")))
    };
    stand_in.install()?;
    eventually(|| holds!(!query(r#"nodevouch_daemon_nodes{state="Stale"} == 2"#)?.is_empty()))?;
    pages(0)?;
    cluster.run(
        r#"patch daemonidentity/patient startupreceipt/patient --type merge --patch {"spec":{"maxUnverified":2}}"#,
    )?;
    daemon.end(Signal::KILL)?;
    pages(2)?;
    cluster.run("cordon second")?;
    pages(1)
}

fn a_declaration_that_no_node_checks_and_a_pool_that_nothing_selects_are_in_the_metrics(
    lab: &Local,
    _: &Statuses,
) -> Result<()> {
    let query = start_prometheus(lab)?;
    lab.cluster.run(&format!("label node {LOCAL_NODE} pool=gpu"))?;
    let nowhere = json!({"unit": "d", "uid": 0, "nodeSelector": {"matchLabels": {"no": "such"}}});
    lab.cluster.apply(list([identity("nowhere", nowhere), receipt("orphan", "/bin/true")]))?;
    eventually(|| holds!(query(r#"ALERTS{alertname="NodevouchDeclarationNotChecked"}"#)?.len() == 2))?;
    holds!(query(r#"nodevouch_unselected_nodes{pool="gpu"} == 1"#)?.len() == 1)
}

/// All three reporters run on this machine, so each sees the one stand-in restart.
fn a_daemon_that_something_else_restarts_on_three_nodes_raises_an_alert(
    lab: &Local,
    statuses: &Statuses,
) -> Result<()> {
    let query = start_prometheus(lab)?;
    let (stand_in, daemon) = proven(lab, statuses, "upgraded")?;
    let labels = &lab.cluster.get(&format!("node {LOCAL_NODE}"))?["metadata"]["labels"];
    for node in ["second", "third"] {
        lab.cluster.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node, "labels": labels}}))?;
        lab.start_reporter(node, node)?;
    }
    statuses.wait(&identity_key("upgraded"), |seen| status(seen).nodes.is_some_and(|nodes| nodes.verified == 3))?;
    assert!(query("nodevouch_unattributed_restart_nodes")?.is_empty());
    daemon.end(Signal::KILL)?;
    stand_in.start()?;
    eventually(|| holds!(query(r#"ALERTS{alertname="NodevouchUnattributedRestarts", daemon="upgraded"}"#)?.len() == 1))
}
