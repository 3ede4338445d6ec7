//! The reporter's writes: its report, its history, a renewal of its Lease, and the release of that Lease.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::Lease,
    apimachinery::pkg::apis::meta::v1::{MicroTime, OwnerReference},
};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
    core::PartialObjectMeta,
};
use nodevouch_api::{API_VERSION, HistoryEntry, NodeHistory, NodeReport, NodeReportStatus, SEQUENCE_ANNOTATION};
use nodevouch_cluster::{Error, json_patch, within};
use serde_json::{Value, json};

/// Writes one node's NodeReport status, NodeHistory and Lease.
#[derive(Clone)]
pub(crate) struct Publisher {
    /// Typed as metadata only, because the object that comes back is not used.
    reports: Api<PartialObjectMeta<NodeReport>>,
    histories: Api<PartialObjectMeta<NodeHistory>>,
    leases: Api<Lease>,
    node: String,
    /// The id of this run of the reporter, which is in both the report and the Lease.
    pub(crate) instance: String,
}

/// Returns a timeout that is short enough for another try before the node would turn Unknown.
fn write_timeout(interval: Duration) -> Duration {
    interval.min(Duration::from_secs(15))
}

fn params() -> PatchParams {
    PatchParams { field_manager: Some("nodevouch-reporter".into()), ..Default::default() }
}

impl Publisher {
    pub(crate) fn new(client: Client, node: String) -> Self {
        let reports = Api::all(client.clone());
        let histories = Api::all(client.clone());
        let leases = Api::default_namespaced(client);
        Self { reports, histories, leases, node, instance: nodevouch_cluster::instance_id() }
    }

    /// Replaces the NodeReport's status.
    pub(crate) async fn report(&self, status: &NodeReportStatus, interval: Duration) -> Result<(), Error> {
        // A JSON patch costs the API server less than a merge patch.
        let patch = json_patch(json!([{"op": "add", "path": "/status", "value": status}]))?;
        within(write_timeout(interval), self.reports.patch_status(&self.node, &params(), &patch)).await.map(drop)
    }

    /// Creates the NodeHistory, or replaces its entries.
    pub(crate) async fn history(self, entries: Vec<HistoryEntry>, owner: Option<OwnerReference>) -> Result<(), Error> {
        let metadata = json!({"name": self.node, "ownerReferences": Vec::from_iter(owner)});
        let object = json!({"apiVersion": API_VERSION, "kind": "NodeHistory", "metadata": metadata, "spec": {"entries": entries}});
        let limit = write_timeout(Duration::MAX);
        within(limit, self.histories.patch(&self.node, &params().force(), &Patch::Apply(object))).await.map(drop)
    }

    /// Renews the Lease, vouching for the report with this `sequence`. Returns the Lease's new resource version.
    pub(crate) async fn renew(&self, sequence: u64, interval: Duration) -> Result<Option<String>, Error> {
        let patch = json!({
            "metadata": {"annotations": {SEQUENCE_ANNOTATION: sequence.to_string()}},
            "spec": {
                "holderIdentity": self.instance,
                "renewTime": MicroTime(jiff::Timestamp::now()),
                "leaseDurationSeconds": (interval.as_secs() * 3).min(i32::MAX.unsigned_abs().into()),
            },
        });
        Ok(self.patch_lease(patch, write_timeout(interval)).await?.metadata.resource_version)
    }

    /// Gives up the Lease, but only if it is still at `version`, so that a successor keeps it.
    pub(crate) async fn release(&self, version: &str) -> Result<(), Error> {
        let patch = json!({"metadata": {"resourceVersion": version}, "spec": {"holderIdentity": null}});
        self.patch_lease(patch, Duration::from_secs(2)).await.map(drop)
    }

    async fn patch_lease(&self, patch: Value, limit: Duration) -> Result<Lease, Error> {
        within(limit, self.leases.patch(&self.node, &params(), &Patch::Merge(patch))).await
    }
}
