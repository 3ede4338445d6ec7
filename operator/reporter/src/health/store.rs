//! The state of signed health on disk: a record for each binding, and the projection's key.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
};

use nodevouch_evidence::{KeyFileError, SigningKey};
use nodevouch_verify::health::Record;

use crate::state_directory::{TEMPORARY_FILE, create_private, replace_atomically};

const MAX_RECORD_BYTES: u64 = 32 << 10;

/// The two directories of the state.
#[derive(Clone)]
pub(super) struct Store {
    records: PathBuf,
    keys: PathBuf,
}

impl Store {
    /// Creates the directories. Call this before root is given up.
    pub(super) fn open(directory: &Path) -> io::Result<Self> {
        Ok(Self { records: create_private(directory, "health")?, keys: create_private(directory, "keys")? })
    }

    fn files(&self) -> impl Iterator<Item = fs::DirEntry> {
        fs::read_dir(&self.records).into_iter().flatten().flatten()
    }

    /// Passes each record to `restore`. Removes those that are damaged, and returns a notice for each of them.
    pub(super) fn load(&self, mut restore: impl FnMut(&Record) -> Result<(), &'static str>) -> Vec<String> {
        let mut load = |file: &fs::DirEntry| -> io::Result<()> {
            if !file.file_type()?.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            let mut bytes = Vec::new();
            File::open(file.path())?.take(MAX_RECORD_BYTES).read_to_end(&mut bytes)?;
            // serde's own error could quote the file.
            let record = serde_json::from_slice(&bytes).map_err(|_| "it is not a record");
            record.and_then(|record| restore(&record)).map_err(io::Error::other)
        };
        let mut notices = Vec::new();
        for file in self.files().filter(|file| file.file_name() != TEMPORARY_FILE) {
            if let Err(error) = load(&file) {
                let _ = fs::remove_file(file.path());
                notices.push(format!("dropped the damaged health record {}: {error}", file.path().display()));
            }
        }
        notices
    }

    /// Writes `records`, each under its binding's name. With `keep`, first removes the records of all other bindings.
    ///
    /// A failure does not stop the rest. The result is the first failed write, or else the first failed removal.
    pub(super) fn save(&self, records: &[(String, Record)], keep: Option<&BTreeSet<String>>) -> io::Result<()> {
        let mut removed = Ok(());
        if let Some(keep) = keep {
            for file in self.files().filter(|file| !keep.contains(&*file.file_name().to_string_lossy())) {
                removed = removed.and(fs::remove_file(file.path()));
            }
        }
        let write =
            |name: &str, record: &Record| replace_atomically(&self.records.join(name), &serde_json::to_vec(record)?);
        let mut written = Ok(());
        for (name, record) in records {
            // The name comes from the NodeReport, whose schema does not restrict it.
            if !name.contains('/') && !name.starts_with('.') {
                written = written.and(write(name, record));
            }
        }
        written.and(removed)
    }

    /// Loads the projection's key, or generates it the first time. A damaged key is an error and is not replaced,
    /// because consumers have pinned it.
    pub(super) fn projection_key(&self) -> Result<SigningKey, String> {
        let path = self.keys.join("projection.key");
        match SigningKey::load(&path) {
            Err(KeyFileError::Unreadable(_, error)) if error.kind() == ErrorKind::NotFound => SigningKey::generate()
                .and_then(|key| replace_atomically(&path, key.to_pem().as_bytes()).map(|()| key))
                .map_err(|error| format!("cannot make {}: {error}", path.display())),
            loaded => loaded.map_err(|error| format!("{error}; restore it, or remove it to have a new one made")),
        }
    }
}
