//! Judges one daemon on one host: is it there, has it stayed up, is it the declared account, and the declared program.

mod account;
pub mod conformance;
mod crashes;
mod dating;
pub mod overrides;
mod presence;
mod receipt;
mod receipt_file;
#[cfg(test)]
mod tests;
pub mod unit;

use std::{sync::Arc, time::Duration};

use nodevouch_api::{ConformanceEvidence, Evidence, HealthEvidence, IdentityProof, Outcome, Reason, UnitEvidence};
use nodevouch_evidence::Digest;
pub use receipt::{Case, Step, Subject, steps};

use self::{crashes::Crashes, presence::Presence};
use crate::{
    Moment,
    facts::{DaemonFacts, FileId, Process, ProcessId, Supervisor},
};

/// A younger process proves nothing either way. Init announces it before it has dropped root or executed the daemon.
pub const SETTLE: Duration = Duration::from_secs(1);

/// The slow re-check, for the changes that raise no event: a process that changes its own account or program.
pub const RECHECK: Duration = Duration::from_secs(10);

/// A longer gap between two looks means that the reporter was frozen, or the host suspended. Events from that time may
/// still be on their way, so nothing is vouched for until it has been looked at again.
pub const STALL: Duration = Duration::from_millis(2500);

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub outcome: Outcome,
    pub evidence: Option<Arc<Evidence>>,
    pub health: Option<Arc<HealthEvidence>>,
    pub conformance: Option<Box<ConformanceEvidence>>,
    pub unit: Option<Box<UnitEvidence>>,
    /// Of a binding that has fallen silent, when its last statement was observed.
    pub last_heard: Option<Moment>,
}

impl From<Outcome> for Finding {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, evidence: None, health: None, conformance: None, unit: None, last_heard: None }
    }
}

/// What must be remembered of a daemon from one look to the next.
#[derive(Debug, Default)]
pub struct History {
    crashes: Crashes,
    /// The process that its PID file was seen to be current for. A later step of the wall clock cannot undo that.
    named_by_pid_file: Option<ProcessId>,
    /// The first that was seen running. Any other is a restart.
    first_process: Option<ProcessId>,
    last_process: Option<ProcessId>,
    /// The digest of its unit's files, as a receipt reads them. Nothing, if they were not the loaded ones.
    unit_files: FirstSeen<ProcessId, Option<Digest>>,
    /// The same, as its conformance reads them.
    conformed: FirstSeen<ProcessId, Option<Digest>>,
    /// The executable that was running when a receipt of this digest was first read.
    receipted: FirstSeen<String, FileId>,
}

/// What something was when its subject was first looked at. That shows changes which leave no date on any file.
#[derive(Debug)]
struct FirstSeen<S, T>(Option<(S, T)>);

impl<S, T> Default for FirstSeen<S, T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<S: PartialEq, T> FirstSeen<S, T> {
    fn get(&mut self, subject: S, now: T) -> &T {
        self.0.take_if(|(known, _)| *known != subject);
        &self.0.get_or_insert((subject, now)).1
    }
}

impl History {
    /// Gives the identity's verdict, and when to look again if nothing happens before.
    pub fn judge(&mut self, proof: &IdentityProof, facts: &DaemonFacts) -> (Finding, Moment) {
        let presence = Presence::of(proof, facts, &mut self.named_by_pid_file);
        if let (Presence::Live, Some(main)) = (&presence, facts.processes.first()) {
            self.first_process.get_or_insert(main.id);
        }
        self.last_process = facts.processes.first().map(|main| main.id).or(self.last_process);
        self.crashes.observe(facts, &presence);
        let finding = self.finding(proof, facts, presence);
        // A daemon that drops privileges or executes another program does so early, so look often while it is young.
        let again = match facts.processes.first() {
            Some(main) if facts.at < main.started + SETTLE => main.started + SETTLE,
            Some(main) => facts.at + facts.at.since(main.started).min(RECHECK),
            None => facts.at + RECHECK,
        };
        let deadlines = [self.crashes.clears_at(facts.at), presence::between_connections(facts)];
        (finding, deadlines.into_iter().flatten().fold(again, Moment::min))
    }

    fn finding(&self, proof: &IdentityProof, facts: &DaemonFacts, presence: Presence) -> Finding {
        let name = subject(facts);

        let resting = |reason: Reason| account::of_unit(proof, facts).err().unwrap_or_else(|| reason.into());
        let outcome = match presence {
            Presence::Absent(outcome) => outcome,
            _ if self.crashes.looping(facts.at) => {
                Outcome::new(Reason::CrashLooping, format!("{name} keeps dying; {}", where_to_look(facts)))
            }
            Presence::Died(outcome) => outcome,
            Presence::Starting if self.crashes.recovering() => presence::exited(facts),
            Presence::Starting if presence::between_connections(facts).is_some() => resting(Reason::Listening),
            Presence::Starting => Outcome::new(Reason::Starting, format!("{name} is starting")),
            Presence::Resting(reason) => resting(reason),
            Presence::Live => return live(proof, facts),
        };
        outcome.into()
    }
}

fn live(proof: &IdentityProof, facts: &DaemonFacts) -> Finding {
    let judged = |process: &Process| Finding {
        outcome: account::of_process(proof, facts, process).err().unwrap_or_else(|| Reason::Running.into()),
        evidence: Some(Evidence { uid: Some(process.uids[0]), gid: Some(process.gids[0]), ..evidence(process) }.into()),
        health: None,
        conformance: None,
        unit: None,
        last_heard: None,
    };
    let settled = facts.processes.iter().filter(|process| facts.at >= process.started + SETTLE);
    settled
        .map(judged)
        .min_by_key(|finding| finding.outcome.verdict())
        .unwrap_or_else(|| presence::exited(facts).into())
}

fn evidence(process: &Process) -> Evidence {
    let ProcessId { pid, start_ticks } = process.id;
    Evidence { process_id: pid, process_start_ticks: start_ticks, ..Default::default() }
}

/// What messages call the daemon.
fn subject(facts: &DaemonFacts) -> String {
    match &facts.supervisor {
        Supervisor::Systemd(unit) => unit.id.clone(),
        Supervisor::OpenRc(service) => service.name.clone(),
        Supervisor::PidFile { path, .. } => format!("the process of {path}"),
        Supervisor::Receipt(receipts) => format!("the process of {}", receipts.path),
    }
}

fn where_to_look(facts: &DaemonFacts) -> String {
    match &facts.supervisor {
        Supervisor::Systemd(unit) => format!("see journalctl -u {}", unit.id),
        _ => "see the daemon's log".to_owned(),
    }
}
