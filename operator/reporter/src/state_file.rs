//! A JSON file in the reporter's state directory, which is read once and then written in the background.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};
use tokio::{sync::watch, task::spawn_blocking};

use crate::state_directory::{create_private, replace_atomically};

/// The pause after a write, so that a crash loop does not wear the disk.
const WRITE_INTERVAL: Duration = Duration::from_millis(250);
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) struct StateFile(PathBuf);

/// Writes the state each time that it is given another.
pub(crate) struct StateWriter<T> {
    state: watch::Sender<T>,
    /// Why the last write failed, or the stored state could not be read.
    problem: watch::Receiver<Option<String>>,
}

impl StateFile {
    /// Creates the directory `name`, for a file of its own. Call this before root is given up.
    pub(crate) fn create(state_directory: &Path, name: &str) -> io::Result<Self> {
        create_private(state_directory, name).map(|directory| Self(directory.join("state.json")))
    }

    /// Returns the writer, with what an earlier reporter has stored. Must be called within a runtime.
    pub(crate) fn open<T>(self) -> StateWriter<T>
    where
        T: Clone + Default + Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        let loaded = self.load().map_err(|error| format!("dropped the damaged file {}: {error}", self.0.display()));
        let (problems, problem) = watch::channel(loaded.as_ref().err().cloned());
        let (state, states) = watch::channel(loaded.unwrap_or_default());
        tokio::spawn(self.keep_written(states, problems));
        StateWriter { state, problem }
    }

    fn load<T: Default + DeserializeOwned>(&self) -> io::Result<T> {
        let bytes = match fs::read(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(T::default()),
            bytes => bytes?,
        };
        // serde's own error could quote a digest of a private file.
        serde_json::from_slice(&bytes).map_err(|_| io::Error::other("it cannot be parsed"))
    }

    async fn keep_written<T: Serialize>(self, mut states: watch::Receiver<T>, problems: watch::Sender<Option<String>>) {
        while states.changed().await.is_ok() {
            let bytes = serde_json::to_vec(&*states.borrow_and_update());
            let path = self.0.clone();
            let written = spawn_blocking(move || replace_atomically(&path, &bytes?)).await;
            let error = written.map_err(io::Error::other).flatten().err();
            problems.send_replace(error.as_ref().map(|error| format!("cannot write {}: {error}", self.0.display())));
            if error.is_some() {
                states.mark_changed();
            }
            tokio::time::sleep(if error.is_some() { RETRY_INTERVAL } else { WRITE_INTERVAL }).await;
        }
    }
}

impl<T: Clone + PartialEq> StateWriter<T> {
    /// The state that was stored, or last saved.
    pub(crate) fn get(&self) -> T {
        self.state.borrow().clone()
    }

    /// Has the state written, unless it is the same as before.
    pub(crate) fn save(&self, state: &T) {
        if *self.state.borrow() != *state {
            self.state.send_replace(state.clone());
        }
    }

    /// A notice for the NodeReport, while the file is not as it should be.
    pub(crate) fn notice(&self) -> Option<String> {
        self.problem.borrow().clone()
    }
}
