//! Conformance: the levels of hardening that a daemon's unit can be required to meet, and how a unit falls short.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::Identifier;

/// The maximum number of deviations or findings: one for each directive.
pub(crate) const MAX_DEVIATIONS: usize = Directive::VARIANTS.len();

/// A set of rules that a daemon's unit must follow.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Conformance {
    None,
    Registered,
    Hardened,
}

crate::ranked!(Conformance { None = 0, Registered = 1, Hardened = 2 });

/// A systemd directive that a conformance level checks.
// This is the order in which a unit file should list them. The lint warns about any other.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
pub enum Directive {
    ProtectSystem,
    ProtectHome,
    PrivateTmp,
    NoNewPrivileges,
    RestrictAddressFamilies,
    RestrictNamespaces,
    RestrictRealtime,
    RestrictSUIDSGID,
    LockPersonality,
    MemoryDenyWriteExecute,
    SystemCallArchitectures,
    SystemCallFilter,
    ProtectKernelTunables,
    ProtectKernelModules,
    ProtectKernelLogs,
    ProtectControlGroups,
    ProtectProc,
    ProcSubset,
    CapabilityBoundingSet,
    AmbientCapabilities,
    UMask,
}

impl Directive {
    /// The lowest conformance level that requires this directive.
    pub fn level(self) -> Conformance {
        use Directive::*;
        match self {
            ProtectSystem | ProtectHome | PrivateTmp | NoNewPrivileges => Conformance::Registered,
            RestrictAddressFamilies
            | RestrictNamespaces
            | RestrictRealtime
            | RestrictSUIDSGID
            | LockPersonality
            | MemoryDenyWriteExecute
            | SystemCallArchitectures
            | SystemCallFilter
            | ProtectKernelTunables
            | ProtectKernelModules
            | ProtectKernelLogs
            | ProtectControlGroups
            | ProtectProc
            | ProcSubset
            | CapabilityBoundingSet
            | AmbientCapabilities
            | UMask => Conformance::Hardened,
        }
    }
}

/// An exemption from one directive of the conformance level.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Deviation {
    /// The systemd directive that the unit is exempt from.
    pub directive: Directive,
    /// One line of free text that says why the daemon needs the exemption.
    pub reason: Identifier,
}

/// How the unit on one node differs from the declared conformance level.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConformanceEvidence {
    /// The exemptions that are declared in the DaemonIdentity's spec or in comments in the unit file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_DEVIATIONS))]
    pub deviations: Vec<Deviation>,
    /// The directives that do not meet the conformance level and have no exemption.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_DEVIATIONS))]
    pub findings: Vec<Directive>,
}

/// A deviation or a finding, and the number of nodes that report it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DirectiveCount {
    /// The name of the systemd directive.
    pub directive: Directive,
    /// For a deviation, why the daemon needs the exemption. Absent for a finding.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub reason: Option<String>,
    /// The number of nodes that report this entry.
    pub nodes: u32,
}
