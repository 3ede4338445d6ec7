//! Reads the overrides in force from the executor's journal. The file is read from the host, so an override holds even
//! while no executor runs.

use std::{
    mem,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use nodevouch_api::{TransitionRecord, printable};
use nodevouch_evidence::Digest;
use nodevouch_host::{Host, Reader, Reading};
use nodevouch_model::{
    Clocks, Moment, change,
    journal::{JOURNAL, Journal, JournalState, NodeOverrides, REFUSALS},
};
use nodevouch_verify::daemon::RECHECK;

use crate::source::TransitionsView;

/// Keeps a [`JournalView`] up to date.
pub(crate) struct JournalReader {
    /// The executor's state directory.
    directory: Option<PathBuf>,
    pub(crate) reading: Reading<(JournalView, bool)>,
    pub(crate) view: Arc<JournalView>,
}

/// What the reporter last read of the executor's journal. The default knows of no override.
#[derive(Clone, Default)]
pub(crate) struct JournalView {
    /// The digest of the text at the last read, so that the same text is not parsed twice. `None` if there was no text.
    last_digest: Option<Digest>,
    pub(crate) overrides: NodeOverrides,
    pub(crate) transitions: Arc<TransitionsView>,
    /// The transitions that the journal has as ended.
    journaled: Vec<TransitionRecord>,
    /// The file exists, and is not a valid journal.
    pub(crate) is_damaged: bool,
    /// The directory for drop-ins is read-only, so no change can be applied.
    pub(crate) drop_ins_read_only: bool,
    /// A notice that says why the journal cannot be read.
    read_error: Option<String>,
}

impl JournalReader {
    /// With no `state_directory`, nothing is read.
    pub(crate) fn new(host: &Host, state_directory: Option<&Path>) -> Self {
        Self {
            directory: state_directory.map(Into::into),
            reading: Reading::new(host, Duration::ZERO),
            view: Arc::default(),
        }
    }

    /// When to call [`Self::refresh`] next.
    pub(crate) fn deadline(&self) -> Option<Moment> {
        self.directory.is_some().then(|| self.reading.deadline())
    }

    /// Reads the journal if that is due, and returns whether any unit's evidence may have changed.
    pub(crate) async fn refresh(&mut self, host: &mut Host) -> bool {
        let Some(directory) = &self.directory else { return false };
        let prepare = || {
            let directory = directory.clone();
            let mut view = (*self.view).clone();
            async move |reader: &mut Reader| {
                let has_changed = view.read(reader, &directory.join(JOURNAL));
                view.read_refusals(reader, &directory.join(REFUSALS));
                (view, has_changed)
            }
        };
        let Some(Ok((view, has_changed))) = self.reading.advance(host, RECHECK, prepare).await else { return false };
        self.view = view.into();
        has_changed
    }
}

impl JournalView {
    /// The units that have an override, or a transition in flight.
    pub(crate) fn units_held(&self, boot_id: &str, clocks: Clocks) -> impl Iterator<Item = &String> {
        let overridden =
            self.overrides.units().filter(move |unit| self.overrides.override_on(unit, boot_id, clocks).is_some());
        overridden.chain(self.transitions.in_flight.as_ref().map(|in_flight| &in_flight.intent.unit))
    }

    /// Returns whether anything has changed. If the journal cannot be read, what was read before stays in force.
    fn read(&mut self, reader: &mut Reader, path: &Path) -> bool {
        let Ok(mut files) = reader.files() else { return false };
        let was_read_only = self.drop_ins_read_only;
        self.drop_ins_read_only = files.is_read_only(Path::new(change::DIRECTORY)).unwrap_or(was_read_only);
        // `None` if the file is missing. An empty file is damaged.
        let text = files.exists(path).and_then(|exists| exists.then(|| files.text(path)).transpose());
        let path = path.display();
        let mut has_changed = self.drop_ins_read_only != was_read_only;
        match text {
            Ok(text) => {
                let digest = text.as_ref().map(|text| Digest::of(text.as_bytes()));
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

    /// Brings the ended transitions up to date. A file of refusals that cannot be read counts as empty.
    fn read_refusals(&mut self, reader: &mut Reader, path: &Path) {
        let text = reader.files().and_then(|mut files| files.text(path)).unwrap_or_default();
        let mut ended: Vec<TransitionRecord> = serde_json::from_str(&text).unwrap_or_default();
        ended.extend_from_slice(&self.journaled);
        ended.sort_by_key(|record| record.time.0);
        if ended != self.transitions.ended {
            Arc::make_mut(&mut self.transitions).ended = ended;
        }
    }

    /// Takes in the journal, which is `None` if it is damaged. Returns whether that changes any unit's evidence.
    fn take_in(&mut self, journal: Option<Journal>) -> bool {
        let was_acting = self.is_acting();
        let was_damaged = mem::replace(&mut self.is_damaged, journal.is_none());
        let overrides = journal.as_ref().map_or_else(|| self.overrides.clone(), |journal| journal.state().overrides());
        let overrides_before = mem::replace(&mut self.overrides, overrides);
        let JournalState { in_flight, history, .. } =
            journal.map(|journal| journal.state().clone()).unwrap_or_default();
        self.journaled = history.into();
        if in_flight != self.transitions.in_flight {
            Arc::make_mut(&mut self.transitions).in_flight = in_flight;
        }
        self.overrides != overrides_before || self.is_damaged != was_damaged || self.is_acting() != was_acting
    }

    /// Whether the transition in flight has half changed its unit.
    fn is_acting(&self) -> bool {
        self.transitions.in_flight.as_ref().is_some_and(|in_flight| in_flight.has_half_changed(&in_flight.intent.unit))
    }

    /// Returns the notices for a blocked node, and for a journal that cannot be read.
    pub(crate) fn notices(&self) -> impl Iterator<Item = String> {
        let blocked = self.overrides.blocked_by.as_ref().map(|unit| {
            format!("the undo of a change to {unit} has failed, so this node takes no transition until a Resolve")
        });
        blocked.into_iter().chain(self.read_error.clone()).map(|notice| printable(&notice, 512))
    }
}
