//! Finds the loosenings in an edit: the changes after which a declaration or the policy asks for less than it did.
//!
//! `nodevouch lint --base`, `nodevouch plan` and the operator's audit trail share these rules. Each spec is taken apart
//! field by field, so a new field does not compile until it has a rule here, or is said to need none.

mod found;
mod identity;
mod policy;
mod receipt_and_binding;
#[cfg(test)]
mod tests;

use nodevouch_api::{Spec, TransitionPolicySpec};

use self::found::Found;
pub use self::found::Loosening;

/// Returns the loosenings of a declaration. `new` is `None` if it is removed.
pub fn of_declaration(old: &Spec, new: Option<&Spec>) -> Vec<Loosening> {
    let Some(new) = new else { return vec![Loosening::removal()] };
    let mut found = Found::default();
    match (old, new) {
        (Spec::Identity(old), Spec::Identity(new)) => identity::compare(old, new, &mut found),
        (Spec::Receipt(old), Spec::Receipt(new)) => receipt_and_binding::compare_receipts(old, new, &mut found),
        (Spec::Binding(old), Spec::Binding(new)) => receipt_and_binding::compare_bindings(old, new, &mut found),
        // A registry's rows have rules of their own, which refuse an edit that would lose one.
        _ => {}
    }
    let old_selector = Vec::from_iter(old.node_selector().cloned());
    if new.node_selector().is_some_and(|selector| !selector.includes(&old_selector)) {
        found.add("nodeSelector", "may select fewer nodes");
    }
    found.raised_limit("maxUnverified", old.max_unverified(), new.max_unverified());
    found.turned_on("allowEmpty", old.allow_empty(), new.allow_empty());
    found.0
}

/// Returns the loosenings of the TransitionPolicy. A policy that does not exist is the default one.
pub fn of_policy(old: &TransitionPolicySpec, new: &TransitionPolicySpec) -> Vec<Loosening> {
    let mut found = Found::default();
    policy::compare(old, new, &mut found);
    found.0
}
