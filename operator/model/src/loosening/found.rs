//! A loosening, and the comparisons that find one in a field.

use std::fmt::{self, Display};

use nodevouch_api::{CountOrPercent, printable};

/// One way in which an edit asks for less.
#[derive(Clone, Debug, PartialEq)]
pub struct Loosening {
    /// The field, such as `spec.gate`. Empty if the whole object is removed.
    pub field: String,
    /// What has happened to the field, such as `goes from Continuous to Audit`.
    change: String,
}

impl Loosening {
    pub(super) fn removal() -> Self {
        Self { field: String::new(), change: "is removed".into() }
    }
}

impl Display for Loosening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = if self.field.is_empty() { "it" } else { &self.field };
        write!(f, "{subject} {}", self.change)
    }
}

/// Collects the loosenings of one spec.
#[derive(Default)]
pub(super) struct Found(pub(super) Vec<Loosening>);

impl Found {
    pub(super) fn add(&mut self, field: &str, change: impl AsRef<str>) {
        self.0.push(Loosening { field: format!("spec.{field}"), change: printable(change.as_ref(), 400) });
    }

    pub(super) fn lowered<T: PartialOrd + Display>(&mut self, field: &str, old: T, new: T) {
        if new < old {
            self.add(field, format!("goes from {old} to {new}"));
        }
    }

    pub(super) fn raised<T: PartialOrd + fmt::Debug>(&mut self, field: &str, old: T, new: T) {
        if new > old {
            self.add(field, format!("goes from {old:?} to {new:?}").replace(" 0ns ", " 0s "));
        }
    }

    /// For a limit on nodes. A count and a percentage cannot be compared without the number of nodes, so both are tried
    /// on a small fleet and on a huge one.
    pub(super) fn raised_limit(&mut self, field: &str, old: CountOrPercent, new: CountOrPercent) {
        if [10, 1_000_000].into_iter().any(|nodes| new.of(nodes).min(nodes) > old.of(nodes).min(nodes)) {
            self.add(field, format!("goes from {old} to {new}"));
        }
    }

    pub(super) fn turned_on(&mut self, field: &str, old: bool, new: bool) {
        if new && !old {
            self.add(field, "is turned on");
        }
    }

    pub(super) fn turned_off(&mut self, field: &str, old: bool, new: bool) {
        if old && !new {
            self.add(field, "is turned off");
        }
    }

    pub(super) fn removed<T>(&mut self, field: &str, old: &Option<T>, new: &Option<T>) {
        if old.is_some() && new.is_none() {
            self.add(field, "is removed");
        }
    }

    /// For a field that says what is checked. With another value, what it named before is no longer checked.
    pub(super) fn replaced<T: PartialEq + Display>(&mut self, field: &str, old: &Option<T>, new: &Option<T>) {
        self.removed(field, old, new);
        if let (Some(old), Some(new)) = (old, new)
            && old != new
        {
            self.add(field, format!("goes from {old} to {new}"));
        }
    }

    /// For a list in which each item asks for something.
    pub(super) fn lost<T: PartialEq + Display>(&mut self, field: &str, old: impl Items<T>, new: impl Items<T>) {
        if let Some(items) = difference(old, new) {
            self.add(field, format!("loses {items}"));
        }
    }

    /// For a list in which each item allows something.
    pub(super) fn gained<T: PartialEq + Display>(&mut self, field: &str, old: impl Items<T>, new: impl Items<T>) {
        if let Some(items) = difference(new, old) {
            self.add(field, format!("gains {items}"));
        }
    }
}

pub(super) trait Items<T>: IntoIterator<Item = T> {}
impl<T, I: IntoIterator<Item = T>> Items<T> for I {}

/// Lists the items that only `one` has. `None` if there are none.
fn difference<T: PartialEq + Display>(one: impl Items<T>, other: impl Items<T>) -> Option<String> {
    let other = Vec::from_iter(other);
    let only: Vec<_> = one.into_iter().filter(|item| !other.contains(item)).map(|item| item.to_string()).collect();
    (!only.is_empty()).then(|| only.join(", "))
}
