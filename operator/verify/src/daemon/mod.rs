//! Judges one daemon on one host: is it there, has it stayed up, and is it the declared account and the declared program.
//!
//! `checks` has the function that judges each [`Check`](nodevouch_api::Check). `judge` gathers what they need, runs them
//! in the table's order, and adds the evidence. The other modules hold what several checks share.

mod account;
mod checks;
mod crashes;
mod dating;
mod describe;
mod finding;
mod history;
mod judge;
pub mod overrides;
mod presence;
mod receipt_file;
mod steps;
#[cfg(test)]
mod tests;
mod timing;
pub mod unit;

pub use checks::ReceiptInput;
pub use finding::Finding;
pub use history::History;
pub use judge::{Subject, judge_session};
pub use steps::{Step, steps};
pub use timing::{RECHECK, SETTLE, STALL};
