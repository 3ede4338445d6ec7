//! What each daemon waits on, and the wait itself.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{OsStr, OsString},
    future, io,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    task::Poll,
};

use rustix::{
    fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
    io::Errno,
};
use tokio::io::unix::AsyncFd;

use crate::{digests::Digests, init::InitReader, process::ProcessHandle, root::Handle};

/// An inotify watch, and the name within it if it is a directory's.
type Entry = (i32, Option<OsString>);

/// Watches every name in a directory. No file can have this one.
pub(crate) const ANY_NAME: &str = "/";

#[derive(Default)]
pub(crate) struct WatchSet {
    pub(crate) processes: Vec<ProcessHandle>,
    /// The D-Bus object paths of units.
    pub(crate) units: BTreeSet<String>,
    entries: BTreeSet<Entry>,
    /// It waits for a file to be hashed.
    pub(crate) hashing: bool,
}

pub(crate) enum Cause {
    /// Events were lost, or anything may have changed.
    Anything,
    Unit(String),
    File(Entry),
    Hashed,
}

impl WatchSet {
    fn includes(&self, cause: &Cause) -> bool {
        match cause {
            Cause::Anything => true,
            Cause::Hashed => self.hashing,
            Cause::Unit(path) => self.units.contains(path),
            Cause::File((watch, None)) => self.entries.iter().any(|(watched, _)| watched == watch),
            Cause::File(entry) => {
                self.entries.contains(entry) || self.entries.contains(&(entry.0, Some(ANY_NAME.into())))
            }
        }
    }
}

pub(crate) async fn changed(
    interests: &BTreeMap<String, WatchSet>,
    inotify: &Inotify,
    init: &mut dyn InitReader,
    digests: &Digests,
) -> Vec<String> {
    let names = |test: &mut dyn FnMut(&WatchSet) -> bool| -> Vec<String> {
        interests.iter().filter(|(_, interest)| test(interest)).map(|(name, _)| name.clone()).collect()
    };
    loop {
        let exits = future::poll_fn(|context| {
            let exited =
                names(&mut |interest| interest.processes.iter().any(|held| held.poll_exit(context).is_ready()));
            if exited.is_empty() { Poll::Pending } else { Poll::Ready(exited) }
        });
        let causes = tokio::select! {
            exited = exits => return exited,
            causes = init.changed() => causes,
            causes = inotify.changed() => causes,
            () = digests.finished() => vec![Cause::Hashed],
        };
        let touched = names(&mut |interest| causes.iter().any(|cause| interest.includes(cause)));
        if !touched.is_empty() {
            return touched;
        }
    }
}

#[allow(deprecated, reason = "its successor is unsafe only for descriptors that are not owned, and this one is")]
pub(crate) fn readable(fd: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    AsyncFd::with_interest(fd, tokio::io::Interest::READABLE)
}

/// Where inotify cannot be had, a changed file is found by the slow re-check.
#[derive(Default)]
pub(crate) struct Inotify {
    fd: Option<AsyncFd<OwnedFd>>,
    watches: BTreeSet<i32>,
    warned: bool,
}

impl Inotify {
    pub(crate) fn new() -> Self {
        let fd =
            inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(io::Error::from).and_then(readable);
        let fd =
            fd.inspect_err(|error| tracing::warn!(%error, "no inotify: changed files are found only by the re-check"));
        Self { fd: fd.ok(), watches: BTreeSet::new(), warned: false }
    }

    /// Watches one name in a directory, or with no name the content of a file.
    pub(crate) fn watch(&mut self, handle: &Handle, name: Option<&OsStr>, interest: &mut WatchSet) {
        let Some(fd) = &self.fd else { return };
        let events = match name {
            Some(_) => {
                WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ATTRIB | WatchFlags::ONLYDIR
            }
            // A new hard link shows only on the file itself.
            None => WatchFlags::MODIFY | WatchFlags::ATTRIB,
        };
        match inotify::add_watch(fd, handle.alias(), events) {
            Ok(watch) => {
                self.watches.insert(watch);
                interest.entries.insert((watch, name.map(OsStr::to_owned)));
            }
            Err(Errno::NOTDIR) => {}
            Err(_) if self.warned => {}
            Err(error) => {
                self.warned = true;
                tracing::warn!(%error, "cannot watch some files: their changes are found only by the re-check");
            }
        }
    }

    pub(crate) fn retain<'a>(&mut self, interests: impl Iterator<Item = &'a WatchSet>) {
        let Some(fd) = &self.fd else { return };
        let needed: BTreeSet<_> = interests.flat_map(|interest| &interest.entries).map(|(watch, _)| *watch).collect();
        for watch in self.watches.difference(&needed) {
            // It fails if the kernel has already dropped the watch along with its file.
            let _ = inotify::remove_watch(fd, *watch);
        }
        self.watches = needed;
    }

    async fn changed(&self) -> Vec<Cause> {
        let Some(fd) = &self.fd else { return future::pending().await };
        let Ok(mut ready) = fd.readable().await else { return future::pending().await };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(fd, &mut buffer);
        let mut causes = Vec::new();
        // One buffer at a time, so that a busy directory cannot keep us here.
        while causes.is_empty() || !events.is_buffer_empty() {
            let Ok(event) = events.next() else {
                ready.clear_ready();
                break;
            };
            causes.push(if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                Cause::Anything
            } else {
                Cause::File((event.wd(), event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()).to_owned())))
            });
        }
        causes
    }
}
