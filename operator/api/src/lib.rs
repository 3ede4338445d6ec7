//! The `nodevouch.dev/v1alpha1` resources. The doc comments on their types and fields are what `kubectl explain`
//! prints.
//!
//! A *declaration* is a resource in which a user states what must be true on the nodes: a DaemonIdentity, a
//! StartupReceipt, a TrustBinding or an IdentityRegistry.
//!
//! A new field of a declaration must be optional and have no schema default. The operator refuses a spec that has a
//! field it does not know, rather than verify less than was asked. A schema default would add the field to every
//! object, and an older operator would then refuse them all.
//!
//! Use `//` and not `///` on the variants of an enum that derives `JsonSchema`: a doc comment there changes the shape
//! of the schema.

#![allow(clippy::duplicated_attributes, reason = "it takes two printer columns of one type for a repeated attribute")]

mod audit;
mod binding;
mod check;
mod check_spec;
mod conformance;
mod count_or_percent;
mod crd;
mod declaration;
mod deserialize;
mod discovery;
mod duration;
mod exit;
mod files;
mod history;
mod identity;
mod impact;
mod invalid_spec;
mod label_selector;
mod logs;
mod probe;
mod rank;
mod reason;
mod reboot;
mod receipt;
mod registry;
mod registry_row;
mod report;
mod status;
mod status_details;
mod text;
mod transition;

pub use audit::{AuditEvent, StatusChange, StatusEvent};
pub use binding::{BoundRelease, KeyFrom, KeyText, TrustBinding, TrustBindingSpec, TrustBindingStatus};
pub use check::{Check, CheckTraits, Declared, Scope};
pub use check_spec::{
    BindingCheckSpec, IdentityCheckSpec, PurgeCheckSpec, ReceiptCheckSpec, Registration, RegistryCheckSpec,
};
pub use conformance::{Conformance, ConformanceEvidence, Deviation, Directive, DirectiveCount};
pub use count_or_percent::CountOrPercent;
pub use crd::crds;
pub use declaration::{DeclarationKey, Kind, Spec};
pub use discovery::{DiscoveredService, Discovery, MAX_DISCOVERED};
pub use duration::DurationString;
pub use exit::Exit;
pub use files::{DeclaredFile, FileChange, FileRole, Fingerprints, MAX_DECLARED_FILES, PendingFile, PendingFiles};
pub use history::{
    HistoryEntry, HistoryEvent, MAX_HISTORY_ENTRIES, NodeHistory, NodeHistorySpec, NodeHistoryStatus, RunningDigests,
    TAINT_HISTORY_ANNOTATION, TaintChange, TransitionEntry,
};
pub use identity::{Child, DaemonIdentity, DaemonIdentitySpec, DaemonIdentityStatus, Gate, Init, MAX_CHILDREN, OnlyIf};
pub use impact::{Disruption, Recovery, Sensitivity};
pub use invalid_spec::InvalidSpec;
pub use label_selector::{LabelSelector, Labels};
pub use logs::{LogExcerpt, LogLine, LogRequest, SealedLog};
pub use probe::{Cri, Grpc, HttpGet, Probe, ProbeAction, Scheme, TcpSocket};
pub use reason::{Gravity, Outcome, Reason, Source, Verdict};
pub use reboot::{REBOOT_CONDITION, RebootEvidence, RebootFinding, RebootReason};
pub use receipt::{Budget, Executable, MAX_VERSIONS, StartupReceipt, StartupReceiptSpec, StartupReceiptStatus};
pub use registry::{ALLOW_DELETE_ANNOTATION, IdRange, IdentityRegistry, IdentityRegistrySpec, IdentityRegistryStatus};
pub use registry_row::{CitizenRow, DaemonRow, Date, GroupRow, Reclaimed, Successor, Tombstone};
pub use report::{
    CheckResult, HealthEvidence, InstanceResult, MAX_CHECKS_PER_KIND, MAX_INSTANCES, MAX_NOTICES, MAX_OTHER_FAILURES,
    MAX_REPORT_BYTES, NodeReport, NodeReportSpec, NodeReportStatus, OtherFailure, ProcessEvidence, RawReport,
};
pub use status::{
    Condition, ConditionStatus, ConditionType, DeclarationStatus, MAX_PROBLEMS, NodeCounts, Problem, ReasonCount,
};
pub use status_details::{Details, Grade, KeyCounts, NextIds, PurgeStatus, SlowestStart, VersionCount};
pub use text::{
    AbsolutePath, AccountName, Commit, FilePattern, GrpcService, HttpPath, Identifier, ObjectName, Prefix, Sha256,
    TaggedDigest, UnitName, UnitOrTemplate, printable,
};
pub use transition::*;

/// The API group of every kind.
pub const GROUP: &str = "nodevouch.dev";
/// The `apiVersion` of every kind.
pub const API_VERSION: &str = "nodevouch.dev/v1alpha1";

/// An annotation on a node's Lease: the sequence number of the reporter's last report that the API server acknowledged.
pub const SEQUENCE_ANNOTATION: &str = "nodevouch.dev/sequence";
/// An annotation on a NodeReport that asks its reporter to fill in `status.discovery`.
pub const DISCOVER_ANNOTATION: &str = "nodevouch.dev/discover";
/// A label that users set to `ignore` on a Node on which nothing has to be declared.
pub const COVERAGE_LABEL: &str = "nodevouch.dev/coverage";
/// The default key of the taint that keeps new pods off a Node whose gated daemons are not verified.
pub const GATE_TAINT: &str = "nodevouch.dev/unverified";
/// The value of that taint under any other key. It marks the taint as the gate's, even after the key has been changed.
pub const GATE_TAINT_VALUE: &str = "nodevouch-unverified";
/// The type of the Node condition that shows whether the Node's gated daemons are verified.
pub const GATE_CONDITION: &str = "DaemonsVerified";
/// An annotation on a Node in which the gate stores its state for the current boot.
pub const GATE_ANNOTATION: &str = "nodevouch.dev/gate";
/// An annotation that users set to `true` on a Node to keep the gate's taint off it.
pub const BYPASS_ANNOTATION: &str = "nodevouch.dev/bypass-gate";
