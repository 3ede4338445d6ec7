//! The cluster's objects, each reduced to the fields that the controller reads.

use std::collections::BTreeSet;

use nodevouch_api::{DeclarationStatus, Labels, NodeReportStatus, Outcome};
use nodevouch_evidence::Digest;
use serde::{Deserialize, Serialize};

/// A Node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeFacts {
    pub uid: String,
    pub labels: Labels,
    pub boot_id: Option<String>,
    /// The Node has a Ready condition, and it is not True.
    pub unready: bool,
    pub terminating: bool,
    /// The Node has the taint or the annotation that a transition sets.
    pub cordoned: bool,
    /// The Node has that taint, and is also unschedulable.
    pub fully_cordoned: bool,
    pub provider_id: Option<String>,
    pub gate: NodeGateState,
    /// The Node has the annotation that keeps the gate's taint off it.
    pub bypassed: bool,
}

/// Everything that the gate writes on a Node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeGateState {
    pub tainted: bool,
    /// The taint must be written again, because its key is no longer the configured one, or it lacks the gate's value.
    pub has_outdated_taint: bool,
    pub annotation: Option<GateAnnotation>,
    /// The `DaemonsVerified` condition.
    pub condition: Option<Outcome>,
}

/// What the gate must remember of a Node across operator restarts. It is stored as JSON in an annotation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct GateAnnotation {
    pub version: u32,
    pub boot_id: Option<String>,
    /// How many soft reboots that boot had had. Absent if the node does not count them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soft_reboots: Option<u32>,
    /// The daemons with `gate: Startup` that have been verified in that boot.
    pub proven: BTreeSet<String>,
    /// The taint was added while the Node was in service, and not when it registered.
    pub imposed: bool,
}

/// The identity of a NodeReport or a Lease, and of the Node that owns it.
#[derive(Clone, Debug, PartialEq)]
pub struct OwnedObject {
    pub uid: String,
    pub node_uid: Option<String>,
}

/// A NodeReport.
#[derive(Clone, Debug)]
pub struct ReportFacts {
    pub object: OwnedObject,
    /// The digest of the stored spec. Absent if that cannot be read.
    pub spec: Option<Digest>,
    pub renew_interval_seconds: Option<u32>,
    pub status: Option<NodeReportStatus>,
}

/// What a node's Lease says about its reporter.
///
/// The Lease is in the operator's namespace. Its holder is the reporter's instance, and its annotation
/// `nodevouch.dev/sequence` has the sequence number.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum LeaseState {
    /// No reporter has held the Lease yet.
    #[default]
    Vacant,
    /// The reporter shut down cleanly.
    Released,
    Held(Heartbeat),
}

/// One renewal of a node's Lease.
#[derive(Clone, Debug, PartialEq)]
pub struct Heartbeat {
    pub instance: String,
    /// The sequence number of the last report that the API server accepted from that instance.
    pub sequence: u64,
    /// Tells one renewal from the next. It comes from the node's clock, so it is never read as a time.
    pub stamp: i64,
}

/// A reporter's pod.
#[derive(Clone, Debug)]
pub struct ReporterPod {
    pub node: String,
    pub ready: bool,
}

/// The parts of a declaration's object that writing its status needs.
#[derive(Clone, Debug)]
pub struct StoredDeclaration {
    pub uid: String,
    pub version: String,
    pub generation: i64,
    pub spec: serde_json::Value,
    pub status: Option<DeclarationStatus>,
}
