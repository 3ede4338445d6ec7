//! Keeps track of the file system calls that are in progress, so that one which hangs is not made again.
//!
//! A call on a dead NFS or FUSE mount may never return, and cannot be cancelled. Its thread is given up, and every
//! later call for the same path fails at once, until that one has returned. So a hung path costs one thread for each
//! read that reaches it in its first few seconds, and no more.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use nodevouch_model::Moment;

use crate::clock::now;

/// A call that takes longer than this is hung.
pub(crate) const HUNG_AFTER: Duration = Duration::from_secs(3);

/// The path of each call, and when it counts as hung. A hung thread belongs to the whole process, and so does this.
static CALLS: Mutex<Vec<(PathBuf, Moment)>> = Mutex::new(Vec::new());

fn calls() -> MutexGuard<'static, Vec<(PathBuf, Moment)>> {
    CALLS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A call in progress. Drop it when the call has returned.
#[must_use]
pub(crate) struct Call((PathBuf, Moment));

impl Call {
    /// Fails if an earlier call for `path` is hung.
    pub(crate) fn begin(path: impl AsRef<Path>) -> io::Result<Self> {
        let now = now();
        let call = (path.as_ref().to_owned(), now + HUNG_AFTER);
        let mut calls = calls();
        if calls.iter().any(|(other, hung_at)| *other == call.0 && *hung_at <= now) {
            let message = format!("{} does not answer, so its file system may be hung", call.0.display());
            return Err(io::Error::new(io::ErrorKind::TimedOut, message));
        }
        calls.push(call.clone());
        Ok(Self(call))
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let mut calls = calls();
        if let Some(index) = calls.iter().position(|call| *call == self.0) {
            calls.swap_remove(index);
        }
    }
}

/// Whether a call has turned out to be hung after `moment`, and still is.
pub(crate) fn found_since(moment: Moment) -> bool {
    let now = now();
    calls().iter().any(|(_, hung_at)| moment < *hung_at && *hung_at <= now)
}
