//! The reporter's state on disk: a record for each binding, and the projection's key.
//!
//! The reporter shares its account with anything else that runs as `nobody`, so ownership cannot protect these files.
//! They are in directories that anyone could write, below one that only root can enter. The reporter passes it with
//! `DAC_READ_SEARCH`.

use std::{
    collections::BTreeSet,
    fs::{self, DirBuilder, File, Permissions},
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use nodevouch_evidence::{KeyFileError, SigningKey};
use nodevouch_verify::health::Record;

const MAX_RECORD: u64 = 32 << 10;
/// No binding's name starts with a dot.
const STAGE: &str = ".stage";

#[derive(Clone)]
pub(super) struct Store {
    records: PathBuf,
    keys: PathBuf,
}

impl Store {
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

    /// Offers each record to `restore`. Those that are damaged are removed, and each gives a notice.
    pub(super) fn load(&self, mut restore: impl FnMut(&Record) -> Result<(), &'static str>) -> Vec<String> {
        let mut load = |file: &fs::DirEntry| -> io::Result<()> {
            if !file.file_type()?.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            let mut bytes = Vec::new();
            File::open(file.path())?.take(MAX_RECORD).read_to_end(&mut bytes)?;
            // serde's own error could quote the file.
            let record = serde_json::from_slice(&bytes).map_err(|_| "it is not a record");
            record.and_then(|record| restore(&record)).map_err(io::Error::other)
        };
        let damaged = self.files().filter(|file| file.file_name() != STAGE).filter_map(|file| {
            let error = load(&file).err()?;
            let _ = fs::remove_file(file.path());
            Some(format!("dropped the damaged health record {}: {error}", file.path().display()))
        });
        damaged.collect()
    }

    /// With `keep`, also removes the records of all other bindings.
    pub(super) fn save(&self, records: &[(String, Record)], keep: Option<&BTreeSet<String>>) -> io::Result<()> {
        let unwanted =
            |keep: &BTreeSet<String>, file: &fs::DirEntry| !keep.contains(&*file.file_name().to_string_lossy());
        let removed = keep.map(|keep| {
            self.files().filter(|file| unwanted(keep, file)).map(|file| fs::remove_file(file.path())).collect()
        });
        // The name comes from the NodeReport, whose schema leaves it free.
        let plain = records.iter().filter(|(name, _)| !name.contains('/') && !name.starts_with('.'));
        let written = plain.map(|(name, record)| replace(&self.records.join(name), &serde_json::to_vec(record)?));
        written.chain::<Vec<_>>(removed.unwrap_or_default()).fold(Ok(()), Result::and)
    }

    /// It is made once. A damaged one is left for someone to look at, because consumers have pinned it.
    pub(super) fn projection_key(&self) -> Result<SigningKey, String> {
        let path = self.keys.join("projection.key");
        match SigningKey::load(&path) {
            Err(KeyFileError::Unreadable(_, error)) if error.kind() == ErrorKind::NotFound => SigningKey::generate()
                .and_then(|key| replace(&path, key.to_pem().as_bytes()).map(|()| key))
                .map_err(|error| format!("cannot make {}: {error}", path.display())),
            loaded => loaded.map_err(|error| format!("{error}; restore it, or remove it to have a new one made")),
        }
    }
}

fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let stage = path.with_file_name(STAGE);
    let _ = fs::remove_file(&stage);
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&stage)?;
    file.write_all(content)?;
    file.sync_all()?;
    fs::rename(stage, path)?;
    File::open(path.parent().unwrap_or(path))?.sync_all()
}
