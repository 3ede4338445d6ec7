//! The executor's journal: the transitions on its node, and the overrides and generations that they have left there.
//!
//! The executor writes it. The reporter reads it, to report overrides and generations.

mod file;
mod in_flight;
mod overrides;
mod state;

pub use file::{DAMAGED_JOURNAL, JOURNAL, Journal, REFUSALS};
pub use in_flight::{InFlight, Undo};
pub use overrides::{ActiveOverride, NodeOverrides};
pub use state::{JournalEvent, JournalState, Overruled};
