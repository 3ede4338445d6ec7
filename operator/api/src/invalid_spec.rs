//! The error for a spec that fails validation, and the checks that most kinds need.

use std::collections::BTreeSet;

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
    pub(crate) fn ensure(holds: bool, field: &str, problem: &str) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self { field: format!("spec.{field}"), problem: problem.to_owned() }) }
    }

    /// Fails if `items` contains a duplicate.
    pub(crate) fn distinct<T: Ord>(field: &str, mut items: impl Iterator<Item = T>) -> Result<(), Self> {
        let mut seen = BTreeSet::new();
        Self::ensure(items.all(|item| seen.insert(item)), field, "must not repeat a value")
    }

    /// Fails if a list has more than `max` items.
    pub(crate) fn at_most(field: &str, items: usize, max: usize) -> Result<(), Self> {
        Self::ensure(items <= max, field, &format!("must have at most {max} items"))
    }
}
