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
    dating::FUTURE,
    describe::{subject, where_to_look},
    receipt_file,
    timing::SETTLE,
};

const WAKING: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) enum Presence {
    /// A settled process is running.
    Live,
    /// Healthy with no process: finished, waiting for a connection, or not a service.
    Resting(Reason),
    Starting,
    /// It ended, and no one asked it to.
    Died(Outcome),
    /// Stopped, or never there.
    Absent(Outcome),
}

impl Presence {
    pub(super) fn of(
        proof: &IdentityCheckSpec,
        facts: &DaemonFacts,
        named_by_pid_file: &mut Option<ProcessId>,
    ) -> Self {
        match &facts.supervisor {
            Supervisor::Init(unit) => of_unit(unit, facts, named_by_pid_file),
            Supervisor::Receipt(receipts) => of_receipt(receipts, proof, facts),
            Supervisor::PidFile { path, file } => of_pid_file(path, file, facts, named_by_pid_file),
        }
    }
}

pub(super) fn exited(facts: &DaemonFacts) -> Outcome {
    Outcome::new(Reason::ProcessExited, format!("{} has exited; {}", subject(facts), where_to_look(facts)))
}

fn absent(reason: Reason, message: String) -> Presence {
    Presence::Absent(Outcome::new(reason, message))
}

fn of_processes(facts: &DaemonFacts) -> Presence {
    match facts.processes.first() {
        Some(main) if facts.at >= main.started + SETTLE => Presence::Live,
        Some(_) => Presence::Starting,
        None => Presence::Died(exited(facts)),
    }
}

fn of_unit(unit: &Unit, facts: &DaemonFacts, named: &mut Option<ProcessId>) -> Presence {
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
        (ActiveState::Active, Some(service)) => of_active(unit, service, facts, named),
        (_, Some(_)) if unit.sub == SubState::AutoRestart => Presence::Died(exited(facts)),
        (ActiveState::Activating, _) => Presence::Starting,
        (ActiveState::Active, None) => Presence::Resting(Reason::Active),
        (ActiveState::Deactivating, Some(_)) if unit.failure.is_some() => Presence::Died(exited(facts)),
        (_, Some(service)) if has_finished(unit, service) => Presence::Resting(Reason::Completed),
        (ActiveState::Inactive, Some(_)) if unit.listening && !unit.skipped => Presence::Resting(Reason::Listening),
        (ActiveState::Deactivating, _) if between_connections(facts).is_some() => Presence::Resting(Reason::Listening),
        _ if unit.skipped => {
            absent(Reason::UnitInactive, format!("{id} was skipped by an unmet condition; see systemctl status {id}"))
        }
        _ => absent(Reason::UnitInactive, (init.stopped)(id)),
    }
}

/// Waking and falling asleep are a socket-activated service's normal life, and must not flap its verdict. This gives
/// the end of the time that it has for them, if that is still to come.
pub(super) fn between_connections(facts: &DaemonFacts) -> Option<Moment> {
    let unit = facts.supervisor.unit().filter(|unit| unit.listening)?;
    let times = unit.timestamps()?;
    let began = match unit.active {
        ActiveState::Deactivating => times.deactivation_began,
        _ => times.activation_began,
    };
    Some(began + facts.suspended + WAKING).filter(|until| facts.at < *until)
}

/// A oneshot that would remain active is inactive only because someone stopped it.
fn has_finished(unit: &Unit, service: &Service) -> bool {
    service.oneshot && !service.remain_after_exit && service.succeeded && unit.failure.is_none()
}

/// A service that its init system calls active, which for some init systems says nothing of its process.
fn of_active(unit: &Unit, service: &Service, facts: &DaemonFacts, named: &mut Option<ProcessId>) -> Presence {
    match &service.tracking {
        Tracking::Direct if unit.sub == SubState::AutoRestart => Presence::Died(exited(facts)),
        Tracking::Direct if service.oneshot && unit.sub == SubState::Exited => Presence::Resting(Reason::Completed),
        // This includes `active (exited)` for any other type, which is how a SysV script's dead daemon looks.
        Tracking::Direct => of_processes(facts),
        Tracking::PidFile { path, file, supervised } => {
            // Its parent rules out a reused PID, with no help from the wall clock.
            if *supervised {
                *named = facts.processes.first().map(|main| main.id);
            }
            match file {
                PidFile::Missing => Presence::Died(exited(facts)),
                file => of_pid_file(path, file, facts, named),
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

fn of_receipt(receipts: &Receipts, proof: &IdentityCheckSpec, facts: &DaemonFacts) -> Presence {
    let owner = account::declared_uid(proof, facts).or(facts.processes.first().map(|main| main.uids[0]));
    let startup = match receipt_file::startup(receipts, owner) {
        Ok(startup) => startup,
        Err(outcome) => return Presence::Absent(outcome),
    };
    match receipt_file::process(receipts, startup) {
        Ok(_) => receipt_file::named(&receipts.path, startup, &proof.name, proof.receipt_daemon_id.as_deref())
            .map_or_else(Presence::Absent, |()| of_processes(facts)),
        Err(_) if receipt_file::is_ended(receipts, startup) => Presence::Absent(exited(facts)),
        Err(reused) if reused.reason == Reason::ReceiptPidReused => Presence::Died(reused),
        Err(_) => Presence::Died(exited(facts)),
    }
}

fn of_pid_file(path: &str, file: &PidFile, facts: &DaemonFacts, named: &mut Option<ProcessId>) -> Presence {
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
    if *named != Some(process.id) && written < process.started {
        let message = format!("{path} is older than process {pid}, which it names; start the daemon again");
        return absent(Reason::PidFileStale, message);
    }
    if *named != Some(process.id) && written > facts.at + FUTURE {
        let message = format!("{path} is dated in the future, so it may be left over; start the daemon again");
        return absent(Reason::ClockStepped, message);
    }
    *named = Some(process.id);
    match of_processes(facts) {
        Presence::Live if owner != 0 && owner != process.uids[0] => {
            invalid(&format!("belongs to uid {owner}, and must belong to root or to the daemon"))
        }
        presence => presence,
    }
}
