//! The operator's view of the cluster: for every node and every declaration, the verdict that counts right now.
//!
//! Objects go into the [`Index`] as they change. [`Index::advance`] then evaluates only the nodes that changed or whose
//! deadline has passed. A node's report counts only while its Lease shows that the reporter is alive (`liveness`).

mod aggregate;
mod changes;
mod details;
mod fleet;
mod interner;
mod liveness;
mod node_state;
mod renew_interval;
mod summary;

pub use changes::{KeyChange, ProcessChange};
pub use fleet::{Changes, Index};
pub use node_state::{JOINING, NodeObjectOp, PendingOp};
pub(crate) use summary::unheard;
pub use summary::{NodeVerdict, Summary};
