//! What is particular to a TrustBinding: its keys, and whom it speaks for on a node.

use nodevouch_api::{BindingCheckSpec, CheckResult, InvalidSpec, KeyText, TrustBindingSpec, Verdict};
use nodevouch_evidence::{KeyError, NODE, PublicKey, Subject};

use super::digest::release_digest;

pub(super) fn proof(
    name: String,
    object_uid: String,
    spec: &TrustBindingSpec,
) -> Result<BindingCheckSpec, InvalidSpec> {
    let invalid = |field: &str, problem: String| InvalidSpec { field: format!("spec.{field}"), problem };
    let key = |(field, text): (&str, &Option<KeyText>)| {
        let key = text.as_ref()?.0.parse::<PublicKey>();
        Some(key.map(|key| key.to_string()).map_err(|error: KeyError| invalid(field, error.to_string())))
    };
    let keys = [("publicKey", &spec.public_key), ("nextPublicKey", &spec.next_public_key)];
    let proof = BindingCheckSpec {
        name,
        object_uid,
        daemon: spec.daemon.clone(),
        daemon_id: spec.daemon_id.as_deref().unwrap_or(&spec.daemon).to_owned(),
        health_contract: spec.health_contract.to_string(),
        source_runtime: spec.source_runtime.to_string(),
        max_silence_millis: spec.max_silence_millis(),
        public_keys: keys.into_iter().filter_map(key).collect::<Result<_, _>>()?,
        key_from: spec.key_from.clone(),
        releases: spec.releases.clone(),
    };
    // The schema counts characters, and a statement bytes.
    let subject = Subject::new(&proof.daemon_id, &proof.health_contract, &proof.source_runtime);
    subject.map(|_| proof).map_err(|error| InvalidSpec { field: "spec".into(), problem: error.to_string() })
}

pub fn subject(binding: &BindingCheckSpec, node: &str) -> Subject {
    Subject {
        daemon: binding.daemon_id.clone(),
        contract: binding.health_contract.clone(),
        runtime: binding.source_runtime.replace(NODE, node),
    }
}

/// Which of a binding's keys signed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signer {
    Current,
    Next,
}

/// Nothing, unless the check rests on a statement whose key and release the binding still lists.
pub fn signer(binding: &BindingCheckSpec, check: &CheckResult) -> Option<Signer> {
    let health = check.health.as_ref()?;
    let key = health.signed_by.as_ref()?;
    let release_listed = match &health.release_digest {
        Some(digest) => binding.releases.iter().any(|release| release_digest(release) == *digest),
        None => binding.releases.is_empty(),
    };
    match binding.public_keys.iter().position(|listed| listed == key) {
        _ if !release_listed => None,
        Some(0) => Some(Signer::Current),
        Some(_) => Some(Signer::Next),
        None => binding.key_from.as_ref().map(|_| Signer::Current),
    }
}

/// A pass falls with its key or its release, before the node has heard of that.
pub(super) fn still_stands(binding: &BindingCheckSpec, check: &CheckResult) -> bool {
    check.verdict != Verdict::Verified || signer(binding, check).is_some()
}
