//! The three verdicts, and the closed set of reasons. A reason implies its verdict, so the two cannot disagree.

use std::{borrow::Cow, sync::Arc};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::printable;

/// Verified, Failed (it was looked at, and is wrong) or Unknown (it could not be looked at, or the evidence is old).
// Ordered from worst to best.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Verdict {
    Failed,
    Unknown,
    Verified,
}

macro_rules! reasons {
    ($($verdict:ident: $($reason:ident),+;)+) => {
        /// Why a verdict was given. `docs/reference/reasons.md` has each with its cure.
        #[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, VariantArray)]
        pub enum Reason {
            $($($reason,)+)+
            /// A reason from a newer release.
            #[serde(other)]
            Unrecognized,
        }

        impl Reason {
            pub fn verdict(self) -> Verdict {
                match self {
                    $($(Self::$reason)|+ => Verdict::$verdict,)+
                    Self::Unrecognized => Verdict::Unknown,
                }
            }
        }
    };
}

// The order counts: ranges of it say who gives a reason, and which check.
reasons! {
    // Of a daemon on a node.
    Verified: Running, Completed, Listening, Active, Started;
    Failed: UnitNotFound, UnitMasked, UnitInvalid, UnitInactive, UnitFailed, ProcessExited, CrashLooping,
        PidFileMissing, PidFileInvalid, PidFileStale, AccountMissing, WrongUser, WrongGroup, NoMainProcess,
        WrongExecutable, ExecutableReplaced, StartTimeMismatch, UnitFileUntrusted;
    Unknown: Starting, AccountUnresolved, ClockStepped;
    // Of its receipt.
    Failed: ReceiptMissing, ReceiptIsSymlink, ReceiptNotRegular, ReceiptHardLinked, ReceiptDirectoryUntrusted,
        ReceiptWrongOwner, ReceiptWrongMode, ReceiptTooLarge, ReceiptMalformed, ReceiptMissingKey, ReceiptExtraKey,
        ReceiptEdited, ReceiptWrongDaemon, ReceiptFromOtherBoot, ReceiptProcessGone, ReceiptPidReused,
        ReceiptOtherProcess, MainProcessIsWrapper, ReceiptTimeInvalid, WrongDigest, WrongArguments, WrongVersion,
        SupervisorUntrusted, WrongUnitDigest, RestartRequired, UnitNotEnabled, StartBudgetExceeded, BootBudgetExceeded,
        StoppedGracefully, StopUnproven;
    Unknown: AwaitingReceipt, Hashing, BudgetUnmeasurable, ProcessUnknown;
    // Of its signed health.
    Verified: HealthActive;
    Failed: HealthDegraded, HealthFailed, HealthSilent, BindingConflict, KeyFileMissing, KeyFileInvalid, KeyFileUntrusted;
    Unknown: HealthWarming, AwaitingHealth, HealthVoided;
    // Of its conformance.
    Verified: SessionUnitInstalled;
    Failed: UnitNotRegistered, UnitNotHardened, ReplacedUnitNotMasked, DirectoryMissing, WrongOwnership;
    Unknown: ConformanceUnsupported;
    // Of a registry's accounts on a node, and of a purge.
    Verified: Installed, Purged;
    Failed: NumberTaken, NameTaken, AccountIncomplete, MembershipMissing, UserNamedAfterGroup, TombstoneInUse,
        RetiredAccountExists, FragmentMissing, FragmentDiffers, PurgeLeftover;
    Unknown: PurgeScanning;
    // Of a daemon that is under an override.
    Failed: OverrideViolated;
    Unknown: Overridden;
    // The reporter's own faults.
    Unknown: NoHostPid, AccessDenied, InitUnavailable, HostUnreadable, SocketUnavailable, SocketReplaced;
    // Evidence that the operator does not believe.
    Unknown: NoReport, AwaitingEvidence, AwaitingRenewal, ReporterSilent, ReporterStopped, ReporterRestarted,
        SequenceRegressed, ReportBehind, BootMismatch, NodeNotReady, ReporterNotReady, TooManyDeclarations;
    // Of a declaration as a whole.
    Verified: Verified, WithinTolerance, EmptyAllowed;
    Failed: NoNodesSelected, DaemonNotFound, InvalidSpec, RuntimeNotPerNode, NoProcessSource, RegistryNotFound,
        RowNotFound;
    Unknown: NodesJoining, StatusExpired;
}

impl Reason {
    /// Whether a reporter gives it. The others are the operator's, of a node's evidence or of a whole declaration.
    pub fn is_reported(self) -> bool {
        self < Self::NoReport
    }

    /// Whether it says only that the unit's files fall short of the declared conformance.
    pub fn is_shortfall(self) -> bool {
        matches!(self, Self::UnitNotHardened | Self::UnitNotRegistered)
    }

    /// Whether it says that the daemon is down or unwell, and not only that it differs from its declaration.
    pub fn is_trouble(self) -> bool {
        use Reason::*;
        matches!(
            self,
            UnitInactive | UnitFailed | ProcessExited | CrashLooping | HealthDegraded | HealthFailed | HealthSilent
        )
    }
}

// Not an enum in the schema: during a rollback, a newer reporter must still be able to write.
impl JsonSchema for Reason {
    fn schema_name() -> Cow<'static, str> {
        "Reason".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "maxLength": 64})
    }
}

pub(crate) const MAX_MESSAGE: usize = 512;

/// A reason with its message, which is one bounded, printable line whatever went into it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub reason: Reason,
    message: Arc<str>,
}

impl Outcome {
    pub fn new(reason: Reason, message: impl AsRef<str>) -> Self {
        Self { reason, message: printable(message.as_ref(), MAX_MESSAGE).into() }
    }

    pub fn verdict(&self) -> Verdict {
        self.reason.verdict()
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// A message is what was found, and then perhaps its cure.
    pub fn finding_and_cure(&self) -> (&str, Option<&str>) {
        self.message.rsplit_once("; ").map_or((&self.message, None), |(found, cure)| (found, Some(cure)))
    }
}

impl From<Reason> for Outcome {
    fn from(reason: Reason) -> Self {
        Self::new(reason, "")
    }
}
