//! What the four kinds of declaration have in common, so that the same code can parse, compile and report on them all.

use std::{collections::BTreeSet, fmt};

use kube::core::ApiResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use strum::{Display, EnumString, VariantArray};

use crate::{
    CountOrPercent, DaemonIdentity, DaemonIdentitySpec, IdentityRegistry, IdentityRegistrySpec, NodeSelector,
    StartupReceipt, StartupReceiptSpec, TrustBinding, TrustBindingSpec,
};

/// A kind of declaration.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    VariantArray,
    Serialize,
    Deserialize,
    JsonSchema,
)]
// The order matters: each kind comes before the kinds that refer to it.
pub enum Kind {
    IdentityRegistry,
    DaemonIdentity,
    StartupReceipt,
    TrustBinding,
}

impl Kind {
    /// The kind's API resource, for use with kube's dynamic client.
    pub fn resource(self) -> ApiResource {
        match self {
            Self::IdentityRegistry => ApiResource::erase::<IdentityRegistry>(&()),
            Self::DaemonIdentity => ApiResource::erase::<DaemonIdentity>(&()),
            Self::StartupReceipt => ApiResource::erase::<StartupReceipt>(&()),
            Self::TrustBinding => ApiResource::erase::<TrustBinding>(&()),
        }
    }
}

/// Identifies one declaration by its kind and name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeclarationKey {
    pub kind: Kind,
    pub name: String,
}

impl DeclarationKey {
    pub fn new(kind: Kind, name: &str) -> Self {
        Self { kind, name: name.to_owned() }
    }
}

impl fmt::Display for DeclarationKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// The spec of a declaration of any kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Spec {
    Registry(IdentityRegistrySpec),
    Identity(DaemonIdentitySpec),
    Receipt(StartupReceiptSpec),
    Binding(TrustBindingSpec),
}

/// Borrows a field that the spec of every kind has.
macro_rules! common {
    ($spec:expr, $field:ident) => {
        match $spec {
            Spec::Registry(spec) => &spec.$field,
            Spec::Identity(spec) => &spec.$field,
            Spec::Receipt(spec) => &spec.$field,
            Spec::Binding(spec) => &spec.$field,
        }
    };
}

impl Spec {
    /// Parses a spec, applying the same validation as the CRD's schema and CEL rules.
    pub fn parse(kind: Kind, spec: &Value) -> Result<Self, InvalidSpec> {
        let spec = match kind {
            Kind::IdentityRegistry => Self::Registry(typed(spec)?),
            Kind::DaemonIdentity => Self::Identity(typed(spec)?),
            Kind::StartupReceipt => Self::Receipt(typed(spec)?),
            Kind::TrustBinding => Self::Binding(typed(spec)?),
        };
        match &spec {
            Self::Registry(registry) => registry.validate()?,
            Self::Identity(identity) => identity.validate()?,
            Self::Binding(binding) => binding.validate()?,
            Self::Receipt(receipt) => receipt.validate()?,
        }
        spec.node_selector().map_or(Ok(()), NodeSelector::validate)?;
        Ok(spec)
    }

    /// The declaration's own node selector, if it has one.
    pub fn node_selector(&self) -> Option<&NodeSelector> {
        common!(self, node_selector).as_ref()
    }

    /// `maxUnverified`, with the default applied.
    pub fn max_unverified(&self) -> CountOrPercent {
        common!(self, max_unverified).unwrap_or(CountOrPercent::Count(0))
    }

    /// `allowEmpty`, with the default applied.
    pub fn allow_empty(&self) -> bool {
        common!(self, allow_empty).unwrap_or(false)
    }
}

/// Deserializes a spec, and names the offending field in any error.
pub(crate) fn typed<T: DeserializeOwned>(spec: &Value) -> Result<T, InvalidSpec> {
    // Without this check, serde would accept a list and fill the struct's fields by position.
    if !spec.is_object() {
        return Err(InvalidSpec { field: "spec".into(), problem: "must be given, as a map of fields".into() });
    }
    serde_path_to_error::deserialize(spec).map_err(|error| InvalidSpec {
        field: format!("spec.{}", error.path()).trim_end_matches('.').to_owned(),
        problem: error.into_inner().to_string(),
    })
}

/// A validation error: the field of a spec that is wrong, and what is wrong with it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct InvalidSpec {
    /// The path of the field, such as `spec.nodeSelector.matchExpressions[0].values`.
    pub field: String,
    /// What is wrong with the field.
    pub problem: String,
}

impl InvalidSpec {
    /// Fails with `problem` at `field` unless `holds` is true.
    pub(crate) fn unless(holds: bool, field: &str, problem: &str) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self { field: format!("spec.{field}"), problem: problem.to_owned() }) }
    }

    /// Fails if `items` contains a duplicate.
    pub(crate) fn distinct<T: Ord>(field: &str, mut items: impl Iterator<Item = T>) -> Result<(), Self> {
        let mut seen = BTreeSet::new();
        Self::unless(items.all(|item| seen.insert(item)), field, "must not repeat a value")
    }

    /// Fails if a list has more than `max` items.
    pub(crate) fn at_most(field: &str, items: usize, max: usize) -> Result<(), Self> {
        Self::unless(items <= max, field, &format!("must have at most {max} items"))
    }
}
