//! Watches the host's files with inotify.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    future, io,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use rustix::{
    fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
    io::Errno,
};
use tokio::io::unix::AsyncFd;

use crate::{
    fd::readable,
    root::Handle,
    watch_set::{FileWatch, Wakeup, WatchSet},
};

/// The inotify instance that all daemons share. The default one watches nothing.
///
/// Where inotify is not available, the reporter's periodic re-check finds a changed file.
#[derive(Default)]
pub(crate) struct Inotify {
    fd: Option<AsyncFd<OwnedFd>>,
    /// Every watch that has been added and not removed.
    descriptors: Mutex<BTreeSet<i32>>,
    /// Whether a failure to add a watch has been logged.
    warned: AtomicBool,
}

impl Inotify {
    pub(crate) fn new() -> Self {
        let fd =
            inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(io::Error::from).and_then(readable);
        let fd =
            fd.inspect_err(|error| tracing::warn!(%error, "no inotify: changed files are found only by the re-check"));
        Self { fd: fd.ok(), ..Default::default() }
    }

    pub(crate) fn is_active(&self) -> bool {
        self.fd.is_some()
    }

    /// Watches `name` in the directory `handle`, or with no name the file `handle` itself. Records the watch in
    /// `watches`.
    pub(crate) fn watch(&self, handle: &Handle, name: Option<&OsStr>, watches: &mut WatchSet) {
        let Some(fd) = &self.fd else { return };
        let events = match name {
            Some(_) => {
                WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ATTRIB | WatchFlags::ONLYDIR
            }
            // A new hard link shows only on the file itself.
            None => WatchFlags::MODIFY | WatchFlags::ATTRIB,
        };
        match inotify::add_watch(fd, handle.alias(), events) {
            Ok(descriptor) => {
                self.descriptors.lock().unwrap_or_else(PoisonError::into_inner).insert(descriptor);
                watches.files.insert(FileWatch { descriptor, name: name.map(OsStr::to_owned) });
            }
            Err(Errno::NOTDIR) => {}
            Err(_) if self.warned.swap(true, Ordering::Relaxed) => {}
            Err(error) => {
                tracing::warn!(%error, "cannot watch some files: their changes are found only by the re-check");
            }
        }
    }

    /// Whether none of these watches has been removed.
    pub(crate) fn has_all(&self, watches: &BTreeSet<FileWatch>) -> bool {
        let descriptors = self.descriptors.lock().unwrap_or_else(PoisonError::into_inner);
        watches.iter().all(|watch| descriptors.contains(&watch.descriptor))
    }

    /// Removes the watches that are in none of `watch_sets`.
    pub(crate) fn retain<'a>(&self, watch_sets: impl Iterator<Item = &'a WatchSet>) {
        let Some(fd) = &self.fd else { return };
        let needed: BTreeSet<_> = watch_sets.flat_map(|watches| &watches.files).map(|file| file.descriptor).collect();
        let mut descriptors = self.descriptors.lock().unwrap_or_else(PoisonError::into_inner);
        for descriptor in descriptors.difference(&needed) {
            // Removal fails if the kernel has already dropped the watch along with its file.
            let _ = inotify::remove_watch(fd, *descriptor);
        }
        *descriptors = needed;
    }

    /// Waits for events. Without inotify, waits forever.
    pub(crate) async fn changed(&self) -> Vec<Wakeup> {
        let Some(fd) = &self.fd else { return future::pending().await };
        let Ok(mut ready) = fd.readable().await else { return future::pending().await };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(fd, &mut buffer);
        let mut wakeups = Vec::new();
        // One buffer at a time, so that a busy directory cannot keep this loop running.
        while wakeups.is_empty() || !events.is_buffer_empty() {
            let Ok(event) = events.next() else {
                ready.clear_ready();
                break;
            };
            wakeups.push(if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                Wakeup::Anything
            } else {
                let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()).to_owned());
                Wakeup::File(FileWatch { descriptor: event.wd(), name })
            });
        }
        wakeups
    }
}
