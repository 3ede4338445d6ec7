//! The reporter: it verifies one node's daemons and reports on them, and can change nothing on that node.
//!
//! This crate is the I/O around the decisions in `nodevouch-verify`.
//!
//! - `run` starts the process, and `confine` gives up its privileges. `helper` is a second process, which keeps root.
//! - `reporting` is the main loop. It takes findings from a [`Source`], and writes them through `publish`.
//! - `verifier` is the [`Source`] for a real host. It schedules `identity`, `health`, `registries`, `journal` and
//!   `init_check`.
//! - `identity` has a `monitor` for each of its units, which has `daemon` read and judge it, and `probe` ask it.
//! - `boot_state` keeps what the daemons have loaded in the `state_directory`, for the next reporter.
//! - `observer` serves snapshots to the executor, and `discovery` lists the host's services on request.

mod boot_state;
mod confine;
mod daemon;
mod discovery;
mod error;
mod health;
mod helper;
mod identity;
mod init_check;
mod journal;
mod monitor;
mod observer;
mod probe;
mod publish;
mod reboot_check;
mod registries;
mod reporting;
mod run;
mod source;
mod state_directory;
mod verifier;

pub use discovery::discover;
pub use error::Error;
pub use health::{Endpoints, HealthOptions};
pub use helper::{SUBCOMMAND as HELPER_SUBCOMMAND, run as run_helper};
pub use nodevouch_host::{HostRoot, PrivateSocket};
pub use probe::Prober;
pub use reporting::Reporter;
pub use run::{Options, run};
pub use source::{DeclarationFinding, Source};
pub use verifier::Verifier;
