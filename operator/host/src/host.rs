//! [`Host`]: the reporter's access to its host, which remembers what to watch for each [`Reading`](crate::Reading).

use std::{sync::Arc, time::Duration};

use nodevouch_api::Outcome;

use crate::{
    init::PrivateSocket,
    open_host::OpenHost,
    reader::Reader,
    root::HostRoot,
    wake::{Waker, Watchers},
    watch_set::WatchSet,
};

/// The usual [`Host::patience`]. It is within the time that the executor waits for a snapshot.
pub const PATIENCE: Duration = Duration::from_millis(200);

/// Hands out readers of a host, and waits for what they have read to change.
pub struct Host {
    /// The host, or why it cannot be read.
    opened: Result<Arc<OpenHost>, Outcome>,
    watchers: Watchers,
    /// How long to wait for a read, before it is left to go on in the background. A slow read lowers this, so set
    /// it before each pass.
    pub patience: Duration,
}

impl Host {
    /// Opens the host. This must be called within a Tokio runtime. If the host cannot be opened, every read returns
    /// that fault.
    pub fn open(host_root: HostRoot, private: PrivateSocket) -> Self {
        Self {
            opened: OpenHost::new(host_root, private).map(Arc::new),
            watchers: Watchers::default(),
            patience: PATIENCE,
        }
    }

    pub fn boot_id(&self) -> Result<&str, &Outcome> {
        self.opened.as_ref().map(|host| &*host.boot_id)
    }

    /// Returns how many soft reboots this boot has had. `None` if the init system has not said.
    pub fn soft_reboots(&self) -> Option<u32> {
        self.opened.as_ref().ok()?.boot.get()?.soft_reboots
    }

    /// Returns a reader whose reads wake nothing. It blocks the thread that uses it.
    pub fn reader(&self) -> Reader {
        Reader::new(self.opened.clone())
    }

    pub(crate) fn waker(&self) -> Waker {
        self.watchers.waker()
    }

    pub(crate) fn begin_read(&mut self, waker: &Waker) -> Reader {
        self.watchers.begin_read(waker);
        self.reader()
    }

    pub(crate) fn end_read(&mut self, waker: &Waker, watches: WatchSet) {
        self.watchers.end_read(waker, watches);
    }

    /// Stops watching what no reading needs any more.
    pub fn clean_up(&mut self) {
        if let Ok(host) = &self.opened {
            self.watchers.clean_up(host);
        }
    }

    /// Waits until some reading has become due. Nothing is lost if the wait is cancelled.
    pub async fn changed(&mut self) {
        match &self.opened {
            Ok(host) => self.watchers.changed(host).await,
            Err(_) => std::future::pending().await,
        }
    }
}
