//! Whether an action may happen: its [`facts`] on each node, the decision that [`decide`] makes from them, and whose
//! [`approval`]s count.

pub mod approval;
mod decide;
mod digest;
pub mod facts;
mod policy;
pub mod refusal;
mod rules;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use decide::decide;
pub(crate) use digest::digest;
pub use digest::manifest_digest;
pub use policy::Policy;
pub use rules::{Authorization, RuleInput};

/// How far ahead the CLI and repair set a proposal's `notAfter`. To run without approval that must be within a day, and
/// the hour less leaves room for a clock that is ahead.
pub const START_WITHIN: Duration = Duration::from_secs(23 * 3600);
