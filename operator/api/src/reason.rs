//! The three verdicts and the closed set of reasons. Each reason implies one verdict, so the two cannot disagree.

use std::{borrow::Cow, sync::Arc};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::printable;

/// The result of a check. Verified: the check passed. Failed: the check ran and found something wrong. Unknown: the
/// check could not run, or its evidence is out of date.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Verdict {
    Failed,
    Unknown,
    Verified,
}

crate::ranked!(Verdict { Failed = 0, Unknown = 1, Verified = 2 });

/// What a reason says about a daemon. The category decides the verdict, and how the gate and a rollout treat the
/// reason.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Category {
    Passed,
    /// The daemon is not running.
    Down,
    /// The daemon runs, and does not work.
    Unhealthy,
    /// The daemon runs older code or settings than those on disk. A restart fixes that.
    Stale,
    /// The unit's files fall short of the declared conformance.
    NotConforming,
    /// Anything else is not as it was declared.
    Mismatch,
    /// The declaration itself must be edited.
    BadSpec,
    /// Someone has set an override on the daemon.
    Overridden,
    /// The reporter cannot read the host at all.
    NoAccess,
    /// The check is waiting for something that is under way, such as the daemon's start.
    InProgress,
    /// There is no answer yet, for any other cause.
    Undecided,
}

/// How bad a reason is, when a daemon has several. Ordered so that `min` picks the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gravity {
    Down,
    Unhealthy,
    NotAsDeclared,
    Unknown,
    /// The gate tolerates a stale daemon, so being stale must not hide that a check could not be made.
    Stale,
    Passed,
}

crate::ranked!(Gravity { Down = 0, Unhealthy = 1, NotAsDeclared = 2, Unknown = 3, Stale = 4, Passed = 5 });

/// Who gives a reason.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// A [`Check`](crate::Check), whose row must list it.
    Check,
    /// The reporter, whatever is declared: for an override, or for a fault of its own.
    Reporter,
    /// The operator, about a node's evidence or a whole declaration.
    Operator,
}

/// Declares [`Reason`] from rows of `Name: Category, Source;`, so that no reason can lack either.
macro_rules! reasons {
    ($($reason:ident: $category:ident, $source:ident;)+) => {
        /// Why a verdict was given. `docs/reference/reasons.md` explains each reason and how to fix it.
        // The order only makes sorted output stable.
        #[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, VariantArray)]
        pub enum Reason {
            $($reason,)+
            /// A reason from a newer release.
            #[serde(other)]
            Unrecognized,
        }

        impl Reason {
            fn category(self) -> Category {
                match self {
                    $(Self::$reason => Category::$category,)+
                    Self::Unrecognized => Category::Undecided,
                }
            }

            /// Who gives this reason.
            pub const fn source(self) -> Source {
                match self {
                    $(Self::$reason => Source::$source,)+
                    Self::Unrecognized => Source::Operator,
                }
            }
        }
    };
}

