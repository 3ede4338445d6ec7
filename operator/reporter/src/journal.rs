//! What the executor's journal has in force. It is read from the host, so that an override needs no executor to hold.

use std::path::{Path, PathBuf};

use nodevouch_api::printable;
use nodevouch_evidence::Digest;
use nodevouch_host::{Host, now};
use nodevouch_model::{
    Moment, change,
    journal::{JOURNAL, Journal, NodeOverrides},
};
use nodevouch_verify::daemon::RECHECK;

/// What its files are watched under. No daemon can have this name.
pub(crate) const FILES: &str = "(journal)";

#[derive(Default)]
pub(crate) struct Relay {
    path: Option<PathBuf>,
    due: Moment,
    read: Option<Digest>,
    pub(crate) standing: NodeOverrides,
    /// No drop-in can be written.
    pub(crate) read_only: bool,
    trouble: Option<String>,
}

impl Relay {
    pub(crate) fn new(state_directory: Option<&Path>) -> Self {
        Self { path: state_directory.map(|directory| directory.join(JOURNAL)), ..Default::default() }
    }

    pub(crate) fn touched(&mut self) {
        self.due = Moment::default();
    }

    /// Says whether anything has changed. What cannot be read leaves what was read before in force.
    pub(crate) fn refresh(&mut self, host: &mut Host) -> bool {
        let Some(path) = self.path.as_ref().filter(|_| self.due <= now()) else { return false };
        let Ok(mut files) = host.files(FILES) else { return false };
        self.due = now() + RECHECK;
        let before = (self.standing.clone(), self.read_only);
        self.read_only = files.is_read_only(Path::new(change::DIRECTORY)).unwrap_or(self.read_only);
        let text = files.text(path).map_err(|fault| fault.message().to_owned());
        let digest = text.as_ref().ok().map(|text| Digest::in_domain("nodevouch.relay.v1", text.as_bytes()));
        if std::mem::replace(&mut self.read, digest) != digest || digest.is_none() {
            let journal =
                text.and_then(
                    |text| if text.is_empty() { Ok(Journal::default()) } else { Journal::parse(text.as_bytes()) },
                );
            let taken = journal.map(|journal| self.standing = journal.memory().standing());
            self.trouble = taken.err().map(|why| format!("overrides cannot be read from {}: {why}", path.display()));
        }
        (&self.standing, self.read_only) != (&before.0, before.1)
    }

    pub(crate) fn notices(&self) -> impl Iterator<Item = String> {
        let blocked = self.standing.blocked_by.as_ref().map(|unit| {
            format!("the undo of a change to {unit} has failed, so this node takes no transition until a Resolve")
        });
        blocked.into_iter().chain(self.trouble.clone()).map(|notice| printable(&notice, 512))
    }
}
