//! Reads a receipt's file without verifying it.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, anyhow};
use nodevouch_evidence::receipt::{MAX_BYTES, Receipt};
use rustix::fs::{Mode, OFlags};

/// Parses the receipt at `path`. The result is not evidence: neither the file's owner nor the process is checked.
pub(super) fn peek(path: &Path) -> Result<Receipt> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = rustix::fs::open(path, flags, Mode::empty()).map(File::from).map_err(std::io::Error::from);
    let mut bytes = Vec::new();
    file.and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {path:?}"))?;
    Receipt::parse(&bytes).map_err(|flaw| anyhow!("{path:?} {flaw}"))
}
