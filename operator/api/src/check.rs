//! The table of checks: what a reporter verifies, when each check applies, and which reasons it can give.
//!
//! The reporter runs the checks that apply, in the order of [`Check`], and reports all that do not pass, the gravest
//! first. The function that judges each is in the other half of the table, `check_fn` in `nodevouch-verify`. The halves
//! are apart because the operator reads this one too, for `onlyIfReason`. `nodevouch receipt verify` prints its steps
//! from it.

use strum::VariantArray;

use crate::{
    check_spec::{IdentityCheckSpec, ReceiptCheckSpec},
    reason::{Reason, Source},
};

/// One thing that a reporter verifies. Checks run in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum Check {
    Applicability,
    Presence,
    Account,

    MainProcess,
    ReceiptFile,
    ReceiptDirectory,
    ReceiptFormat,
    ReceiptDigest,
    ReceiptBoot,
    ReceiptProcess,
    ReceiptIsOfMainProcess,
    ReceiptDaemon,
    ReceiptTime,
    Executable,
    Arguments,
    Version,
    StartedByInit,
    UnitFileOwnership,
    UnitDigest,
    Enabled,
    Budget,
    ExecutableDigest,
    OtherExecutables,
    Libraries,
    Files,
    FilesReadable,
    FileDigests,

    Progress,
    Timer,
    Members,
    Children,
    Probes,

    SessionUnit,
    UnitProfile,
    Directories,
    ReplacedUnits,
    UnitLoaded,
    Confinement,

    SignedHealth,
    RegistryAccounts,
    Purge,
}

/// What must be declared for a check to be made at all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// A DaemonIdentity. The daemon's receipts repeat a failure of these checks.
    Identity,
    /// A DaemonIdentity whose daemon is up. Its receipts repeat a failure of these checks, unless they have one of
    /// their own.
    Liveness,
    /// A DaemonIdentity with `conformance`.
    Conformance,
    /// A DaemonIdentity with `replaces`, or one whose registry row has `session: true`.
    OtherUnits,
    /// A StartupReceipt.
    Receipt,
    /// A StartupReceipt with `path`. While one of these checks fails, the later ones of this scope are not made.
    ReceiptFile,
    /// A TrustBinding.
    Binding,
    /// An IdentityRegistry.
    Registry,
}

/// The specs from which a check tells whether it applies to a daemon.
#[derive(Clone, Copy)]
pub struct Declared<'a> {
    pub identity: &'a IdentityCheckSpec,
    pub receipt: Option<&'a ReceiptCheckSpec>,
}

/// One row of the table of checks.
pub struct CheckTraits {
    /// The name of the step, as `nodevouch receipt verify` prints it.
    pub name: &'static str,
    /// What holds if the check passes.
    pub proves: &'static str,
    pub scope: Scope,
    /// Whether the check is made for a daemon with these specs.
    pub applies: fn(Declared) -> bool,
    /// Every reason that the check can give.
    pub reasons: &'static [Reason],
}

