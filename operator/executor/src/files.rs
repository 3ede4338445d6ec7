//! Writes files atomically and durably: a crash leaves either the old content or the new.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use nodevouch_host::{HostRoot, Tree};

/// Replaces the file at `path` by writing a temporary file beside it and renaming that.
pub(crate) fn replace(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let temporary = path.with_extension("stage");
    let _ = fs::remove_file(&temporary);
    File::options().write(true).create_new(true).mode(mode).open(&temporary)?;
    replace_through(&temporary, path, content, mode)
}

/// Replaces the file at `path` by overwriting and renaming the file `temporary`, whose disk space is reused.
pub(crate) fn replace_through(temporary: &Path, path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let mut file = File::options().write(true).open(temporary)?;
    file.set_permissions(Permissions::from_mode(mode))?;
    file.write_all(content)?;
    file.set_len(content.len() as u64)?;
    file.sync_all()?;
    fs::rename(temporary, path)?;
    sync_parent(path)
}

pub(crate) fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

/// Writes `text` to the host's `path`, or removes that file if `text` is empty. The error names the path.
pub(crate) fn install(host_root: HostRoot, path: &str, text: &str) -> Result<(), String> {
    write_or_remove(host_root, path, text).map_err(|error| format!("cannot write {path}: {error}"))
}

fn write_or_remove(host_root: HostRoot, path: &str, text: &str) -> io::Result<()> {
    let (directory, name) = path.rsplit_once('/').unwrap_or_default();
    let directory = resolve(host_root, directory)?;
    let file = directory.join(name);
    if !text.is_empty() {
        DirBuilder::new().recursive(true).mode(0o755).create(&directory)?;
        replace(&file, text.as_bytes(), 0o644)?;
        return sync_parent(&directory);
    }
    match fs::remove_file(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        removed => removed?,
    }
    sync_parent(&file)?;
    // This fails if the directory still holds other files, and then it should stay.
    let _ = fs::remove_dir(directory);
    Ok(())
}

/// Returns the path by which this process reaches the host's `path`.
///
/// Symbolic links are resolved here, because the kernel would resolve an absolute one in the container's own root.
pub(crate) fn resolve(host_root: HostRoot, path: &str) -> io::Result<PathBuf> {
    let found = Tree::at(host_root.root()).and_then(|mut tree| tree.files().on_disk(Path::new(path)));
    let resolved = found.map_err(|fault| io::Error::other(fault.message()))?.path;
    Ok(host_root.root().join(resolved.strip_prefix("/").unwrap_or(&resolved)))
}
