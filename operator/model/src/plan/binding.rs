//! Builds the check spec of a TrustBinding, and tells which of its keys a check's result rests on.

use nodevouch_api::{BindingCheckSpec, CheckResult, InvalidSpec, TrustBindingSpec, Verdict};
use nodevouch_evidence::{NODE, PublicKey, Subject};

use super::digest::release_digest;

/// Returns what a node must check for a binding. Fails if a key is not usable, or if the subject is too long.
pub(super) fn binding_check_spec(
    name: &str,
    object_uid: &str,
    spec: &TrustBindingSpec,
) -> Result<BindingCheckSpec, InvalidSpec> {
    let mut public_keys = Vec::new();
    for (field, text) in [("publicKey", &spec.public_key), ("nextPublicKey", &spec.next_public_key)] {
        let Some(text) = text else { continue };
        match text.0.parse::<PublicKey>() {
            Ok(key) => public_keys.push(key.to_string()),
            Err(error) => return Err(InvalidSpec { field: format!("spec.{field}"), problem: error.to_string() }),
        }
    }
    let binding = BindingCheckSpec {
        name: name.into(),
        object_uid: object_uid.into(),
        daemon: spec.daemon.clone(),
        daemon_id: spec.daemon_id.as_deref().unwrap_or(&spec.daemon).to_owned(),
        health_contract: spec.health_contract.to_string(),
        source_runtime: spec.source_runtime.to_string(),
        max_silence_millis: spec.max_silence_millis(),
        public_keys,
        key_from: spec.key_from.clone(),
        releases: spec.releases.clone(),
    };
    // The schema limits these fields in characters, but a statement limits them in bytes.
    Subject::new(&binding.daemon_id, &binding.health_contract, &binding.source_runtime)
        .map_err(|error| InvalidSpec { field: "spec".into(), problem: error.to_string() })?;
    Ok(binding)
}

/// Returns the subject that a statement must name to count for this binding on `node`.
pub fn subject(binding: &BindingCheckSpec, node: &str) -> Subject {
    Subject {
        daemon: binding.daemon_id.clone(),
        contract: binding.health_contract.clone(),
        runtime: binding.source_runtime.replace(NODE, node),
    }
}

/// Which of a binding's keys signed a statement.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signer {
    Current,
    Next,
}

/// Returns the key that signed the statement behind a check's result. `None` if there is no statement, or if the
/// binding no longer lists its key or its release.
pub fn signer(binding: &BindingCheckSpec, check: &CheckResult) -> Option<Signer> {
    let health = check.health.as_ref()?;
    let key = health.signed_by.as_ref()?;
    let release_listed = match &health.release_digest {
        Some(digest) => binding.releases.iter().any(|release| release_digest(release) == *digest),
        None => binding.releases.is_empty(),
    };
    if !release_listed {
        return None;
    }
    match binding.public_keys.iter().position(|listed| listed == key) {
        Some(0) => Some(Signer::Current),
        Some(_) => Some(Signer::Next),
        None => binding.key_from.as_ref().map(|_| Signer::Current),
    }
}

/// Whether a check's result still counts. A pass stops counting as soon as its key or its release is removed from the
/// binding, even before the node knows of that.
pub(super) fn still_counts(binding: &BindingCheckSpec, check: &CheckResult) -> bool {
    check.verdict != Verdict::Verified || signer(binding, check).is_some()
}
