//! The NodeReport kind: what one node must check (the spec), and what its reporter found (the status).

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, core::Object};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use strum::VariantArray;

use crate::{
    BindingCheckSpec, ConformanceEvidence, DaemonRun, DeclarationKey, Discovery, Grade, IdentityCheckSpec, Kind,
    MAX_DISCOVERED, OnlyIf, Outcome, PurgeCheckSpec, Reason, RebootEvidence, ReceiptCheckSpec, RegistryCheckSpec,
    SealedLog, UnitEvidence, Verdict, deserialize::skip_unreadable, reason::MAX_MESSAGE,
};

/// The maximum number of declarations of one kind that one node checks.
pub const MAX_CHECKS_PER_KIND: usize = 256;
/// The most bytes of JSON in a NodeReport's spec, and again in its status. Both together stay below the 1.5 MiB that
/// etcd stores of one object.
pub const MAX_REPORT_BYTES: usize = 700 * 1024;
/// The maximum number of entries in `status.notices`.
pub const MAX_NOTICES: usize = 8;
/// The maximum number of instances of one template on one node.
pub const MAX_INSTANCES: usize = 128;

/// The maximum number of entries in a check's `otherFailures`.
pub const MAX_OTHER_FAILURES: usize = 32;

/// What the node's reporter must check. The operator writes it from the declarations that select the node.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "nodevouch.dev",
    version = "v1alpha1",
    kind = "NodeReport",
    category = "nodevouch",
    status = "NodeReportStatus",
    doc = "A NodeReport holds what one node must check, and the evidence that its reporter found. The evidence is \
           valid only while the reporter keeps renewing its Lease, so base automation on a declaration's status and \
           not on this object.",
    printcolumn(name = "Sequence", type_ = "integer", json_path = ".status.sequence"),
    printcolumn(name = "Instance", type_ = "string", json_path = ".status.instance"),
    printcolumn(name = "Version", type_ = "string", json_path = ".status.reporterVersion"),
    printcolumn(name = "Boot", type_ = "string", json_path = ".status.bootId", priority = "1")
)]
#[serde(rename_all = "camelCase")]
pub struct NodeReportSpec {
    /// How often the reporter must renew its Lease, in seconds.
    #[schemars(range(min = 1))]
    pub renew_interval_seconds: u32,
    /// The DaemonIdentities that select this node.
    #[serde(default, deserialize_with = "skip_unreadable")]
    #[schemars(length(max = MAX_CHECKS_PER_KIND))]
    pub identities: Vec<IdentityCheckSpec>,
    /// The StartupReceipts that select this node.
    #[serde(default, deserialize_with = "skip_unreadable")]
    #[schemars(length(max = MAX_CHECKS_PER_KIND))]
    pub startup_receipts: Vec<ReceiptCheckSpec>,
    /// The TrustBindings that select this node.
    #[serde(default, deserialize_with = "skip_unreadable")]
    #[schemars(length(max = MAX_CHECKS_PER_KIND))]
    pub trust_bindings: Vec<BindingCheckSpec>,
    /// The IdentityRegistries that select this node.
    #[serde(default, deserialize_with = "skip_unreadable")]
    #[schemars(length(max = MAX_CHECKS_PER_KIND))]
    pub identity_registries: Vec<RegistryCheckSpec>,
    /// The registry rows, from any IdentityRegistry, that must have no trace left on this node.
    #[serde(default, deserialize_with = "skip_unreadable")]
    #[schemars(length(max = MAX_CHECKS_PER_KIND))]
    pub purges: Vec<PurgeCheckSpec>,
    /// The names of the DaemonIdentities for which a clean stop made outside nodevouch is treated as an override.
    #[serde(default)]
    #[schemars(length(max = MAX_CHECKS_PER_KIND), inner(length(max = 253)))]
    pub accepted_stops: Vec<String>,
}

