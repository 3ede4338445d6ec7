//! The checks of a DaemonIdentity: the daemon is up, and runs as the declared account.

use nodevouch_api::{Outcome, Reason};

use super::input::IdentityInput;
use crate::daemon::{
    account,
    describe::{display_name, where_to_look},
    presence::{self, Presence},
};

/// Checks that the daemon is up or starting, and is not in a crash loop.
pub(super) fn presence(input: &IdentityInput) -> Result<(), Outcome> {
    let IdentityInput { facts, history, .. } = input;
    match input.presence {
        Presence::Absent(outcome) => Err(outcome.clone()),
        _ if history.crashes.is_looping(facts.at) => Err(Outcome::new(
            Reason::CrashLooping,
            format!("{} keeps dying; {}", display_name(facts), where_to_look(facts)),
        )),
        Presence::Died(outcome) => Err(outcome.clone()),
        // After a death, the verdict stays Failed until the next process has settled.
        Presence::Starting if history.crashes.is_recovering() => Err(presence::exited(facts)),
        Presence::Starting | Presence::Resting(_) | Presence::Live => Ok(()),
    }
}

/// Checks the daemon's user and group: those of its processes, or if it has none, those that its unit would give it.
pub(super) fn account(input: &IdentityInput) -> Result<(), Outcome> {
    let IdentityInput { spec, facts, .. } = input;
    match passing_reason(input) {
        Reason::Starting => Err(Outcome::new(Reason::Starting, format!("{} is starting", display_name(facts)))),
        Reason::Running => {
            account::worst_process(spec, facts).map_or(Err(presence::exited(facts)), |(_, result)| result)
        }
        _ => account::check_unit(spec, facts),
    }
}

/// Returns the identity's reason for when all of its checks pass.
pub(in crate::daemon) fn passing_reason(input: &IdentityInput) -> Reason {
    match input.presence {
        Presence::Live => Reason::Running,
        Presence::Resting(reason) => *reason,
        Presence::Starting if presence::idle_grace_ends_at(input.facts).is_some() => Reason::Listening,
        Presence::Starting if presence::is_scheduled_run(input.facts) => Reason::Scheduled,
        Presence::Starting => Reason::Starting,
        Presence::Died(outcome) | Presence::Absent(outcome) => outcome.reason,
    }
}
