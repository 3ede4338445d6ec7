//! Writes files, each whole or not at all.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use nodevouch_host::{HostRoot, Tree};

pub(crate) fn replace(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let stage = path.with_extension("stage");
    let _ = fs::remove_file(&stage);
    let mut file = File::options().write(true).create_new(true).mode(mode).open(&stage)?;
    file.set_permissions(Permissions::from_mode(mode))?;
    file.write_all(content).and_then(|()| file.sync_all())?;
    fs::rename(stage, path)?;
    sync_parent(path)
}

fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

/// Makes the host's `path` a file with that text, or with none removes it. The error names the path.
pub(crate) fn install(host_root: HostRoot, path: &str, text: &str) -> Result<(), String> {
    let (directory, name) = path.rsplit_once('/').unwrap_or_default();
    let written = reach(host_root, directory).and_then(|directory| {
        let file = directory.join(name);
        if !text.is_empty() {
            DirBuilder::new().recursive(true).mode(0o755).create(&directory)?;
            return replace(&file, text.as_bytes(), 0o644).and_then(|()| sync_parent(&directory));
        }
        match fs::remove_file(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            // The directory goes only if nothing else is in it.
            removed => removed.and_then(|()| sync_parent(&file)).map(|()| drop(fs::remove_dir(directory))),
        }
    });
    written.map_err(|error| format!("cannot write {path}: {error}"))
}

/// The kernel would resolve an absolute link in the container's own root.
fn reach(host_root: HostRoot, path: &str) -> io::Result<PathBuf> {
    let found = Tree::at(host_root.root()).and_then(|mut tree| tree.files().on_disk(Path::new(path)));
    let resolved = found.map_err(|fault| io::Error::other(fault.message()))?.path;
    Ok(host_root.root().join(resolved.strip_prefix("/").unwrap_or(&resolved)))
}
