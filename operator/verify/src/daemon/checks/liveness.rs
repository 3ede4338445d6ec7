//! The checks of whether a daemon that is up also works.

use nodevouch_api::{Outcome, Reason};
use nodevouch_model::facts::SubState;

use super::input::LivenessInput;

pub(super) fn progress(input: &LivenessInput) -> Result<(), Outcome> {
    let answers_probes = input.liveness.probes.need_an_answer() && probes(input).is_ok();
    input.liveness.progress.check(input.daemon, answers_probes)
}

/// Checks that a timer will fire again, and that its last job has not failed.
pub(super) fn timer(input: &LivenessInput) -> Result<(), Outcome> {
    let Some(unit) = input.daemon.supervisor.unit() else { return Ok(()) };
    if let Some(job) = &unit.failed_job {
        let message = format!("{job}, the job of {}, has failed; see systemctl status {job}", unit.id);
        return Err(Outcome::new(Reason::JobFailed, message));
    }
    let why = match &unit.stays_active {
        Some(service) => format!("{service} stays active after it has run; remove its RemainAfterExit=, and stop it"),
        None if unit.sub == SubState::Elapsed => {
            "all of its trigger times have passed; give it an OnCalendar= or another time that recurs".into()
        }
        None => return Ok(()),
    };
    Err(Outcome::new(Reason::TimerElapsed, format!("{} will never fire again, because {why}", unit.id)))
}

/// Checks that none of a target's members has failed.
pub(super) fn members(input: &LivenessInput) -> Result<(), Outcome> {
    let Some(unit) = input.daemon.supervisor.unit() else { return Ok(()) };
    let Some((first, others)) = unit.failed_members.split_first() else { return Ok(()) };
    let more = if others.is_empty() { String::new() } else { format!(", as have {} more", others.len()) };
    let message = format!("{first}, a member of {}, has failed{more}; see systemctl status {first}", unit.id);
    Err(Outcome::new(Reason::MemberFailed, message))
}

pub(super) fn children(input: &LivenessInput) -> Result<(), Outcome> {
    input.liveness.children.check(input.daemon)
}

pub(super) fn probes(input: &LivenessInput) -> Result<(), Outcome> {
    input.liveness.probes.check(input.daemon)
}
