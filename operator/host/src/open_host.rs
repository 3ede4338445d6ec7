//! [`OpenHost`]: the handles and caches that all reads of one host share.
//!
//! The reads themselves are in `daemon`, `liveness`, `conformance`, `content` and `receipt`.

use nodevouch_api::Outcome;

use crate::{
    digests::Digests,
    files::Files,
    init::InitReaders,
    inotify::Inotify,
    root::{HostRoot, Root},
    watch_set::WatchSet,
};

/// A host whose root directory has been opened.
pub(crate) struct OpenHost {
    pub(crate) root: Root,
    pub(crate) boot_id: String,
    pub(crate) inotify: Inotify,
    pub(crate) init: InitReaders,
    pub(crate) digests: Digests,
}

impl OpenHost {
    pub(crate) fn new(host_root: HostRoot) -> Result<Self, Outcome> {
        let root = Root::open(host_root)?;
        Ok(Self {
            boot_id: root.boot_id()?,
            init: InitReaders::new(root.clone()),
            inotify: Inotify::new(),
            digests: Digests::default(),
            root,
        })
    }

    /// Returns a reader of files, which adds whatever it reads to `watches`.
    pub(crate) fn files<'a>(&'a self, watches: &'a mut WatchSet) -> Files<'a> {
        Files { root: &self.root, inotify: &self.inotify, watches }
    }
}
