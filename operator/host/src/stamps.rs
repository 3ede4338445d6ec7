//! [`Stamps`]: what `stat` said of each path that a read has gone through.

use std::{
    collections::BTreeMap,
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use nodevouch_model::Moment;
use rustix::{fs::Stat, io::Errno};

use crate::{
    clock,
    root::{Root, Walk},
};

/// The paths of one read, with links resolved. The stamp is `None` if nothing was at the path.
#[derive(Default)]
pub(crate) struct Stamps(BTreeMap<PathBuf, Option<Stamp>>);

#[derive(PartialEq)]
struct Stamp {
    device: u64,
    inode: u64,
    mode: u32,
    uid: u32,
    gid: u32,
    /// In seconds and nanoseconds. `None` for a directory that was only passed through, whose other entries do not
    /// matter.
    ctime: Option<(i64, i64)>,
}

impl Stamp {
    fn of(metadata: &Metadata, with_ctime: bool) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            mode: metadata.mode(),
            uid: metadata.uid(),
            gid: metadata.gid(),
            ctime: with_ctime.then(|| (metadata.ctime(), metadata.ctime_nsec())),
        }
    }

    fn matches(&self, stat: &Stat) -> bool {
        let now = Self {
            device: stat.st_dev,
            inode: stat.st_ino,
            mode: stat.st_mode,
            uid: stat.st_uid,
            gid: stat.st_gid,
            ctime: self.ctime.map(|_| (stat.st_ctime, stat.st_ctime_nsec as i64)),
        };
        now == *self
    }
}

impl Stamps {
    /// Records each step of a walk, and the first name that it did not find.
    pub(crate) fn add_walk(&mut self, walk: &Walk) {
        for (path, metadata) in &walk.steps {
            self.0.entry(path.clone()).or_insert_with(|| Some(Stamp::of(metadata, !metadata.is_dir())));
        }
        let is_missing = |path: &&Path| path.parent().is_some() && walk.steps.iter().all(|(step, _)| step != path);
        if let Some(missing) = walk.path.ancestors().take_while(is_missing).last() {
            self.0.entry(missing.to_owned()).or_insert(None);
        }
    }

    /// Records a directory whose names are about to be read.
    pub(crate) fn add_listing(&mut self, path: &Path, metadata: &Metadata) {
        self.0.insert(path.to_owned(), Some(Stamp::of(metadata, true)));
    }

    /// Whether a file has changed so near `moment` that a second change might leave it with the same ctime.
    pub(crate) fn changed_since(&self, moment: Moment) -> bool {
        let mut ctimes = self.0.values().filter_map(|stamp| stamp.as_ref()?.ctime);
        ctimes.any(|(seconds, nanoseconds)| clock::from_file_time(seconds, nanoseconds) >= moment)
    }

    /// Whether every path is as it was. A directory sorts before its entries, so no path is tried through a new link.
    pub(crate) fn still_hold(&self, root: &Root) -> bool {
        self.0.iter().all(|(path, stamp)| match (stamp, root.stat(path)) {
            (Some(stamp), Ok(stat)) => stamp.matches(&stat),
            (None, Err(error)) => matches!(Errno::from_io_error(&error), Some(Errno::NOENT | Errno::NOTDIR)),
            (Some(_), Err(_)) | (None, Ok(_)) => false,
        })
    }
}
