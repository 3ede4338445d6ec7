//! What the init system says of the main process and of its unit.

use nodevouch_api::{Outcome, Reason};

use super::{Case, subject};
use crate::{
    daemon::dating::{Dated, TOLERANCE, dated},
    facts::{DaemonFacts, Process, ReceiptFacts, Supervisor, UnitFile},
    trust::only_root_can_change,
};

/// `unit_changed` says that this process has been seen with other unit files.
pub(super) fn judge(case: Case, main: &Process, facts: &ReceiptFacts, unit_changed: bool) -> Result<(), Outcome> {
    start_time(case.daemon, main)?;
    supervisor(case.daemon, facts)?;
    facts.unit_files.iter().try_for_each(unit_file)?;
    unit_digest(case, main, facts, unit_changed)?;
    enabled(case)
}

/// The process must have been born between the start of this activation and the moment that systemd recorded it. For
/// most units those are milliseconds apart; a forking unit, or a starved machine, widens the gap.
fn start_time(daemon: &DaemonFacts, main: &Process) -> Result<(), Outcome> {
    let Supervisor::Systemd(unit) = &daemon.supervisor else { return Ok(()) };
    let agrees = unit.service.as_ref().is_some_and(|service| {
        let earliest =
            service.conditions_tested.map_or(service.activation_began, |at| at.min(service.activation_began));
        main.started + TOLERANCE >= earliest && main.started <= service.main_started + daemon.suspended + TOLERANCE
    });
    if agrees {
        return Ok(());
    }
    let message =
        format!("process {} was not started by this activation of {}; restart the unit", main.id.pid, unit.id);
    Err(Outcome::new(Reason::StartTimeMismatch, message))
}

/// Any process can call itself supervise-daemon, so it is the file that is compared.
fn supervisor(daemon: &DaemonFacts, facts: &ReceiptFacts) -> Result<(), Outcome> {
    let Supervisor::OpenRc(service) = &daemon.supervisor else { return Ok(()) };
    let untrusted = |message| Outcome::new(Reason::SupervisorUntrusted, message);
    let parent = facts.parent.as_ref().filter(|parent| parent.process.uids == [0; 4]);
    let trail = parent.and_then(|parent| parent.supervisor.as_ref()).ok_or_else(|| {
        untrusted(format!(
            "the parent of {} is not root running the host's supervise-daemon; \
             set supervisor=supervise-daemon in its script, and restart it",
            service.name
        ))
    })?;
    only_root_can_change("supervise-daemon", trail).map_err(untrusted)
}

fn unit_file(file: &UnitFile) -> Result<(), Outcome> {
    let path = &file.path;
    let untrusted = |message| Outcome::new(Reason::UnitFileUntrusted, message);
    only_root_can_change(path, &file.trail).map_err(untrusted)?;
    if file.removed {
        return Err(untrusted(format!("{path} was removed after systemd loaded it; run systemctl daemon-reload")));
    }
    Ok(())
}

/// The digest is of the files on disk, so it speaks of the process only if they are older than that, and were loaded.
fn unit_digest(case: Case, main: &Process, facts: &ReceiptFacts, unit_changed: bool) -> Result<(), Outcome> {
    let Some(declared) = &case.proof.unit_sha256 else { return Ok(()) };
    let (name, found) = (subject(case.daemon), facts.unit_digest.map(|digest| digest.to_hex()));
    let changed = facts.unit_files.iter().map(|file| file.changed).max().unwrap_or_default();
    let changed = dated(changed, main.started, case.daemon);
    let (reason, message) = match found.filter(|_| case.is_managed()) {
        None => (Reason::WrongUnitDigest, format!("{name} has no unit file; remove spec.unitSha256")),
        Some(found) if !declared.is(&found) => (
            Reason::WrongUnitDigest,
            format!("the files of {name} have SHA-256 {found}; restore them, or correct spec.unitSha256"),
        ),
        _ if case.daemon.supervisor.systemd().is_some_and(|unit| unit.needs_reload) => (
            Reason::RestartRequired,
            format!(
                "the files of {name} are not the ones that are loaded; run systemctl daemon-reload, and restart it"
            ),
        ),
        _ if changed == Dated::InTheFuture => (
            Reason::ClockStepped,
            format!("the files of {name} are dated in the future; correct the clock, or touch them and restart it"),
        ),
        _ if unit_changed || changed == Dated::Later => {
            (Reason::RestartRequired, format!("the files of {name} have changed since it started; restart it"))
        }
        _ => return Ok(()),
    };
    Err(Outcome::new(reason, message))
}

fn enabled(case: Case) -> Result<(), Outcome> {
    let cure = match &case.daemon.supervisor {
        _ if !case.proof.require_enabled => return Ok(()),
        Supervisor::Systemd(unit) => (!unit.enabled).then(|| format!("run systemctl enable {}", unit.id)),
        Supervisor::OpenRc(service) => {
            (!service.enabled).then(|| format!("run rc-update add {} default", service.name))
        }
        _ => Some("no init system manages it, so remove spec.requireEnabled".into()),
    };
    let message = |cure| format!("{} is not set to start at boot; {cure}", subject(case.daemon));
    cure.map_or(Ok(()), |cure| Err(Outcome::new(Reason::UnitNotEnabled, message(cure))))
}
