//! What has changed between one node's reports, for Events and audit lines.

use std::{collections::BTreeMap, sync::Arc};

use nodevouch_api::{DaemonRun, Kind, NodeReportStatus, Reason, Verdict};

/// A daemon has another process, or none.
#[derive(Clone, Debug, PartialEq)]
pub struct ProcessChange {
    pub daemon: String,
    pub node: String,
    pub unit: String,
    pub run: DaemonRun,
    /// It has stopped, and the reporter takes that for an override.
    pub inferred: bool,
}

/// A node's own key for a binding is not the one that it was.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyChange {
    pub binding: String,
    pub node: String,
    pub from: String,
    pub to: String,
}

#[derive(Debug, Default)]
pub(super) struct ChangeTracker {
    /// The last key that each binding with a `keyFrom` was seen to have here. A file that is missing for a while, or a
    /// reporter that restarts, must not hide a change.
    node_keys: BTreeMap<String, String>,
    /// The last process of each daemon, or none if it was seen dead.
    processes: BTreeMap<Arc<str>, Option<(u32, u64)>>,
    /// The boot that those are from.
    boot_id: Option<String>,
}

impl ChangeTracker {
    /// The Node is another one.
    pub(super) fn forget_keys(&mut self) {
        self.node_keys.clear();
    }

    /// Those since the last call. `declared` says whether there still is a binding of a name.
    pub(super) fn key_changes(
        &mut self,
        node: &str,
        status: Option<&NodeReportStatus>,
        declared: impl Fn(&str) -> bool,
    ) -> Vec<KeyChange> {
        let checks = status.into_iter().flat_map(|status| &status.checks);
        let keys = checks.filter_map(|check| Some((check.name.to_string(), check.health.as_ref()?.node_key.clone()?)));
        let changes = keys.filter_map(|(binding, to)| {
            let from = self.node_keys.insert(binding.clone(), to.clone()).filter(|from| *from != to)?;
            Some(KeyChange { binding, node: node.into(), from, to })
        });
        let changes = changes.collect();
        self.node_keys.retain(|binding, _| declared(binding));
        changes
    }

    /// Those since the last call. A reboot is none, and nor is what a socket or a timer starts.
    pub(super) fn process_changes(&mut self, node: &str, status: Option<&NodeReportStatus>) -> Vec<ProcessChange> {
        let Some(status) = status else { return Vec::new() };
        let (boot, known) = (&mut self.boot_id, &mut self.processes);
        if status.boot_id.is_some() && *boot != status.boot_id {
            (*boot, *known) = (status.boot_id.clone(), BTreeMap::new());
        }
        let identities = || status.checks.iter().filter(|check| check.kind == Kind::DaemonIdentity);
        // A reporter that has just started has no checks yet.
        known.retain(|name, _| status.checks.is_empty() || identities().any(|check| check.name == *name));
        let changes = identities().filter_map(|check| {
            let run = check.run();
            if run.process().is_none() && check.verdict == Verdict::Verified {
                known.remove(&check.name);
            }
            let down = check.verdict == Verdict::Failed || check.reason == Reason::Overridden;
            let dead = down && check.unit.as_ref().is_none_or(|unit| unit.state.is_down());
            (run.process().is_some() || dead).then_some(())?;
            known.insert(check.name.clone(), run.process()).filter(|before| *before != run.process())?;
            let unit = check.unit.as_ref().map_or(&*check.name, |unit| &unit.name).to_owned();
            let inferred =
                check.unit.as_ref().is_some_and(|unit| unit.override_.is_some() && !unit.has_explicit_override());
            Some(ProcessChange { daemon: check.name.to_string(), node: node.into(), unit, run, inferred })
        });
        changes.collect()
    }
}
