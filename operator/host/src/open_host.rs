//! [`OpenHost`]: the handles and caches that all reads of one host share.
//!
//! The reads themselves are in `daemon`, `liveness`, `conformance`, `content`, `receipt` and `idle`.

use std::sync::OnceLock;

use nodevouch_api::Outcome;
use nodevouch_model::facts::Boot;

use crate::{
    digests::Digests,
    files::Files,
    init::{InitReaders, PrivateSocket},
    inotify::Inotify,
    root::{HostRoot, Root},
    watch_set::WatchSet,
};

/// A host whose root directory has been opened.
pub(crate) struct OpenHost {
    pub(crate) root: Root,
    /// The kernel's boot id.
    pub(crate) boot_id: String,
    /// Empty until the init system has been asked. A soft reboot ends this process, so once is enough.
    pub(crate) boot: OnceLock<Boot>,
    pub(crate) inotify: Inotify,
    pub(crate) init: InitReaders,
    pub(crate) digests: Digests,
}

impl OpenHost {
    pub(crate) fn new(host_root: HostRoot, private: PrivateSocket) -> Result<Self, Outcome> {
        let root = Root::open(host_root)?;
        Ok(Self {
            boot_id: root.boot_id()?,
            init: InitReaders::new(root.clone(), private),
            boot: OnceLock::new(),
            inotify: Inotify::new(),
            digests: Digests::default(),
            root,
        })
    }

    /// Returns what the init system knows of this boot.
    pub(crate) async fn boot(&self, watches: &mut WatchSet) -> Result<Boot, Outcome> {
        if let Some(boot) = self.boot.get() {
            return Ok(*boot);
        }
        let boot = match self.init.find(&mut self.files(watches))? {
            Some(init) => init.boot().await?,
            None => Boot::default(),
        };
        Ok(*self.boot.get_or_init(|| boot))
    }

    /// Returns an id that differs after any reboot, a soft one included. `None` until [`Self::boot`] has succeeded.
    pub(crate) fn userspace_id(&self) -> Option<String> {
        Some(self.boot.get()?.userspace_id(&self.boot_id))
    }

    /// Returns a reader of files, which adds whatever it reads to `watches`.
    pub(crate) fn files<'a>(&'a self, watches: &'a mut WatchSet) -> Files<'a> {
        Files { root: &self.root, inotify: &self.inotify, watches }
    }
}
