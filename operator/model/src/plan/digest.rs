//! The digests of check specs. A check's result counts only if it carries the digest that the operator expects.
//!
//! The operator and the reporter each compute the digest from what they understand, so a reporter that is too old for
//! a new field can never vouch for it. The digest covers only what a node verifies, so evidence stays valid when a
//! selector or a tolerance changes.

use nodevouch_api::{
    BindingCheckSpec, BoundRelease, IdentityCheckSpec, NodeReportSpec, PurgeCheckSpec, ReceiptCheckSpec,
    RegistryCheckSpec,
};
use nodevouch_evidence::Digest;
use serde::Serialize;

pub fn identity_digest(identity: &IdentityCheckSpec) -> String {
    short(digest("nodevouch.identity-proof.v1", identity))
}

pub fn registry_digest(registry: &RegistryCheckSpec) -> String {
    short(digest("nodevouch.registry-proof.v1", registry))
}

pub fn purge_digest(purge: &PurgeCheckSpec) -> String {
    short(digest("nodevouch.purge-proof.v1", purge))
}

/// The digest of a receipt, which also covers its daemon's identity.
pub fn receipt_digest(identity: &IdentityCheckSpec, receipt: &ReceiptCheckSpec) -> String {
    short(digest("nodevouch.receipt-proof.v1", &(identity, receipt)))
}

/// The digest of a binding without its keys and releases, so that adding one invalidates no node's evidence. Instead, a
/// check's result names the key and the release that it rests on, and counts only while they are listed.
pub fn binding_digest(binding: &BindingCheckSpec) -> String {
    let without_keys = BindingCheckSpec { public_keys: Vec::new(), releases: Vec::new(), ..binding.clone() };
    short(digest("nodevouch.binding-proof.v1", &without_keys))
}

/// The digest of a binding including its keys and releases, for the projection.
pub fn full_binding_digest(binding: &BindingCheckSpec) -> Digest {
    digest("nodevouch.binding.v1", binding)
}

pub fn release_digest(release: &BoundRelease) -> String {
    short(digest("nodevouch.release.v1", release))
}

/// The digest of a NodeReport's spec. With it, the operator can tell whether a stored spec is up to date without
/// keeping a copy for each node.
pub fn spec_digest(spec: &NodeReportSpec) -> Digest {
    digest("nodevouch.report-spec.v1", spec)
}

fn digest(domain: &str, value: &impl Serialize) -> Digest {
    // These types hold only strings and integers, which always serialize.
    Digest::in_domain(domain, &serde_json::to_vec(value).unwrap_or_default())
}

/// Truncates a digest to 96 bits. That tells the versions of one declaration apart, and keeps a report with many checks
/// small.
fn short(digest: Digest) -> String {
    digest.to_hex().chars().take(24).collect()
}
