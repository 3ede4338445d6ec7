//! The cluster's objects, each reduced to the fields that the controller reads.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use nodevouch_api::{
    DeclarationKey, DeclarationStatus, Kind, Labels, NodeReportSpec, NodeReportStatus, Outcome, RebootFinding,
};
use nodevouch_evidence::Digest;
use nodevouch_model::plan::spec_digest;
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
    /// Someone has cordoned the Node, be it the operator or anyone else.
    pub unschedulable: bool,
    /// The Node has the taint or the annotation that a transition sets.
    pub cordoned: bool,
    /// The Node has that taint, and is also unschedulable.
    pub fully_cordoned: bool,
    pub provider_id: Option<String>,
    pub gate: NodeGateState,
    /// The Node has the annotation that keeps the gate's taint off it.
    pub bypassed: bool,
    /// The `RebootRequired` condition.
    pub reboot: Option<RebootFinding>,
}

impl NodeFacts {
    /// The `RebootRequired` condition, if it is True.
    pub fn required_reboot(&self) -> Option<&RebootFinding> {
        self.reboot.as_ref().filter(|found| found.reason.is_required())
    }
}

/// How a rollout keeps new pods off a Node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cordon {
    /// Our taint, and `spec.unschedulable`.
    Full,
    /// Only our taint, which the operator's own pods tolerate.
    TaintOnly,
    Lifted,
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
    /// That taint does not count against the cap, because the Node was out of service anyway.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub out_of_service: bool,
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
    /// Absent if the spec cannot be read.
    pub spec: Option<SpecFacts>,
    pub status: Option<NodeReportStatus>,
}

/// What the operator keeps of a NodeReport's spec. The whole of every node's would take too much memory.
#[derive(Clone, Debug)]
pub struct SpecFacts {
    pub digest: Digest,
    pub renew_interval_seconds: u32,
    /// A hash of each declaration's kind and name.
    declarations: Box<[u64]>,
}

impl SpecFacts {
    pub fn of(spec: &NodeReportSpec) -> Self {
        let declarations = spec.keys().map(|(kind, name)| hash_of(kind, name)).collect();
        Self { digest: spec_digest(spec), renew_interval_seconds: spec.renew_interval_seconds, declarations }
    }

    /// Whether the spec has some version of this declaration.
    pub fn lists(&self, key: &DeclarationKey) -> bool {
        self.declarations.contains(&hash_of(key.kind, &key.name))
    }
}

fn hash_of(kind: Kind, name: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one((kind as u8, name))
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
