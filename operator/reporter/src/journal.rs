//! Reads the overrides in force from the executor's journal. The file is read from the host, so an override holds even
//! while no executor runs.

use std::path::{Path, PathBuf};

use nodevouch_api::printable;
use nodevouch_evidence::Digest;
use nodevouch_host::{Host, now};
use nodevouch_model::{
    Moment, change,
    journal::{JOURNAL, Journal, NodeOverrides},
};
use nodevouch_verify::daemon::RECHECK;

/// The name under which the host watches the journal. No daemon can have this name.
pub(crate) const WATCH_NAME: &str = "(journal)";

/// What the reporter last read of the executor's journal. The default reads nothing, and knows of no override.
#[derive(Default)]
pub(crate) struct JournalReader {
    path: Option<PathBuf>,
    due: Moment,
    /// The digest of the text at the last read, so that the same text is not parsed twice. `None` if that read failed.
    last_digest: Option<Digest>,
    pub(crate) overrides: NodeOverrides,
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
        let overrides_before = self.overrides.clone();
        let was_read_only = self.drop_ins_read_only;
        self.drop_ins_read_only = files.is_read_only(Path::new(change::DIRECTORY)).unwrap_or(was_read_only);
        let text = files.text(path).map_err(|fault| fault.message().to_owned());
        let digest = text.as_ref().ok().map(|text| Digest::in_domain("nodevouch.relay.v1", text.as_bytes()));
        let is_same_text = digest.is_some() && digest == self.last_digest;
        self.last_digest = digest;
        if !is_same_text {
            match text.and_then(|text| parse(&text)) {
                Ok(journal) => {
                    self.overrides = journal.state().overrides();
                    self.read_error = None;
                }
                Err(why) => self.read_error = Some(format!("overrides cannot be read from {}: {why}", path.display())),
            }
        }
        self.overrides != overrides_before || self.drop_ins_read_only != was_read_only
    }

    /// Returns the notices for a blocked node, and for a journal that cannot be read.
    pub(crate) fn notices(&self) -> impl Iterator<Item = String> {
        let blocked = self.overrides.blocked_by.as_ref().map(|unit| {
            format!("the undo of a change to {unit} has failed, so this node takes no transition until a Resolve")
        });
        blocked.into_iter().chain(self.read_error.clone()).map(|notice| printable(&notice, 512))
    }
}

/// Parses the journal's text, which is empty if the file is missing.
fn parse(text: &str) -> Result<Journal, String> {
    if text.is_empty() { Ok(Journal::default()) } else { Journal::parse(text.as_bytes()) }
}
