//! Splits the time from a daemon's death to its status into stages, by the API server's audit log.

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use jiff::Timestamp;
use nodevouch_lab::{Cluster, bench::Times};
use serde_json::Value;

const STAGES: [&str; 4] =
    ["until the reporter writes", "storing the NodeReport", "until the operator writes", "storing the status"];

/// The death of a daemon.
pub struct Death {
    pub daemon: String,
    pub at: Timestamp,
}

/// Describes the median of each stage.
pub fn describe(cluster: &Cluster, node: &str, deaths: &[Death]) -> Result<String> {
    let log = fs::read_to_string(cluster.state.path("audit.log"))?;
    let writes: Vec<Value> = log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    // When the first write to an object after `after` arrived, and when it was answered.
    let first_write = |resource: &str, name: &str, after: Timestamp| {
        let times = |write: &Value| {
            let object = &write["objectRef"];
            let time = |field: &str| write[field].as_str()?.parse::<Timestamp>().ok();
            let times = time("requestReceivedTimestamp").zip(time("stageTimestamp"));
            times.filter(|(arrived, _)| object["resource"] == resource && object["name"] == name && *arrived > after)
        };
        writes.iter().filter_map(times).min().with_context(|| format!("the audit log has no write to {name}"))
    };
    let mut stages = STAGES.map(|_| Vec::new());
    for Death { daemon, at } in deaths {
        let (reported, report_stored) = first_write("nodereports", node, *at)?;
        let (written, status_stored) = first_write("daemonidentities", daemon, reported)?;
        let moments = [*at, reported, report_stored, written, status_stored];
        for (stage, ends) in stages.iter_mut().zip(moments.windows(2)) {
            // The operator's watch can deliver a report before the reporter has its answer.
            stage.push(Duration::try_from(ends[1].duration_since(ends[0])).unwrap_or_default());
        }
    }
    let median = |(name, times)| format!("{name} {:.1} ms", Times::from_iter(times).percentile(50));
    Ok(STAGES.into_iter().zip(stages).map(median).collect::<Vec<_>>().join("; "))
}
