//! Compiles declarations into what each node must check.
//!
//! 1. [`Plan::compile`] turns each [`Declaration`] into a [`Target`]: a check spec, its digest, and the nodes that it
//!    selects. `identity`, `receipt` and `binding` build the check specs of their kinds.
//! 2. [`Plan::selecting`] finds the targets of one node, and [`refuse_excess`] removes those that it has no room for.
//! 3. [`report_spec`] makes the spec of that node's NodeReport from them.

mod binding;
mod compile;
mod declaration;
mod digest;
mod excess;
mod identity;
mod partial;
mod per_node;
mod receipt;
mod report;
mod target;
#[cfg(test)]
mod tests;

pub use binding::{Signer, signer, subject};
pub use compile::Plan;
pub use declaration::{Declaration, Declarations};
pub use digest::{
    binding_digest, full_binding_digest, identity_digest, purge_digest, receipt_digest, registry_digest,
    release_digest, spec_digest,
};
pub use excess::refuse_excess;
pub use identity::identity_check_spec;
pub use partial::PartialSpec;
pub use report::{SHORTEST_RENEW_INTERVAL_SECONDS, renew_interval, report_spec};
pub use target::{CheckSpec, Target, can_run_reporter, is_virtual, needs_coverage};
