//! Turns an authorized intent, or the undo of a change, into the steps that the init system is asked to take.
//!
//! No other module makes an [`InitStep`].

use std::time::Duration;

use nodevouch_api::{Cause, Provisioning, TransitionReason::Unsupported, UnitState};
use nodevouch_model::{action::HostOp, init::InitSystem, journal::InFlight, registry::provision::Site};
use strum::Display;

use crate::admit::Authorized;

/// How long an undo waits for the unit to stop. This is well within the timeout of the whole undo.
const UNDO_STOP_TIMEOUT: Duration = Duration::from_secs(20);

/// A job on one unit. A variant's name is also the start of systemd's D-Bus method, as in `StartUnit`.
#[derive(Clone, Copy, Debug, Display, PartialEq)]
pub enum Job {
    Start,
    Restart,
    Reload,
    Stop,
}

/// One request to the init system.
///
/// The steps of a list run in order. The first that fails ends the list, except where a step says otherwise.
#[derive(Clone, Debug, PartialEq)]
pub enum InitStep {
    /// Connect, and retry until that works. A lost connection may be what has made the change fail.
    Reconnect(InitSystem),
    /// Have the init system read its unit files again.
    ReloadUnits,
    /// Forget the unit's failed starts and automatic restarts.
    ClearStartLimit { unit: String },
    /// Run a job to its end. `state` is the unit's state before the job.
    Run { job: Job, unit: String, state: UnitState },
    /// Start a unit, and go on if that fails. The postcondition decides whether the unit had to come up.
    TryStart { unit: String },
    /// Stop a unit, and go on if that fails or takes longer than `limit`.
    TryStop { unit: String, limit: Duration },
    /// Install a registry's sysusers.d and tmpfiles.d fragments, and apply them. `site` is what the reporter sees of
    /// the registry on this host, and `decided` is the account table that the proposal was approved for.
    Provision { site: Box<Site>, decided: Provisioning },
    /// Begin a reboot. The step ends once the init system has taken the request.
    Reboot,
}

/// Returns the steps that carry out an intent. For a change, the caller must write the drop-in before they run.
pub(crate) fn carry_out(authorized: &Authorized) -> Result<Vec<InitStep>, Cause> {
    let intent = authorized.intent();
    let snapshot = authorized.snapshot();
    let host_op = HostOp::from(intent);
    let job = match host_op {
        HostOp::JournalOnly(_) => return Ok(Vec::new()),
        HostOp::Stop if snapshot.unit.state == UnitState::Stopped => return Ok(Vec::new()),
        HostOp::Stop => Job::Stop,
        HostOp::Start => Job::Start,
        HostOp::Restart | HostOp::Change(_) => Job::Restart,
        HostOp::Reload => Job::Reload,
        HostOp::Reboot => return Ok(vec![InitStep::Reboot]),
        HostOp::Provision => {
            let (Some(site), Some(decided)) = (snapshot.site.clone(), intent.provisioning.clone()) else {
                return Err(Unsupported.because("the intent names no table"));
            };
            return Ok(vec![InitStep::Provision { site, decided }]);
        }
    };
    let unit = &snapshot.unit.name;
    let mut steps = Vec::new();
    let starts_a_run = job == Job::Restart || (job == Job::Start && snapshot.unit.state.is_down());
    if host_op.writes_drop_in() || (starts_a_run && snapshot.needs_daemon_reload) {
        steps.push(InitStep::ReloadUnits);
    }
    if starts_a_run {
        steps.push(InitStep::ClearStartLimit { unit: unit.clone() });
    }
    steps.push(InitStep::Run { job, unit: unit.clone(), state: snapshot.unit.state });
    if host_op.starts() {
        let stopped =
            authorized.dependents().iter().filter(|dependent| !snapshot.running_dependents.contains_key(*dependent));
        steps.extend(stopped.map(|dependent| InitStep::TryStart { unit: dependent.clone() }));
    }
    Ok(steps)
}

/// Returns the first half of an undo, which runs once the earlier drop-in is back on disk. Only systemd has drop-ins.
pub(crate) fn load_restored() -> Vec<InitStep> {
    vec![InitStep::Reconnect(InitSystem::Systemd), InitStep::ReloadUnits]
}

/// Returns the second half of an undo. `restarted` says that the unit has already been started under the restored
/// drop-in.
pub(crate) fn restart_restored(in_flight: &InFlight, restarted: bool) -> Vec<InitStep> {
    let unit = || in_flight.intent.unit.clone();
    let mut steps = vec![InitStep::Reconnect(InitSystem::Systemd)];
    if !restarted {
        // A restart job would keep the restart count of a crash loop, so the undo stops and then starts.
        steps.push(InitStep::TryStop { unit: unit(), limit: UNDO_STOP_TIMEOUT });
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
