//! The three verdicts and the closed set of reasons. Each reason implies one verdict, so the two cannot disagree.

use std::{borrow::Cow, sync::Arc};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::printable;

/// The result of a check. Verified: the check passed. Failed: the check ran and found something wrong. Unknown: the
/// check could not run, or its evidence is out of date.
// Ordered from worst to best.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Verdict {
    Failed,
    Unknown,
    Verified,
}

/// Declares [`Reason`] and [`Reason::verdict`] from one list of reasons grouped by verdict.
macro_rules! reasons {
    ($($verdict:ident: $($reason:ident),+;)+) => {
        /// Why a verdict was given. `docs/reference/reasons.md` explains each reason and how to fix it.
        #[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, VariantArray)]
        pub enum Reason {
            $($($reason,)+)+
            /// A reason from a newer release.
            #[serde(other)]
            Unrecognized,
        }

        impl Reason {
            /// The verdict that this reason implies.
            pub fn verdict(self) -> Verdict {
                match self {
                    $($(Self::$reason)|+ => Verdict::$verdict,)+
                    Self::Unrecognized => Verdict::Unknown,
                }
            }
        }
    };
}

// The order matters: code compares ranges of this list to tell which component, and which check, gives a reason.
reasons! {
    // The daemon's unit, process and account on one node.
    Verified: Running, Completed, Listening, Active, Started;
    Failed: UnitNotFound, UnitMasked, UnitInvalid, UnitInactive, UnitFailed, ProcessExited, CrashLooping,
        PidFileMissing, PidFileInvalid, PidFileStale, AccountMissing, WrongUser, WrongGroup, NoMainProcess,
        WrongExecutable, ExecutableReplaced, StartTimeMismatch, UnitFileUntrusted;
    Unknown: Starting, AccountUnresolved, ClockStepped;
    // The daemon's StartupReceipt.
    Failed: ReceiptMissing, ReceiptIsSymlink, ReceiptNotRegular, ReceiptHardLinked, ReceiptDirectoryUntrusted,
        ReceiptWrongOwner, ReceiptWrongMode, ReceiptTooLarge, ReceiptMalformed, ReceiptMissingKey, ReceiptExtraKey,
        ReceiptEdited, ReceiptWrongDaemon, ReceiptFromOtherBoot, ReceiptProcessGone, ReceiptPidReused,
        ReceiptOtherProcess, MainProcessIsWrapper, ReceiptTimeInvalid, WrongDigest, WrongArguments, WrongVersion,
        SupervisorUntrusted, WrongUnitDigest, RestartRequired, UnitNotEnabled, StartBudgetExceeded, BootBudgetExceeded,
        StoppedGracefully, StopUnproven;
    Unknown: AwaitingReceipt, Hashing, BudgetUnmeasurable, ProcessUnknown;
    // The daemon's signed health (TrustBinding).
    Verified: HealthActive;
    Failed: HealthDegraded, HealthFailed, HealthSilent, BindingConflict, KeyFileMissing, KeyFileInvalid, KeyFileUntrusted;
    Unknown: HealthWarming, AwaitingHealth, HealthVoided;
    // The conformance of the daemon's unit.
    Verified: SessionUnitInstalled;
    Failed: UnitNotRegistered, UnitNotHardened, ReplacedUnitNotMasked, DirectoryMissing, WrongOwnership;
    Unknown: ConformanceUnsupported;
    // An IdentityRegistry's accounts on one node, and the purge of a row.
    Verified: Installed, Purged;
    Failed: NumberTaken, NameTaken, AccountIncomplete, MembershipMissing, UserNamedAfterGroup, TombstoneInUse,
        RetiredAccountExists, FragmentMissing, FragmentDiffers, PurgeLeftover;
    Unknown: PurgeScanning;
    // A daemon that is under an override.
    Failed: OverrideViolated;
    Unknown: Overridden;
    // The reporter cannot do its work.
    Unknown: NoHostPid, AccessDenied, InitUnavailable, HostUnreadable, SocketUnavailable, SocketReplaced;
    // The operator has no evidence from the node, or cannot trust the evidence that it has.
    Unknown: NoReport, AwaitingEvidence, AwaitingRenewal, ReporterSilent, ReporterStopped, ReporterRestarted,
        SequenceRegressed, ReportBehind, BootMismatch, NodeNotReady, ReporterNotReady, TooManyDeclarations;
    // A declaration as a whole, across its nodes.
    Verified: Verified, WithinTolerance, EmptyAllowed;
    Failed: NoNodesSelected, DaemonNotFound, InvalidSpec, RuntimeNotPerNode, NoProcessSource, RegistryNotFound,
        RowNotFound;
    Unknown: NodesJoining, StatusExpired;
}

impl Reason {
    /// Whether a reporter can give this reason. The operator gives the others, about the freshness of a node's evidence
    /// or about a whole declaration.
    pub fn is_reported(self) -> bool {
        self < Self::NoReport
    }

    /// Whether this reason means only that the unit's files do not meet the declared conformance level.
    pub fn is_shortfall(self) -> bool {
        matches!(self, Self::UnitNotHardened | Self::UnitNotRegistered)
    }

    /// Whether this reason means that the daemon is down or unhealthy, as opposed to merely differing from its
    /// declaration.
    pub fn is_trouble(self) -> bool {
        use Reason::*;
        matches!(
            self,
            UnitInactive | UnitFailed | ProcessExited | CrashLooping | HealthDegraded | HealthFailed | HealthSilent
        )
    }
}

// The schema is a string and not an enum, so that a newer reporter can still write its reasons while the CRDs are being
// rolled back.
impl JsonSchema for Reason {
    fn schema_name() -> Cow<'static, str> {
        "Reason".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "maxLength": 64})
    }
}

/// The maximum length of a message, in bytes.
pub(crate) const MAX_MESSAGE: usize = 512;

/// A reason and its message. The message is always one printable line of at most 512 bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub reason: Reason,
    message: Arc<str>,
}

impl Outcome {
    /// Creates an outcome, escaping control characters in the message and truncating it.
    pub fn new(reason: Reason, message: impl AsRef<str>) -> Self {
        Self { reason, message: printable(message.as_ref(), MAX_MESSAGE).into() }
    }

    /// The verdict that the reason implies.
    pub fn verdict(&self) -> Verdict {
        self.reason.verdict()
    }

    /// The human-readable message.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Splits the message at its last `"; "` into what was found and, if there is one, the suggested fix.
    pub fn finding_and_cure(&self) -> (&str, Option<&str>) {
        self.message.rsplit_once("; ").map_or((&self.message, None), |(found, cure)| (found, Some(cure)))
    }
}

impl From<Reason> for Outcome {
    fn from(reason: Reason) -> Self {
        Self::new(reason, "")
    }
}
