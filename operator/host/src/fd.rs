//! Lets a task wait for a file descriptor, such as a pidfd or an inotify instance.

use std::{io, os::fd::OwnedFd};

use tokio::io::unix::AsyncFd;

/// Registers `fd` with the Tokio runtime, to wait until it is readable.
#[allow(deprecated, reason = "its successor is unsafe only for descriptors that are not owned, and this one is")]
pub(crate) fn readable(fd: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    AsyncFd::with_interest(fd, tokio::io::Interest::READABLE)
}
