//! Reads what the oracle needs from the lab's watches, its audit log and its processes.

use std::{collections::BTreeMap, fs, time::Instant};

use anyhow::{Context, Result};
use serde_json::Value;

use super::{
    clock::now,
    daemon,
    fault::{Component, JOURNAL, STATE},
    oracle::{Eviction, NodeVersion, Record, Resource, Span, StatusVersion},
};
use crate::{Nodes, Statuses};

/// Every version of every object in a watch, each with the time for which it was the latest.
fn versions(watch: &Statuses) -> Vec<(Value, Span)> {
    let end = Instant::now();
    let wall = now();
    let mut replaced = BTreeMap::new();
    let mut versions = Vec::new();
    for seen in watch.all().into_iter().rev() {
        let from = wall - (end - seen.at).as_secs_f64();
        let to = replaced.insert(seen.object["metadata"]["uid"].to_string(), from).unwrap_or(wall);
        versions.push((seen.object, Span { from, to }));
    }
    versions.reverse();
    versions
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

pub(super) fn has_condition(node: &Value, condition: &str) -> bool {
    let mut conditions = node["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|it| it["type"] == condition && it["status"] == "True")
}

pub(super) fn has_gate_taint(node: &Value) -> bool {
    node["spec"]["taints"].as_array().into_iter().flatten().any(|taint| taint["key"] == "nodevouch.dev/unverified")
}

/// The statuses of the daemon whose verdicts are judged.
pub(super) fn status_versions(statuses: &Statuses) -> Vec<StatusVersion> {
    let own = versions(statuses).into_iter().filter(|(object, _)| object["metadata"]["name"] == daemon::NAME);
    let version = |(mut object, span): (Value, Span)| StatusVersion {
        key: format!("{}/{}", text(&object["kind"]), daemon::NAME),
        status: object["status"].take(),
        span,
    };
    own.map(version).collect()
}

pub(super) fn node_versions(nodes: &Statuses) -> Vec<NodeVersion> {
    let version = |(node, span): (Value, Span)| NodeVersion {
        node: text(&node["metadata"]["name"]),
        span,
        tainted: has_gate_taint(&node),
        in_service: has_condition(&node, "Ready") && node["spec"]["unschedulable"] != true,
    };
    versions(nodes).into_iter().map(version).collect()
}

/// The evictions that nodevouch's accounts have asked for.
pub(super) fn evictions(lab: &Nodes, pods: &Statuses) -> Result<Vec<Eviction>> {
    let placed = pods.all().into_iter().filter(|seen| seen.object["spec"]["nodeName"].is_string());
    let nodes: BTreeMap<_, _> =
        placed.map(|seen| (text(&seen.object["metadata"]["name"]), text(&seen.object["spec"]["nodeName"]))).collect();
    let log = fs::read_to_string(lab.cluster.state.path("audit.log"))?;
    let eviction = |line: &str| {
        let event: Value = serde_json::from_str(line)?;
        let pod = text(&event["objectRef"]["name"]);
        let at: jiff::Timestamp =
            event["requestReceivedTimestamp"].as_str().context("an audit event has no time")?.parse()?;
        Ok(Eviction {
            node: nodes.get(&pod).cloned().unwrap_or_default(),
            pod,
            at: at.as_duration().as_secs_f64(),
            granted: event["responseStatus"]["code"] == 201,
        })
    };
    log.lines().filter(|line| line.contains(r#""subresource":"eviction""#)).map(eviction).collect()
}

/// Records what each process and each node's state directory uses now.
pub(super) fn sample_usage(lab: &Nodes, record: &mut Record) -> Result<()> {
    let mut add = |name: &str, resource, value| record.usage.entry((name.into(), resource)).or_default().push(value);
    for node in lab.all() {
        let disk = node
            .run(&format!("du --summarize --exclude 'journal.*' --exclude history {STATE} 2> /dev/null | cut -f 1"))?;
        add(&node.name(), Resource::DiskKilobytes, disk.parse()?);
        add(&node.name(), Resource::JournalLines, node.run(&format!("cat {JOURNAL} 2> /dev/null | wc -l"))?.parse()?);
        for component in Component::ALL {
            for pid in component.on(&node)?.into_iter().map(|process| process.pid) {
                let name = format!("{component:?} {pid} on {}", node.name());
                // Only anonymous memory counts, since the pages of code come and go with the machine's page cache.
                let anonymous = procfs::process::Process::new(pid)?.status()?.rssanon;
                add(&name, Resource::MemoryKilobytes, anonymous.unwrap_or_default());
                add(&name, Resource::Descriptors, fs::read_dir(format!("/proc/{pid}/fd"))?.count() as u64);
            }
        }
    }
    Ok(())
}