impl Check {
    /// The checks that apply, in the order in which they are made.
    pub fn applicable(declared: Declared) -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied().filter(move |check| (check.traits().applies)(declared))
    }

    /// The checks that can give `reason`.
    pub fn giving(reason: Reason) -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied().filter(move |check| check.traits().reasons.contains(&reason))
    }

    /// Whether the check reads the receipt's file, if one is declared. Such a check is skipped while that file is
    /// invalid.
    pub fn needs_receipt_file(self) -> bool {
        self.traits().scope == Scope::ReceiptFile || [Self::Version, Self::Budget].contains(&self)
    }

    /// Returns the check's row of the table.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub const fn traits(self) -> CheckTraits {
        use Reason::*;
        match self {
            Self::Applicability => CheckTraits {
                name: "applicability",
                proves: "the daemon is expected on this node, and its template has instances",
                scope: Scope::Identity,
                applies: |declared| {
                    declared.identity.only_if.is_some() || declared.identity.instance_prefix().is_some()
                },
                reasons: &[NotApplicable, NoInstances],
            },
            Self::Presence => CheckTraits {
                name: "unit",
                proves: "the unit is active",
                scope: Scope::Identity,
                applies: always,
                reasons: &[
                    Running,
                    Completed,
                    Listening,
                    Active,
                    Scheduled,
                    UnitNotFound,
                    UnitMasked,
                    UnitInvalid,
                    UnitInactive,
                    UnitFailed,
                    ProcessExited,
                    CrashLooping,
                    ProcessUnknown,
                    PidFileMissing,
                    PidFileInvalid,
                    PidFileStale,
                    ClockStepped,
                ],
            },
            Self::Account => CheckTraits {
                name: "account",
                proves: "the process has settled, as the daemon's user",
                scope: Scope::Identity,
                applies: always,
                reasons: &[Starting, WrongUser, WrongGroup, AccountMissing, AccountUnresolved],
            },

            Self::MainProcess => CheckTraits {
                name: "main process",
                proves: "the daemon has a running main process",
                scope: Scope::Receipt,
                applies: has_receipt,
                reasons: &[Started, NoMainProcess, StoppedGracefully, StopUnproven],
            },
            Self::ReceiptFile => CheckTraits {
                name: "file",
                proves: "a regular file with one link and mode 0600, of the daemon's user",
                scope: Scope::ReceiptFile,
                applies: has_receipt_file,
                reasons: &[
                    ReceiptMissing,
                    AwaitingReceipt,
                    ReceiptIsSymlink,
                    ReceiptNotRegular,
                    ReceiptHardLinked,
                    ReceiptWrongOwner,
                    ReceiptWrongMode,
                ],
            },
            Self::ReceiptDirectory => CheckTraits {
                name: "directory",
                proves: "only root and that user can replace it",
                scope: Scope::ReceiptFile,
                applies: has_receipt_file,
                reasons: &[ReceiptDirectoryUntrusted],
            },
            Self::ReceiptFormat => CheckTraits {
                name: "format",
                proves: "it has exactly the keys of a known schema",
                scope: Scope::ReceiptFile,
                applies: has_receipt_file,
                reasons: &[ReceiptTooLarge, ReceiptMalformed, ReceiptMissingKey, ReceiptExtraKey],
            },
            Self::ReceiptDigest => CheckTraits {
                name: "digest",
                proves: "it matches its own sha256",
                scope: Scope::ReceiptFile,
                applies: has_receipt_file,
                reasons: &[ReceiptEdited],
            },
            Self::ReceiptBoot => CheckTraits {
                name: "boot",
                proves: "it was written in this boot",
                scope: Scope::ReceiptFile,
                applies: has_receipt_file,
                reasons: &[ReceiptFromOtherBoot],
            },
            Self::ReceiptProcess => CheckTraits {
                name: "process",
                proves: "its PID is alive, with its start ticks",
                scope: Scope::ReceiptFile,
                applies: has_receipt_file,
                reasons: &[ReceiptProcessGone, ReceiptPidReused],
            },
            Self::ReceiptIsOfMainProcess => CheckTraits {
                name: "main",
                proves: "that is the unit's main process",
                scope: Scope::ReceiptFile,
                applies: has_receipt_file,
                reasons: &[ReceiptOtherProcess, MainProcessIsWrapper],
            },
            Self::ReceiptDaemon => CheckTraits {
                name: "daemon",
                proves: "it names the daemon",
                scope: Scope::ReceiptFile,
                applies: has_receipt_file,
                reasons: &[ReceiptWrongDaemon],
            },
            Self::ReceiptTime => CheckTraits {
                name: "time",
                proves: "its time is within the life of the process",
                scope: Scope::ReceiptFile,
                applies: has_receipt_file,
                reasons: &[ReceiptTimeInvalid],
            },
            Self::Executable => CheckTraits {
                name: "executable",
                proves: "the process runs the file that it names, which is still on disk",
                scope: Scope::Receipt,
                applies: has_receipt,
                reasons: &[WrongExecutable, ExecutableReplaced],
            },
            Self::Arguments => CheckTraits {
                name: "argv",
                proves: "the command line is the declared one",
                scope: Scope::Receipt,
                applies: |declared| declared.receipt.is_some_and(|receipt| !receipt.argv.is_empty()),
                reasons: &[WrongArguments],
            },
            Self::Version => CheckTraits {
                name: "version",
                proves: "it states the declared version",
                scope: Scope::Receipt,
                applies: |declared| declared.receipt.is_some_and(|receipt| receipt.version.is_some()),
                reasons: &[WrongVersion],
            },
            Self::StartedByInit => CheckTraits {
                name: "start",
                proves: "this activation of the unit started the process",
                scope: Scope::Receipt,
                applies: has_receipt_and_unit,
                reasons: &[StartTimeMismatch, SupervisorUntrusted],
            },
            Self::UnitFileOwnership => CheckTraits {
                name: "unit files",
                proves: "only root can change the unit",
                scope: Scope::Receipt,
                applies: has_receipt_and_unit,
                reasons: &[UnitFileUntrusted],
            },
            Self::UnitDigest => CheckTraits {
                name: "unit digest",
                proves: "it started from the declared unit",
                scope: Scope::Receipt,
                applies: |declared| declared.receipt.is_some_and(|receipt| receipt.unit_sha256.is_some()),
                reasons: &[WrongUnitDigest, RestartRequired],
            },
            Self::Enabled => CheckTraits {
                name: "enabled",
                proves: "the unit starts at boot",
                scope: Scope::Receipt,
                applies: |declared| declared.receipt.is_some_and(|receipt| receipt.require_enabled),
                reasons: &[UnitNotEnabled],
            },
            Self::Budget => CheckTraits {
                name: "budget",
                proves: "it became active in time",
                scope: Scope::Receipt,
                applies: |declared| declared.receipt.is_some_and(|receipt| receipt.budget.is_some()),
                reasons: &[StartBudgetExceeded, BootBudgetExceeded, BudgetUnmeasurable],
            },
            Self::ExecutableDigest => CheckTraits {
                name: "sha256",
                proves: "the executable has a declared digest",
                scope: Scope::Receipt,
                applies: |declared| {
                    let executable = declared.receipt.and_then(|receipt| receipt.executable.as_ref());
                    executable.is_some_and(|executable| !executable.sha256.is_empty())
                },
                reasons: &[WrongDigest, Hashing],
            },
            Self::OtherExecutables => CheckTraits {
                name: "launcher",
                proves: "the executables of its launcher and its other processes are still on disk",
                scope: Scope::Receipt,
                applies: has_receipt,
                reasons: &[ExecutableReplaced],
            },
            Self::Libraries => CheckTraits {
                name: "libraries",
                proves: "the libraries that its processes have loaded are still on disk",
                scope: Scope::Receipt,
                applies: has_receipt,
                reasons: &[LibraryReplaced, Hashing],
            },
            Self::Files => CheckTraits {
                name: "files",
                proves: "its unit, environment files, scripts and declared files are as it loaded them",
                scope: Scope::Receipt,
                applies: has_receipt,
                reasons: &[FileChanged],
            },
            Self::FilesReadable => CheckTraits {
                name: "readable",
                proves: "all those files could be read",
                scope: Scope::Receipt,
                applies: has_receipt,
                reasons: &[Hashing],
            },
            Self::FileDigests => CheckTraits {
                name: "file digests",
                proves: "each declared file has its declared digest",
                scope: Scope::Receipt,
                applies: |declared| {
                    declared.receipt.is_some_and(|receipt| receipt.files.iter().any(|file| file.sha256.is_some()))
                },
                reasons: &[WrongFileDigest],
            },

            Self::Progress => CheckTraits {
                name: "progress",
                proves: "the process is not stopped, frozen, stuck or out of file descriptors",
                scope: Scope::Liveness,
                applies: always,
                reasons: &[ProcessStopped, ProcessFrozen, ProcessStuck, DescriptorsExhausted, AwaitingProgress],
            },
            Self::Timer => CheckTraits {
                name: "timer",
                proves: "the timer will fire again, and its last job has not failed",
                scope: Scope::Liveness,
                applies: |declared| has_unit_of_type(declared, ".timer"),
                reasons: &[TimerElapsed, JobFailed],
            },
            Self::Members => CheckTraits {
                name: "members",
                proves: "none of the target's members has failed",
                scope: Scope::Liveness,
                applies: |declared| has_unit_of_type(declared, ".target"),
                reasons: &[MemberFailed],
            },
            Self::Children => CheckTraits {
                name: "children",
                proves: "its children, if it must have any, are running and not in a crash loop",
                scope: Scope::Liveness,
                applies: always,
                reasons: &[ChildMissing, Starting],
            },
            Self::Probes => CheckTraits {
                name: "probes",
                proves: "the daemon answers its probes, if it has any",
                scope: Scope::Liveness,
                applies: always,
                reasons: &[ProbeFailed, PortNotOwned, AwaitingProbe],
            },

            Self::SessionUnit => CheckTraits {
                name: "user unit",
                proves: "a session row's unit is installed for all users",
                scope: Scope::OtherUnits,
                applies: |declared| declared.identity.registration.as_ref().is_some_and(|row| row.session),
                reasons: &[SessionUnitInstalled, UnitNotFound, UnitMasked],
            },
            Self::UnitProfile => CheckTraits {
                name: "profile",
                proves: "only root can change the unit's files, and they have the directives of its conformance level",
                scope: Scope::Conformance,
                applies: has_conformance,
                reasons: &[UnitFileUntrusted, UnitNotRegistered, UnitNotHardened, ConformanceUnsupported],
            },
            Self::Directories => CheckTraits {
                name: "directories",
                proves: "the daemon's directories exist, with its owner and mode",
                scope: Scope::Conformance,
                applies: has_conformance,
                reasons: &[DirectoryMissing, WrongOwnership],
            },
            Self::ReplacedUnits => CheckTraits {
                name: "replaces",
                proves: "the units that it replaces are masked and stopped",
                scope: Scope::OtherUnits,
                applies: always,
                reasons: &[ReplacedUnitNotMasked, ConformanceUnsupported],
            },
            Self::UnitLoaded => CheckTraits {
                name: "loaded",
                proves: "the process was started under the unit files that are on disk",
                scope: Scope::Conformance,
                applies: has_conformance,
                reasons: &[RestartRequired],
            },
            Self::Confinement => CheckTraits {
                name: "confinement",
                proves: "the process has the sandbox that its unit asks for",
                scope: Scope::Conformance,
                applies: has_conformance,
                reasons: &[RestartRequired],
            },

            Self::SignedHealth => CheckTraits {
                name: "health",
                proves: "the daemon's current statement, signed with a bound key, says active",
                scope: Scope::Binding,
                applies: never_for_a_daemon,
                reasons: &[
                    HealthActive,
                    HealthDegraded,
                    HealthFailed,
                    HealthSilent,
                    BindingConflict,
                    KeyFileMissing,
                    KeyFileInvalid,
                    KeyFileUntrusted,
                    HealthWarming,
                    AwaitingHealth,
                    HealthVoided,
                ],
            },
            Self::RegistryAccounts => CheckTraits {
                name: "accounts",
                proves: "the node has the registry's accounts, its fragment and its directories",
                scope: Scope::Registry,
                applies: never_for_a_daemon,
                reasons: &[
                    Installed,
                    NumberTaken,
                    NameTaken,
                    AccountIncomplete,
                    AccountMissing,
                    AccountUnresolved,
                    MembershipMissing,
                    UserNamedAfterGroup,
                    UnlistedMember,
                    LoginShell,
                    UnitWithoutRow,
                    AccountMisused,
                    TombstoneInUse,
                    RetiredAccountExists,
                    FragmentMissing,
                    FragmentDiffers,
                    WrongOwnership,
                ],
            },
            Self::Purge => CheckTraits {
                name: "purge",
                proves: "no account, process, unit or file of a purged row remains",
                scope: Scope::Registry,
                applies: never_for_a_daemon,
                reasons: &[Purged, PurgeLeftover, PurgeScanning, AccountUnresolved],
            },
        }
    }
}

