//! Resolves paths in the host's file system, from the host itself or from a container.
//!
//! From a container, the kernel would resolve an absolute symbolic link in the container's own root. So paths are
//! walked here, one component at a time and never above the host's root. The walk also yields each directory and link
//! on the way, because each must be watched, and each must be trustworthy.

use std::{
    ffi::{OsStr, OsString},
    fs::{self, File, Metadata},
    io::{self, Read},
    os::{
        fd::AsRawFd,
        unix::{
            ffi::{OsStrExt, OsStringExt},
            fs::MetadataExt,
        },
    },
    path::{Path, PathBuf},
    sync::Arc,
};

use nodevouch_api::{Outcome, Reason};
use nodevouch_model::{known_programs, trust::STICKY};
use rustix::{
    fs::{AtFlags, CWD, Mode, OFlags, Stat, StatVfsMountFlags},
    io::Errno,
};
use tokio::net::UnixStream;

use crate::{fault::fault, hung::Call};

/// How many symbolic links one path may pass through. This is the kernel's own limit.
const MAX_LINKS: u32 = 40;

/// Where this process runs, which decides how it reaches the host's files.
#[derive(Clone, Copy, Debug)]
pub enum HostRoot {
    /// On the host itself.
    Host,
    /// In a container that shares the host's PID namespace.
    Container,
}

impl HostRoot {
    /// The path at which this process finds the host's `/`.
    pub fn root(self) -> &'static Path {
        Path::new(match self {
            Self::Host => "/",
            Self::Container => "/proc/1/root",
        })
    }
}

/// The open root directory of a host.
#[derive(Clone)]
pub(crate) struct Root(Arc<Handle>);

/// Connects to a host's Unix sockets. Its root stays open, so it still works once the capabilities that it took to open
/// that are gone.
#[derive(Clone)]
pub struct UnixSockets(Root);

impl UnixSockets {
    pub fn open(host_root: HostRoot) -> Result<Self, Outcome> {
        Root::open(host_root).map(Self)
    }

    pub(crate) fn into_root(self) -> Root {
        self.0
    }

    /// Connects to a container runtime's socket. A path that leads to any other is refused, even through a link.
    pub async fn connect_to_runtime(&self, path: &Path) -> io::Result<UnixStream> {
        let walk = self.0.walk(path, |_, _| {})?;
        let (socket, _) = walk.found.ok_or(Errno::NOENT)?;
        if !known_programs::is_cri_socket(&walk.path) {
            return Err(Errno::ACCESS.into());
        }
        UnixStream::connect(socket.alias()).await
    }
}

/// An `O_PATH` descriptor: a file that has been found but not opened, so that a FIFO or a device is never touched.
pub(crate) struct Handle(File);

/// What to do when the last name in a path is a symbolic link.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LastLink {
    Follow,
    Stop,
}

/// The result of resolving a path.
pub(crate) struct Walk {
    /// Each directory and link on the way, and then the file.
    pub(crate) steps: Vec<(PathBuf, Metadata)>,
    /// The sticky directories among the steps that are on a read-only mount.
    pub(crate) read_only_stores: Vec<PathBuf>,
    /// Where the path leads, or would lead.
    pub(crate) path: PathBuf,
    /// The file at the end. `None` if it does not exist, or the links form a loop.
    pub(crate) found: Option<(Arc<Handle>, Metadata)>,
}

impl Handle {
    fn find(directory: impl std::os::fd::AsFd, name: &OsStr, flags: OFlags) -> rustix::io::Result<Self> {
        rustix::fs::openat(directory, name, OFlags::PATH | OFlags::CLOEXEC | flags, Mode::empty())
            .map(|fd| Self(fd.into()))
    }

    /// Returns a path that leads to this same file for as long as the handle lives.
    pub(crate) fn alias(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }

    pub(crate) fn is_on_read_only_mount(&self) -> io::Result<bool> {
        Ok(rustix::fs::fstatvfs(&self.0)?.f_flag.contains(StatVfsMountFlags::RDONLY))
    }

    pub(crate) fn open(&self) -> io::Result<File> {
        Ok(rustix::fs::open(self.alias(), OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?.into())
    }
}

impl Root {
    /// Opens the host's root. Fails in a container that does not share the host's PID namespace.
    pub(crate) fn open(host_root: HostRoot) -> Result<Self, Outcome> {
        match host_root {
            // `pause` is process 1 of a pod with shareProcessNamespace.
            HostRoot::Container
                if std::process::id() == 1 || fs::read("/proc/1/comm").is_ok_and(|name| name == b"pause\n") =>
            {
                Err(Outcome::new(
                    Reason::NoHostPid,
                    "the reporter cannot see the host's processes; set hostPID: true on its pod",
                ))
            }
            _ => Self::at(host_root.root()),
        }
    }

    /// Opens any directory as a root.
    pub(crate) fn at(path: &Path) -> Result<Self, Outcome> {
        let handle = Handle::find(CWD, path.as_os_str(), OFlags::DIRECTORY);
        handle.map(|handle| Self(Arc::new(handle))).map_err(|error| fault(path.display(), error))
    }

