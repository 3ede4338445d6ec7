//! What "up" means for each kind of unit, and for a PID file.

use std::time::Duration;

use nodevouch_api::{IdentityCheckSpec, Outcome, Reason};
use nodevouch_model::{
    Moment,
    facts::{
        ActiveState, DaemonFacts, LoadState, PidFile, ProcessId, Receipts, Service, SubState, Supervisor, Tracking,
        Unit,
    },
};

use super::{
    account,
    dating::FUTURE_TOLERANCE,
    describe::{display_name, where_to_look},
    receipt_file,
    timing::SETTLE,
};

/// How long a socket-activated service may take to start or stop, and still count as listening.
const IDLE_GRACE: Duration = Duration::from_secs(5);

/// How long a run of a oneshot that a timer starts may last, and still count as scheduled. Such a service has no
/// timeout by default, so it may be hung.
const LONGEST_SCHEDULED_RUN: Duration = Duration::from_secs(3600);

/// Whether a daemon is up, in terms that do not depend on what supervises it.
#[derive(Debug)]
pub(super) enum Presence {
    /// A settled process is running.
    Live,
    /// The daemon is healthy with no process: it has finished, waits for a connection, or is not a service.
    Resting(Reason),
    /// The unit is activating, or its process has not settled yet.
    Starting,
    /// The daemon has ended, and no one asked it to. This counts towards a crash loop.
    Died(Outcome),
    /// The daemon was stopped, was never there, or cannot be found from its declaration.
    Absent(Outcome),
}

impl Presence {
    /// Works out the daemon's presence. `named_by_pid_file` is the process for which a PID file has been found current,
    /// and is updated.
    pub(super) fn of(spec: &IdentityCheckSpec, facts: &DaemonFacts, named_by_pid_file: &mut Option<ProcessId>) -> Self {
        match &facts.supervisor {
            Supervisor::Init(unit) => of_unit(unit, facts, named_by_pid_file),
            Supervisor::Receipt(receipts) => of_receipt(receipts, spec, facts),
            Supervisor::PidFile { path, file } => of_pid_file(path, file, facts, named_by_pid_file),
        }
    }
}

/// Returns the outcome for a daemon whose process has exited.
pub(super) fn exited(facts: &DaemonFacts) -> Outcome {
    Outcome::new(Reason::ProcessExited, format!("{} has exited; {}", display_name(facts), where_to_look(facts)))
}

fn absent(reason: Reason, message: String) -> Presence {
    Presence::Absent(Outcome::new(reason, message))
}

/// Returns when the daemon's process executed its command or, if that is not known, when it started.
pub(super) fn began_running_at(facts: &DaemonFacts) -> Option<Moment> {
    let started = facts.processes.first()?.started;
    let executed = facts.supervisor.unit().and_then(|unit| unit.timestamps()?.main_executed);
    Some(started.max(executed.unwrap_or_default()))
}

/// The presence of a daemon that should have a process.
fn of_processes(facts: &DaemonFacts) -> Presence {
    let service = facts.supervisor.unit().and_then(|unit| unit.service.as_ref());
    match began_running_at(facts) {
        Some(_) if service.is_some_and(|service| service.is_being_set_up) => Presence::Starting,
        Some(began) if facts.at >= began + SETTLE => Presence::Live,
        Some(_) => Presence::Starting,
        None => Presence::Died(exited(facts)),
    }
}

