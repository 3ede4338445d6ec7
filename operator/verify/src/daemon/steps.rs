//! The steps that `nodevouch receipt verify` prints, derived from the table of checks.
//!
//! The steps are in the order in which the checks run. So the steps before the one that gives the verdict's reason have
//! passed, and the steps after it were not reached.

use nodevouch_api::{Check, Declared, IdentityCheckSpec, Reason, ReceiptCheckSpec, Scope, Verdict};

/// One line of `nodevouch receipt verify`.
pub struct Step {
    pub name: &'static str,
    /// What holds if the step passes.
    pub proves: &'static str,
    /// The reasons for which the step can fail or be Unknown.
    pub reasons: Vec<Reason>,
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
        Step { name: traits.name, proves: traits.proves, reasons }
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
