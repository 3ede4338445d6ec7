//! Startup and shutdown receipts: "this process, in this boot, became active", and later "it stopped in good order".
//!
//! A receipt proves nothing by existing. The reporter counts it only while it matches the live process.
//!
//! ```
//! # #[cfg(all(feature = "io", target_os = "linux"))] {
//! use nodevouch_evidence::receipt::Receipt;
//!
//! # use std::os::unix::fs::PermissionsExt;
//! # let directory = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
//! # let path = directory.path().join("active.json");
//! // Once the daemon is serving. Treat an error as a failure to start.
//! let started = Receipt::of_self("maild", "1.4.2")?;
//! started.write(&path)?;
//! // As the last thing that it does, after it has drained. This writes stopped.json, beside the first.
//! started.stopped("SIGTERM")?.write(&path)?;
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Besides its own two schemas, this module reads the two of the qinglong project, whose design they follow.

#[cfg(all(feature = "io", target_os = "linux"))]
mod observe;
mod schema;
#[cfg(all(feature = "io", target_os = "linux"))]
mod write;

use std::path::{Path, PathBuf};

#[cfg(all(feature = "io", target_os = "linux"))]
pub use observe::{BOOT_ID_VARIABLE, WriteError};
pub use schema::Flaw;
use strum::{EnumString, IntoStaticStr};

/// The most bytes in a receipt's file.
pub const MAX_BYTES: usize = 4096;

const ACTIVE: &str = "active.json";
const STOPPED: &str = "stopped.json";

/// A startup or a shutdown receipt.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Receipt {
    pub name: Name,
    /// The kernel's boot id, in lower case and with hyphens.
    pub boot_id: String,
    /// When the event happened, as time since boot with suspension included.
    pub boot_age_ms: u64,
    pub process_id: u32,
    /// When the process started, in clock ticks since boot. It tells the process from a later one with the same id.
    pub process_start_ticks: u64,
    pub event: Event,
    /// The receipt's own `sha256`, in hex.
    pub digest: String,
}

/// What a receipt calls its daemon.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Name {
    Daemon(String),
    /// qinglong names one installation, which may differ from node to node.
    Instance(String),
}

/// What a receipt records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Started { author: Author, executable: String, version: String },
    Stopped { signal: String, startup_digest: String },
}

/// Who wrote a startup receipt: the daemon itself, or a hook of its unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Author {
    Daemon,
    Hook,
}

impl Receipt {
    /// Whether this is the shutdown receipt of that very start.
    pub fn ends(&self, startup: &Self) -> bool {
        let (Event::Stopped { startup_digest, .. }, Event::Started { .. }) = (&self.event, &startup.event) else {
            return false;
        };
        *startup_digest == startup.digest
            && self.boot_id == startup.boot_id
            && self.process_id == startup.process_id
            && self.process_start_ticks == startup.process_start_ticks
            && self.boot_age_ms > startup.boot_age_ms
    }
}

fn replace_suffix(path: &Path, from: &str, to: &str) -> Option<PathBuf> {
    Some(path.with_file_name(format!("{}{to}", path.file_name()?.to_str()?.strip_suffix(from)?)))
}

/// Returns the path of a startup receipt's shutdown receipt. `None` unless the name ends in `active.json`.
pub fn stopped_path(active: &Path) -> Option<PathBuf> {
    replace_suffix(active, ACTIVE, STOPPED)
}

/// Returns the path of a shutdown receipt's startup receipt. `None` unless the name ends in `stopped.json`.
pub fn active_path(stopped: &Path) -> Option<PathBuf> {
    replace_suffix(stopped, STOPPED, ACTIVE)
}
