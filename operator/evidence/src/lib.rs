//! Signed health for a host daemon, and the other formats of nodevouch's evidence. This crate knows nothing of
//! Kubernetes.
//!
//! A daemon signs what it says of its own health, and sends that to the reporter on its node. A statement counts only
//! if it is signed by the key that a TrustBinding names. Make a key with `nodevouch keygen`, and then:
//!
//! ```
//! use nodevouch_evidence::{Health, Publisher, SigningKey, Subject};
//!
//! # fn queue_is_moving() -> bool { true }
//! # let directory = tempfile::tempdir()?;
//! # let key_file = directory.path().join("health.key");
//! # std::fs::write(&key_file, SigningKey::generate()?.to_pem())?;
//! let subject = Subject::new("maild", "acme.maild.health.v1", "maild-{node}")?;
//! let publishing = Publisher::new(SigningKey::load(key_file)?, subject).spawn(|| {
//!     if queue_is_moving() { Health::active() } else { Health::degraded("the queue is stuck") }
//! })?;
//! // Serve. The publisher runs on a thread of its own, for as long as `publishing` lives.
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An async daemon uses [`Publisher::run`], with any runtime. [`receipt`] is for proving how it started and stopped.
//!
//! The statement, the projection and the datagram transport are the formats of GameCult's Idunn.

mod digest;
#[cfg(feature = "io")]
mod input;
mod key;
#[cfg(feature = "io")]
mod key_file;
pub mod projection;
#[cfg(all(feature = "io", unix))]
mod publisher;
pub mod query;
pub mod receipt;
mod refusal;
pub mod rudp;
mod statement;
mod wire;

pub use digest::{Digest, Hasher};
#[cfg(feature = "io")]
pub use input::open_input;
pub use key::{KeyError, PublicKey, SigningKey};
#[cfg(feature = "io")]
pub use key_file::KeyFileError;
#[cfg(all(feature = "io", unix))]
pub use publisher::{Health, PublishError, Publisher, Publishing};
pub use refusal::Refusal;
pub use statement::{InvalidField, Received, Release, State, Statement, Subject};

/// Where the reporter listens. Each frame, either way, is a big-endian `u32` length and that many bytes.
pub const SOCKET: &str = "/run/nodevouch/health.sock";
/// The file beside the socket in which the reporter gives its Node's name.
pub const NODE_NAME_FILE: &str = "node-name";
/// In a source runtime, this stands for the Node's name.
pub const NODE: &str = "{node}";
/// The most bytes in one frame on the socket.
pub const MAX_FRAME: usize = 4096;
/// The reporter's answer to a statement that counts. Any other answer is a [`Refusal`].
pub const ADMITTED: &str = "admitted";
