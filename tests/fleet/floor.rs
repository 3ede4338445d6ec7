//! The floor of the benchmark: the least time in which new declarations could be verified on every node. That is one
//! spec write and one status write for each node, by a bare client, with no operator running.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kube::{Api, api::Patch, core::PartialObjectMeta};
use nodevouch_api::{DeclarationKey, Kind, NodeReport, NodeReportSpec};
use nodevouch_model::{
    Moment,
    plan::{Declaration, Plan, report_spec},
};
use nodevouch_reporter::{DeclarationFinding, Source};
use nodevouch_verify::reporting::CheckResults;
use serde_json::{Value, json};

use crate::swarm::{
    Swarm,
    host::{BOOT, Host},
    node_name,
};

/// Returns how long the writes take. The NodeReports that are made for them are deleted afterwards.
pub fn measure(swarm: &Swarm, identities: &[Value]) -> Result<Duration> {
    let declare = |object: &Value| {
        let name = object["metadata"]["name"].as_str().context("an identity has no name")?;
        Ok((
            DeclarationKey::new(Kind::DaemonIdentity, name),
            Declaration::read(Kind::DaemonIdentity, BOOT, &object["spec"]),
        ))
    };
    let plan = Plan::compile(&identities.iter().map(declare).collect::<Result<_>>()?);
    let spec = report_spec(&plan.selecting_ignoring_labels(""), 2);
    let mut results = CheckResults::default();
    let mut host = Host::new(tokio::sync::watch::Sender::default().subscribe());
    host.adopt(&spec, None);
    for DeclarationFinding { key, digest, finding } in swarm.runtime.block_on(host.verify()) {
        results.record(key, digest, finding, Moment::default(), jiff::Timestamp::now());
    }
    let status = json!({"instance": "bare", "bootId": BOOT, "sequence": 1, "checks": results.checks()});
    let spec = Patch::Merge(json!({"spec": spec}));
    let status = nodevouch_cluster::json_patch(json!([{"op": "add", "path": "/status", "value": status}]))?;

    let reports = Api::<PartialObjectMeta<NodeReport>>::all(swarm.admin.clone());
    let params = Default::default();
    swarm.for_each_node(async |index| {
        let empty =
            NodeReport::new(&node_name(index), NodeReportSpec { renew_interval_seconds: 2, ..Default::default() });
        Api::all(swarm.admin.clone()).create(&Default::default(), &empty).await?;
        Ok(())
    })?;
    let began = Instant::now();
    swarm.for_each_node(async |index| {
        reports.patch_metadata(&node_name(index), &params, &spec).await?;
        reports.patch_status(&node_name(index), &params, &status).await?;
        Ok(())
    })?;
    let took = began.elapsed();
    swarm.for_each_node(async |index| {
        reports.delete(&node_name(index), &Default::default()).await?;
        Ok(())
    })?;
    Ok(took)
}
