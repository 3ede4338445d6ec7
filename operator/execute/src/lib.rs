//! The executor's decisions, with no I/O and no clock.
//!
//! [`Executor`] is the entry point: a state machine that takes [`Event`]s and gives [`Command`]s. For one intent, it:
//!
//! 1. checks the intent against its allowlist and a fresh snapshot from the reporter ([`admit`]),
//! 2. journals that the transition begins, so that no crash can make it act twice,
//! 3. has the init system carry out the [`InitStep`]s,
//! 4. watches the reporter's evidence until the postcondition holds or fails, and undoes a change that fails,
//! 5. journals the outcome.
//!
//! [`session`] is the executor's half of the observer link, over which the reporter sends its evidence.

mod admit;
mod command;
mod executor;
mod journal;
mod postcondition;
mod reply;
pub mod session;
mod state;
mod status;
mod steps;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;

pub use admit::{Authorized, admit};
pub use command::{Command, DropIn, Event, JobResult, Reservation, Salvage};
pub use executor::Executor;
pub use steps::{InitStep, Job};
