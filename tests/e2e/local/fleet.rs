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

use self::swarm::{LABEL, Swarm, node_name};
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Local>); 1] = tests![a_fleets_counts_follow_its_nodes_from_verified_to_gone,];

fn a_fleets_counts_follow_its_nodes_from_verified_to_gone(lab: &Local, statuses: &Statuses) -> Result<()> {
    let swarm = Swarm::new(&lab.cluster, 30)?;
    let public_key = SigningKey::from_seed(&[1; 32]).public().to_string();
    swarm.start_reporters()?;
    eventually(|| holds!(swarm.all_have_renewed()))?;
    lab.cluster.apply(list([1, 2].into_iter().flat_map(|daemon| declarations(daemon, &public_key, LABEL))))?;
    let counts = |daemon, wanted: [u64; 3]| {
        KINDS.into_iter().try_for_each(|kind| {
            let found = |nodes: &serde_json::Value| ["verified", "failed", "unknown"].map(|name| nodes[name].as_u64());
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
