//! Reads the overrides in force from the executor's journal. The file is read from the host, so an override holds even
//! while no executor runs.

use std::{
    mem,
    path::{Path, PathBuf},
};

use nodevouch_api::printable;
use nodevouch_evidence::Digest;
use nodevouch_host::{Host, now};
use nodevouch_model::{
    Moment, change,
    journal::{InFlight, JOURNAL, Journal, NodeOverrides},
};
use nodevouch_verify::daemon::RECHECK;

/// The name under which the host watches the journal. No daemon can have this name.
pub(crate) const WATCH_NAME: &str = "(journal)";

/// What the reporter last read of the executor's journal. The default reads nothing, and knows of no override.
#[derive(Default)]
pub(crate) struct JournalReader {
    path: Option<PathBuf>,
    due: Moment,
    /// The digest of the text at the last read, so that the same text is not parsed twice. `None` if there was no text.
    last_digest: Option<Digest>,
    pub(crate) overrides: NodeOverrides,
    /// The transition that the executor has begun and not ended.
    pub(crate) in_flight: Option<InFlight>,
    /// The file exists, and is not a valid journal.
    pub(crate) is_damaged: bool,
    /// The directory for drop-ins is read-only, so no change can be applied.
    pub(crate) drop_ins_read_only: bool,
    /// A notice that says why the journal cannot be read.
    read_error: Option<String>,
}

impl JournalReader {
    pub(crate) fn new(state_directory: Option<&Path>) -> Self {
        Self { path: state_directory.map(|directory| directory.join(JOURNAL)), ..Default::default() }
    }

    /// Makes the next [`Self::refresh`] read the journal.
    pub(crate) fn files_changed(&mut self) {
        self.due = Moment::default();
    }

    /// Reads the journal if that is due, and returns whether anything has changed. If the journal cannot be read, what
    /// was read before stays in force.
    pub(crate) fn refresh(&mut self, host: &mut Host) -> bool {
        let Some(path) = self.path.as_ref().filter(|_| self.due <= now()) else { return false };
        let Ok(mut files) = host.files(WATCH_NAME) else { return false };
        self.due = now() + RECHECK;
        let was_read_only = self.drop_ins_read_only;
        self.drop_ins_read_only = files.is_read_only(Path::new(change::DIRECTORY)).unwrap_or(was_read_only);
        // `None` if the file is missing. An empty file is damaged.
        let text = files.exists(path).and_then(|exists| exists.then(|| files.text(path)).transpose());
        let path = path.display();
        let mut has_changed = self.drop_ins_read_only != was_read_only;
        match text {
            Ok(text) => {
                let digest = text.as_ref().map(|text| Digest::in_domain("nodevouch.relay.v1", text.as_bytes()));
                if digest.is_none() || digest != self.last_digest {
                    self.last_digest = digest;
                    let journal = text.map_or(Ok(Journal::default()), |text| Journal::parse(text.as_bytes()));
                    self.read_error = journal.as_ref().err().map(|why| {
                        format!("overrides cannot be read from {path}: {why}; propose Resolve to set it aside")
                    });
                    has_changed |= self.take_in(journal.ok());
                }
            }
            Err(fault) => {
                self.last_digest = None;
                self.read_error = Some(format!("overrides cannot be read from {path}: {}", fault.message()));
            }
        }
        has_changed
    }

    /// Takes in the journal, which is `None` if it is damaged. Returns whether that changes any unit's evidence.
    fn take_in(&mut self, journal: Option<Journal>) -> bool {
        let was_acting = self.is_acting();
        let was_damaged = mem::replace(&mut self.is_damaged, journal.is_none());
        let overrides = journal.as_ref().map_or_else(|| self.overrides.clone(), |journal| journal.state().overrides());
        let overrides_before = mem::replace(&mut self.overrides, overrides);
        self.in_flight = journal.and_then(|journal| journal.state().in_flight.clone());
        self.overrides != overrides_before || self.is_damaged != was_damaged || self.is_acting() != was_acting
    }

    /// Whether the transition in flight has half changed its unit.
    fn is_acting(&self) -> bool {
        self.in_flight.as_ref().is_some_and(|in_flight| in_flight.has_half_changed(&in_flight.intent.unit))
    }

    /// Returns the notices for a blocked node, and for a journal that cannot be read.
    pub(crate) fn notices(&self) -> impl Iterator<Item = String> {
        let blocked = self.overrides.blocked_by.as_ref().map(|unit| {
            format!("the undo of a change to {unit} has failed, so this node takes no transition until a Resolve")
        });
        blocked.into_iter().chain(self.read_error.clone()).map(|notice| printable(&notice, 512))
    }
}
