//! A declaration as it was read, before it is compiled.

use std::collections::BTreeMap;

use jiff::Timestamp;
use nodevouch_api::{DeclarationKey, InvalidSpec, Kind, Spec};

use super::partial::PartialSpec;

/// One declaration, whose spec may be invalid.
#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    /// The object's `metadata.uid`.
    pub uid: String,
    /// The object's `metadata.creationTimestamp`. Where a node has too many declarations, the older ones are checked.
    pub created: Timestamp,
    pub spec: Result<Spec, InvalidSpec>,
    /// The fields that the gate needs, which are read even if `spec` is invalid.
    pub partial: PartialSpec,
}

impl Declaration {
    /// Reads a declaration as a cluster stores it.
    pub fn read(kind: Kind, uid: &str, spec: &serde_json::Value) -> Self {
        Self {
            uid: uid.into(),
            created: Timestamp::default(),
            spec: Spec::parse(kind, spec),
            partial: PartialSpec::of(spec),
        }
    }

    /// Wraps a spec from a file. Such a declaration has no uid, and gates nothing.
    pub fn offline(spec: Spec) -> Self {
        Self { uid: String::new(), created: Timestamp::default(), spec: Ok(spec), partial: Default::default() }
    }
}

/// Every declaration, by its kind and name.
pub type Declarations = BTreeMap<DeclarationKey, Declaration>;
