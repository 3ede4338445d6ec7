//! The executor's journal: what it has begun and done on its node, and what is in force there because of that.
//!
//! The executor writes it. The reporter reads it, to report overrides and generations.

mod file;
mod in_flight;
mod overrides;
mod state;

pub use file::{JOURNAL, Journal};
pub use in_flight::{InFlight, Undo};
pub use overrides::{ActiveOverride, NodeOverrides};
pub use state::{JournalEvent, JournalState};
