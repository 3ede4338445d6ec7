//! What the four kinds of declaration have in common, so that the same code can parse, compile and report on them all.

use std::{fmt, str::FromStr};

use kube::core::ApiResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString, VariantArray};

use crate::{
    CountOrPercent, DaemonIdentity, DaemonIdentitySpec, IdentityRegistry, IdentityRegistrySpec, InvalidSpec,
    LabelSelector, StartupReceipt, StartupReceiptSpec, TrustBinding, TrustBindingSpec, deserialize::deserialize_spec,
};

/// A kind of declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantArray, Serialize, Deserialize, JsonSchema)]
pub enum Kind {
    IdentityRegistry,
    DaemonIdentity,
    StartupReceipt,
    TrustBinding,
}

// Declarations are compiled in this order, so each kind must rank before the kinds that refer to it.
crate::ranked!(Kind { IdentityRegistry = 0, DaemonIdentity = 1, StartupReceipt = 2, TrustBinding = 3 });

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

impl FromStr for DeclarationKey {
    type Err = strum::ParseError;

    /// Parses `Kind/name`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, name) = text.split_once('/').unwrap_or_default();
        Ok(Self::new(kind.parse()?, name))
    }
}

/// The spec of a declaration of any kind.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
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
            Kind::IdentityRegistry => Self::Registry(deserialize_spec(spec)?),
            Kind::DaemonIdentity => Self::Identity(deserialize_spec(spec)?),
            Kind::StartupReceipt => Self::Receipt(deserialize_spec(spec)?),
            Kind::TrustBinding => Self::Binding(deserialize_spec(spec)?),
        };
        match &spec {
            Self::Registry(registry) => registry.validate()?,
            Self::Identity(identity) => identity.validate()?,
            Self::Binding(binding) => binding.validate()?,
            Self::Receipt(receipt) => receipt.validate()?,
        }
        if let Some(selector) = spec.node_selector() {
            selector.validate("nodeSelector")?;
        }
        Ok(spec)
    }

    /// The declaration's own node selector, if it has one.
    pub fn node_selector(&self) -> Option<&LabelSelector> {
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
