//! What the operator, the reporter, the executor and the CLI share in dealing with Kubernetes: a client, calls with
//! timeouts, watches that say when they are synced, probes, sealed replies, and the signal to stop.

mod client;
mod error;
mod http;
mod probes;
mod process;
mod proxy;
mod sealed;
mod watch;

pub use client::{connect, connect_as, connect_without_retries, each, each_matching, json_patch, within};
pub use error::Error;
pub use http::{metrics_response, serve_http, serve_over};
pub use probes::Probes;
pub use process::{instance_id, termination};
pub use sealed::{ReplyKey, seal};
pub use watch::{Change, Watch};
