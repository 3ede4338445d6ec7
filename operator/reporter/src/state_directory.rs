//! The reporter's directory on the host.
//!
//! The reporter shares its account with anything else that runs as `nobody`, so ownership cannot protect its files.
//! They are in directories that anyone could write to, below one that only root can enter. The reporter gets through
//! that one with `DAC_READ_SEARCH`.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

/// The name under which a file is written before it is renamed. No other file's name starts with a dot.
pub(crate) const TEMPORARY_FILE: &str = ".stage";

/// Creates the private directory `name`, and returns its path. Call this before root is given up.
pub(crate) fn create_private(state_directory: &Path, name: &str) -> io::Result<PathBuf> {
    let private = state_directory.join("private");
    let created = private.join(name);
    for (directory, mode) in [(&private, 0o700), (&created, 0o777)] {
        DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
        fs::set_permissions(directory, Permissions::from_mode(mode))?;
    }
    Ok(created)
}

/// Replaces a file so that a crash leaves either the old content or the new.
pub(crate) fn replace_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let temporary = path.with_file_name(TEMPORARY_FILE);
    let _ = fs::remove_file(&temporary);
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&temporary)?;
    file.write_all(content)?;
    file.sync_all()?;
    fs::rename(temporary, path)?;
    File::open(path.parent().unwrap_or(path))?.sync_all()
}
