//! Parses `/proc/PID/maps` for the files that a process runs code from.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    io::{self, BufRead},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// A file that is mapped as code.
///
/// The device is left out. On overlayfs and btrfs it differs from the one that `stat` gives for the same file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mapping {
    pub(crate) path: PathBuf,
    pub(crate) inode: u64,
    /// Whether the kernel says that `path` no longer leads to the file.
    pub(crate) is_deleted: bool,
}

impl Mapping {
    /// `name` is the kernel's name for the file.
    pub(crate) fn new(name: &Path, inode: u64) -> Self {
        let name = name.as_os_str().as_bytes();
        let path = name.strip_suffix(b" (deleted)");
        Self { path: OsStr::from_bytes(path.unwrap_or(name)).into(), inode, is_deleted: path.is_some() }
    }
}

/// Returns the files that are mapped private and executable, as the loader maps code. A JIT maps its files shared.
///
/// The procfs crate is not used for this, because it refuses the whole table when one path is not UTF-8.
pub(crate) fn parse(table: impl BufRead) -> io::Result<BTreeSet<Mapping>> {
    let mut mappings = BTreeSet::new();
    for line in table.split(b'\n') {
        mappings.extend(parse_line(&line?));
    }
    Ok(mappings)
}

fn parse_line(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(6, |byte| *byte == b' ');
    let permissions = fields.nth(1)?;
    let inode = str::from_utf8(fields.nth(2)?).ok()?.parse().ok()?;
    let name = Path::new(OsStr::from_bytes(fields.next()?.trim_ascii_start()));
    (permissions.ends_with(b"xp") && name.is_absolute()).then(|| Mapping::new(name, inode))
}
