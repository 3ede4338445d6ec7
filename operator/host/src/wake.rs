//! Waits on every reading's [`WatchSet`] at once, and marks the readings that are due again.

use std::{
    future,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    task::Poll,
    time::Duration,
};

use nodevouch_model::Moment;
use tokio::sync::Notify;

use crate::{
    clock::now,
    open_host::OpenHost,
    watch_set::{Wakeup, WatchSet},
};

/// How many events are kept for a read in progress. After that many, it is taken to have been affected.
const MAX_MISSED: usize = 256;
/// The least time between two searches for unused inotify watches. Each goes through the watches of every reading.
const CLEAN_UP_GAP: Duration = Duration::from_secs(10);

/// Marks one [`Reading`](crate::Reading) as due, and ends [`Host::changed`](crate::Host::changed).
#[derive(Clone)]
pub struct Waker {
    is_woken: Arc<AtomicBool>,
    notify: Arc<Notify>,
}

impl Waker {
    pub fn wake(&self) {
        self.is_woken.store(true, Ordering::Relaxed);
        self.notify.notify_one();
    }

    pub(crate) fn is_woken(&self) -> bool {
        self.is_woken.load(Ordering::Relaxed)
    }
}

/// What is watched for each reading.
#[derive(Default)]
pub(crate) struct Watchers {
    entries: Vec<Entry>,
    notify: Arc<Notify>,
    next_clean_up: Moment,
}

struct Entry {
    /// The entry is removed once its reading is gone.
    is_woken: Weak<AtomicBool>,
    watches: WatchSet,
    /// While a read is in progress, the events since it began. What it has read is known only at its end.
    missed: Option<Vec<Wakeup>>,
}

impl Entry {
    /// Marks the reading as due. Returns whether it was not before.
    fn wake(&self) -> bool {
        self.is_woken.upgrade().is_some_and(|is_woken| !is_woken.swap(true, Ordering::Relaxed))
    }
}

impl Watchers {
    pub(crate) fn waker(&self) -> Waker {
        Waker { is_woken: Arc::default(), notify: self.notify.clone() }
    }

    fn remove(&mut self, waker: &Waker) -> Option<Entry> {
        let index = self.entries.iter().position(|entry| entry.is_woken.as_ptr() == Arc::as_ptr(&waker.is_woken))?;
        Some(self.entries.swap_remove(index))
    }

    pub(crate) fn begin_read(&mut self, waker: &Waker) {
        self.remove(waker);
        waker.is_woken.store(false, Ordering::Relaxed);
        let is_woken = Arc::downgrade(&waker.is_woken);
        self.entries.push(Entry { is_woken, watches: WatchSet::default(), missed: Some(Vec::new()) });
    }

    pub(crate) fn end_read(&mut self, waker: &Waker, watches: WatchSet) {
        let missed = self.remove(waker).and_then(|entry| entry.missed).unwrap_or_default();
        if missed.len() == MAX_MISSED || missed.iter().any(|wakeup| watches.includes(wakeup)) {
            waker.wake();
        }
        self.entries.push(Entry { is_woken: Arc::downgrade(&waker.is_woken), watches, missed: None });
    }

    /// Forgets the readings that are gone. Now and then, also removes the inotify watches that no reading needs.
    pub(crate) fn clean_up(&mut self, host: &OpenHost) {
        self.entries.retain(|entry| entry.is_woken.strong_count() > 0);
        // A read in progress has watches that are not listed yet.
        if now() >= self.next_clean_up && self.entries.iter().all(|entry| entry.missed.is_none()) {
            self.next_clean_up = now() + CLEAN_UP_GAP;
            host.inotify.retain(self.entries.iter().map(|entry| &entry.watches));
        }
    }

    /// Waits until some reading has become due.
    pub(crate) async fn changed(&mut self, host: &OpenHost) {
        loop {
            let exits = future::poll_fn(|context| {
                let mut has_exited =
                    |entry: &&Entry| entry.watches.processes.iter().any(|handle| handle.poll_exit(context).is_ready());
                let woken = self.entries.iter().filter(&mut has_exited).filter(|entry| entry.wake()).count();
                if woken == 0 { Poll::Pending } else { Poll::Ready(()) }
            });
            let wakeups = tokio::select! {
                () = exits => return,
                () = self.notify.notified() => return,
                wakeups = host.init.current().changed() => wakeups,
                wakeups = host.inotify.changed() => wakeups,
                () = host.digests.finished() => vec![Wakeup::Hashed],
            };
            let mut is_any_woken = false;
            for entry in &mut self.entries {
                match &mut entry.missed {
                    Some(missed) => missed.extend(wakeups.iter().take(MAX_MISSED - missed.len()).cloned()),
                    None => is_any_woken |= wakeups.iter().any(|wakeup| entry.watches.includes(wakeup)) && entry.wake(),
                }
            }
            if is_any_woken {
                return;
            }
        }
    }
}
