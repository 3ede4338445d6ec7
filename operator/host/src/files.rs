//! Reads facts about files on the host. Each path that is read here is also watched.

use std::{
    ffi::{OsStr, OsString},
    fs::{File, Metadata},
    io::{self, BufRead, BufReader, Read},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use nodevouch_api::Outcome;
use nodevouch_evidence::receipt::{MAX_BYTES, Receipt};
use nodevouch_model::{
    Moment,
    facts::{FileId, KeyFile, OnDisk, Ownership, PidFile, ReceiptFile, Running, UnitFile},
    trust::GROUP_WRITE,
};

use crate::{
    clock,
    fault::fault,
    hung::Call,
    inotify::Inotify,
    root::{LastLink, Root, Walk},
    watch_set::{ANY_NAME, WatchSet},
};

/// How much of a PID file is read: enough for the first line, with any padding.
const PID_FILE_BYTES: u64 = 64;
const KEY_FILE_BYTES: u64 = 4096;
/// The size limit of a text file. An /etc/passwd of this size has about half a million accounts.
const MAX_TEXT: u64 = 32 << 20;

/// Reads the host's files, and adds each path that it reads to one watch set.
pub struct Files<'a> {
    pub(crate) root: &'a Root,
    pub(crate) inotify: &'a Inotify,
    pub(crate) watches: &'a mut WatchSet,
}

/// A root directory that is read once, with no runtime and no watches, such as an image that is being built or a
/// restored backup.
pub struct Tree {
    root: Root,
    inotify: Inotify,
    watches: WatchSet,
}

impl Tree {
    pub fn at(root: &Path) -> Result<Self, Outcome> {
        Ok(Self { root: Root::at(root)?, inotify: Inotify::default(), watches: WatchSet::default() })
    }

    pub fn files(&mut self) -> Files<'_> {
        Files { root: &self.root, inotify: &self.inotify, watches: &mut self.watches }
    }
}

/// The result of opening a path. Only a regular file is ever opened.
pub(crate) enum Opened {
    Missing,
    NotRegular,
    File(File),
}

/// Returns the device and the inode, which tell one file from another whatever their paths.
pub fn file_id(metadata: &Metadata) -> FileId {
    FileId { device: metadata.dev(), inode: metadata.ino() }
}

