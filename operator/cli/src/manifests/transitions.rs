//! Reads one document as a proposal, an approval or the policy.

use nodevouch_api::{
    API_VERSION, DeclarationKey, InvalidSpec, TransitionApprovalSpec, TransitionPolicySpec, TransitionProposalSpec,
};
use nodevouch_control::decision::Policy;
use nodevouch_model::{change, diagnostic::Place};
use strum::{Display, EnumString};

use super::document::Yaml;

#[derive(Clone, Copy, Display, EnumString)]
#[allow(clippy::enum_variant_names, reason = "they are the kinds' names")]
enum TransitionKind {
    TransitionProposal,
    TransitionApproval,
    TransitionPolicy,
}

/// A valid proposal, approval or policy.
pub struct TransitionObject {
    /// The object, as `Kind/name`.
    pub name: String,
    /// For a proposal, the declarations that it acts on, each with the line that names it.
    pub subjects: Vec<(DeclarationKey, Place)>,
    pub(super) policy: Option<TransitionPolicySpec>,
}

/// Validates `object`. Returns `None` if it is an object of some other kind.
pub(super) fn read(file: &str, object: &Yaml) -> Result<Option<TransitionObject>, InvalidSpec> {
    let Some(kind) = object.text("kind").and_then(|kind| kind.parse::<TransitionKind>().ok()) else { return Ok(None) };
    let refuse = |field: &str, problem: String| Err(InvalidSpec { field: field.into(), problem });
    if object.text("apiVersion") != Some(API_VERSION) {
        return refuse("apiVersion", format!("must be {API_VERSION} for a {kind}"));
    }
    if let Some(field) = object.stray_field() {
        return refuse(field, format!("is not a field of a {kind}; does it belong under spec?"));
    }
    let name = object.get("metadata").and_then(|metadata| metadata.text("name").or(metadata.text("generateName")));
    let Some(name) = name else { return refuse("metadata.name", "must be given, as a string".into()) };
    let spec = object.get("spec").map(Yaml::to_json).unwrap_or_default();
    let mut found = TransitionObject { name: format!("{kind}/{name}"), subjects: Vec::new(), policy: None };
    match kind {
        TransitionKind::TransitionProposal => {
            let spec = TransitionProposalSpec::parse(&spec)?;
            if let Some(settings) = &spec.change {
                change::validate(settings)?;
            }
            let place = |index| {
                let field = match (&spec.registry, &spec.daemons) {
                    (Some(_), _) => "spec.registry".into(),
                    (None, Some(_)) => format!("spec.daemons[{index}]"),
                    (None, None) => "spec.daemon".into(),
                };
                Place::Line(file.into(), object.line_of(&field) as usize)
            };
            found.subjects = spec.subjects().into_iter().zip((0..).map(place)).collect();
        }
        TransitionKind::TransitionApproval => {
            TransitionApprovalSpec::parse(&spec)?;
        }
        TransitionKind::TransitionPolicy => {
            if name != TransitionPolicySpec::NAME {
                return refuse("metadata.name", format!("must be {}", TransitionPolicySpec::NAME));
            }
            found.policy = Some(Policy::new(TransitionPolicySpec::parse(&spec)?)?.spec);
        }
    }
    Ok(Some(found))
}
