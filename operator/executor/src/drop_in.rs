//! Writes a unit's managed drop-in, and keeps the one from before a change ready for its undo.

use std::{collections::BTreeMap, fs, io, path::Path};

use nodevouch_api::Generation;
use nodevouch_execute::DropIn;
use nodevouch_host::{HostRoot, Tree};
use nodevouch_model::change;

use crate::files;

/// The path of the copy that an undo renames into place, which needs no free disk space. systemd ignores the file.
///
/// It is outside the unit's drop-in directory, because removing it from there after the restart would look like a
/// drop-in that was removed since the daemon started. A node runs one transition at a time, so one copy is enough.
fn undo_path() -> String {
    format!("{}/.nodevouch.undo", change::DIRECTORY)
}

/// Writes the copy for an undo. Generation 0 has no drop-in, and so needs no copy. The error names the path.
pub(crate) fn prepare_undo(host_root: HostRoot, drop_in: &DropIn) -> Result<(), String> {
    let text = change::render(drop_in.generation, &drop_in.settings);
    keep_if_edited(host_root, &drop_in.unit, &text)?;
    if text.is_empty() { Ok(()) } else { files::install(host_root, &undo_path(), &text) }
}

/// Saves a drop-in that someone has edited, because the change replaces it, and an undo brings back only `expected`.
fn keep_if_edited(host_root: HostRoot, unit: &str, expected: &str) -> Result<(), String> {
    let found = files::resolve(host_root, &change::path(unit)).and_then(fs::read);
    let Some(edited) = found.ok().filter(|found| found != expected.as_bytes()) else { return Ok(()) };
    let path = format!("{}/.nodevouch-{unit}.edited", change::DIRECTORY);
    let saved = files::resolve(host_root, &path).and_then(|copy| files::replace(&copy, &edited, 0o600));
    saved.map_err(|error| format!("cannot write {path}: {error}"))
}

/// Reads each managed drop-in back into its generation, by its unit. One that nodevouch could not have written is left
/// out, and changes to its unit are then refused.
pub(crate) fn read_all(host_root: HostRoot) -> BTreeMap<String, Generation> {
    let directories = files::resolve(host_root, change::DIRECTORY).and_then(fs::read_dir);
    let read = |directory: fs::DirEntry| {
        let unit = directory.file_name().to_str()?.strip_suffix(".d")?.to_owned();
        let text = Tree::at(host_root.root()).ok()?.files().text(Path::new(&change::path(&unit))).ok()?;
        Some((unit, change::parse(&text)?))
    };
    directories.into_iter().flatten().flatten().filter_map(read).collect()
}

/// Removes the copy for an undo, if there is one. A copy that stays does no harm.
pub(crate) fn discard_undo(host_root: HostRoot) {
    let _ = files::resolve(host_root, &undo_path()).and_then(fs::remove_file);
}

/// Replaces the drop-in atomically. The error names the path.
pub(crate) fn write(host_root: HostRoot, drop_in: &DropIn) -> Result<(), String> {
    let text = change::render(drop_in.generation, &drop_in.settings);
    match rename_copy(host_root, &drop_in.unit, &text) {
        Ok(true) => Ok(()),
        Ok(false) | Err(_) => files::install(host_root, &change::path(&drop_in.unit), &text),
    }
}

/// Renames the copy for an undo into place, if it has this text. Returns whether it had.
fn rename_copy(host_root: HostRoot, unit: &str, text: &str) -> io::Result<bool> {
    let copy = files::resolve(host_root, &undo_path())?;
    if fs::read_to_string(&copy)? != text {
        return Ok(false);
    }
    let path = change::path(unit);
    let (directory, name) = path.rsplit_once('/').unwrap_or_default();
    let drop_in = files::resolve(host_root, directory)?.join(name);
    fs::rename(copy, &drop_in)?;
    files::sync_parent(&drop_in).map(|()| true)
}
