//! Changes to a unit's settings. nodevouch keeps them in one managed drop-in for each unit.
//!
//! Each change makes a numbered generation of that drop-in. Generation 0 is the unit with no managed drop-in.

pub mod catalog;
mod drop_in;
mod generations;
mod hazards;
#[cfg(test)]
mod tests;

pub use drop_in::{DIRECTORY, difference, flaws, parse, path, render, settings_for_findings, validate};
pub use generations::{find, next_number, put_into_effect, requested_change, settings};
pub use hazards::{add_facts, restores_last_known_good};
