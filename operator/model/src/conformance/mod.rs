//! Whether a unit's files meet a conformance level. The reporter and the lint share this code.
//!
//! [`judge`] is the entry point. It uses `sandbox` for the hardening directives, `registered` for a registry's rules,
//! `openings` for the paths that undo a protection, and `deviations` for the exemptions.

mod breakage;
mod deviations;
mod judgement;
mod openings;
mod registered;
mod sandbox;
#[cfg(test)]
pub(crate) mod tests;

pub use breakage::known_to_break;
pub use judgement::{Judgement, judge};
pub use openings::check_outsider;
pub use sandbox::{Sandbox, canonical, is_capability, remove_v257_values};
