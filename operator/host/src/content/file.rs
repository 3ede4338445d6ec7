//! Reads one regular file's content into its digest.

use std::{fs::Metadata, io::Read, os::unix::fs::MetadataExt, path::Path};

use nodevouch_api::{FileRole, Outcome, Reason};
use nodevouch_evidence::Digest;
use nodevouch_model::{facts::FileContent, trust::anyone_can_read};
use serde::{Deserialize, Serialize};

use super::syntax;
use crate::{
    digests::Digests,
    fault::fault,
    files::{Files, Opened, begin, last_changed, ownerships},
    root::Walk,
};

/// A larger file is hashed in the background, and its syntax is not checked.
const MAX_SMALL_FILE: u64 = 256 << 10;

/// A file's size and mtime. The ctime is of no use here, because a new hard link or SELinux label changes it too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SizeAndMtime {
    pub(super) size: u64,
    /// In seconds and nanoseconds.
    pub(super) mtime: (i64, i64),
}

impl SizeAndMtime {
    pub(super) fn of(metadata: &Metadata) -> Self {
        Self { size: metadata.size(), mtime: (metadata.mtime(), metadata.mtime_nsec()) }
    }
}

/// Reads the file that a walk of `path` has found. `None` if that is no regular file. The error is `Hashing` until a
/// large file's digest is known, and the daemon is then read again.
pub(super) fn read(
    files: &mut Files,
    digests: &Digests,
    role: FileRole,
    path: &Path,
    walk: Walk,
) -> Result<Option<FileContent>, Outcome> {
    let _call = begin(path)?;
    let unreadable = |error| fault(path.display(), error);
    let Opened::File(file) = files.open_found(path, &walk)? else { return Ok(None) };
    let size = file.metadata().map_err(unreadable)?.size();
    let mut syntax_error_line = None;
    let digest = if size <= MAX_SMALL_FILE {
        let mut bytes = Vec::new();
        (&file).take(MAX_SMALL_FILE).read_to_end(&mut bytes).map_err(unreadable)?;
        if role == FileRole::Config {
            syntax_error_line = syntax::error_line(path, &bytes);
        }
        Digest::of(&bytes)
    } else {
        let digest = file.try_clone().and_then(|file| digests.of(file)).map_err(unreadable)?;
        files.watches.hashing |= digest.is_none();
        digest.ok_or_else(|| Outcome::new(Reason::Hashing, format!("reading {}", path.display())))?
    };
    // The date is taken after the content, so that it cannot be the date of an earlier content.
    let metadata = file.metadata().map_err(unreadable)?;
    let changed = last_changed(&walk).max(crate::clock::from_file_time(metadata.ctime(), metadata.ctime_nsec()));
    let version = format!("{} {} {}", metadata.ino(), metadata.ctime(), metadata.ctime_nsec());
    let resolved = walk.path.clone();
    let is_private = !anyone_can_read(&ownerships(walk));
    let private_version = is_private.then(|| Digest::in_domain("nodevouch.private-file.v1", version.as_bytes()));
    Ok(Some(FileContent { resolved, digest, private_version, changed, syntax_error_line }))
}
