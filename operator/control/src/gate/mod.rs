//! The node gate: which Nodes have the taint, and what their `DaemonsVerified` condition says.
//!
//! A verdict reaches a Node in four steps:
//!
//! 1. `daemons` finds the gated daemons, and gives each its worst [`State`] on the node, from the index's verdicts for
//!    its identity, its receipts and its bindings.
//! 2. `node` decides from those states whether the Node should have the taint, and what its condition should say.
//! 3. `gates` checks that against the `cap` on how many Nodes the gate may take out of service.
//! 4. `reconciler` queues a patch for each Node that differs.
//!
//! A Node that has the taint keeps it for as long as a gated daemon is unproven. Tainting a Node that is in service
//! takes more: a failure, a stop, or an Unknown that has outlasted the grace period; and room under the cap. A Node
//! that shuts down or is lost is tainted at once, so that the taint is there when it comes back. Whatever must outlive
//! an operator is stored on the Node itself.

mod cap;
mod daemons;
mod gates;
mod node;
mod reconciler;
mod state;
#[cfg(test)]
mod tests;

pub use gates::{GateLimits, Gates};
pub(crate) use reconciler::GateReconciler;
pub use state::State;
