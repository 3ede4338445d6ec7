//! The function that judges each check. `table` joins each check to its function, and `input` has their arguments.

mod budget;
mod conformance;
mod files;
mod identity;
mod init;
mod input;
mod liveness;
mod main_process;
mod program;
mod receipt;
mod table;

pub(super) use budget::{start_began_at, timing};
pub(super) use conformance::{check_profile_files, check_replaced_units, unit_text};
pub use files::staleness_without_receipt;
pub(super) use identity::passing_reason;
pub use input::ReceiptInput;
pub(super) use input::{ConformanceInput, FileInput, IdentityInput, LivenessInput, ProcessInput, Profile};
pub(super) use main_process::main_process;
pub(super) use program::check_idle_program;
pub(super) use table::{CheckFn, all_failures, first_failure, needs_only_files};
