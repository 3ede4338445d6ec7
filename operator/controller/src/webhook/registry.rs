//! Holds each write of an IdentityRegistry to the registry's rules.

use jiff::Timestamp;
use kube::{
    ResourceExt,
    api::DynamicObject,
    core::admission::{AdmissionRequest, AdmissionResponse},
};
use nodevouch_api::{ALLOW_DELETE_ANNOTATION, DeclarationStatus, IdentityRegistrySpec, InvalidSpec};
use nodevouch_model::{
    diagnostic::Diagnostic,
    registry,
    registry::{Edit, Purges},
};
use serde::Deserialize;

/// The most errors in a response, and also the most warnings.
const MAX_LISTED: usize = 10;

/// Denies the request if it has errors. Its warnings go to the client either way.
pub(super) fn review(request: &AdmissionRequest<DynamicObject>) -> AdmissionResponse {
    let mut response = AdmissionResponse::from(request);
    let (warnings, errors): (Vec<_>, Vec<_>) = match diagnostics(request) {
        Ok(diagnostics) => diagnostics.into_iter().partition(Diagnostic::is_warning),
        Err(invalid) => return response.deny(invalid),
    };
    let shown =
        |diagnostics: &[Diagnostic]| diagnostics.iter().take(MAX_LISTED).map(ToString::to_string).collect::<Vec<_>>();
    response.warnings = Some(shown(&warnings));
    if errors.is_empty() { response } else { response.deny(shown(&errors).join("\n")) }
}

/// Checks a deletion, an edit or a creation. Fails if a spec cannot be read.
fn diagnostics(request: &AdmissionRequest<DynamicObject>) -> Result<Vec<Diagnostic>, InvalidSpec> {
    let spec = |object: &DynamicObject| IdentityRegistrySpec::parse(&object.data["spec"]);
    Ok(match (&request.old_object, request.object.as_ref().map(spec).transpose()?) {
        (Some(old), None) => {
            let allowed = old.annotations().get(ALLOW_DELETE_ANNOTATION).map(String::as_str);
            registry::deletion(&old.name_any(), allowed).into_iter().collect()
        }
        (Some(stored), Some(new)) => {
            let status = DeclarationStatus::deserialize(&stored.data["status"]).ok();
            let purges =
                Purges::Stored { status: status.as_ref(), generation: stored.metadata.generation.unwrap_or_default() };
            let old = spec(stored)
                .map_err(|invalid| InvalidSpec { field: format!("the stored {}", invalid.field), ..invalid })?;
            Edit { old: &old, new: &new, purges, now: Timestamp::now() }.check()
        }
        (None, new) => new.iter().flat_map(registry::check).collect(),
    })
}
