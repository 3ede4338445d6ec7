//! The checks of a daemon's conformance: its unit's files, its directories, the units that it replaces, and then
//! whether the running process was started under those files.

use nodevouch_api::{Directive, Outcome, Reason};
use nodevouch_model::{
    conformance::{Judgement, Sandbox},
    diagnostic::{Code, Diagnostic, worst},
    facts::{ActiveState, Confinement, ConformanceFacts, LoadState, Mounts, Unit},
    registry::layout,
    trust::only_root_can_change,
    unit_file::UnitText,
};

use super::{files::check_unit_is_in_effect, input::ConformanceInput};

/// Checks that the unit's files belong to root, and meet the conformance level.
pub(super) fn unit_profile(input: &ConformanceInput) -> Result<(), Outcome> {
    let Some(profile) = &input.profile else { return Ok(()) };
    check_profile_files(input.facts, &profile.judgement)
}

/// Checks the directories that the daemon's registry row gives it.
pub(super) fn directories(input: &ConformanceInput) -> Result<(), Outcome> {
    if input.profile.is_none() {
        return Ok(());
    }
    let Some(layout) = layout::of_identity(input.spec) else { return Ok(()) };
    let entries = &input.facts.entries;
    worst(&[layout.check(entries), layout.missing(entries, input.running)].concat()).map_or(Ok(()), Err)
}

/// Checks that the units in `replaces` are masked and stopped.
pub(super) fn replaced_units(input: &ConformanceInput) -> Result<(), Outcome> {
    check_replaced_units(input.facts)
}

/// Checks that the files on disk are those that the process was started under.
pub(super) fn unit_loaded(input: &ConformanceInput) -> Result<(), Outcome> {
    if input.profile.is_none() {
        return Ok(());
    }
    check_unit_is_in_effect(input.comparison, input.daemon)
}

/// Checks that the running processes have the sandbox that their unit asks for.
pub(super) fn confinement(input: &ConformanceInput) -> Result<(), Outcome> {
    let Some(profile) = input.profile.as_ref().filter(|_| input.running) else { return Ok(()) };
    // A restart would not give the process a directive that the unit's files lack too.
    let mut required = profile.judgement.required.clone();
    required.retain(|directive| !profile.judgement.evidence.findings.contains(directive));
    let failure = input.daemon.processes.iter().find_map(|process| {
        missing_confinement(
            &profile.unit.id,
            process.confinement,
            input.facts.mounts,
            Sandbox(&profile.text),
            &required,
        )
    });
    failure.map_or(Ok(()), Err)
}

/// Parses the unit file and its drop-ins.
pub(in crate::daemon) fn unit_text(facts: &ConformanceFacts) -> UnitText {
    UnitText::parse(facts.files.iter().map(|(file, text)| (&*file.path, &**text)))
}

/// Fails if anyone but root can change the unit's files, or if the files lack a directive.
pub(in crate::daemon) fn check_profile_files(facts: &ConformanceFacts, judgement: &Judgement) -> Result<(), Outcome> {
    for file in facts.files.iter().map(|(file, _)| file).chain(&facts.directories) {
        only_root_can_change(&file.path, &file.path_steps)
            .map_err(|message| Outcome::new(Reason::UnitFileUntrusted, message))?;
    }
    // The other diagnostics are only for the lint.
    let has_reason = |diagnostic: &&Diagnostic| matches!(diagnostic.code, Code::Reason(_));
    worst(&judgement.diagnostics.iter().filter(has_reason).cloned().collect::<Vec<_>>()).map_or(Ok(()), Err)
}

/// Fails if a unit that the daemon replaces could still run.
pub(in crate::daemon) fn check_replaced_units(facts: &ConformanceFacts) -> Result<(), Outcome> {
    facts.replaced.iter().try_for_each(|Unit { id, load, active, .. }| {
        let wrong = match (load, active) {
            (LoadState::Masked, ActiveState::Inactive | ActiveState::Failed) => return Ok(()),
            (LoadState::Masked, _) => "is masked, and still runs",
            _ => "is not masked",
        };
        Err(Outcome::new(Reason::ReplacedUnitNotMasked, format!("{id} {wrong}; run systemctl mask --now {id}")))
    })
}

/// Returns the outcome for the first required directive that the process lacks. A process may confine itself further
/// than its unit does, but never less.
fn missing_confinement(
    id: &str,
    process: Confinement,
    mounts: Option<Mounts>,
    sandbox: Sandbox,
    required: &[Directive],
) -> Option<Outcome> {
    use Directive::*;
    let lacks = |directive: &&Directive| match **directive {
        ProtectSystem => mounts.is_some_and(|mounts| !mounts.root_read_only),
        ProtectHome => mounts.is_some_and(|mounts| !mounts.home_read_only),
        PrivateTmp => mounts.is_some_and(|mounts| !mounts.private_tmp),
        NoNewPrivileges => !process.no_new_privileges,
        SystemCallFilter | SystemCallArchitectures | RestrictAddressFamilies | RestrictNamespaces | LockPersonality => {
            !process.seccomp
        }
        CapabilityBoundingSet => process.bounding & !sandbox.capabilities(CapabilityBoundingSet) != 0,
        AmbientCapabilities => process.ambient & !sandbox.capabilities(AmbientCapabilities) != 0,
        UMask => process.umask & 0o027 != 0o027,
        // The facts do not show the other directives.
        _ => false,
    };
    let directive = required.iter().find(lacks)?;
    let advice = if *directive == UMask { ", or declare a deviation if it sets its own" } else { "" };
    let message = format!("the process of {id} does not have the {directive}= of its unit; restart it{advice}");
    Some(Outcome::new(Reason::RestartRequired, message))
}