reasons! {
    // The daemon's unit, process and account on one node.
    Running: Passed, Check;
    Completed: Passed, Check;
    Listening: Passed, Check;
    Active: Passed, Check;
    Scheduled: Passed, Check;
    NotApplicable: Passed, Check;
    Started: Passed, Check;
    UnitNotFound: Mismatch, Check;
    NoInstances: Mismatch, Check;
    UnitMasked: Mismatch, Check;
    UnitInvalid: Mismatch, Check;
    UnitInactive: Down, Check;
    UnitFailed: Down, Check;
    ProcessExited: Down, Check;
    CrashLooping: Down, Check;
    PidFileMissing: Mismatch, Check;
    PidFileInvalid: Mismatch, Check;
    PidFileStale: Mismatch, Check;
    AccountMissing: Mismatch, Check;
    WrongUser: Mismatch, Check;
    WrongGroup: Mismatch, Check;
    NoMainProcess: Mismatch, Check;
    WrongExecutable: Mismatch, Check;
    ExecutableReplaced: Stale, Check;
    StartTimeMismatch: Mismatch, Check;
    UnitFileUntrusted: Mismatch, Check;
    Starting: InProgress, Check;
    AccountUnresolved: Undecided, Check;
    ClockStepped: Undecided, Check;

    // Whether a daemon that is up also works.
    ProcessStopped: Unhealthy, Check;
    ProcessFrozen: Unhealthy, Check;
    ProcessStuck: Unhealthy, Check;
    DescriptorsExhausted: Unhealthy, Check;
    TimerElapsed: Unhealthy, Check;
    JobFailed: Unhealthy, Check;
    MemberFailed: Unhealthy, Check;
    ChildMissing: Unhealthy, Check;
    ProbeFailed: Unhealthy, Check;
    PortNotOwned: Unhealthy, Check;
    AwaitingProgress: InProgress, Check;
    AwaitingProbe: InProgress, Check;

    // The daemon's StartupReceipt.
    ReceiptMissing: Mismatch, Check;
    ReceiptIsSymlink: Mismatch, Check;
    ReceiptNotRegular: Mismatch, Check;
    ReceiptHardLinked: Mismatch, Check;
    ReceiptDirectoryUntrusted: Mismatch, Check;
    ReceiptWrongOwner: Mismatch, Check;
    ReceiptWrongMode: Mismatch, Check;
    ReceiptTooLarge: Mismatch, Check;
    ReceiptMalformed: Mismatch, Check;
    ReceiptMissingKey: Mismatch, Check;
    ReceiptExtraKey: Mismatch, Check;
    ReceiptEdited: Mismatch, Check;
    ReceiptWrongDaemon: Mismatch, Check;
    ReceiptFromOtherBoot: Mismatch, Check;
    ReceiptProcessGone: Mismatch, Check;
    ReceiptPidReused: Mismatch, Check;
    ReceiptOtherProcess: Mismatch, Check;
    MainProcessIsWrapper: Mismatch, Check;
    ReceiptTimeInvalid: Mismatch, Check;
    WrongDigest: Mismatch, Check;
    WrongArguments: Mismatch, Check;
    WrongVersion: Mismatch, Check;
    SupervisorUntrusted: Mismatch, Check;
    WrongUnitDigest: Mismatch, Check;
    RestartRequired: Stale, Check;
    LibraryReplaced: Stale, Check;
    FileChanged: Stale, Check;
    WrongFileDigest: Mismatch, Check;
    UnitNotEnabled: Mismatch, Check;
    StartBudgetExceeded: Mismatch, Check;
    BootBudgetExceeded: Mismatch, Check;
    StoppedGracefully: Mismatch, Check;
    StopUnproven: Mismatch, Check;
    AwaitingReceipt: InProgress, Check;
    Hashing: InProgress, Check;
    BudgetUnmeasurable: Undecided, Check;
    ProcessUnknown: Undecided, Check;

    // The daemon's signed health (TrustBinding).
    HealthActive: Passed, Check;
    HealthDegraded: Unhealthy, Check;
    HealthFailed: Unhealthy, Check;
    HealthSilent: Unhealthy, Check;
    BindingConflict: Mismatch, Check;
    KeyFileMissing: Mismatch, Check;
    KeyFileInvalid: Mismatch, Check;
    KeyFileUntrusted: Mismatch, Check;
    HealthWarming: InProgress, Check;
    AwaitingHealth: InProgress, Check;
    HealthVoided: InProgress, Check;

    // The conformance of the daemon's unit.
    SessionUnitInstalled: Passed, Check;
    UnitNotRegistered: NotConforming, Check;
    UnitNotHardened: NotConforming, Check;
    ReplacedUnitNotMasked: Mismatch, Check;
    DirectoryMissing: Mismatch, Check;
    WrongOwnership: Mismatch, Check;
    ConformanceUnsupported: Undecided, Check;

    // An IdentityRegistry's accounts on one node, and the purge of a row.
    Installed: Passed, Check;
    Purged: Passed, Check;
    NumberTaken: Mismatch, Check;
    NameTaken: Mismatch, Check;
    AccountIncomplete: Mismatch, Check;
    MembershipMissing: Mismatch, Check;
    UserNamedAfterGroup: Mismatch, Check;
    UnlistedMember: Mismatch, Check;
    LoginShell: Mismatch, Check;
    UnitWithoutRow: Mismatch, Check;
    AccountMisused: Mismatch, Check;
    TombstoneInUse: Mismatch, Check;
    RetiredAccountExists: Mismatch, Check;
    FragmentMissing: Mismatch, Check;
    FragmentDiffers: Mismatch, Check;
    PurgeLeftover: Mismatch, Check;
    PurgeScanning: Undecided, Check;

    // A daemon that is under an override.
    OverrideViolated: Mismatch, Reporter;
    Overridden: Overridden, Reporter;

    // The reporter cannot do its work.
    NoHostPid: NoAccess, Reporter;
    AccessDenied: NoAccess, Reporter;
    InitUnavailable: NoAccess, Reporter;
    HostUnreadable: Undecided, Reporter;
    SocketUnavailable: Undecided, Reporter;
    SocketReplaced: Undecided, Reporter;
    ReportTooLarge: Undecided, Reporter;

    // The operator has no evidence from the node, or cannot trust the evidence that it has.
    NoReport: Undecided, Operator;
    AwaitingEvidence: Undecided, Operator;
    AwaitingRenewal: Undecided, Operator;
    ReporterSilent: Undecided, Operator;
    ReporterStopped: Undecided, Operator;
    ReporterRestarted: Undecided, Operator;
    SequenceRegressed: Undecided, Operator;
    ReportBehind: Undecided, Operator;
    BootMismatch: Undecided, Operator;
    NodeNotReady: Undecided, Operator;
    ReporterNotReady: Undecided, Operator;
    NodeShuttingDown: Undecided, Operator;
    TooManyDeclarations: Undecided, Operator;

    // A declaration as a whole, across its nodes.
    Verified: Passed, Operator;
    WithinTolerance: Passed, Operator;
    EmptyAllowed: Passed, Operator;
    NoNodesSelected: Mismatch, Operator;
    DaemonNotFound: Mismatch, Operator;
    InvalidSpec: BadSpec, Operator;
    RuntimeNotPerNode: BadSpec, Operator;
    NoProcessSource: Mismatch, Operator;
    RegistryNotFound: Mismatch, Operator;
    RowNotFound: Mismatch, Operator;
    NodesJoining: Undecided, Operator;
    StatusExpired: Undecided, Operator;

    // Only in a Node's condition.
    DeclarationInvalid: Undecided, Operator;
}

