//! The reporter's half of the table of checks: the function that judges each one. [`Check::traits`] is the other half.

use nodevouch_api::{Check, Declared, Outcome, Scope};
use strum::VariantArray;

use super::{
    budget, conformance, files, identity, init,
    input::{ConformanceInput, DiskInput, FileInput, IdentityInput, LivenessInput, ProcessInput},
    liveness, program, receipt,
};

/// A check's function, tagged with the input that it needs. The function returns `Ok` if the check passes.
pub(in crate::daemon) enum CheckFn {
    Identity(fn(&IdentityInput) -> Result<(), Outcome>),
    ReceiptFile(fn(&FileInput) -> Result<(), Outcome>),
    Process(fn(&mut ProcessInput) -> Result<(), Outcome>),
    Disk(fn(&DiskInput) -> Result<(), Outcome>),
    Liveness(fn(&LivenessInput) -> Result<(), Outcome>),
    Conformance(fn(&ConformanceInput) -> Result<(), Outcome>),
    /// The check returns more than a pass or a failure, so it is called by name and not through this table.
    CalledDirectly,
}

/// Returns the function that judges a check.
#[deny(clippy::wildcard_enum_match_arm)]
const fn check_fn(check: Check) -> CheckFn {
    use CheckFn::*;
    match check {
        // `applicability`, because it decides which units the other checks are made for.
        Check::Applicability => CalledDirectly,
        Check::Presence => Identity(identity::presence),
        Check::Account => Identity(identity::account),

        // `main_process::main_process`, which also returns the process that the receipt's other checks are about.
        Check::MainProcess => CalledDirectly,
        Check::ReceiptFile => ReceiptFile(receipt::file),
        Check::ReceiptDirectory => ReceiptFile(receipt::directory),
        Check::ReceiptFormat => ReceiptFile(receipt::format),
        Check::ReceiptDigest => ReceiptFile(receipt::digest),
        Check::ReceiptBoot => ReceiptFile(receipt::boot),
        Check::ReceiptProcess => ReceiptFile(receipt::process),
        Check::ReceiptIsOfMainProcess => ReceiptFile(receipt::is_of_main_process),
        Check::ReceiptDaemon => ReceiptFile(receipt::daemon),
        Check::ReceiptTime => ReceiptFile(receipt::time),
        Check::Executable => Process(program::executable),
        Check::Arguments => Process(program::arguments),
        Check::Version => Process(program::version),
        Check::StartedByInit => Process(init::started_by_init),
        Check::UnitFileOwnership => Disk(init::unit_file_ownership),
        Check::UnitDigest => Disk(init::unit_digest),
        Check::Enabled => Disk(init::enabled),
        Check::Budget => Process(budget::budget),
        Check::ExecutableDigest => Process(program::digest),
        Check::OtherExecutables => Process(files::other_executables),
        Check::Libraries => Process(files::libraries),
        Check::Files => Process(files::files),
        Check::FilesReadable => Disk(files::readable),
        Check::FileDigests => Disk(files::digests),

        Check::Progress => Liveness(liveness::progress),
        Check::Timer => Liveness(liveness::timer),
        Check::Members => Liveness(liveness::members),
        Check::Children => Liveness(liveness::children),
        Check::Probes => Liveness(liveness::probes),

        // `judge::judge_session`, because a user unit has no one process.
        Check::SessionUnit => CalledDirectly,
        Check::UnitProfile => Conformance(conformance::unit_profile),
        Check::Directories => Conformance(conformance::directories),
        Check::ReplacedUnits => Conformance(conformance::replaced_units),
        Check::UnitLoaded => Conformance(conformance::unit_loaded),
        Check::Confinement => Conformance(conformance::confinement),

        // `health::Admissions`, `registry::preflight::check` and `registry::purge::Purge`.
        Check::SignedHealth | Check::RegistryAccounts | Check::Purge => CalledDirectly,
    }
}

/// Whether the check is one of those that read only files.
pub(in crate::daemon) fn needs_only_files(check: Check) -> bool {
    matches!(check_fn(check), CheckFn::Disk(_))
}

// A check runs only where its input is at hand. With the wrong tag it would be skipped for some daemons, or for all, so
// a tag that does not fit the check's scope does not compile.
const _: () = {
    let mut checks = Check::VARIANTS;
    while let [check, other_checks @ ..] = checks {
        let scope = check.traits().scope;
        let fits = match check_fn(*check) {
            CheckFn::Identity(_) => matches!(scope, Scope::Identity),
            CheckFn::ReceiptFile(_) => matches!(scope, Scope::ReceiptFile),
            CheckFn::Process(_) | CheckFn::Disk(_) => matches!(scope, Scope::Receipt),
            CheckFn::Liveness(_) => matches!(scope, Scope::Liveness),
            CheckFn::Conformance(_) => matches!(scope, Scope::Conformance | Scope::OtherUnits),
            CheckFn::CalledDirectly => matches!(
                check,
                Check::Applicability
                    | Check::MainProcess
                    | Check::SessionUnit
                    | Check::SignedHealth
                    | Check::RegistryAccounts
                    | Check::Purge
            ),
        };
        assert!(fits, "a check's function must take the input that its scope provides");
        checks = other_checks;
    }
};

/// Runs every check that applies, and returns the outcomes of those that do not pass.
///
/// `run` calls a check's function if it has the input for it, and returns `None` to skip one that needs another input.
pub(in crate::daemon) fn all_failures(
    declared: Declared,
    mut run: impl FnMut(CheckFn) -> Option<Result<(), Outcome>>,
) -> Vec<Outcome> {
    Check::applicable(declared).filter_map(|check| run(check_fn(check))?.err()).collect()
}

/// Like [`all_failures`], for checks of which each builds on those before it. The first that does not pass ends them.
pub(in crate::daemon) fn first_failure(
    declared: Declared,
    mut run: impl FnMut(CheckFn) -> Option<Result<(), Outcome>>,
) -> Option<Outcome> {
    Check::applicable(declared).find_map(|check| run(check_fn(check))?.err())
}