/// The presence of a daemon that an init system manages.
fn of_unit(unit: &Unit, facts: &DaemonFacts, named_by_pid_file: &mut Option<ProcessId>) -> Presence {
    let id = &unit.id;
    let init = unit.init.traits();
    match unit.load {
        LoadState::Loaded => {}
        LoadState::NotFound => {
            let message =
                format!("{}; install it, or correct spec.unit or spec.nodeSelector", (init.not_installed)(id));
            return absent(Reason::UnitNotFound, message);
        }
        LoadState::Masked => return absent(Reason::UnitMasked, format!("{id} is masked; run systemctl unmask {id}")),
        LoadState::Invalid => {
            return absent(Reason::UnitInvalid, format!("systemd cannot load {id}; see systemctl status {id}"));
        }
    }
    match (unit.active, &unit.service) {
        (ActiveState::Failed, _) => {
            let message = format!("{}; {}", (init.failed)(id, unit.failure.as_deref()), where_to_look(facts));
            Presence::Died(Outcome::new(Reason::UnitFailed, message))
        }
        (ActiveState::Active, Some(service)) => of_active(unit, service, facts, named_by_pid_file),
        (_, Some(_)) if unit.sub == SubState::AutoRestart => Presence::Died(exited(facts)),
        (ActiveState::Activating, _) => Presence::Starting,
        (ActiveState::Active, None) => Presence::Resting(Reason::Active),
        (ActiveState::Deactivating, Some(_)) if unit.failure.is_some() => Presence::Died(exited(facts)),
        (_, Some(service)) if has_finished(unit, service) => match &unit.stopped_trigger {
            Some(trigger) if !unit.scheduled => absent(
                Reason::UnitInactive,
                format!("{id} will not run again, because {trigger} is not active; run systemctl start {trigger}"),
            ),
            Some(_) | None => Presence::Resting(Reason::Completed),
        },
        (ActiveState::Inactive, Some(service)) if is_scheduled(unit, service) && !unit.skipped => {
            Presence::Resting(Reason::Scheduled)
        }
        (ActiveState::Deactivating, _) if is_scheduled_run(facts) => Presence::Resting(Reason::Scheduled),
        (ActiveState::Inactive, Some(_)) if unit.listening && !unit.skipped => Presence::Resting(Reason::Listening),
        (ActiveState::Deactivating, _) if idle_grace_ends_at(facts).is_some() => Presence::Resting(Reason::Listening),
        _ if unit.skipped => {
            absent(Reason::UnitInactive, format!("{id} was skipped by an unmet condition; see systemctl status {id}"))
        }
        _ => absent(Reason::UnitInactive, (init.stopped)(id)),
    }
}

/// Returns when a socket-activated service's time to start or stop runs out. `None` if it has, or for any other unit.
///
/// Starting and stopping are normal for such a service, and must not make its verdict flap.
pub(super) fn idle_grace_ends_at(facts: &DaemonFacts) -> Option<Moment> {
    let unit = facts.supervisor.unit().filter(|unit| unit.listening)?;
    let times = unit.timestamps()?;
    let began = match unit.active {
        ActiveState::Deactivating => times.deactivation_began,
        _ => times.activation_began,
    };
    Some(began + facts.suspended + IDLE_GRACE).filter(|until| facts.at < *until)
}

/// Whether the service is a oneshot that a timer or a path unit runs again and again.
fn is_scheduled(unit: &Unit, service: &Service) -> bool {
    unit.scheduled && service.oneshot && !service.remain_after_exit
}

/// Whether such a oneshot is in the middle of a run that has not lasted too long. A run is normal for it, and must not
/// make its verdict flap.
pub(super) fn is_scheduled_run(facts: &DaemonFacts) -> bool {
    facts.supervisor.unit().is_some_and(|unit| {
        let ends_at = unit.timestamps().map(|times| times.activation_began + facts.suspended + LONGEST_SCHEDULED_RUN);
        unit.service.as_ref().is_some_and(|service| is_scheduled(unit, service))
            && ends_at.is_some_and(|end| facts.at < end)
    })
}

/// Whether an inactive unit is a oneshot that has done its work. A oneshot with `RemainAfterExit=` is inactive only
/// because someone stopped it.
fn has_finished(unit: &Unit, service: &Service) -> bool {
    service.oneshot && !service.remain_after_exit && service.succeeded && unit.failure.is_none()
}

