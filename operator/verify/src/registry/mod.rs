//! Checks one host against an IdentityRegistry.
//!
//! - [`preflight`] says whether the host's accounts agree with the table.
//! - [`provision`] says whether the table may be put on the host, and whether all of it is there.
//! - [`purge`] decides when nothing is left of a row.

pub mod preflight;
pub mod provision;
pub mod purge;
#[cfg(test)]
mod tests;