    pub(crate) fn boot_id(&self) -> Result<String, Outcome> {
        let path = Path::new("/proc/sys/kernel/random/boot_id");
        let mut id = String::new();
        let read = self.find(path).and_then(|file| file.open()?.take(64).read_to_string(&mut id));
        read.map_err(|error| fault(path.display(), error))?;
        Ok(id.trim().to_owned())
    }

    /// Does an `lstat` of a path that has no symbolic link before its last component.
    pub(crate) fn stat(&self, path: &Path) -> io::Result<Stat> {
        let _call = Call::begin(path)?;
        let Handle(root) = &*self.0;
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
        Ok(rustix::fs::statat(root, path.strip_prefix("/").unwrap_or(path), flags)?)
    }

    /// Resolves `path` to a file that must exist.
    pub(crate) fn find(&self, path: &Path) -> io::Result<Arc<Handle>> {
        self.walk(path, |_, _| {})?.found.map(|(handle, _)| handle).ok_or_else(|| Errno::NOENT.into())
    }

    /// Resolves `path`, and follows every link. Calls `before_lookup` with each directory and name before that name is
    /// looked up.
    pub(crate) fn walk(&self, path: &Path, before_lookup: impl FnMut(&Handle, &OsStr)) -> io::Result<Walk> {
        self.walk_to(path, LastLink::Follow, before_lookup)
    }

    /// Like [`Self::walk`], but `last` says whether to follow a link in the last component.
    pub(crate) fn walk_to(
        &self,
        path: &Path,
        last: LastLink,
        mut before_lookup: impl FnMut(&Handle, &OsStr),
    ) -> io::Result<Walk> {
        let mut walk = Walk { steps: Vec::new(), read_only_stores: Vec::new(), path: "/".into(), found: None };
        let mut pending = components_reversed(path);
        // What has been entered below the root, the innermost last.
        let mut entered = Vec::<Arc<Handle>>::new();
        let mut links_followed = 0;
        while let Some(name) = pending.pop() {
            if name == ".." {
                entered.pop();
                walk.path.pop();
                continue;
            }
            let directory = entered.last().unwrap_or(&self.0);
            walk.path.push(&name);
            let _call = Call::begin(&walk.path)?;
            before_lookup(directory, &name);
            let handle = match Handle::find(&directory.0, &name, OFlags::NOFOLLOW) {
                Err(Errno::NOENT | Errno::NOTDIR | Errno::NAMETOOLONG) => {
                    walk.path.extend(pending.iter().rev());
                    return Ok(walk);
                }
                found => found?,
            };
            let metadata = handle.0.metadata()?;
            walk.steps.push((walk.path.clone(), metadata.clone()));
            if metadata.is_dir() && metadata.mode() & STICKY != 0 && handle.is_on_read_only_mount()? {
                walk.read_only_stores.push(walk.path.clone());
            }
            if !metadata.is_symlink() || (pending.is_empty() && last == LastLink::Stop) {
                entered.push(Arc::new(handle));
                continue;
            }
            links_followed += 1;
            if links_followed > MAX_LINKS {
                return Ok(walk);
            }
            let target = PathBuf::from(OsString::from_vec(rustix::fs::readlinkat(&handle.0, "", [])?.into_bytes()));
            walk.path.pop();
            if target.is_absolute() {
                walk.path = "/".into();
                entered.clear();
            }
            pending.extend(components_reversed(&target));
        }
        let _call = Call::begin(&walk.path)?;
        let end = entered.pop().unwrap_or_else(|| self.0.clone());
        walk.found = Some((end.clone(), end.0.metadata()?));
        Ok(walk)
    }
}

/// Returns a path's components from last to first, so that `pop` gives the next. Leaves out `.` and empty ones.
fn components_reversed(path: &Path) -> Vec<OsString> {
    let names = path.as_os_str().as_bytes().rsplit(|byte| *byte == b'/');
    names.filter(|name| !matches!(*name, b"" | b".")).map(|name| OsStr::from_bytes(name).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_resolve_inside_the_root_and_never_above_it() {
        let directory = tempfile::tempdir().unwrap();
        let at = |path: &str| directory.path().join(path);
        fs::create_dir_all(at("usr/bin")).unwrap();
        fs::write(at("usr/bin/real"), "").unwrap();
        for (target, link) in
            [("usr/bin", "bin"), ("/bin/real", "absolute"), ("../../../../etc/passwd", "out"), ("loop", "loop")]
        {
            symlink(target, at(link)).unwrap();
        }
        let root = Root::at(directory.path()).unwrap();
        for (path, leads_to, exists) in [
            ("/absolute", "/usr/bin/real", true),
            ("/bin/../bin//./real", "/usr/bin/real", true),
            ("/bin/gone/deeper", "/usr/bin/gone/deeper", false),
            ("/bin/real/deeper", "/usr/bin/real/deeper", false),
            ("/out", "/etc/passwd", false),
            ("/loop", "/loop", false),
        ] {
            let walk = root.walk(Path::new(path), |_, _| {}).unwrap();
            assert_eq!((walk.path.to_str().unwrap(), walk.found.is_some()), (leads_to, exists), "{path}");
        }
    }
}
