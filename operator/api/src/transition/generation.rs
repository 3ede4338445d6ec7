//! The systemd drop-in that nodevouch manages for a unit. Each version of the drop-in is a numbered generation.

use std::{borrow::Cow, collections::BTreeMap};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How many generations a node keeps for one unit, not counting generation 0.
pub const MAX_GENERATIONS: usize = 5;
const MAX_SETTINGS: usize = 64;
const MAX_NAME: usize = 64;
const MAX_VALUE: usize = 1024;

/// systemd directives and their values. Only sizes are checked here; the catalog of allowed directives and values is
/// checked when a proposal is decided.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, Value>")]
pub struct Settings(pub BTreeMap<String, String>);

/// Accepts booleans and numbers as well as strings, because YAML parses `yes` as a boolean and `65536` as a number.
impl TryFrom<BTreeMap<String, Value>> for Settings {
    type Error = String;

    fn try_from(given: BTreeMap<String, Value>) -> Result<Self, String> {
        if given.len() > MAX_SETTINGS {
            return Err(format!("must have at most {MAX_SETTINGS} directives"));
        }
        let setting = |(name, value): (String, Value)| {
            if name.len() > MAX_NAME {
                return Err(format!("a directive's name must have at most {MAX_NAME} bytes"));
            }
            let text = match value {
                Value::String(text) if text.len() <= MAX_VALUE => text,
                Value::Bool(on) => if on { "yes" } else { "no" }.into(),
                Value::Number(number) => number.to_string(),
                _ => {
                    return Err(format!("{name:?} must be a string of at most {MAX_VALUE} bytes; write \"\" for none"));
                }
            };
            Ok((name, text))
        };
        given.into_iter().map(setting).collect::<Result<_, _>>().map(Self)
    }
}

// A structural schema has no way to say "a string, a number or a boolean".
impl JsonSchema for Settings {
    fn schema_name() -> Cow<'static, str> {
        "Settings".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "maxProperties": MAX_SETTINGS, "x-kubernetes-preserve-unknown-fields": true})
    }
}

/// The generations of one unit's managed drop-in on one node. Generation 0 is the unit with no managed drop-in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Generations {
    /// The number of the generation that is in effect. 0 means that the unit has no managed drop-in.
    pub current: u32,
    /// The generations that the node keeps and can switch to, oldest first. Generation 0 is always available and is not
    /// listed.
    #[schemars(length(max = MAX_GENERATIONS))]
    pub kept: Vec<Generation>,
    /// True if the drop-in on disk differs from the current generation, for example after a manual edit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub edited: bool,
}

/// One version of a unit's managed drop-in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Generation {
    /// The generation's number on this node. Each ApplyChange creates the next higher number.
    pub number: u32,
    /// The generation that this one was derived from or, if that is no longer kept, the nearest ancestor that is.
    pub parent: u32,
    /// True if the daemon has stayed verified for a whole soak period with this generation, which makes it known good.
    pub proven: bool,
    /// All directives that this generation's drop-in sets.
    pub settings: Settings,
}

/// A switch from one generation of a unit's managed drop-in to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GenerationChange {
    /// The generation that must be in effect before the change. An undo restores it.
    pub from: u32,
    /// The generation to put into effect.
    pub to: u32,
    /// All directives that the drop-in sets after the change.
    pub settings: Settings,
}

/// Why a unit cannot have a managed drop-in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum DropInUnsupported {
    NeedsSystemd,
    ReadOnly,
}
