//! Admission: which signed statements count, and the verdict that follows for each TrustBinding.
//!
//! A statement is matched to a binding by its subject. It must then pass that binding's keys and releases, the node's
//! clock, and the chain of statements admitted before. A refused statement changes no verdict, deadline or replay
//! floor.
//!
//! - `admissions` runs those steps for all the bindings of a node.
//! - `binding` authenticates a statement, and gives one binding's verdict. `keys` has its keys.
//! - `chain` refuses replays, and has the record that is stored on disk.
//! - `projector` signs what is admitted, and `projections` holds the result for serving.
//! - `sessions` receives statements over RUDP, and `query_server` serves projections over it. Both use `inbox`.
//! - `limiter` has the transports' rate limits.

mod admissions;
mod binding;
mod chain;
mod inbox;
mod keys;
mod limiter;
mod projections;
mod projector;
mod query_server;
mod sessions;
#[cfg(test)]
mod tests;

pub use admissions::Admissions;
pub use binding::BindingFinding;
pub use chain::Record;
pub use limiter::Limiter;
pub use projections::Projections;
pub use projector::Projector;
pub use query_server::QueryServer;
pub use sessions::{Reception, Sessions};
