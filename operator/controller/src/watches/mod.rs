//! What the operator watches, and how each object becomes an event for the controller.

mod node;
mod objects;
mod start;
mod transitions;

pub use node::node_facts;
pub(crate) use objects::declaration;
pub(crate) use objects::holder;
pub(crate) use start::{Watches, untyped};
pub(crate) use transitions::{approval, policy};
