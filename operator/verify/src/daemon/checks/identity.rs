//! The checks of a DaemonIdentity: the daemon is up, and runs as the declared account.

use nodevouch_api::{Outcome, Reason};

use super::input::IdentityInput;
use crate::daemon::{
    account,
    describe::{subject, where_to_look},
    presence::{self, Presence},
};

pub(super) fn presence(input: &IdentityInput) -> Result<(), Outcome> {
    let IdentityInput { facts, history, .. } = input;
    match input.presence {
        Presence::Absent(outcome) => Err(outcome.clone()),
        _ if history.crashes.looping(facts.at) => {
            Err(Outcome::new(Reason::CrashLooping, format!("{} keeps dying; {}", subject(facts), where_to_look(facts))))
        }
        Presence::Died(outcome) => Err(outcome.clone()),
        // After a death, the verdict stays Failed until the next process has settled.
        Presence::Starting if history.crashes.recovering() => Err(presence::exited(facts)),
        Presence::Starting | Presence::Resting(_) | Presence::Live => Ok(()),
    }
}

pub(super) fn account(input: &IdentityInput) -> Result<(), Outcome> {
    let IdentityInput { spec, facts, .. } = input;
    match passing_reason(input) {
        Reason::Starting => Err(Outcome::new(Reason::Starting, format!("{} is starting", subject(facts)))),
        Reason::Running => {
            account::worst_process(spec, facts).map_or(Err(presence::exited(facts)), |(_, result)| result)
        }
        _ => account::of_unit(spec, facts),
    }
}

/// The identity's reason if none of its checks objects.
pub(in crate::daemon) fn passing_reason(input: &IdentityInput) -> Reason {
    match input.presence {
        Presence::Live => Reason::Running,
        Presence::Resting(reason) => *reason,
        Presence::Starting if presence::between_connections(input.facts).is_some() => Reason::Listening,
        Presence::Starting => Reason::Starting,
        Presence::Died(outcome) | Presence::Absent(outcome) => outcome.reason,
    }
}
