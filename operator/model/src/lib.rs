//! What the operator, the reporter and the executor must agree on. There is no I/O and no clock here.
//!
//! The decisions of the three programs are in `nodevouch-control`, `nodevouch-verify` and `nodevouch-execute`. Each of
//! those depends on this crate, and none on another.
//!
//! - [`plan`] compiles declarations into what each node must check.
//! - [`loosening`] finds the edits that make a declaration ask for less.
//! - [`facts`] are what is read from a host, and [`init`] lists the init systems that they can come from.
//! - [`registry`] validates the table of accounts, and says what the table puts on a host.
//! - [`unit_file`] reads unit files as systemd does, and [`conformance`] judges their directives.
//! - [`action`] is the table of what each action of a proposal needs and does.
//! - [`change`] is what may be set in a unit's managed drop-in, and that drop-in's generations.
//! - [`journal`] is the executor's record, which the reporter reads too.
//! - [`observer`] is the link over which the reporter gives the executor its evidence.

pub mod action;
pub mod allowlist;
pub mod cgroup;
pub mod change;
pub mod conformance;
pub mod diagnostic;
pub mod facts;
pub mod init;
pub mod interpreters;
pub mod journal;
pub mod kernels;
pub mod known_files;
pub mod known_programs;
pub mod known_units;
pub mod loosening;
pub mod node_pools;
pub mod observer;
pub mod plan;
pub mod registry;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod time;
pub mod timeouts;
pub mod trust;
pub mod unit_file;

pub use time::{Clocks, Moment, whole_seconds};
