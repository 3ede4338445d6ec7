//! The digests that identify a manifest, a decision and a policy.

use nodevouch_api::TransitionProposalSpec;
use nodevouch_evidence::Digest;
use serde::Serialize;

/// Hashes the JSON of `value`. `domain` keeps the digests of different things apart.
pub(crate) fn digest(domain: &str, value: &impl Serialize) -> Digest {
    // These types hold only strings and integers, which always serialize.
    Digest::in_domain(domain, &serde_json::to_vec(value).unwrap_or_default())
}

/// Returns a proposal's digest that stays the same when its manifest is applied again, by anyone, to any cluster.
pub fn manifest_digest(name: &str, spec: &TransitionProposalSpec) -> String {
    let written = TransitionProposalSpec { paused: false, cancelled: false, author: None, ..spec.clone() };
    digest("nodevouch.manifest.v1", &(name, written)).to_hex().chars().take(32).collect()
}
