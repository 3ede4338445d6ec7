//! Writes a receipt atomically. A reader finds the old receipt or the new one, even if the writer is killed.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::OwnedFd,
    path::Path,
};

use rustix::{
    fs::{self, AtFlags, FileType, FlockOperation, Mode, OFlags, Stat},
    io::Errno,
    process::geteuid,
};

use super::{Event, Receipt, WriteError, stopped_path};

const PRIVATE: Mode = Mode::RUSR.union(Mode::WUSR);

enum Failure {
    Unsafe(&'static str),
    Io(io::Error),
}

impl<E: Into<io::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Io(error.into())
    }
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(Failure::Unsafe(otherwise)) }
}

fn same_file(a: &Stat, b: &Stat) -> bool {
    (a.st_dev, a.st_ino) == (b.st_dev, b.st_ino)
}

impl Receipt {
    /// Writes the receipt. `active` is the path of the startup receipt. A shutdown receipt goes beside it, with
    /// `stopped.json` in place of `active.json`. The directory must belong to this user, and no one else may be able to
    /// write it.
    pub fn write(&self, active: impl AsRef<Path>) -> Result<(), WriteError> {
        let active = active.as_ref();
        let path = match self.event {
            Event::Started { .. } => active.to_owned(),
            Event::Stopped { .. } => stopped_path(active).ok_or_else(|| {
                WriteError::Unsafe(active.into(), "must end in active.json to have a shutdown receipt")
            })?,
        };
        replace(&path, &self.encode()).map_err(|failure| match failure {
            Failure::Unsafe(why) => WriteError::Unsafe(path, why),
            Failure::Io(error) => WriteError::Io(path, error),
        })
    }
}

/// Writes `content` to a `.stage` file beside `path`, syncs it, and renames it over `path`.
fn replace(path: &Path, content: &[u8]) -> Result<(), Failure> {
    let path = std::path::absolute(path)?;
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Failure::Unsafe("names no file"))?;
    let directory = fs::open(parent, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let is_safe_directory = |found: &Stat| found.st_uid == geteuid().as_raw() && found.st_mode & 0o022 == 0;
    let before = fs::fstat(&directory)?;
    require(
        is_safe_directory(&before),
        "must be in a directory that belongs to the writer, and that no one else can write",
    )?;

    let stage = Path::new(name).with_added_extension("stage");
    let mut file = open_stage(&directory, &stage)?;
    file.write_all(content)?;
    file.sync_all()?;
    let after = fs::stat(parent)?;
    require(same_file(&before, &after) && is_safe_directory(&after), "had its directory changed while it was written")?;
    fs::renameat(&directory, &stage, &directory, name)?;
    let result = fs::statat(&directory, name, AtFlags::SYMLINK_NOFOLLOW)?;
    require(same_file(&result, &fs::fstat(&file)?) && is_private(&result), "was changed as it was written")?;
    match fs::fsync(&directory) {
        Ok(()) | Err(Errno::INVAL | Errno::NOTSUP) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Whether `file` is a regular file of this user, with mode 0600 and no other hard link.
fn is_private(file: &Stat) -> bool {
    FileType::from_raw_mode(file.st_mode).is_file()
        && file.st_uid == geteuid().as_raw()
        && Mode::from_raw_mode(file.st_mode) == PRIVATE
        && file.st_nlink == 1
}

/// Opens, locks and empties the `.stage` file. One that exists is reused only if a killed writer could have left it.
fn open_stage(directory: &OwnedFd, stage: &Path) -> Result<File, Failure> {
    const FOREIGN: &str = "has a .stage file beside it that no writer left; look at it, and remove it";
    let flags = OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let found = || fs::statat(directory, stage, AtFlags::SYMLINK_NOFOLLOW);
    let file = match fs::openat(directory, stage, flags | OFlags::CREATE | OFlags::EXCL, PRIVATE) {
        Err(Errno::EXIST) => {
            require(is_private(&found()?), FOREIGN)?;
            fs::openat(directory, stage, flags, Mode::empty())?
        }
        // Set the mode again, because the umask may have removed the owner's own bits.
        created => created.and_then(|file| fs::fchmod(&file, PRIVATE).map(|()| file))?,
    };
    let has_lock = fs::flock(&file, FlockOperation::NonBlockingLockExclusive) != Err(Errno::WOULDBLOCK);
    let opened = fs::fstat(&file)?;
    require(has_lock && found().is_ok_and(|named| same_file(&named, &opened)), "is being written by another process")?;
    require(is_private(&opened), FOREIGN)?;
    fs::ftruncate(&file, 0)?;
    Ok(file.into())
}
