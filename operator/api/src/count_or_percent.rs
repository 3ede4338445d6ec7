//! A number of nodes, written as a count or as a percentage.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const TOLERANCE_RULE: &str = "must be a count from 0 to 1000000, or a percentage from 0% to 100%";

/// A number of nodes, as a count or a percentage. Used for `maxUnverified` and `maxUnavailable`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum CountOrPercent {
    Count(u32),
    Percent(u32),
}

impl CountOrPercent {
    /// The limit for a total of `nodes`. A percentage is rounded down, so the limit never exceeds it.
    pub fn of(self, nodes: u32) -> u32 {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => nodes.saturating_mul(percent) / 100,
        }
    }
}

impl fmt::Display for CountOrPercent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl TryFrom<Value> for CountOrPercent {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let count = value.as_u64().and_then(|n| u32::try_from(n).ok()).filter(|n| *n <= 1_000_000).map(Self::Count);
        let percent = || (0..=100).map(Self::Percent).find(|percent| Value::from(*percent) == value);
        count.or_else(percent).ok_or_else(|| format!("{TOLERANCE_RULE}, but is {value}"))
    }
}

impl From<CountOrPercent> for Value {
    fn from(tolerance: CountOrPercent) -> Self {
        match tolerance {
            CountOrPercent::Count(count) => count.into(),
            CountOrPercent::Percent(percent) => format!("{percent}%").into(),
        }
    }
}

impl JsonSchema for CountOrPercent {
    fn schema_name() -> Cow<'static, str> {
        "MaxUnverified".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "x-kubernetes-validations": [{
                "rule": "type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^(100|[1-9]?[0-9])%$')",
                "message": TOLERANCE_RULE,
            }],
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_percentage_rounds_down() {
        let tolerance = CountOrPercent::try_from(json!("10%")).unwrap();
        assert_eq!([9, 10, 19, 5000].map(|nodes| tolerance.of(nodes)), [0, 1, 1, 500]);
    }
}
