//! A check counts only under the digest of its proof. The operator and the reporter each compute that digest from what
//! they understand, so a reporter too old for a new field can never vouch for it. The digest covers only what a node
//! verifies: a new selector or tolerance leaves the evidence standing.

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

pub fn receipt_digest(identity: &IdentityCheckSpec, receipt: &ReceiptCheckSpec) -> String {
    short(digest("nodevouch.receipt-proof.v1", &(identity, receipt)))
}

/// Without the keys and the releases, so that adding one unsettles no node. A check names the key and the release that
/// it rests on instead, and counts only while they are listed.
pub fn binding_digest(binding: &BindingCheckSpec) -> String {
    let lasting = BindingCheckSpec { public_keys: Vec::new(), releases: Vec::new(), ..binding.clone() };
    short(digest("nodevouch.binding-proof.v1", &lasting))
}

/// With the keys and the releases, for the outward projection.
pub fn whole_binding_digest(binding: &BindingCheckSpec) -> Digest {
    digest("nodevouch.binding.v1", binding)
}

pub fn release_digest(release: &BoundRelease) -> String {
    short(digest("nodevouch.release.v1", release))
}

/// Lets the operator tell whether a stored spec is the wanted one without keeping a copy for each node.
pub fn spec_digest(spec: &NodeReportSpec) -> Digest {
    digest("nodevouch.report-spec.v1", spec)
}

fn digest(domain: &str, value: &impl Serialize) -> Digest {
    // These types hold only strings and integers, which always serialize.
    Digest::in_domain(domain, &serde_json::to_vec(value).unwrap_or_default())
}

/// 96 bits tell the versions of one declaration apart, and keep a report with many checks small.
fn short(digest: Digest) -> String {
    digest.to_hex().chars().take(24).collect()
}
