//! The journal's file. Each write replaces the whole file, so a crash leaves either the old journal or the new one.
//!
//! A new file needs free disk space. So a transition first reserves one file for each write that it may need, and each
//! write then reuses one of those.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind, Read},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use nodevouch_api::{Cause, TransitionReason::JournalUnusable};
use nodevouch_model::journal::{DAMAGED_JOURNAL, JOURNAL, Journal};

use crate::files::{replace, replace_through};

const MAX_BYTES: u64 = 16 << 20;
/// What the names of the reserved files start with.
const RESERVED: &str = "journal.reserved-";
const CHECK_DISK: &str = "check the disk of executor.stateDir";

/// Reads and writes the journal's file.
pub(crate) struct Store {
    path: PathBuf,
    damaged_path: PathBuf,
    /// The lock on the journal's directory. It keeps two executors from acting on one node.
    lock: Option<File>,
    /// Whether the last read or write has failed, and that has been logged.
    failing: bool,
}

impl Store {
    pub(crate) fn new(directory: &Path) -> Self {
        Self {
            path: directory.join(JOURNAL),
            damaged_path: directory.join(DAMAGED_JOURNAL),
            lock: None,
            failing: false,
        }
    }

    /// Locks and reads the journal. A damaged journal is an error, and is left as it is for someone to inspect.
    pub(crate) fn open(&mut self) -> Result<Journal, Cause> {
        let bytes = self.read().map_err(|error| self.fault(error, "check executor.stateDir"))?;
        let parsed = bytes.as_deref().map_or(Ok(Journal::default()), Journal::parse);
        let journal = parsed.map_err(|what| self.fault(what, "check the node's daemons, and then propose Resolve"))?;
        self.failing = false;
        Ok(journal)
    }

    fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Takes the lock unless it is held, and returns the file's content if the file exists.
    fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        if self.lock.is_none() {
            DirBuilder::new().recursive(true).mode(0o700).create(self.directory())?;
            let lock = File::open(self.directory())?;
            lock.try_lock().map_err(|_| io::Error::other("another executor has it"))?;
            self.lock = Some(lock);
        }
        let mut bytes = Vec::new();
        match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            file => {
                file?.take(MAX_BYTES).read_to_end(&mut bytes)?;
                Ok(Some(bytes))
            }
        }
    }

    /// Copies the file to [`DAMAGED_JOURNAL`], and returns its content.
    pub(crate) fn set_aside(&mut self) -> Result<Vec<u8>, Cause> {
        let bytes = self.read().map_err(|error| self.fault(error, "check executor.stateDir"))?.unwrap_or_default();
        replace(&self.damaged_path, &bytes, 0o600).map_err(|error| self.fault(error, CHECK_DISK))?;
        Ok(bytes)
    }

    /// Reserves the space for this many writes of a journal that is up to `growth` bytes longer than it is now.
    pub(crate) fn reserve(&mut self, writes: usize, growth: usize) -> Result<(), Cause> {
        let length =
            self.read().map_err(|error| self.fault(error, "check executor.stateDir"))?.map_or(0, |now| now.len());
        let filler = vec![b' '; length + growth];
        let reserved =
            (0..writes).try_for_each(|n| fs::write(self.directory().join(format!("{RESERVED}{n}")), &filler));
        reserved
            .map_err(|error| self.fault(format!("no space can be reserved for the transition: {error}"), CHECK_DISK))
    }

    pub(crate) fn holds_lock(&self) -> bool {
        self.lock.is_some()
    }

    /// Removes the reserved files that are left.
    pub(crate) fn release(&self) {
        for file in self.reserved_files() {
            let _ = fs::remove_file(file);
        }
    }

    /// Read from the disk, because an earlier process may have reserved them.
    fn reserved_files(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let entries = fs::read_dir(self.directory()).into_iter().flatten().flatten();
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(RESERVED)).map(|entry| entry.path())
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<(), Cause> {
        let written = match self.reserved_files().next() {
            Some(reserved) => replace_through(&reserved, &self.path, bytes, 0o600),
            None => replace(&self.path, bytes, 0o600),
        };
        written.map_err(|error| self.fault(error, CHECK_DISK))?;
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