impl NodeReportSpec {
    /// The kind and the name of each declaration and purge.
    pub fn keys(&self) -> impl Iterator<Item = (Kind, &str)> {
        let registries = self.identity_registries.iter().map(|registry| (Kind::IdentityRegistry, &*registry.name));
        registries
            .chain(self.purges.iter().map(|purge| (Kind::IdentityRegistry, &*purge.name)))
            .chain(self.identities.iter().map(|identity| (Kind::DaemonIdentity, &*identity.name)))
            .chain(self.startup_receipts.iter().map(|receipt| (Kind::StartupReceipt, &*receipt.name)))
            .chain(self.trust_bindings.iter().map(|binding| (Kind::TrustBinding, &*binding.name)))
    }
}

/// A NodeReport whose spec and status are not parsed yet, so that one unreadable report does not fail the whole watch.
/// kube's `DeserializeGuard` does the same, but copies each report twice.
pub type RawReport = Object<Box<RawValue>, Box<RawValue>>;

impl TryFrom<RawReport> for NodeReport {
    type Error = serde_json::Error;

    fn try_from(RawReport { metadata, spec, status, .. }: RawReport) -> Result<Self, Self::Error> {
        let status = status.map(|status| serde_json::from_str(status.get())).transpose()?;
        Ok(Self { metadata, spec: serde_json::from_str(spec.get())?, status })
    }
}

/// The evidence from the node's reporter. It is written only when it changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeReportStatus {
    /// The random id of the reporter process that wrote this status. The evidence counts only if the same process holds
    /// the node's Lease.
    #[schemars(length(max = 64))]
    pub instance: String,
    /// The kernel's id of the boot in which the evidence was gathered. Absent if the reporter cannot read the host.
    #[schemars(length(max = 64))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boot_id: Option<String>,
    /// How often the node has been soft-rebooted in that boot. Absent unless its systemd counts that, which takes
    /// version 256.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soft_reboots: Option<u32>,
    /// True once the node has begun to shut down or to reboot. No check counts then.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shutting_down: bool,
    /// Whether the node requires a reboot. It changes no verdict. Absent until the reporter has looked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reboot: Option<RebootEvidence>,
    /// A counter that increases each time this reporter process writes the status.
    pub sequence: u64,
    /// The version of the reporter.
    #[serde(default)]
    #[schemars(length(max = 64))]
    pub reporter_version: String,
    /// The result of each check: one for each declaration and each purge in the spec.
    #[serde(default, deserialize_with = "skip_unreadable")]
    #[schemars(length(max = (Kind::VARIANTS.len() + 1) * MAX_CHECKS_PER_KIND))]
    pub checks: Vec<CheckResult>,
    /// The public key, in base64, that signs this node's projection, which is the health summary that the reporter
    /// serves to other systems. Absent if the projection is not served.
    #[schemars(length(max = 64))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub projection_key: Option<String>,
    /// Problems of the reporter itself, such as a damaged state file or an init system that cannot be asked.
    #[serde(default)]
    #[schemars(length(max = MAX_NOTICES), inner(length(max = MAX_MESSAGE)))]
    pub notices: Vec<String>,
    /// The services that are running on the node, for nodevouch discover. Present only while the annotation
    /// nodevouch.dev/discover is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discovery: Option<Discovery>,
    /// The running services that no DaemonIdentity declares on this node, for nodevouch coverage. Absent if the reporter
    /// has not listed the node's services.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_DISCOVERED), inner(length(max = 256)))]
    pub undeclared_services: Option<Arc<[String]>>,
    /// The encrypted answer to nodevouch logs. Present for at most 30 seconds after a request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logs: Option<SealedLog>,
}

