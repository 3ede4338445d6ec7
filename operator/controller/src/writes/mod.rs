//! Makes the API calls that the controller asks for. Each is made once; the controller's queue retries.

mod drain;
pub(crate) mod node;
mod node_objects;
mod params;
mod perform;
pub(crate) mod rollout;
mod status;

pub(crate) use params::WRITE_TIMEOUT;
pub(crate) use perform::perform;
