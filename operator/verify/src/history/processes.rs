//! Finds the daemons that have a new main process, or have stopped.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use nodevouch_api::{CheckResult, DaemonRun, HistoryEntry, HistoryEvent, Kind, Reason, UnitEvidence, Verdict};
use serde::{Deserialize, Serialize};

/// The process that each daemon was last seen to have in this boot, by the daemon's name and then by its instance's. A
/// daemon that is not a template has one instance, with an empty name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Processes(BTreeMap<String, BTreeMap<String, LastSeen>>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct LastSeen {
    /// The id and the start ticks of the process. `None` if the daemon was dead.
    process: Option<(u32, u64)>,
    follows_override: bool,
}

/// A process has changed, and a transition may yet explain that.
pub(super) struct ProcessChange {
    pub(super) unit: String,
    pub(super) entry: HistoryEntry,
}

/// What a check shows of one daemon, or of one instance of its template.
struct Instance<'a> {
    name: &'a str,
    reason: Reason,
    run: DaemonRun,
    unit: Option<&'a UnitEvidence>,
}

impl<'a> Instance<'a> {
    fn all_in(check: &'a CheckResult) -> Vec<Self> {
        if check.instances.is_empty() {
            return vec![Self { name: "", reason: check.reason, run: check.run(), unit: check.unit.as_deref() }];
        }
        let instances = check.instances.iter().map(|instance| Self {
            name: &instance.name,
            reason: instance.reason,
            run: instance.run.clone().unwrap_or_default(),
            unit: instance.unit.as_deref(),
        });
        instances.collect()
    }
}

impl Processes {
    pub(super) fn retain(&mut self, is_declared: impl Fn(&str) -> bool) {
        self.0.retain(|daemon, _| is_declared(daemon));
    }

    /// Returns the changes since the last call.
    pub(super) fn observe(&mut self, checks: &[CheckResult], time: Time) -> Vec<ProcessChange> {
        let mut changes = Vec::new();
        for check in checks.iter().filter(|check| check.kind == Kind::DaemonIdentity) {
            let instances = Instance::all_in(check);
            let seen = self.0.entry(check.name.to_string()).or_default();
            seen.retain(|name, _| instances.iter().any(|instance| instance.name == name));
            changes.extend(instances.into_iter().filter_map(|instance| change(seen, &check.name, instance, &time)));
        }
        changes
    }
}

/// Notes an instance's process in `seen`, and returns the change if that is one.
fn change(
    seen: &mut BTreeMap<String, LastSeen>,
    daemon: &str,
    instance: Instance,
    time: &Time,
) -> Option<ProcessChange> {
    let Instance { name, reason, run, unit } = instance;
    let process = run.process();
    // The daemon is idle until a socket or a timer starts it, and that start is no change.
    if process.is_none() && reason.verdict() == Verdict::Verified {
        seen.remove(name);
    }
    let failed_or_overridden = reason.verdict() == Verdict::Failed || reason == Reason::Overridden;
    let is_dead = failed_or_overridden && unit.is_none_or(|unit| unit.state.is_down());
    if process.is_none() && !is_dead {
        return None;
    }
    let is_overridden = unit.is_some_and(UnitEvidence::has_explicit_override);
    let follows_override =
        is_overridden || seen.get(name).is_some_and(|last| last.follows_override && last.process.is_none());
    // The first sight of a daemon is no change either.
    if seen.insert(name.into(), LastSeen { process, follows_override })?.process == process {
        return None;
    }
    let unit_name = unit.map_or(daemon, |unit| &unit.name);
    let what = run.process_id.map_or_else(|| "has stopped".into(), |pid| format!("has the new process {pid}"));
    let mut message = format!("{unit_name} {what}, and no transition explains it");
    let mut event = HistoryEvent::ProcessChanged;
    if unit.is_some_and(|unit| unit.override_.is_some() && !is_overridden) {
        message.push_str("; the policy accepts that as an override, so confirm or lift it");
        event = HistoryEvent::OverrideInferred;
    }
    let entry = HistoryEntry {
        run: Some(run),
        follows_override,
        ..HistoryEntry::new(event, Some(daemon), &message, time.clone())
    };
    Some(ProcessChange { unit: unit_name.into(), entry })
}
