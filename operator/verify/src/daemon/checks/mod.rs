//! The function that judges each check. `table` says which belongs to which, and `input` has what they are given.

mod budget;
mod conformance;
mod identity;
mod init;
mod input;
mod main_process;
mod program;
mod receipt;
mod table;

pub(super) use budget::{began, timing};
pub(super) use conformance::{profile_files, replaced, unit_text};
pub(super) use identity::passing_reason;
pub use input::ReceiptInput;
pub(super) use input::{ConformanceInput, FileInput, IdentityInput, ProcessInput, Profile};
pub(super) use main_process::main_process;
pub(super) use table::{Judgement, first_failure};
