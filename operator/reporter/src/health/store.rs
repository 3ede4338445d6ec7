//! The reporter's state on disk: a record for each binding, and the projection's key.
//!
//! The reporter shares its account with anything else that runs as `nobody`, so ownership cannot protect these files.
//! They are in directories that anyone could write to, below one that only root can enter. The reporter gets through
//! that one with `DAC_READ_SEARCH`.

use std::{
    collections::BTreeSet,
    fs::{self, DirBuilder, File, Permissions},
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use nodevouch_evidence::{KeyFileError, SigningKey};
use nodevouch_verify::health::Record;

const MAX_RECORD_BYTES: u64 = 32 << 10;
/// The name under which a file is written before it is renamed. No binding's name starts with a dot.
const TEMPORARY_FILE: &str = ".stage";

/// The two directories of the state.
#[derive(Clone)]
pub(super) struct Store {
    records: PathBuf,
    keys: PathBuf,
}

impl Store {
    /// Creates the directories. Call this before root is given up.
    pub(super) fn open(directory: &Path) -> io::Result<Self> {
        let private = directory.join("private");
        let store = Self { records: private.join("health"), keys: private.join("keys") };
        for (directory, mode) in [(&private, 0o700), (&store.records, 0o777), (&store.keys, 0o777)] {
            DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
            fs::set_permissions(directory, Permissions::from_mode(mode))?;
        }
        Ok(store)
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

/// Replaces a file so that a crash leaves either the old content or the new.
fn replace_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let temporary = path.with_file_name(TEMPORARY_FILE);
    let _ = fs::remove_file(&temporary);
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&temporary)?;
    file.write_all(content)?;
    file.sync_all()?;
    fs::rename(temporary, path)?;
    File::open(path.parent().unwrap_or(path))?.sync_all()
}