impl Files<'_> {
    /// Resolves `path` within the host's root, and watches each name on the way.
    pub(crate) fn walk(&mut self, path: &Path) -> Result<Walk, Outcome> {
        self.walk_to(path, LastLink::Follow)
    }

    fn walk_to(&mut self, path: &Path, last: LastLink) -> Result<Walk, Outcome> {
        let watch = |directory: &_, name: &_| self.inotify.watch(directory, Some(name), self.watches);
        let walk = self.root.walk_to(path, last, watch).map_err(|error| fault(path.display(), error))?;
        if let Some(stamps) = &mut self.watches.stamps {
            stamps.add_walk(&walk);
        }
        Ok(walk)
    }

    /// Keeps the result of this read from being cached, because it can change while its files stay the same.
    pub(crate) fn forbid_caching(&mut self) {
        self.watches.stamps = None;
    }

    /// Whether `path` exists. A symbolic link counts, wherever it leads.
    pub fn exists(&mut self, path: impl AsRef<Path>) -> Result<bool, Outcome> {
        Ok(self.walk_to(path.as_ref(), LastLink::Stop)?.found.is_some())
    }

    /// Visits each line as bytes, with its newline. A file that is missing or not regular has no lines.
    pub(crate) fn each_raw_line(&mut self, path: &Path, mut visit: impl FnMut(&[u8])) -> Result<(), Outcome> {
        let _call = begin(path)?;
        let Opened::File(file) = self.open(path)? else { return Ok(()) };
        let mut reader = BufReader::new(file.take(MAX_TEXT));
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line).map_err(|error| fault(path.display(), error))? > 0 {
            visit(&line);
            line.clear();
        }
        if reader.get_ref().limit() == 0 {
            return Err(fault(path.display(), io::Error::other("it is over the limit of 32 MiB")));
        }
        Ok(())
    }

    /// Visits each line as text, without its newline.
    pub(crate) fn each_line(&mut self, path: &Path, mut visit: impl FnMut(&str)) -> Result<(), Outcome> {
        self.each_raw_line(path, |line| visit(String::from_utf8_lossy(line).trim_end_matches('\n')))
    }

    /// Returns a file's text, which is empty if the file is missing or not regular.
    pub fn text(&mut self, path: &Path) -> Result<String, Outcome> {
        let mut text = String::new();
        self.each_raw_line(path, |line| text += &String::from_utf8_lossy(line))?;
        Ok(text)
    }

    /// Whether `path`, or the directory that it would be made in, is on a read-only mount.
    pub fn is_read_only(&mut self, path: &Path) -> Result<bool, Outcome> {
        let _call = begin(path)?;
        for step in self.walk(path)?.path.ancestors() {
            if let Some((handle, _)) = self.walk(step)?.found {
                return handle.is_on_read_only_mount().map_err(|error| fault(step.display(), error));
            }
        }
        Ok(false)
    }

    /// Returns the sorted names in a directory. `None` if `path` is not a directory.
    pub(crate) fn list(&mut self, path: &str) -> Result<Option<Vec<String>>, Outcome> {
        let walk = self.walk(Path::new(path))?;
        Ok(self.names(&walk)?.map(|names| names.iter().map(|name| name.to_string_lossy().into_owned()).collect()))
    }

    /// Returns the sorted names in the directory that a walk has found, and watches it for any name. `None` if the walk
    /// has found no directory.
    pub(crate) fn names(&mut self, walk: &Walk) -> Result<Option<Vec<OsString>>, Outcome> {
        let Some((directory, metadata)) = walk.found.as_ref().filter(|(_, found)| found.is_dir()) else {
            return Ok(None);
        };
        let path = &walk.path;
        let _call = begin(path)?;
        if let Some(stamps) = &mut self.watches.stamps {
            stamps.add_listing(path, metadata);
        }
        self.inotify.watch(directory, Some(OsStr::new(ANY_NAME)), self.watches);
        let names = std::fs::read_dir(directory.alias())
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = names.map_err(|error| fault(path.display(), error))?;
        names.sort();
        Ok(Some(names))
    }

    /// Reads a receipt's file, without following a link in its last component. `None` if it does not exist.
    pub(crate) fn receipt(&mut self, path: &Path) -> Result<Option<ReceiptFile>, Outcome> {
        let _call = begin(path)?;
        let walk = self.walk_to(path, LastLink::Stop)?;
        let Some(links) = walk.found.as_ref().map(|(_, metadata)| metadata.nlink()) else { return Ok(None) };
        let mut content = None;
        if let Opened::File(file) = self.open_found(path, &walk)? {
            let mut bytes = Vec::new();
            file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| fault(path.display(), error))?;
            content = Some(Receipt::parse(&bytes));
        }
        let mut steps = ownerships(walk);
        Ok(steps.pop().map(|file| ReceiptFile { path_steps: steps, file, links, content }))
    }

    /// Returns the ownership of each directory and link on the way to `path`, and then of the file. `None` unless
    /// `path` leads to `file`.
    pub(crate) fn ownerships_to(&mut self, path: &str, file: FileId) -> Result<Option<Vec<Ownership>>, Outcome> {
        let walk = self.walk(Path::new(path))?;
        let leads_to_file = walk.found.as_ref().is_some_and(|(_, found)| file_id(found) == file);
        Ok(leads_to_file.then(|| ownerships(walk)))
    }

    pub(crate) fn open(&mut self, path: &Path) -> Result<Opened, Outcome> {
        let walk = self.walk(path)?;
        self.open_found(path, &walk)
    }

    pub(crate) fn open_found(&mut self, path: &Path, walk: &Walk) -> Result<Opened, Outcome> {
        let _call = begin(path)?;
        match &walk.found {
            None => Ok(Opened::Missing),
            Some((_, metadata)) if !metadata.is_file() => Ok(Opened::NotRegular),
            Some((handle, _)) => {
                self.inotify.watch(handle, None, self.watches);
                handle.open().map(Opened::File).map_err(|error| fault(path.display(), error))
            }
        }
    }

    /// Reads the process id on a file's first line, and who could have written it and when.
    pub(crate) fn pid_file(&mut self, path: &Path) -> Result<PidFile, Outcome> {
        let _call = begin(path)?;
        let file = match self.open(path)? {
            Opened::Missing => return Ok(PidFile::Missing),
            Opened::NotRegular => return Ok(PidFile::NotRegular),
            Opened::File(file) => file,
        };
        let mut start = Vec::new();
        let metadata = (&file).take(PID_FILE_BYTES).read_to_end(&mut start).and_then(|_| file.metadata());
        let metadata = metadata.map_err(|error| fault(path.display(), error))?;
        let pid = String::from_utf8_lossy(&start).lines().next().and_then(|line| line.trim().parse().ok());
        Ok(pid.filter(|pid| *pid > 0).map_or(PidFile::NoNumber, |pid| PidFile::Names {
            pid,
            owner: metadata.uid(),
            world_writable: metadata.mode() & 0o002 != 0,
            written: clock::from_file_time(metadata.mtime(), metadata.mtime_nsec()),
        }))
    }

    /// Reads the public key that a TrustBinding's `keyFrom` names.
    pub fn key_file(&mut self, path: &Path) -> Result<KeyFile, Outcome> {
        let _call = begin(path)?;
        let walk = self.walk(path)?;
        let file = match self.open_found(path, &walk)? {
            Opened::Missing => return Ok(KeyFile::Missing),
            Opened::NotRegular => return Ok(KeyFile::NotRegular),
            Opened::File(file) => file,
        };
        let mut text = Vec::new();
        file.take(KEY_FILE_BYTES).read_to_end(&mut text).map_err(|error| fault(path.display(), error))?;
        let text = String::from_utf8_lossy(&text);
        let labelled = text.contains("PUBLIC KEY") || text.contains("ssh-ed25519");
        Ok(KeyFile::Found { key: text.parse().map(Box::new), labelled, path_steps: ownerships(walk) })
    }

    /// Describes a process's executable, from the target and the metadata of its `/proc/PID/exe`.
    ///
    /// The kernel appends " (deleted)" to the link of an unlinked executable, but a real name may end that way too.
    pub(crate) fn running(&mut self, link: PathBuf, metadata: &Metadata) -> Result<Running, Outcome> {
        let file = file_id(metadata);
        let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let born = born.map(|born| clock::from_file_time(born.as_secs() as i64, born.subsec_nanos().max(1).into()));
        let still_there = self.on_disk(&link)?.file == Some(file);
        Ok(match link.as_os_str().as_bytes().strip_suffix(b" (deleted)") {
            Some(path) if !still_there => Running { path: OsStr::from_bytes(path).into(), file, unlinked: true, born },
            _ => Running { path: link, file, unlinked: false, born },
        })
    }

    /// Returns where `path` leads, which file is there, and when that last changed.
    pub fn on_disk(&mut self, path: &Path) -> Result<OnDisk, Outcome> {
        let walk = self.walk(path)?;
        let changed = last_changed(&walk);
        let file = walk.found.map(|(_, metadata)| file_id(&metadata));
        Ok(OnDisk { path: walk.path, file, changed })
    }

    /// Reads the ownership of a path that defines a unit or could add to it.
    pub(crate) fn unit_file(&mut self, path: &str) -> Result<UnitFile, Outcome> {
        Ok(UnitFile { path: path.to_owned(), path_steps: ownerships(self.walk(Path::new(path))?) })
    }
}

pub(crate) fn begin(path: &Path) -> Result<Call, Outcome> {
    Call::begin(path).map_err(|error| fault(path.display(), error))
}

/// When the file, or a link on the way to it, last changed.
pub(crate) fn last_changed(walk: &Walk) -> Moment {
    let steps = walk.steps.iter().filter(|(_, step)| !step.is_dir());
    steps.map(|(_, step)| clock::from_file_time(step.ctime(), step.ctime_nsec())).max().unwrap_or_default()
}

/// Returns the ownership of each step of a walk.
///
/// A sticky directory on a read-only mount, such as NixOS's store, is given without its group's permission to write.
/// The group can write only through some other mount, and even there cannot replace what root owns.
pub(crate) fn ownerships(walk: Walk) -> Vec<Ownership> {
    let ownership = |(path, step): (PathBuf, Metadata)| {
        let mode = if walk.read_only_stores.contains(&path) { step.mode() & !GROUP_WRITE } else { step.mode() };
        Ownership { path, uid: step.uid(), gid: step.gid(), mode }
    };
    walk.steps.into_iter().map(ownership).collect()
}
