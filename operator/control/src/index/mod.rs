//! The operator's view of the cluster: for every node and every declaration, the verdict that counts right now.
//!
//! Objects go into the [`Index`] as they change. [`Index::advance`] then evaluates only the nodes that changed or whose
//! deadline has passed. A verdict is made in three steps:
//!
//! 1. `liveness` decides from the node's Lease whether its report is fresh.
//! 2. `node_state` gives the node a [`NodeVerdict`] for each declaration that selects it.
//! 3. `aggregate` keeps each declaration's verdicts, and `summary` and `details` add them up to a [`Summary`].

mod aggregate;
mod changes;
mod contact;
mod details;
mod interner;
mod liveness;
mod node_state;
mod reboot;
mod renew_interval;
mod shared_keys;
mod store;
mod summary;

pub use changes::KeyChange;
pub use contact::Contact;
pub(crate) use node_state::find_check;
pub use node_state::{JOINING, NodeObjectOp, PendingOp};
pub(crate) use reboot::reboot_finding;
pub use store::{Changes, Index};
pub(crate) use summary::awaiting_renewal;
pub use summary::{NodeVerdict, Summary};
