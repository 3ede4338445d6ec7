//! A node's files. Its root is an overlay, so the upper layer names every path that has changed.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};
use nodevouch_lab::{node::Node, shell::Run};
use tempfile::TempDir;
use walkdir::WalkDir;

/// Directories that the node's own software writes to as it runs. They are neither restored nor compared.
const IGNORED: [&str; 9] = [
    "tmp",
    "var/cache",
    "var/lib/cni",
    "var/lib/containerd",
    "var/lib/kubelet",
    "var/lib/nodevouch",
    "var/lib/systemd",
    "var/log",
    "var/tmp",
];

/// A copy of a node's upper layer.
pub struct FilesBaseline {
    copy: TempDir,
}

/// What is compared of a file or a directory.
#[derive(PartialEq)]
struct Attributes {
    mode: u32,
    uid: u32,
    gid: u32,
    /// Only of a regular file.
    size_and_mtime: Option<(u64, i64)>,
    link_target: Option<PathBuf>,
}

/// Gives `None` if nothing is at `path`. In an overlay's layer, a character device marks a deleted file.
fn attributes(path: &Path) -> Option<Attributes> {
    let found = fs::symlink_metadata(path).ok().filter(|found| !found.file_type().is_char_device())?;
    Some(Attributes {
        mode: found.mode(),
        uid: found.uid(),
        gid: found.gid(),
        size_and_mtime: found.is_file().then(|| (found.size(), found.mtime())),
        link_target: fs::read_link(path).ok(),
    })
}

/// The paths in a layer, relative to it.
fn paths_in(layer: &Path) -> Vec<PathBuf> {
    let relative = |path: &Path| path.strip_prefix(layer).unwrap().to_owned();
    let is_compared = |path: &Path| !IGNORED.iter().any(|ignored| relative(path) == Path::new(ignored));
    let entries = WalkDir::new(layer).min_depth(1).into_iter().filter_entry(|entry| is_compared(entry.path()));
    entries.flatten().map(|entry| relative(entry.path())).collect()
}

impl FilesBaseline {
    pub fn record(node: &Node) -> Result<Self> {
        let upper = node.upper_layer();
        let copy = tempfile::tempdir_in(upper.parent().unwrap())?;
        for path in paths_in(&upper) {
            if fs::symlink_metadata(upper.join(&path))?.is_dir() {
                let found = fs::metadata(upper.join(&path))?;
                let directory = copy.path().join(&path);
                fs::create_dir(&directory)?;
                std::os::unix::fs::chown(&directory, Some(found.uid()), Some(found.gid()))?;
                fs::set_permissions(&directory, found.permissions())?;
            } else {
                Command::new("cp").arg("--archive").arg(upper.join(&path)).arg(copy.path().join(&path)).read()?;
            }
        }
        Ok(Self { copy })
    }

    /// The layer that says what `path` was in the baseline.
    fn layer_of<'a>(&'a self, node: &'a Node, path: &Path) -> &'a Path {
        let is_copied = fs::symlink_metadata(self.copy.path().join(path)).is_ok();
        if is_copied { self.copy.path() } else { node.lower_layer() }
    }

    /// The paths that differ from the baseline, relative to the node's root. A directory comes before its entries.
    pub fn changed(&self, node: &Node) -> Result<Vec<PathBuf>> {
        let root = node.path("/")?;
        let upper = node.upper_layer();
        let candidates: BTreeSet<_> = [paths_in(&upper), paths_in(self.copy.path())].concat().into_iter().collect();
        let has_changed =
            |path: &PathBuf| attributes(&root.join(path)) != attributes(&self.layer_of(node, path).join(path));
        Ok(candidates.into_iter().filter(has_changed).collect())
    }

    /// Removes new files, and puts back changed and deleted ones. Gives their paths.
    ///
    /// Every write is made from inside the node, so that a symbolic link there cannot lead it to the machine's files.
    pub fn restore(&self, node: &Node) -> Result<Vec<PathBuf>> {
        let changed = self.changed(node)?;
        let (original, added): (Vec<_>, Vec<_>) =
            changed.iter().partition(|path| attributes(&self.layer_of(node, path).join(path)).is_some());
        if !added.is_empty() {
            node.command(r#"cd /; rm -rf --one-file-system -- "$@""#)?.arg("sh").args(added).read()?;
        }
        for path in original {
            let mut pack = Command::new("tar");
            pack.words("--create --numeric-owner --no-recursion --directory").arg(self.layer_of(node, path));
            let archive = pack.arg("--").arg(path).output()?;
            ensure!(archive.status.success(), "cannot pack {}", path.display());
            node.command("tar --extract --numeric-owner --same-permissions --directory /")?.feed(&archive.stdout)?;
        }
        Ok(changed)
    }
}
