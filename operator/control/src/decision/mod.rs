//! Whether an action may happen: its [`facts`] on each node, the [`decide`] that follows, and whose [`approval`]s count.

pub mod approval;
mod decide;
pub mod facts;
mod policy;
mod rules;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use decide::decide;
use nodevouch_api::TransitionProposalSpec;
use nodevouch_evidence::Digest;
pub use policy::Policy;
pub use rules::Authorization;
use serde::Serialize;

/// Under the day within which a proposal may run unasked, with room for a clock that is ahead.
pub const START_WITHIN: Duration = Duration::from_secs(23 * 3600);

pub(crate) fn digest(domain: &str, value: &impl Serialize) -> Digest {
    // These types hold only strings and integers, which always serialize.
    Digest::in_domain(domain, &serde_json::to_vec(value).unwrap_or_default())
}

/// What stays the same when a manifest is applied again, by anyone, to any cluster.
pub fn manifest_digest(name: &str, spec: &TransitionProposalSpec) -> String {
    let written = TransitionProposalSpec { paused: false, cancelled: false, author: None, ..spec.clone() };
    digest("nodevouch.manifest.v1", &(name, written)).to_hex().chars().take(32).collect()
}
