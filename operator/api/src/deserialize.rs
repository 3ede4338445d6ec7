//! Deserialization helpers: a strict one for the specs that users write, and a lenient one for lists that a newer
//! release may have written.

use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

use crate::InvalidSpec;

/// Deserializes a spec, and names the offending field in any error.
pub(crate) fn deserialize_spec<T: DeserializeOwned>(spec: &Value) -> Result<T, InvalidSpec> {
    // Without this check, serde would accept a list and fill the struct's fields by position.
    if !spec.is_object() {
        return Err(InvalidSpec { field: "spec".into(), problem: "must be given, as a map of fields".into() });
    }
    serde_path_to_error::deserialize(spec).map_err(|error| InvalidSpec {
        field: format!("spec.{}", error.path()).trim_end_matches('.').to_owned(),
        problem: error.into_inner().to_string(),
    })
}

/// Deserializes a list, and drops the items that this release cannot parse. Only the declaration of a dropped item
/// loses its evidence.
pub(crate) fn skip_unreadable<'de, D: Deserializer<'de>, T: DeserializeOwned>(list: D) -> Result<Vec<T>, D::Error> {
    Ok(Vec::<Value>::deserialize(list)?.into_iter().filter_map(|item| T::deserialize(item).ok()).collect())
}
