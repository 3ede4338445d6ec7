//! The reporter: it verifies one node's daemons and reports on them, and can change nothing on that node.
//!
//! This crate is the I/O around the decisions in `nodevouch-verify`.
//!
//! - `run` starts the process, and `confine` gives up its privileges. `helper` is a second process, which keeps root.
//! - `reporting` is the main loop. It takes findings from a [`Source`], and writes them through `publish`.
//! - `verifier` is the [`Source`] for a real host. It schedules `identity`, `health`, `registries`, `journal`,
//!   `init_check`, `reboot_check` and `service_check`.
//! - `identity` has a `monitor` for each of its units, which has `daemon` read and judge it, and `probe` ask it.
//! - `boot_state` and `history` each keep a `state_file` in the `state_directory`, for the next reporter.
//! - `observer` serves snapshots to the executor. `discovery` and `logs` each answer a `request` from the command line.

mod boot_state;
mod confine;
mod daemon;
mod discovery;
mod error;
mod health;
mod helper;
mod history;
mod identity;
mod init_check;
mod journal;
mod logs;
mod monitor;
mod observer;
mod probe;
mod publish;
mod reboot_check;
mod registries;
mod reporting;
mod request;
mod run;
mod service_check;
mod source;
mod state_directory;
mod state_file;
mod verifier;

pub use discovery::discover;
pub use error::Error;
pub use health::{Endpoints, HealthOptions};
pub use helper::{SUBCOMMAND as HELPER_SUBCOMMAND, run as run_helper};
pub use nodevouch_host::{HostRoot, PrivateSocket};
pub use probe::Prober;
pub use reporting::Reporter;
pub use run::{Options, run};
pub use source::{DeclarationFinding, Source, TransitionsView};
pub use verifier::Verifier;
