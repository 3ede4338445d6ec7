//! A node's history: its daemons' failures and recoveries, its reboots, its transitions, and the restarts that no
//! transition explains.
//!
//! [`NodeRecorder`] compares each [`Observation`] with what it has seen before. All that it needs for that is in
//! [`Stored`], which outlives the reporter, so what happens while no reporter runs is recorded by the next one.

mod entries;
mod observation;
mod processes;
#[cfg(test)]
mod tests;
mod transitions;

use std::{collections::BTreeMap, time::Duration};

use nodevouch_api::{
    CheckResult, DeclarationKey, Gravity, HistoryEntry, HistoryEvent, Kind, LogRequest, NodeReportSpec, Reason,
    Verdict, printable,
};
use nodevouch_model::{Clocks, Moment, whole_seconds};
use serde::{Deserialize, Serialize};

pub use self::observation::Observation;
use self::{entries::Entries, processes::Processes, transitions::Transitions};

/// A daemon that dies passes through several reasons. Those within this time make one entry, with the last of them.
const ONE_FAILURE: Duration = Duration::from_secs(2);

/// The history, and what the next observation is compared with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Stored {
    entries: Entries,
    boot_id: Option<String>,
    /// The reason of each daemon whose last entry is a failure.
    failing: BTreeMap<String, Reason>,
    processes: Processes,
    transitions: Transitions,
    /// The key of the last request for a log that was answered.
    last_log_key: Option<String>,
}

impl Stored {
    pub fn entries(&self) -> &[HistoryEntry] {
        self.entries.all()
    }
}

/// Keeps one node's history.
#[derive(Debug)]
pub struct NodeRecorder {
    stored: Stored,
    /// The daemon that each of the node's declarations is about.
    daemons: BTreeMap<DeclarationKey, String>,
}

impl NodeRecorder {
    pub fn new(stored: Stored) -> Self {
        Self { stored, daemons: BTreeMap::new() }
    }

    pub fn stored(&self) -> &Stored {
        &self.stored
    }

    /// Takes the node's declarations, and forgets the state of any daemon that is no longer declared.
    pub fn set_spec(&mut self, spec: &NodeReportSpec) {
        let identities = spec.identities.iter().map(|own| (Kind::DaemonIdentity, &own.name, &*own.name));
        let receipts = spec.startup_receipts.iter().map(|own| (Kind::StartupReceipt, &own.name, &*own.daemon));
        let bindings = spec.trust_bindings.iter().map(|own| (Kind::TrustBinding, &own.name, &*own.daemon));
        let all = identities.chain(receipts).chain(bindings);
        self.daemons = all.map(|(kind, name, daemon)| (DeclarationKey::new(kind, name), daemon.to_owned())).collect();
        let is_declared = |daemon: &str| spec.identities.iter().any(|identity| identity.name == daemon);
        self.stored.failing.retain(|daemon, _| is_declared(daemon));
        self.stored.processes.retain(is_declared);
    }

    /// When to observe again, even if nothing has changed.
    pub fn deadline(&self) -> Option<Moment> {
        self.stored.transitions.deadline()
    }

    /// Records what has happened since the last observation.
    pub fn observe(&mut self, seen: &Observation, clocks: Clocks) {
        self.observe_boot(seen.boot_id, clocks);
        let mut by_daemon = BTreeMap::<_, Vec<_>>::new();
        for check in seen.checks {
            if let Some(daemon) = self.daemons.get(&check.key()) {
                by_daemon.entry(daemon.clone()).or_default().push(check);
            }
        }
        let Stored { entries, processes, transitions, .. } = &mut self.stored;
        transitions.observe(seen, &by_daemon, entries, clocks);
        for change in processes.observe(seen.checks, whole_seconds(clocks.timestamp())) {
            if !transitions.explains(&change.unit) {
                entries.push(change.entry, clocks);
            }
        }
        for (daemon, checks) in &by_daemon {
            self.observe_verdict(daemon, checks, clocks);
        }
    }

    fn observe_boot(&mut self, boot_id: &str, clocks: Clocks) {
        let Some(before) = self.stored.boot_id.replace(boot_id.into()).filter(|before| before != boot_id) else {
            return;
        };
        self.stored.processes = Processes::default();
        // The id of a soft reboot starts with the kernel's, which is a UUID.
        let is_soft = before.get(..36).is_some_and(|kernel| boot_id.starts_with(kernel));
        let (message, time) = match clocks.timestamp().checked_sub(clocks.now.0) {
            Ok(kernel_started) if !is_soft => ("the node has booted", kernel_started),
            _ => ("the node has been soft-rebooted", clocks.timestamp()),
        };
        self.stored.entries.push(HistoryEntry::new(HistoryEvent::Booted, None, message, whole_seconds(time)), clocks);
    }

    /// Records a failure or a recovery. While a daemon is Unknown, it counts as whatever it was before.
    fn observe_verdict(&mut self, daemon: &str, checks: &[&CheckResult], clocks: Clocks) {
        let Stored { entries, failing, transitions, .. } = &mut self.stored;
        let Some(worst) = checks.iter().min_by_key(|check| check.reason.gravity()) else { return };
        let time = whole_seconds(clocks.timestamp());
        let unit = checks.iter().find_map(|check| check.unit.as_deref());
        match worst.verdict {
            Verdict::Unknown => {}
            Verdict::Verified => {
                if let Some(reason) = failing.remove(daemon) {
                    let message = format!("it is verified again, after {reason}");
                    entries.push(HistoryEntry::new(HistoryEvent::Recovered, Some(daemon), &message, time), clocks);
                }
            }
            // A daemon is meant to be down in the middle of its restart.
            Verdict::Failed if unit.is_some_and(|unit| transitions.explains(&unit.name)) => {}
            Verdict::Failed => {
                let outcome = worst.outcome();
                let (found, _) = outcome.finding_and_fix();
                let exit =
                    unit.and_then(|unit| unit.last_exit.as_ref()).filter(|_| worst.reason.gravity() == Gravity::Down);
                let message = exit.map_or_else(|| found.into(), |exit| format!("{found}: {exit}"));
                let event = if worst.reason.is_stale() { HistoryEvent::Stale } else { HistoryEvent::Failed };
                let entry = HistoryEntry {
                    reason: Some(worst.reason),
                    ..HistoryEntry::new(event, Some(daemon), &message, time)
                };
                let is_new = failing.insert(daemon.into(), worst.reason) != Some(worst.reason);
                match entries.last_verdict_of(daemon) {
                    Some(last) if last.event == event && last.time.0 + ONE_FAILURE >= entry.time.0 => {
                        last.reason = entry.reason;
                        last.message = entry.message;
                    }
                    _ if is_new => entries.push(entry, clocks),
                    _ => {}
                }
            }
        }
    }

    /// Records that a user reads a daemon's log. Returns false if this request has been answered before: one that was
    /// left behind must not fetch later lines, after its user has lost the right to them.
    pub fn record_log_request(&mut self, request: &LogRequest, clocks: Clocks) -> bool {
        if self.stored.last_log_key.replace(request.key.clone()).as_ref() == Some(&request.key) {
            return false;
        }
        let user = printable(&request.user, 256);
        let message = format!("{user} has read its log");
        let entry = HistoryEntry::new(
            HistoryEvent::LogsRead,
            Some(&request.daemon),
            &message,
            whole_seconds(clocks.timestamp()),
        );
        self.stored.entries.push(HistoryEntry { user: Some(user), ..entry }, clocks);
        true
    }
}
