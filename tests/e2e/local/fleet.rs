//! A small fleet of the benchmark's simulated hosts.

#[path = "../../fleet/swarm.rs"]
mod swarm;

use anyhow::Result;
use nodevouch_evidence::SigningKey;
use nodevouch_lab::{
    Local, Statuses,
    fixtures::{KINDS, declarations, key},
    shell::eventually,
};

use rustix::process::Signal;
use serde_json::{Value, json};

use self::swarm::{LABEL, Swarm, node_name};
use crate::{Test, people::*, support::*};

pub const ALL: [(&str, Test<Local>); 2] = tests![
    a_fleets_counts_follow_its_nodes_from_verified_to_gone,
    a_large_rollout_survives_its_operator_with_a_compact_status_that_the_commands_can_read,
];

fn a_fleets_counts_follow_its_nodes_from_verified_to_gone(lab: &Local, statuses: &Statuses) -> Result<()> {
    let swarm = Swarm::new(&lab.cluster, 30)?;
    let public_key = SigningKey::from_seed(&[1; 32]).public().to_string();
    swarm.start_reporters()?;
    eventually(|| holds!(swarm.all_have_renewed()))?;
    lab.cluster.apply(list([1, 2].into_iter().flat_map(|daemon| declarations(daemon, &public_key, LABEL))))?;
    let counts = |daemon, wanted: [u64; 3]| {
        KINDS.into_iter().try_for_each(|kind| {
            let found = |nodes: &Value| ["verified", "failed", "unknown"].map(|name| nodes[name].as_u64());
            statuses
                .wait(&key(kind, daemon), |seen| found(&seen.object["status"]["nodes"]) == wanted.map(Some))
                .map(drop)
        })
    };
    counts(1, [30, 0, 0])?;
    for node in 5..30 {
        swarm.set_broken(node, 1, true);
    }
    counts(1, [5, 25, 0])?;
    counts(2, [30, 0, 0])?;
    let metrics = lab.cluster.run(&format!("--server http://127.0.0.1:{} get --raw /metrics", lab.metrics_port))?;
    assert_eq!(metrics.lines().filter(|line| line.starts_with("nodevouch_failing_node{")).count(), 20, "{metrics}");
    assert!(metrics.contains(r#"state="Failed"} 25"#), "{metrics}");
    assert_eq!(status(&statuses.until(&key(KINDS[0], 1), "False/UnitFailed")?).problems[0].node, node_name(5));
    drop(swarm);
    counts(2, [0, 0, 30])?;
    lab.cluster.run(&format!("delete nodes --selector {} --wait=false", LABEL.0))?;
    eventually(|| holds!(!lab.cluster.run("get nodereports,leases --output name")?.contains("sim-")))
}

fn a_large_rollout_survives_its_operator_with_a_compact_status_that_the_commands_can_read(
    lab: &Local,
    statuses: &Statuses,
) -> Result<()> {
    const NODES: usize = 101;
    let cluster = &lab.cluster;
    lab.install("--set executor.enabled=true,executor.allowedUnits={bench@*}")?;
    let swarm = Swarm::new(cluster, NODES)?;
    swarm.start_reporters()?;
    swarm.start_executors()?;
    let [identity, ..] = declarations(1, "", LABEL);
    cluster.apply(list([identity, object("TransitionPolicy", "default", json!({"maxUnavailable": 20}))]))?;
    statuses.wait(&key(KINDS[0], 1), |seen| seen.object["status"]["nodes"]["verified"] == NODES)?;
    let people = People::of(cluster)?;
    people.proposer.nodevouch("propose restart bench-1 --name p --max-unavailable 20 --soak 2s")?;
    people.approver.nodevouch("approve p --yes")?;
    let running = progress(cluster, "p", |status| status.nodes.compact.is_some() && status.nodes.done() > 0)?;
    cluster.state.process("operator")?.end(Signal::KILL)?;
    assert_eq!((running.nodes.pending.len(), running.nodes.len()), (0, NODES));

    let viewer = people.with_role("viewer")?;
    let report: Value = serde_json::from_str(&viewer.nodevouch("report p")?)?;
    let nodes = report["nodes"].as_array().unwrap();
    let result_of = |index| &nodes.iter().find(|node| node["name"] == node_name(index)).unwrap()["result"];
    assert_eq!((nodes.len(), result_of(NODES - 1)), (NODES, &json!("Pending")));
    let set = running.nodes.compact.unwrap().node_set;
    let forged = cluster.run(&format!(r#"patch proposalnodeset {set} --type merge --patch {{"spec":{{"uids":[]}}}}"#));
    assert!(forged.unwrap_err().to_string().contains("only the operator of nodevouch may write this"));

    lab.start_operator("operator")?;
    progress(cluster, "p", |status| status.nodes.done() > NODES / 2)?;
    assert_eq!(phase(cluster, "p", "Succeeded/Proven")?.nodes.succeeded.len(), NODES);
    Ok(())
}
