//! Durations in specs.

use std::{str::FromStr, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::DurationText;

/// A duration in the Kubernetes format, such as `500ms`, `15s` or `1m30s`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct DurationString(DurationText);

impl DurationString {
    /// The duration in milliseconds.
    pub fn millis(&self) -> u64 {
        let numbers = self.0.split(char::is_alphabetic).filter(|number| !number.is_empty());
        let units = self.0.split(|c: char| !c.is_alphabetic()).filter(|unit| !unit.is_empty());
        let millis = |(number, unit): (&str, &str)| {
            let unit = match unit {
                "h" => 3_600_000.0,
                "m" => 60_000.0,
                "s" => 1000.0,
                _ => 1.0,
            };
            (number.parse::<f64>().unwrap_or_default() * unit).round() as u64
        };
        numbers.zip(units).map(millis).sum()
    }

    /// The same value as a [`Duration`].
    pub fn duration(&self) -> Duration {
        Duration::from_millis(self.millis())
    }
}

impl FromStr for DurationString {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_owned().try_into().map(Self)
    }
}

/// Declares a marker type whose schema is that of a [`DurationString`] with a minimum and a maximum, for
/// `#[schemars(with)]`.
macro_rules! bounded {
    ($name:ident, $least:literal, $most:literal, $message:expr) => {
        struct $name;

        impl JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                let rule = format!(
                    "self.matches(r'{}') && duration(self) >= duration('{}') && duration(self) <= duration('{}')",
                    $crate::text::DURATION,
                    $least,
                    $most
                );
                let message = format!("{}, with its unit", $message);
                schemars::json_schema!({
                    "type": "string",
                    "maxLength": 32,
                    "x-kubernetes-validations": [{"rule": rule, "message": message}],
                })
            }
        }
    };
}
pub(crate) use bounded;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_the_sum_of_its_parts() {
        let millis = |text: &str| text.parse::<DurationString>().map(|duration| duration.millis()).ok();
        assert_eq!(["250ms", "1.1s", "1m30s", "1h0m5ms"].map(millis), [250, 1100, 90_000, 3_600_005].map(Some));
        assert_eq!(["", "15", "-1s", "1d", "1 s"].map(millis), [None; 5]);
    }
}
