//! Finds what has changed between one node's reports, for Events and audit lines.

use std::{collections::BTreeMap, sync::Arc};

use nodevouch_api::{CheckResult, DaemonRun, Kind, NodeReportStatus, Reason, UnitEvidence, Verdict};

/// A daemon has a new main process, or has stopped.
#[derive(Clone, Debug, PartialEq)]
pub struct ProcessChange {
    pub daemon: String,
    pub node: String,
    pub unit: String,
    pub run: DaemonRun,
    /// The daemon has stopped, and the reporter infers an override from that.
    pub override_inferred: bool,
    /// The daemon is under an override, or has had no process since one ended. Someone expects it to be started.
    pub follows_override: bool,
}

/// The key that a binding's `keyFrom` names on a node has changed.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyChange {
    pub binding: String,
    pub node: String,
    pub from: String,
    pub to: String,
}

/// What one node's earlier reports have shown.
#[derive(Debug, Default)]
pub(super) struct ChangeTracker {
    /// The last key that each binding with a `keyFrom` was seen to have here. A file that is missing for a while, or a
    /// reporter that restarts, must not hide a change.
    node_keys: BTreeMap<String, String>,
    processes: BTreeMap<Arc<str>, LastSeen>,
    /// The boot that `processes` are from.
    boot_id: Option<String>,
    /// How many soft reboots that boot had had.
    soft_reboots: Option<u32>,
}

/// One daemon or instance in the last report that showed whether it has a process.
#[derive(Clone, Copy, Debug)]
struct LastSeen {
    /// The id and the start ticks of the process. `None` if the daemon was dead.
    process: Option<(u32, u64)>,
    follows_override: bool,
}

impl ChangeTracker {
    /// Forgets the node's keys. A new Node of the same name may well have other ones.
    pub(super) fn forget_keys(&mut self) {
        self.node_keys.clear();
    }

    /// Returns the keys that have changed since the last call. `is_declared` says whether a binding still exists.
    pub(super) fn key_changes(
        &mut self,
        node: &str,
        status: Option<&NodeReportStatus>,
        is_declared: impl Fn(&str) -> bool,
    ) -> Vec<KeyChange> {
        let mut changes = Vec::new();
        for check in status.into_iter().flat_map(|status| &status.checks) {
            let Some(key) = check.health.as_ref().and_then(|health| health.node_key.as_ref()) else { continue };
            let before = self.node_keys.insert(check.name.to_string(), key.clone());
            if let Some(from) = before.filter(|before| before != key) {
                changes.push(KeyChange { binding: check.name.to_string(), node: node.into(), from, to: key.clone() });
            }
        }
        self.node_keys.retain(|binding, _| is_declared(binding));
        changes
    }

    /// Returns the daemons whose process has changed since the last call. A reboot does not count as a change.
    pub(super) fn process_changes(&mut self, node: &str, status: Option<&NodeReportStatus>) -> Vec<ProcessChange> {
        let Some(status) = status.filter(|status| !status.shutting_down) else { return Vec::new() };
        if status.boot_id.is_some() && self.boot_id != status.boot_id {
            self.boot_id = status.boot_id.clone();
            self.processes.clear();
        }
        if status.soft_reboots.is_some() && self.soft_reboots != status.soft_reboots {
            self.soft_reboots = status.soft_reboots;
            self.processes.clear();
        }
        let identities = status.checks.iter().filter(|check| check.kind == Kind::DaemonIdentity);
        let units: Vec<_> = identities.flat_map(Observed::all_in).collect();
        // A reporter that has just started has no checks yet, and that must not make us forget its daemons.
        if !status.checks.is_empty() {
            self.processes.retain(|key, _| units.iter().any(|observed| observed.key == *key));
        }
        units.into_iter().filter_map(|observed| self.process_change(node, observed)).collect()
    }

    /// Records the process of a daemon or an instance, and returns the change if that is one.
    fn process_change(&mut self, node: &str, observed: Observed) -> Option<ProcessChange> {
        let Observed { key, daemon, reason, run, unit } = observed;
        let process = run.process();
        // The daemon is idle until a socket or a timer starts it, and that start is no change.
        if process.is_none() && reason.verdict() == Verdict::Verified {
            self.processes.remove(&key);
        }
        let failed_or_overridden = reason.verdict() == Verdict::Failed || reason == Reason::Overridden;
        let is_dead = failed_or_overridden && unit.is_none_or(|unit| unit.state.is_down());
        if process.is_none() && !is_dead {
            return None;
        }
        let is_overridden = unit.is_some_and(UnitEvidence::has_explicit_override);
        let follows_override = is_overridden
            || self.processes.get(&key).is_some_and(|last| last.follows_override && last.process.is_none());
        let seen = LastSeen { process, follows_override };
        // The first sight of a daemon is no change either.
        if self.processes.insert(key, seen)?.process == process {
            return None;
        }
        Some(ProcessChange {
            daemon: daemon.into(),
            node: node.into(),
            unit: unit.map_or(daemon, |unit| &unit.name).to_owned(),
            run,
            override_inferred: unit.is_some_and(|unit| unit.override_.is_some() && !is_overridden),
            follows_override,
        })
    }
}

/// What a report shows of one daemon, or of one instance of its template.
struct Observed<'a> {
    /// The daemon's name, followed by that of the instance if it is one.
    key: Arc<str>,
    daemon: &'a str,
    reason: Reason,
    run: DaemonRun,
    unit: Option<&'a UnitEvidence>,
}

impl<'a> Observed<'a> {
    fn all_in(check: &'a CheckResult) -> impl Iterator<Item = Self> {
        let daemon = &*check.name;
        let whole = || Self {
            key: check.name.clone(),
            daemon,
            reason: check.reason,
            run: check.run(),
            unit: check.unit.as_deref(),
        };
        let instances = check.instances.iter().map(move |instance| Self {
            key: format!("{daemon}/{}", instance.name).into(),
            daemon,
            reason: instance.reason,
            run: instance.run.clone().unwrap_or_default(),
            unit: instance.unit.as_deref(),
        });
        check.instances.is_empty().then(whole).into_iter().chain(instances)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_first_start_after_an_override_follows_it() {
        let held = json!({"terms": {"desired": "Stopped"}, "holder": "alice", "through": "other.service"});
        let mut tracker = ChangeTracker::default();
        let mut follows_override = |reason, pid: Option<u32>| {
            let state = if pid.is_some() { "Running" } else { "Stopped" };
            let unit = json!({"name": "d.service", "state": state, "override": (reason == Reason::Overridden).then_some(&held)});
            let unit = serde_json::from_value(unit).unwrap();
            let run = DaemonRun { process_id: pid, process_start_ticks: Some(1), invocation_id: None };
            let observed = Observed { key: "d".into(), daemon: "d", reason, run, unit: Some(&unit) };
            tracker.process_change("n1", observed).map(|change| change.follows_override)
        };
        assert_eq!(follows_override(Reason::Overridden, None), None);
        assert_eq!(follows_override(Reason::UnitInactive, None), None);
        assert_eq!(follows_override(Reason::Running, Some(1)), Some(true));
        assert_eq!(follows_override(Reason::Running, Some(2)), Some(false));
    }
}