#[deny(clippy::wildcard_enum_match_arm)]
impl Reason {
    /// The verdict that this reason implies.
    pub fn verdict(self) -> Verdict {
        use Category::*;
        match self.category() {
            Passed => Verdict::Verified,
            Down | Unhealthy | Stale | NotConforming | Mismatch | BadSpec => Verdict::Failed,
            Overridden | NoAccess | InProgress | Undecided => Verdict::Unknown,
        }
    }

    pub fn gravity(self) -> Gravity {
        use Category::*;
        match self.category() {
            Down => Gravity::Down,
            Unhealthy => Gravity::Unhealthy,
            NotConforming | Mismatch | BadSpec => Gravity::NotAsDeclared,
            Overridden | NoAccess | InProgress | Undecided => Gravity::Unknown,
            Stale => Gravity::Stale,
            Passed => Gravity::Passed,
        }
    }

    /// Whether the reason can appear in a NodeReport. `onlyIfReason` takes only these.
    pub fn is_reported(self) -> bool {
        match self.source() {
            Source::Check | Source::Reporter => true,
            Source::Operator => false,
        }
    }

    /// Whether the daemon is down or does not work, and not merely differs from its declaration. Such a daemon halts a
    /// rollout that has already proven it, and may be repaired.
    pub fn is_down_or_unhealthy(self) -> bool {
        use Category::*;
        match self.category() {
            Down | Unhealthy => true,
            Passed | Stale | NotConforming | Mismatch | BadSpec | Overridden | NoAccess | InProgress | Undecided => {
                false
            }
        }
    }

    /// Whether the daemon's unit is missing, masked or invalid, so that nothing could start it.
    pub fn is_unusable_unit(self) -> bool {
        [Self::UnitNotFound, Self::UnitMasked, Self::UnitInvalid].contains(&self)
    }

    /// Whether the daemon is down, or may be because of an override.
    pub fn may_be_down(self) -> bool {
        use Category::*;
        match self.category() {
            Down | Overridden => true,
            Passed | Unhealthy | Stale | NotConforming | Mismatch | BadSpec | NoAccess | InProgress | Undecided => {
                false
            }
        }
    }

    /// Whether the daemon only needs a restart to run what is on disk. The gate takes no node out of service for that.
    pub fn is_stale(self) -> bool {
        self.category() == Category::Stale
    }

    /// Whether the check is only waiting for something that is under way.
    pub fn is_in_progress(self) -> bool {
        self.category() == Category::InProgress
    }

    /// Whether the reason says only that the unit's files fall short of the declared conformance.
    pub fn is_conformance_finding(self) -> bool {
        self.category() == Category::NotConforming
    }

    /// Whether only an edit of the declaration can fix the problem.
    pub fn needs_spec_change(self) -> bool {
        self.category() == Category::BadSpec
    }

    /// Whether the reporter cannot read the host at all.
    pub fn is_no_access(self) -> bool {
        self.category() == Category::NoAccess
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
    pub fn finding_and_fix(&self) -> (&str, Option<&str>) {
        self.message.rsplit_once("; ").map_or((&self.message, None), |(found, fix)| (found, Some(fix)))
    }
}

impl From<Reason> for Outcome {
    fn from(reason: Reason) -> Self {
        Self::new(reason, "")
    }
}
