//! What the init system is asked to do, for an authorized intent and for the undo of a change. Nothing else makes steps.

use std::time::Duration;

use nodevouch_api::{Cause, Provisioning, TransitionReason::Unsupported, UnitState};
use nodevouch_model::{action::HostOp, init::InitSystem, journal::InFlight, registry::provision::Site};
use strum::Display;

use crate::admit::Authorized;

/// How long an undo waits for the unit to stop. It is well within the time that the whole undo has.
const LONGEST_STOP: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, Display, PartialEq)]
pub enum Job {
    Start,
    Restart,
    Reload,
    Stop,
}

/// The steps of a list run in order. The first that fails ends the list, except where a step says otherwise.
#[derive(Clone, Debug, PartialEq)]
pub enum InitStep {
    /// Connect, and keep trying. The connection may be what has failed a change.
    Reconnect(InitSystem),
    /// Have the init system read its unit files again.
    ReloadUnits,
    /// Forget the unit's failed starts and automatic restarts.
    ClearStartLimit { unit: String },
    /// Run a job to its end. `state` is the unit's state before it.
    Run { job: Job, unit: String, state: UnitState },
    /// Start a unit, and go on if that fails. The postcondition says whether it had to come up.
    TryStart { unit: String },
    /// Stop a unit, and go on if that fails or takes longer than `limit`.
    TryStop { unit: String, limit: Duration },
    /// Install a registry's fragments, and apply them.
    Provision { site: Box<Site>, decided: Provisioning },
}

/// The steps that carry an intent out. The drop-in of a change must have been written before.
pub(crate) fn carry_out(authorized: &Authorized) -> Result<Vec<InitStep>, Cause> {
    let intent = authorized.intent();
    let look = authorized.look();
    let host_op = HostOp::from(intent);
    let job = match host_op {
        HostOp::JournalOnly(_) => return Ok(Vec::new()),
        HostOp::Stop if look.unit.state == UnitState::Stopped => return Ok(Vec::new()),
        HostOp::Stop => Job::Stop,
        HostOp::Start => Job::Start,
        HostOp::Restart | HostOp::Change(_) => Job::Restart,
        HostOp::Reload => Job::Reload,
        HostOp::Provision => {
            let (Some(site), Some(decided)) = (look.site.clone(), intent.provisioning.clone()) else {
                return Err(Unsupported.because("the intent names no table"));
            };
            return Ok(vec![InitStep::Provision { site, decided }]);
        }
    };
    let unit = &look.unit.name;
    let mut steps = Vec::new();
    if host_op.writes_drop_in() {
        steps.push(InitStep::ReloadUnits);
    }
    if job == Job::Restart || (job == Job::Start && look.unit.state.is_down()) {
        steps.push(InitStep::ClearStartLimit { unit: unit.clone() });
    }
    steps.push(InitStep::Run { job, unit: unit.clone(), state: look.unit.state });
    if host_op.starts() {
        let stopped = authorized.dependents().iter().filter(|dependent| !look.company.contains_key(*dependent));
        steps.extend(stopped.map(|dependent| InitStep::TryStart { unit: dependent.clone() }));
    }
    Ok(steps)
}

/// The first half of an undo, once the earlier drop-in is back on disk. Only systemd has drop-ins.
pub(crate) fn load_restored() -> Vec<InitStep> {
    vec![InitStep::Reconnect(InitSystem::Systemd), InitStep::ReloadUnits]
}

/// The second half of an undo. `restarted` says that the unit already has a run under the restored drop-in.
pub(crate) fn restart_restored(in_flight: &InFlight, restarted: bool) -> Vec<InitStep> {
    let unit = || in_flight.intent.unit.clone();
    let mut steps = vec![InitStep::Reconnect(InitSystem::Systemd)];
    if !restarted {
        // A restart job would leave the count of a crash loop standing, so this stops and starts.
        steps.push(InitStep::TryStop { unit: unit(), limit: LONGEST_STOP });
    }
    steps.push(InitStep::ClearStartLimit { unit: unit() });
    steps.push(if in_flight.was_down() {
        InitStep::TryStart { unit: unit() }
    } else {
        InitStep::Run { job: Job::Start, unit: unit(), state: UnitState::Stopped }
    });
    steps.extend(in_flight.dependents.iter().map(|dependent| InitStep::TryStart { unit: dependent.clone() }));
    steps
}
