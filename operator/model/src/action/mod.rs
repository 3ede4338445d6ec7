//! What each action of a proposal needs, and what it does to a host.
//!
//! Decisions, rollouts and the executor read [`ActionTraits`] and [`HostOp`], not the action. So an action that does
//! what an existing [`HostOp`] does needs only its row in `table`. A new [`HostOp`] does not compile until the operator
//! and the executor each say how they decide it, admit it, carry it out and prove it.

mod host_op;
mod table;

pub use host_op::{GenerationTarget, HostOp, JournalOp};
pub use table::{ActionTraits, Capability, Deploys};
