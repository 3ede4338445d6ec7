//! Warns of each way in which the manifests ask for less than their base did.

use nodevouch_api::TransitionPolicySpec;
use nodevouch_model::{
    diagnostic::{Diagnostic, Place, Rule},
    loosening::{self, Loosening},
};

use crate::{findings::Findings, manifests::Manifests};

pub(super) fn check(base: &Manifests, manifests: &Manifests, findings: &mut Findings) {
    for (key, old) in &base.declarations {
        let Ok(old) = &old.spec else { continue };
        let new = manifests.declarations.get(key).and_then(|new| new.spec.as_ref().ok());
        let found = loosening::of_declaration(old, new).into_iter();
        let diagnostics = found.map(|found| diagnostic(&key.to_string(), &found, found.field.clone().into()));
        findings.add(if new.is_some() { manifests } else { base }, key, diagnostics);
    }
    let [old, new] = [base, manifests].map(|manifests| manifests.policy().cloned().unwrap_or_default());
    let object = format!("TransitionPolicy/{}", TransitionPolicySpec::NAME);
    for found in loosening::of_policy(&old, &new) {
        let place = manifests.locate_in_policy(&found.field).or_else(|| base.locate_in_policy(&found.field));
        findings.add_for(&object, place.map(|place| diagnostic(&object, &found, place)));
    }
}

fn diagnostic(object: &str, found: &Loosening, place: Place) -> Diagnostic {
    Diagnostic::new(Rule::Loosened, place, format!("{object}: {found}"), "have a reviewer confirm that this is meant")
        .warning()
}
