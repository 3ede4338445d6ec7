//! The checks of what the init system says about the main process and its unit.

use nodevouch_api::{Outcome, Reason};
use nodevouch_model::{
    facts::{ReceiptFacts, Timestamps, Unit},
    trust::only_root_can_change,
};

use super::input::ProcessInput;
use crate::daemon::{
    dating::{FileDate, TOLERANCE, compare_date},
    describe::display_name,
};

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
    let latest = times.main_started + input.daemon.suspended;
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

/// Checks that only root can change the unit's files, and that none was removed after it was loaded.
pub(super) fn unit_file_ownership(input: &mut ProcessInput) -> Result<(), Outcome> {
    let untrusted = |message| Outcome::new(Reason::UnitFileUntrusted, message);
    for file in &input.facts.unit_files {
        let path = &file.path;
        only_root_can_change(path, &file.path_steps).map_err(untrusted)?;
        if file.removed {
            return Err(untrusted(format!("{path} was removed after systemd loaded it; run systemctl daemon-reload")));
        }
    }
    Ok(())
}

/// Checks `unitSha256`. The digest is of the files on disk, so it describes the process only if those files are loaded,
/// and are older than the process.
pub(super) fn unit_digest(input: &mut ProcessInput) -> Result<(), Outcome> {
    let Some(declared) = &input.spec.unit_sha256 else { return Ok(()) };
    let name = display_name(input.daemon);
    let (Some(unit), Some(found)) = (input.daemon.supervisor.unit(), input.facts.unit_digest) else {
        return Err(Outcome::new(Reason::WrongUnitDigest, format!("{name} has no unit file; remove spec.unitSha256")));
    };
    let found = found.to_hex();
    if !declared.is(&found) {
        let message = format!("the files of {name} have SHA-256 {found}; restore them, or correct spec.unitSha256");
        return Err(Outcome::new(Reason::WrongUnitDigest, message));
    }
    if unit.needs_reload {
        let message = format!(
            "the files of {name} are not the ones that are loaded; run systemctl daemon-reload, and restart it"
        );
        return Err(Outcome::new(Reason::RestartRequired, message));
    }
    let newest = input.facts.unit_files.iter().map(|file| file.changed).max().unwrap_or_default();
    match compare_date(newest, input.main.started, input.daemon) {
        FileDate::InTheFuture => Err(Outcome::new(
            Reason::ClockStepped,
            format!("the files of {name} are dated in the future; correct the clock, or touch them and restart it"),
        )),
        FileDate::NoLater if !input.unit_changed => Ok(()),
        FileDate::NoLater | FileDate::Later => Err(Outcome::new(
            Reason::RestartRequired,
            format!("the files of {name} have changed since it started; restart it"),
        )),
    }
}

/// Checks that the unit starts at boot.
pub(super) fn enabled(input: &mut ProcessInput) -> Result<(), Outcome> {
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
