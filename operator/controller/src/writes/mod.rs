//! Makes the API calls that the controller asks for. Each is made once; the controller's queue retries.

mod canary;
pub(crate) mod node;
mod node_objects;
mod params;
mod perform;
mod pods;
pub(crate) mod rollout;
pub(crate) mod status;

pub use canary::CanaryOptions;
pub(crate) use params::{WRITE_TIMEOUT, patching, posting};
pub(crate) use perform::perform;
