//! The admission webhook. Every replica serves it, and it reads nothing but the request and the key in `seal`.
//!
//! The webhook fails closed. So the chart sends it only what it must see, and an outage of the operator blocks nothing
//! else:
//!
//! - `registry` gets a new IdentityRegistry, a change to one's spec, and a deletion without the annotation for that.
//! - `stamp` gets each new proposal and approval.

mod certificate;
mod registry;
mod server;
mod stamp;

pub(crate) use server::Webhook;
pub use server::WebhookOptions;
