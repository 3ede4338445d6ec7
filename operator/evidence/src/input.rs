//! Opens a file that a user has named.

use std::{
    fs::File,
    io::{self, BufReader},
    path::Path,
};

/// Like [`File::open`], which would wait for ever on a FIFO that nothing writes to. A shell's `<(…)` has its writer by
/// now, and so is read like any file.
#[cfg(unix)]
pub fn open_input(path: impl AsRef<Path>) -> io::Result<BufReader<File>> {
    use std::{io::BufRead, os::unix::fs::FileTypeExt};

    use rustix::fs::{Mode, OFlags};

    let file = rustix::fs::open(path.as_ref(), OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
    // One byte of buffer is enough to see whether there is any, and leaves no copy of a key behind.
    let mut reader = BufReader::with_capacity(1, File::from(file));
    if reader.get_ref().metadata()?.file_type().is_fifo() && reader.fill_buf()?.is_empty() {
        return Err(io::Error::other("it is a pipe, and nothing has been written to it"));
    }
    Ok(reader)
}

/// [`File::open`].
#[cfg(not(unix))]
pub fn open_input(path: impl AsRef<Path>) -> io::Result<BufReader<File>> {
    Ok(BufReader::with_capacity(1, File::open(path)?))
}
