//! What "up" means for each kind of unit, and for a PID file.

use std::time::Duration;

use nodevouch_api::{IdentityProof, Outcome, Reason};

use super::{SETTLE, account, dating::FUTURE, receipt_file, subject, where_to_look};
use crate::{
    Moment,
    facts::{
        ActiveState, DaemonFacts, LoadState, PidFile, ProcessId, RcService, RcState, Receipts, Service, SubState,
        Supervisor, Unit,
    },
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
    pub(super) fn of(proof: &IdentityProof, facts: &DaemonFacts, named_by_pid_file: &mut Option<ProcessId>) -> Self {
        match &facts.supervisor {
            Supervisor::Systemd(unit) => of_unit(unit, facts),
            Supervisor::OpenRc(service) => of_rc_service(service, facts, named_by_pid_file),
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

fn of_unit(unit: &Unit, facts: &DaemonFacts) -> Presence {
    let id = &unit.id;
    match unit.load {
        LoadState::Loaded => {}
        LoadState::NotFound => {
            let message = format!("{id} is not installed; install it, or correct spec.unit or spec.nodeSelector");
            return absent(Reason::UnitNotFound, message);
        }
        LoadState::Masked => return absent(Reason::UnitMasked, format!("{id} is masked; run systemctl unmask {id}")),
        LoadState::Invalid => {
            return absent(Reason::UnitInvalid, format!("systemd cannot load {id}; see systemctl status {id}"));
        }
    }
    match (unit.active, &unit.service) {
        (ActiveState::Failed, _) => {
            let failure = unit.failure.as_deref().unwrap_or("no result");
            let message = format!("{id} has failed ({failure}); {}", where_to_look(facts));
            Presence::Died(Outcome::new(Reason::UnitFailed, message))
        }
        (_, Some(_)) if unit.sub == SubState::AutoRestart => Presence::Died(exited(facts)),
        (ActiveState::Activating, _) => Presence::Starting,
        (ActiveState::Active, None) => Presence::Resting(Reason::Active),
        (ActiveState::Active, Some(service)) if service.oneshot && unit.sub == SubState::Exited => {
            Presence::Resting(Reason::Completed)
        }
        // This includes `active (exited)` for any other type, which is how a SysV script's dead daemon looks.
        (ActiveState::Active, Some(_)) => of_processes(facts),
        (ActiveState::Deactivating, Some(_)) if unit.failure.is_some() => Presence::Died(exited(facts)),
        (_, Some(service)) if has_finished(unit, service) => Presence::Resting(Reason::Completed),
        (ActiveState::Inactive, Some(_)) if unit.listening && !unit.skipped => Presence::Resting(Reason::Listening),
        (ActiveState::Deactivating, _) if between_connections(facts).is_some() => Presence::Resting(Reason::Listening),
        _ if unit.skipped => {
            absent(Reason::UnitInactive, format!("{id} was skipped by an unmet condition; see systemctl status {id}"))
        }
        _ => absent(Reason::UnitInactive, format!("{id} is not active; run systemctl start {id}")),
    }
}

/// Waking and falling asleep are a socket-activated service's normal life, and must not flap its verdict. This gives
/// the end of the time that it has for them, if that is still to come.
pub(super) fn between_connections(facts: &DaemonFacts) -> Option<Moment> {
    let Supervisor::Systemd(unit) = &facts.supervisor else { return None };
    let service = unit.service.as_ref().filter(|_| unit.listening)?;
    let began = match unit.active {
        ActiveState::Deactivating => service.deactivation_began,
        _ => service.activation_began,
    };
    Some(began + facts.suspended + WAKING).filter(|until| facts.at < *until)
}

/// A oneshot that would remain active is inactive only because someone stopped it.
fn has_finished(unit: &Unit, service: &Service) -> bool {
    service.oneshot && !service.remain_after_exit && service.succeeded && unit.failure.is_none()
}

fn of_rc_service(service: &RcService, facts: &DaemonFacts, named: &mut Option<ProcessId>) -> Presence {
    let name = &service.name;
    match (service.state, &service.pid_file) {
        (RcState::NotInstalled, _) => {
            let message = format!("/etc/init.d has no {name}; install it, or correct spec.unit or spec.nodeSelector");
            absent(Reason::UnitNotFound, message)
        }
        (RcState::Stopped | RcState::Stopping, _) => {
            absent(Reason::UnitInactive, format!("{name} is not started; run rc-service {name} start"))
        }
        (RcState::Failed, _) => {
            Presence::Died(Outcome::new(Reason::UnitFailed, format!("{name} has failed; {}", where_to_look(facts))))
        }
        (RcState::Starting, _) => Presence::Starting,
        // OpenRC says the same of a script that has done its work, and of one whose daemon died long ago.
        (RcState::Started, None) => {
            let message = format!(
                "OpenRC says that {name} is started, and records no process for it; \
                 have its script set supervisor or pidfile, or declare init: None and a pidFile"
            );
            absent(Reason::ProcessUnknown, message)
        }
        (RcState::Started, Some((path, file))) => {
            // Its parent rules out a reused PID, with no help from the wall clock.
            if service.supervised {
                *named = facts.processes.first().map(|main| main.id);
            }
            match file {
                PidFile::Missing => Presence::Died(exited(facts)),
                file => of_pid_file(path, file, facts, named),
            }
        }
    }
}

fn of_receipt(receipts: &Receipts, proof: &IdentityProof, facts: &DaemonFacts) -> Presence {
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
