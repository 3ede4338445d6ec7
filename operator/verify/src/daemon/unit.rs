//! Describes a daemon's unit for transitions: its state, its current run, and the units that a job on it would reach.

use std::collections::BTreeSet;

use nodevouch_api::{DaemonRun, MAX_AFFECTED, UnitEvidence, UnitState};
use nodevouch_model::{
    facts::{ActiveState, DaemonFacts, Reach, SubState, Tracking, Unit},
    known_units,
    observer::UnitSnapshot,
};

/// Returns the unit's snapshot, still without its verdicts. `None` if no init system manages the daemon.
pub fn snapshot(facts: &DaemonFacts, reach: Reach) -> Option<UnitSnapshot> {
    let unit = facts.supervisor.unit()?;
    let main = facts.processes.first();
    let state = state_of(unit, main.is_some());
    let invocation_id = unit.invocation.as_ref().map(hex::encode).filter(|id| !id.is_empty());
    let aliases = unit.names.iter().filter(|name| **name != unit.id).chain(&reach.provides);
    let bounded = |units: BTreeSet<String>| units.into_iter().take(MAX_AFFECTED).collect();
    Some(UnitSnapshot {
        init: unit.init,
        run: DaemonRun {
            invocation_id: invocation_id.clone(),
            process_id: main.map(|main| main.id.pid),
            process_start_ticks: main.map(|main| main.id.start_ticks),
        },
        started: main.map(|main| main.started),
        busy: unit.has_job || state == UnitState::Changing,
        restarts: unit.restarts(),
        can_reload: unit.can_reload,
        unit: UnitEvidence {
            name: unit.qualified_name(),
            aliases: aliases.take(MAX_AFFECTED).cloned().collect(),
            state,
            invocation_id,
            last_exit: unit.service.as_ref().and_then(|service| service.exit.clone()).map(Box::new),
            restarts: unit.restarts(),
            dependents: bounded(reach.dependents),
            conflicts: bounded(reach.conflicts),
            reloads: bounded(reach.reloads),
            not_enabled: !unit.enabled && !unit.scheduled,
            truncated: reach.truncated,
            has_job: unit.has_job || reach.has_job,
            cannot_reload: !unit.can_reload,
            kills: reach.kills,
            ..Default::default()
        },
        running_dependents: reach.running_dependents,
        would_start: reach.would_start,
        ..Default::default()
    })
}

/// Returns the units among `declared` that the daemon's unit is ordered after.
pub fn declared_predecessors(facts: &DaemonFacts, declared: &BTreeSet<String>) -> Vec<String> {
    let after = facts.supervisor.unit().into_iter().flat_map(|unit| &unit.after);
    // systemd lists them in no fixed order.
    let sorted: BTreeSet<_> = after.filter(|unit| known_units::is_among(unit, declared)).collect();
    sorted.into_iter().take(MAX_AFFECTED).cloned().collect()
}

fn state_of(unit: &Unit, has_process: bool) -> UnitState {
    let by_pid_file = unit.service.as_ref().is_some_and(|service| matches!(service.tracking, Tracking::PidFile { .. }));
    match unit.active {
        _ if unit.sub == SubState::AutoRestart => UnitState::Respawning,
        // An init system that only keeps a PID file goes on calling a dead service active.
        ActiveState::Active if by_pid_file && !has_process => UnitState::Failed,
        ActiveState::Active => UnitState::Running,
        ActiveState::Inactive | ActiveState::Failed if unit.has_job => UnitState::Changing,
        ActiveState::Inactive => UnitState::Stopped,
        ActiveState::Failed => UnitState::Failed,
        ActiveState::Activating | ActiveState::Deactivating => UnitState::Changing,
    }
}
