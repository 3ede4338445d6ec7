//! The journal's file. Each write replaces the whole file, so a crash leaves either the old journal or the new one.

use std::{
    fs::{DirBuilder, File},
    io::{self, ErrorKind, Read},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use nodevouch_api::{Cause, TransitionReason::JournalUnusable};
use nodevouch_model::journal::{JOURNAL, Journal};

use crate::files::replace;

const MAX_BYTES: u64 = 16 << 20;

/// Reads and writes the journal's file.
pub(crate) struct Store {
    path: PathBuf,
    /// The lock on the journal's directory. It is held from the first good read on, so that two executors never act on
    /// one node.
    lock: Option<File>,
    /// Whether the last read or write has failed, and that has been logged.
    failing: bool,
}

impl Store {
    pub(crate) fn new(directory: &Path) -> Self {
        Self { path: directory.join(JOURNAL), lock: None, failing: false }
    }

    /// Locks and reads the journal. A damaged journal is an error, and is left as it is for someone to inspect.
    pub(crate) fn open(&mut self) -> Result<Journal, Cause> {
        let (lock, bytes) = self.read().map_err(|error| self.fault(error, "check executor.stateDir"))?;
        let parsed = bytes.as_deref().map_or(Ok(Journal::default()), Journal::parse);
        let journal =
            parsed.map_err(|what| self.fault(what, "move it away once you have checked the node's daemons"))?;
        self.lock = Some(lock);
        self.failing = false;
        Ok(journal)
    }

    /// Returns the lock, and the file's content if the file exists.
    fn read(&self) -> io::Result<(File, Option<Vec<u8>>)> {
        let directory = self.path.parent().unwrap_or(&self.path);
        DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
        let lock = File::open(directory)?;
        lock.try_lock().map_err(|_| io::Error::other("another executor has it"))?;
        let mut bytes = Vec::new();
        match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok((lock, None)),
            file => {
                file?.take(MAX_BYTES).read_to_end(&mut bytes)?;
                Ok((lock, Some(bytes)))
            }
        }
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<(), Cause> {
        replace(&self.path, bytes, 0o600).map_err(|error| self.fault(error, "check the disk of executor.stateDir"))?;
        self.failing = false;
        Ok(())
    }

    /// Returns the cause to report for a failure, and logs it. The executor retries each second, so only the first
    /// failure in a row is logged.
    fn fault(&mut self, what: impl std::fmt::Display, advice: &str) -> Cause {
        let cause =
            JournalUnusable.because(format!("cannot use the journal {}: {what}; {advice}", self.path.display()));
        if !self.failing {
            tracing::error!("{}", cause.message);
        }
        self.failing = true;
        cause
    }
}
