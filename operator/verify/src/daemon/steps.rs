//! The steps that `nodevouch receipt verify` prints, derived from the table of checks.

use nodevouch_api::{Check, Declared, IdentityCheckSpec, Outcome, Reason, ReceiptCheckSpec, Scope, Verdict};

use super::{checks, finding::Finding};

/// One line of `nodevouch receipt verify`.
pub struct Step {
    pub name: &'static str,
    /// What holds if the step passes.
    pub proves: &'static str,
    /// The reasons for which the step can fail or be Unknown.
    reasons: Vec<Reason>,
    /// Whether the step checks the receipt's file.
    is_of_file: bool,
    /// Whether the step is made only if the steps of the receipt's file that come before it have passed.
    needs_file: bool,
    /// Whether the step is made only while the daemon has a process.
    needs_process: bool,
}

/// What has become of a [`Step`].
#[derive(Clone, Copy, PartialEq)]
pub enum StepResult<'a> {
    Passed,
    NotPassed(&'a Outcome),
    NotReached,
}

/// Returns the result of each step, from a StartupReceipt's finding.
pub fn step_results<'a>(steps: &[Step], finding: &'a Finding) -> Vec<StepResult<'a>> {
    let mut outcomes: Vec<_> = finding.outcomes().collect();
    // Without a main process that could be read, the checks have ended at the step that has failed.
    let was_process_read = finding.evidence.as_ref().is_some_and(|evidence| evidence.executable.is_some());
    let is_explained = |outcome: &&Outcome| steps.iter().any(|step| step.reasons.contains(&outcome.reason));
    // A fault of the reporter's does not say which check it has kept from being made.
    let mut has_ended = outcomes.iter().any(|outcome| outcome.verdict() != Verdict::Verified && !is_explained(outcome));
    let mut has_file_failed = false;
    // A socket-activated service that is idle has no process, and so some checks cannot be made.
    let is_idle = finding.outcome.reason == Reason::Listening;
    let mut result_of = |step: &Step| {
        if let Some(index) = outcomes.iter().position(|outcome| step.reasons.contains(&outcome.reason)) {
            has_ended |= !was_process_read;
            has_file_failed |= step.is_of_file;
            StepResult::NotPassed(outcomes.remove(index))
        } else if has_ended || (is_idle && step.needs_process) || (has_file_failed && step.needs_file) {
            StepResult::NotReached
        } else {
            StepResult::Passed
        }
    };
    steps.iter().map(&mut result_of).collect()
}

/// Returns the steps that apply to a StartupReceipt and its identity.
pub fn steps(identity: &IdentityCheckSpec, receipt: &ReceiptCheckSpec) -> Vec<Step> {
    let mut checks: Vec<_> =
        Check::applicable(Declared { identity, receipt: Some(receipt) }).filter(is_shown).collect();
    // Two checks find the daemon's process, and are shown as part of the step that says where it was looked for.
    let process_finders = [Check::Presence, Check::MainProcess];
    let found_by = if identity.unit.is_some() { Check::Presence } else { Check::ReceiptProcess };
    checks.retain(|check| *check == found_by || !process_finders.contains(check));
    if identity.unit.is_none() {
        // The receipt's file names the process, so the file is checked before the identity, and there is no other main
        // process that it could differ from.
        checks.retain(|check| *check != Check::ReceiptIsOfMainProcess);
        let of_identity: Vec<_> = checks.extract_if(.., |check| check.traits().scope == Scope::Identity).collect();
        let after_file = checks.iter().position(|check| *check == Check::ReceiptTime).unwrap_or(0);
        checks.splice(after_file..after_file, of_identity);
    }
    let step = |check: Check| {
        let traits = check.traits();
        let merged = process_finders.iter().filter(|other| check == found_by && **other != check);
        let reasons = traits.reasons.iter().chain(merged.flat_map(|other| other.traits().reasons));
        let reasons = reasons.copied().filter(|reason| reason.verdict() != Verdict::Verified).collect();
        let is_of_file = traits.scope == Scope::ReceiptFile;
        let is_of_program = matches!(check, Check::Executable | Check::ExecutableDigest);
        let needs_process = traits.scope != Scope::Identity && !is_of_program && !checks::needs_only_files(check);
        Step {
            name: traits.name,
            proves: traits.proves,
            reasons,
            is_of_file,
            needs_file: check.needs_receipt_file(),
            needs_process,
        }
    };
    checks.into_iter().map(step).collect()
}

/// Whether the check can decide a StartupReceipt's verdict.
fn is_shown(check: &Check) -> bool {
    match check.traits().scope {
        Scope::Identity | Scope::Liveness | Scope::Receipt | Scope::ReceiptFile => true,
        Scope::Conformance | Scope::OtherUnits | Scope::Binding | Scope::Registry => false,
    }
}
