//! Judges a run from its [`Record`]. It shares no code with the product.

mod actions;
mod leaks;
mod record;
mod taints;
mod verdicts;

pub use self::{leaks::peaks, record::*};

/// Every rule that the run has broken. `slack` is added to the bound on detection.
pub fn violations(record: &Record, slack: f64) -> Vec<String> {
    let bound = DETECTION + slack;
    [
        verdicts::violations(record, bound),
        taints::violations(record, bound),
        actions::violations(record, bound),
        leaks::violations(record),
    ]
    .concat()
}
