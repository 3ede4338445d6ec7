//! A drain of n2 that a disruption budget holds up for as long as a round's faults last.

use std::{thread::sleep, time::Duration};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    admin::Admin,
    clock::now,
    fault::Component,
    oracle::{Drain, RestartProposal, Span},
};
use crate::{Nodes, fixtures::list, shell::eventually};

pub(super) const DAEMON: &str = "lab-chaos-drained";
/// How long the proposal is left without an approval, so that the oracle would see a drain that does not wait for one.
const UNAPPROVED_FOR: Duration = Duration::from_secs(3);

/// A drain that is waiting for its guarded pod.
pub(super) struct BlockedDrain {
    proposal: String,
    pod: String,
    approved: f64,
}

impl BlockedDrain {
    /// Returns once the drain has evicted the operator's replica on n2.
    pub(super) fn begin(lab: &Nodes, admin: &Admin, round: usize) -> Result<Self> {
        let cluster = &lab.cluster;
        let pod = format!("guarded-{round}");
        // A drain evicts only a pod that has an owner.
        let uid = cluster.get("serviceaccount default")?["metadata"]["uid"].take();
        let owner = json!({"apiVersion": "v1", "kind": "ServiceAccount", "name": "default", "uid": uid});
        let metadata = json!({"name": pod, "labels": {"app": pod}, "ownerReferences": [owner]});
        let container = json!({"name": "c", "image": "localhost/pause:1"});
        let spec = json!({"nodeName": "n2", "terminationGracePeriodSeconds": 0, "containers": [container]});
        let budget = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": pod}}});
        cluster.apply(list([
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}),
            json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": pod}, "spec": budget}),
        ]))?;
        cluster.run(&format!("wait pod/{pod} --for condition=Ready"))?;
        let proposal = admin.submit(&format!("restart {DAEMON} --node n2 --drain Evict --soak 1s"))?;
        sleep(UNAPPROVED_FOR);
        let approved = now();
        admin.approve(&proposal)?;
        eventually(|| {
            ensure!(Component::Operator.on(&lab.node(2))?.is_empty(), "the operator on n2 has not been evicted");
            Ok(())
        })?;
        Ok(Self { proposal, pod, approved })
    }

    /// Deletes the disruption budget, after a cancel if `cancels` is set, and waits for the proposal's end.
    pub(super) fn finish(self, lab: &Nodes, admin: &Admin, cancels: bool) -> Result<(Drain, RestartProposal)> {
        let Self { proposal, pod, approved } = self;
        let mut cancelled = None;
        if cancels {
            // A fault may have failed the proposal already, and it is then too late to cancel.
            drop(admin.run(&format!("cancel {proposal}")));
            cancelled = Some(now());
        }
        let found = eventually(|| lab.cluster.run(&format!("get pod {pod} --ignore-not-found --output json")))?;
        let kept_guarded_pod = !found.is_empty() && !found.contains("deletionTimestamp");
        eventually(|| lab.cluster.run(&format!("delete poddisruptionbudget {pod} --ignore-not-found")))?;
        let status = admin.finish(&proposal)?;
        eprintln!("  the drain has ended as {}", status["reason"]);
        lab.cluster.run(&format!("delete pod {pod} --ignore-not-found"))?;
        let span = Span { from: approved, to: now() };
        let restart =
            RestartProposal { daemon: DAEMON.into(), nodes: 1, span, succeeded: status["phase"] == "Succeeded" };
        let span = Span { to: cancelled.unwrap_or(span.to), ..span };
        Ok((Drain { daemon: DAEMON.into(), node: "n2".into(), span, guarded_pod: pod, kept_guarded_pod }, restart))
    }
}
