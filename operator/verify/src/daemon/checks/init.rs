//! The checks of what the init system says about the main process and its unit.

use nodevouch_api::{Outcome, Reason};
use nodevouch_model::{
    facts::{ReceiptFacts, Timestamps, Unit, UnitFile},
    trust::{anyone_can_read, only_root_can_change},
};

use super::{
    files::check_unit_is_in_effect,
    input::{DiskInput, ProcessInput},
};
use crate::daemon::{dating::TOLERANCE, describe::display_name};

/// Checks that the init system started the main process.
pub(super) fn started_by_init(input: &mut ProcessInput) -> Result<(), Outcome> {
    let Some(unit) = input.daemon.supervisor.unit() else { return Ok(()) };
    if let Some(times) = unit.timestamps() {
        check_start_time(input, unit, times)?;
    }
    if unit.init.traits().needs_supervise_daemon {
        check_supervisor(unit, input.facts)?;
    }
    Ok(())
}

/// Fails unless the process started between the beginning of this activation and the moment that systemd recorded it.
/// For most units those are milliseconds apart. A forking unit, or a starved machine, widens the gap.
fn check_start_time(input: &ProcessInput, unit: &Unit, times: &Timestamps) -> Result<(), Outcome> {
    let main = input.main;
    let earliest = times.conditions_tested.map_or(times.activation_began, |at| at.min(times.activation_began));
    let latest = times.main_started.max(times.main_executed.unwrap_or_default()) + input.daemon.suspended;
    if main.started + TOLERANCE >= earliest && main.started <= latest + TOLERANCE {
        return Ok(());
    }
    let message =
        format!("process {} was not started by this activation of {}; restart the unit", main.id.pid, unit.id);
    Err(Outcome::new(Reason::StartTimeMismatch, message))
}

/// Fails unless the parent is root running the host's supervise-daemon. Any process can take that name, so the parent's
/// executable is compared.
fn check_supervisor(unit: &Unit, facts: &ReceiptFacts) -> Result<(), Outcome> {
    let untrusted = |message| Outcome::new(Reason::SupervisorUntrusted, message);
    let parent = facts.parent.as_ref().filter(|parent| parent.process.uids == [0; 4]);
    let supervisor_path = parent.and_then(|parent| parent.supervisor.as_ref()).ok_or_else(|| {
        untrusted(format!(
            "the parent of {} is not root running the host's supervise-daemon; \
             set supervisor=supervise-daemon in its script, and restart it",
            unit.id
        ))
    })?;
    only_root_can_change("supervise-daemon", supervisor_path).map_err(untrusted)
}

/// Checks that only root can change the unit's files.
pub(super) fn unit_file_ownership(input: &DiskInput) -> Result<(), Outcome> {
    let check = |file: &UnitFile| only_root_can_change(&file.path, &file.path_steps);
    input
        .definition
        .files
        .iter()
        .try_for_each(check)
        .map_err(|message| Outcome::new(Reason::UnitFileUntrusted, message))
}

/// Checks `unitSha256`. The digest is of the files on disk, so it describes the process only if that was started under
/// them.
pub(super) fn unit_digest(input: &DiskInput) -> Result<(), Outcome> {
    let Some(declared) = &input.spec.unit_sha256 else { return Ok(()) };
    let name = display_name(input.daemon);
    let (Some(unit), Some(found)) = (input.daemon.supervisor.unit(), input.definition.digest) else {
        return Err(Outcome::new(Reason::WrongUnitDigest, format!("{name} has no unit file; remove spec.unitSha256")));
    };
    let found = found.to_hex();
    if declared.is(&found) {
        return check_unit_is_in_effect(input.comparison, input.daemon);
    }
    let mut hashed = input.definition.files.iter().filter(|file| unit.files.contains(&file.path));
    let digest = if hashed.all(|file| anyone_can_read(&file.path_steps)) {
        format!("SHA-256 {found}")
    } else {
        "another SHA-256, which is not shown because they are not world-readable".into()
    };
    let message = format!("the files of {name} have {digest}; restore them, or correct spec.unitSha256");
    Err(Outcome::new(Reason::WrongUnitDigest, message))
}

/// Checks that the unit starts at boot.
pub(super) fn enabled(input: &DiskInput) -> Result<(), Outcome> {
    let advice = match input.daemon.supervisor.unit() {
        Some(unit) if unit.enabled => return Ok(()),
        Some(unit) => (unit.init.traits().how_to_enable)(&unit.id),
        None => "no init system manages it, so remove spec.requireEnabled".into(),
    };
    Err(Outcome::new(
        Reason::UnitNotEnabled,
        format!("{} is not set to start at boot; {advice}", display_name(input.daemon)),
    ))
}
