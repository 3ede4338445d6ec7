//! Keeps the transitions that have ended with nothing done, so that the reporter can put them in the node's history.

use std::{
    fs,
    path::{Path, PathBuf},
};

use nodevouch_api::{MAX_HISTORY, NodeTransitionStatus, TransitionRecord};
use nodevouch_model::journal::REFUSALS;

use crate::files;

pub(crate) struct Refusals {
    path: PathBuf,
    /// Oldest first.
    records: Vec<TransitionRecord>,
}

impl Refusals {
    pub(crate) fn load(state_directory: &Path) -> Self {
        let path = state_directory.join(REFUSALS);
        let records = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        Self { path, records }
    }

    /// Keeps the status's current record if that is final, and not in the journal. No transition depends on this file,
    /// so a failure to write it is only logged.
    pub(crate) fn keep_from(&mut self, status: &NodeTransitionStatus) {
        let Some(current) = status.current.as_ref().filter(|current| current.step.is_final()) else { return };
        if status.history.iter().chain(&self.records).any(|known| known.id == current.id) {
            return;
        }
        self.records.drain(..(self.records.len() + 1).saturating_sub(MAX_HISTORY));
        self.records.push(current.clone());
        if let Err(error) = files::replace(&self.path, serde_json::json!(self.records).to_string().as_bytes(), 0o600) {
            tracing::warn!(%error, "cannot keep a refusal for the node's history");
        }
    }
}
