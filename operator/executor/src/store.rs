//! The journal on disk. Each write replaces the file whole, so a crash leaves the journal before it or the one after.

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

pub(crate) struct Store {
    path: PathBuf,
    /// Held from the first good read on, so that two executors never act on one node.
    lock: Option<File>,
    /// The last read or write has failed, and that has been logged.
    failing: bool,
}

impl Store {
    pub(crate) fn new(directory: &Path) -> Self {
        Self { path: directory.join(JOURNAL), lock: None, failing: false }
    }

    /// Locks and reads the journal. One that is damaged is left for someone to look at.
    pub(crate) fn open(&mut self) -> Result<Journal, Cause> {
        let (lock, bytes) = self.read().map_err(|error| self.fault(error, "check executor.stateDir"))?;
        let parsed = bytes.as_deref().map_or(Ok(Journal::default()), Journal::parse);
        let journal =
            parsed.map_err(|what| self.fault(what, "move it away once you have checked the node's daemons"))?;
        self.lock = Some(lock);
        self.failing = false;
        Ok(journal)
    }

    fn read(&self) -> io::Result<(File, Option<Vec<u8>>)> {
        let directory = self.path.parent().unwrap_or(&self.path);
        DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
        let lock = File::open(directory)?;
        lock.try_lock().map_err(|_| io::Error::other("another executor has it"))?;
        let mut bytes = Vec::new();
        match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok((lock, None)),
            file => file?.take(MAX_BYTES).read_to_end(&mut bytes).map(|_| (lock, Some(bytes))),
        }
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<(), Cause> {
        replace(&self.path, bytes, 0o600).map_err(|error| self.fault(error, "check the disk of executor.stateDir"))?;
        self.failing = false;
        Ok(())
    }

    /// The executor tries again each second, so only the first failure in a row is logged.
    fn fault(&mut self, what: impl std::fmt::Display, cure: &str) -> Cause {
        let cause = JournalUnusable.because(format!("cannot use the journal {}: {what}; {cure}", self.path.display()));
        if !std::mem::replace(&mut self.failing, true) {
            tracing::error!("{}", cause.message);
        }
        cause
    }
}
