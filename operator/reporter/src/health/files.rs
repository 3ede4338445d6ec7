//! Reads the files on the host that signed health depends on.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use nodevouch_api::{Outcome, Reason};
use nodevouch_host::Reader;
use nodevouch_model::facts::{FileId, KeyFile};

/// What one read has found.
pub(crate) struct HealthFiles {
    /// Why daemons cannot reach the reporter's socket, if they cannot.
    pub(super) socket_fault: Option<Outcome>,
    /// Each key file, by its path.
    pub(super) keys: BTreeMap<String, Result<KeyFile, Outcome>>,
}

/// `socket` is the path and the inode of the reporter's socket, or why there is none. `had_keys` are the paths
/// that held a key at the last read.
pub(super) fn read(
    reader: &mut Reader,
    socket: Result<(PathBuf, FileId), Outcome>,
    key_paths: BTreeSet<String>,
    had_keys: &BTreeSet<String>,
) -> HealthFiles {
    let socket_fault = socket.and_then(|(path, ours)| check_socket(reader, &path, ours)).err();
    let read_key = |path: String| {
        let file = Path::new(&path);
        let is_lost = |key: &Result<KeyFile, Outcome>| had_keys.contains(&path) && !holds_key(key);
        let key =
            reader.files().and_then(|mut files| files.read_after_rewrite(file, |files| files.key_file(file), is_lost));
        (path, key)
    };
    HealthFiles { socket_fault, keys: key_paths.into_iter().map(read_key).collect() }
}

pub(super) fn holds_key(file: &Result<KeyFile, Outcome>) -> bool {
    matches!(file, Ok(KeyFile::Found { key: Ok(_), .. }))
}

/// Checks that `path` still leads to this reporter's socket.
fn check_socket(reader: &mut Reader, path: &Path, ours: FileId) -> Result<(), Outcome> {
    if reader.files()?.on_disk(path)?.file == Some(ours) {
        return Ok(());
    }
    let message = format!(
        "{} is no longer this reporter's socket; stop what removed or replaced it, then restart the reporter",
        path.display()
    );
    Err(Outcome::new(Reason::SocketReplaced, message))
}