/// The result of checking one declaration on one node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckResult {
    /// The kind of the declaration.
    pub kind: Kind,
    /// The name of the declaration. For a purge, this is followed by a slash and the name of the row.
    #[schemars(length(max = 320))]
    pub name: Arc<str>,
    /// A digest of the spec entry as the reporter understood it. The operator ignores the check if this differs from
    /// the digest that it expects.
    #[schemars(length(max = 64))]
    pub digest: Arc<str>,
    /// Verified, Failed or Unknown.
    pub verdict: Verdict,
    /// A machine-readable reason for the verdict, in CamelCase. If several checks have not passed, this is the gravest.
    pub reason: Reason,
    /// A human-readable message that says what was expected, what was found, and what to do next.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = MAX_MESSAGE))]
    pub message: String,
    /// The other checks that have failed or could not be made, the gravest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_OTHER_FAILURES))]
    pub other_failures: Vec<OtherFailure>,
    /// When this reporter first gave this reason, by the node's clock.
    pub since: Time,
    /// The process that the verdict is about. Absent if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Arc<ProcessEvidence>>,
    /// For a TrustBinding, the key and the release that the verdict is based on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<Arc<HealthEvidence>>,
    /// For a DaemonIdentity, how its unit differs from the declared conformance level.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conformance: Option<Box<ConformanceEvidence>>,
    /// For a DaemonIdentity, the state of its unit and the other units that a transition would affect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<Arc<UnitEvidence>>,
    /// If the daemon's unit is a template, the result for each instance. The other fields are then those of the worst
    /// one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_INSTANCES))]
    pub instances: Vec<InstanceResult>,
    /// For a DaemonIdentity, its onlyIf, once that has held on this node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied: Option<Box<OnlyIf>>,
    /// What [`Self::detach_run`] has taken out of the other fields. It is never stored.
    #[serde(skip)]
    pub detached_run: Option<Box<DaemonRun>>,
}

/// A check that has not passed, besides the one that gives the reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OtherFailure {
    /// The check's reason.
    pub reason: Reason,
    /// What was expected, what was found, and what to do next.
    #[schemars(length(max = MAX_MESSAGE))]
    pub message: String,
}

impl From<&Outcome> for OtherFailure {
    fn from(outcome: &Outcome) -> Self {
        Self { reason: outcome.reason, message: outcome.message().into() }
    }
}

/// The result for one instance of a template.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstanceResult {
    /// The instance's unit, such as ceph-osd@3.service.
    #[schemars(length(max = 256))]
    pub name: String,
    /// The reason that the instance would have if it were declared by itself.
    pub reason: Reason,
    /// The reasons of the instance's other checks that have not passed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_OTHER_FAILURES))]
    pub other_reasons: Vec<Reason>,
    /// For a DaemonIdentity, the instance's current run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<DaemonRun>,
    /// For a DaemonIdentity, the state of the instance's unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<Arc<UnitEvidence>>,
}

impl CheckResult {
    /// The declaration that this check is for.
    pub fn key(&self) -> DeclarationKey {
        DeclarationKey::new(self.kind, &self.name)
    }

    /// The run of the daemon that this check observed.
    pub fn run(&self) -> DaemonRun {
        match &self.detached_run {
            Some(run) => (**run).clone(),
            None => DaemonRun::of(self.unit.as_deref(), self.evidence.as_deref()),
        }
    }

    /// Drops `evidence` and the unit's invocation id, and keeps what [`Self::run`] needs of them. The unit's evidence is
    /// then the same on most nodes, so a reader of the whole fleet can share it.
    pub fn detach_run(&mut self) {
        self.detached_run = Some(self.run().into());
        self.evidence = None;
        if let Some(unit) = &mut self.unit {
            Arc::make_mut(unit).invocation_id = None;
        }
    }

    /// The check's reason and message. A reason that does not match the verdict is replaced with `Unrecognized`.
    pub fn outcome(&self) -> Outcome {
        let reason = if self.reason.verdict() == self.verdict { self.reason } else { Reason::Unrecognized };
        Outcome::new(reason, &self.message)
    }

    /// The reason of [`Self::outcome`], followed by those of the other failures.
    pub fn reasons(&self) -> impl Iterator<Item = Reason> {
        [self.outcome().reason].into_iter().chain(self.other_failures.iter().map(|failure| failure.reason))
    }
}

impl DaemonRun {
    /// The run that this evidence shows.
    pub fn of(unit: Option<&UnitEvidence>, process: Option<&ProcessEvidence>) -> Self {
        Self {
            invocation_id: unit.and_then(|unit| unit.invocation_id.clone()),
            process_id: process.map(|process| process.process_id),
            process_start_ticks: process.map(|process| process.process_start_ticks),
        }
    }
}