/// The presence of a service that its init system calls active. For some init systems that says nothing of its process.
fn of_active(
    unit: &Unit,
    service: &Service,
    facts: &DaemonFacts,
    named_by_pid_file: &mut Option<ProcessId>,
) -> Presence {
    match &service.tracking {
        Tracking::Direct if unit.sub == SubState::AutoRestart => Presence::Died(exited(facts)),
        Tracking::Direct if service.oneshot && unit.sub == SubState::Exited => Presence::Resting(Reason::Completed),
        // Whatever is left in the cgroup, such as a runtime's shims, is not the daemon.
        Tracking::Direct if service.needs_main_process && service.main_pid.is_none() => Presence::Died(exited(facts)),
        // This includes `active (exited)` for any other type, which is how a SysV script's dead daemon looks.
        Tracking::Direct => of_processes(facts),
        Tracking::PidFile { path, file, supervised } => {
            // A supervisor as the parent rules out a reused PID, so the file's date need not be checked.
            if *supervised {
                *named_by_pid_file = facts.processes.first().map(|main| main.id);
            }
            match file {
                PidFile::Missing => Presence::Died(exited(facts)),
                file => of_pid_file(path, file, facts, named_by_pid_file),
            }
        }
        // A script that has done its work looks the same as one whose daemon died long ago.
        Tracking::Untracked => {
            let message = format!(
                "{} says that {} is started, and records no process for it; \
                 have its script set supervisor or pidfile, or declare init: None and a pidFile",
                unit.init.traits().name,
                unit.id
            );
            absent(Reason::ProcessUnknown, message)
        }
    }
}

/// The presence of a daemon that is known only by the process that its startup receipt names.
fn of_receipt(receipts: &Receipts, spec: &IdentityCheckSpec, facts: &DaemonFacts) -> Presence {
    let owner = account::declared_uid(spec, facts).or(facts.processes.first().map(|main| main.uids[0]));
    let startup = match receipt_file::startup(receipts, owner) {
        Ok(startup) => startup,
        Err(outcome) => return Presence::Absent(outcome),
    };
    match receipt_file::process(receipts, startup) {
        Ok(_) => {
            receipt_file::check_daemon_name(&receipts.path, startup, &spec.name, spec.receipt_daemon_id.as_deref())
                .map_or_else(Presence::Absent, |()| of_processes(facts))
        }
        Err(_) if receipt_file::has_shutdown_receipt(receipts, startup) => Presence::Absent(exited(facts)),
        Err(reused) if reused.reason == Reason::ReceiptPidReused => Presence::Died(reused),
        Err(_) => Presence::Died(exited(facts)),
    }
}

/// The presence of a daemon that is known by a PID file. The file must be no older than the process that it names,
/// which rules out a reused PID.
fn of_pid_file(path: &str, file: &PidFile, facts: &DaemonFacts, named_by_pid_file: &mut Option<ProcessId>) -> Presence {
    let invalid = |what| absent(Reason::PidFileInvalid, format!("{path} {what}"));
    let (pid, owner, written) = match *file {
        PidFile::Missing => {
            return absent(
                Reason::PidFileMissing,
                format!("{path} does not exist; start the daemon, or correct spec.pidFile"),
            );
        }
        PidFile::NotRegular => return invalid("is not a regular file; correct spec.pidFile"),
        PidFile::NoNumber => return invalid("does not have a process id as its first line"),
        PidFile::Names { world_writable: true, .. } => return invalid("can be written by anyone; run chmod o-w on it"),
        PidFile::Names { pid, owner, written, .. } => (pid, owner, written),
    };
    let Some(process) = facts.processes.first() else { return Presence::Died(exited(facts)) };
    let already_accepted = *named_by_pid_file == Some(process.id);
    if !already_accepted && written < process.started {
        let message = format!("{path} is older than process {pid}, which it names; start the daemon again");
        return absent(Reason::PidFileStale, message);
    }
    if !already_accepted && written > facts.at + FUTURE_TOLERANCE {
        let message = format!("{path} is dated in the future, so it may be left over; start the daemon again");
        return absent(Reason::ClockStepped, message);
    }
    *named_by_pid_file = Some(process.id);
    match of_processes(facts) {
        Presence::Live if owner != 0 && owner != process.uids[0] => {
            invalid(&format!("belongs to uid {owner}, and must belong to root or to the daemon"))
        }
        presence => presence,
    }
}
