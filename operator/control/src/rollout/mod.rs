//! Moves each proposal from node to node. [`Rollouts::step`] reads the objects as last seen, and returns the writes
//! that follow. It remembers only what is safe to lose, and each write names the version that it was decided from, so
//! any replica can take over.
//!
//! A node's transition passes three objects, and a stale view of any of them can only fail its write:
//!
//! 1. The [`Slots`] get the node. That one object bounds the whole fleet.
//! 2. The proposal's status lists the node as running. So no node starts after a failure, a pause or a cancel.
//! 3. The node's NodeTransition gets the intent. The executor acts only once it has seen its own `Acting` beside that
//!    intent, and the operator withdraws an intent only from a version without it.
//!
//! The slot is given back only when the NodeTransition shows an outcome or a withdrawal, and the node's init system
//! has finished its job.
//!
//! To follow one step, begin at `step`. For each proposal that calls `proposal`, which uses:
//!
//! - `transition` to find how each running node stands, and to write its intent;
//! - `review` to find whether the proposal may go on, with `need` for what it has to do on a node, and `access` for
//!   what its users may do;
//! - `allocator` and `topology` to find how many more nodes may start, and `drain` to prepare one;
//! - `proof` to check what a node can do once its executor has succeeded, with `soak` for several daemons or a reboot;
//! - `conclusion` and `audit` to make the proposal's new status and its audit lines, and `node_sets` to keep that
//!   status small.
//!
//! `repair` and `unattended` make the operator's own proposals, and `unattributed` holds rollouts while a daemon is
//! being restarted by something else. All of these see the nodes only through the [`Nodes`] trait.

mod access;
mod allocator;
mod audit;
mod conclusion;
mod drain;
mod effect;
mod executors;
mod from_index;
mod memory;
mod need;
mod node_sets;
mod now;
mod objects;
mod order;
mod pods;
mod proof;
mod proposal;
mod quiet;
mod reboot;
mod repair;
mod review;
mod running;
mod slots;
mod soak;
mod step;
#[cfg(test)]
mod tests;
mod topology;
mod transition;
mod unattended;
pub(crate) mod unattributed;
mod view;
mod work;

pub use access::{AccessCache, AccessReview};
pub use effect::Effect;
pub use executors::ExecutorPod;
pub(crate) use memory::CallResult;
pub use now::Now;
pub use objects::{PolicyAndApprovals, Proposal, RolloutObject, Rollouts, Stops, Transition};
pub use pods::{Canary, PodFacts, PodId, PodList, PodOwner, PodPhase};
pub use repair::Repairs;
pub use slots::{Slot, Slots};
pub use view::{Coverage, Daemon, DaemonView, DeclarationView, NodeView, Nodes, Registry, Seen, Unavailable};
