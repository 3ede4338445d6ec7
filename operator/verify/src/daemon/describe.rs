//! How messages speak of a daemon.

use nodevouch_model::facts::{DaemonFacts, Supervisor};

/// What messages call the daemon.
pub(super) fn subject(facts: &DaemonFacts) -> String {
    match &facts.supervisor {
        Supervisor::Init(unit) => unit.id.clone(),
        Supervisor::PidFile { path, .. } => format!("the process of {path}"),
        Supervisor::Receipt(receipts) => format!("the process of {}", receipts.path),
    }
}

/// Where to find the daemon's log.
pub(super) fn where_to_look(facts: &DaemonFacts) -> String {
    match facts.supervisor.unit() {
        Some(unit) => (unit.init.traits().see_log)(&unit.id),
        None => "see the daemon's log".to_owned(),
    }
}
