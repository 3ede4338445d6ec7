//! Proposals, approvals and the policy among the manifests.

use nodevouch_api::{
    API_VERSION, DeclarationKey, InvalidSpec, TransitionApprovalSpec, TransitionPolicySpec, TransitionProposalSpec,
};
use nodevouch_control::decision::Policy;
use nodevouch_model::{change, diagnostic::Place};
use strum::{Display, EnumString};

use super::{document::Node, stray_field};

#[derive(Clone, Copy, Display, EnumString)]
#[allow(clippy::enum_variant_names, reason = "they are the kinds' names")]
enum TransitionKind {
    TransitionProposal,
    TransitionApproval,
    TransitionPolicy,
}

pub struct Found {
    /// As `Kind/name`.
    pub object: String,
    /// The declaration that it names, and where.
    pub reference: Option<(DeclarationKey, Place)>,
}

/// Nothing, for an object of another kind.
pub(super) fn read(file: &str, object: &Node) -> Option<Result<Found, InvalidSpec>> {
    let kind = object.text("kind")?.parse::<TransitionKind>().ok()?;
    let name = object.get("metadata").and_then(|metadata| metadata.text("name").or(metadata.text("generateName")));
    let (spec, refuse) = (object.get("spec").map(Node::to_json).unwrap_or_default(), |field: &str, problem: String| {
        Err(InvalidSpec { field: field.into(), problem })
    });
    let reference = match (kind, stray_field(object)) {
        _ if object.text("apiVersion") != Some(API_VERSION) => {
            refuse("apiVersion", format!("must be {API_VERSION} for a {kind}"))
        }
        (_, Some(field)) => refuse(field, format!("is not a field of a {kind}; does it belong under spec?")),
        _ if name.is_none() => refuse("metadata.name", "must be given, as a string".into()),
        (TransitionKind::TransitionProposal, _) => TransitionProposalSpec::parse(&spec).and_then(|spec| {
            spec.change.as_ref().map_or(Ok(()), change::validate)?;
            let field = if spec.registry.is_some() { "spec.registry" } else { "spec.daemon" };
            Ok(Some((spec.subject(), Place::Line(file.into(), object.line_of(field) as usize))))
        }),
        (TransitionKind::TransitionApproval, _) => TransitionApprovalSpec::parse(&spec).map(|_| None),
        _ if name != Some(TransitionPolicySpec::NAME) => {
            refuse("metadata.name", format!("must be {}", TransitionPolicySpec::NAME))
        }
        _ => TransitionPolicySpec::parse(&spec).and_then(Policy::new).map(|_| None),
    };
    Some(reference.map(|reference| Found { object: format!("{kind}/{}", name.unwrap_or_default()), reference }))
}
