//! The executor's copy of its journal, which may be ahead of the file on disk.

use std::collections::BTreeMap;

use nodevouch_api::{Cause, Generation, TransitionReason::JournalUnusable};
use nodevouch_model::journal::{InFlight, Journal, JournalEvent, JournalState, NodeOverrides};

/// The journal in memory, with what is left to write.
#[derive(Debug, Default)]
pub(crate) struct BufferedJournal {
    /// Every event that has been appended, even one that the disk does not have yet.
    journal: Journal,
    is_loaded: bool,
    /// The content of the whole file, until the disk has it.
    unwritten: Option<Vec<u8>>,
    last_error: Option<Cause>,
}

impl BufferedJournal {
    /// What the events add up to, including those that are not on disk yet.
    pub(crate) fn state(&self) -> &JournalState {
        self.journal.state()
    }

    pub(crate) fn in_flight(&self) -> Option<&InFlight> {
        self.state().in_flight.as_ref()
    }

    /// Whether the file has been read.
    pub(crate) fn is_loaded(&self) -> bool {
        self.is_loaded
    }

    /// Why the last read or write failed. `None` if it worked.
    pub(crate) fn last_error(&self) -> Option<&Cause> {
        self.last_error.as_ref()
    }

    /// What to replace the file with. `None` if the disk is up to date.
    pub(crate) fn unwritten(&self) -> Option<&[u8]> {
        self.unwritten.as_deref()
    }

    /// Appends an event in memory. Returns `false`, and sets [`Self::last_error`], if it cannot be encoded.
    #[must_use]
    pub(crate) fn append(&mut self, event: JournalEvent) -> bool {
        match self.journal.append(event) {
            Ok(bytes) => {
                self.unwritten = Some(bytes);
                true
            }
            Err(error) => {
                self.last_error = Some(cannot_encode(error));
                false
            }
        }
    }

    /// Takes in the result of reading the file.
    pub(crate) fn read_finished(&mut self, result: Result<Box<Journal>, Cause>) {
        match result {
            Ok(journal) => {
                self.journal = *journal;
                self.is_loaded = true;
                self.last_error = None;
            }
            Err(cause) => self.last_error = Some(cause),
        }
    }

    /// Goes on with a new journal, in place of a file that could not be read. It knows only the drop-ins on disk.
    pub(crate) fn start_afresh(&mut self, drop_ins: BTreeMap<String, Generation>) -> Result<(), Cause> {
        let journal = Journal::starting_from(NodeOverrides::with_generations(drop_ins)).map_err(cannot_encode)?;
        self.read_finished(Ok(journal.into()));
        Ok(())
    }

    /// Takes in the result of writing [`Self::unwritten`] to the file.
    pub(crate) fn write_finished(&mut self, result: &Result<(), Cause>) {
        self.last_error = result.as_ref().err().cloned();
        if result.is_ok() {
            self.unwritten = None;
        }
    }
}

fn cannot_encode(error: serde_json::Error) -> Cause {
    JournalUnusable.because(format!("cannot encode the journal: {error}; report this"))
}
