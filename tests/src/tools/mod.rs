//! The lab's tools: from PATH, else from its cache, which it fills without installing anything on the machine.

mod cache;
mod debian;
mod locate;
mod python;
pub mod releases;
mod tool;

pub(crate) use cache::{cached, on_path};
pub(crate) use debian::{Program, debian};
pub use debian::{lua, prometheus};
pub use python::python;
pub(crate) use tool::kubernetes_version;
pub use tool::{OLDEST, Tool, is_oldest};
