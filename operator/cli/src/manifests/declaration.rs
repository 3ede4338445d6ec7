//! Reads one document as a declaration.

use nodevouch_api::{API_VERSION, DeclarationKey, GROUP, InvalidSpec, Kind, ObjectName, Spec};
use nodevouch_model::plan::Declaration;

use super::document::Yaml;

/// Returns the kinds of declaration, joined by "or", for a message.
pub(super) fn kind_names() -> String {
    <Kind as strum::VariantArray>::VARIANTS.iter().map(Kind::to_string).collect::<Vec<_>>().join(" or ")
}

/// Returns the declaration in `object`, or `None` if it is an object of some other kind.
///
/// Whatever looks meant for nodevouch is either read or refused. If a misspelt declaration were skipped, the command
/// would pass without having checked it.
pub(super) fn read(object: &Yaml) -> Result<Option<(DeclarationKey, Declaration)>, InvalidSpec> {
    let refuse = |field: &str, problem: String| Err(InvalidSpec { field: field.to_owned(), problem });
    let version = object.text("apiVersion");
    let kind = object.text("kind");
    let in_our_group = version.is_some_and(|version| version.split('/').next() == Some(GROUP));
    let kind = match (kind, kind.and_then(|kind| kind.parse::<Kind>().ok())) {
        (_, Some(kind)) if version == Some(API_VERSION) => kind,
        (_, Some(kind)) => return refuse("apiVersion", format!("must be {API_VERSION} for a {kind}")),
        (Some("NodeHistory" | "NodeReport" | "NodeTransition" | "ProposalNodeSet"), _) => return Ok(None),
        (found, _) if in_our_group => {
            return refuse("kind", format!("must be {}, but is {:?}", kind_names(), found.unwrap_or_default()));
        }
        (None, _) if object.get("spec").is_some() => {
            return refuse("kind", "is missing, so this is no Kubernetes object".into());
        }
        _ => return Ok(None),
    };
    if let Some(field) = object.stray_field() {
        return refuse(field, format!("is not a field of a {kind}; does it belong under spec?"));
    }
    let name = object.get("metadata").and_then(|metadata| metadata.text("name"));
    let name = match name.map(|name| ObjectName::try_from(name.to_owned())) {
        Some(Ok(name)) => name,
        Some(Err(problem)) => return refuse("metadata.name", problem),
        None => return refuse("metadata.name", "must be given, as a string".into()),
    };
    let spec = Spec::parse(kind, &object.get("spec").map(Yaml::to_json).unwrap_or_default())?;
    Ok(Some((DeclarationKey::new(kind, &name), Declaration::offline(spec))))
}
