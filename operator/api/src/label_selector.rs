//! The label selector with which declarations and proposals choose Nodes and pods.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    InvalidSpec,
    text::{LABEL_KEY, LabelKey, LabelValue},
};

/// An object's labels.
pub type Labels = BTreeMap<String, String>;

const MAX_TERMS: usize = 32;
const MAX_VALUES: usize = 256;
const VALUES_RULE: &str = "In and NotIn need values, and Exists and DoesNotExist take none";

/// A Kubernetes label selector. An object must match every term.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LabelSelector {
    /// A map of labels. An object must have all of them, with these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, LabelValue>", extend("maxProperties" = MAX_TERMS))]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": format!("self.all(key, size(key) <= 317 && key.matches(r'{LABEL_KEY}'))"),
        "message": "each key must be a label key, such as pool or example.com/pool",
    }]))]
    match_labels: BTreeMap<LabelKey, LabelValue>,
    /// A list of label requirements. An object must meet all of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_TERMS))]
    match_expressions: Vec<Requirement>,
}

/// A requirement on the value of one label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    "fieldPath": ".values",
    "message": VALUES_RULE,
}]))]
struct Requirement {
    /// The label key that the requirement applies to.
    key: LabelKey,
    /// How the label must relate to values: In, NotIn, Exists or DoesNotExist.
    operator: Operator,
    /// The label values. Must be non-empty for In and NotIn, and empty for Exists and DoesNotExist.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_VALUES))]
    values: Vec<LabelValue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl LabelSelector {
    /// Whether an object with these labels is selected.
    pub fn matches(&self, labels: &Labels) -> bool {
        let equal = |(key, value): (&LabelKey, &LabelValue)| labels.get(&**key).is_some_and(|found| *found == **value);
        self.match_labels.iter().all(equal) && self.match_expressions.iter().all(|term| term.matches(labels))
    }

    /// Whether this selector matches every object that matches all of `others`.
    pub fn includes(&self, others: &[Self]) -> bool {
        let theirs: Vec<_> = others.iter().flat_map(Self::requirements).collect();
        self.requirements().all(|own| {
            let on_key: Vec<_> = theirs.iter().filter(|their| their.key == own.key).collect();
            // The label is absent, has a value that some requirement names, or has any other value.
            let named = on_key.iter().flat_map(|their| &their.values).chain(&own.values).map(|value| Some(&**value));
            // "?" stands for that other value, since no label can have it.
            let mut cases = named.chain([None, Some("?")]);
            cases.all(|value| own.accepts(value) || !on_key.iter().all(|their| their.accepts(value)))
        })
    }

    /// Every term, with each of `matchLabels` as the requirement that it stands for.
    fn requirements(&self) -> impl Iterator<Item = Requirement> {
        let of_label = |(key, value): (&LabelKey, &LabelValue)| Requirement {
            key: key.clone(),
            operator: Operator::In,
            values: vec![value.clone()],
        };
        self.match_labels.iter().map(of_label).chain(self.match_expressions.iter().cloned())
    }

    /// `field` is where the selector is in the spec, for the error.
    pub(crate) fn validate(&self, field: &str) -> Result<(), InvalidSpec> {
        InvalidSpec::at_most(&format!("{field}.matchLabels"), self.match_labels.len(), MAX_TERMS)?;
        InvalidSpec::at_most(&format!("{field}.matchExpressions"), self.match_expressions.len(), MAX_TERMS)?;
        self.match_expressions.iter().enumerate().try_for_each(|(index, term)| {
            let field = format!("{field}.matchExpressions[{index}].values");
            InvalidSpec::at_most(&field, term.values.len(), MAX_VALUES)?;
            let takes_none = match term.operator {
                Operator::Exists | Operator::DoesNotExist => true,
                Operator::In | Operator::NotIn => false,
            };
            InvalidSpec::ensure(takes_none == term.values.is_empty(), &field, VALUES_RULE)
        })
    }
}

impl Requirement {
    fn matches(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(&*self.key).map(String::as_str))
    }

    /// Whether the requirement holds if its label has this value, or is absent.
    fn accepts(&self, found: Option<&str>) -> bool {
        let listed = || found.is_some_and(|found| self.values.iter().any(|value| **value == *found));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => found.is_some(),
            Operator::DoesNotExist => found.is_none(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_selector_includes_only_those_that_can_match_nothing_more() {
        let term = |operator, values: &[&str]| json!({"matchExpressions": [{"key": "pool", "operator": operator, "values": values}]});
        let gpu = json!({"matchLabels": {"pool": "gpu"}});
        for (wide, narrow) in [
            (json!({}), gpu.clone()),
            (term("In", &["cpu", "gpu"]), gpu.clone()),
            (term("Exists", &[]), gpu.clone()),
            (term("NotIn", &["cpu"]), gpu.clone()),
            (term("NotIn", &["cpu"]), term("NotIn", &["cpu", "gpu"])),
            (term("NotIn", &["cpu"]), term("DoesNotExist", &[])),
            (gpu, json!({"matchLabels": {"pool": "gpu", "zone": "a"}})),
        ] {
            let [wide, narrow] = [wide, narrow].map(|selector| [LabelSelector::deserialize(selector).unwrap()]);
            assert!(wide[0].includes(&narrow) && narrow[0].includes(&narrow), "{wide:?} {narrow:?}");
            assert!(!narrow[0].includes(&wide), "{wide:?} {narrow:?}");
        }
    }

    #[test]
    fn a_selector_needs_every_term_to_match() {
        let labels = Labels::from([("pool".into(), "gpu".into())]);
        let term = |key, operator, values: &[&str]| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
        for (selector, matches) in [
            (json!({}), true),
            (json!({"matchLabels": {"pool": "gpu"}}), true),
            (json!({"matchLabels": {"pool": "gpu", "zone": "a"}}), false),
            (term("pool", "In", &["cpu", "gpu"]), true),
            (term("zone", "In", &["a"]), false),
            (term("pool", "NotIn", &["gpu"]), false),
            (term("zone", "NotIn", &["a"]), true),
            (term("pool", "Exists", &[]), true),
            (term("pool", "DoesNotExist", &[]), false),
        ] {
            assert_eq!(LabelSelector::deserialize(&selector).unwrap().matches(&labels), matches, "{selector}");
        }
    }
}
