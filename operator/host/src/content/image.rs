//! The code that one process has mapped, and whether each of those files is still on disk.

use std::{collections::BTreeSet, fs::File, io::BufReader, os::unix::fs::MetadataExt, path::Path};

use nodevouch_api::{FileRole, Outcome};
use nodevouch_model::{
    facts::{FileId, Process},
    known_files,
};

use super::maps::{self, Mapping};
use crate::{
    files::{Files, file_id},
    process::ProcessHandle,
};

/// What one process has loaded.
pub(crate) struct Image {
    pub(super) process: Process,
    pub(super) executable: Mapping,
    pub(super) executable_id: FileId,
    /// Includes the executable.
    pub(super) mappings: BTreeSet<Mapping>,
}

impl Image {
    /// `None` if the process has exited.
    pub(crate) fn read(handle: &ProcessHandle) -> Result<Option<Self>, Outcome> {
        let Some((link, metadata)) = handle.executable()? else { return Ok(None) };
        let Some(mut mappings) = handle.read("maps", |path| maps::parse(BufReader::new(File::open(path)?)))? else {
            return Ok(None);
        };
        let executable = Mapping::new(&link, metadata.ino());
        mappings.retain(|mapping| mapping.path != executable.path);
        mappings.insert(executable.clone());
        Ok(Some(Self { process: handle.process.clone(), executable, executable_id: file_id(&metadata), mappings }))
    }

    pub(super) fn role_of(&self, mapping: &Mapping) -> FileRole {
        if *mapping == self.executable { FileRole::Executable } else { FileRole::Library }
    }

    /// Returns the path of each mapped file that has been deleted or replaced.
    pub(crate) fn replaced(&self, files: &mut Files) -> Vec<&Path> {
        let gone = self.mappings.iter().filter(|mapping| is_gone(files, mapping, self.role_of(mapping)));
        gone.map(|mapping| &*mapping.path).collect()
    }
}

/// Whether the mapped file was installed code, and has been deleted or replaced.
///
/// If the path cannot be looked up, the `(deleted)` mark in /proc/PID/maps decides.
pub(super) fn is_gone(files: &mut Files, mapping: &Mapping, role: FileRole) -> bool {
    let path = &mapping.path;
    // Drivers can be installed below /run, as by NVIDIA's GPU Operator.
    let is_in_run = path.starts_with("/run");
    if known_files::is_temporary(path) && !is_in_run {
        return false;
    }
    let inode_now = inode_at(files, path);
    let is_there = inode_now == Some(mapping.inode);
    if !is_there && !mapping.is_deleted {
        // The process sees another file than the reporter does, so no watch would show its replacement.
        files.forbid_caching();
    }
    let has_installed_name = !is_in_run && (role == FileRole::Executable || known_files::has_library_name(path));
    let was_installed = inode_now.is_some() || (has_installed_name && !known_files::is_in_scratch_directory(path));
    mapping.is_deleted && !is_there && was_installed && !has_deleted_in_its_name(files, mapping)
}

fn has_deleted_in_its_name(files: &mut Files, mapping: &Mapping) -> bool {
    let mut name = mapping.path.clone().into_os_string();
    name.push(" (deleted)");
    inode_at(files, Path::new(&name)) == Some(mapping.inode)
}

pub(super) fn inode_at(files: &mut Files, path: &Path) -> Option<u64> {
    Some(files.on_disk(path).ok()?.file?.inode)
}
