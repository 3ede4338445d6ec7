//! The reporter's decisions, with no I/O and no clock: facts and time go in, and verdicts and deadlines come out.
//!
//! - [`daemon`] runs the checks of a DaemonIdentity and its StartupReceipts.
//! - [`health`] decides which signed statements count for a TrustBinding.
//! - [`registry`] checks a host's accounts against an IdentityRegistry.
//! - [`reporting`] decides what the reporter publishes, and when it may renew its Lease.
//! - [`history`] decides what goes into the node's history.
//! - [`epochs`] decides when evidence that the executor has been given no longer counts.

pub mod daemon;
pub mod epochs;
pub mod health;
pub mod history;
pub mod registry;
pub mod reporting;
