//! Judges one daemon on one host: whether it is up, has stayed up, and runs the declared program as the declared user.
//!
//! `checks` has the function that judges each [`Check`](nodevouch_api::Check). `judge` builds their inputs, runs them
//! in the table's order, and adds the evidence. [`overrides`] then applies the executor's overrides to the result, and
//! [`unit`](mod@unit) describes the daemon's unit for the executor. The other modules hold what several checks share.

mod account;
pub mod applicability;
mod checks;
mod crashes;
mod dating;
mod describe;
mod finding;
mod history;
mod judge;
mod liveness;
pub mod overrides;
mod presence;
mod receipt_file;
mod runs;
mod staleness;
mod steps;
#[cfg(test)]
mod tests;
mod timing;
pub mod unit;

pub use checks::{ReceiptInput, staleness_without_receipt};
pub use finding::Finding;
pub use history::History;
pub use judge::{LivenessResult, ReceiptSubject, judge_conformance, judge_session};
pub use liveness::{Attempt, ProbeError, RequiredDefaults};
pub use runs::{Runs, StatementCutoff};
pub use staleness::{Baseline, Comparison, LoadedFiles};
pub use steps::{Step, StepResult, step_results, steps};
pub use timing::{RECHECK, SETTLE, STALL};
