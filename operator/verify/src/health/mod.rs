//! Admission: which signed statements count, and the verdict that follows for each TrustBinding.
//!
//! A statement is matched to a binding by its subject. It must then pass that binding's keys and releases, the node's
//! clock, and the chain of statements admitted before. A refused statement changes no verdict, deadline or replay
//! floor.
//!
//! - `admissions` runs those steps for all the bindings of a node.
//! - `binding` authenticates a statement, and gives one binding's verdict. `keys` has its keys.
//! - `chain` refuses replays, and has the record that is stored on disk.
//! - `limiter` and `sessions` serve the transports: rate limits, and RUDP.

mod admissions;
mod binding;
mod chain;
mod keys;
mod limiter;
mod sessions;
#[cfg(test)]
mod tests;

pub use admissions::Admissions;
pub use binding::BindingFinding;
pub use chain::Record;
pub use limiter::Limiter;
pub use sessions::{Reception, Sessions};
