//! Phrases about a daemon that several messages share.

use nodevouch_model::facts::{DaemonFacts, Supervisor};

/// Returns what messages call the daemon: its unit, or the file that names its process.
pub(super) fn display_name(facts: &DaemonFacts) -> String {
    match &facts.supervisor {
        Supervisor::Init(unit) => unit.id.clone(),
        Supervisor::PidFile { path, .. } => format!("the process of {path}"),
        Supervisor::Receipt(receipts) => format!("the process of {}", receipts.path),
    }
}

/// Returns advice on where to find the daemon's log.
pub(super) fn where_to_look(facts: &DaemonFacts) -> String {
    match facts.supervisor.unit() {
        Some(unit) => (unit.init.traits().see_log)(&unit.id),
        None => "see the daemon's log".to_owned(),
    }
}
