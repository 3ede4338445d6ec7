//! What the reporter knows of this boot and could not find out again, kept on disk for the next reporter.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use nodevouch_api::OnlyIf;
use nodevouch_verify::daemon::Baseline;
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, task::spawn_blocking};

use crate::state_directory::{create_private, replace_atomically};

const VERSION: u32 = 1;
/// The pause after a write, so that a crash loop does not wear the disk.
const WRITE_INTERVAL: Duration = Duration::from_millis(250);
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

/// What is known of each DaemonIdentity, by its name.
pub(crate) type Identities = BTreeMap<String, IdentityState>;

/// What is known of one DaemonIdentity.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct IdentityState {
    /// The identity's `onlyIf`, once that has held.
    pub(crate) applied: Option<OnlyIf>,
    /// What each instance of a template has loaded, by its unit. Any other identity has one entry, with an empty name.
    pub(crate) baselines: BTreeMap<String, Arc<Baseline>>,
}

/// The content of the file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    version: u32,
    boot_id: String,
    identities: Identities,
}

/// The file that holds the state.
pub(crate) struct BootStateFile(PathBuf);

/// Writes the state in the background, each time that it is given another.
pub(crate) struct BootStateWriter {
    state: watch::Sender<Identities>,
    /// Why the last write failed, or the stored state could not be read.
    problem: watch::Receiver<Option<String>>,
}

impl BootStateFile {
    /// Creates the file's directory. Call this before root is given up.
    pub(crate) fn create(state_directory: &Path) -> io::Result<Self> {
        create_private(state_directory, "boot").map(|directory| Self(directory.join("state.json")))
    }

    /// Returns what an earlier reporter has stored in this boot, and the writer. Must be called within a runtime.
    pub(crate) fn open(self, boot_id: &str) -> (Identities, BootStateWriter) {
        let loaded =
            self.load(boot_id).map_err(|error| format!("dropped the damaged file {}: {error}", self.0.display()));
        let (problems, problem) = watch::channel(loaded.as_ref().err().cloned());
        let identities = loaded.unwrap_or_default();
        let (state, states) = watch::channel(identities.clone());
        tokio::spawn(self.keep_written(boot_id.to_owned(), states, problems));
        (identities, BootStateWriter { state, problem })
    }

    fn load(&self, boot_id: &str) -> io::Result<Identities> {
        let bytes = match fs::read(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Identities::new()),
            bytes => bytes?,
        };
        // serde's own error could quote a digest of a private file.
        let stored: Stored = serde_json::from_slice(&bytes).map_err(|_| io::Error::other("it cannot be parsed"))?;
        Ok(if stored.version == VERSION && stored.boot_id == boot_id { stored.identities } else { Identities::new() })
    }

    async fn keep_written(
        self,
        boot_id: String,
        mut states: watch::Receiver<Identities>,
        problems: watch::Sender<Option<String>>,
    ) {
        while states.changed().await.is_ok() {
            let identities = states.borrow_and_update().clone();
            let stored = Stored { version: VERSION, boot_id: boot_id.clone(), identities };
            let path = self.0.clone();
            let written = spawn_blocking(move || replace_atomically(&path, &serde_json::to_vec(&stored)?)).await;
            let error = written.map_err(io::Error::other).flatten().err();
            problems.send_replace(error.as_ref().map(|error| format!("cannot write {}: {error}", self.0.display())));
            if error.is_some() {
                states.mark_changed();
            }
            tokio::time::sleep(if error.is_some() { RETRY_INTERVAL } else { WRITE_INTERVAL }).await;
        }
    }
}

impl BootStateWriter {
    /// Has the state written, unless it is the same as before.
    pub(crate) fn save(&self, identities: Identities) {
        if *self.state.borrow() != identities {
            self.state.send_replace(identities);
        }
    }

    /// A notice for the NodeReport, while the file is not as it should be.
    pub(crate) fn notice(&self) -> Option<String> {
        self.problem.borrow().clone()
    }
}
