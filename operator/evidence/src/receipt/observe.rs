//! Makes receipts from what the kernel says. Of all that is read here, `ProcSubset=pid` hides only the boot id.

use std::{env, fs, io, path::PathBuf, time::Duration};

use procfs::{FromRead, process::Stat};
use rustix::time::{ClockId, clock_gettime};

use super::{Author, Event, Flaw, Name, Receipt, schema};
use crate::{InvalidField, statement::validate_identifier};

/// The variable in which a unit that hides `/proc/sys` gives the boot id: `Environment=NODEVOUCH_BOOT_ID=%b`.
pub const BOOT_ID_VARIABLE: &str = "NODEVOUCH_BOOT_ID";

/// Why no receipt was written. The one that was there before is untouched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    #[error("cannot find the boot id; under ProcSubset=pid, set Environment=NODEVOUCH_BOOT_ID=%b")]
    NoBootId,
    #[error("cannot read process {0}: {1}")]
    Process(u32, io::Error),
    #[error(transparent)]
    Invalid(#[from] InvalidField),
    #[error("the receipt {0}")]
    Flawed(#[from] Flaw),
    #[error("only a startup receipt of this boot can be followed by a shutdown receipt")]
    NotStarted,
    #[error("{0:?} {1}")]
    Unsafe(PathBuf, &'static str),
    #[error("cannot write {0:?}: {1}")]
    Io(PathBuf, io::Error),
}

fn this_boot() -> Result<String, WriteError> {
    let id = env::var(BOOT_ID_VARIABLE).ok().or_else(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").ok());
    id.and_then(|id| schema::boot_id(id.trim())).ok_or(WriteError::NoBootId)
}

fn boot_age_ms() -> u64 {
    Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default().as_millis() as u64
}

fn start_ticks(pid: u32) -> io::Result<u64> {
    let stat = Stat::from_read(&fs::read(format!("/proc/{pid}/stat"))?[..]).map_err(io::Error::other)?;
    Ok(stat.starttime)
}

impl Receipt {
    /// Makes a startup receipt which says that this process is serving, as of now.
    pub fn of_self(daemon: &str, version: &str) -> Result<Self, WriteError> {
        Self::observe(std::process::id(), Author::Daemon, daemon, version)
    }

    /// Makes a startup receipt which says that another process has started, as of now. It is for a hook.
    pub fn of_process(pid: u32, daemon: &str, version: &str) -> Result<Self, WriteError> {
        Self::observe(pid, Author::Hook, daemon, version)
    }

    fn observe(process_id: u32, author: Author, daemon: &str, version: &str) -> Result<Self, WriteError> {
        validate_identifier("daemon's name", daemon)?;
        let unreadable = |error| WriteError::Process(process_id, error);
        let process_start_ticks = start_ticks(process_id).map_err(unreadable)?;
        let executable = fs::read_link(format!("/proc/{process_id}/exe")).map_err(unreadable)?;
        let event = Event::Started { author, executable: executable.to_string_lossy().into(), version: version.into() };
        let name = Name::Daemon(daemon.into());
        let boot_id = this_boot()?;
        Self {
            name,
            boot_id,
            boot_age_ms: boot_age_ms(),
            process_id,
            process_start_ticks,
            event,
            digest: String::new(),
        }
        .sealed()
    }

    /// Makes the shutdown receipt that ends this startup receipt, as of now. `signal` is what asked for the stop.
    pub fn stopped(&self, signal: &str) -> Result<Self, WriteError> {
        validate_identifier("signal", signal)?;
        if !matches!(self.event, Event::Started { .. }) || self.boot_id != this_boot()? {
            return Err(WriteError::NotStarted);
        }
        let event = Event::Stopped { signal: signal.into(), startup_digest: self.digest.clone() };
        // A stop within the millisecond of the start must still be later than it.
        Self { event, boot_age_ms: boot_age_ms().max(self.boot_age_ms.saturating_add(1)), ..self.clone() }.sealed()
    }

    /// Encodes the receipt and parses it again. That fills in its digest, and shows that a reader will accept it.
    fn sealed(self) -> Result<Self, WriteError> {
        Ok(Self::parse(&self.encode())?)
    }
}
