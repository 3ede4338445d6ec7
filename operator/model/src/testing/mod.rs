//! Fixtures that the tests of several crates share.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod basics;
pub mod registry;

pub use basics::{Change, at, binding, clocks, declare, key, merged, wall};
pub use registry::{acme, check_spec, hardened};