fn always(_: Declared) -> bool {
    true
}

/// The `applies` of a check that a TrustBinding or an IdentityRegistry asks for, and never a daemon's own specs. Each
/// of those declarations has just that one check.
fn never_for_a_daemon(_: Declared) -> bool {
    false
}

fn has_unit_of_type(declared: Declared, suffix: &str) -> bool {
    declared.identity.unit.as_ref().is_some_and(|unit| unit.ends_with(suffix))
}

fn has_receipt(declared: Declared) -> bool {
    declared.receipt.is_some()
}

fn has_receipt_file(declared: Declared) -> bool {
    declared.receipt.is_some_and(|receipt| receipt.path.is_some())
}

fn has_receipt_and_unit(declared: Declared) -> bool {
    declared.receipt.is_some() && declared.identity.unit.is_some()
}

fn has_conformance(declared: Declared) -> bool {
    declared.identity.conformance.is_some()
}

// `onlyIfReason` would skip every node for a reason that no row lists, so that does not compile.
const _: () = {
    let mut listed = [false; Reason::VARIANTS.len()];
    let mut checks = Check::VARIANTS;
    while let [check, other_checks @ ..] = checks {
        let mut reasons = check.traits().reasons;
        while let [reason, other_reasons @ ..] = reasons {
            listed[*reason as usize] = true;
            reasons = other_reasons;
        }
        checks = other_checks;
    }
    let mut reasons = Reason::VARIANTS;
    while let [reason, other_reasons @ ..] = reasons {
        let is_from_a_check = matches!(reason.source(), Source::Check);
        assert!(
            listed[*reason as usize] == is_from_a_check,
            "list each reason whose source is Check, and no other, in the row of the check that gives it"
        );
        reasons = other_reasons;
    }
};
