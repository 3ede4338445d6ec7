//! Each declaration's status: what it says (`update`), and when it is written (`reconciler`).

mod reconciler;
mod update;

pub(crate) use reconciler::StatusReconciler;
pub use update::VALID_FOR;
pub(crate) use update::conditions;