/// What the reporter observed about a daemon's process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProcessEvidence {
    /// The process id on the host.
    pub process_id: u32,
    /// When the process started, in clock ticks since boot. Together with the boot id and the process id, this
    /// identifies one process.
    pub process_start_ticks: u64,
    /// The effective user id of the process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<u32>,
    /// The effective group id of the process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gid: Option<u32>,
    /// The path of the executable that the process is running.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub executable: Option<String>,
    /// The SHA-256 of the running executable. Absent until it has been computed, and unless every user of the host
    /// can read the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub executable_sha256: Option<String>,
    /// If the executable has been replaced on disk, the SHA-256 of the file that a restart would run.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub on_disk_sha256: Option<String>,
    /// The number of the unit's other processes that run an executable or a library that has been replaced. This
    /// includes shims and login sessions, which do not affect the verdict. Absent if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stale_processes: Option<u32>,
    /// A short hash of the unit's files on disk, by which nodes can be compared. A file that is not world-readable
    /// counts only by its path.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub unit_hash: Option<String>,
    /// Like unitHash, for the daemon's environment files, scripts and declared files.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub config_hash: Option<String>,
    /// The source of the evidence that the daemon has started: InitObserved, HookAuthored or DaemonAuthored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grade: Option<Grade>,
    /// The version that the daemon's receipt file states.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    pub version: Option<String>,
    /// How long the daemon took to become active, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_to_active_ms: Option<u64>,
    /// The time from kernel boot until the daemon became active, in milliseconds. Present only for its first start in
    /// this boot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boot_to_active_ms: Option<u64>,
}

/// The key and the release behind a TrustBinding's verdict. It has no field that changes with each health statement, so
/// a steady daemon causes no writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HealthEvidence {
    /// The public key, in base64, that signed the current statement. Absent if there is no current statement.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub signed_by: Option<String>,
    /// The public key, in base64, that was read from the file in keyFrom.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub node_key: Option<String>,
    /// The release id that the current statement names.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub release: Option<String>,
    /// A digest of the matching entry in the TrustBinding's releases.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub release_digest: Option<String>,
    /// Who made the last statement: DaemonAuthored for the daemon itself, or CheckAuthored for nodevouch health publish.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grade: Option<Grade>,
    /// For CheckAuthored, the systemd unit in which the publisher says that it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub publisher_unit: Option<crate::UnitName>,
    /// True if the daemon's current run sent a statement that was accepted under the current keys and releases, and has
    /// since gone silent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lapsed: bool,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_spec_from_a_newer_release_keeps_the_check_specs_that_can_be_read() {
        let identity =
            |name, level: &str| json!({"name": name, "objectUid": "u", "unit": "a", "conformance": level, "novel": 1});
        let spec = json!({"renewIntervalSeconds": 2, "identities": [identity("a", "Novel"), identity("b", "Hardened")], "novelties": []});
        let names: Vec<_> =
            NodeReportSpec::deserialize(spec).unwrap().identities.into_iter().map(|identity| identity.name).collect();
        assert_eq!(names, ["b"]);
    }

    #[test]
    fn a_report_from_a_newer_release_keeps_what_can_be_read_and_passes_nothing_else() {
        let check = |kind, reason| json!({"kind": kind, "name": "a", "digest": "d", "verdict": "Verified", "reason": reason, "since": "2026-01-01T00:00:00Z"});
        let checks = [check("Novel", "Running"), check("DaemonIdentity", "Novel"), check("DaemonIdentity", "Running")];
        let status = NodeReportStatus::deserialize(json!({"instance": "i", "sequence": 1, "checks": checks})).unwrap();
        let verdicts: Vec<_> = status.checks.iter().map(|check| check.outcome().verdict()).collect();
        assert_eq!(verdicts, [Verdict::Unknown, Verdict::Verified]);
    }
}
