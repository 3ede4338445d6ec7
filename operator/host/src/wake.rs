//! Waits on every daemon's [`WatchSet`] at once.

use std::{collections::BTreeMap, future, task::Poll};

use crate::{
    digests::Digests,
    init::InitReader,
    inotify::Inotify,
    watch_set::{Wakeup, WatchSet},
};

/// Waits until something happens that is in some of the watch sets, and returns the names of those.
pub(crate) async fn changed(
    watch_sets: &BTreeMap<String, WatchSet>,
    inotify: &Inotify,
    init: &mut dyn InitReader,
    digests: &Digests,
) -> Vec<String> {
    let names_where = |test: &mut dyn FnMut(&WatchSet) -> bool| -> Vec<String> {
        watch_sets.iter().filter(|(_, watches)| test(watches)).map(|(name, _)| name.clone()).collect()
    };
    loop {
        let exits = future::poll_fn(|context| {
            let exited =
                names_where(&mut |watches| watches.processes.iter().any(|handle| handle.poll_exit(context).is_ready()));
            if exited.is_empty() { Poll::Pending } else { Poll::Ready(exited) }
        });
        let wakeups = tokio::select! {
            exited = exits => return exited,
            wakeups = init.changed() => wakeups,
            wakeups = inotify.changed() => wakeups,
            () = digests.finished() => vec![Wakeup::Hashed],
        };
        let woken = names_where(&mut |watches| wakeups.iter().any(|wakeup| watches.includes(wakeup)));
        if !woken.is_empty() {
            return woken;
        }
    }
}
